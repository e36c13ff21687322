"""One function, run before and after on one set of inputs, and the verdict on each output."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from irt import ops
from irt.analysis.closeness import OutputError, as_wide, beyond, differs, distance, is_all_nan, is_inexact, relative_l2
from irt.checking.cases import Case
from irt.checking.criteria import Evidence, describe
from irt.checking.interface import as_original
from irt.checking.references import Expected
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.checking.ties import Jitter, TieBreaker, decides
from irt.errors import InputError
from irt.ir import Array, Op
from irt.ops.broadcasting import unbroadcast
from irt.targets.numpy import Evaluate, evaluate_wide, widest

_REACH_SLACK = 2
"""An element may move this many times as far as it was seen to move when near ties fell the other way."""
_MOST_PAIRS = 16
_IDLE_SECONDS = 0.3
"""About how long the search for near ties goes on once it explains no further element."""
_SPARE_TURNS = 50_000
_UNDERFLOW = 2.0**-23
"""A number that tiny inputs have made as small as this may become 0 in fp16, and so lose its sign."""


@dataclass
class Trial:
    """Each run is made only if the verdict needs it, so a result that is close to the original costs two."""

    before: Subject
    after: Subject
    case: Case
    standard: Standard
    least_scales: Sequence[float]
    """For each output, a size below which it counts as small by chance, or because the inputs are."""

    def __post_init__(self) -> None:
        self._broken = functools.cache(self._run_broken)

    def run(self, subject: Subject, evaluate: Evaluate = ops.evaluate) -> list[Array]:
        return self.aligned(subject.run(self.inputs, evaluate, most_turns=self._most_turns))

    def aligned(self, outputs: Sequence[Array]) -> list[Array]:
        """In wide floats, and in the original's form where only Core ML's interface differs."""
        return list(map(as_original, map(as_wide, outputs), self.original))

    @property
    def inputs(self) -> list[Array]:
        return list(self.case.inputs.values())

    @property
    def _most_turns(self) -> int:
        return 16 * self.case.turns + _SPARE_TURNS

    @functools.cached_property
    def original(self) -> list[Array]:
        return list(map(as_wide, self.case.original))

    @functools.cached_property
    def result(self) -> list[Array]:
        return self.run(self.after)

    @functools.cached_property
    def reference(self) -> list[Array]:
        return self._widely(self.before, self.original)

    @functools.cached_property
    def _wide_result(self) -> list[Array]:
        return self._widely(self.after, self.result)

    def _widely(self, subject: Subject, written: list[Array]) -> list[Array]:
        """Where a size or the end of a loop depends on rounding, only the run as `written` has a meaning."""
        try:
            wide = self.run(subject, _as_meant) if subject.is_interpreted else written
        except InputError:
            return written
        return [each if each.shape == plain.shape else plain for each, plain in zip(wide, written)]

    def judge(self) -> list[OutputError]:
        """The result against the original, both on NumPy where it can run them."""
        if not (self.before.is_interpreted and self.after.is_interpreted):
            return self.judge_run(self.result)
        return self._rows(self.result, [], self.standard)

    def judge_run(self, found: Sequence[Array], expected: Expected | None = None) -> list[OutputError]:
        """The outputs of another backend against the original, or any against outputs that are `expected`."""
        return self._rows(found, expected or [], self.standard.between_backends())

    def only_outgrows_its_floats(self) -> bool:
        """Whether a lossy result is right but for an overflow on inputs beyond any headroom that fp16 could keep."""
        if not self.case.is_extreme or self.standard.by_element:
            return False
        if not self.after.is_interpreted:  # Only its outputs can be seen.
            return not all(np.isfinite(array).all() for array in self.result if is_inexact(array))
        overflows = self.after.first_overflow(self.inputs) is not None
        return overflows and not any(row.problem for row in self.judge_run(self._wide_result))

    def _rows(self, found: Sequence[Array], expected: Expected, standard: Standard) -> list[OutputError]:
        pairs = enumerate(itertools.zip_longest(found, expected))
        with np.errstate(all="ignore"):
            return [self._row(index, array, given, standard) for index, (array, given) in pairs]

    def _row(self, index: int, found: Array, given: Array | None, standard: Standard) -> OutputError:
        name, original = self.before.output_names[index], self.original[index]
        first = original if given is None else as_original(given, original)
        if first.shape != found.shape:
            return OutputError(name, np.inf, np.inf, f"its shape is {found.shape}, but should be {first.shape}")
        changed = differs(found, first)
        row = OutputError(name, *_errors(found, first), all_nan=is_all_nan(first) and is_all_nan(found))
        if not changed.any():
            return row
        if standard.same_bits and self._bits_must_stay(index):
            return replace(row, problem=describe(changed, found, first, "differ"))
        wide = (lambda: self._wide_result[index]) if standard.is_of_graph else None
        evidence = Evidence(found, first, first, wide, standard, self.least_scales[index], lambda: self._overflows)
        if evidence.is_close():  # To the original as written, or to what is given: there is no need for more runs.
            return row
        if given is None:
            evidence = replace(evidence, reference=self.reference[index])
        elif first.shape == original.shape and not self._overflows:
            # The original's rounding is an excuse, but not its distance from `given`.
            rounding = original - self.reference[index] if is_inexact(original) else 0
            evidence = replace(evidence, original=first + np.where(np.isfinite(rounding), rounding, 0))
        return self._verdict(index, evidence)

    def _verdict(self, index: int, evidence: Evidence) -> OutputError:
        found, reference, counted = evidence.found, evidence.reference, evidence.counted
        all_nan = is_all_nan(reference) or (is_all_nan(found) and is_all_nan(evidence.original))
        row = OutputError(self.before.output_names[index], *_errors(found[counted], reference[counted]), None, all_nan)
        if not (problem := evidence.problem()):
            return replace(row, excuse=evidence.excuse(row.relative_l2))
        is_off = counted & beyond(found, reference, evidence.standard.tie_width / 2)
        problem, excused = self._search_ties(index, evidence, problem)
        count = int((excused & is_off).sum())
        excuse = f"near ties in {count} of {found.size}"
        return replace(row, problem=problem, excuse=excuse, excused=count / max(counted.sum(), 1))

    def _search_ties(self, index: int, evidence: Evidence, problem: str | None) -> tuple[str | None, Array]:
        """What is still wrong without the elements that near ties can move as far as they are off, and those."""
        reach, excused = np.zeros(evidence.found.shape), np.zeros(evidence.found.shape, bool)
        if not self._may_hang(evidence.standard) or reach.shape != self.reference[index].shape:
            return problem, excused
        patience, idle = min(1 + _IDLE_SECONDS / self.before.seconds(self.case.turns), _MOST_PAIRS / 2), 0
        gap = evidence.gap()
        for pair in range(_MOST_PAIRS):
            for number in (2 * pair, 2 * pair + 1):
                if (broken := self._broken(evidence.standard, number)) and broken[index].shape == reach.shape:
                    moved = distance(broken[index], self.reference[index])
                    is_other_infinity = np.isinf(moved) & differs(broken[index], evidence.found)
                    reach = np.maximum(reach, np.where(is_other_infinity, 0, moved))
            earlier, excused = excused, evidence.counted & (reach > 0) & (gap <= _REACH_SLACK * reach)
            if (excused != earlier).any():
                problem, idle = evidence.excusing(excused).problem(), 0
            else:
                idle += 1
            if not problem or idle >= patience or (pair >= 2 and patience < 2):
                break
        return problem, excused

    @functools.cached_property
    def _overflows(self) -> bool:
        return self.before.first_overflow(self.inputs) is not None

    def _may_hang(self, standard: Standard) -> bool:
        has_steps = any(map(decides, self.before.function.body.walk()))
        return self.before.is_interpreted and (has_steps or self._answers_only_for_range(standard))

    def _answers_only_for_range(self, standard: Standard) -> bool:
        """On contrived values any op may cancel or be steep, which no choice of ops for fp16 can foresee."""
        return not (self.case.is_typical or standard.by_element)

    def _run_broken(self, standard: Standard, number: int) -> list[Array] | None:
        """The reference with near ties broken the other way."""
        inputs, least = self.inputs, 0.0
        evaluate: Evaluate = _as_meant
        if self._answers_only_for_range(standard):
            jitter, least = Jitter(standard.rounding, number), _UNDERFLOW
            inputs, evaluate = list(map(jitter.of, inputs)), functools.partial(jitter.after, _as_meant)
        evaluate = TieBreaker(evaluate, standard.tie_width, standard.rounding, number, least)
        try:
            outputs = self.before.run(inputs, evaluate, decomposes=decides, most_turns=2 * self.case.turns + 100)
        except InputError:
            return None
        return self.aligned(outputs)

    def _bits_must_stay(self, index: int) -> bool:
        """Whether a change is the passes' doing, and neither NumPy's order of summing nor the dialect's spelling."""
        before, after, rebuilt = (outputs[index] for outputs in self._order_free)
        return bool(differs(before, after).any() and not differs(before, rebuilt).any())

    @functools.cached_property
    def _order_free(self) -> list[list[Array]]:
        return [self.run(subject, _summing_wide) for subject in (self.before, self.after, self.before.rebuilt)]


def _errors(found: Array, expected: Array) -> tuple[float, float]:
    return relative_l2(found, expected), float(distance(found, expected).max(initial=0))


def _as_meant(op: Op, arrays: Sequence[Array]) -> list[Array]:
    """In wide floats. An infinite factor stands for a number too large for its type, so 0 times it is 0."""
    results = evaluate_wide(op, arrays)
    if op.name == "multiply" and op.result.dtype.is_float:
        for (factor, x), (other, _) in itertools.permutations(zip(arrays, op.operands)):
            if unbroadcast(x).is_weight and np.isnan(results[0]).any():
                results = [np.where(np.isinf(factor) & (other == 0), 0, results[0])]
    return results


def _summing_wide(op: Op, arrays: Sequence[Array]) -> list[Array]:
    """As written, but with sums so precise that their order, which NumPy takes from the memory layout, is lost."""
    if op.traits.elementwise or op.traits.movement or not arrays:
        return ops.evaluate(op, arrays)
    precise = ops.evaluate(op, arrays, lambda dtype: np.dtype(np.longdouble) if dtype.name == "f64" else widest(dtype))
    return [array.astype(value.dtype.numpy) for array, value in zip(precise, op.results)]
