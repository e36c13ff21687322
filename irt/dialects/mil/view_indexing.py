"""MIL's gathers and scatters."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil.op_names import SCATTER_MODES
from irt.dialects.mil.positions import counting, positions
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import require
from irt.ir import I32, Value
from irt.shapes import normal_axis


def _bounds(site: Site, validate_indices: bool) -> ops.Bounds:
    """Until iOS 17, a negative index counts from the end."""
    return "check" if validate_indices else "assume" if site.opset >= 17 else "wrap"


@views("gather")
def gather(
    site: Site, x: Value, indices: Value, axis: int = 0, batch_dims: int = 0, validate_indices: bool = False
) -> Value:
    return ops.gather(x, indices, axis, batch_dims, _bounds(site, validate_indices))


@views("gather_along_axis")
def gather_along_axis(site: Site, x: Value, indices: Value, axis: int = 0, validate_indices: bool = False) -> Value:
    return ops.gather_along_axis(x, indices, axis, _bounds(site, validate_indices))


@views("gather_nd")
def gather_nd(site: Site, x: Value, indices: Value, batch_dims: int = 0, validate_indices: bool = False) -> Value:
    return ops.gather_nd(x, indices, batch_dims, _bounds(site, validate_indices))


@views("scatter_nd")
def scatter_nd(
    site: Site, data: Value, indices: Value, updates: Value, mode: str = "add", validate_indices: bool = False
) -> Value:
    bounds = _bounds(site, validate_indices)
    site.keep_whole(mode in ("sub", "div"))
    if mode == "sub":
        return ops.scatter_nd(data, indices, -updates, "add", bounds)
    if mode == "div":
        ones = ops.broadcast_like(ops.constant(1, data.dtype), data)
        return data / ops.scatter_nd(ones, indices, updates, "multiply", bounds)
    return ops.scatter_nd(data, indices, updates, choose(SCATTER_MODES, mode), bounds)  # type: ignore[arg-type]


@views("scatter")
@expands("scatter_along_axis")
def scatter(
    site: Site,
    data: Value,
    indices: Value,
    updates: Value,
    axis: int = 0,
    mode: str = "add",
    validate_indices: bool = False,
) -> Value:
    axis = normal_axis(axis, data.rank)
    if site.name == "scatter_along_axis":
        return scatter_nd(site, data, _coordinates(indices, axis), updates, mode, validate_indices)
    site.keep_whole(axis)
    moved = ops.transpose(updates, sorted(range(updates.rank), key=lambda i: not axis <= i < axis + indices.rank))
    rows = ops.expand_dims(indices, -1)
    return ops.move_axis(scatter_nd(site, ops.move_axis(data, axis, 0), rows, moved, mode, validate_indices), 0, axis)


def _coordinates(indices: Value, axis: int) -> Value:
    """For each index, its own position with the index in place of `axis`."""
    parts = [ops.broadcast_like(positions(indices, other), indices) for other in range(indices.rank)]
    parts[axis] = ops.cast(indices, I32)
    return ops.concat(*(ops.expand_dims(part, -1) for part in parts), axis=-1)


@expands("reverse_sequence")
def reverse_sequence(x: Value, lengths: Value, seq_axis: int = 0, batch_axis: int = 0) -> Value:
    require((seq_axis - batch_axis) % x.rank, "its sequence and batch axes are the same")
    place, length = positions(x, seq_axis), ops.along(ops.cast(lengths, I32), batch_axis, x.rank)
    source = ops.where(ops.less(place, length), length - 1 - place, place)
    return ops.gather_along_axis(x, ops.broadcast_like(source, x), seq_axis)


@expands("non_zero")
def non_zero(x: Value) -> Value:
    shape = x.shape
    flags = ops.cast(ops.not_equal(ops.dynamic_reshape(x, math.prod(shape)), 0), I32)
    count = ops.reshape(ops.reduce_sum(flags, 0), ())
    found = ops.expand_dims(ops.gather(ops.argsort(flags, 0, descending=True), counting(count)), 1)
    return ops.concat(*(ops.fmod(found / math.prod(shape[i + 1 :]), shape[i]) for i in range(x.rank)), axis=1)
