"""Between floats and the small integers that stand for them. On weights, `dequantize` and `palette_lookup` are weights.

A scale, a zero point or a table serves a *block* of elements. Its axes line up with the last of the tensor's, as in
broadcasting, and each of its sizes is the number of equal blocks along that axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from irt.ir import F32, F64, I32, DType, Op, Value
from irt.ops.definition import PURE, ErrorFlow, expect, fused
from irt.ops.elementwise import add, cast, clip, divide, multiply, round_even, subtract
from irt.ops.folding import precomputed
from irt.ops.indexing import gather
from irt.ops.shape import arange, move_axis, reshape
from irt.ops.signatures import AxisSignature, signature_of
from irt.shapes import Dim, Shape, exact_quotient, normal_axis, padded_to, with_size

_COMPRESSED = replace(PURE, weight=True)


def block_counts(op: Op) -> list[Shape]:
    """For each operand of one of these ops, how many blocks it has along each axis of the result."""
    first, *others = op.operands
    shapes = [x.shape[:-2] if op.name == "palette_lookup" else x.shape for x in others]
    return [padded_to(shape, first.rank) for shape in (first.shape, *shapes)]


def _block_axes(op: Op) -> AxisSignature:
    shape, table = op.result.shape, ["entry", "vector"] if op.name == "palette_lookup" else []
    blocked = [
        axis for counts in block_counts(op) for axis, count in enumerate(counts) if count not in (1, shape[axis])
    ]
    if table and op.operands[1].shape[-1] != 1:
        blocked.append(normal_axis(op.attrs["vector_axis"], len(shape)))
    others = [[*range(len(shape) - x.rank + len(table), len(shape)), *table] for x in op.operands[1:]]
    return signature_of([range(len(shape)), *others], range(len(shape)), windowed=blocked, indexed=table)


def _by_blocks(combine: Callable[[Value, Value], Value], x: Value, part: Value) -> Value:
    """`combine` of each element of `x` with the element of `part` that serves its block."""
    split, served, otherwise = list[Dim](), list[Dim](), f"{x.shape} does not split into {part.shape} blocks"
    expect(part.rank <= x.rank, otherwise)
    for size, count in zip(x.shape, padded_to(part.shape, x.rank)):
        if count in (1, size):
            split, served = [*split, size], [*served, count]
        else:
            expect(block := exact_quotient(size, count), otherwise)
            split, served = [*split, count, block or 1], [*served, count, 1]
    part = cast(part if len(split) == x.rank else reshape(part, served), x.dtype)
    return reshape(combine(reshape(x, split), part), x.shape)


def _in_precision_of(scale: Value, x: Value) -> Value:
    expect(scale.dtype.is_float, "the scale must be a tensor of floats")
    return cast(x, F64 if scale.dtype is F64 else F32)


@fused(composite=True, axes=_block_axes, error_flow=ErrorFlow.DISCRETE)
def quantize(x: Value, scale: Value, zero_point: Value | None = None, *, dtype: DType) -> Value:
    """`round_even(x / scale) + zero_point`, held within the integer type `dtype`. Blocks are as in `dequantize`."""
    expect(dtype.is_integer, f"{dtype} is no integer type")
    steps = round_even(_by_blocks(divide, _in_precision_of(scale, x), scale))
    return cast(clip(_by_blocks(add, steps, zero_point) if zero_point else steps, *dtype.limits), dtype)


@fused(_COMPRESSED, composite=True, axes=_block_axes)
def dequantize(x: Value, scale: Value, zero_point: Value | None = None) -> Value:
    """`(x - zero_point) * scale`, in the type of `scale`. On weights, it is a compressed weight.

    The other operands broadcast against `x`, or have one element for each block: for an `x` of (64, 128), a scale of ()
    serves the tensor, one of (64, 1) each row, and one of (64, 4) each 32 elements of a row.
    """
    steps = _in_precision_of(scale, x)
    steps = _by_blocks(subtract, steps, zero_point) if zero_point else steps
    return cast(_by_blocks(multiply, steps, scale), scale.dtype)


@fused(_COMPRESSED, composite=True, axes=_block_axes)
def palette_lookup(indices: Value, table: Value, vector_axis: int = 0) -> Value:
    """The entries of `table` that `indices` name. On weights, it is a compressed weight.

    `table` is (*blocks, entries, width), with blocks as in `dequantize`. An entry that is wider than 1 is laid along
    `vector_axis`, which grows by that factor.
    """
    expect(indices.dtype.is_integer and table.rank >= 2, "it needs integers, and a table of (*blocks, entries, width)")
    *blocks, entries, width = table.shape
    firsts = precomputed(reshape(arange(math.prod(blocks), I32) * entries, blocks))
    rows = _by_blocks(add, cast(indices, I32), firsts)
    if width == 1:
        return gather(reshape(table, [-1]), rows)
    axis = normal_axis(vector_axis, indices.rank)
    vectors = move_axis(gather(reshape(table, (-1, width)), rows), -1, axis + 1)
    return reshape(vectors, with_size(indices.shape, axis, indices.shape[axis] * width))
