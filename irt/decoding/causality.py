"""Showing that an op which combines all positions of the context lets no token see a later one.

Of each value that sets tokens against positions, it is enough to know two ranges: that of the elements for later
positions, and that of the elements for a token's own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.analysis import Range, Ranges
from irt.errors import require
from irt.ir import Array, Op, Value

SCORES = Range(-1e3, 1e3)
"""What a score is taken to lie in. Older models hide one by adding -1e4, and so take no less for granted."""
_HIDING_GAP = 110
"""A score that lies so far below another gets a weight of exactly 0 in fp32."""
_ZERO = Range(0, 0)


class Triangle(NamedTuple):
    later: Range
    own: Range

    @staticmethod
    def of_data(x: Value) -> Triangle:
        whole = SCORES if x.dtype.is_float else Range.of(x.dtype)
        return Triangle(whole, whole)

    @staticmethod
    def of_table(table: Array) -> Triangle:
        return Triangle(_range(table), _range(table))

    @staticmethod
    def of_square(table: Array) -> Triangle:
        """For a table that has the tokens along its first axis, and the positions along its second."""
        later = [_range(table[token, token + 1 :]) for token in range(len(table) - 1)] or [_range(table)]
        return Triangle(_range(np.array(later)), _range(table.diagonal()))


def _range(array: Array) -> Range:
    distinct = array[tuple([np.s_[:] if stride else np.s_[:1] for stride in array.strides])]
    low, high = float(distinct.min()), float(distinct.max())
    return Range(low, high) if low <= high else Range(-np.inf, np.inf)


def carried_through(op: Op, result: int, operands: Sequence[Triangle]) -> Triangle:
    """The triangle of a result of `op`, which leaves each element at its token and position."""

    def bounds(ranges: Sequence[Range]) -> Range:
        if op.name == "divide" and ranges[0] == _ZERO:  # The original gives no answer if the divisor is 0.
            return _ZERO
        stand_ins = {x: Value(x.type) for x in op.operands if not x.is_weight}
        assumed = {stand_ins[x]: own for x, own in zip(op.operands, ranges) if x in stand_ins}
        return Ranges(assumed)[op.clone(stand_ins).results[result]]

    return Triangle(*map(bounds, zip(*operands)))


def is_softmax(op: Op) -> bool:
    return op.definition is ops.softmax


def require_causal(op: Op, squares: Sequence[Triangle]) -> None:
    """Decline unless later positions count for nothing in `op`. `squares` are of the operands that have a triangle."""
    combiner = ops.DEFINITIONS[op.name].combiner
    if op.traits.contraction or combiner == "add":
        is_causal = any(later == _ZERO for later, _ in squares)
    elif is_softmax(op) or combiner == "maximum":
        is_causal = all(own.low - later.high >= (_HIDING_GAP if is_softmax(op) else 0) for later, own in squares)
    else:
        require(combiner == "minimum", "it mixes positions")
        is_causal = all(later.low >= own.high for later, own in squares)
    require(is_causal, "no mask is shown to hide later tokens from it")


AFTER_SOFTMAX = Triangle(_ZERO, Range(0, 1))
