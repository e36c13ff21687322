from __future__ import annotations

import math
from collections.abc import Callable

from irt import ops
from irt.ir import Op, TensorType
from irt.ops.contraction import as_einsum


def flops(op: Op) -> int:
    """The float operations of a vocabulary op."""
    types = [x.type for x in (*op.operands, *op.results) if isinstance(x.type, TensorType)]
    counts = op.traits.pure and not (op.traits.movement or op.traits.weight or op.name == "cast")
    if not (counts and all(type.is_static for type in types) and any(type.dtype.is_float for type in types)):
        return 0
    if count := _FLOPS.get(op.name):
        return count(op)
    if op.name in ops.DEFINITIONS and ops.DEFINITIONS[op.name].kernel is None:
        return sum(map(flops, ops.decomposed(op)))
    return max(type.size for type in types)


def _product(op: Op) -> int:
    a, _, equation = as_einsum(op)
    sizes = dict(zip(equation.a, a.shape))
    return 2 * op.result.size * math.prod(sizes[letter] for letter in equation.contracted)


def _convolution(op: Op) -> int:
    _, kernel, *bias = op.operands
    layout = op.attrs.get("layout")
    outputs = kernel.shape[layout.kernel[0] if layout else 0]
    # The zeros that a transposed convolution spreads its input with are never multiplied.
    spread = math.prod(op.attrs.get("input_dilation") or ())
    return 2 * op.result.size * (kernel.size // max(outputs, 1)) // spread + len(bias) * op.result.size


_FLOPS: dict[str, Callable[[Op], int]] = {"matmul": _product, "einsum": _product, "conv": _convolution}
