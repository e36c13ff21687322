"""Writing constants and the ops that move elements about."""

from __future__ import annotations

import math
from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.spelling import BUILDERS, hlo
from irt.errors import require
from irt.ir import DYNAMIC, I32, I64, STRING, Op, Shape, TensorType, Value


def _axes_before_reshape(source: Shape, shape: Shape, axes: Sequence[int], rank: int) -> list[int] | None:
    """Where the axes of `source` go, if those of `shape`, which differs only in axes of size 1, go to `axes`."""
    if ops.without_ones(source) != ops.without_ones(shape):
        return None
    solid = [axis for axis, size in zip(axes, shape) if size != 1]
    placed: list[int] = []
    for size in source:
        # An axis of size 1 may go anywhere, but only increasing axes spare a compiler a transpose.
        axis = solid.pop(0) if size != 1 else placed[-1] + 1 if placed else 0
        if axis >= rank or axis in placed or axis in solid:
            return None
        placed.append(axis)
    return placed


def broadcast(x: Value, shape: Shape, sizes: Sequence[Value] = ()) -> Value:
    """`x` stretched to `shape` by one op, which takes in a reshape or transpose before it.

    A dynamic `shape` needs its `sizes`.
    """
    type, rank = TensorType(shape, x.dtype), len(shape)
    if type.is_static and (weight := x.weight) and weight.splat is not None:
        return ops.full(shape, weight.splat, x.dtype)
    axes = list(range(rank - x.rank, rank))
    if (inner := x.producer("reshape")) and (x.tensor.is_static or inner.operands[0].shape.count(DYNAMIC) == 1):
        earlier = _axes_before_reshape(inner.operands[0].shape, x.shape, axes, rank)
        if earlier is not None:
            x, axes = inner.operands[0], earlier
    if (inner := x.producer("transpose")) and len(x.users) == 1:
        x, axes = inner.operands[0], list(ops.permuted(axes, ops.inverse(inner.attrs["perm"])))
    if type.is_static and x.tensor.is_static:
        if (inner := x.producer("arange")) and x.shape[0] == shape[axes[0]]:
            return hlo("iota", [], type, iota_dimension=axes[0])
        return hlo("broadcast_in_dim", [x], type, broadcast_dimensions=tuple(axes))
    fixed = tuple([axis for axis, size in enumerate(x.shape) if size == DYNAMIC]) or None
    operands = [x, ops.vector(sizes or shape)]
    return hlo(
        "dynamic_broadcast_in_dim",
        operands,
        type,
        broadcast_dimensions=tuple(axes),
        known_nonexpanding_dimensions=fixed,
    )


@BUILDERS(ops.constant)
def _constant(op: Op) -> Value:
    require(op.result.dtype is not STRING, "StableHLO has no strings")
    return hlo("constant", [], op.result.type, value=op.attrs["value"])


@BUILDERS(ops.broadcast_to, ops.dynamic_broadcast)
def _broadcast(op: Op) -> Value:
    return broadcast(op.operands[0], op.result.shape, op.operands[1:])


@BUILDERS(ops.reshape)
def _reshape(op: Op) -> Value:
    x, type = op.operands[0], op.result.tensor
    if type.is_static:
        if x.producer("arange") and x.size in type.shape:
            return hlo("iota", [], type, iota_dimension=type.shape.index(x.size))
        return hlo("reshape", [x], type)
    dynamic = [ops.size_of(x, axis) for axis, size in enumerate(x.shape) if size == DYNAMIC]
    before, after = (abs(math.prod(shape)) or 1 for shape in (x.shape, type.shape))
    common = math.gcd(before, after)
    rest = math.prod(dynamic[1:], start=dynamic[0]) * (before // common) / (after // common)
    return hlo("dynamic_reshape", [x, ops.vector([rest if size == DYNAMIC else size for size in type.shape])], type)


@BUILDERS(ops.dynamic_reshape)
def _dynamic_reshape(op: Op) -> Value:
    return hlo("dynamic_reshape", [op.operands[0], ops.vector(op.operands[1:])], op.result.type)


@BUILDERS(ops.transpose)
def _transpose(op: Op) -> Value:
    return hlo("transpose", op.operands, op.result.type, permutation=op.attrs["perm"])


@BUILDERS(ops.flip)
def _flip(op: Op) -> Value:
    return hlo("reverse", op.operands, op.result.type, dimensions=op.attrs["axes"])


@BUILDERS(ops.concat)
def _concat(op: Op) -> Value:
    return hlo("concatenate", op.operands, op.result.type, dimension=op.attrs["axis"])


@BUILDERS(ops.slice)
def _slice(op: Op) -> Value:
    x, (starts, stops, steps) = op.operands[0], (op.attrs[name] for name in ("starts", "stops", "steps"))
    if DYNAMIC not in stops:
        return hlo("slice", [x], op.result.type, start_indices=starts, limit_indices=stops, strides=steps)
    limits = [ops.size_of(x, axis) if stop == DYNAMIC else stop for axis, stop in enumerate(stops)]
    return hlo("real_dynamic_slice", [x, *map(ops.vector, (starts, limits, steps))], op.result.type)


@BUILDERS(ops.pad)
def _pad(op: Op) -> Value:
    low, high, interior = op.attrs["low"], op.attrs["high"], op.attrs["interior"]
    return hlo(
        "pad", op.operands, op.result.type, edge_padding_low=low, edge_padding_high=high, interior_padding=interior
    )


def _of_one_type(starts: Sequence[Value]) -> list[Value]:
    dtypes = {start.dtype for start in starts}
    common = next((dtype for dtype in (*dtypes, I32) if all(map(dtype.holds, dtypes))), I64)
    return [ops.cast(start, common) for start in starts]


@BUILDERS(ops.dynamic_slice)
def _dynamic_slice(op: Op) -> Value:
    x, *starts = op.operands
    return hlo("dynamic_slice", [x, *_of_one_type(starts)], op.result.type, slice_sizes=op.attrs["sizes"])


@BUILDERS(ops.dynamic_update_slice)
def _dynamic_update_slice(op: Op) -> Value:
    x, update, *starts = op.operands
    return hlo("dynamic_update_slice", [x, update, *_of_one_type(starts)], op.result.type)


@BUILDERS(ops.arange)
def _arange(op: Op) -> Value:
    return hlo("iota", [], op.result.type, iota_dimension=0)


@BUILDERS(ops.dynamic_arange)
def _dynamic_arange(op: Op) -> Value:
    return hlo("dynamic_iota", [ops.vector(op.operands)], op.result.type, iota_dimension=0)


@BUILDERS(ops.size_of)
def _size_of(op: Op) -> Value:
    return hlo("get_dimension_size", op.operands, op.result.type, dimension=op.attrs["axis"])
