"""Ranges, and the parts that the ops' range rules are made of."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from irt.ir import DEFINITIONS, I32, DType, Op, Value
from irt.shapes import Dim, bounds_of


class Range(NamedTuple):
    """Both ends are included. A float may also be NaN, unless its range `is_finite`."""

    low: Any
    high: Any

    @staticmethod
    def of(dtype: DType) -> Range:
        return Range(*dtype.limits) if dtype.kind in ("bool", "int", "uint") else UNBOUNDED

    @property
    def is_finite(self) -> bool:
        """Whether no element is infinite or NaN."""
        return self.is_bounded

    @property
    def is_bounded(self) -> bool:
        """Whether both ends are finite."""
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def magnitude(self) -> Any:
        return max(-self.low, self.high)

    def or_nan(self) -> Range:
        return _RangeOrNaN(*self)

    def within(self, low: Any, high: Any) -> bool:
        """Whether each element that is not NaN lies between `low` and `high`."""
        return bool(low <= self.low and self.high <= high)

    def fits(self, dtype: DType) -> bool:
        """Whether `dtype` holds every integer of the range."""
        if dtype.is_float and not self.within(-2 / dtype.epsilon, 2 / dtype.epsilon):
            return False
        return dtype.kind != "complex" and self.within(*dtype.limits)

    def __str__(self) -> str:
        return f"[{self.low}, {self.high}]"


class _RangeOrNaN(Range):
    """The range of `sigmoid(x)` for any `x`: bounded, though NaN passes through."""

    @property
    def is_finite(self) -> bool:
        return False


UNBOUNDED = Range(-math.inf, math.inf)
_ULPS = 8
"""How far a library's transcendental function may be from the nearest float."""


class RangeLookup(Protocol):
    def __getitem__(self, value: Value, /) -> Range: ...


RangeRule: TypeAlias = Callable[[Op, RangeLookup], Range]
"""Gives the range of the result, before it is rounded or wraps. NaN in an operand that it looks up is allowed for."""


def hull(*ranges: Range) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


def corners(combine: Callable[[Any, Any], Any], a: Range, b: Range) -> Range:
    """The range of a function that is monotonic in each operand."""
    ends = [end for end in itertools.starmap(combine, itertools.product(a, b)) if end == end]
    return Range(min(ends), max(ends)) if ends else UNBOUNDED


def with_rounding(exact: Range, dtype: DType, roundings: float) -> Range:
    """`exact`, widened by as many relative errors of a float type. No end changes its sign."""
    if not dtype.is_float:
        return exact
    growth = math.exp(min(roundings * dtype.epsilon, 700))
    low, high = exact
    return Range(low * growth if low < 0 else low / growth, high * growth if high > 0 else high / growth)


def sum_of(term: Range, count: Dim, dtype: DType, at_least: Dim | None = None) -> Range:
    """The range of a sum of `count` terms, or of any number of them from `at_least` up to that."""
    counts = Range(bounds_of(count if at_least is None else at_least)[0], bounds_of(count)[1])
    exact = corners(lambda end, n: end * n if end and n else 0, term, counts)
    return with_rounding(exact, dtype, counts.high)


def positions_below(size: Dim) -> Range:
    return Range(0, max(min(bounds_of(size)[1], I32.limits[1]) - 1, 0))


def of_data(op: Op, ranges: RangeLookup) -> Range:
    """For an op that only copies or chooses elements."""
    positions = DEFINITIONS[op.name].positions(op)
    return hull(*(ranges[x] for x in op.operands[: len(op.operands) - len(positions)]))


def monotonic(image: Range = UNBOUNDED, even: bool = False) -> RangeRule:
    """For a function of one float that never turns, or with `even` only at 0. All its values lie in `image`."""

    def rule(op: Op, ranges: RangeLookup) -> Range:
        found = ranges[op.operands[0]]
        with np.errstate(all="ignore"):
            ends = DEFINITIONS[op.name].kernel(np.array(magnitudes(found) if even else found, np.float64))
        if np.isnan(ends).any():
            return image.or_nan()
        low, high = with_rounding(Range(float(min(ends)), float(max(ends))), op.result.dtype, _ULPS)
        # Some libraries flush what is smaller than the least normal float to zero, and NumPy's steps may underflow.
        tiny = op.result.dtype.smallest_normal if op.result.dtype.is_float else 0
        low, high = 0.0 if 0 < low < tiny else low, 0.0 if -tiny < high < 0 else high
        return Range(max(low, image.low), min(high, image.high))

    return rule


def always(low: float, high: float) -> RangeRule:
    """For a function whose values lie between `low` and `high` wherever its operands are finite."""
    return lambda op, ranges: (
        Range(low, high) if all(ranges[x].is_finite for x in op.operands) else _RangeOrNaN(low, high)
    )


def magnitudes(found: Range) -> Range:
    return Range(max(found.low, -found.high, 0), found.magnitude)
