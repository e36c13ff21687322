"""Folding a scale for each channel of a value into the ops that give it."""

from __future__ import annotations

from contextlib import suppress

from irt import ops
from irt.analysis import degree
from irt.errors import Decline
from irt.ir import Op, Value
from irt.shapes import padded_to, permuted
from irt.toolkit import align_with_source, fold_to_constant, is_move

_FURTHEST_FOLD = 8


def _linear_operands(op: Op) -> list[Value]:
    """The operands, read by nothing else, such that scaling the channels of one scales those of the result alike."""
    if not (is_move(op) or op.traits.elementwise):
        return []
    fits = (x for x in op.operands if x.only_user and not x.is_weight and x.size == op.result.size)
    return [x for x in fits if is_move(op) or degree(op, {x: 1}) == 1]


def _has_gain(op: Op) -> bool:
    if op.name == "multiply":
        return ops.is_known(op.operands[1]) and op.operands[1].size != op.result.size
    return op.name in ("layer_norm", "rms_norm") and len(op.operands) > 1 and all(map(ops.is_known, op.operands[1:]))


def takes_scales(x: Value, reach: int = _FURTHEST_FOLD) -> bool:
    """Whether a scale for each channel of `x` is likely to need no op. A layer has scales of its own."""
    if not (x.op and reach):
        return False
    is_layer = x.op.traits.contraction and any(each.is_weight for each in x.op.operands)
    return is_layer or _has_gain(x.op) or any(takes_scales(each, reach - 1) for each in _linear_operands(x.op))


def absorbed(x: Value, factor: Value, reach: int = _FURTHEST_FOLD) -> Value | None:
    """`x * factor` with no more ops than `x` has, for a positive `factor`."""
    if not ((op := x.op) and reach):
        return None
    if _has_gain(op):
        return _with_gain(op, factor)
    for source in _linear_operands(op):
        with suppress(Decline):
            own = align_with_source([op], factor) if is_move(op) else factor
            if scaled := absorbed(source, own, reach - 1):
                return ops.rebuild(op, *(scaled if each is source else each for each in op.operands))
    return None


def _with_gain(op: Op, factor: Value) -> Value | None:
    x, *terms = op.operands
    if op.traits.normalises:
        sizes = permuted(padded_to(factor.shape, x.rank), op.attrs["axes"])
        if sizes != terms[0].shape or factor.size != terms[0].size:
            return None
        factor = ops.reshape(factor, sizes)
    products = [term * ops.cast(factor, term.dtype) for term in terms]
    if any(product.size != max(term.size, factor.size) for product, term in zip(products, terms)):
        return None
    return ops.rebuild(op, x, *map(fold_to_constant, products))
