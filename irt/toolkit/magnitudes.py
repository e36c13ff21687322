"""Which integers of a function may be larger than a target computes exactly.

A value is *small* if its range shows that it fits. Of the others, those are *large* for which the graph gives a reason,
and those that follow from them. The rest are *presumed* small: the inputs, which are ids, positions, masks and counts,
and what is made of them by choosing, adding and dividing, or by products in a type that the target has.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from irt import ops
from irt.analysis.ranges import Ranges
from irt.ir import F32, I32, Function, Op, TensorType, Value
from irt.ops.bounds import Range
from irt.rewrite.target import Limits
from irt.shapes import Dim, at_most, permuted

MAX_TERMS = 65_000
"""How many numbers can be summed along an axis in limbs."""
_MODEST_FACTOR = 16
"""A million ids may be multiplied by this."""
_VAST_FACTOR = 1 << 16
"""Beyond this, not even 256 may."""

_Edges = Mapping[Value, list[Value]]


def is_integer(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.type.dtype.is_integer


def position_operands(op: Op) -> list[Value]:
    """The operands that say where to read or write, or which branch to take."""
    if op.name == "case":
        return op.operands
    return ops.DEFINITIONS[op.name].positions(op) if op.traits.vocabulary else []


def handovers(op: Op) -> Iterator[tuple[list[Value], list[Value]]]:
    """For each value that control flow hands on: the values that it may be, and those that stand for it."""
    if op.name == "while_loop":
        condition, body = op.regions
        for start, new, *same in zip(op.operands, body.results, op.results, condition.arguments, body.arguments):
            yield [start, new], same
    elif op.name == "case":
        for result, *options in zip(op.results, *(branch.results for branch in op.regions)):
            yield options, [result]
    elif op.name == "barrier":
        yield from (([x], [result]) for x, result in zip(op.operands, op.results))


def term_count(op: Op) -> Dim:
    """How many elements a `reduce_sum` or `cumsum` adds up at most."""
    return math.prod(permuted(op.operands[0].shape, op.attrs["axes"] if op.traits.reduction else [op.attrs["axis"]]))


def _is_product(op: Op) -> bool:
    is_named = op.name in ("multiply", "shift_left", "power")
    return is_named or op.traits.contraction or ops.combiner_of(op) == "multiply"


def _is_sum(op: Op) -> bool:
    return (op.traits.linear and not op.traits.selects) or ops.combiner_of(op) == "add"


def _is_in_loop(op: Op) -> bool:
    owner = op.block.owner if op.block else None
    return owner is not None and (owner.name == "while_loop" or _is_in_loop(owner))


def _halves(op: Op | None) -> bool:
    return op is not None and op.name in ("divide", "floor_divide") and op.operands[1].scalar == 2


def _bisects(op: Op) -> bool:
    """Whether `op` is a step of `(low + high) / 2` or `low + (high - low) / 2` in a loop, as a binary search takes."""
    users = op.result.users
    if op.name == "cast":
        return all(user.name == "add" and _bisects(user) for user in users)
    is_step = all(map(_halves, users)) or (op.name == "add" and any(_halves(x.op) for x in op.operands))
    return op.name in ("add", "subtract") and is_step and _is_in_loop(op)


class Magnitudes:
    """Judges the integers of `function` for a target with `limits`. `ranges` hold what the user has promised."""

    def __init__(self, function: Function, ranges: Ranges, limits: Limits) -> None:
        self._limits, self._ops = limits, list[Op]()
        self._inputs = [x for x in function.inputs if is_integer(x)]
        self._promised = [
            x for x in self._inputs if _stated_reach(x, ranges) > (limits.exact_integers or I32.limits[1])
        ]
        passed = [x for x in self._inputs if x.dtype.kind == "int" and x.dtype.bits > 32 and self._is_lacked(x)]
        self.ranges = ranges.assuming({x: _overlap(ranges[x], Range.of(I32)) for x in passed})
        """They also know that an input is passed in 32 bits."""
        self._followers, self._sources = defaultdict[Value, list[Value]](list), defaultdict[Value, list[Value]](list)
        self._of_sizes: set[Value] = set()
        """The values that depend on no data."""
        for op in function.body.walk(opaque=False):
            if op.traits.vocabulary:
                self._read(op)

    def _read(self, op: Op) -> None:
        pairs = list(handovers(op))
        if op.traits.pure and is_integer(op.result):
            self._ops.append(op)
            data = [] if op.traits.locates else [x for x in op.operands if x not in position_operands(op)]
            pairs = [(data, [op.result])]
            if op.name == "measure" or self._of_sizes.issuperset(op.operands):
                self._of_sizes.add(op.result)
        for sources, followers in pairs:
            for source in filter(is_integer, sources):
                self._followers[source] += followers
                for follower in followers:
                    self._sources[follower].append(source)

    def _is_lacked(self, x: Value) -> bool:
        types = self._limits.element_types
        return types is not None and is_integer(x) and x.dtype not in types and not I32.holds(x.dtype)

    def is_small(self, x: Value) -> bool:
        """Whether `x` is shown to be computed exactly. What is no integer is, and so is what a dialect's op gives."""
        if not is_integer(x) or (x.op and not x.op.traits.vocabulary):
            return True
        if (limit := self._limits.exact_integers) is None:
            return not self._is_lacked(x) or self.ranges[x].fits(I32)
        return x.dtype.limits[1] <= limit or self.ranges[x].within(-limit, limit)

    def _is_bounded(self, x: Value) -> bool:
        """Whether `x` is small for a better reason than that it comes in 32 bits."""
        return self.is_small(x) and self.ranges[x].magnitude < I32.limits[1]

    def _reach(
        self, seeds: Iterable[Value], edges: _Edges, admits: Callable[[Value], bool] | None = None
    ) -> set[Value]:
        """`seeds` and what `edges` lead to from them, short of small values."""
        found, pending = set[Value](), list(seeds)
        while pending:
            if (x := pending.pop()) not in found and (admits is None or admits(x)) and not self.is_small(x):
                found.add(x)
                pending += edges.get(x, ())
        return found

    @functools.cached_property
    def large(self) -> set[Value]:
        seeds = [*self._promised, *(op.result for op in self._ops if op.result.dtype.bits > 16 and self._grows(op))]
        found = self._reach(seeds, self._followers, lambda x: not self._is_remainder(x))
        # A remainder is as large as its divisor.
        while seeds := [op.result for op in self._ops if self._is_large_remainder(op, found)]:
            found |= self._reach(seeds, self._followers, lambda x: x in seeds or not self._is_remainder(x))
        return found

    @staticmethod
    def _is_remainder(x: Value) -> bool:
        return x.producer("mod", "fmod") is not None

    def _is_large_remainder(self, op: Op, large: set[Value]) -> bool:
        is_new = self._is_remainder(op.result) and op.result not in large
        return is_new and op.operands[1] in large and not self.is_small(op.result)

    def needs_limbs(self, op: Op) -> bool:
        """Whether `op` reads or gives a large value, overflows on its way to a small one, or sums for such an op."""
        if not (op.traits.vocabulary and op.traits.pure):
            return False
        return op in self._exact or any(x in self._summands for x in op.results)

    def first_excess(self) -> Op | None:
        """An op that int32 would not do for."""
        readers = (op for x in self._promised for op in x.users)
        return min((*self._exact, *readers), key=lambda op: op.serial, default=None)

    @functools.cached_property
    def _exact(self) -> set[Op]:
        found = {x.op for x in self.large if x.op and x.op.traits.pure}
        found.update(op for op in self._ops if self._overflows_inside(op))
        for x in self.large:
            found.update(op for op in x.users if op.traits.vocabulary and op.traits.pure and _reads(op, x))
        for x in (*self._inputs, *self._sources, *(op.result for op in self._ops)):
            found.update(
                op for op in x.users if op.name == "bitcast" and op.result.dtype is F32 and not self.is_small(x)
            )
        return found

    @functools.cached_property
    def _summands(self) -> set[Value]:
        """What is presumed of a sum must not reach a hash or a product, so the sums that lead to one are exact too."""
        if not self._exact:
            return set()
        summed = self._reach((op.result for op in self._ops if _is_sum(op)), self._followers)

        def is_summand(x: Value) -> bool:
            op = x.op
            if not (op and op.traits.pure and x in summed):
                return False
            if op.name in ("reduce_sum", "cumsum"):
                return at_most(term_count(op), MAX_TERMS)
            return op.traits.linear or op.name == "cast"

        return self._reach((x for op in self._exact for x in op.operands if _reads(op, x)), self._sources, is_summand)

    @functools.cached_property
    def _hashed(self) -> set[Value]:
        """The values whose lowest bits matter as much as their highest."""
        dividends = [op.operands[0] for op in self._ops if self._is_remainder(op.result)]
        masked = [x for op in self._ops if op.traits.bitwise and len(op.operands) > 1 for x in op.operands]
        return self._reach(dividends + masked, self._sources)

    @functools.cached_property
    def _multiplied(self) -> set[Value]:
        return self._reach((op.result for op in self._ops if _is_product(op)), self._followers)

    @functools.cached_property
    def _escaping(self) -> set[Value]:
        """The values that lead to more than positions and comparisons, for which it is enough to saturate."""
        return self._reach((op.result for op in self._ops if _escapes(op.result)), self._sources)

    def _grows(self, op: Op) -> bool:
        """Whether the result of `op` is large, unless it is small, even if its operands are not."""
        result, is_lacked = op.result, self._is_lacked(op.result)
        if op.name == "constant":
            return not self.is_small(result) and not self._is_sentinel(result)
        if _bisects(op):
            return False
        if op.name in ("cast", "bitcast"):
            return self._converts_to_large(op)
        if op.name == "arange":
            return result.tensor.is_static
        if op.name == "shift_right_logical":
            return bool(self.ranges[op.operands[0]].low < 0)
        if result.dtype.kind == "uint" and op.name in ("subtract", "negative", "bitwise_not"):
            return True
        is_own = not is_lacked and result not in self._hashed
        if not (_is_sum(op) or _is_product(op)) or (is_own and (_is_sum(op) or not op.traits.elementwise)):
            return False
        if all(self._is_bounded(x) and x.tensor.is_static for x in op.operands):  # Nothing is left to presume.
            return op.traits.elementwise or result in self._hashed or not self.ranges[result].fits(I32)
        if _is_sum(op):  # A counter takes steps that are known, and a sum of sums may double in each turn.
            return is_lacked and _is_in_loop(op) and not any(map(self._is_bounded, op.operands))
        factor, other = self._factor(op)
        if factor <= 1:
            return False
        if is_lacked and result not in self._of_sizes:
            return True
        last = op.operands[-1]
        if op.traits.elementwise and last.is_weight and self.is_small(last) and factor > _VAST_FACTOR:
            return True
        return result in self._hashed and (factor > _MODEST_FACTOR or other in self._multiplied)

    def _factor(self, op: Op) -> tuple[float, Value]:
        """How much a product may enlarge an operand, and that operand."""
        if op.name == "multiply":
            x, factor = sorted(op.operands, key=lambda each: -self.ranges[each].magnitude)
            return self.ranges[factor].magnitude, x
        if op.name == "shift_left":
            return 2.0 ** min(self.ranges[op.operands[1]].high, 64), op.operands[0]
        return np.inf, op.operands[0]

    def _converts_to_large(self, op: Op) -> bool:
        (x,), result = op.operands, op.result
        if x.dtype.is_float:
            is_wide = self._is_lacked(result)
            return op.name == "bitcast" or (is_wide and (result in self._escaping or result in self._hashed))
        return result.dtype.kind == "uint" and self.ranges[x].low < 0

    def _overflows_inside(self, op: Op) -> bool:
        """Whether an int32 that carries the operands would not do, however small the result is."""
        if op.name == "shift_right_logical":
            return op.result.dtype.bits > 32 and self._is_lacked(op.result) and self.ranges[op.operands[0]].low < 0
        if op.result.dtype.bits != 16 or op.name not in ("multiply", "shift_left") or not self._limits.exact_integers:
            return False
        factor, other = self._factor(op)
        return bool(factor * self.ranges[other].magnitude > self._limits.exact_integers // 2)

    def _is_sentinel(self, x: Value) -> bool:
        """Whether the constant `x` is large only where it is an end of int32, which fills and limits are made of."""
        if not (x.weight and x.weight.known):
            return True  # A table whose values are missing is taken to hold ids, as an input is.
        values = x.weight.array() if x.weight.splat is None else x.weight.splat
        limit, (low, high) = self._limits.exact_integers or 0, I32.limits
        ends = [low] if x in self._hashed else [low, low + 1, high]  # fp32 rounds the others.
        is_plain = np.isin(values, ends) | ((values >= -limit) & (values <= limit))
        is_only_chosen = all(op.traits.selects or op.traits.comparison or not op.traits.pure for op in x.users)
        return is_only_chosen and bool(is_plain.all())

    def presumed(self) -> list[Op]:
        """The ops whose results are neither shown to be small, nor computed in limbs, though they may grow."""
        growing = (op for op in self._ops if (_is_sum(op) or _is_product(op)) and self._is_lacked(op.result))
        return [op for op in growing if not self.is_small(op.result) and not self.needs_limbs(op)]


def _reads(op: Op, x: Value) -> bool:
    """Whether `op` takes `x` as data, and not only as a position."""
    return any(not ops.DEFINITIONS[op.name].is_position(index) for index in x.users[op])


def _escapes(x: Value) -> bool:
    """Whether the integer `x` is returned, stored, multiplied or made a float."""
    return any(not op.traits.pure or _is_product(op) or (_reads(op, x) and op.result.dtype.is_float) for op in x.users)


def _stated_reach(x: Value, ranges: Ranges) -> int:
    """How far from 0 the user has said that the input `x` may be. A side that was left open says nothing."""
    return max((abs(end) for end in ranges[x] if end not in x.dtype.limits), default=0)


def _overlap(a: Range, b: Range) -> Range:
    return Range(max(a.low, b.low), min(a.high, b.high))
