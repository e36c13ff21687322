"""Ops that read or write at positions known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from irt.errors import InputError
from irt.ir import BOOL, DEFINITIONS, I32, Array, Op, TensorType, Value
from irt.ops.bounds import UNBOUNDED, Range, RangeLookup, hull
from irt.ops.definition import MOVEMENT, PURE, ErrorFlow, constant, expect, fused, primitive, stretch
from irt.ops.elementwise import cast, equal, less, maximum, minimum, where
from irt.ops.parameters import WHOLE, Axis, PerAxis, Positions, Start
from irt.ops.reduction import Combiner, argsort
from irt.ops.shape import along, arange, assume_shape, concat, reshape, slice, slice_axis
from irt.ops.signatures import AxisKind, AxisSignature, along_axes, signature, signature_of
from irt.ops.sizes import as_dim, size_of
from irt.shapes import Dim, Ints, Shape, at_most, common_shape, dims, may_match, normal_axis, permuted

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


def _batch_positions(shape: Ints, batch_dims: int) -> tuple[Array, ...]:
    return tuple(np.indices(shape, sparse=True)[:batch_dims])


def _in_step(x: Value, indices: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    """A table and its indices, with one spelling of the size of each of `axes`, which they share."""
    sizes = dict(zip(axes, common_shape(*(permuted(each.shape, axes) for each in (x, indices)))))
    x, indices = (assume_shape(y, [sizes.get(axis, size) for axis, size in enumerate(y.shape)]) for y in (x, indices))
    return x, indices


def _gather(x: Array, indices: Array, axis: int, batch_dims: int, bounds: Bounds) -> Any:
    if x.ndim == 1 and bounds in ("assume", "clamp") and indices.dtype != np.uint64:
        return x.take(indices, mode="clip")  # Three times as fast, for the lookups in a palette.
    indices = _valid(indices, x.shape[axis], bounds)
    if not batch_dims:
        index: tuple[Any, ...] = (*[np.s_[:]] * axis, indices)
        return x[index]  # `np.take` would copy a whole table that is stored transposed.
    rows = np.moveaxis(x, axis, batch_dims)[*_batch_positions(indices.shape, batch_dims), indices]
    between = range(axis - batch_dims)
    return np.moveaxis(rows, [indices.ndim + i for i in between], [batch_dims + i for i in between])


def _gather_axes(op: Op) -> AxisSignature:
    (x, indices), axis, batch_dims = op.operands, op.attrs["axis"], op.attrs["batch_dims"]
    picks = [("pick", each) for each in range(batch_dims, indices.rank)]
    result = [*range(axis), *picks, *range(axis + 1, x.rank)]
    return signature_of([range(x.rank), [*range(batch_dims), *picks]], result, indexed=[axis])


@primitive(_gather, MOVEMENT, axes=_gather_axes)
def gather(x: Value, indices: Positions, axis: Axis = 0, batch_dims: int = 0, bounds: Bounds = "assume") -> Value:
    """`np.take`: the shape of `indices` stands in for `axis`. The first `batch_dims` axes of the two go in step."""
    axis = normal_axis(axis, x.rank)
    expect(indices.dtype.is_integer and batch_dims <= min(axis, indices.rank), "the indices do not fit")
    x, indices = _in_step(x, indices, range(batch_dims))
    shape = (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])
    row = as_dim(indices)
    if bounds == "wrap" and isinstance(row, int) and row < 0:
        row += x.shape[axis]
    if row is not None and at_most(0, row) and at_most(row + 1, x.shape[axis]):
        return reshape(slice_axis(x, axis, row, row + 1), shape)
    return gather.create([x, indices], TensorType(shape, x.dtype), axis=axis, batch_dims=batch_dims, bounds=bounds)


def _gather_along_axis(x: Array, indices: Array, axis: int, bounds: Bounds) -> Array:
    return np.take_along_axis(x, _valid(indices, x.shape[axis], bounds), axis)


@primitive(_gather_along_axis, MOVEMENT, axes=along_axes(AxisKind.INDEXED))
def gather_along_axis(x: Value, indices: Positions, axis: Axis, bounds: Bounds = "assume") -> Value:
    """`np.take_along_axis`, where `indices` has the shape of `x` on every other axis."""
    axis = normal_axis(axis, x.rank)
    expect(indices.dtype.is_integer and indices.rank == x.rank, "the indices do not fit")
    x, indices = _in_step(x, indices, [other for other in range(x.rank) if other != axis])
    return gather_along_axis.create([x, indices], TensorType(indices.shape, x.dtype), axis=axis, bounds=bounds)


def _gather_nd(x: Array, indices: Array, batch_dims: int, bounds: Bounds) -> Any:
    indices = _valid(indices, x.shape[batch_dims : batch_dims + indices.shape[-1]], bounds)
    return x[*_batch_positions(indices.shape[:-1], batch_dims), *np.moveaxis(indices, -1, 0)]


def _nd_axes(op: Op) -> AxisSignature:
    """For `gather_nd`, and for `scatter_nd`, whose updates have the axes of what that gives."""
    (x, indices, *updates), first = op.operands, op.attrs.get("batch_dims", 0)
    indexed = range(first, first + int(indices.shape[-1]))
    picks = [*range(first), *(("pick", axis) for axis in range(first, indices.rank - 1))]
    rows = [*picks, *range(indexed.stop, x.rank)]
    operands = [[*range(x.rank)], [*picks, "vector"]]
    if updates:
        return signature_of([*operands, rows], range(x.rank), indexed=[*indexed, *picks, "vector"])
    return signature_of(operands, rows, indexed=[*indexed, "vector"])


@primitive(_gather_nd, MOVEMENT, axes=_nd_axes)
def gather_nd(x: Value, indices: Positions, batch_dims: int = 0, bounds: Bounds = "assume") -> Value:
    """Each vector along the last axis of `indices` is a position in the axes of `x` that follow `batch_dims`."""
    expect(
        indices.dtype.is_integer and indices.rank and 0 < indices.shape[-1] <= x.rank - batch_dims,
        "the indices do not fit",
    )
    x, indices = _in_step(x, indices, range(batch_dims))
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


def _scatter_bounds(op: Op, ranges: RangeLookup) -> Range:
    (x, _, updates), combine = op.operands, op.attrs["combine"]
    return hull(ranges[x], ranges[updates]) if combine is None or DEFINITIONS[combine].traits.selects else UNBOUNDED


@primitive(_scatter_nd, axes=_nd_axes, bounds=_scatter_bounds, error_flow=ErrorFlow.AMPLIFIED)
def scatter_nd(
    x: Value, indices: Positions, updates: Value, combine: Combiner | None = None, bounds: Bounds = "assume"
) -> Value:
    """`x` with `updates` written, or combined in, where `gather_nd` would read."""
    expected = gather_nd(Value(x.type), Value(indices.type)).tensor
    expect(updates.dtype is x.dtype and may_match(updates.shape, expected.shape), f"the updates must be {expected}")
    updates = assume_shape(updates, expected.shape)
    return scatter_nd.create([x, indices, updates], x.tensor, combine=combine, bounds=bounds)


GATHERS = (gather, gather_along_axis, gather_nd)
"""The three ops that look elements up by their indices."""


def indexed_axes(op: Op) -> Ints:
    """The axes of its first operand that a gather or scatter indexes."""
    return signature(op).axes(AxisKind.INDEXED)


def bounded_indices(op: Op, may_be_negative: bool = True) -> Value:
    """The indices of a gather or scatter with its `clamp` or `wrap` spelt out, in at least 32 bits."""
    x, indices = op.operands[:2]
    if op.attrs["bounds"] not in ("clamp", "wrap"):
        return indices
    indices = cast(indices, I32) if I32.holds(indices.dtype) else indices
    sizes = [cast(size_of(x, axis), indices.dtype) for axis in indexed_axes(op)]
    size = sizes[0] if len(sizes) == 1 else concat(*(reshape(size, [1]) for size in sizes), axis=0)
    if op.attrs["bounds"] == "wrap":
        return where(less(indices, 0), indices + size, indices) if may_be_negative else indices
    return minimum(maximum(indices, 0) if may_be_negative else indices, size - 1)


def _window(shape: Ints, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    if any(size > whole for size, whole in zip(sizes, shape)):
        raise IndexError(f"a window of {tuple(sizes)} does not fit")
    firsts = [min(max(int(start), 0), whole - size) for start, size, whole in zip(starts, sizes, shape)]
    return tuple([np.s_[first : first + size] for first, size in zip(firsts, sizes)])


def _check_starts(x: Value, starts: Sequence[Value], sizes: Sequence[Dim]) -> None:
    scalars = all(start.rank == 0 and start.dtype.is_integer for start in starts)
    fits = not any(at_most(whole + 1, size) for size, whole in zip(sizes, x.shape))
    expect(
        len(starts) == len(sizes) == x.rank and scalars and fits,
        "each axis needs an integer start and a size that fits",
    )


@primitive(lambda x, *starts, sizes: x[_window(x.shape, starts, sizes)], MOVEMENT, axes=along_axes(AxisKind.INDEXED))
def dynamic_slice(x: Value, *starts: Start, sizes: Annotated[Sequence[Dim], PerAxis(WHOLE)]) -> Value:
    """The window of `sizes` at the scalars `starts`, which are clamped so that it lies within `x`."""
    _check_starts(x, starts, sizes)
    known = [0 if size == whole else as_dim(start) for start, size, whole in zip(starts, sizes, x.shape)]
    if None not in known:
        lasts = (whole - size for size, whole in zip(sizes, x.shape))
        firsts = [dims.minimum(dims.maximum(start, 0), last) if start else 0 for start, last in zip(known, lasts)]
        return slice(x, firsts, [first + size for first, size in zip(firsts, sizes)])
    return dynamic_slice.create([x, *starts], TensorType(tuple(sizes), x.dtype), sizes=tuple(sizes))


def clamped_starts(x: Value, starts: Sequence[Value], sizes: Sequence[Dim]) -> list[Value]:
    """The int32 scalars at which a `dynamic_slice` of `x` really starts."""

    def clamped(start: Value, last: Dim) -> Value:
        wide = cast(start, I32) if I32.holds(start.dtype) else start
        return cast(minimum(maximum(wide, 0), last), I32) if last != 0 else constant(0, I32)

    return [clamped(start, whole - size) for start, size, whole in zip(starts, sizes, x.shape)]


@dynamic_slice.decomposes
def _slice_by_gathers(x: Value, *starts: Value, sizes: Shape) -> Value:
    for axis, (start, size) in enumerate(zip(clamped_starts(x, starts, sizes), sizes)):
        x = x if size == x.shape[axis] else gather(x, arange(size, I32) + start, axis)
    return x


def _dynamic_update_slice(x: Array, update: Array, *starts: Array) -> Array:
    return update_in_place(x.copy(), update, *starts)


def update_in_place(x: Array, update: Array, *starts: Array) -> Array:
    """`dynamic_update_slice` of an array that nothing else reads."""
    x[_window(x.shape, starts, update.shape)] = update
    return x


def _update_axes(op: Op) -> AxisSignature:
    x, update, *starts = op.operands
    partial = [axis for axis in range(x.rank) if update.shape[axis] != x.shape[axis]]
    return signature_of([range(x.rank), range(x.rank), *[()] * len(starts)], range(x.rank), indexed=partial)


@primitive(_dynamic_update_slice, MOVEMENT, axes=_update_axes)
def dynamic_update_slice(x: Value, update: Value, *starts: Start) -> Value:
    """`x` with `update` written where `dynamic_slice` would read."""
    _check_starts(x, starts, update.shape)
    expect(update.dtype is x.dtype, "the update has another element type")
    if update.shape == x.shape:
        return update
    return dynamic_update_slice.create([x, update, *starts], x.tensor)


@dynamic_update_slice.decomposes
def _update_by_gathers(x: Value, update: Value, *starts: Value) -> Value:
    """Each element of `x` looks up the element of `update` that lands on it, if one does."""
    covered = constant(True, BOOL)
    for axis, (start, size) in enumerate(zip(clamped_starts(x, starts, update.shape), update.shape)):
        if size != x.shape[axis]:
            offset = arange(x.shape[axis], I32) - start
            source = minimum(maximum(offset, 0), size - 1)
            covered &= along(equal(source, offset), axis, x.rank)
            update = update if size == 1 else gather(update, source, axis)
    return where(covered, update, x)


@stretch.decomposes
def _stretch_by_gathers(x: Value, shape: Shape) -> Value:
    for axis, (old, new) in enumerate(zip(x.shape, shape)):
        x = x if old == new else gather(x, minimum(arange(new, I32), old - 1), axis)
    return x


@fused(replace(PURE, selects=True))
def top_k(x: Value, k: int, axis: Axis = -1, largest: bool = True) -> tuple[Value, Value]:
    """The `k` largest or least elements along `axis`, in order, and their int32 positions."""
    positions = slice_axis(argsort(x, axis, descending=largest), axis, 0, k)
    return gather_along_axis(x, positions, axis), positions
