"""fp16 hazards: ops that the Neural Engine is reported to get wrong on values that real models reach."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from irt.analysis.chips import Chip
from irt.analysis.precision import LARGEST, MASKING, VANISHING, is_float, is_scaled_down, overflows
from irt.analysis.ranges import Ranges
from irt.dialects.listing import Meanings
from irt.ir import F16, Op, Value

_SAFE = "--safe-fp16"
_LARGEST_MASK_READ = 1 << 22


class Hazard(NamedTuple):
    rule: str
    reason: str
    fix: str | None = None
    """The flag of irt-opt that is meant for it."""


class _Facts(NamedTuple):
    ranges: Ranges
    chip: Chip

    def may_exceed(self, x: Value, limit: float, low: float | None = None) -> bool:
        return not self.ranges[x].within(-limit if low is None else low, limit)


_Test = Callable[[Op, _Facts], bool]


def hazards(meanings: Meanings, chip: Chip) -> dict[Op, Hazard]:
    """The hazard of each op that has one, unless the ranges of its operands rule it out.

    In a model that uses fp16 anywhere, an op in a wider type is taken to be meant so, and has none.
    """
    steps = [(op, step) for op, each in meanings.items() for step in each if step.results]
    floats = [(op, step) for op, step in steps if is_float(step.result)]
    narrow = [(op, step) for op, step in floats if step.result.dtype is F16]
    facts, found = _Facts(Ranges(), chip), dict[Op, Hazard]()
    for op, step in narrow or floats:
        for entry in _HAZARDS:
            if op not in found and step.name in entry.on and entry.applies(step, facts):
                found[op] = Hazard(entry.rule, entry.reason, entry.fix)
    return found


def _squares(op: Op, facts: _Facts) -> bool:
    x = op.operands[0]
    squares = op.operands[1] is x and any(user.traits.reduction for user in op.result.users)
    return squares and not is_scaled_down(x) and facts.may_exceed(x, math.sqrt(LARGEST))


def _exceeds(limit: float) -> _Test:
    return lambda op, facts: facts.may_exceed(op.operands[0], limit, -math.inf)


def _is_logistic(op: Op) -> bool:
    """Whether the exponential is that of `x / (1 + exp(y))`, which is right even where it overflows."""
    total = op.result.only_user
    return (
        total is not None
        and total.name == "add"
        and all(user.name == "divide" and user.operands[0] is not total.result for user in total.result.users)
    )


def _exponential(op: Op, facts: _Facts) -> bool:
    return _exceeds(11.09)(op, facts) and not _is_logistic(op)


def _follows_softmax(op: Op, facts: _Facts) -> bool:
    x = op.operands[0]
    shift = x.producer("add")  # MIL's log adds an epsilon, which helps only if fp16 can hold it.
    return bool((shift.operands[0] if shift and _vanishes(shift, facts) else x).producer("softmax"))


def _least_constant(op: Op) -> float:
    weights = [x.weight for x in op.operands if x.weight and x.weight.known and is_float(x)]
    arrays = (
        weight.array() if weight.splat is None else weight.splat
        for weight in weights
        if weight.splat is not None or 0 < weight.type.size <= _LARGEST_MASK_READ
    )
    return min((float(array.min()) for array in arrays), default=0)


def _infinite_mask(op: Op, facts: _Facts) -> bool:
    return _least_constant(op) == -math.inf


def _large_mask(op: Op, facts: _Facts) -> bool:
    return _least_constant(op) <= MASKING


def _is_approximated(op: Op, facts: _Facts) -> bool:
    return facts.chip.has_trigonometry


def _vanishes(op: Op, facts: _Facts) -> bool:
    return 0 < (op.attrs.get("epsilon") or (op.name in ("add", "maximum") and op.operands[1].scalar) or 0) < VANISHING


def _too_large(op: Op, facts: _Facts) -> bool:
    return any(x.weight and x.weight.is_small and overflows(x.weight) for x in op.operands)


def _rounds_integers(op: Op, facts: _Facts) -> bool:
    x = op.operands[0]
    return x.dtype.is_integer and not facts.ranges[x].fits(F16) and not _only_compared(op.result, facts)


def _only_compared(x: Value, facts: _Facts) -> bool:
    """Whether `x` is only compared with numbers so small that its rounding cannot tell."""
    while len(x.users) == 1 and (user := x.only_user) and user.traits.movement:
        x = user.result
    return all(
        user.traits.comparison and any(facts.ranges[y].within(-2047, 2047) for y in user.operands) for user in x.users
    )


def _slices_inside(op: Op, facts: _Facts) -> bool:
    return facts.chip.slices_overflow and any(op.attrs["starts"][-1:]) and facts.may_exceed(op.operands[0], 4094)


class _Entry(NamedTuple):
    rule: str
    reason: str
    on: tuple[str, ...]
    applies: _Test
    fix: str | None = None


_MASKING = ("add", "multiply", "where", "attention")
_NORMS = ("layer_norm", "rms_norm", "group_norm", "batch_norm")
_HAZARDS = (
    _Entry("square", "squares overflow once an element passes 255", ("multiply",), _squares, f"--fuse {_SAFE}"),
    _Entry("softplus", "softplus drops to 0 above 10.4", ("softplus",), _exceeds(10.4), _SAFE),
    _Entry("logsumexp", "it drops to 0 once its sum passes 65,504", ("logsumexp",), _exceeds(0), _SAFE),
    _Entry("exp", "exp is infinite above 11.09", ("exp",), _exponential),
    _Entry("log-softmax", "small probabilities round to 0 before the log", ("log",), _follows_softmax),
    _Entry("infinite-mask", "a mask of -inf is reported to misbehave", _MASKING, _infinite_mask),
    _Entry("mask", "its mask value overflows, alone or added to another", _MASKING, _large_mask, _SAFE),
    _Entry("epsilon", "its epsilon rounds to 0", ("add", "maximum", *_NORMS), _vanishes, _SAFE),
    _Entry("constant", "a constant of it is too large", ("add", "subtract", "multiply", "divide"), _too_large),
    _Entry("rounded-integer", "integers above 2,048 are rounded", ("cast",), _rounds_integers),
    _Entry("slice", "slicing into the last axis makes values above 4,094 infinite", ("slice",), _slices_inside),
    _Entry("trigonometry", "sin and cos are off by up to 0.12", ("sin", "cos"), _is_approximated),
)
