"""Gathers, scatters and slices at run-time positions, written in MIL."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil import op_names, schema
from irt.dialects.mil.build_writer import Writer, builds
from irt.errors import require
from irt.ir import I32, Op, Value
from irt.shapes import Dim, at_most

_MODES = {combine: mode for mode, combine in op_names.SCATTER_MODES.items()}


def _indices(op: Op, mil: Writer) -> dict[str, Value | bool | None]:
    """The arguments that say where."""
    bounds = op.attrs["bounds"]
    require(bounds in schema.limits(mil.opset).index_bounds, f"Core ML's gathers and scatters do not {bounds}")
    validate = bounds == "check" if mil.opset >= 17 or bounds == "check" else None
    return {"indices": op.operands[1], "validate_indices": validate}


def _unbatched(op: Op, mil: Writer) -> Value:
    """A gather with batch axes, which iOS 15 lacks, as a `gather_nd` that indexes them too."""
    x, batch_dims = op.operands[0], op.attrs["batch_dims"]
    indices, axis = ops.cast(mil.ranges.valid_indices(op), I32), op.attrs.get("axis", batch_dims)
    if op.name == "gather":
        x, indices = ops.move_axis(x, axis, batch_dims), ops.expand_dims(indices, -1)
    like = ops.slice_axis(indices, -1, 0, 1)
    batches = [ops.along(ops.arange(x.shape[i], I32), i, like.rank) for i in range(batch_dims)]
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


@builds(ops.scatter_nd)
def scatter_nd(op: Op, mil: Writer) -> Value:
    x, indices, updates = op.operands
    if indices.rank == 1:
        return ops.rebuild(op, x, ops.expand_dims(indices, 0), ops.expand_dims(updates, 0))
    where, mode = _indices(op, mil), _MODES[op.attrs["combine"]]
    column = indices.producer("reshape")
    if column and indices.shape[1:] == (1,) and column.operands[0].rank == 1:
        return mil("scatter", op, data=x, updates=updates, axis=0, mode=mode, **where | {"indices": column.operands[0]})
    return mil("scatter_nd", op, data=x, updates=updates, mode=mode, **where)


def _clamped_starts(x: Value, starts: list[Value], sizes: Sequence[Dim], mil: Writer) -> list[Value]:
    clamped = []
    for axis, (start, size) in enumerate(zip(starts, sizes)):
        last, found = x.shape[axis] - size, mil.ranges[start]
        start = ops.cast(start, I32) if found.low >= 0 else ops.maximum(ops.cast(start, I32), 0)
        clamped.append(
            ops.to_value(0) if last == 0 else start if at_most(found.high, last) else ops.minimum(start, last)
        )
    return clamped


@builds(ops.dynamic_slice)
def dynamic_slice(op: Op, mil: Writer) -> Value:
    (x, *starts), sizes = op.operands, op.attrs["sizes"]
    return mil(
        "slice_by_size",
        op,
        x=x,
        begin=ops.vector(_clamped_starts(x, starts, sizes, mil)),
        size=[-1 if size == whole and not isinstance(size, int) else size for size, whole in zip(sizes, x.shape)],
    )


@builds(ops.dynamic_update_slice)
def dynamic_update_slice(op: Op, mil: Writer) -> Value:
    x, update, *starts = op.operands
    require(mil.opset >= 18, "Core ML's slice_update needs iOS 18")
    begin = ops.vector(_clamped_starts(x, starts, update.shape, mil))
    return mil("slice_update", op, x=x, update=update, begin=begin, end=begin + ops.vector(update.shape))
