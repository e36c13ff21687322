"""One function, run before and after on one set of inputs, and the verdict on each output."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from irt import ops
from irt.analysis.closeness import (
    LOSSY_TOLERANCE,
    OutputError,
    as_wide,
    beyond,
    differs,
    distance,
    is_inexact,
    relative_l2,
)
from irt.checking.subject import Subject, as_original
from irt.ir import Array, Op
from irt.rewrite.passes import Promise
from irt.targets.numpy import Evaluate, evaluate_wide, widest

_ROUNDING_SLACK = 3
"""As written, a result may be this many times as far from the reference as the original is."""


@dataclass
class Trial:
    """Each run is made only if the verdict needs it, so equal bits cost two runs and no reference."""

    before: Subject
    after: Subject
    inputs: list[Array]
    promise: Promise
    tolerance: float
    only_finite: bool = False
    """The inputs are contrived, so an inexact pass answers only for the results that are finite."""

    def _run(self, subject: Subject, evaluate: Evaluate = ops.evaluate) -> list[Array]:
        arrays = [as_wide(array) for array in subject.run(self.inputs, evaluate)]
        if subject.module.dialect == self.before.module.dialect:
            return arrays
        return list(map(as_original, arrays, self.original))

    @functools.cached_property
    def original(self) -> list[Array]:
        return self._run(self.before)

    @functools.cached_property
    def result(self) -> list[Array]:
        return self._run(self.after)

    @functools.cached_property
    def reference(self) -> list[Array]:
        return self._run(self.before, evaluate_wide)

    @functools.cached_property
    def wide_result(self) -> list[Array]:
        return self._run(self.after, evaluate_wide)

    def judge(self) -> list[OutputError]:
        with np.errstate(all="ignore"):
            return [self._judge(index, name) for index, name in enumerate(self.before.output_names)]

    def _judge(self, index: int, name: str) -> OutputError:
        original, result = self.original[index], self.result[index]
        if original.shape != result.shape:
            return OutputError(name, np.inf, np.inf, f"its shape was {original.shape} and is now {result.shape}")
        expected, problem = original, None
        if (changed := differs(result, original)).any():
            if self.promise is Promise.EXACT and self._bits_must_stay(index):
                problem = _describe(changed, result, original, "differ")
            else:
                expected = self.reference[index]
                problem = self._not_close(index)
        all_nan = _all_nan(original) and (self.promise is Promise.EXACT or _all_nan(self.reference[index]))
        if self.only_finite and is_inexact(expected) and not problem:
            result = np.where(np.isfinite(expected), result, expected)
        worst = float(distance(result, expected).max(initial=0))
        return OutputError(name, relative_l2(result, expected), worst, problem, all_nan)

    def _bits_must_stay(self, index: int) -> bool:
        """Whether a change is the passes' doing, and neither NumPy's order of summing nor the dialect's spelling."""
        before, after, rebuilt = (outputs[index] for outputs in self._order_free)
        if not differs(before, after).any():
            return False
        return not self.before.on_xla and not differs(before, rebuilt).any()

    @functools.cached_property
    def _order_free(self) -> list[list[Array]]:
        return [self._run(subject, _summing_wide) for subject in (self.before, self.after, self.before.rebuilt)]

    def _not_close(self, index: int) -> str | None:
        original, result, reference = self.original[index], self.result[index], self.reference[index]
        if reference.shape != result.shape:  # Its size depends on rounded values.
            reference = original
        test = self._lossy if self.promise is Promise.LOSSY and is_inexact(reference) else self._reassociated
        counted = np.isfinite(reference) if self.only_finite and is_inexact(reference) else np.ones(result.shape, bool)
        problem = test(index, reference, counted)
        # An element that depends on a near tie, as an argmax may, can fall either way.
        for seed in range(self.before.retries if problem and self._has_decisions else 0):
            shaken = self._shaken(seed)[index]
            if shaken.shape == reference.shape:
                counted = counted & ~beyond(shaken, reference, self.tolerance)
            if not test(index, reference, counted):
                return None
        return problem

    def _reassociated(self, index: int, reference: Array, counted: Array) -> str | None:
        original, result = self.original[index], self.result[index]
        if not (counted & differs(result, original) & beyond(result, reference, self.tolerance)).any():
            return None
        # Rounding could hide a fault or look like one, so the meaning is compared without it, and its size by itself.
        wide = self._wide_like_result(index)
        noise = distance(original, reference)
        wrong = counted & beyond(wide, reference, self.tolerance, None if self._overflows else noise)
        if (wrong := wrong & differs(result, original)).any():
            return _describe(wrong, wide, reference, "are beyond the tolerance")
        return self._too_far(index, reference, counted, self.tolerance) if is_inexact(reference) else None

    def _wide_like_result(self, index: int) -> Array:
        wide, result = self.wide_result[index], self.result[index]
        return wide if wide.shape == result.shape else result

    def _lossy(self, index: int, reference: Array, counted: Array) -> str | None:
        result = self.result[index]
        if problem := self._too_far(index, reference, counted, LOSSY_TOLERANCE):
            return problem
        noise = distance(self.original[index], reference)
        if relative_l2(result[counted], reference[counted]) > LOSSY_TOLERANCE:
            # The original's own rounding excuses the result's, but not a change of meaning.
            result, noise = self._wide_like_result(index), np.zeros(result.shape)
            if (error := relative_l2(result[counted], reference[counted])) > LOSSY_TOLERANCE:
                return f"its relative L2 error is {error:.2g} even in wide precision"
        stray = counted & np.isfinite(noise) & beyond(result, reference, 10 * LOSSY_TOLERANCE, noise)
        return _describe(stray, result, reference, "are far off") if stray.any() else None

    def _too_far(self, index: int, reference: Array, counted: Array, tolerance: float) -> str | None:
        """Whether the result as written is worse than both the tolerance and the original as written."""
        original, result = self.original[index], self.result[index]
        counted = counted & np.isfinite(distance(original, reference))
        if (spoilt := counted & np.isinf(distance(result, reference))).any():
            return _describe(spoilt, result, reference, "differ in being finite")
        error, own = (relative_l2(each[counted], reference[counted]) for each in (result, original))
        allowed = max(tolerance, _ROUNDING_SLACK * own)
        return f"its relative L2 error is {error:.2g}, where {allowed:.2g} is allowed" if error > allowed else None

    @functools.cached_property
    def _overflows(self) -> bool:
        return self.before.first_overflow(self.inputs) is not None

    @functools.cached_property
    def _has_decisions(self) -> bool:
        return not self.before.on_xla and any(map(_decides, self.before.function.body.walk()))

    @functools.cached_property
    def _shaken(self) -> Callable[[int], list[Array]]:
        amount = LOSSY_TOLERANCE if self.promise is Promise.LOSSY else self.tolerance
        return functools.cache(lambda seed: self._run(self.before, _shaking(amount, seed)))


