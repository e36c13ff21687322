"""Gathers, scatters and slices at run-time positions, written in MIL."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil import op_names, schema
from irt.dialects.mil.build_writer import Writer, builds, static_size
from irt.ir import BOOL, DYNAMIC, I32, Op, Value

_MODES = {combine: mode for mode, combine in op_names.SCATTER_MODES.items()}


def _indices(op: Op, mil: Writer) -> dict[str, Value | bool | None]:
    """The arguments that say where. Until iOS 17, MIL itself counts a negative index from the end."""
    bounds = op.attrs["bounds"]
    is_native = bounds in ("assume", "check") or (bounds == "wrap" and mil.opset < 17)
    return {
        "indices": op.operands[1] if is_native else mil.ranges.valid_indices(op),
        "validate_indices": bounds == "check" if mil.opset >= 17 or bounds == "check" else None,
    }


def _unbatched(op: Op, mil: Writer) -> Value:
    """A gather with batch axes, which iOS 15 lacks, as a `gather_nd` that indexes them too."""
    x, batch_dims = op.operands[0], op.attrs["batch_dims"]
    indices, axis = ops.cast(mil.ranges.valid_indices(op), I32), op.attrs.get("axis", batch_dims)
    if op.name == "gather":
        x, indices = ops.move_axis(x, axis, batch_dims), ops.expand_dims(indices, -1)
    like = ops.slice_axis(indices, -1, 0, 1)
    batches = [ops.along(ops.dynamic_arange(ops.size_of(x, i), I32), i, like.rank) for i in range(batch_dims)]
    rows = ops.gather_nd(x, ops.concat(*(ops.broadcast_like(each, like) for each in batches), indices, axis=-1))
    for between in range(axis - batch_dims):
        rows = ops.move_axis(rows, indices.rank - 1 + between, batch_dims + between)
    return rows


@builds(*ops.GATHERS)
def gather(op: Op, mil: Writer) -> Value:
    batch_dims = op.attrs.get("batch_dims")
    if mil.opset < 16 and batch_dims:
        return _unbatched(op, mil)
    batch_dims = batch_dims if mil.opset >= 16 else None
    return mil(op.name, op, x=op.operands[0], axis=op.attrs.get("axis"), batch_dims=batch_dims, **_indices(op, mil))


def _with_spare_row(op: Op) -> Value:
    """A scatter that skips updates out of bounds, by sending them to a row that is cut off afterwards."""
    x, indices, updates = op.operands
    indices, depth, rows = ops.cast(indices, I32), indices.shape[-1], static_size(x, 0)
    sizes = ops.vector([ops.size_of(x, axis) for axis in range(depth)])
    outside = ops.less(indices, 0) | ops.greater_equal(indices, sizes)
    outside = ops.reduce_max(outside, -1) if depth > 1 else outside
    indices = ops.where(outside, ops.constant([rows] + [0] * (depth - 1), I32), indices)
    none = (0,) * x.rank
    grown = ops.pad(x, 0, none, ops.with_size(none, 0, 1))
    return ops.slice_axis(ops.scatter_nd(grown, indices, updates, op.attrs["combine"]), 0, 0, rows)


@builds(ops.scatter_nd)
def scatter_nd(op: Op, mil: Writer) -> Value:
    x, indices, updates = op.operands
    if indices.rank == 1:
        return ops.rebuild(op, x, ops.expand_dims(indices, 0), ops.expand_dims(updates, 0))
    if op.attrs["bounds"] == "drop" and not mil.ranges.are_valid(op):
        return _with_spare_row(op)
    where, mode = _indices(op, mil), _MODES[op.attrs["combine"]]
    column = indices.producer("reshape") if where["indices"] is indices else None
    if column and indices.shape[1:] == (1,) and column.operands[0].rank == 1:
        return mil("scatter", op, data=x, updates=updates, axis=0, mode=mode, **where | {"indices": column.operands[0]})
    return mil("scatter_nd", op, data=x, updates=updates, mode=mode, **where)


def _clamped_starts(x: Value, starts: list[Value], sizes: Sequence[int | Value], mil: Writer) -> list[Value]:
    clamped = []
    for axis, (start, size) in enumerate(zip(starts, sizes)):
        last, found = ops.size_of(x, axis) - size, mil.ranges[start]
        start = ops.cast(start, I32) if found.low >= 0 else ops.maximum(ops.cast(start, I32), 0)
        fits = last.scalar is not None and found.high <= last.scalar
        clamped.append(last if last.scalar == 0 else start if fits else ops.minimum(start, last))
    return clamped


@builds(ops.dynamic_slice)
def dynamic_slice(op: Op, mil: Writer) -> Value:
    (x, *starts), sizes = op.operands, op.attrs["sizes"]
    return mil("slice_by_size", op, x=x, begin=ops.vector(_clamped_starts(x, starts, sizes, mil)), size=sizes)


def _update_by_gathers(x: Value, update: Value, starts: list[Value]) -> Value:
    """Each element of `x` looks up the element of `update` that lands on it, if one does."""
    covered = ops.constant(True, BOOL)
    for axis, (start, size) in enumerate(zip(starts, update.shape)):
        if size != x.shape[axis] or size == DYNAMIC:
            offset = ops.dynamic_arange(ops.size_of(x, axis), I32) - start
            source = ops.minimum(ops.maximum(offset, 0), ops.size_of(update, axis) - 1)
            covered &= ops.along(ops.equal(source, offset), axis, x.rank)
            update = update if size == 1 else ops.gather(update, source, axis)
    return ops.where(covered, update, x)


@builds(ops.dynamic_update_slice)
def dynamic_update_slice(op: Op, mil: Writer) -> Value:
    x, update, *starts = op.operands
    sizes = ops.sizes_of(update)
    starts = _clamped_starts(x, starts, sizes, mil)
    if mil.opset < 18 or x.rank > schema.MAX_RANK:
        return _update_by_gathers(x, update, starts)
    begin = ops.vector(starts)
    return mil("slice_update", op, x=x, update=update, begin=begin, end=begin + ops.vector(sizes))
