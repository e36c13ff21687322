"""Gathers, scatters and slices at run-time positions, written in MIL."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import op_names, schema
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.respelling import unbatched_gather, valid_starts
from irt.errors import require
from irt.ir import Op, Value

_MODES = {combine: mode for mode, combine in op_names.SCATTER_MODES.items()}


def _indices(op: Op, mil: Writer) -> dict[str, Value | bool | None]:
    """The arguments that say where."""
    bounds = op.attrs["bounds"]
    require(bounds in schema.limits(mil.opset).index_bounds, f"Core ML's gathers and scatters do not {bounds}")
    validate = bounds == "check" if mil.opset >= 17 or bounds == "check" else None
    return {"indices": op.operands[1], "validate_indices": validate}


@builds(*ops.GATHERS)
def gather(op: Op, mil: Writer) -> Value:
    batch_dims = op.attrs.get("batch_dims")
    if mil.opset < 16 and batch_dims:
        return unbatched_gather(op, mil.ranges)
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


@builds(ops.dynamic_slice)
def dynamic_slice(op: Op, mil: Writer) -> Value:
    (x, *starts), sizes = op.operands, op.attrs["sizes"]
    return mil(
        "slice_by_size",
        op,
        x=x,
        begin=ops.vector(valid_starts(x, starts, sizes, mil.ranges)),
        size=[-1 if size == whole and not isinstance(size, int) else size for size, whole in zip(sizes, x.shape)],
    )


@builds(ops.dynamic_update_slice)
def dynamic_update_slice(op: Op, mil: Writer) -> Value:
    x, update, *starts = op.operands
    require(mil.opset >= 18, "Core ML's slice_update needs iOS 18")
    begin = ops.vector(valid_starts(x, starts, update.shape, mil.ranges))
    return mil("slice_update", op, x=x, update=update, begin=begin, end=begin + ops.vector(update.shape))
