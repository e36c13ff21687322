"""Range analysis: an interval that holds every element of a value."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from irt import ops
from irt.ir import DYNAMIC, I32, DType, Op, TensorType, Value

_LARGEST_READ = 1 << 20
"""A float constant with more elements than this is a weight, whose range is not worth reading it for."""


class Range(NamedTuple):
    """Both ends are included. A float whose range is not finite may also be NaN."""

    low: Any
    high: Any

    @staticmethod
    def of(dtype: DType) -> Range:
        return Range(*dtype.limits) if dtype.kind in ("bool", "int", "uint") else UNBOUNDED

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def within(self, low: Any, high: Any) -> bool:
        return bool(low <= self.low and self.high <= high)

    def fits(self, dtype: DType) -> bool:
        """Whether `dtype` holds every integer of the range."""
        if dtype.is_float and not self.within(-2 / dtype.epsilon, 2 / dtype.epsilon):
            return False
        return dtype.kind != "complex" and self.within(*dtype.limits)

    def __str__(self) -> str:
        return f"[{self.low}, {self.high}]"


UNBOUNDED = Range(-math.inf, math.inf)


def _hull(*ranges: Range) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


class Ranges:
    """Ranges, worked out on demand. Rewrites keep what each value means, so they stay true from one to the next."""

    def __init__(self, assumed: Mapping[Value, Range] | None = None) -> None:
        self._known = {x: _as_given(bounds, x.dtype) for x, bounds in (assumed or {}).items()}

    def __getitem__(self, value: Value) -> Range:
        pending = [value]
        while pending:
            current = pending[-1]
            if current not in self._known:
                transfer = _transfer(current.op)
                operands = _data_operands(current.op) if transfer and current.op else []
                if missing := [operand for operand in operands if operand not in self._known]:
                    pending += missing
                    continue
                found = transfer(current, *(self._known[each] for each in operands)) if transfer else UNBOUNDED
                self._known[current] = _as_held(self._narrowed(current, found), current.dtype)
            pending.pop()
        return self._known[value]

    def _narrowed(self, value: Value, found: Range) -> Range:
        """`where(x < c, x + n, x)` and the like: in each branch, the condition says more about `x`."""
        if not (select := value.producer("where")) or not (test := select.operands[0].producer(*_TRUE_OF)):
            return found
        x, limit = test.operands
        if not x.dtype.is_integer or limit.scalar is None:
            return found
        whole, branches = self[x], []
        for branch, bounds in zip(select.operands[1:], _TRUE_OF[test.name](limit.scalar)):
            part = Range(max(whole.low, bounds.low), min(whole.high, bounds.high))
            if part.low > part.high:
                continue
            if branch is x:
                branches.append(part)
            elif (shift := branch.producer("add")) and shift.operands[0] is x and shift.operands[1].scalar is not None:
                branches.append(_as_held(Range(*(end + shift.operands[1].scalar for end in part)), x.dtype))
            else:
                branches.append(self[branch])
        return _hull(*branches)

    def valid_indices(self, op: Op) -> Value:
        """The indices of a gather or scatter, clamped or wrapped as it would, unless their range shows no need."""
        return op.operands[1] if self.are_valid(op) else ops.bounded_indices(op)

    def are_valid(self, op: Op) -> bool:
        """Whether the indices of a gather or scatter are shown to lie within its table."""
        x, indices = op.operands[:2]
        sizes = [x.shape[axis] for axis in ops.indexed_axes(op)]
        if len(sizes) > 1 and (columns := indices.producer("concat")) and columns.attrs["axis"] == indices.rank - 1:
            ranges = [self[column] for column in columns.operands for _ in range(column.shape[-1])]
        else:
            ranges = [self[indices]] * len(sizes)
        return all(found.within(0, size - 1) for found, size in zip(ranges, sizes))


_TRUE_OF: dict[str, Callable[[int], tuple[Range, Range]]] = {
    "less": lambda limit: (Range(-math.inf, limit - 1), Range(limit, math.inf)),
    "less_equal": lambda limit: (Range(-math.inf, limit), Range(limit + 1, math.inf)),
    "greater": lambda limit: (Range(limit + 1, math.inf), Range(-math.inf, limit)),
    "greater_equal": lambda limit: (Range(limit, math.inf), Range(-math.inf, limit - 1)),
}


def _as_held(exact: Range, dtype: DType) -> Range:
    """The range once results are stored: integers wrap, and floats round."""
    if dtype.is_float:
        return rounded if (rounded := _rounded(exact, dtype)).is_finite else UNBOUNDED
    whole = Range.of(dtype)
    return Range(*map(int, exact)) if whole.is_finite and exact.within(*whole) else whole


def _as_given(assumed: Range, dtype: DType) -> Range:
    """The range of an input that is said to lie in `assumed`. A bound of 0.1 admits the float nearest to 0.1."""
    if dtype.is_float:
        return _rounded(assumed, dtype)
    whole = Range.of(dtype)
    return _as_held(Range(max(assumed.low, whole.low), min(assumed.high, whole.high)), dtype)


def _rounded(exact: Range, dtype: DType) -> Range:
    with np.errstate(over="ignore"):
        return Range(*np.array(exact, np.float64).astype(dtype.numpy).astype(np.float64).tolist())


def _data_operands(op: Op) -> list[Value]:
    return op.operands[:1] if op.name in _SELECTS_FROM_FIRST else op.operands


def _transfer(op: Op | None) -> Callable[..., Range] | None:
    if op is None or not all(
        isinstance(each.type, TensorType) and each.dtype.kind != "complex" for each in op.operands
    ):
        return None
    return _TRANSFERS.get(op.name)


def _constant(value: Value) -> Range:
    weight = value.weight
    assert weight is not None
    unread = value.dtype.kind in ("complex", "string") or (value.dtype.is_float and value.size > _LARGEST_READ)
    if not weight.known or not value.size or (unread and value.scalar is None):
        return UNBOUNDED
    values = weight.array() if weight.splat is None else weight.splat
    return UNBOUNDED if values.dtype.kind in "cU" else Range(values.min().item(), values.max().item())


def _corners(combine: Callable[[Any, Any], Any]) -> Callable[..., Range]:
    """For an op that is monotonic in each operand."""

    def transfer(value: Value, a: Range, b: Range) -> Range:
        if not (a.is_finite and b.is_finite) or (
            value.dtype.kind == "bool" and combine in (operator.add, operator.sub)
        ):
            return UNBOUNDED
        ends = list(itertools.starmap(combine, itertools.product(a, b)))
        return Range(min(ends), max(ends))

    return transfer


def _equal(value: Value, a: Range, b: Range) -> Range:
    if not (a.is_finite and b.is_finite):
        return UNBOUNDED
    return Range(a.low == a.high == b.low == b.high, a.low <= b.high and b.low <= a.high)


def _not(value: Value, a: Range) -> Range:
    return Range(1 - a.high, 1 - a.low) if value.dtype.kind == "bool" and a.is_finite else UNBOUNDED


def _cast(value: Value, a: Range) -> Range:
    if value.dtype.kind == "bool":
        return Range(not a.low <= 0 <= a.high, a != (0, 0))
    return Range(*map(math.trunc, a)) if value.dtype.is_integer and a.is_finite else a


def _bitwise_and(value: Value, a: Range, b: Range) -> Range:
    if value.dtype.kind == "bool":
        return Range(min(a.low, b.low), min(a.high, b.high))
    masks = [each.high for each in (a, b) if each.low >= 0]
    return Range(0, min(masks)) if masks else UNBOUNDED


def _remainder(value: Value, a: Range, b: Range) -> Range:
    if not value.dtype.is_integer or b.low <= 0:
        return UNBOUNDED
    return Range(1 - b.high if a.low < 0 and value.producer("fmod") else 0, b.high - 1)


def _quotient(value: Value, a: Range, b: Range) -> Range:
    if (
        b.low <= 0
        or (value.dtype.is_integer and a.low < 0)
        or (value.dtype.is_float and value.producer("floor_divide"))
    ):
        return UNBOUNDED
    return _corners(operator.truediv if value.dtype.is_float else operator.floordiv)(value, a, b)


def _position(value: Value, a: Range) -> Range:
    assert value.op is not None
    if value.op.name == "top_k" and value is value.op.result:
        return a
    size = value.op.operands[0].shape[value.op.attrs["axis"]]
    return Range(0, I32.limits[1] if size == DYNAMIC else max(size - 1, 0))


def _sum(value: Value, a: Range) -> Range:
    assert value.op is not None
    x, attrs = value.op.operands[0], value.op.attrs
    count = ops.product([x.shape[axis] for axis in attrs.get("axes") or [attrs["axis"]]])
    if not value.dtype.is_integer or count == DYNAMIC:
        return UNBOUNDED
    return _hull(a, Range(a.low * count, a.high * count))


def _extreme(value: Value, a: Range) -> Range:
    assert value.op is not None
    return a if value.op.operands[0].size > 0 else UNBOUNDED


def _clip(value: Value, a: Range) -> Range:
    assert value.op is not None
    return Range(*np.clip(a, value.op.attrs["low"], value.op.attrs["high"])) if a.is_finite else UNBOUNDED


def _any_operand(value: Value, *operands: Range) -> Range:
    return _hull(*operands)


_MOVES = ("reshape", "transpose", "broadcast_to", "slice", "flip", "tile", "dynamic_reshape", "dynamic_broadcast")
_SELECTS_FROM_FIRST = (*_MOVES, "dynamic_slice", "gather", "gather_along_axis", "gather_nd")
_TRANSFERS: dict[str, Callable[..., Range]] = {
    **dict.fromkeys((*_SELECTS_FROM_FIRST, "concat", "pad"), _any_operand),
    **dict.fromkeys(("reduce_max", "reduce_min"), _extreme),
    **dict.fromkeys(("argmax", "argmin", "argsort", "top_k"), _position),
    **dict.fromkeys(("reduce_sum", "cumsum"), _sum),
    **dict.fromkeys(("fmod", "mod"), _remainder),
    **dict.fromkeys(("divide", "floor_divide"), _quotient),
    "constant": _constant,
    "arange": lambda value: Range(0, max(value.size - 1, 0)),
    "size_of": lambda value, a: Range(0, I32.limits[1]),
    "cast": _cast,
    "where": lambda value, condition, a, b: (
        _hull(a, b) if condition.low < condition.high else a if condition.low else b
    ),
    "clip": _clip,
    "negative": lambda value, a: Range(-a.high, -a.low),
    "abs": lambda value, a: Range(max(a.low, -a.high, 0), max(a.high, -a.low)),
    "add": _corners(operator.add),
    "subtract": _corners(operator.sub),
    "multiply": _corners(operator.mul),
    "maximum": _corners(max),
    "minimum": _corners(min),
    "less": _corners(operator.lt),
    "less_equal": _corners(operator.le),
    "greater": _corners(operator.gt),
    "greater_equal": _corners(operator.ge),
    "equal": _equal,
    "not_equal": lambda value, a, b: _not(value, _equal(value, a, b)),
    "bitwise_not": _not,
    "bitwise_and": _bitwise_and,
    "bitwise_or": lambda value, a, b: _corners(max)(value, a, b) if value.dtype.kind == "bool" else UNBOUNDED,
}
