"""Ops that read or write at positions known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from irt.errors import InputError
from irt.ir import DYNAMIC, I32, Array, Op, Shape, TensorType, Value, refines
from irt.ops.definition import MOVEMENT, Axis, check, fused, normal_axis, primitive
from irt.ops.dynamic import size_of
from irt.ops.elementwise import cast, less, maximum, minimum, where
from irt.ops.reduction import Combiner, argsort
from irt.ops.shape import concat, reshape, slice, slice_axis, with_size

Bounds: TypeAlias = Literal["assume", "check", "wrap", "clamp", "drop"]
"""What an index outside the table means.

- `assume`: the result is undefined, so the table's size bounds the indices.
- `check`: the run fails, so the index must reach the op unchanged.
- `wrap`: a negative index counts from the end; any other is undefined.
- `clamp`: it is the nearest valid index.
- `drop`: a scatter skips that update.
"""


def _valid(indices: Array, sizes: Any, bounds: Bounds) -> Array:
    if indices.dtype == np.uint64:
        indices = np.minimum(indices, np.iinfo(np.int64).max)
    indices = indices.astype(np.int64)
    if bounds == "wrap":
        indices = np.where(indices < 0, indices + sizes, indices)
    valid: Array = np.clip(indices, 0, np.subtract(sizes, 1))
    if bounds == "check" and not np.array_equal(valid, indices):
        raise InputError(f"an index lies outside a table of size {sizes}")
    return valid


def _batch_positions(shape: Shape, batch_dims: int) -> tuple[Array, ...]:
    return tuple(np.indices(shape, sparse=True)[:batch_dims])


def _gather(x: Array, indices: Array, axis: int, batch_dims: int, bounds: Bounds) -> Any:
    indices = _valid(indices, x.shape[axis], bounds)
    if not batch_dims:
        return np.take(x, indices, axis)
    rows = np.moveaxis(x, axis, batch_dims)[*_batch_positions(indices.shape, batch_dims), indices]
    between = range(axis - batch_dims)
    return np.moveaxis(rows, [indices.ndim + i for i in between], [batch_dims + i for i in between])


@primitive(_gather, MOVEMENT)
def gather(x: Value, indices: Value, axis: Axis = 0, batch_dims: int = 0, bounds: Bounds = "assume") -> Value:
    """`np.take`: the shape of `indices` stands in for `axis`. The first `batch_dims` axes of the two go in step."""
    axis = normal_axis(axis, x.rank)
    check(indices.dtype.is_integer and batch_dims <= min(axis, indices.rank), "the indices do not fit")
    shape = (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])
    row = indices.scalar
    if row is not None and indices.size == 1 and 0 <= row < x.shape[axis] and shape.count(DYNAMIC) <= 1:
        return reshape(slice_axis(x, axis, row, row + 1), shape)
    return gather.create([x, indices], TensorType(shape, x.dtype), axis=axis, batch_dims=batch_dims, bounds=bounds)


@primitive(
    lambda x, indices, axis, bounds: np.take_along_axis(x, _valid(indices, x.shape[axis], bounds), axis), MOVEMENT
)
def gather_along_axis(x: Value, indices: Value, axis: Axis, bounds: Bounds = "assume") -> Value:
    """`np.take_along_axis`, where `indices` has the shape of `x` on every other axis."""
    axis = normal_axis(axis, x.rank)
    sizes = zip(with_size(x.shape, axis, 1), with_size(indices.shape, axis, 1))
    fits = indices.rank == x.rank and all(a == b or DYNAMIC in (a, b) for a, b in sizes)
    check(indices.dtype.is_integer and fits, "the indices do not fit")
    return gather_along_axis.create([x, indices], TensorType(indices.shape, x.dtype), axis=axis, bounds=bounds)


def _gather_nd(x: Array, indices: Array, batch_dims: int, bounds: Bounds) -> Any:
    indices = _valid(indices, x.shape[batch_dims : batch_dims + indices.shape[-1]], bounds)
    return x[*_batch_positions(indices.shape[:-1], batch_dims), *np.moveaxis(indices, -1, 0)]


@primitive(_gather_nd, MOVEMENT)
def gather_nd(x: Value, indices: Value, batch_dims: int = 0, bounds: Bounds = "assume") -> Value:
    """Each vector along the last axis of `indices` is a position in the axes of `x` that follow `batch_dims`."""
    check(
        indices.dtype.is_integer and indices.rank and 0 < indices.shape[-1] <= x.rank - batch_dims,
        "the indices do not fit",
    )
    shape = (*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :])
    return gather_nd.create([x, indices], TensorType(shape, x.dtype), batch_dims=batch_dims, bounds=bounds)


def _scatter_nd(x: Array, indices: Array, updates: Array, combine: Combiner | None, bounds: Bounds) -> Array:
    valid = _valid(indices, x.shape[: indices.shape[-1]], bounds)
    kept = np.all((valid == indices) | (bounds != "drop"), axis=-1)
    result, positions = x.copy(), tuple(valid[kept].T)
    if combine is None:
        result[positions] = updates[kept]
    else:
        getattr(np, combine).at(result, positions, updates[kept])
    return result


@primitive(_scatter_nd)
def scatter_nd(
    x: Value, indices: Value, updates: Value, combine: Combiner | None = None, bounds: Bounds = "assume"
) -> Value:
    """`x` with `updates` written, or combined in, where `gather_nd` would read."""
    expected = gather_nd(Value(x.type), Value(indices.type)).tensor
    check(refines(updates.type, expected) or refines(expected, updates.type), f"the updates must be {expected}")
    return scatter_nd.create([x, indices, updates], x.tensor, combine=combine, bounds=bounds)


GATHERS = (gather, gather_along_axis, gather_nd)


def indexed_axes(op: Op) -> range:
    """The axes of its first operand that a gather or scatter indexes."""
    if "axis" in op.attrs:
        return range(op.attrs["axis"], op.attrs["axis"] + 1)
    first = op.attrs.get("batch_dims", 0)
    return range(first, first + op.operands[1].shape[-1])


def bounded_indices(op: Op) -> Value:
    """The indices of a gather or scatter with its `clamp` or `wrap` spelt out, in at least 32 bits."""
    x, indices = op.operands[:2]
    if op.attrs["bounds"] not in ("clamp", "wrap"):
        return indices
    indices = cast(indices, I32) if I32.holds(indices.dtype) else indices
    sizes = [cast(size_of(x, axis), indices.dtype) for axis in indexed_axes(op)]
    size = sizes[0] if len(sizes) == 1 else concat(*(reshape(size, [1]) for size in sizes), axis=0)
    if op.attrs["bounds"] == "wrap":
        return where(less(indices, 0), indices + size, indices)
    return minimum(maximum(indices, 0), size - 1)


def _window(shape: Shape, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    firsts = [min(max(int(start), 0), whole - size) for start, size, whole in zip(starts, sizes, shape)]
    return tuple([np.s_[first : first + size] for first, size in zip(firsts, sizes)])


def _check_starts(x: Value, starts: Sequence[Value], sizes: Sequence[int]) -> None:
    scalars = all(start.rank == 0 and start.dtype.is_integer for start in starts)
    fits = all(size <= whole or whole == DYNAMIC for size, whole in zip(sizes, x.shape))
    check(
        len(starts) == len(sizes) == x.rank and scalars and fits,
        "each axis needs an integer start and a size that fits",
    )


@primitive(lambda x, *starts, sizes: x[_window(x.shape, starts, sizes)], MOVEMENT)
def dynamic_slice(x: Value, *starts: Value, sizes: Sequence[int]) -> Value:
    """The window of `sizes` at the scalars `starts`, which are clamped so that it lies within `x`."""
    _check_starts(x, starts, sizes)
    known = [0 if size == whole else start.scalar for start, size, whole in zip(starts, sizes, x.shape)]
    if None not in known and x.tensor.is_static:
        window = _window(x.shape, known, sizes)
        return slice(x, [span.start for span in window], [span.stop for span in window])
    return dynamic_slice.create([x, *starts], TensorType(tuple(sizes), x.dtype), sizes=tuple(sizes))


def _dynamic_update_slice(x: Array, update: Array, *starts: Array) -> Array:
    result = x.copy()
    result[_window(x.shape, starts, update.shape)] = update
    return result


@primitive(_dynamic_update_slice, MOVEMENT)
def dynamic_update_slice(x: Value, update: Value, *starts: Value) -> Value:
    """`x` with `update` written where `dynamic_slice` would read."""
    _check_starts(x, starts, update.shape)
    check(update.dtype is x.dtype, "the update has another element type")
    if update.shape == x.shape and x.tensor.is_static:
        return update
    return dynamic_update_slice.create([x, update, *starts], x.tensor)


@fused()
def top_k(x: Value, k: int, axis: Axis = -1, largest: bool = True) -> tuple[Value, Value]:
    """The `k` largest or least elements along `axis`, in order, and their int32 positions."""
    positions = slice_axis(argsort(x, axis, descending=largest), axis, 0, k)
    return gather_along_axis(x, positions, axis), positions
