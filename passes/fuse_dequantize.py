import math

import numpy as np

from irt import Context, Decline, Op, Promise, Value, define_pass, is_elementwise, is_float_cast, ops, require, rule
from irt.ir import DTYPES, SMALL, Array, DType
from irt.ops.broadcasting import unbroadcast
from irt.shapes import estimate
from irt.toolkit import (
    align_with_source,
    compressed_moves,
    expand_weight,
    fold_to_constant,
    is_fixed,
    is_move,
    replay,
    reshape_weight,
    source_of,
)

_MAX_STEPS = 10
_MIN_BLOCK = 2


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


def _holds(dtype: DType, values: Array) -> bool:
    """Whether each of `values` is a number of the integer type `dtype`."""
    return np.array_equal(values, np.clip(np.round(values), *dtype.limits))


def _stored_integers(x: Value) -> Value:
    """`x` as a constant. Where it is unpacked from bytes, it takes no more room than they did."""
    if not (x.is_weight or x.producer("slice")):
        values = _elements(x)
        x = ops.cast(x, next((dtype for dtype in (DTYPES["i4"], DTYPES["ui4"]) if _holds(dtype, values)), x.dtype))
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


def _elements(x: Value) -> Array:
    """Those of a known formula, as floats that hold them."""
    return ops.known_weight(fold_to_constant(x)).array().astype(np.float64 if x.dtype.bits > 32 else np.float32)


def _one_for_each_block(values: Array) -> Array:
    """`values` without the runs of equal neighbours that repeating them along an axis has made."""
    for axis, size in enumerate(values.shape):
        others = tuple(other for other in range(values.ndim) if other != axis)
        changes = np.flatnonzero(np.diff(values, axis=axis).any(others)) + 1
        values = values.take(range(0, size, math.gcd(size, *changes.tolist())), axis)
    return values


def _blocks_of(term: Value, moves: list[Op], weight: Value) -> Array:
    """What `term`, which meets `weight` after `moves`, holds for each block of the weight."""
    try:
        term = align_with_source(moves, term)
    except Decline:
        term = align_with_source(moves, ops.broadcast_to(term, moves[0].result.shape))
    values = _elements(ops.to_rank(unbroadcast(term), weight.rank))
    return values if _MIN_BLOCK * values.size <= weight.size else _one_for_each_block(values)


def _over_common_blocks(parts: list[Array], integers: Value) -> list[Array]:
    """Core ML wants as many zero points as scales."""
    counts = list(map(math.lcm, *(part.shape for part in parts)))
    require(_MIN_BLOCK * math.prod(counts) <= integers.size, "it would have about as many scales as elements")
    return [np.kron(part, np.ones(np.floor_divide(counts, part.shape), part.dtype)) for part in parts]


@rule(on=(ops.multiply, ops.divide, ops.subtract, ops.add))
def scale_or_zero_point(op: Op) -> Value | None:
    x, term = op.operands
    if op.traits.commutative and not _quantised(source_of(x, casts=False)[0]):
        x, term = term, x
    source, moves = source_of(x, casts=False)
    if not (weight := _quantised(source)) or x.shape != op.result.shape:
        return None
    integers, *parts = weight.operands
    if not all(map(is_fixed, (term, *parts))):
        return None
    blocks = [_blocks_of(term, moves, source), *(_elements(ops.to_rank(part, source.rank)) for part in parts)]
    amount, scale, *zero_point = _over_common_blocks(blocks, integers)
    with np.errstate(all="ignore"):
        if op.name in ("multiply", "divide"):
            scale = scale * amount if op.name == "multiply" else scale / amount
        else:  # An offset after the scale is a zero point of so many steps.
            zero_point = [sum(zero_point, (amount if op.name == "subtract" else -amount) / scale)]
    require(all(np.abs(part).max() <= x.dtype.limits[1] for part in (scale, *zero_point)), "a part would overflow")
    # Older versions of Core ML take a zero point only in the type of the integers.
    stored = [ops.constant(part, integers.dtype if _holds(integers.dtype, part) else x.dtype) for part in zero_point]
    return replay(moves, ops.dequantize(integers, ops.constant(scale, x.dtype), *stored))


@rule(on=is_elementwise)
def dense_after_all(op: Op) -> Value | None:
    """A formula that is no quantisation is left for `fold-constants`, and not computed in each run."""

    def as_found(x: Value) -> Value:
        source, moves = source_of(x)
        weight = _quantised(source)
        return replay(moves, expand_weight(source)) if weight and weight.operands[1].scalar == 1 else x

    operands = list(map(as_found, op.operands))
    return ops.rebuild(op, *operands) if operands != op.operands and all(map(is_fixed, operands)) else None


@rule(on=ops.cast)
def type_of_scale(op: Op) -> Value | None:
    (x,), dtype = op.operands, op.result.dtype
    if not (is_float_cast(op) and (weight := _quantised(x))):
        return None
    integers, *parts = weight.operands
    if not all(map(is_fixed, parts)):
        return None
    sizes = np.abs(_elements(parts[0]))
    is_held = np.all((sizes == 0) | ((dtype.smallest_normal <= sizes) & (sizes <= dtype.limits[1])))
    require(is_held or dtype.holds(x.dtype), f"its scale is outside the range of {dtype}")
    return ops.dequantize(integers, *(fold_to_constant(ops.cast(x, dtype)) if x.dtype.is_float else x for x in parts))


@rule(on=ops.matmul)
def one_axis_of_outputs(op: Op) -> Value | None:
    """A scale for each output would run along several axes, as that of a block does, if the heads had their own."""
    weight, x = op.operands
    if not (_quantised(weight) and weight.rank > 2 and x.rank == 2 and weight.only_user) or op.attrs["transpose_a"]:
        return None
    return ops.reshape(ops.rebuild(op, reshape_weight(weight, (-1, weight.shape[-1])), x), op.result.shape)


@define_pass(Promise.REASSOCIATING)
def fuse_dequantize(context: Context) -> None:
    """Fuse a layer's weight of 8 or 4 bits with its cast, scale and zero point, so that it stays compressed.

    The scale may serve the tensor, a channel or a block. Reshapes, transposes and slices of the weight are applied to
    its integers. A scale that follows the product is left to `fuse-linear` and `fuse-conv`.
    """
    context.apply(integer_weight, scale_or_zero_point, type_of_scale)
    context.apply(compressed_moves, scale_or_zero_point, type_of_scale, one_axis_of_outputs)
    context.apply(dense_after_all)
