"""Writing gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.stablehlo.build_reduction import combining
from irt.dialects.stablehlo.spelling import BUILDERS, GATHER_FIELDS, SCATTER_FIELDS, hlo, struct
from irt.ir import Op, Value
from irt.shapes import all_fixed


def _emit_gather(op: Op, batching: Sequence[int], offsets: Sequence[int]) -> Value:
    """A gather of single elements along the indexed axes. It clamps, which also serves where indices are in range."""
    x, indexed = op.operands[0], ops.indexed_axes(op)
    indices = ops.bounded_indices(op) if op.attrs["bounds"] == "wrap" else op.operands[1]
    vector = indices.rank - (op.name == "gather_nd")
    if op.name != "gather_nd" and (inner := indices.producer("reshape")):
        indices = inner.operands[0] if inner.operands[0].shape == (*indices.shape, 1) else indices
    fields: list[Any] = [offsets, indexed, batching, batching, indexed, vector]
    numbers = struct("gather", **dict(zip(GATHER_FIELDS, fields)))
    sizes = [1 if axis in indexed or axis in batching else size for axis, size in enumerate(x.shape)]
    if all_fixed(sizes):
        return hlo("gather", [x, indices], op.result.type, dimension_numbers=numbers, slice_sizes=tuple(sizes))
    return hlo("dynamic_gather", [x, indices, ops.vector(sizes)], op.result.type, dimension_numbers=numbers)


@BUILDERS(ops.gather)
def _gather(op: Op) -> Value:
    axis, batch_dims = op.attrs["axis"], op.attrs["batch_dims"]
    after = axis + op.operands[1].rank - batch_dims
    return _emit_gather(op, range(batch_dims), [*range(batch_dims, axis), *range(after, op.result.rank)])


@BUILDERS(ops.gather_along_axis)
def _gather_along_axis(op: Op) -> Value:
    return _emit_gather(op, [axis for axis in range(op.result.rank) if axis != op.attrs["axis"]], [])


@BUILDERS(ops.gather_nd)
def _gather_nd(op: Op) -> Value:
    return _emit_gather(op, range(op.attrs["batch_dims"]), range(op.operands[1].rank - 1, op.result.rank))


@BUILDERS(ops.scatter_nd)
def _scatter_nd(op: Op) -> Value:
    x, _, updates = op.operands
    indices, indexed = ops.bounded_indices(op), ops.indexed_axes(op)
    fields: list[Any] = [range(indices.rank - 1, updates.rank), indexed, (), (), indexed, indices.rank - 1]
    numbers = struct("scatter", **dict(zip(SCATTER_FIELDS, fields)))
    body = combining(op.attrs["combine"], x.dtype)
    return hlo("scatter", [x, indices, updates], op.result.type, body, scatter_dimension_numbers=numbers)
