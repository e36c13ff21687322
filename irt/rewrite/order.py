"""Whether a value is there to be read at an op."""

from __future__ import annotations

import itertools

from irt.ir import Module, Op, Value


class Order:
    """Ops are numbered once. Where rewrites have left the numbers in doubt, the block itself is walked."""

    def __init__(self, module: Module) -> None:
        self._numbers = dict(zip(module.ops(), itertools.count()))

    def inherit(self, placed: list[Op], replaced: Op) -> None:
        if (number := self._numbers.get(replaced)) is not None:
            self._numbers.update(dict.fromkeys(placed, number))

    def is_visible(self, value: Value, at: Op) -> bool:
        """Whether the placed op that gives `value`, if there is one, runs before `at`, in a block around it."""
        source: Op | None = value.op
        if source is None or source.block is None:
            return True
        while at.block is not source.block:
            if at.block is None or at.block.owner is None:
                return False
            at = at.block.owner
        if source in self._numbers and self._numbers[source] < self._numbers.get(at, -1):
            return True
        while (source := source.next) is not None:
            if source is at:
                return True
        return False
