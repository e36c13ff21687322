"""Ops that cut, join and pad tensors, at places that their arguments fix."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.aten.binding import Promoted, Scalar, as_tensor, aten, aten_view
from irt.dialects.aten.view_shape import flatten, move_axes, unflatten
from irt.errors import require
from irt.ir import I32, I64, Value
from irt.ops import Axis, Size
from irt.shapes import (
    Dim,
    at_most,
    dims,
    normal_axis,
    with_size,
)

_NO_LIMIT = 1 << 31
"""A slice that ends here or later runs to the end of any axis."""


def _from_front(position: Size, size: Dim) -> Size:
    """A position that counts from the end of an axis if it is negative."""
    if isinstance(position, Value):
        position = ops.cast(position, I64)
        return ops.where(ops.less(position, 0), position + size, position)
    return position + size * dims.minimum(dims.maximum(-position, 0), 1)


def _within(position: Size | None, size: Dim, default: Dim) -> Dim:
    """A bound of a slice, as Python takes it."""
    if position is None:
        return default
    if isinstance(position, int) and abs(position) >= _NO_LIMIT:
        return size if position > 0 else 0
    if isinstance(position := _from_front(position, size), Value):
        position = ops.to_dim(ops.maximum(ops.minimum(position, size), 0))
    return dims.minimum(dims.maximum(position, 0), size)


@aten_view("slice")
def slice_of(self: Value, dim: Axis = 0, start: Size | None = None, end: Size | None = None, step: int = 1) -> Value:
    size = self.shape[dim]
    first = _within(start, size, 0)
    return ops.slice_axis(self, dim, first, dims.maximum(first, _within(end, size, size)), step)


@aten_view("narrow")
def narrow(self: Value, dim: Axis, start: Size, length: Dim) -> Value:
    first = _from_front(start, self.shape[dim])
    if isinstance(first, Value):
        starts = with_size([ops.to_value(0)] * self.rank, dim, ops.cast(first, I32))
        return ops.dynamic_slice(self, *starts, sizes=with_size(self.shape, dim, length))
    return ops.slice_axis(self, dim, first, first + length)


@aten_view("select")
def select(self: Value, dim: Axis, index: Size) -> Value:
    return ops.squeeze(narrow(self, dim, index, 1), dim)


@aten_view("unbind")
def unbind(self: Value, dim: Axis = 0) -> list[Value]:
    return [select(self, dim, index) for index in range(self.shape[dim])]


@aten_view("split_with_sizes", "unsafe_split_with_sizes")
def split_with_sizes(self: Value, split_sizes: list[Dim], dim: Axis = 0) -> list[Value]:
    bounds = itertools.pairwise(itertools.accumulate(split_sizes, initial=0))
    return [ops.slice_axis(self, dim, start, stop) for start, stop in bounds]


@aten_view("split", "unsafe_split")
def split(self: Value, split_size: Any, count: int, dim: Axis = 0) -> list[Value]:
    if isinstance(split_size, list):
        return split_with_sizes(self, list(map(ops.to_dim, split_size)), dim)
    return tensor_split(self, dim, indices=[ops.to_dim(split_size) * part for part in range(1, count)])


@aten_view("chunk", "unsafe_chunk")
def chunk(self: Value, chunks: int, count: int, dim: Axis = 0) -> list[Value]:
    return split(self, (self.shape[dim] + chunks - 1) // chunks, count, dim)


@aten_view("tensor_split")
def tensor_split(self: Value, dim: Axis = 0, sections: int = 0, indices: Sequence[Size] = ()) -> list[Value]:
    if sections:
        each, spare = self.shape[dim] // sections, self.shape[dim] % sections
        indices = [each * part + dims.minimum(spare, part) for part in range(1, sections)]
    return [slice_of(self, dim, start, stop) for start, stop in itertools.pairwise([0, *indices, None])]


def _split_along(name: str, axis: int) -> None:
    @aten_view(name)
    def view(self: Value, sections: int = 0, indices: Sequence[Size] = ()) -> list[Value]:
        return tensor_split(self, min(axis, self.rank - 1), sections, indices)


for _axis, _name in enumerate(("vsplit", "hsplit", "dsplit")):
    _split_along(_name, _axis)


@aten("cat", "concat", "concatenate")
def concatenate(tensors: list[Promoted], dim: int = 0) -> Value:
    return ops.concat(*([x for x in tensors if x.shape != (0,)] or tensors[:1]), axis=dim)  # Such a piece fits any.


def _stacking(name: str, rank: int, axis: int) -> None:
    @aten(name)
    def view(tensors: list[Promoted]) -> Value:
        pieces = [ops.to_rank(x, rank) for x in tensors]
        return concatenate(pieces, min(axis, pieces[0].rank - 1))


_stacking("vstack", 2, 0)
_stacking("hstack", 1, 1)


@aten("stack")
def stack(tensors: list[Promoted], dim: int = 0) -> Value:
    return ops.concat(*(ops.expand_dims(x, dim) for x in tensors), axis=dim)


@aten("flip")
def flip(self: Value, dims: list[int]) -> Value:
    return ops.flip(self, dims) if self.rank else self


@aten("roll")
def roll(self: Value, shifts: list[Dim], dims: Sequence[int] = ()) -> Value:
    if not dims:
        return ops.reshape(roll(flatten(self), shifts, [0]), self.shape)
    for shift, axis in zip(shifts, dims):
        if (size := self.shape[axis]) != 0:
            cut = size - shift if at_most(0, shift) and at_most(shift, size) else -shift % size
            self = ops.concat(ops.slice_axis(self, axis, cut, size), ops.slice_axis(self, axis, 0, cut), axis=axis)
    return self


@aten("repeat")
def repeat(self: Value, repeats: list[Dim]) -> Value:
    x = ops.to_rank(self, len(repeats))
    repeats = [1] * (x.rank - len(repeats)) + repeats
    x = ops.broadcast_to(x, [count if size == 1 else size for size, count in zip(x.shape, repeats)])
    rest = [1 if size == 1 else count for size, count in zip(ops.to_rank(self, x.rank).shape, repeats)]
    return x if all(count == 1 for count in rest) else ops.tile(x, rest)


aten("tile")(lambda self, dims: repeat(self, list(map(ops.to_dim, dims))))


@aten("constant_pad_nd", "pad")
def pad(self: Value, pad: list[Dim], mode: str = "constant", value: Scalar | None = None) -> Value:
    """`pad` holds two amounts for each of the last axes, last first. Negative ones crop."""
    low, high = ([0] * (self.rank - len(pad) // 2) + pad[side::2][::-1] for side in (0, 1))
    if mode == "constant":
        return ops.pad(self, as_tensor(value or 0, self.dtype), low, high)
    for axis, (before, after) in enumerate(zip(low, high)):
        self = _extended(self, axis, before, after, mode) if (before, after) != (0, 0) else self
    return self


def _extended(x: Value, axis: int, before: Dim, after: Dim, mode: str) -> Value:
    size = x.shape[axis]
    if not (at_most(0, before) and at_most(0, after)):
        require(mode != "circular", "irt knows no circular padding that crops")
        source, last = ops.arange(before + size + after, I32) - before, size - 1
        is_mirror = mode == "reflect"
        places = last - ops.abs(last - ops.abs(source)) if is_mirror else ops.minimum(ops.maximum(source, 0), last)
        return ops.gather(x, places, axis)
    if mode == "reflect":
        edges = (ops.flip(narrow(x, axis, start, n), axis) for start, n in ((1, before), (-after - 1, after)))
    elif mode == "circular":
        edges = (ops.slice_axis(x, axis, start, stop) for start, stop in ((size - before, size), (0, after)))
    else:
        ends = (0, before), (-1, after)
        edges = (ops.broadcast_to(narrow(x, axis, at, 1), with_size(x.shape, axis, n)) for at, n in ends)
    first, second = edges
    return ops.concat(first, x, second, axis=axis)


def _padding(name: str, mode: str) -> None:
    @aten(*(f"{name}_pad{rank}d" for rank in (1, 2, 3)))
    def view(self: Value, padding: list[Dim]) -> Value:
        return pad(self, padding, mode)


_padding("reflection", "reflect")
_padding("replication", "replicate")


def windows_of(x: Value, axis: int, size: Dim, step: int, dilation: int = 1) -> Value:
    """`x` with two axes in the place of `axis`: the windows along it, and the elements of each."""
    count = (x.shape[axis] - (size - 1) * dilation - 1) // step + 1
    if (step, dilation) == (size, 1):
        return unflatten(ops.slice_axis(x, axis, 0, count * size), axis, [count, size])
    return ops.gather(x, ops.expand_dims(ops.arange(count, I32) * step, 1) + ops.arange(size, I32) * dilation, axis)


@aten_view("unfold")
def unfold(self: Value, dimension: int, size: Dim, step: int) -> Value:
    if not self.rank:
        return ops.broadcast_to(self, [size])
    axis = normal_axis(dimension, self.rank)
    return ops.move_axis(windows_of(self, axis, size, step), axis + 1, -1)


@aten_view("diagonal")
def diagonal(self: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    x = move_axes(self, [dim1, dim2], [-2, -1])
    rows, columns = x.shape[-2:]
    count = dims.maximum(dims.minimum(rows + min(offset, 0), columns - max(offset, 0)), 0)
    if count == 0:
        return slice_of(flatten(x, -2), x.rank - 2, 0, 0)
    first = offset if offset >= 0 else -offset * columns
    return ops.gather(flatten(x, -2), ops.arange(count, I32) * (columns + 1) + first, -1)


aten_view("linalg_diagonal")(lambda A, offset=0, dim1=-2, dim2=-1: diagonal(A, offset, dim1, dim2))


@aten_view("as_strided")
def as_strided(
    self: Value, size: list[Dim], stride: list[Dim], memory: list[int], storage_offset: Dim | None = None
) -> Value:
    """The reader adds `memory`: where `self` starts in its storage, and its strides."""
    offset, *strides = memory
    flat = ops.transpose(self, sorted(range(self.rank), key=lambda axis: -strides[axis]))
    spans = zip(sorted(strides, reverse=True), flat.shape, range(1, self.rank + 1))
    require(all(n == 1 or step == math.prod(flat.shape[rest:]) for step, n, rest in spans), "its input has gaps")
    first = 0 if storage_offset is None else storage_offset - offset
    last = first + sum((n - 1) * step for n, step in zip(size, stride))
    require(0 in size or (at_most(0, first) and at_most(last + 1, self.size)), "it reads memory outside its input")
    places = ops.constant(first, I32)
    for axis, (count, step) in enumerate(zip(size, stride)):
        places += ops.along(ops.arange(count, I32) * step, axis, len(size))
    return ops.gather(flatten(flat), places)
