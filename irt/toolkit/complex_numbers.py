"""Finding the complex numbers in a graph."""

from __future__ import annotations

from irt.ir import Op, TensorType, Value


def is_complex(x: Value) -> bool:
    """Whether `x`, which may be of any type, is a tensor of complex numbers."""
    return isinstance(x.type, TensorType) and x.type.dtype.is_complex


def touches_complex(op: Op) -> bool:
    """Whether `op` reads or gives complex numbers."""
    return any(map(is_complex, op.operands)) or any(map(is_complex, op.results))
