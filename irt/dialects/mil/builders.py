"""The vocabulary written in MIL: each op is brought within Core ML's limits, then handed to its own builder."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import (  # noqa: F401 (each fills the table)
    build_control,
    build_elementwise,
    build_indexing,
    build_integers,
    build_neural,
    build_recurrent,
    build_reduction,
    build_resizing,
    build_shape,
    build_weights,
    form,
    schema,
)
from irt.dialects.mil.build_writer import DIRECT, Writer, WrongType
from irt.errors import Decline, InvalidOp, require
from irt.ir import BOOL, I32, Function, Op, Replacement, TensorType, Value, replacement_parts
from irt.toolkit.integers import compute_in_int32, wrap_around

_ANY_TYPE = ("constant", "cast", "top_k", "measure", "dequantize", "quantize", "palette_lookup", "grid_sample")


def _is_narrow(value: Value) -> bool:
    return value.dtype is BOOL or (value.dtype.is_integer and value.dtype.bits < 32)


def _widened(op: Op, mil: Writer) -> list[Value]:
    """`op` on narrow integers or booleans, computed in int32."""
    dtype = op.operands[-1].dtype if op.operands else op.result.dtype
    keep = 1 if op.name == "where" else 0
    operands = op.operands[:keep] + [ops.cast(x, I32) if _is_narrow(x) else x for x in op.operands[keep:]]
    results = list(zip(compute_in_int32(op, operands, dtype, mil.ranges), op.results))
    exact = op.traits.selects
    results = [(new if exact else wrap_around(new, old.dtype, mil.ranges), old) for new, old in results]
    # Without the folds of a cast, which could bring the op back.
    return [
        new if new.type == old.type else ops.cast.create([new], old.tensor, dtype=old.dtype) for new, old in results
    ]


def _does_narrow_arithmetic(op: Op) -> bool:
    if op.traits.movement or not op.traits.pure or op.name in _ANY_TYPE:
        return False
    narrow = any(x.dtype.is_integer and x.dtype.bits < 32 for x in op.operands)
    return narrow and not (op.name == "bitcast" and op.result.dtype.is_float)


def _without_elements(op: Op) -> Replacement:
    """Core ML has no empty tensors, but an op that reads one may not need it."""
    require(all(0 not in result.shape for result in op.results), "Core ML has no empty tensors")
    if op.name in ("scatter_nd", "dynamic_update_slice"):
        return op.operands[0]
    if op.name == "pad":
        return ops.broadcast_to(op.operands[1], op.result.shape)
    combine = ops.combiner_of(op)
    if combine or (op.traits.contraction and len(op.operands) == 2):
        value = ops.neutral(combine or "add", op.result.dtype)
        return ops.full(op.result.shape, value, op.result.dtype)
    raise Decline("Core ML has no empty tensors")


def build(op: Op, mil: Writer) -> Replacement:
    if not op.traits.weight:
        types = [value.type for value in (*op.operands, *op.results) if isinstance(value.type, TensorType)]
        if any(0 in type.shape for type in types):
            return _without_elements(op)
        if any(map(schema.is_too_high, types)):
            raise InvalidOp(f"Core ML has no tensors of a rank above {schema.MAX_RANK}")
    if _does_narrow_arithmetic(op):
        return _widened(op, mil)
    try:
        require(op.name in DIRECT, f"Core ML has no {op.name}")
        return DIRECT[op.name](op, mil)
    except WrongType:
        if op.name == "cast" or not any(map(_is_narrow, op.operands[op.name == "where" :])):
            raise
        return _widened(op, mil)


def why_unsupported(op: Op, function: Function) -> str | None:
    """Why `op` would be built of other ops in `function`; None if MIL has one for it."""
    mil = Writer(form.opset(function))
    if not op.traits.weight and any(schema.is_too_high(value.type) for value in (*op.operands, *op.results)):
        return "Core ML has no tensors of so high a rank"
    if op.name not in DIRECT or _does_narrow_arithmetic(op):
        return f"Core ML has no {op.name} of {op.operands[0].dtype}"
    try:
        _, roots = replacement_parts(DIRECT[op.name](op, mil))
    except (Decline, InvalidOp) as declined:
        return declined.cause
    is_direct = all(root and (root.name.startswith("mil.") or root.traits.weight) for root in roots)
    return None if is_direct else f"in iOS {mil.opset}, Core ML has no one op for this {op.name}"
