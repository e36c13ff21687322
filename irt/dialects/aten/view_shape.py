"""Ops that make tensors, and those that move elements to places that their arguments fix."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from irt import ops
from irt.dialects.aten import form
from irt.dialects.aten.binding import MEANINGS, Aliasing, Promoted, Scalar, as_tensor, aten, aten_view
from irt.errors import require
from irt.ir import DYNAMIC, F64, I32, I64, Op, TensorType, Value, floating_ops
from irt.ops import Axis, Size
from irt.ops.folding import precomputed
from irt.shapes import (
    Dim,
    SymDim,
    at_most,
    broadcast_shapes,
    dims,
    inverse_permutation,
    normal_axis,
    with_size,
)

_NO_LIMIT = 1 << 31
"""A slice that ends here or later runs to the end of any axis."""


def _uniform(name: str, number: float | None) -> None:
    """Define the three ops that fill a new tensor with `number`, or else with their `fill_value`."""

    def of_size(
        size: list[Dim], result: TensorType, self: Any = None, fill_value: Any = number, stride: Any = ()
    ) -> Value:
        return ops.broadcast_to(as_tensor(fill_value, result.dtype), size)

    def like(self: Value, result: TensorType, fill_value: Any = number) -> Value:
        return of_size([*self.shape], result, fill_value=fill_value)

    aten(name, f"new_{name}", *(["empty_strided", "new_empty_strided"] if name == "empty" else []))(of_size)
    aten(f"{name}_like", *(["zero"] if name == "zeros" else []))(like)


for _name, _number in {"zeros": 0, "ones": 1, "empty": 0, "full": None}.items():
    _uniform(_name, _number)


@aten("scalar_tensor")
def scalar_tensor(s: Promoted) -> Value:
    return s


@aten("arange")
def arange(end: Any, result: TensorType, start: Any = 0, step: float = 1) -> Value:
    (count,), dtype = result
    is_whole = all(isinstance(x, int | SymDim) for x in (start, end, step))
    if count == DYNAMIC and is_whole:
        count = dims.maximum(-((start - end) // int(step)), 0)
    elif count == DYNAMIC:
        count = ops.to_dim(ops.cast(ops.ceil((as_tensor(end, F64) - as_tensor(start, F64)) / step), I32))
    if (start, step) == (0, 1):
        return ops.arange(count, dtype)
    exact = I64 if is_whole or dtype.is_integer else F64
    return _table(ops.cast(ops.arange(count, exact) * as_tensor(step, exact) + as_tensor(start, exact), dtype))


def _table(x: Value) -> Value:
    """Floats that are worked out in 64 bits, which few targets have, are computed at once if they can be."""
    is_known = all(y.op and not y.op.block for op in floating_ops([x.op]) for y in op.operands)
    return precomputed(x) if x.dtype.is_float and is_known else x


@aten("linspace")
def linspace(start: Scalar, end: Scalar, steps: Dim, result: TensorType) -> Value:
    require(result.dtype.is_float, "irt knows it only for floats")
    first, last = as_tensor(start, F64), as_tensor(end, F64)
    step = (last - first) / as_tensor(dims.maximum(steps - 1, 1), F64)
    return _table(ops.cast(ops.arange(steps, F64) * step + first, result.dtype))


def _above_diagonal(rows: Dim, columns: Dim) -> Value:
    return ops.arange(columns, I32) - ops.expand_dims(ops.arange(rows, I32), 1)


@aten("eye")
def eye(n: Dim, m: Dim | None = None) -> Value:
    return ops.equal(_above_diagonal(n, n if m is None else m), 0)


@aten("tril")
def lower_triangle(self: Value, diagonal: Size = 0) -> Value:
    return ops.where(ops.less_equal(_above_diagonal(*self.shape[-2:]), as_tensor(diagonal, I32)), self, 0)


@aten("triu")
def upper_triangle(self: Value, diagonal: Size = 0) -> Value:
    return ops.where(ops.greater_equal(_above_diagonal(*self.shape[-2:]), as_tensor(diagonal, I32)), self, 0)


@aten_view("alias", "detach", "lift_fresh", "positive", "resolve_conj", "resolve_neg", "pin_memory", "requires_grad")
def itself(self: Value) -> Value:
    return self


@aten("to", "type_as", "contiguous", aliasing=Aliasing.IF_UNCHANGED)
def converted(self: Value, other: Value | None = None, copy: bool = False) -> Value:
    return self


@aten_view("view", "_reshape_alias")
def view(self: Value, result: TensorType, size: list[Size] | None = None, stride: Any = None) -> Value:
    return ops.bitcast(self, result.dtype) if size is None else ops.dynamic_reshape(self, *size)


@aten("reshape", "_unsafe_view", aliasing=Aliasing.IF_REGROUPED)
def reshape(self: Value, shape: list[Size] | None = None, size: Sequence[Size] = ()) -> Value:
    return ops.dynamic_reshape(self, *(size if shape is None else shape))


@aten("reshape_as", "view_as", aliasing=Aliasing.IF_REGROUPED)
def reshape_as(self: Value, other: Value) -> Value:
    return ops.reshape(self, other.shape)


@aten("flatten", "ravel", aliasing=Aliasing.IF_REGROUPED)
def flatten(self: Value, start_dim: int = 0, end_dim: int = -1) -> Value:
    shape = self.shape or (1,)
    first, last = normal_axis(start_dim, len(shape)), normal_axis(end_dim, len(shape)) + 1
    return ops.reshape(self, (*shape[:first], math.prod(shape[first:last]), *shape[last:]))


@aten_view("unflatten")
def unflatten(self: Value, dim: Axis, sizes: list[Dim]) -> Value:
    rest = self.shape[dim] // (math.prod(size for size in sizes if size != -1) or 1)
    return ops.reshape(self, (*self.shape[:dim], *(rest if n == -1 else n for n in sizes), *self.shape[dim + 1 :]))


@aten_view("unsqueeze")
def unsqueeze(self: Value, dim: int) -> Value:
    return ops.expand_dims(self, dim)


@aten_view("squeeze")
def squeeze(self: Value, result: TensorType, dim: list[int] | None = None) -> Value:
    """A symbolic size stays, even once it has been fixed at 1. So the stated shape tells which axes go."""
    named = range(self.rank) if dim is None else [axis % (self.rank or 1) for axis in dim]
    kept: list[Dim] = []
    for axis, size in enumerate(self.shape):
        was_symbolic = result.shape[len(kept) :][:1] == (DYNAMIC,) and self.rank - axis == len(result.shape) - len(kept)
        if size != 1 or axis not in named or was_symbolic:
            kept.append(size)
    return ops.reshape(self, kept)


@aten_view("permute")
def permute(self: Value, dims: list[int]) -> Value:
    return ops.transpose(self, dims)


@aten_view("transpose", "swapdims")
def transpose(self: Value, dim0: int, dim1: int) -> Value:
    perm = list(range(self.rank))
    if perm:
        perm[dim0], perm[dim1] = perm[dim1], perm[dim0]
    return ops.transpose(self, perm)


aten_view("swapaxes")(lambda self, axis0, axis1: transpose(self, axis0, axis1))
aten_view("t", "numpy_T")(lambda self: ops.transpose(self, range(self.rank)[::-1]))
aten_view("mT")(lambda self: transpose(self, -1, -2))
aten_view("mH", "adjoint", "matrix_H")(lambda self: ops.conj(transpose(self, -1, -2)))


@aten_view("movedim", "moveaxis")
def move_axes(self: Value, source: list[int], destination: list[int]) -> Value:
    if not self.rank:
        return self
    moved = {to % self.rank: axis % self.rank for axis, to in zip(source, destination)}
    others = (axis for axis in range(self.rank) if axis not in moved.values())
    return ops.transpose(self, [moved[to] if to in moved else next(others) for to in range(self.rank)])


@aten_view("expand", "broadcast_to")
def expand(self: Value, size: list[Dim], implicit: bool = False) -> Value:
    return ops.broadcast_to(self, [self.shape[axis - len(size)] if n == -1 else n for axis, n in enumerate(size)])


aten_view("expand_as")(lambda self, other: ops.broadcast_like(self, other))


@aten("broadcast_tensors")
def broadcast_together(tensors: list[Value]) -> list[Value]:
    return [ops.broadcast_to(x, broadcast_shapes(*(x.shape for x in tensors))) for x in tensors]


@aten("meshgrid")
def mesh_grid(tensors: list[Value], indexing: str = "ij") -> list[Value]:
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    return broadcast_together([ops.along(flatten(x), axis, len(axes)) for x, axis in zip(tensors, axes)])


def from_front(position: Size, size: Dim) -> Size:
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
    if isinstance(position := from_front(position, size), Value):
        position = ops.to_dim(ops.maximum(ops.minimum(position, size), 0))
    return dims.minimum(dims.maximum(position, 0), size)


@aten_view("slice")
def slice_of(self: Value, dim: Axis = 0, start: Size | None = None, end: Size | None = None, step: int = 1) -> Value:
    size = self.shape[dim]
    first = _within(start, size, 0)
    return ops.slice_axis(self, dim, first, dims.maximum(first, _within(end, size, size)), step)


@aten_view("narrow")
def narrow(self: Value, dim: Axis, start: Size, length: Dim) -> Value:
    first = from_front(start, self.shape[dim])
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
aten_view("atleast_1d")(lambda self: ops.to_rank(self, 1))
aten_view("atleast_2d")(lambda self: ops.to_rank(self, 2))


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


@aten("pixel_shuffle")
def pixel_shuffle(self: Value, upscale_factor: int) -> Value:
    *batch, channels, height, width = self.shape
    n = upscale_factor
    blocks = ops.reshape(self, (math.prod(batch) * (channels // (n * n)), n, n, height, width))
    return ops.reshape(ops.transpose(blocks, (0, 3, 1, 4, 2)), (*batch, channels // (n * n), height * n, width * n))


@aten("pixel_unshuffle")
def pixel_unshuffle(self: Value, downscale_factor: int) -> Value:
    *batch, channels, height, width = self.shape
    n = downscale_factor
    blocks = ops.reshape(self, (math.prod(batch) * channels, height // n, n, width // n, n))
    return ops.reshape(ops.transpose(blocks, (0, 2, 4, 1, 3)), (*batch, channels * n * n, height // n, width // n))


@aten("channel_shuffle")
def channel_shuffle(self: Value, groups: int) -> Value:
    return flatten(transpose(unflatten(self, 1, [groups, -1]), 1, 2), 1, 2)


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


def written(x: Value, view: Callable[[Value], Value], update: Value) -> Value:
    """`x` with `update` in the place of `view(x)`, which may be any selection of its elements.

    Reshapes, transposes and slices are undone one by one. Any other view is applied to the positions of the elements.
    """
    source = Value(x.type)
    viewed, steps = view(source), []
    require(viewed.dtype is x.dtype, "it writes through a view of another element type")
    update = ops.assume_shape(ops.cast(update, x.dtype), viewed.shape)
    while viewed is not source and viewed.op and viewed.op.name in _UNDO:
        steps.append(viewed.op)
        viewed = viewed.op.operands[0]
    if viewed is not source:
        places = view(ops.reshape(ops.arange(x.size, I32), x.shape))
        require(places.dtype is I32 and not x.dtype.is_complex, "it writes through a view that computes")
        return ops.reshape(ops.scatter_nd(flatten(x), ops.reshape(places, (places.size, 1)), flatten(update)), x.shape)
    before = [x]
    for step in reversed(steps[1:]):
        before.append(ops.rebuild(step, before[-1], *step.operands[1:]))
    for step, old in zip(steps, reversed(before)):
        update = _UNDO[step.name](step, old, update)
    return update


def _with_slice(step: Op, x: Value, update: Value) -> Value:
    starts, gaps = step.attrs["starts"], [stride - 1 for stride in step.attrs["steps"]]
    if update.size == 0:
        return x
    if not any(gaps):
        return ops.dynamic_update_slice(x, update, *map(ops.to_value, starts))
    ends = [size - start - n - (n - 1) * gap for size, start, n, gap in zip(x.shape, starts, update.shape, gaps)]
    is_written = ops.greater(ops.pad(ops.full(update.shape, 1, I32), 0, starts, ends, gaps), 0)
    return ops.where(is_written, ops.pad(update, 0, starts, ends, gaps), x)


_UNDO: dict[str, Callable[[Op, Value, Value], Value]] = {
    "reshape": lambda step, x, update: ops.reshape(update, x.shape),
    "transpose": lambda step, x, update: ops.transpose(update, inverse_permutation(step.attrs["perm"])),
    "slice": _with_slice,
    "dynamic_slice": lambda step, x, update: ops.dynamic_update_slice(x, update, *step.operands[1:]),
}


def write_through(op: Op) -> Value:
    given = form.arguments(op)
    meaning, position, count, update = (given.pop(key) for key in ("view", "position", "results", "update"))
    first = next(name for name, item in given.items() if item is op.operands[0])

    def view(x: Value) -> Value:
        return MEANINGS[str(meaning)].apply(given | {first: x}, TensorType(update.shape, x.dtype), count)[int(position)]

    require(update.dtype is op.result.dtype, "it writes through a view of another element type")
    return written(op.operands[0], view, update)


@aten("slice_scatter")
def slice_scatter(
    self: Value, src: Value, dim: Axis = 0, start: Size | None = None, end: Size | None = None, step: int = 1
) -> Value:
    return written(self, lambda x: slice_of(x, dim, start, end, step), src)


@aten("select_scatter")
def select_scatter(self: Value, src: Value, dim: Axis, index: Size) -> Value:
    return written(self, lambda x: select(x, dim, index), src)


@aten("diagonal_scatter")
def diagonal_scatter(self: Value, src: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    return written(self, lambda x: diagonal(x, offset, dim1, dim2), src)
