"""The range rules of the elementwise ops that take more than a line."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from irt.ir import BOOL, DEFINITIONS, Op, Value
from irt.ops.bounds import UNBOUNDED, Range, RangeLookup, RangeRule, corners, hull, magnitudes, monotonic, with_rounding
from irt.shapes import bounds_of, permuted


def at_corners(combine: Callable[[Any, Any], Any]) -> RangeRule:
    """For a binary op that is monotonic in each operand."""
    return lambda op, ranges: corners(combine, *(ranges[x] for x in op.operands))


def ordering(compare: Callable[[Any, Any], bool]) -> RangeRule:
    def rule(op: Op, ranges: RangeLookup) -> Range:
        a, b = (ranges[x] for x in op.operands)
        found = corners(compare, a, b)
        return found if a.is_finite and b.is_finite else Range(False, found.high)  # NaN compares as false.

    return rule


def equal(op: Op, ranges: RangeLookup) -> Range:
    a, b = (ranges[x] for x in op.operands)
    return Range(
        a.is_finite and b.is_finite and a.low == a.high == b.low == b.high, a.low <= b.high and b.low <= a.high
    )


def not_equal(op: Op, ranges: RangeLookup) -> Range:
    low, high = equal(op, ranges)
    return Range(not high, not low)


def add(op: Op, ranges: RangeLookup) -> Range:
    return UNBOUNDED if op.result.dtype is BOOL else at_corners(operator.add)(op, ranges)


def _reduction_of(x: Value, reduced: Value, name: str) -> Op | None:
    """The op called `name` that gives `reduced` straight from `x`, and so with its axes still in their places."""
    op = reduced.producer(name)
    return op if op and op.operands[0] is x else None


def subtract(op: Op, ranges: RangeLookup) -> Range:
    if op.result.dtype is BOOL:
        return UNBOUNDED
    found = at_corners(operator.sub)(op, ranges)
    x, y = op.operands
    return Range(found.low, min(found.high, 0)) if _reduction_of(x, y, "reduce_max") else found


def multiply(op: Op, ranges: RangeLookup) -> Range:
    x, y = op.operands
    if x is y:
        low, high = magnitudes(ranges[x])
        return Range(low * low, high * high)
    found = corners(operator.mul, ranges[x], ranges[y])
    if limit := _normalised_limit(x, y) or _normalised_limit(y, x) or (ranges[y].is_bounded and _peak_limit(x, y)):
        return Range(max(found.low, -limit), min(found.high, limit))
    return found


def _normalised_limit(x: Value, factor: Value) -> float | None:
    """How large `x * factor` can be, if that is `x * rsqrt(mean(x * x) + epsilon)`: the root of the count."""
    root = factor.producer("rsqrt")
    padded = root and root.operands[0].producer("add")
    if not (padded and (padded.operands[1].scalar or 0) >= x.dtype.smallest_normal):
        return None
    mean = padded.operands[0].producer("reduce_mean")
    square = mean and mean.operands[0].producer("multiply")
    if not (mean and square and square.operands == [x, x]):
        return None
    count = bounds_of(math.prod(permuted(x.shape, mean.attrs["axes"])))[1]
    return float(with_rounding(Range(0, math.sqrt(count)), x.dtype, count + 16).high)


def _peak_limit(x: Value, factor: Value) -> float | None:
    """How large `x * factor` can be, if that is `x * (c / maximum(reduce_max(abs(x)), ...))`: about `c`."""
    ratio = factor.producer("divide")
    floored = ratio and ratio.operands[1].producer("maximum")
    peak = floored and floored.operands[0].producer("reduce_max")
    if not (ratio and peak and _reduction_of(x, peak.operands[0], "abs") and (ratio.operands[0].scalar or 0) > 0):
        return None
    return float(with_rounding(Range(0, ratio.operands[0].scalar), x.dtype, 4).high)


def divide(op: Op, ranges: RangeLookup) -> Range:
    x, y = op.operands
    if not x.dtype.is_float:
        return floor_divide(op, ranges) if ranges[x].low >= 0 else UNBOUNDED
    if ranges[x].low >= 0 and _reduction_of(x, y, "reduce_sum"):
        return Range(0, 1) if ranges[x].low > 0 and ranges[y].is_finite else Range(0, 1).or_nan()
    return corners(operator.truediv, ranges[x], ranges[y]) if ranges[y].low > 0 or ranges[y].high < 0 else UNBOUNDED


def floor_divide(op: Op, ranges: RangeLookup) -> Range:
    a, b = (ranges[x] for x in op.operands)
    return corners(operator.floordiv, a, b) if op.result.dtype.is_integer and b.low > 0 else UNBOUNDED


def rsqrt(op: Op, ranges: RangeLookup) -> Range:
    """A range does not tell the sign of a zero, on which that of the infinity depends."""
    return monotonic()(op, ranges) if ranges[op.operands[0]].low > 0 else UNBOUNDED


def remainder(op: Op, ranges: RangeLookup) -> Range:
    a, b = (ranges[x] for x in op.operands)
    if b.low <= 0:
        return UNBOUNDED
    greatest = b.high - op.result.dtype.is_integer
    return Range(-greatest if a.low < 0 and op.name == "fmod" else 0, greatest)


def bitwise_and(op: Op, ranges: RangeLookup) -> Range:
    a, b = (ranges[x] for x in op.operands)
    if op.result.dtype is BOOL:
        return corners(min, a, b)
    masks = [each.high for each in (a, b) if each.low >= 0]
    return Range(0, min(masks)) if masks else bitwise_xor(op, ranges)


def bitwise_or(op: Op, ranges: RangeLookup) -> Range:
    return at_corners(max)(op, ranges) if op.result.dtype is BOOL else bitwise_xor(op, ranges)


def bitwise_xor(op: Op, ranges: RangeLookup) -> Range:
    """The result has no more bits than the longer operand."""
    low, high = hull(*(ranges[x] for x in op.operands))
    end = 1 << max(high, -low - 1, 0).bit_length()
    return Range(-end if low < 0 else 0, end - 1)


def shift(op: Op, ranges: RangeLookup) -> Range:
    (x, count), bits = (ranges[each] for each in op.operands), op.result.dtype.bits
    counts = Range(min(count.low, bits), min(count.high, bits)) if count.low >= 0 else Range(0, bits)
    if op.name == "shift_left":
        return corners(operator.lshift, x, counts)
    if op.name == "shift_right_logical" and x.low < 0:
        return Range(0, (1 << bits) - 1 >> counts.low)
    is_plain = op.name == "shift_right_logical" or x.high < 1 << bits - 1
    return corners(operator.rshift, x, counts) if is_plain else UNBOUNDED


def bitwise_not(op: Op, ranges: RangeLookup) -> Range:
    low, high = ranges[op.operands[0]]
    ones = -1 if op.result.dtype.kind == "int" else op.result.dtype.limits[1]
    return Range(ones - high, ones - low)


def cast(op: Op, ranges: RangeLookup) -> Range:
    found, dtype = ranges[op.operands[0]], op.result.dtype
    if dtype is BOOL:
        return Range(not found.low <= 0 <= found.high, bool(found.magnitude) or not found.is_finite)
    if dtype.is_integer and op.operands[0].dtype.is_float and found.is_bounded:
        whole = Range(*map(math.trunc, found))
        return whole if found.is_finite else hull(whole, Range(0, 0))
    return found


def where(op: Op, ranges: RangeLookup) -> Range:
    condition, *branches = op.operands
    low, high = ranges[condition]
    if low == high:
        return ranges[branches[0 if low else 1]]
    test = condition.op
    if not (test and is_ordering(test) and test.operands[0].dtype.is_integer and test.operands[1].scalar is not None):
        return hull(*(ranges[x] for x in branches))
    # As in `where(x < 0, x + n, x)`: in each branch, the condition says more about `x`.
    x, limit = test.operands[0], test.operands[1].scalar
    gaps = (differences(test, outcome) for outcome in (True, False))
    parts = [Range(max(ranges[x].low, limit + least), min(ranges[x].high, limit + most)) for least, most in gaps]
    return hull(*(_branch(each, x, part, ranges) for each, part in zip(branches, parts) if part.low <= part.high))


def _branch(branch: Value, x: Value, part: Range, ranges: RangeLookup) -> Range:
    """The range of `branch` where `x` lies in `part`."""
    if branch is x:
        return part
    shift = branch.producer("add")
    if shift and shift.operands[0] is x:
        shifted = corners(operator.add, part, ranges[shift.operands[1]])
        return shifted if shifted.fits(x.dtype) else Range.of(x.dtype)
    return ranges[branch]


def is_ordering(op: Op) -> bool:
    """Whether `op` is `<`, `<=`, `>` or `>=`."""
    return op.traits.comparison and not op.traits.commutative


def differences(comparison: Op, outcome: bool) -> Range:
    """What `a - b` may be for integers `a` and `b` on which `comparison` has that `outcome`."""
    below, at, above = (DEFINITIONS[comparison.name].on_sizes(gap, 0) == outcome for gap in (-1, 0, 1))
    return Range(-math.inf if below else 0 if at else 1, math.inf if above else 0 if at else -1)
