"""fp16 hazards: ops that the Neural Engine is reported to get wrong on values that real models reach."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irt.analysis.chips import Chip
from irt.analysis.listing import meanings
from irt.analysis.precision import LARGEST, is_float, magnitude
from irt.analysis.ranges import Ranges
from irt.ir import F16, Function, Op, Value

_SAFE = "--safe-fp16"
_SMALLEST = 2.0**-25
"""Anything less rounds to 0."""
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


def hazards(function: Function, chip: Chip) -> dict[Op, Hazard]:
    """The hazard of each op of a dialect form that has one and whose operands' ranges do not rule it out.

    In a model that uses fp16 anywhere, an op in a wider type is taken to be meant so, and has none.
    """
    steps = [(op, step) for op, each in meanings(function).items() for step in each if step.results]
    floats = [(op, step) for op, step in steps if is_float(step.result)]
    narrow = [(op, step) for op, step in floats if step.result.dtype is F16]
    facts, found = _Facts(Ranges(), chip), dict[Op, Hazard]()
    for op, step in narrow or floats:
        for hazard, (names, applies) in _HAZARDS.items():
            if op not in found and step.name in names and applies(step, facts):
                found[op] = hazard
    return found


def _squares(op: Op, facts: _Facts) -> bool:
    x = op.operands[0]
    squares = op.name == "rms_norm" or (op.operands[1] is x and any(u.traits.reduction for u in op.result.users))
    return squares and facts.may_exceed(x, math.sqrt(LARGEST))


def _exceeds(limit: float) -> Callable[[Op, _Facts], bool]:
    return lambda op, facts: facts.may_exceed(op.operands[0], limit, -math.inf)


def _is_never_positive(x: Value) -> bool:
    """Whether `x` is spelt as `y - max(y)`, `-abs(y)` or `-y * y`, as the stable forms are."""
    if shift := x.producer("subtract"):
        return bool(shift.operands[1].producer("reduce_max", "maximum", "where"))
    scaled = x.producer("negative", "multiply")
    if not scaled or not (scaled.name == "negative" or (scaled.operands[1].scalar or 0) < 0):
        return False
    square = scaled.operands[0].producer("multiply")
    return bool(scaled.operands[0].producer("abs") or (square and square.operands[0] is square.operands[1]))


def _masks(op: Op, facts: _Facts) -> bool:
    for x in op.operands:
        if (weight := x.weight) and weight.known and is_float(x) and 0 < x.size <= _LARGEST_MASK_READ:
            values = weight.array() if weight.splat is None else weight.splat
            if np.float64(values.min()) < -LARGEST / 2:
                return True
    return False


def _vanishes(op: Op, facts: _Facts) -> bool:
    return 0 < (op.attrs.get("epsilon") or (op.name in ("add", "maximum") and op.operands[1].scalar) or 0) < _SMALLEST


def _too_large(op: Op, facts: _Facts) -> bool:
    return any(x.weight and x.weight.is_small and magnitude(x.weight.array()) > LARGEST for x in op.operands)


def _rounds_integers(op: Op, facts: _Facts) -> bool:
    x = op.operands[0]
    return x.dtype.is_integer and not facts.ranges[x].fits(F16)


def _slices_inside(op: Op, facts: _Facts) -> bool:
    return facts.chip.slices_overflow and any(op.attrs["starts"][-1:]) and facts.may_exceed(op.operands[0], 4094)


_NORMS = ("layer_norm", "rms_norm", "group_norm", "batch_norm")
_HAZARDS: dict[Hazard, tuple[tuple[str, ...], Callable[[Op, _Facts], bool]]] = {
    Hazard("square", "a sum of squares overflows once an element passes 255", _SAFE): (
        ("multiply", "rms_norm"),
        _squares,
    ),
    Hazard("softplus", "softplus drops to 0 above 10.4", _SAFE): (("softplus",), _exceeds(10.4)),
    Hazard("logsumexp", "it drops to 0 once the sum of exponentials passes 65,504", _SAFE): (
        ("logsumexp",),
        _exceeds(0),
    ),
    Hazard("exp", "exp is infinite above 11.09"): (
        ("exp",),
        lambda op, facts: _exceeds(11.09)(op, facts) and not _is_never_positive(op.operands[0]),
    ),
    Hazard("mask", "its mask value is infinite in fp16, or becomes so when two masks are added", _SAFE): (
        ("add", "multiply", "where", "attention"),
        _masks,
    ),
    Hazard("epsilon", "its epsilon rounds to 0", _SAFE): (("add", "maximum", *_NORMS), _vanishes),
    Hazard("constant", "a constant of it is too large for fp16"): (
        ("add", "subtract", "multiply", "divide"),
        _too_large,
    ),
    Hazard("rounded-integer", "integers above 2,048 are rounded"): (("cast",), _rounds_integers),
    Hazard("slice", "a slice that starts inside the last axis turns values above 4,094 infinite"): (
        ("slice",),
        _slices_inside,
    ),
    Hazard("trigonometry", "sin and cos are off by up to 0.12"): (
        ("sin", "cos"),
        lambda op, facts: facts.chip.has_trigonometry,
    ),
}
