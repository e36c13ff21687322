"""Measuring what fp16 does to a model's outputs, and widening ops until they are right."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.analysis.closeness import FEW_ELEMENTS, GROSS_ERROR, LOSSY_TOLERANCE
from irt.errors import InputError
from irt.fp16.blame import Trace, culprits, error_of, leading_to, spoilt_users
from irt.fp16.needs import Need
from irt.fp16.numbers import COARSE, LARGEST, limit_of
from irt.fp16.runs import Runner, Trial, origin
from irt.fp16.survey import greatest_score
from irt.ir import F16, Array, Module, Op
from irt.ir.weights import magnitude

_WORTH_A_PRODUCT = 1.6e-2
"""A lesser error is not worth taking products off the Neural Engine."""
_LIGHT_ROUNDS = 3
_REACHES = (1, 1, 2, 8, 32)
"""How many products back from each culprit the later rounds widen."""
_RARE_TIES, _COMMON_TIES = 0.02, 0.15
"""The share of decisions that may fall the other way: at first, and once only a wide product would mend them."""
_MARGIN = 4
"""An op is widened if it comes within this factor of overflowing."""


@dataclass
class Measurement:
    """What runs in fp16 have shown."""

    widened: dict[Op, tuple[Need, str]] = field(default_factory=dict)
    """The ops that have to be wide, with the reason and its figure."""
    error: float = 0
    """The greatest relative L2 error of an output that is left, on ordinary inputs."""


def measure(
    module: Module, trials: Sequence[Trial], narrow: Collection[Op], fixed: Collection[Op], ranges: Ranges
) -> Measurement:
    """Run `trials` with the ops `narrow` in fp16, and find those that cannot be. Those in `fixed` have to be."""
    repair = _Repair(Runner(module), trials, narrow, fixed, ranges)
    with np.errstate(all="ignore"):
        errors = [repair.mend(trial) for trial in trials if trial.is_ordinary]
        for trial in (trial for trial in trials if not trial.is_ordinary):
            repair.mend(trial)
    return Measurement(repair.widened, max(errors, default=0))


class _Repair:
    def __init__(
        self, runner: Runner, trials: Sequence[Trial], narrow: Collection[Op], fixed: Collection[Op], ranges: Ranges
    ) -> None:
        self._runner, self._ranges = runner, ranges
        self._narrow, self._fixed = {*narrow, *fixed}, fixed
        self.widened: dict[Op, tuple[Need, str]] = {}
        self._scales: defaultdict[tuple[str, int], float] = defaultdict(float)
        """For an output of a few numbers, which may cancel by chance: how large it is in any ordinary trial."""
        for trial in (trial for trial in trials if trial.is_ordinary):
            for position, array in enumerate(trial.outputs):
                if array.size < FEW_ELEMENTS and array.dtype.kind == "f":
                    output = trial.function, position
                    self._scales[output] = max(self._scales[output], magnitude(array))

    def _widen(self, op: Op | None, need: Need, reason: str) -> bool:
        if op is None or op not in self._narrow or op in self._fixed:
            return False
        self._narrow.remove(op)
        self.widened[op] = need, reason
        return True

    def _errors(self, trial: Trial, trace: Trace | None = None) -> list[float]:
        """The error of each output. On ordinary inputs, an op that comes near to overflowing is widened on the way."""

        def check(step: Op, peak: float) -> None:
            op = origin(step)
            if op and peak * _MARGIN > LARGEST / 2 and peak * self._margin(op) > limit_of(op):
                self._widen(op, Need.OVERFLOW, f"it reaches {peak:.3g} on {trial.name}")

        def hook(step: Op, operands: Sequence[Array], results: list[Array]) -> list[Array]:
            if step.name == "attention" and trial.is_ordinary:
                check(step, greatest_score(step, operands))
            return trace.compare(step, results) if trace else results

        if trace:
            trace.restart()
        watch = (lambda step, array: check(step, magnitude(array))) if trial.is_ordinary else None
        try:
            found = self._runner.run(trial, hook, self._narrow, watch)
        except InputError:  # Such as an index that rounding has put outside its table.
            return [math.inf] * len(trial.outputs)
        pairs = enumerate(zip(found, trial.outputs))
        return [error_of(array, right, self._scales[trial.function, i] / 4) for i, (array, right) in pairs]

    def _margin(self, op: Op) -> float:
        """No room is needed by an op that only copies, that was in fp16 to begin with, or whose range is known."""
        is_safe = op.result.dtype is F16 or ops.error_flow(op) is ops.ErrorFlow.COPIED
        return 1 if is_safe or self._ranges[op.result].within(-LARGEST, LARGEST) else _MARGIN

    def mend(self, trial: Trial) -> float:
        """Widen ops until the outputs of `trial` are right, as far as that is worth it. Gives the error left."""
        tolerance = LOSSY_TOLERANCE if trial.is_ordinary else GROSS_ERROR
        floats = (array for array in trial.outputs if array.dtype.kind == "f" and array.size)
        has_reference = all(np.isfinite(array).any() for array in floats)
        if has_reference and (error := max(self._errors(trial), default=0)) <= tolerance:
            return error
        function = self._runner.copy.function(trial.function)
        trace = Trace(function, _RARE_TIES)
        outputs = self._runner.run(trial, trace.record)
        if not has_reference:  # The safe forms may have mended an original that gave NaN.
            trial.outputs = outputs
        errors = first = self._errors(trial, trace)
        earlier = dict(self.widened)
        for _ in range(_LIGHT_ROUNDS):
            errors = self._try(trial, trace, errors, tolerance, reach=0)
        if trial.is_ordinary and max(errors, default=0) > _WORTH_A_PRODUCT:
            trace.ties = _COMMON_TIES
            errors = self._errors(trial, trace)
            for reach in (*_REACHES, math.inf):
                errors = self._try(trial, trace, errors, _WORTH_A_PRODUCT, reach)
            return max(errors)
        if all(magnitude(array) < COARSE for array in trial.inputs if array.dtype.kind == "f"):
            for reach in _REACHES[:2]:  # Silence is contrived, but must not give NaN.
                errors = self._try(trial, trace, errors, LARGEST, reach)
        is_halved = max(errors, default=0) <= min(max(first, default=0), 1) / 2
        if max(errors, default=0) > tolerance and not is_halved:  # The wide ops have not earned their cost.
            self._narrow.update(self.widened.keys() - earlier.keys())
            self.widened, errors = earlier, first
        return max(errors, default=0)

    def _try(self, trial: Trial, trace: Trace, errors: list[float], tolerance: float, reach: float) -> list[float]:
        """Widen the ops where errors arise and what leads to them, `reach` products back, and measure again."""
        wrong = [x for x, error in zip(trace.outputs, errors) if error > tolerance]
        blamed = culprits(wrong, trace.errors) if reach < math.inf else [x.op for x in wrong if x.op]
        reason = f"in fp16, an output would be off by {max(errors, default=0):.2g} on {trial.name}"
        steps = leading_to(blamed, reach) + spoilt_users(blamed, trace, reach)
        changes = [self._widen(origin(step), Need.ERROR, reason) for step in steps]
        return self._errors(trial, trace) if any(changes) else errors
