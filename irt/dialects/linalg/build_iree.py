"""Builders of the ops that linalg lacks and IREE has: scans, sorts, scatters and barriers."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import emit
from irt.dialects.linalg.body import Body
from irt.errors import require
from irt.ir import I32, Block, DType, Op, TensorType, Value
from irt.shapes import without_axes
from irt.toolkit import in_own_memory

BUILDERS = Table()
_YIELD = "iree_linalg_ext.yield"


def _combining(combine: ops.Combiner | None, dtype: DType) -> Block:
    body = Body()
    new, old = body.argument(dtype), body.argument(dtype)
    return body.close(body.apply(combine, dtype, new, old) if combine else new, terminator=_YIELD)


@BUILDERS(ops.cumsum)
def _scan(op: Op) -> Value:
    (x,), axis = op.operands, op.attrs["axis"]
    if op.attrs["reverse"] and x.shape[axis] != 1:
        return ops.flip(ops.cumsum(ops.flip(x, axis), axis), axis)
    total = emit.fill(emit.scalar(0, x.dtype), TensorType(without_axes(x.shape, [axis]), x.dtype))
    operands, body = [x, emit.empty(x.tensor), total], _combining("add", x.dtype)
    sums, _ = emit.make_all(
        "iree_linalg_ext.scan", operands, [x.type, total.type], body, dimension=axis, inclusive=True
    )
    return sums


@BUILDERS(ops.argsort)
def _sort(op: Op) -> Value:
    (x,), axis, dtype = op.operands, op.attrs["axis"], op.operands[0].dtype
    body = Body()
    a, b, _, _ = map(body.argument, (dtype, dtype, I32, I32))
    a, b = (b, a) if op.attrs["descending"] else (a, b)
    less = body.compare_or_nan("less", dtype, a, b, number=a)
    block, attrs = body.close(less, terminator=_YIELD), {"dimension": axis, "is_stable": True, **emit.segments(2, 2)}
    inputs = [x, ops.iota(x.shape, axis, I32)]
    outputs = [emit.empty(value.tensor) for value in inputs]
    return emit.make_all("iree_linalg_ext.sort", inputs + outputs, [x.type, op.result.type], block, **attrs)[1]


def _storage(x: Value) -> Value:
    while view := x.producer("slice", "dynamic_slice", "reshape"):
        x = view.operands[0]
    return x


@BUILDERS(ops.scatter_nd)
def _scatter(op: Op) -> Value:
    x, indices, updates = op.operands
    require(op.attrs["bounds"] not in ("check", "drop"), "IREE's scatter cannot check its indices")
    if _storage(updates) is _storage(x):  # IREE would overwrite the updates while it reads them.
        updates = in_own_memory(updates)
    count, depth = math.prod(indices.shape[:-1]), int(indices.shape[-1])
    indices = ops.reshape(ops.cast(ops.bounded_indices(op), I32), (count, depth))
    operands = [ops.reshape(updates, (count, *x.shape[depth:])), indices, x]
    body, attrs = _combining(op.attrs["combine"], x.dtype), {"dimension_map": tuple(range(depth))}
    return emit.make("iree_linalg_ext.scatter", operands, x.type, body, unique_indices=False, **attrs)


@BUILDERS(ops.barrier)
def _barrier(op: Op) -> list[Op]:
    """One for each value, since IREE can mix up the types of several."""
    return [Op("util.optimization_barrier", [x], [x.type]) for x in op.operands]
