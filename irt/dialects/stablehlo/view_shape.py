"""Reading the ops that move elements about, with static or dynamic sizes."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.stablehlo.spelling import EXPANSIONS, VIEWS
from irt.errors import require
from irt.ir import DYNAMIC, I32, INDEX, Function, Op, Value


def scalars(vector: Value) -> list[Value]:
    """The elements of a vector of sizes or positions, as int32 scalars."""
    require(vector.dtype is not INDEX or vector.is_weight, "its sizes are computed outside StableHLO")
    return [ops.cast(ops.reshape(ops.slice_axis(vector, 0, i, i + 1), ()), I32) for i in range(vector.shape[0])]


def known(vector: Value, what: str) -> list[int]:
    numbers = [scalar.scalar for scalar in scalars(vector)]
    require(None not in numbers, f"its {what} are known only at run time")
    return numbers


def _result_sizes(op: Op, vector: Value) -> list[Value]:
    declared = op.result.shape
    if DYNAMIC not in declared:
        return [ops.constant(size, I32) for size in declared]
    return [given if size == DYNAMIC else ops.constant(size, I32) for size, given in zip(declared, scalars(vector))]


def aligned(x: Value, axes: Sequence[int], rank: int) -> Value:
    """`x` with its axes at `axes` of `rank`, ready to broadcast as in NumPy."""
    if not axes:
        return x
    first = min(axes)
    x = ops.transpose(x, ops.inverse(axes))
    return ops.expand_dims(x, [axis - first for axis in range(first, rank) if axis not in axes])


@VIEWS("stablehlo.broadcast_in_dim")
def _broadcast_in_dim(op: Op) -> Value:
    shape = op.result.shape
    return ops.broadcast_to(aligned(op.operands[0], op.attrs["broadcast_dimensions"], len(shape)), shape)


@VIEWS("stablehlo.broadcast")
def _broadcast(op: Op) -> Value:
    return ops.broadcast_to(op.operands[0], op.result.shape)


@VIEWS("stablehlo.dynamic_broadcast_in_dim")
def _dynamic_broadcast_in_dim(op: Op) -> Value:
    x, axes = op.operands[0], op.attrs["broadcast_dimensions"]
    sizes = _result_sizes(op, op.operands[1])
    # JAX never stretches a symbolic size; other producers have to say so.
    if "jax.uses_shape_polymorphism" not in Function.around(op).module.attrs:
        fixed = op.attrs.get("known_nonexpanding_dimensions", ())
        for axis, size in enumerate(x.shape):
            settled = size != DYNAMIC or axis in fixed or ops.is_size_of(sizes[axes[axis]], x, axis)
            require(settled, "a dynamic axis may or may not be stretched")
    return ops.dynamic_broadcast(aligned(x, axes, len(sizes)), *sizes)


@VIEWS("stablehlo.reshape")
def _reshape(op: Op) -> Value:
    return ops.reshape(op.operands[0], op.result.shape)


@VIEWS("stablehlo.dynamic_reshape")
def _dynamic_reshape(op: Op) -> Value:
    return ops.dynamic_reshape(op.operands[0], *_result_sizes(op, op.operands[1]))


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


@VIEWS("stablehlo.real_dynamic_slice")
def _slice_of_dynamic_shape(op: Op) -> Value:
    x, starts, limits, strides = op.operands
    stops = [DYNAMIC if ops.is_size_of(stop, x, axis) else stop.scalar for axis, stop in enumerate(scalars(limits))]
    require(None not in stops, "its limits are known only at run time")
    return ops.slice(x, known(starts, "starts"), stops, known(strides, "strides"))


@EXPANSIONS("stablehlo.real_dynamic_slice")
def _real_dynamic_slice(op: Op) -> Value:
    x, *bounds = op.operands
    for axis, (start, stop, step) in enumerate(zip(*map(scalars, bounds))):
        x = strided(x, axis, start, stop, step)
    return x


def strided(x: Value, axis: int, start: Value, stop: Value, step: Value) -> Value:
    """`x[start:stop:step]` along `axis`, for bounds that lie within it."""
    end = DYNAMIC if ops.is_size_of(stop, x, axis) else stop.scalar
    if None not in (start.scalar, end, step.scalar):
        return ops.slice_axis(x, axis, start.scalar, end, step.scalar)
    return ops.gather(x, ops.dynamic_arange((stop - start + (step - 1)) / step, I32) * step + start, axis)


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


@VIEWS("stablehlo.dynamic_pad")
def _dynamic_pad(op: Op) -> Value:
    x, value, *amounts = op.operands
    return ops.pad(x, value, *(known(vector, "amounts") for vector in amounts))


@EXPANSIONS("stablehlo.dynamic_pad")
def _pad_by_values(op: Op) -> Value:
    x, value, lows, highs, interior = op.operands
    x = ops.pad(x, value, (0,) * x.rank, (0,) * x.rank, known(interior, "interior amounts"))
    for axis, (low, high) in enumerate(zip(scalars(lows), scalars(highs))):
        if (low.scalar, high.scalar) != (0, 0):
            # Positions outside `x` are clamped onto a border of the padding value.
            border = ops.with_size((0,) * x.rank, axis, 1)
            positions = ops.dynamic_arange(ops.size_of(x, axis) + low + high, I32) + (1 - low)
            x = ops.gather(ops.pad(x, value, border, border), positions, axis, bounds="clamp")
    return x


@VIEWS("stablehlo.iota")
def _iota(op: Op) -> Value:
    return ops.iota(op.result.shape, op.attrs["iota_dimension"], op.result.dtype)


@VIEWS("stablehlo.dynamic_iota")
def _dynamic_iota(op: Op) -> Value:
    sizes, axis = _result_sizes(op, op.operands[0]), op.attrs["iota_dimension"]
    return ops.dynamic_broadcast(ops.along(ops.dynamic_arange(sizes[axis], op.result.dtype), axis, len(sizes)), *sizes)


@VIEWS("stablehlo.get_dimension_size")
def _get_dimension_size(op: Op) -> Value:
    return ops.size_of(op.operands[0], op.attrs["dimension"])


def iota_axis(x: Value) -> int | None:
    """The axis along which `x` counts 0, 1, 2..., if that is all that it holds. An axis of size 1 is not found."""
    shape, axis = x.shape, None
    while (op := x.op) is not None:
        if axis is None and len(ops.without_ones(x.shape)) == 1:
            axis = next(i for i, size in enumerate(ops.padded_to(x.shape, len(shape))) if size != 1)
        if axis is not None and ops.without_ones(x.shape) != (shape[axis],):
            return None
        if op.name in ("arange", "dynamic_arange"):
            return axis if x.shape[0] - 1 <= x.dtype.limits[1] and x.dtype.is_integer else None
        if (weight := x.weight) and weight.is_small:
            return axis if weight.array().ravel().tolist() == list(range(x.size)) else None
        widening = op.name == "cast" and x.dtype.holds(op.operands[0].dtype)
        if not (
            widening or op.name in ("broadcast_to", "dynamic_broadcast") or (op.name == "reshape" and axis is not None)
        ):
            return None
        x = op.operands[0]
    return None
