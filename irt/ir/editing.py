"""The edits that every rewrite comes down to."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from irt.ir.attributes import attribute_key
from irt.ir.graph import Block, Op, Value
from irt.location import UNKNOWN_LOCATION

Replacement: TypeAlias = Value | Op | Sequence[Value | Op]
"""What takes an op's place: a value for each result. An op stands for its results, and is placed even with none."""


def replacement_parts(replacement: Replacement) -> tuple[list[Value], list[Op | None]]:
    """The values of a replacement, and the ops that give them."""
    if isinstance(replacement, Value):
        return [replacement], [replacement.op]
    items = [replacement] if isinstance(replacement, Op) else replacement
    values = [value for item in items for value in (item.results if isinstance(item, Op) else [item])]
    return values, [item if isinstance(item, Op) else item.op for item in items]


def substitute(op: Op, values: Sequence[Value], roots: Iterable[Op | None]) -> list[Op]:
    """Put `values` in the place of `op`, erase what that leaves dead, and return the ops that were newly placed.

    They take the location of `op`, the names of its results, and the hints of the ops that they replace.
    """
    assert op.block is not None
    pairs = list(zip(op.results, values))
    for old, new in pairs:
        if old.name and new.name is None and new.op and new.op.block is None:
            new.name = old.name
    placed = op.block.place(roots, before=op)
    for old, new in pairs:
        old.replace_uses(new)
    inputs, hints = op.inputs(), op.hints
    op.erase()
    for gone in erase_dead(inputs):
        hints = hints or gone.hints
    for outer in placed:
        for new_op in outer.walk() if outer.regions else (outer,):
            if new_op.location is UNKNOWN_LOCATION:
                new_op.location = op.location
            new_op.hints = new_op.hints or hints
    return placed


def erase_dead(values: Iterable[Value]) -> list[Op]:
    """Erase the producers of `values` that nothing needs, then theirs in turn, and return them."""
    erased, pending = [], list(values)
    while pending:
        value = pending.pop()
        if not value.users and (op := value.op) and op.block and op.is_dead:
            pending += op.inputs()
            op.erase()
            erased.append(op)
    return erased


def equal_ops(
    block: Block, eligible: Callable[[Op], bool], outer: dict[Hashable, Op] | None = None
) -> Iterator[tuple[Op, Op]]:
    """Each `eligible` op that repeats an earlier one, with that one. The caller may replace it on the way."""
    seen = {} if outer is None else outer
    added = []
    for op in block:
        if op.regions and op.has_open_regions:
            for region in op.regions:
                yield from equal_ops(region, eligible, None if op.traits.isolated else seen)
        elif op.results and eligible(op):
            attrs = attribute_key(op.attrs) if op.attrs else None
            hints = attribute_key(dict(op.hints)) if op.hints else None
            operands = frozenset(op.operands) if op.traits.commutative else tuple(op.operands)
            regions = _regions_key(op) if op.regions else None
            key = op.name, operands, attrs, hints, regions, *[x.type for x in op.results]
            if (earlier := seen.get(key)) is not None and earlier.block:
                yield op, earlier
            else:
                seen[key] = op
                added.append(key)
    for key in added:
        seen.pop(key, None)


def _regions_key(op: Op) -> Hashable:
    """A stand-in that is equal for ops whose regions hold the same ops on the same outer values."""
    numbers: dict[Value, int] = {}
    key = []
    for step in op.walk():
        defined = [*step.results, *(argument for region in step.regions for argument in region.arguments)]
        numbers.update(zip(defined, itertools.count(len(numbers))))
        operands = tuple([numbers.get(operand, operand) for operand in step.operands])
        key.append((step.name, operands, attribute_key(step.attrs), *[value.type for value in defined]))
    return tuple(key)
