"""Writing constants and the ops that move elements about."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.spelling import BUILDERS, hlo
from irt.errors import require
from irt.ir import I32, I64, STRING, Op, Shape, TensorType, Value
from irt.shapes import all_fixed, inverse_permutation, permuted, without_ones


def _axes_before_reshape(source: Shape, shape: Shape, axes: Sequence[int], rank: int) -> list[int] | None:
    """Where the axes of `source` go, if those of `shape`, which differs only in axes of size 1, go to `axes`."""
    if without_ones(source) != without_ones(shape):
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


def broadcast(x: Value, shape: Shape) -> Value:
    """`x` stretched to `shape` by one op, which takes in a reshape or transpose before it."""
    type, rank = TensorType(shape, x.dtype), len(shape)
    if type.is_static and (weight := x.weight) and weight.splat is not None:
        return ops.full(shape, weight.splat, x.dtype)
    axes = list(range(rank - x.rank, rank))
    if inner := x.producer("reshape"):
        earlier = _axes_before_reshape(inner.operands[0].shape, x.shape, axes, rank)
        if earlier is not None:
            x, axes = inner.operands[0], earlier
    if (inner := x.producer("transpose")) and len(x.users) == 1:
        x, axes = inner.operands[0], list(permuted(axes, inverse_permutation(inner.attrs["perm"])))
    if type.is_static and x.tensor.is_static:
        if (inner := x.producer("arange")) and x.shape[0] == shape[axes[0]]:
            return hlo("iota", [], type, iota_dimension=axes[0])
        return hlo("broadcast_in_dim", [x], type, broadcast_dimensions=tuple(axes))
    symbolic = tuple([axis for axis, size in enumerate(x.shape) if not isinstance(size, int)])
    attrs = {"broadcast_dimensions": tuple(axes), "known_nonexpanding_dimensions": symbolic or None}
    return hlo("dynamic_broadcast_in_dim", [x, ops.vector(shape)], type, **attrs)


@BUILDERS(ops.constant)
def _constant(op: Op) -> Value:
    require(op.result.dtype is not STRING, "StableHLO has no strings")
    return hlo("constant", [], op.result.type, value=op.attrs["value"])


@BUILDERS(ops.broadcast_to)
def _broadcast(op: Op) -> Value:
    return broadcast(op.operands[0], op.result.shape)


@BUILDERS(ops.stretch)
def _stretch(op: Op) -> Value:
    operands, axes = [op.operands[0], ops.vector(op.result.shape)], tuple(range(op.result.rank))
    return hlo("dynamic_broadcast_in_dim", operands, op.result.type, broadcast_dimensions=axes)


@BUILDERS(ops.reshape)
def _reshape(op: Op) -> Value:
    x, type = op.operands[0], op.result.tensor
    if not type.is_static:
        return hlo("dynamic_reshape", [x, ops.vector(type.shape)], type)
    if x.producer("arange") and x.size in type.shape:
        return hlo("iota", [], type, iota_dimension=type.shape.index(x.size))
    return hlo("reshape", [x], type)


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
    if all_fixed(starts + stops):
        return hlo("slice", [x], op.result.type, start_indices=starts, limit_indices=stops, strides=steps)
    return hlo("real_dynamic_slice", [x, *map(ops.vector, (starts, stops, steps))], op.result.type)


@BUILDERS(ops.pad)
def _pad(op: Op) -> Value:
    low, high, interior = op.attrs["low"], op.attrs["high"], op.attrs["interior"]
    if not all_fixed(low + high):
        return hlo("dynamic_pad", [*op.operands, *map(ops.vector, (low, high, interior))], op.result.type)
    return hlo(
        "pad", op.operands, op.result.type, edge_padding_low=low, edge_padding_high=high, interior_padding=interior
    )


def _of_one_type(starts: Sequence[Value]) -> list[Value]:
    dtypes = {start.dtype for start in starts}
    common = next((dtype for dtype in (*dtypes, I32) if all(map(dtype.holds, dtypes))), I64)
    return [ops.cast(start, common) for start in starts]


@BUILDERS(ops.dynamic_slice)
def _dynamic_slice(op: Op) -> Value:
    (x, *starts), sizes = op.operands, op.attrs["sizes"]
    if not all_fixed(sizes):
        begin = ops.vector(ops.clamped_starts(x, starts, sizes))
        return hlo(
            "real_dynamic_slice", [x, begin, begin + ops.vector(sizes), ops.vector([1] * x.rank)], op.result.type
        )
    return hlo("dynamic_slice", [x, *_of_one_type(starts)], op.result.type, slice_sizes=sizes)


@BUILDERS(ops.dynamic_update_slice)
def _dynamic_update_slice(op: Op) -> Value:
    x, update, *starts = op.operands
    return hlo("dynamic_update_slice", [x, update, *_of_one_type(starts)], op.result.type)


@BUILDERS(ops.arange)
def _arange(op: Op) -> Value:
    if op.result.tensor.is_static:
        return hlo("iota", [], op.result.type, iota_dimension=0)
    return hlo("dynamic_iota", [ops.vector(op.result.shape)], op.result.type, iota_dimension=0)


@BUILDERS(ops.measure)
def _measure(op: Op) -> Value:
    return hlo("get_dimension_size", op.operands, op.result.type, dimension=op.attrs["axis"])
