"""Ordering and dividing `ui32` values of any size, with ops that an int32 carrier keeps right."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from irt import ops
from irt.ir import I32, U32, Op, Value, substitute


def respell_unsigned(refused: Iterable[Op]) -> bool:
    """Replace those of the ops that have such a form. Returns whether any had."""
    changed = False
    for op in refused:
        if op.block and op.name in _FORMS and U32 in (x.dtype for x in op.operands) and (new := _FORMS[op.name](op)):
            substitute(op, [new], [new.op])
            changed = True
    return changed


def _rank(x: Value) -> Value:
    """Signed integers that are in the order of `x`."""
    return ops.cast(x + (1 << 31), I32)


def _ordering(op: Op) -> Value:
    return ops.rebuild(op, *map(_rank, op.operands))


def _choosing(op: Op) -> Value:
    return ops.cast(_ordering(op), U32) + (1 << 31)


def _halving(op: Op) -> Value | None:
    x, divisor = op.operands[0], op.operands[1].scalar
    if not divisor or divisor.bit_count() != 1:
        return None
    return x & divisor - 1 if "mod" in op.name else ops.shift_right_logical(x, divisor.bit_length() - 1)


def _gathering(op: Op) -> Value | None:
    """An index that has no signed form is past the end of any table, as the greatest signed one is."""
    x, indices = op.operands
    if indices.dtype is not U32 or op.attrs["bounds"] == "wrap":
        return None
    signed = ops.cast(indices, I32)
    return ops.rebuild(op, x, ops.where(ops.less(signed, 0), I32.limits[1], signed))


_FORMS: dict[str, Callable[[Op], Value | None]] = {
    **dict.fromkeys(("less", "less_equal", "greater", "greater_equal", "argsort", "argmax", "argmin"), _ordering),
    **dict.fromkeys(("minimum", "maximum", "reduce_min", "reduce_max"), _choosing),
    **dict.fromkeys(("divide", "floor_divide", "fmod", "mod"), _halving),
    **dict.fromkeys(("gather", "gather_along_axis", "gather_nd"), _gathering),
}
