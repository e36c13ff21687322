"""What the driver makes sure of before it accepts a replacement."""

from __future__ import annotations

import itertools

from irt.errors import RuleError
from irt.ir import Module, Op, Replacement, StateType, Value, floating_ops, replacement_parts, spell_type


class Order:
    """Ops are numbered once. Where rewrites have left the numbers in doubt, the block itself is walked."""

    def __init__(self, module: Module) -> None:
        self._numbers = dict(zip(module.ops(), itertools.count()))
        regions = (region for op in (*module.body, *self._numbers) for region in op.regions)
        self._blocks = {argument: region for region in regions for argument in region.arguments}

    def inherit(self, placed: list[Op], replaced: Op) -> None:
        if (number := self._numbers.get(replaced)) is not None:
            self._numbers.update(dict.fromkeys(placed, number))

    def is_visible(self, value: Value, at: Op) -> bool:
        """Whether `value`, unless it floats, is there before `at` runs, in a block around it."""
        source = value.op
        if (block := source.block if source else self._blocks.get(value)) is None:
            return True
        while at.block is not block:
            if at.block is None or at.block.owner is None:
                return False
            at = at.block.owner
        if source is None:
            return True
        if source in self._numbers and self._numbers[source] < self._numbers.get(at, -1):
            return True
        while (source := source.next) is not None:
            if source is at:
                return True
        return False


def verified(op: Op, replacement: Replacement, rule: str, order: Order) -> tuple[list[Value], list[Op | None]]:
    """The `replacement_parts`, or an error that blames `rule` if they cannot take the place of `op`."""

    def fault(cause: str) -> RuleError:
        return RuleError(f"rule '{rule}' {cause}", op.location)

    items = replacement if isinstance(replacement, list | tuple) else [replacement]
    if not all(type(item) in (Value, Op) for item in items):
        raise fault(f"returned {replacement!r}, which is not a value")
    values, roots = replacement_parts(replacement)
    if len(values) != len(op.results) or not all(new.type == old.type for new, old in zip(values, op.results)):
        old, new = (", ".join(spell_type(value.type) for value in each) for each in (op.results, values))
        raise fault(f"would replace {op.name} of type {old} by {new}")
    if values and values == op.results:
        return values, roots
    new_ops = floating_ops(roots)
    if any(each.traits.vocabulary and isinstance(x.type, StateType) for each in (op, *new_ops) for x in each.operands):
        raise fault("would move a read or write of state")
    for value in (*values, *[value for new_op in new_ops for value in new_op.inputs()]):
        if value.op is op:
            raise fault(f"would compute {op.name} from its own result")
        if not order.is_visible(value, op):
            raise fault(f"would compute {op.name} from a value that is defined after it, or out of its reach")
    return values, roots
