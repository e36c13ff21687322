"""Showing that an op which combines all positions of the context lets no token see a later one.

Of each value that sets tokens against positions, it is enough to know two ranges: that of the elements for later
positions, and that of the elements for a token's own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.analysis import Range, Ranges
from irt.errors import require
from irt.ir import Array, Op, Value, is_float

SCORES = Range(-1e3, 1e3)
"""What a score is taken to lie in. Older models hide one by adding -1e4, and so take no less for granted."""
_HIDING_GAP = 110
"""A score that lies so far below another gets a weight of exactly 0 in fp32."""
_ZERO = Range(0, 0)


class Triangle(NamedTuple):
    later: Range
    own: Range

    @staticmethod
    def uniform(whole: Range) -> Triangle:
        return Triangle(whole, whole)

    @staticmethod
    def of_table(table: Array) -> Triangle:
        return Triangle.uniform(_range(table))

    @staticmethod
    def of_square(table: Array) -> Triangle:
        """For a table that has the tokens along its first axis, and the positions along its second."""
        later = [_range(table[token, token + 1 :]) for token in range(len(table) - 1)] or [_range(table)]
        return Triangle(_range(np.array(later)), _range(table.diagonal()))


def is_light(op: Op | None) -> bool:
    """Whether `op` combines no elements, so that its range follows closely from those of its operands."""
    return op is not None and (op.traits.elementwise or op.traits.movement)


def ranges_of_data(data: Iterable[Value]) -> Ranges:
    """Products and sums are taken to be scores. What light ops make of them, such as a mask of padding, is derived."""
    return Ranges({x: SCORES for x in data if is_float(x) and not is_light(x.op)})


def _range(array: Array) -> Range:
    # An axis that is only broadcast is read once.
    distinct = array[tuple([np.s_[:] if stride else np.s_[:1] for stride in array.strides])]
    low, high = float(distinct.min()), float(distinct.max())
    return Range(low, high) if low <= high else Range(-np.inf, np.inf)


def carried_through(op: Op, result: int, operands: Sequence[Triangle]) -> Triangle:
    """The triangle of a result of `op`, which leaves each element at its token and position."""

    def bounds(ranges: Sequence[Range]) -> Range:
        stand_ins = {x: Value(x.type) for x in op.operands if not x.is_weight}
        assumed = {stand_ins[x]: given for x, given in zip(op.operands, ranges) if x in stand_ins}
        return Ranges(assumed)[op.clone(stand_ins).results[result]]

    return Triangle(*map(bounds, zip(*operands)))


def is_zero(bounds: Range) -> bool:
    """A product with 0 is not, if the other factor may be infinite, as after a division by an unwritten entry."""
    return bounds == _ZERO and bounds.is_finite


def is_softmax(op: Op) -> bool:
    return op.name == "softmax"


def require_causal(op: Op, squares: Sequence[Triangle]) -> None:
    """Decline unless later positions count for nothing in `op`. `squares` are of the operands that have a triangle."""
    combiner = ops.DEFINITIONS[op.name].combiner
    if op.traits.contraction or combiner == "add":
        is_causal = any(is_zero(square.later) for square in squares)
    elif is_softmax(op):
        is_causal = all(own.is_finite and own.low - later.high >= _HIDING_GAP for later, own in squares)
    elif combiner == "maximum":
        is_causal = all(later.high <= own.low for later, own in squares)
    else:
        require(combiner == "minimum", "it mixes positions")
        is_causal = all(later.low >= own.high for later, own in squares)
    require(is_causal, "no mask is shown to hide later tokens from it")


AFTER_SOFTMAX = Triangle(_ZERO, Range(0, 1))