def _all_nan(array: Array) -> bool:
    return bool(array.size and (array != array).all())


def _describe(wrong: Array, actual: Array, expected: Array, how: str) -> str:
    worst = np.unravel_index(np.argmax(np.where(wrong, distance(actual, expected), -1)), wrong.shape)
    found, right = (f"{array[worst]:.9g}" if is_inexact(array) else array[worst] for array in (actual, expected))
    return f"{wrong.sum()} of {wrong.size} elements {how}; {list(map(int, worst))} is {found} but should be {right}"


def _summing_wide(op: Op, arrays: Sequence[Array]) -> list[Array]:
    """As written, but with sums so precise that their order, which NumPy takes from the memory layout, is lost."""
    if op.traits.elementwise or op.traits.movement or not arrays:
        return ops.evaluate(op, arrays)
    precise = ops.evaluate(op, arrays, lambda dtype: np.dtype(np.longdouble) if dtype.name == "f64" else widest(dtype))
    return [array.astype(value.dtype.numpy) for array, value in zip(precise, op.results)]


def _decides(op: Op) -> bool:
    is_discrete = op.traits.vocabulary and op.traits.pure and ops.error_flow(op) is ops.ErrorFlow.DISCRETE
    return is_discrete and op.name != "bitcast" and op.operands[0].dtype.is_float


def _shaking(amount: float, seed: int) -> Evaluate:
    """Wide evaluation, with noise on each rounded number that a discrete result depends on."""
    random = np.random.default_rng(seed)

    def shake(array: Array, narrow: np.dtype[np.generic]) -> Array:
        finite = np.isfinite(array)
        typical = np.median(np.abs(array[finite])) if finite.any() else 0
        noise = amount * (np.abs(array) + typical) * random.uniform(-1, 1, array.shape)
        return np.where(finite & (array.astype(narrow) != array), array + noise, array)

    def evaluate(op: Op, arrays: Sequence[Array]) -> list[Array]:
        if _decides(op):
            narrow = np.dtype(np.float16) if amount == LOSSY_TOLERANCE else op.operands[0].dtype.numpy
            arrays = [shake(as_wide(array), narrow) if is_inexact(array) else array for array in arrays]
        return evaluate_wide(op, arrays)

    return evaluate
