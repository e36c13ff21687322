"""IREE reads an unsigned index as signed, and does not clamp. So its gathers get indices that need neither."""

from __future__ import annotations

from irt import ops
from irt.dialects import build
from irt.dialects.stablehlo.spelling import read_struct
from irt.ir import I32, I64, Module, Op, Value

_GATHER = "stablehlo.gather"


def with_safe_indices(module: Module) -> Module:
    """StableHLO in dialect form, with nothing changed but the indices of its gathers."""
    if not any(op.name == _GATHER for op in module.body.walk()):
        return module
    module = module.copy()
    for op in [op for op in module.body.walk() if op.name == _GATHER]:
        assert op.block is not None
        indices = _clamped(op)
        for new in op.block.place([indices.op], before=op):
            new.location = op.location
        op.set_operands([op.operands[0], indices])
    module.viewed = True
    build(module)
    return module


def _clamped(op: Op) -> Value:
    x, indices = op.operands
    numbers = read_struct(op.attrs["dimension_numbers"])
    (vector_axis,), axes = numbers.get("index_vector_dim", (0,)), numbers.get("start_index_map", ())
    if not axes:
        return indices
    if indices.dtype.kind == "uint" and not I32.holds(indices.dtype):
        indices = ops.minimum(indices, I32.limits[1])
    indices = ops.cast(indices, I64 if indices.dtype is I64 else I32)
    lasts = [ops.cast(ops.size_of(x, axis) - op.attrs["slice_sizes"][axis], indices.dtype) for axis in axes]
    last = lasts[0]
    if len(lasts) > 1:
        last = ops.along(ops.concat(*(ops.reshape(each, [1]) for each in lasts), axis=0), vector_axis, indices.rank)
    return ops.minimum(ops.maximum(indices, 0), last)
