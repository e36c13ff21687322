"""Keeping the time of an interpreted loop in proportion to its turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irt.ir import Array, Op, symbolic_sizes
from irt.ops.indexing import update_in_place


class LoopShortcuts:
    """Evaluates the ops of one run of a `while_loop` as `evaluate` does, but for two savings after the first turn.

    What is the same in each turn is kept, and an output that the loop fills row by row is not copied for each row.
    """

    def __init__(self, loop: Op, evaluate: Callable[[Op, Sequence[Array]], list[Array]]) -> None:
        self._evaluate = evaluate
        self._invariant: set[Op] = set()
        for region in loop.regions:
            varying = set(region.arguments)
            for op in region:
                if op.traits.pure and varying.isdisjoint(op.operands) and not symbolic_sizes(op.attrs.values()):
                    self._invariant.add(op)
                else:
                    varying.update(op.results)
        self._filling = {x.op for position, x in enumerate(loop.regions[1].results) if _is_filled(loop, position)}
        self._kept: dict[Op, list[Array]] = {}

    def __call__(self, op: Op, arrays: Sequence[Array]) -> list[Array]:
        if (kept := self._kept.get(op)) is not None:
            if op in self._invariant:
                return kept
            if arrays[0] is kept[0] and arrays[0].dtype == arrays[1].dtype:
                return [update_in_place(*arrays)]
        results = self._evaluate(op, arrays)
        if op in self._filling or (op in self._invariant and not _is_large_weight(op)):
            self._kept[op] = results
        return results


def _is_large_weight(op: Op) -> bool:
    """These are not kept, so that only one is in memory at a time."""
    return any(x.weight is not None and not x.weight.is_small and x.weight.splat is None for x in op.results)


def _is_filled(loop: Op, position: int) -> bool:
    """Whether the state at `position` is read by nothing but the update that makes its next value."""
    condition, body = loop.regions
    old, new = body.arguments[position], body.results[position]
    if not (update := new.producer("dynamic_update_slice")) or condition.arguments[position].users:
        return False
    is_passed_on = list(new.users) == [body.last] and body.results.count(new) == 1
    return is_passed_on and list(old.users) == [update] and update.operands[0] is old
