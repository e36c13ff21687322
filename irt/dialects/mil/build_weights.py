"""Quantising ops and compressed weights, written in MIL."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.mil.packing import packed
from irt.errors import Decline, require
from irt.ir import DTYPES, F16, I8, U8, U32, ArrayWeight, Op, Value
from irt.shapes import broadcast_shapes, padded_to
from irt.toolkit.compressed import expand_weight, reshape_weight
from irt.toolkit.weights import fold_moves

_FIRST_WITH_BLOCKS = 18
"""This opset also brought types of less than a byte, and compressed weights whose parts are compressed."""
_PACKED_BITS = (1, 2, 4, 6, 8)


def _constexpr(name: str, op: Op, mil: Writer, **arguments: Any) -> Value:
    """A part that is a constant is written as a literal of the op."""
    parts = {param: x for param, x in arguments.items() if isinstance(x, Value)}
    for param, x in parts.items():
        is_taken = schema.accepts(f"constexpr_{name}", param, x.dtype, mil.opset)
        require(is_taken, f"in iOS {mil.opset}, Core ML has no compressed weight with {x.dtype} as its {param}")
        arguments[param] = (x if mil.opset >= _FIRST_WITH_BLOCKS else expand_weight(x)).weight or x
    written = mil.op(f"constexpr_{name}", [op.result.type], **arguments)
    written.traits = replace(written.traits, weight=True)
    return written.result


def _zero_point(op: Op, integers: Value, mil: Writer) -> Value | None:
    """MIL wants an integer zero point in the type of the `integers`."""
    zero_point = op.operand("zero_point")
    if zero_point and zero_point.dtype.is_integer and zero_point.dtype is not integers.dtype:
        require(mil.ranges[zero_point].fits(integers.dtype), f"its zero point may not fit in {integers.dtype}")
        return fold_moves(ops.cast(zero_point, integers.dtype))
    return zero_point


def _by_axis(x: Value, **parts: Value | None) -> dict[str, Any]:
    """A scale and a zero point as scalars, or as vectors with their axis."""
    given = {name: fold_moves(part) for name, part in parts.items() if part}
    require(all(part.is_weight for part in given.values()), "Core ML needs a constant scale and zero point")
    axes = {axis: n for part in given.values() for axis, n in enumerate(padded_to(part.shape, x.rank)) if n != 1}
    is_plain = len(axes) <= 1 and all(part.size in (1, x.shape[axis]) for axis in axes for part in given.values())
    require(is_plain, "Core ML has a scale for each block only in weights, from iOS 18")
    vectors = {name: reshape_weight(part, () if part.size == 1 else [-1]) for name, part in given.items()}
    return {**vectors, "axis": next(iter(axes), None)}


def _run_time_parts(op: Op, integers: Value, mil: Writer) -> dict[str, Any]:
    """MIL's `quantize` and `dequantize` want their zero point in the shape of their scale."""
    scale, zero_point = op.operands[1], _zero_point(op, integers, mil)
    is_alike = zero_point is None or zero_point.dtype is integers.dtype
    require(integers.dtype in (I8, U8) and is_alike, "Core ML quantises values to 8 bits, with such a zero point")
    if zero_point and zero_point.size != scale.size:
        shape = broadcast_shapes(scale.shape, zero_point.shape)
        scale, zero_point = ops.broadcast_to(scale, shape), ops.broadcast_to(zero_point, shape)
    return _by_axis(integers, scale=scale, zero_point=zero_point)


@builds(ops.quantize)
def quantize(op: Op, mil: Writer) -> Value:
    (x, scale, *_), parts = op.operands, _run_time_parts(op, op.result, mil)
    require(x.dtype is scale.dtype, "Core ML's quantize needs a scale of its input's type")
    return mil("quantize", op, input=x, **parts, output_dtype=schema.DTYPE_NAMES[op.result.dtype])


def _affine(op: Op, mil: Writer, x: Value, zero_point: Value) -> Value:
    parts = _by_axis(x, scale=op.operands[1], zero_point=zero_point)
    return _constexpr("affine_dequantize", op, mil, quantized_data=x, **parts | {"axis": parts["axis"] or 0})


@builds(ops.dequantize)
def dequantize(op: Op, mil: Writer) -> Value:
    x, scale = op.operands[:2]
    if not op.traits.weight:
        return mil("dequantize", op, input=x, **_run_time_parts(op, x, mil))
    if x.dtype.is_integer and x.dtype.bits < 8 and mil.opset < _FIRST_WITH_BLOCKS:
        x = fold_moves(ops.cast(expand_weight(x), I8 if x.dtype.kind == "int" else U8))
    zero_point = _zero_point(op, x, mil)
    if x.dtype is F16 and scale.scalar == 1 and not scale.rank and not zero_point:
        return x if scale.dtype is F16 else _constexpr("cast", op, mil, source_val=x, output_dtype="fp32")
    if mil.opset < _FIRST_WITH_BLOCKS:
        return _affine(op, mil, x, zero_point or ops.constant(0, x.dtype))
    if zero_point and zero_point.size != scale.size:
        with contextlib.suppress(Decline):  # Only the older op has one zero point for several scales.
            return _affine(op, mil, x, zero_point)
    scale = reshape_weight(scale, padded_to(scale.shape, x.rank))
    offset = zero_point and fold_moves(ops.broadcast_to(zero_point, scale.shape))
    return _constexpr("blockwise_shift_scale", op, mil, data=x, scale=scale, offset=offset)


@builds(ops.palette_lookup)
def palette_lookup(op: Op, mil: Writer) -> Value:
    indices, table = op.operands
    entries, width = table.shape[-2:]
    require(op.traits.weight, "Core ML has palettes only for weights")
    bits = int(entries).bit_length() - 1
    require(entries == 1 << bits and bits <= 8 and f"ui{bits}" in DTYPES, f"Core ML has no palette of {entries}")
    indices = fold_moves(ops.cast(indices, DTYPES[f"ui{bits}"]))
    if mil.opset >= _FIRST_WITH_BLOCKS:
        lut, axis = reshape_weight(table, padded_to(table.shape, indices.rank + 2)), op.attrs["vector_axis"]
        return _constexpr("lut_to_dense", op, mil, indices=indices, lut=lut, vector_axis=axis if width != 1 else None)
    require(table.size == entries and bits in _PACKED_BITS, "Core ML has such a palette only from iOS 18")
    shape, lut = ArrayWeight(indices.shape, U32), reshape_weight(table, [-1])
    return _constexpr("lut_to_dense", op, mil, indices=packed(indices), lut=lut, shape=shape)
