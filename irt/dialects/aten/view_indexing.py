"""Ops that read or write at positions that a tensor holds."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.aten.binding import Promoted, Scalar, as_tensor, aten, promoted
from irt.dialects.aten.view_shape import flatten, move_axes
from irt.dialects.aten.view_slicing import select, stack
from irt.errors import require
from irt.ir import BOOL, DYNAMIC, I32, I64, TensorType, Value
from irt.ops import Axis, Bounds, Combiner
from irt.shapes import Dim, broadcast_shapes, inverse_permutation, padded_to, with_size

_COMBINERS: dict[str | None, Combiner | None] = {
    None: None, "add": "add", "sum": "add", "mean": "add", "multiply": "multiply", "prod": "multiply",
    "amax": "maximum", "amin": "minimum",
}  # fmt: skip


@aten("embedding")
def embedding(
    weight: Value, indices: Value, padding_idx: Any = 0, scale_grad_by_freq: Any = 0, sparse: Any = 0
) -> Value:
    return ops.gather(weight, indices)


@aten("index_select")
def index_select(self: Value, dim: Axis, index: Value) -> Value:
    return ops.gather(self, flatten(index), dim)


def _corner(x: Value, like: Value, but: int | None = None) -> Value:
    """As much of `x` as `like` covers, on every axis `but` one."""
    stops = like.shape if but is None else with_size(like.shape, but, x.shape[but])
    return ops.slice(x, [0] * x.rank, stops)


@aten("gather")
def gather(self: Value, dim: Axis, index: Value, sparse_grad: bool = False) -> Value:
    if index.size == 0:
        return ops.full(index.shape, 0, self.dtype)
    index = ops.to_rank(index, 1)
    return ops.gather_along_axis(_corner(self, index, dim), index, dim)


@aten("take_along_dim")
def take_along_dim(self: Value, indices: Value, dim: int | None = None) -> Value:
    if dim is None:
        return ops.gather(flatten(self), flatten(indices), bounds="wrap")
    axis = dim % self.rank
    shape = broadcast_shapes(*(with_size(x.shape, axis, 1) for x in (self, indices)))
    self, indices = (ops.broadcast_to(x, with_size(shape, axis, x.shape[axis])) for x in (self, indices))
    return ops.gather_along_axis(self, indices, axis, "wrap")


@aten("take")
def take(self: Value, index: Value) -> Value:
    return ops.gather(flatten(self), index, bounds="wrap")


@aten("one_hot")
def one_hot(self: Value, result: TensorType, num_classes: Dim = -1) -> Value:
    count = result.shape[-1] if num_classes == -1 else num_classes
    require(count != DYNAMIC, "it needs the number of classes")
    return ops.equal(ops.expand_dims(self, -1), ops.arange(count, self.dtype))


def _true_positions(mask: Value) -> list[Value]:
    """For each axis, the positions of the true elements. Their number is a size that depends on the data."""
    flat = ops.cast(as_tensor(flatten(mask), BOOL), I32)
    count, size = ops.to_dim(ops.reshape(ops.reduce_sum(flat, 0), ())), flat.size
    ranks = ops.expand_dims(ops.cumsum(flat, 0) * flat, 1)  # The false elements all land in front, and are cut off.
    places = ops.slice_axis(
        _scattered(ops.full([size + 1], 0, I32), ranks, ops.arange(size, I32), "maximum"), 0, 1, count + 1
    )
    rows = [places / (math.prod(mask.shape[axis + 1 :]) or 1) for axis in range(mask.rank)]
    return [ops.fmod(row, mask.shape[axis] or 1) if axis else row for axis, row in enumerate(rows)]


@aten("nonzero", "argwhere")
def nonzero(self: Value) -> Value:
    return ops.slice_axis(stack(_true_positions(ops.to_rank(self, 1)), 1), 1, 0, self.rank)


aten("nonzero_numpy")(lambda self: _true_positions(ops.to_rank(self, 1)))


@aten("where")
def where(condition: Value, self: Promoted | None = None, other: Promoted | None = None) -> Value | list[Value]:
    if self and other:
        return ops.where(ops.cast(condition, BOOL), self, other)
    return _true_positions(ops.to_rank(condition, 1))


@aten("masked_select")
def masked_select(self: Value, mask: Value) -> Value:
    shape = broadcast_shapes(self.shape, mask.shape)
    return index(flatten(ops.broadcast_to(self, shape)), [flatten(ops.broadcast_to(mask, shape))])


@aten("masked_scatter")
def masked_scatter(self: Value, mask: Value, source: Value) -> Value:
    if source.size == 0:
        return self
    mask = ops.broadcast_to(mask, broadcast_shapes(self.shape, mask.shape))
    places = ops.reshape(ops.cumsum(ops.cast(flatten(mask), I32), 0) - 1, mask.shape)
    return ops.where(mask, ops.gather(flatten(source), places, bounds="clamp"), self)


def _is_mask(x: Value) -> bool:
    return x.dtype.bits <= 8 and x.dtype.kind != "int"


def _by_axis(indices: Sequence[Value | None]) -> dict[int, Value]:
    """The positions on each axis that is indexed. A mask stands for as many axes as it has."""
    require(not any(x and _is_mask(x) and not x.rank for x in indices), "irt knows no mask without axes")
    spelt = [each for x in indices for each in (_true_positions(x) if x and _is_mask(x) else [x])]
    return {axis: x for axis, x in enumerate(spelt) if x}


def _place_of_picks(axes: Sequence[int]) -> int:
    """As in NumPy, the picked elements stand where the indexed axes did if those are adjacent, and else in front."""
    return axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0


def _vectors(indices: Sequence[Value]) -> Value:
    shape = broadcast_shapes(*(x.shape for x in indices))
    dtype = I32 if all(x.dtype is I32 for x in indices) else I64
    return stack([ops.broadcast_to(ops.cast(x, dtype), shape) for x in indices], -1)


@aten("index", "_unsafe_index")
def index(self: Value, indices: list[Value | None]) -> Value:
    picks = _by_axis(indices)
    axes, shape = list(picks), broadcast_shapes(*(x.shape for x in picks.values()))
    if len(picks) == 1:
        return ops.gather(self, picks[axes[0]], axes[0], bounds="wrap")
    place = _place_of_picks(axes)
    varying = [axis for x in picks.values() for axis, size in enumerate(padded_to(x.shape, len(shape))) if size != 1]
    if varying != sorted(set(varying)):
        rows = ops.gather_nd(move_axes(self, axes, [*range(len(axes))]), _vectors([*picks.values()]), bounds="wrap")
        return move_axes(rows, [*range(len(shape))], [*range(place, place + len(shape))])
    # Each index varies along axes of its own, so they apply one after the other.
    for axis, x in picks.items():
        is_only_choice = self.shape[axis] == x.size == 1
        self = self if is_only_choice else ops.gather(self, flatten(x), axis, bounds="wrap")
    self = move_axes(self, axes, [*range(place, place + len(axes))])
    return ops.reshape(self, (*self.shape[:place], *shape, *self.shape[place + len(axes) :]))


def _scattered(x: Value, vectors: Value, updates: Value, combine: Combiner | None, bounds: Bounds = "assume") -> Value:
    if x.dtype is BOOL and combine:
        combine = "maximum" if combine in ("add", "maximum") else "minimum"
    return ops.scatter_nd(x, vectors, updates, combine, bounds) if updates.size != 0 else x


def _put(x: Value, picks: dict[int, Value], values: Value, combine: Combiner | None) -> Value:
    axes, vectors = list(picks), _vectors([*picks.values()])
    place, picked = _place_of_picks(axes), vectors.shape[:-1]
    order = [*axes, *(axis for axis in range(x.rank) if axis not in picks)]
    rows = ops.transpose(x, order)
    rest = rows.shape[len(axes) :]
    shape = (*rest[:place], *picked, *rest[place:])
    values = ops.broadcast_to(ops.reshape(values, values.shape[max(values.rank - len(shape), 0) :]), shape)
    updates = move_axes(values, [*range(place, place + len(picked))], [*range(len(picked))])
    return ops.transpose(_scattered(rows, vectors, updates, combine, "wrap"), inverse_permutation(order))


@aten("index_put", "_unsafe_index_put")
def index_put(self: Value, indices: list[Value | None], values: Promoted, accumulate: bool = False) -> Value:
    (axis, mask), *others = ((axis, x) for axis, x in enumerate(indices) if x)
    after = self.rank - axis - mask.rank
    if _is_mask(mask) and not others and not accumulate and math.prod(values.shape[: max(values.rank - after, 0)]) == 1:
        same_for_all = ops.reshape(values, values.shape[max(values.rank - after, 0) :])
        return ops.where(ops.reshape(as_tensor(mask, BOOL), mask.shape + (1,) * after), same_for_all, self)
    return _put(self, _by_axis(indices), values, "add" if accumulate else None)


@aten("index_copy")
def index_copy(self: Value, dim: Axis, index: Value, source: Value) -> Value:
    return _put(self, {dim: flatten(index)}, source, None)


@aten("index_add")
def index_add(self: Value, dim: Axis, index: Value, source: Value, alpha: Promoted | None = None) -> Value:
    scaled = source if not alpha else source & alpha if source.dtype is BOOL else source * alpha
    return _put(self, {dim: flatten(index)}, scaled, "add")


@aten("index_fill")
def index_fill(self: Value, dim: Axis, index: Value, value: Scalar) -> Value:
    return _put(self, {dim: flatten(index)}, as_tensor(value, self.dtype), None)


@aten("scatter", "scatter_reduce")
def scatter(
    self: Value,
    dim: Axis,
    index: Value,
    src: Value | None = None,
    value: Scalar = 0,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    if index.size == 0:
        return self
    index, combine = ops.to_rank(index, 1), _COMBINERS[reduce]
    vectors = _vectors(
        [index if axis == dim else ops.iota(index.shape, axis, index.dtype) for axis in range(self.rank)]
    )

    def uniform(number: Scalar) -> Value:
        return ops.broadcast_like(as_tensor(number, self.dtype), index)

    if combine and not include_self:
        self = _scattered(self, vectors, uniform(ops.neutral(combine, self.dtype)), None)
    result = _scattered(self, vectors, _corner(ops.to_rank(src, 1), index) if src else uniform(value), combine)
    if reduce != "mean":
        return result
    counts = ops.maximum(_scattered(ops.full(self.shape, include_self, self.dtype), vectors, uniform(1), "add"), 1)
    return result / counts if self.dtype.is_float else ops.floor_divide(result, counts)


@aten("scatter_add")
def scatter_add(self: Value, dim: Axis, index: Value, src: Value) -> Value:
    return scatter(self, dim, index, src, reduce="add")


@aten("index_reduce")
def index_reduce(self: Value, dim: Axis, index: Value, source: Value, reduce: str, include_self: bool = True) -> Value:
    source = ops.to_rank(source, 1)
    places = ops.broadcast_like(ops.along(flatten(index), dim, self.rank), source)
    return scatter(self, dim, places, source, reduce=reduce, include_self=include_self)


@aten("repeat_interleave")
def repeat_interleave(
    repeats: Any, self: Value | None = None, dim: int | None = None, output_size: Dim | None = None
) -> Value:
    self = self or ops.arange(repeats.shape[0], I64)
    x, axis = (flatten(self), 0) if dim is None else (ops.to_rank(self, 1), dim % (self.rank or 1))
    if not isinstance(repeats, Value) or repeats.size == 1:
        count = ops.to_dim(ops.reshape(repeats, ()) if isinstance(repeats, Value) else repeats)
        copies = ops.broadcast_to(ops.expand_dims(x, axis + 1), (*x.shape[: axis + 1], count, *x.shape[axis + 1 :]))
        return ops.reshape(copies, with_size(x.shape, axis, x.shape[axis] * count))
    ends = ops.cumsum(ops.cast(repeats, I32), 0)
    total = ops.to_dim(select(ends, 0, -1)) if output_size is None else output_size
    return ops.gather(x, search_sorted(ends, ops.arange(total, I32), right=True), axis)


@aten("searchsorted")
def search_sorted(
    sorted_sequence: Value, self: Scalar, right: bool = False, side: str | None = None, sorter: Value | None = None
) -> Value:
    """The number of elements that come before each value, for which their order does not matter."""
    sequence, x = promoted(sorted_sequence, self)
    sequence = sequence if sequence.rank == 1 else ops.expand_dims(sequence, -2)
    is_after = (ops.greater if right or side == "right" else ops.greater_equal)(sequence, ops.expand_dims(x, -1))
    return ops.squeeze(ops.reduce_sum(ops.cast(ops.bitwise_not(is_after), I32), -1), -1)


aten("bucketize")(lambda self, boundaries, right=False: search_sorted(boundaries, self, right))


@aten("isin")
def is_in(
    elements: Any = None,
    test_elements: Any = None,
    element: Any = None,
    test_element: Any = None,
    assume_unique: bool = False,
    invert: bool = False,
) -> Value:
    x, tests = promoted(*(each for each in (elements, element, test_elements, test_element) if each is not None))
    found = ops.squeeze(ops.reduce_max(ops.equal(ops.expand_dims(x, -1), flatten(tests)), -1), -1)
    return ops.bitwise_not(found) if invert else found


@aten("embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    weight: Value,
    indices: Value,
    offsets: Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Value | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Value:
    """Its other results serve the backward pass."""
    rows, bags = ops.gather(weight, indices), offsets.shape[0] - include_last_offset
    rows = rows * ops.expand_dims(per_sample_weights, 1) if per_sample_weights else rows
    bag = search_sorted(offsets, ops.arange(indices.shape[0], offsets.dtype), right=True) - 1
    if padding_idx is not None and padding_idx >= 0:
        bag = ops.where(ops.equal(indices, padding_idx), bags, bag)
    into = functools.partial(_scattered, vectors=ops.expand_dims(bag, 1), bounds="drop")
    combine: Combiner = "maximum" if mode == 2 else "add"
    empty = ops.full((bags, weight.shape[1]), ops.neutral(combine, weight.dtype), weight.dtype)
    total = into(empty, updates=rows, combine=combine)
    sizes = into(
        ops.full((bags, 1), 0, weight.dtype), updates=ops.full((*bag.shape, 1), 1, weight.dtype), combine="add"
    )
    return [total, total / ops.maximum(sizes, 1), ops.where(ops.greater(sizes, 0), total, 0)][mode]
