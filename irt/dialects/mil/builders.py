"""The vocabulary written in MIL: each op is brought within Core ML's limits, then handed to its own builder."""

from __future__ import annotations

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
from irt.dialects.mil.build_writer import DIRECT, Writer, WrongType, builds
from irt.dialects.respelling import RESPELLINGS, in_int32, is_narrow, without_elements
from irt.errors import Decline, InvalidOp, require
from irt.ir import Function, Op, Replacement, TensorType, replacement_parts

_ANY_TYPE = ("constant", "cast", "top_k", "measure", "dequantize", "quantize", "palette_lookup", "grid_sample")


@builds(*RESPELLINGS)
def _respelt(op: Op, mil: Writer) -> Replacement:
    return RESPELLINGS[op.name](op)


def _does_narrow_arithmetic(op: Op) -> bool:
    if op.traits.movement or not op.traits.pure or op.name in _ANY_TYPE:
        return False
    narrow = any(x.dtype.is_integer and x.dtype.bits < 32 for x in op.operands)
    return narrow and not (op.name == "bitcast" and op.result.dtype.is_float)


def build(op: Op, mil: Writer) -> Replacement:
    if not op.traits.weight:
        types = [value.type for value in (*op.operands, *op.results) if isinstance(value.type, TensorType)]
        if any(0 in type.shape for type in types):
            return without_elements(op, "Core ML")
        if any(map(schema.is_too_high, types)):
            raise InvalidOp(f"Core ML has no tensors of a rank above {schema.MAX_RANK}")
    if _does_narrow_arithmetic(op):
        return in_int32(op, mil.ranges)
    try:
        require(op.name in DIRECT, f"Core ML has no {op.name}")
        return DIRECT[op.name](op, mil)
    except WrongType:
        data = op.operands[1:] if op.name == "where" else op.operands
        if op.name == "cast" or not any(map(is_narrow, data)):
            raise
        return in_int32(op, mil.ranges)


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
