"""The indices of a gather, without the casts that coremltools puts on their way."""

from __future__ import annotations

from irt import ops
from irt.ir import I16, I32, Value


def _before_narrowing(x: Value) -> Value:
    """`x` as it was before a cast to int16, and before the cast back if there is one."""
    widening = x.producer("cast") if x.dtype is I32 else None
    narrowing = (widening.operands[0] if widening else x).producer("cast")
    if narrowing and narrowing.result.dtype is I16 and narrowing.operands[0].dtype is I32:
        return narrowing.operands[0]
    return x


def without_int16_detours(indices: Value, rows: int) -> Value:
    """coremltools casts to int16, back, wraps, and casts again. No index that the table has needs the casts."""
    indices = _before_narrowing(indices)
    if rows > I16.limits[1] or not (wrap := indices.producer("where")):
        return indices
    test = wrap.operands[0].producer("less", "greater_equal")
    if not test or test.operands[1].scalar != 0 or (source := _before_narrowing(x := test.operands[0])) is x:
        return indices
    shifted, kept = wrap.operands[1:] if test.name == "less" else wrap.operands[:0:-1]
    shift = shifted.producer("add")
    if kept is x and shift and shift.operands[0] is x and shift.operands[1].scalar == rows:
        return ops.where(ops.less(source, 0), source + rows, source)
    return indices
