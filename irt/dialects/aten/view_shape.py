"""Ops that give the same elements another shape: reshapes, transposes and broadcasts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.aten.binding import Aliasing, aten, aten_view
from irt.ir import DYNAMIC, TensorType, Value
from irt.ops import Axis, Size
from irt.shapes import (
    Dim,
    broadcast_shapes,
    normal_axis,
)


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


@aten_view("broadcast_tensors")
def broadcast_together(tensors: list[Value]) -> list[Value]:
    return [ops.broadcast_to(x, broadcast_shapes(*(x.shape for x in tensors))) for x in tensors]


@aten_view("meshgrid")
def mesh_grid(tensors: list[Value], indexing: str = "ij") -> list[Value]:
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    return broadcast_together([ops.along(flatten(x), axis, len(axes)) for x, axis in zip(tensors, axes)])


def _at_least(rank: int) -> None:
    def raised(x: Value) -> Value:
        return ops.to_rank(x, rank) if rank < 3 or x.rank > 2 else ops.expand_dims(ops.to_rank(x, 2), 2)

    aten_view(f"atleast_{rank}d")(lambda self=None, tensors=(): list(map(raised, tensors or [self])))


for _rank in (1, 2, 3):
    _at_least(_rank)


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
