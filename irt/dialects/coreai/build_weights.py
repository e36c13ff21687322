"""Constants, compressed weights and quantising ops, written in Core AI."""

from __future__ import annotations

from irt import ops
from irt.analysis import Ranges
from irt.dialects.coreai import DIALECT, ELEMENT_TYPES
from irt.dialects.coreai.emit import builds, emit, signed
from irt.errors import require
from irt.ir import DTYPES, F16, F32, I8, I16, U8, Op, Value
from irt.shapes import broadcast_shapes, long_axes, padded_to
from irt.toolkit import fold_moves, reshape_weight

_INDEX_TYPES = {1 << bits: DTYPES[f"ui{bits}"] for bits in (1, 2, 3, 4, 6, 8)}
"""By the number of entries in a palette."""
_QUANTISED = {DTYPES[name] for name in ("i4", "ui4", "i8", "ui8")}


@builds(ops.constant)
def constant(op: Op, ranges: Ranges) -> Value:
    weight, dtype = op.attrs["value"], op.result.dtype
    is_stored = dtype in ELEMENT_TYPES or dtype in _QUANTISED or dtype in _INDEX_TYPES.values()
    require(is_stored, f"Core AI has no {dtype}")
    return DIALECT.constant(weight).result


def _affine_parts(op: Op, integers: Value, ranges: Ranges) -> list[Value]:
    """A scale, a zero point in the type of `integers` and a bias of 0, all of one shape with the rank of `integers`."""
    scale, zero_point = op.operands[1], op.operand("zero_point") or ops.constant(0, integers.dtype)
    require(scale.dtype in (F16, F32), f"Core AI has no scale of {scale.dtype}")
    is_whole = zero_point.dtype.is_integer and ranges[zero_point].fits(integers.dtype)
    require(is_whole, f"Core AI needs a zero point of {integers.dtype}")
    shape = padded_to(broadcast_shapes(scale.shape, zero_point.shape), integers.rank)
    parts = scale, ops.cast(zero_point, integers.dtype), ops.constant(0, scale.dtype)
    return [fold_moves(ops.broadcast_to(part, shape)) for part in parts]


def _by_axis(op: Op, integers: Value, ranges: Ranges) -> Value:
    """`quantize` or `dequantize` at run time."""
    require(integers.dtype in (I8, U8) and integers.rank, "Core AI quantises tensors to 8 bits")
    require(ranges[op.operands[1]].low > 0, "Core AI quantises with a scale that is known to be positive")
    parts = _affine_parts(op, integers, ranges)
    axes = long_axes(parts[0].shape)
    is_plain = len(axes) <= 1 and all(parts[0].shape[axis] == integers.shape[axis] for axis in axes)
    require(is_plain, "Core AI has a scale for each block only in weights")
    vectors = [fold_moves(ops.reshape(part, [-1] if axes else [])) for part in parts]
    return emit(op.name, op, op.operands[0], *vectors, signed(axes[0] if axes else range(integers.rank)))


@builds(ops.quantize)
def quantize(op: Op, ranges: Ranges) -> Value:
    require(op.operands[0].dtype is op.operands[1].dtype, "Core AI's quantize needs a scale of its input's type")
    return _by_axis(op, op.result, ranges)


@builds(ops.dequantize)
def dequantize(op: Op, ranges: Ranges) -> Value:
    x, scale, *zero_point = op.operands
    if not op.traits.weight:
        return _by_axis(op, x, ranges)
    if x.dtype in (F16, F32) and scale.dtype in (F16, F32) and not zero_point:  # Such as a palette with scales.
        zeros = (ops.full(padded_to(scale.shape, x.rank), 0, each.dtype) for each in (x, scale))
        return emit("blockwise_shift_scale", op, x, reshape_weight(scale, padded_to(scale.shape, x.rank)), *zeros)
    require(x.dtype in _QUANTISED, f"Core AI has no compressed weight of {x.dtype}")
    return emit("blockwise_shift_scale", op, x, *_affine_parts(op, x, ranges))


@builds(ops.palette_lookup)
def palette_lookup(op: Op, ranges: Ranges) -> Value:
    indices, table = op.operands
    entries = int(table.shape[-2])
    require(op.traits.weight, "Core AI has palettes only for weights")
    require(entries in _INDEX_TYPES, f"Core AI has no palette of {entries}")
    indices = fold_moves(ops.cast(indices, _INDEX_TYPES[entries]))
    table = reshape_weight(table, padded_to(table.shape, indices.rank + 2))
    return emit("lut_to_dense", op, indices, table, ops.constant(op.attrs["vector_axis"], I16))
