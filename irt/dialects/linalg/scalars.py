"""The scalars and mixed size lists that ops on tensors take, read as tensors of rank 0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irt import ops
from irt.dialects.linalg import arithmetic
from irt.errors import Decline, require
from irt.ir import DYNAMIC, I32, I64, INDEX, Op, TensorType, Value

OPERAND = -(1 << 63)
"""What stands in a list of static sizes for one that an operand gives."""
_MAX_DEPTH = 32


def without_index_type(x: Value) -> Value:
    return ops.cast(x, I64) if x.dtype is INDEX else x


def as_tensor(scalar: Value) -> Value:
    """A tensor that holds `scalar`. A scalar that cannot be traced back to tensors and constants is wrapped."""
    try:
        return traced(scalar)
    except Decline:
        type = TensorType((), arithmetic.declared_element_type(scalar.type))
        return without_index_type(Op("tensor.from_elements", [scalar], [type]).result)


def traced(scalar: Value, known: dict[Value, Value] | None = None, depth: int = 0) -> Value:
    """`scalar`, computed again from the tensors and constants that it comes from."""
    known = {} if known is None else known
    if isinstance(scalar.type, TensorType):
        return without_index_type(scalar)
    if scalar not in known:
        if (op := scalar.op) is None or depth > _MAX_DEPTH:
            raise Decline("it reads a scalar that does not come from a tensor")
        require(op.name in ("tensor.dim", "tensor.extract") or op.name in arithmetic.NAMES, f"it reads {op.name}")
        operands = [traced(operand, known, depth + 1) for operand in op.operands]
        if op.name == "tensor.dim":
            require(operands[1].scalar is not None, "it reads the size of an axis that is chosen at run time")
            known[scalar] = ops.cast(ops.size_of(op.operands[0], operands[1].scalar), I64)
        elif op.name == "tensor.extract":
            x, *starts = operands
            known[scalar] = ops.reshape(ops.dynamic_slice(x, *starts, sizes=[1] * x.rank), ())
        else:
            known[scalar] = arithmetic.lift(op, operands)
    return known[scalar]


def mixed(static: Sequence[int], operands: Iterator[Value]) -> list[Value]:
    """A list of sizes or offsets as int32 scalars. Those that are not static are taken from `operands`."""
    return [ops.cast(as_tensor(next(operands)), I32) if n == OPERAND else ops.constant(n, I32) for n in static]


def declared_sizes(op: Op) -> list[Value]:
    """The sizes of a result whose dynamic ones are the op's last operands."""
    shape = op.result.shape
    dynamic = op.operands[len(op.operands) - shape.count(DYNAMIC) :]
    return mixed([OPERAND if size == DYNAMIC else int(size) for size in shape], iter(dynamic))
