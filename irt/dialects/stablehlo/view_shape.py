"""Reading the ops that move elements about, with sizes known at compile time."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.spelling import VIEWS
from irt.ir import Op, Value
from irt.shapes import at_most, inverse_permutation, padded_to, without_ones


def aligned(x: Value, axes: Sequence[int], rank: int) -> Value:
    """`x` with its axes at `axes` of `rank`, ready to broadcast as in NumPy."""
    if tuple(axes) == tuple(range(rank - len(axes), rank)):
        return x
    first = min(axes)
    x = ops.transpose(x, inverse_permutation(axes))
    return ops.expand_dims(x, [axis - first for axis in range(first, rank) if axis not in axes])


@VIEWS("stablehlo.broadcast_in_dim")
def _broadcast_in_dim(op: Op) -> Value:
    shape = op.result.shape
    return ops.broadcast_to(aligned(op.operands[0], op.attrs["broadcast_dimensions"], len(shape)), shape)


@VIEWS("stablehlo.broadcast")
def _broadcast(op: Op) -> Value:
    return ops.broadcast_to(op.operands[0], op.result.shape)


@VIEWS("stablehlo.reshape")
def _reshape(op: Op) -> Value:
    return ops.reshape(op.operands[0], op.result.shape)


@VIEWS("stablehlo.transpose")
def _transpose(op: Op) -> Value:
    return ops.transpose(op.operands[0], op.attrs["permutation"])


@VIEWS("stablehlo.reverse")
def _reverse(op: Op) -> Value:
    return ops.flip(op.operands[0], op.attrs["dimensions"])


@VIEWS("stablehlo.concatenate")
def _concatenate(op: Op) -> Value:
    return ops.concat(*op.operands, axis=op.attrs["dimension"])


@VIEWS("stablehlo.slice")
def _slice(op: Op) -> Value:
    return ops.slice(op.operands[0], op.attrs["start_indices"], op.attrs["limit_indices"], op.attrs["strides"])


@VIEWS("stablehlo.dynamic_slice")
def _dynamic_slice(op: Op) -> Value:
    return ops.dynamic_slice(*op.operands, sizes=op.attrs["slice_sizes"])


@VIEWS("stablehlo.dynamic_update_slice")
def _dynamic_update_slice(op: Op) -> Value:
    return ops.dynamic_update_slice(*op.operands)


@VIEWS("stablehlo.pad")
def _pad(op: Op) -> Value:
    x, value = op.operands
    return ops.pad(x, value, op.attrs["edge_padding_low"], op.attrs["edge_padding_high"], op.attrs["interior_padding"])


@VIEWS("stablehlo.iota")
def _iota(op: Op) -> Value:
    (shape, dtype), axis = op.result.tensor, op.attrs["iota_dimension"]
    return ops.full(shape, 0, dtype) if shape[axis] == 1 else ops.iota(shape, axis, dtype)


def iota_axis(x: Value) -> int | None:
    """The axis along which `x` counts 0, 1, 2..., if that is all that it holds. An axis of size 1 is not found."""
    shape, axis = x.shape, None
    while (op := x.op) is not None:
        if axis is None and len(without_ones(x.shape)) == 1:
            axis = next(i for i, size in enumerate(padded_to(x.shape, len(shape))) if size != 1)
        if axis is not None and without_ones(x.shape) != (shape[axis],):
            return None
        if op.name == "arange":
            holds = x.dtype.bits >= 32 or at_most(x.shape[0] - 1, x.dtype.limits[1])
            return axis if holds and x.dtype.is_integer else None
        if (weight := x.weight) and weight.is_small:
            return axis if weight.array().ravel().tolist() == list(range(x.size)) else None
        widening = op.name == "cast" and x.dtype.holds(op.operands[0].dtype)
        if not (widening or op.name == "broadcast_to" or (op.name == "reshape" and axis is not None)):
            return None
        x = op.operands[0]
    return None


def uniform(x: Value) -> Value | None:
    """The scalar that `x` repeats, if it is known to."""
    while op := x.producer("broadcast_to", "reshape"):
        x = op.operands[0]
    if x.scalar is not None:
        return ops.constant(x.scalar, x.dtype)
    return ops.reshape(x, ()) if x.size == 1 else None
