import math

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, is_float_cast, ops, require, rule
from irt.ir import DTYPES, SMALL, DType
from irt.shapes import broadcast_shapes, estimate
from irt.toolkit import (
    align_with_source,
    compressed_moves,
    fold_to_constant,
    is_fixed,
    is_move,
    replay,
    source_of,
    transpose_weight,
)

_MAX_STEPS = 10


def _is_layer_weight(x: Value, steps: int = _MAX_STEPS) -> bool:
    """Whether `x`, scaled and rearranged, is multiplied or looked up. Others, such as masks, must stay known."""

    def leads_to_layer(user: Op) -> bool:
        if user.traits.contraction or user.name == "gather":
            return True
        is_scaling = user.traits.elementwise and all(each is x or is_fixed(each) for each in user.operands)
        passes_on = is_scaling or is_move(user) or user.name == "slice"
        return passes_on and steps > 0 and _is_layer_weight(user.result, steps - 1)

    return any(map(leads_to_layer, x.users))


def _is_narrow(x: Value) -> bool:
    return x.dtype.is_integer and x.dtype.bits <= 8


def _quantised(x: Value) -> Op | None:
    """The op that gives `x`, if that is a weight of narrow integers with a scale."""
    op = x.producer("dequantize")
    return op if op and x.is_weight and _is_narrow(op.operands[0]) else None


def _holds(dtype: DType, x: Value) -> bool:
    """Whether each element of the known formula `x` is a number of the integer type `dtype`."""
    values = ops.known_weight(fold_to_constant(x)).array().astype(np.float32)
    return np.array_equal(values, np.clip(np.round(values), *dtype.limits))


def _stored_integers(x: Value) -> Value:
    """`x` as a constant. Where it is unpacked from bytes, it takes no more room than they did."""
    if not (x.is_weight or x.producer("slice")):
        x = ops.cast(x, next((dtype for dtype in (DTYPES["i4"], DTYPES["ui4"]) if _holds(dtype, x)), x.dtype))
    return fold_to_constant(x)


@rule(on=ops.cast)
def integer_weight(op: Op) -> Value | None:
    """The start of every spelling: a weight with a scale of 1, which the other rules complete."""
    (x,), dtype = op.operands, op.result.dtype
    if not (x.dtype.is_integer and dtype.is_float and estimate(x.size) > SMALL and _is_layer_weight(op.result)):
        return None
    zero_point = None
    # A zero point is subtracted in a wider type, where the difference does not wrap.
    if not _is_narrow(x) and (shift := x.producer("subtract")) and shift.operands[0].shape == x.shape:
        x, zero_point = shift.operands
    if not _is_narrow(x) and (widening := x.producer("cast")):
        x = widening.operands[0]
    x, moves = source_of(x)
    if not (_is_narrow(x) and ops.is_known(fold_to_constant(x))):
        return None
    weight = replay(moves, ops.dequantize(_stored_integers(x), ops.constant(1, dtype)))
    return weight if zero_point is None else weight - ops.cast(zero_point, dtype)


def _rebuilt(integers: Value, scale: Value, zero_point: Value | None) -> Value:
    """Core ML wants as many zero points as scales."""
    parts = [scale] if zero_point is None else [scale, zero_point]
    shape = broadcast_shapes(*(part.shape for part in parts))
    require(2 * math.prod(shape) <= integers.size, "it would have about as many scales as elements")
    return ops.dequantize(integers, *(fold_to_constant(ops.broadcast_to(part, shape)) for part in parts))


def _is_unblocked(weight: Op) -> bool:
    """Whether its scale and its zero point broadcast against it."""
    sizes = (pair for part in weight.operands[1:] for pair in zip(part.shape[::-1], weight.result.shape[::-1]))
    return all(count in (1, size) for count, size in sizes)


@rule(on=(ops.multiply, ops.divide, ops.subtract, ops.add))
def scale_or_zero_point(op: Op) -> Value | None:
    x, term = op.operands
    if op.traits.commutative and not _quantised(source_of(x, casts=False)[0]):
        x, term = term, x
    source, moves = source_of(x, casts=False)
    if not (weight := _quantised(source)) or x.shape != op.result.shape:
        return None
    integers, scale, *zero_point = weight.operands
    term = spread.operands[0] if (spread := term.producer("broadcast_to")) else term
    if not (_is_unblocked(weight) and all(map(is_fixed, (term, scale, *zero_point)))):
        return None
    term = align_with_source(moves, term)
    if op.name in ("multiply", "divide"):
        return replay(moves, _rebuilt(integers, ops.rebuild(op, scale, term), next(iter(zero_point), None)))
    # An offset after the scale is a zero point of that many steps.
    steps = fold_to_constant((term if op.name == "subtract" else -term) / scale)
    require(np.isfinite(ops.known_weight(steps).array()).all(), "its offset is no finite number of steps")
    steps = steps + ops.cast(zero_point[0], scale.dtype) if zero_point else steps
    # Older versions of Core ML take a zero point only in the type of the integers.
    steps = ops.cast(steps, integers.dtype) if _holds(integers.dtype, steps) else steps
    return replay(moves, _rebuilt(integers, scale, steps))


@rule(on=ops.cast)
def type_of_scale(op: Op) -> Value | None:
    (x,), dtype = op.operands, op.result.dtype
    if not (is_float_cast(op) and (weight := _quantised(x))):
        return None
    integers, *parts = weight.operands
    if not all(map(is_fixed, parts)):
        return None
    sizes = np.abs(ops.known_weight(parts[0]).array().astype(np.float64))
    is_held = np.all((sizes == 0) | ((dtype.smallest_normal <= sizes) & (sizes <= dtype.limits[1])))
    require(is_held or dtype.holds(x.dtype), f"its scale is outside the range of {dtype}")
    return ops.dequantize(integers, *(fold_to_constant(ops.cast(x, dtype)) if x.dtype.is_float else x for x in parts))


@rule(on=ops.matmul)
def outputs_first(op: Op) -> Value | None:
    """A linear layer has its outputs first. `fuse-linear` transposes no weight that is compressed."""
    x, weight = op.operands
    if op.attrs["transpose_b"] or weight.rank != 2 or not (quantised := _quantised(weight)):
        return None
    is_own = all(user.name == op.name and user.attrs == op.attrs for user in weight.users)
    require(is_own and quantised.operands[0].only_user, "its weight would be stored again")
    return ops.rebuild(op, x, transpose_weight(weight, (1, 0)), transpose_b=True)


@define_pass(Promise.REASSOCIATING)
def fuse_dequantize(context: Context) -> None:
    """Fuse a layer's weight of 8 or 4 bits with its cast, scale and zero point, so that it stays compressed.

    The scale may serve the tensor, a channel or a block. Reshapes, transposes and slices of the weight are applied to
    its integers. A scale that follows the product is left to `fuse-linear` and `fuse-conv`.
    """
    context.apply(integer_weight, scale_or_zero_point, type_of_scale)
    context.apply(compressed_moves, scale_or_zero_point, type_of_scale, outputs_first)
