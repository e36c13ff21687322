"""Ops whose sizes are values. Each size is an int32 scalar; where all are constants, these are the static ops."""

from __future__ import annotations

import numpy as np

from irt.ir import DYNAMIC, I32, DType, Operand, Shape, TensorType, Value
from irt.ops.definition import MOVEMENT, Axis, check, constant, normal_axis, primitive
from irt.ops.shape import arange, broadcast_to, padded_to, reshape


def _scalars(sizes: tuple[Operand, ...]) -> tuple[list[Value], Shape]:
    values = [size if isinstance(size, Value) else constant(size, I32) for size in sizes]
    check(all(value.type == TensorType((), I32) for value in values), "each size must be an int32 scalar")
    return values, tuple([DYNAMIC if value.scalar is None else value.scalar for value in values])


@primitive(lambda x, axis: x.shape[axis])
def size_of(x: Value, axis: Axis) -> Value:
    """The length of `axis`."""
    axis = normal_axis(axis, x.rank)
    if x.shape[axis] != DYNAMIC:
        return constant(x.shape[axis], I32)
    if inner := x.producer("dynamic_broadcast", "dynamic_arange"):
        return inner.operands[axis - x.rank]
    return size_of.create([x], TensorType((), I32), axis=axis)


def sizes_of(x: Value) -> list[Value]:
    return [size_of(x, axis) for axis in range(x.rank)]


@primitive(lambda x, *sizes: x.reshape([int(size) for size in sizes]), MOVEMENT)
def dynamic_reshape(x: Value, *sizes: Operand) -> Value:
    """`reshape` to `sizes`."""
    values, shape = _scalars(sizes)
    if shape.count(DYNAMIC) <= 1:
        return reshape(x, shape)
    if inner := x.producer("dynamic_reshape"):
        x = inner.operands[0]
    return dynamic_reshape.create([x, *values], TensorType(shape, x.dtype))


@primitive(lambda x, *sizes: np.broadcast_to(x, [int(size) for size in sizes]), MOVEMENT)
def dynamic_broadcast(x: Value, *sizes: Operand) -> Value:
    """`broadcast_to` the shape `sizes`."""
    values, shape = _scalars(sizes)
    aligned = padded_to(x.shape, len(shape))
    shape = tuple([new if old == 1 else max(old, new) for old, new in zip(aligned, shape)])
    if aligned == shape or DYNAMIC not in shape:
        return broadcast_to(x, shape)
    if inner := x.producer("broadcast_to", "dynamic_broadcast"):
        x = inner.operands[0]
    return dynamic_broadcast.create([x, *values], TensorType(shape, x.dtype))


@primitive(lambda size, dtype: np.arange(size))
def dynamic_arange(size: Value, dtype: DType) -> Value:
    """`arange` up to `size`."""
    values, shape = _scalars((size,))
    if shape != (DYNAMIC,):
        return arange(shape[0], dtype)
    return dynamic_arange.create(values, TensorType(shape, dtype), dtype=dtype)


def broadcast_like(x: Value, like: Value) -> Value:
    """`x` broadcast to the shape of `like`, static or not."""
    return broadcast_to(x, like.shape) if like.tensor.is_static else dynamic_broadcast(x, *sizes_of(like))
