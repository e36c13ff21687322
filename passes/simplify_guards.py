import math
from typing import NamedTuple

from irt import Context, Op, Promise, Value, define_pass, ops, rule

_NAN, _HIGH, _LOW, _FINITE = "nan", "inf", "-inf", "finite"
_SPECIALS = (_NAN, _HIGH, _LOW)
_ALL = frozenset((*_SPECIALS, _FINITE))
_MAX_STEPS = 4


class _Test(NamedTuple):
    """A condition that holds just where an element is of one of these `kinds`, and the ops that only it needs."""

    kinds: frozenset[str]
    ops: list[Op]


def _kind(number: float) -> str:
    return _FINITE if math.isfinite(number) else str(number)


def _test_of(x: Value, condition: Value, depth: int = _MAX_STEPS) -> _Test | None:
    if not (depth and (op := condition.op) and op.operands and condition.only_user):
        return None
    a, b = op.operands[0], op.operands[-1]
    if op.name in ("bitwise_not", "bitwise_and", "bitwise_or"):
        if not ((p := _test_of(x, a, depth - 1)) and (q := _test_of(x, b, depth - 1))):
            return None
        kinds = {"bitwise_not": _ALL - p.kinds, "bitwise_and": p.kinds & q.kinds, "bitwise_or": p.kinds | q.kinds}
        return _Test(kinds[op.name], list({op, *p.ops, *q.ops}))
    if op.name == "is_finite" and a is x:
        return _Test(frozenset([_FINITE]), [op])
    if op.name not in ("equal", "not_equal"):
        return None
    if a is b is x:
        equal = _Test(_ALL - {_NAN}, [op])
    elif a is x and b.scalar in (math.inf, -math.inf):
        equal = _Test(frozenset([_kind(b.scalar)]), [op])
    elif (size := a.producer("abs")) and size.operands[0] is x and a.only_user and b.scalar == math.inf:
        equal = _Test(frozenset([_HIGH, _LOW]), [op, size])
    else:
        return None
    return equal if op.name == "equal" else equal._replace(kinds=_ALL - equal.kinds)


def _guard(op: Op) -> tuple[Value, _Test, float] | None:
    """For a `where` that keeps the finite elements of a value: that value, the kinds that it replaces, and by what."""
    condition, chosen, other = op.operands
    x, fill = (other, chosen.scalar) if chosen.scalar is not None else (chosen, other.scalar)
    if fill is None or x.type != op.result.type or not (test := _test_of(x, condition)):
        return None
    replaced = test.kinds if x is other else _ALL - test.kinds
    return None if _FINITE in replaced else (x, _Test(replaced, [op, *test.ops]), fill)


def _shortest(x: Value, nan: float, high: float, low: float) -> tuple[Value, int] | None:
    """`x` with these numbers for NaN, infinity and its negative, and the count of ops that this takes."""
    if repr(nan) == repr(high) == repr(low):  # As numbers, NaNs differ and the two zeros do not.
        return ops.where(ops.is_finite(x), x, nan), 2
    if (low, high) not in (x.dtype.limits, (-math.inf, math.inf)):
        return None
    bounded, count = (x, 0) if high == math.inf else (ops.clip(x, low, high), 1)
    return (bounded, count) if math.isnan(nan) else (ops.where(ops.not_equal(x, x), nan, bounded), count + 2)


@rule(on=ops.where)
def merge_guards(op: Op) -> Value | None:
    if not op.result.dtype.is_float:
        return None
    x, covered = op.result, list[Op]()
    becomes = {kind: float(kind) for kind in _SPECIALS}
    for _ in range(_MAX_STEPS):  # From the last guard back, so `becomes` is what the later ones do.
        inner = x.producer("where")
        if not (inner and (guard := _guard(inner))) or (covered and any(user not in covered for user in x.users)):
            break
        x, test, fill = guard
        becomes |= dict.fromkeys(test.kinds, becomes.get(_kind(fill), fill))
        covered += test.ops
        if (shortest := _shortest(x, *becomes.values())) and shortest[1] < len(covered):
            return shortest[0]
    return None


@define_pass(Promise.EXACT)
def simplify_guards(context: Context) -> None:
    """Merge the selects that replace NaN and the infinities one after another, as `nan_to_num` does.

    Each of the three still becomes what it did. One NaN is taken to be as good as another.
    """
    context.apply(merge_guards)
