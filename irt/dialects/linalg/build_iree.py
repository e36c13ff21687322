"""Builders of the ops that linalg lacks and IREE has: scans, sorts, scatters and barriers."""

from __future__ import annotations

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import arithmetic, emit
from irt.dialects.linalg.body import Body
from irt.errors import require
from irt.ir import BOOL, I32, I64, Block, DType, Op, TensorType, Value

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
    shape, sizes = list(x.shape), emit.dims(x)
    output = emit.empty(x.tensor, sizes)
    del shape[axis], sizes[axis]
    total = emit.fill(emit.scalar(0, x.dtype), TensorType(tuple(shape), x.dtype), sizes)
    operands, body = [x, output, total], _combining("add", x.dtype)
    return emit.make_all("iree_linalg_ext.scan", operands, [x.type, total.type], body, dimension=axis, inclusive=True)[
        0
    ]


@BUILDERS(ops.argsort)
def _sort(op: Op) -> Value:
    (x,), axis, dtype = op.operands, op.attrs["axis"], op.operands[0].dtype
    counter = ops.along(ops.dynamic_arange(ops.size_of(x, axis), I32), axis, x.rank)
    body = Body()
    a, b, _, _ = map(body.argument, (dtype, dtype, I32, I32))
    a, b = (b, a) if op.attrs["descending"] else (a, b)
    if dtype.is_float:
        less_or_nan = body.op("arith.cmpf", BOOL, a, b, predicate=arithmetic.LESS_OR_NAN)
        less = body.apply("bitwise_and", BOOL, less_or_nan, body.apply("equal", dtype, a, a))
    else:
        less = body.apply("less", dtype, a, b)
    block, attrs = body.close(less, terminator=_YIELD), {"dimension": axis, "is_stable": True, **emit.segments(2, 2)}
    inputs = [x, ops.broadcast_like(counter, x)]
    outputs = [emit.empty(value.tensor, emit.dims(x)) for value in inputs]
    return emit.make_all("iree_linalg_ext.sort", inputs + outputs, [x.type, op.result.type], block, **attrs)[1]


def _storage(x: Value) -> Value:
    while view := x.producer("slice", "dynamic_slice", "reshape"):
        x = view.operands[0]
    return x


@BUILDERS(ops.scatter_nd)
def _scatter(op: Op) -> Value:
    x, _, updates = op.operands
    depth, drops = op.operands[1].shape[-1], op.attrs["bounds"] == "drop"
    require(op.attrs["bounds"] != "check", "IREE's scatter cannot check its indices")
    indices = ops.cast(ops.bounded_indices(op), I64)
    if drops:
        # An update that is dropped goes to a spare row.
        require(x.tensor.is_static, "it drops updates to a dynamic shape")
        inside = ops.greater_equal(indices, 0) & ops.less(indices, ops.constant(x.shape[:depth], I64))
        spare = ops.constant(ops.with_size([0] * depth, 0, x.shape[0]), I64)
        indices = ops.where(ops.reduce_min(inside, -1), indices, spare)
        x = ops.pad(x, 0, [0] * x.rank, ops.with_size([0] * x.rank, 0, 1))
    if _storage(updates) is _storage(x):  # IREE would overwrite the updates while it reads them.
        (updates,) = ops.barrier(updates)
    operands = [ops.reshape(updates, (-1, *x.shape[depth:])), ops.reshape(ops.cast(indices, I32), (-1, depth)), x]
    body, attrs = _combining(op.attrs["combine"], x.dtype), {"dimension_map": tuple(range(depth))}
    result = emit.make("iree_linalg_ext.scatter", operands, x.type, body, unique_indices=False, **attrs)
    return ops.slice(result, [0] * x.rank, op.result.shape)


@BUILDERS(ops.barrier)
def _barrier(op: Op) -> Op:
    return Op("util.optimization_barrier", op.operands, [result.type for result in op.results])
