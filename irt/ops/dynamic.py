"""Ops whose sizes are values. Each size is an int32 scalar; where all are constants, these are the static ops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from irt.errors import require
from irt.ir import DYNAMIC, I32, DType, Op, Operand, Shape, TensorType, Value
from irt.ops.definition import MOVEMENT, Axis, check, constant, normal_axis, primitive
from irt.ops.shape import arange, broadcast_to, concat, padded_to, reshape, without_ones

_SIZE_SEARCH_STEPS = 1000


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
    inner = x.producer("dynamic_broadcast", "dynamic_reshape", "dynamic_arange")
    if inner and (size := inner.operands[axis - x.rank]).scalar is None:
        return size
    if (inner := x.producer("dynamic_reshape")) and inner.operands[axis - x.rank].scalar is None:
        return inner.operands[axis - x.rank]
    return size_of.create([x], TensorType((), I32), axis=axis)


def is_size_of(size: Value, x: Value, axis: int) -> bool:
    """Whether a short search shows that `size` is the length of `axis` of `x`."""
    if size.scalar is not None or x.shape[axis] != DYNAMIC:
        return bool(size.scalar == x.shape[axis])
    measured = size.producer("size_of")
    if measured and (measured.operands[0], measured.attrs["axis"]) == (x, axis):
        return True
    wanted = {size, *(_equal_sizes(measured.operands[0], measured.attrs["axis"]) if measured else ())}
    return not wanted.isdisjoint(_equal_sizes(x, axis))


def _equal_sizes(x: Value, axis: int) -> Iterator[Value | tuple[Value, int]]:
    """Scalars, and axes of earlier tensors, that are as long as a dynamic axis."""
    pending = [(x, axis)]
    seen: set[tuple[Value, int]] = set()
    while pending and len(seen) < _SIZE_SEARCH_STEPS:
        if (place := pending.pop()) in seen:
            continue
        seen.add(place)
        yield place
        x, axis = place
        if (op := x.op) is None:
            continue
        if op.name in ("dynamic_broadcast", "dynamic_reshape", "dynamic_arange"):
            size = op.operands[axis - x.rank]
            yield size
            pending += [(size.op.operands[0], size.op.attrs["axis"])] if size.op and size.op.name == "size_of" else []
        pending += [source for source in _axis_sources(op, axis) if source[0].shape[source[1]] == DYNAMIC]


def _axis_sources(op: Op, axis: int) -> list[tuple[Value, int]]:
    """The axes of its operands that `axis` of the result of `op` copies its length from."""
    x, rank = op.operands[0] if op.operands else op.result, op.result.rank
    if op.traits.elementwise or (op.name == "matmul" and axis < rank - 2):
        return [(y, axis - rank + y.rank) for y in op.operands if y.rank >= rank - axis]
    if op.name == "matmul":
        side = axis - rank + 2
        y = op.operands[side]
        return [(y, y.rank - 2 + (side ^ op.attrs["transpose_b" if side else "transpose_a"]))]
    if op.name == "transpose":
        return [(x, op.attrs["perm"][axis])]
    if op.name in ("reshape", "dynamic_reshape") and without_ones(x.shape) == without_ones(op.result.shape):
        alone = x.shape.count(DYNAMIC) == 1
        return [(x, x.shape.index(DYNAMIC))] if alone else []
    if op.name == "gather" and 0 <= (inner := axis - op.attrs["axis"] + op.attrs["batch_dims"]) < op.operands[1].rank:
        return [(op.operands[1], inner)] if inner >= op.attrs["batch_dims"] else []
    return [(x, axis)] if op.traits.reduction or op.name in ("softmax", "layer_norm", "rms_norm", "flip") else []


def vector(items: Sequence[Operand]) -> Value:
    """Scalars side by side. A number is an int32."""
    values = [item if isinstance(item, Value) else constant(item, I32) for item in items]
    return concat(*(reshape(value, [1]) for value in values), axis=0)


def known_numbers(scalars: Sequence[Value], what: str = "sizes") -> list[int]:
    """The values of `scalars`. Declines unless they are constants."""
    numbers = [scalar.scalar for scalar in scalars]
    require(None not in numbers, f"its {what} are known only at run time")
    return numbers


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
    if shape == x.shape and all(n != DYNAMIC or is_size_of(values[axis], x, axis) for axis, n in enumerate(shape)):
        return x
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
