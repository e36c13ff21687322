"""The float type of a fused op whose steps had casts between them."""

from __future__ import annotations

from collections.abc import Callable

from irt import ops
from irt.ir import F32, DType, Op, Value
from irt.rewrite.pattern import is_float_cast
from irt.rewrite.rules import rule


def computed_as(dtype: DType, compute: Callable[..., Value], *operands: Value) -> Value:
    """`compute(*operands)` as `dtype`, worked out in a type that holds both it and the operands."""
    dtypes = [dtype, *(operand.dtype for operand in operands)]
    wide = next((each for each in dtypes if all(map(each.holds, dtypes))), F32)
    return ops.cast(compute(*(ops.cast(operand, wide) for operand in operands)), dtype)


@rule(on=ops.cast)
def needless_widening(op: Op) -> Value | None:
    """Drop the casts up and down around an op that rounds only its result, since they change nothing."""
    inner = op.operands[0].op
    if not (inner and inner.traits.wide_inside and inner.result.only_user and is_float_cast(op)):
        return None
    sources = [x.op.operands[0] for x in inner.operands if x.op and is_float_cast(x.op)]
    narrow = [x.dtype for x in sources] == [op.result.dtype] * len(inner.operands)
    return ops.rebuild(inner, *sources) if narrow and inner.result.dtype.holds(op.result.dtype) else None
