"""The ops of a dialect form that a report lists, and what each means in the vocabulary."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from irt.dialects import view
from irt.ir import Block, Function, Location, Op, Value

Meanings = dict[Op, list[Op]]

CONTROL_FLOW = ("cond", "while_loop", "while", "case", "if", "for")


def bare_name(op: Op) -> str:
    """The op's name without its dialect."""
    return op.name.rpartition(".")[2]


def is_constant(op: Op | None) -> bool:
    """Whether the dialect op is a constant or a compressed weight."""
    return op is not None and bool(re.fullmatch(r".*\.const(ant|expr_\w+)?|constant|mil\.composite", op.name))


def listed_ops(block: Block) -> Iterator[Op]:
    """The ops that do work, in execution order. Those of a loop come once; those of a scalar body do not come."""
    for op in block:
        if op is not block.last and not is_constant(op):
            yield op
            if bare_name(op) in CONTROL_FLOW:
                for region in op.regions:
                    yield from listed_ops(region)


@dataclass(frozen=True)
class Origin(Location):
    """Stands as the location of a copied op. What replaces the copy inherits it, which leads back to the op itself."""

    op: Op

    def __str__(self) -> str:
        return str(self.op.location)


def meanings(function: Function) -> Meanings:
    """Each listed op of `function`, with the vocabulary ops that stand for it in an expanded copy."""
    copy = function.module.copy()
    twin = next(each for each in copy.functions if each.name == function.name)
    for original, op in zip(function.body.walk(), twin.body.walk()):
        op.location = Origin(original)
    view(copy, expand=True)
    found: Meanings = {op: [] for op in listed_ops(function.body)}
    for op in twin.body.walk(opaque=False):
        if op.traits.vocabulary and not op.traits.weight and isinstance(op.location, Origin):
            found.get(op.location.op, []).append(op)
    return found


def computed(op: Op) -> list[Value]:
    """The results of a dialect op, and those of its operands that are not constants."""
    return [x for x in op.operands if not is_constant(x.op)] + op.results
