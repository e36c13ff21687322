"""The float type of a fused op whose steps had casts between them."""

from collections.abc import Callable

from irt import Op, Value, is_float_cast, ops, rule
from irt.ir import F32, DType

_WIDE_INSIDE = (ops.softmax, ops.log_softmax, ops.layer_norm, ops.rms_norm, ops.group_norm, ops.gelu, ops.silu)


def computed_as(dtype: DType, compute: Callable[..., Value], *operands: Value) -> Value:
    """`compute(*operands)` as `dtype`, worked out in a type that holds both it and the operands."""
    dtypes = [dtype, *(operand.dtype for operand in operands)]
    wide = next((each for each in dtypes if all(map(each.holds, dtypes))), F32)
    return ops.cast(compute(*(ops.cast(operand, wide) for operand in operands)), dtype)


@rule(on=ops.cast, dynamic=True)
def needless_widening(op: Op) -> Value | None:
    """These ops round only their result, so casts up and down around one change nothing."""
    inner = op.operands[0].producer(*(definition.name for definition in _WIDE_INSIDE))
    if not (inner and inner.result.only_user and is_float_cast(op)):
        return None
    sources = [x.op.operands[0] for x in inner.operands if x.op and is_float_cast(x.op)]
    narrow = [x.dtype for x in sources] == [op.result.dtype] * len(inner.operands)
    return ops.rebuild(inner, *sources) if narrow and inner.result.dtype.holds(op.result.dtype) else None
