"""The magnitudes that a graph's own constants suggest for its values.

A floor of 1e-10, an offset of 5e4 and a sum of 300,000 terms each say what range their author needed. The *witness* of
a value is the magnitude that follows from such numbers, where plain data counts as 1. A witness up to `COARSE`
is as good as plain data.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.fp16.graphs import divides_by, float_operands, is_product, ops_behind, terms_summed
from irt.fp16.numbers import COARSE, LARGEST, SMALLEST, is_lost
from irt.ir import F16, F64, Op, TensorType, Value, is_float
from irt.ops import ErrorFlow
from irt.shapes import bounds_of
from irt.toolkit import is_fixed

_MANY_TERMS = 2048


class Witness(NamedTuple):
    size: float = 1
    is_statistic: bool = False
    """It comes from a floor or a sum of squares, so it is taken to cancel with the data that it scales."""


PLAIN = Witness()


class Witnesses:
    def __init__(self, graph: Iterable[Op], ranges: Ranges) -> None:
        self._ranges = ranges
        self._found: dict[Value, Witness] = {}
        with np.errstate(all="ignore"):
            for op in graph:
                if op.traits.vocabulary and op.traits.pure and not op.traits.weight and is_float(op.result):
                    self._note(op.result, self._own(op) or self._inherited(op))

    def __getitem__(self, x: Value) -> Witness:
        weight = x.weight if is_float(x) else None
        if not (weight and weight.known and weight.size) or (x.dtype is F16 and not weight.is_small):
            return self._found.get(x, PLAIN)
        size = weight.magnitude
        return Witness(size, is_statistic=True) if is_lost(size) else Witness(size) if size > COARSE else PLAIN

    def of_operands(self, op: Op) -> list[Witness]:
        """A bound so far out that it could hold back only what fp16 lacks anyway says nothing."""
        far = {"maximum": -1, "minimum": 1}.get(op.name, 0)
        return [PLAIN if far * (x.scalar or 0) > LARGEST else self[x] for x in op.operands if is_float(x)]

    def weights_integers(self, op: Op) -> bool:
        """Whether `op` is a product of a weight and integers that may pass fp16's range, such as counts."""
        if not (op.traits.contraction and any(x.is_weight for x in op.operands[:2])):
            return False
        steps = ops_behind(op.operands, lambda step: step.traits.movement or step.name == "cast")
        casts = (step for step in steps if step.name == "cast" and step.operands[0].dtype.is_integer)
        return any(self[cast.result].size > LARGEST and not is_fixed(cast.result) for cast in casts)

    def _note(self, x: Value, witness: Witness) -> None:
        if witness.size > COARSE:
            witness = witness._replace(size=min(witness.size, self._ranges[x].magnitude))
        if witness.size > COARSE or (0 < witness.size < SMALLEST and self._ranges[x].low < SMALLEST):
            self._found[x] = witness

    def _own(self, op: Op) -> Witness | None:
        """What `op` itself brings in."""
        if not any(map(is_float, op.operands)):
            return Witness(math.inf)  # Integers, which their range then bounds.
        if self.weights_integers(op):
            return Witness(math.inf)
        if is_summed_square(op) or is_filter_bank(op, self._ranges):
            return Witness(2 * LARGEST, is_statistic=True)
        if self._inverts_a_floor(op):
            return Witness(self._ranges[op.result].magnitude, is_statistic=True)
        return Witness(SMALLEST / 10, is_statistic=True) if has_fine_bound(op) else None

    def _inverts_a_floor(self, op: Op) -> bool:
        """Whether `op` is like `rsqrt(x + 1e-12)`, which is beyond fp16 where `x` is 0."""
        divisors = [x for x in float_operands(op) if op.traits.elementwise and divides_by(op, x)]
        is_floored = any(0 < self._ranges[x].low < 1 / LARGEST for x in divisors)
        return is_floored and LARGEST < self._ranges[op.result].magnitude < math.inf

    def _inherited(self, op: Op) -> Witness:
        given = self.of_operands(op)
        if is_product(op) or op.traits.normalises:
            return PLAIN
        if op.traits.contraction:
            return Witness(math.prod(each.size for each in given))
        extreme = max(given) if max(given).size > 1 else min(given)
        if extreme == PLAIN:
            return Witness(_gain_of_sum(op))
        computed = [self[x] for x in float_operands(op)]
        meets_data = PLAIN in computed and extreme in computed
        if op.traits.selects or ops.error_flow(op) in (ErrorFlow.COPIED, ErrorFlow.SUMMED) or not op.traits.elementwise:
            vanishes = extreme.size < 1 and meets_data and not op.traits.selects
            return PLAIN if vanishes else extreme._replace(size=extreme.size * _gain_of_sum(op))
        return PLAIN if extreme.is_statistic and meets_data else extreme._replace(size=self._on_witnesses(op))

    def _on_witnesses(self, op: Op) -> float:
        """What an elementwise op makes of the witnesses of its operands."""
        numbers = [self[x].size if x.scalar is None else x.scalar for x in op.operands]
        *types, result = (TensorType((), F64 if is_float(x) else x.dtype) for x in (*op.operands, op.result))
        scalar = Op(op.name, map(Value, types), [result], op.attrs, traits=op.traits)
        return abs(float(ops.evaluate(scalar, [np.asarray(number) for number in numbers])[0]))


def is_summed_square(op: Op) -> bool:
    is_square = op.name == "multiply" and op.operands[0] is op.operands[1]
    return is_square and any(user.traits.reduction or user.name in ("add", "subtract") for user in op.result.users)


def is_filter_bank(op: Op, ranges: Ranges) -> bool:
    """Whether `op` weights the powers of a spectrum: it is a product of squares and a weight that is never negative."""
    if not (op.traits.contraction and any(x.is_weight for x in op.operands[:2])):
        return False
    terms = ops_behind(op.operands, lambda step: step.traits.movement or step.name == "add" or is_summed_square(step))
    return any(map(is_summed_square, terms)) and all(ranges[x].low >= 0 for x in op.operands)


def has_fine_bound(op: Op) -> bool:
    """Whether `op` keeps a value from 0, or from 1 as a clip to 1 - 1e-7 does, by less than fp16 can."""
    if not (op.traits.selects and op.traits.elementwise):
        return False
    bounds = [bound for bound in (*op.attrs.values(), *(x.scalar for x in op.operands)) if isinstance(bound, float)]
    return any(is_lost(bound) or 0 < abs(abs(bound) - 1) < F16.epsilon / 4 for bound in bounds)


def _gain_of_sum(op: Op) -> float:
    """The factor by which `op` raises a witness, if it sums so many numbers that they may overflow; else 1."""
    count = bounds_of(terms_summed(op))[1]
    return 1 if count <= _MANY_TERMS else min(8 * count, 2 * LARGEST)
