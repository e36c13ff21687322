"""fp16 hazards: the ops that fp16 would get wrong, and those that the Neural Engine is reported to get wrong in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from irt import fp16, ops
from irt.analysis import Ranges
from irt.analysis.chips import Chip
from irt.dialects.listing import Meanings
from irt.fp16 import LARGEST, Need
from irt.ir import F16, Function, Op, Value, is_float
from irt.settings import Settings

_SAFE = "--safe-fp16"
_LARGEST_MASK_READ = 1 << 22


class Hazard(NamedTuple):
    rule: str
    reason: str
    fix: str | None = None
    """The flag of irt-opt that is meant for it."""


def hazards(meanings: Meanings, chip: Chip, settings: Settings) -> dict[Op, Hazard]:
    """The hazard of each op that has one. In a model that uses fp16 anywhere, a wider op is taken to be meant so."""
    floats = {step: op for op, each in meanings.items() for step in each if fp16.width(step)}
    uses_fp16 = any(is_float(x) and x.dtype is F16 for each in meanings.values() for step in each for x in step.results)
    judged = {step: op for step, op in floats.items() if fp16.width(step) is F16 or not uses_fp16}
    if not judged:
        return {}
    plan = fp16.Plan(Function.around(next(iter(judged))).module, Ranges())
    found: dict[Op, Hazard] = {}
    for step, hazard in (*_reported(list(judged), plan.ranges, chip), *_needs(plan, judged.keys(), settings)):
        found.setdefault(judged[step], hazard)
    return found


def _needs(plan: fp16.Plan, judged: Collection[Op], settings: Settings) -> Iterator[tuple[Op, Hazard]]:
    """What `to-fp16` would find, had it no remedy but fp32."""
    plan.read_graph()
    on_trial = (Need.EDGE, Need.REQUESTED, Need.WIDENED)
    plan.wide = {op: need for op, need in plan.wide.items() if need not in on_trial}
    plan.wide |= {op: Need.KEPT for op in plan.module.ops() if op not in judged and op.name != "cast"}
    survey = fp16.survey_module(plan.module, settings)
    plan.read_growth(survey)
    plan.measure(survey)
    for step, need in plan.wide.items():
        if step in judged:
            yield step, Hazard(need.name.lower(), need.value, "--to-fp16")


def _reported(steps: Sequence[Op], ranges: Ranges, chip: Chip) -> Iterator[tuple[Op, Hazard]]:
    for step in steps:
        for entry in _REPORTED:
            if step.name in entry.on and entry.applies(step, ranges, chip):
                yield step, Hazard(entry.rule, entry.reason, entry.fix)


_Test = Callable[[Op, Ranges, Chip], bool]


def _exceeds(limit: float) -> _Test:
    return lambda op, ranges, chip: not ranges[op.operands[0]].within(-math.inf, limit)


def _has_constant_between(low: float, high: float) -> _Test:
    def test(op: Op, ranges: Ranges, chip: Chip) -> bool:
        return any(is_float(x) and ops.is_known(x) and low <= _least(x) <= high for x in op.operands)

    return test


def _least(x: Value) -> float:
    weight = ops.known_weight(x)
    if weight.splat is None and not 0 < weight.type.size <= _LARGEST_MASK_READ:
        return 0
    return float((weight.array() if weight.splat is None else weight.splat).min())


def _squares(op: Op, ranges: Ranges, chip: Chip) -> bool:
    is_summed = op.operands[0] is op.operands[1] and any(user.traits.reduction for user in op.result.users)
    return is_summed and ranges[op.operands[0]].magnitude > math.sqrt(LARGEST)


def _is_approximated(op: Op, ranges: Ranges, chip: Chip) -> bool:
    return chip.has_trigonometry


def _slices_inside(op: Op, ranges: Ranges, chip: Chip) -> bool:
    return chip.slices_overflow and any(op.attrs["starts"][-1:]) and not ranges[op.operands[0]].within(-4094, 4094)


class _Entry(NamedTuple):
    rule: str
    reason: str
    on: tuple[str, ...]
    applies: _Test
    fix: str | None = None


_MASKING = ("add", "multiply", "where", "attention")
_INFINITE, _LARGE = _has_constant_between(-math.inf, -math.inf), _has_constant_between(-math.inf, -LARGEST / 2)
_REPORTED = (
    _Entry("square", "squares overflow once an element passes 255", ("multiply",), _squares, f"--fuse {_SAFE}"),
    _Entry("softplus", "softplus drops to 0 above 10.4", ("softplus",), _exceeds(10.4), _SAFE),
    _Entry("logsumexp", "it drops to 0 once its sum passes 65,504", ("logsumexp",), _exceeds(0), _SAFE),
    _Entry("infinite-mask", "a mask of -inf is reported to misbehave", _MASKING, _INFINITE),
    _Entry("mask", "its mask value overflows, alone or added to another", _MASKING, _LARGE, _SAFE),
    _Entry("slice", "slicing into the last axis makes values above 4,094 infinite", ("slice",), _slices_inside),
    _Entry("trigonometry", "sin and cos are off by up to 0.12", ("sin", "cos"), _is_approximated),
)
