"""The sizes of its inputs at which a function runs, going by the type rules of its ops."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable

from irt import ops
from irt.errors import Decline, InvalidOp
from irt.ir import Function, Op, TensorType, Value, attribute_key, map_sizes, sizes_in
from irt.shapes import Assignment, Variable, all_fixed, ordered_variables, variables_of

_LONGEST = 1 << 24
_LONGEST_PERIOD = 4096
"""How far beyond the least size that leaves nothing empty one is sought that every reshape divides."""


class Runnable:
    """Asks of a viewed function. Ops that differ only in their operands' values are looked at once."""

    def __init__(self, function: Function) -> None:
        shapes = [sizes_in(x.type) for x in function.inputs]
        self.variables = ordered_variables(size for shape in shapes for size in shape)
        found = set(self.variables)
        distinct: dict[object, Op] = {}
        for op in function.body.walk(opaque=False):
            sizes = [*op.sizes(), *(size for x in op.operands for size in sizes_in(x.type))]
            shapes += [sizes_in(x.type) for x in op.results]
            if op.traits.vocabulary and op.traits.pure and not all_fixed(sizes) and variables_of(sizes) <= found:
                distinct.setdefault((op.name, attribute_key(op.attrs), *(x.type for x in op.operands)), op)
        self._ops = list(distinct.values())
        self._shapes = {shape for shape in shapes if not all_fixed(shape) and variables_of(shape) <= found}
        self._sizes = {size for shape in self._shapes for size in shape if not isinstance(size, int)}

    def runs_at(self, sizes: Assignment) -> bool:
        """Whether no tensor is empty and the operands of each op fit together."""
        if not self._has_elements(sizes):
            return False
        if unfit := next((op for op in self._ops if not _fits(op, sizes)), None):
            self._ops.sort(key=lambda op: op is not unfit)  # It is the likeliest to fail next time.
        return unfit is None

    def largest_tensor(self, sizes: Assignment) -> int:
        return max((int(math.prod(map(sizes.resolve, shape))) for shape in self._shapes), default=0)

    def least(self, groups: Iterable[list[Variable]]) -> Assignment | None:
        """Sizes at which the function runs, none of which can be less; None if none were found.

        The variables of each of `groups` stay equal, as far as their bounds allow.
        """
        sizes = self._least_together(Assignment(), self.variables)
        for group in groups:
            sizes = sizes and (self._least_together(sizes, group) or sizes)
        return sizes

    def _least_together(self, others: Assignment, variables: Iterable[Variable]) -> Assignment | None:
        def at(size: int) -> Assignment:
            return Assignment(others | {each: each.nearest(size) for each in variables})

        first = 1 + bisect_left(range(1, _LONGEST), True, key=lambda size: self._has_elements(at(size)))
        first = 1 if first == _LONGEST else first  # Some tensor shrinks as the inputs grow.
        return next(filter(self.runs_at, map(at, range(first, first + _LONGEST_PERIOD))), None)

    def _has_elements(self, sizes: Assignment) -> bool:
        return all(sizes.resolve(size) >= 1 for size in self._sizes)


def _fits(op: Op, sizes: Assignment) -> bool:
    copy = op.clone({x: Value(map_sizes(x.type, sizes.resolve)) for x in op.operands})
    copy.map_sizes(sizes.resolve)
    try:
        results = ops.rebuild_all(copy)
    except InvalidOp:
        return False
    except Decline:  # It needs more of an operand than its type.
        return True
    return all(new.type == old.type for new, old in zip(results, copy.results) if isinstance(old.type, TensorType))
