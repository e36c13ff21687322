import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import BF16, F16, F32, SMALL, Array, DType
from irt.shapes import estimate

_MAX_ROWS = 8
"""With more rows than this, a product is bound by arithmetic and not by reading its weight."""


def _holds(dtype: DType, values: Array) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values.astype(dtype.numpy).astype(values.dtype), values)


def _is_read_bound(user: Op, weight: Value) -> bool:
    if user.name not in ("matmul", "einsum"):
        return user.name == "gather"
    a, b, result = (estimate(x.size) for x in (*user.operands, user.result))
    # The product of the three sizes is the square of the number of multiplications.
    return min(a, b) > 0 and a * b * result <= (_MAX_ROWS * estimate(weight.size)) ** 2


@define_pass(Promise.EXACT)
def narrow_weights(context: Context) -> None:
    """Store an f32 weight as bf16 or f16 where that changes no element, and widen it in the graph.

    A product with few rows, as in decoding, then reads half as many bytes. Other weights stay as they are.
    """
    for op in list(context.module.ops()):
        weight = op.result.weight if op.name == "constant" else None
        if not (weight and weight.known and weight.splat is None and weight.type.dtype is F32):
            continue
        if weight.type.size <= SMALL:
            continue
        if busy := next((user for user in op.result.users if not _is_read_bound(user, op.result)), None):
            context.remark(busy, f"it is no lookup, nor a product that is expected to have at most {_MAX_ROWS} rows")
            continue
        values = weight.array()
        for dtype in (BF16, F16):
            if _holds(dtype, values.flat[:SMALL]) and _holds(dtype, values):
                narrow = ops.cast(ops.constant(weight), dtype)
                context.replace(op, ops.cast(ops.constant(ops.known_weight(narrow)), F32))
                break
