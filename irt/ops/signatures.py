"""Axis signatures: how the axes of an op's operands lead to those of its results, as the letters of an einsum do."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from irt.ir import DEFINITIONS, Op, Value, sizes_in

Factor: TypeAlias = Hashable
"""A label that the axes share which run along one another."""
Labels: TypeAlias = tuple[Factor, ...]


class AxisKind(enum.IntEnum):
    """What an op does along a factor, from the least mixing to the most."""

    KEPT = 0
    """Each position is worked by itself and in the same way. An operand with one position, or none, serves them all."""
    REDUCED = 1
    """All positions are combined into one: the results lack the axis, or have size 1 there."""
    SCANNED = 2
    """The size stays, but a position may depend on any other, or on where it is."""
    WINDOWED = 3
    """Positions are read at places that the attributes fix, and the size may change."""
    INDEXED = 4
    """Positions are read or written at places that are known only at run time."""


@dataclass(frozen=True)
class AxisSignature:
    """A factor for each axis of an op's operands and results, and the `AxisKind` of each factor."""

    operands: tuple[Labels, ...]
    """The factor of each axis of each operand."""
    results: tuple[Labels, ...]
    kinds: Mapping[Factor, AxisKind] = field(default_factory=dict)
    """Those of the factors that are not kept."""

    def kind(self, factor: Factor) -> AxisKind:
        return self.kinds.get(factor, AxisKind.KEPT)

    @property
    def is_aligned(self) -> bool:
        """Whether the first operand has the axes of the results, in their order."""
        return bool(self.operands) and all(labels == self.operands[0] for labels in self.results)

    def axes(self, *kinds: AxisKind, operand: int = 0) -> tuple[int, ...]:
        """The axes of an operand that are of one of `kinds`."""
        return tuple([axis for axis, factor in enumerate(self.operands[operand]) if self.kind(factor) in kinds])

    @property
    def mixed_axes(self) -> tuple[int, ...]:
        """The axes of the first operand that are not kept."""
        return tuple([axis for axis, factor in enumerate(self.operands[0]) if factor in self.kinds])


SignatureRule: TypeAlias = Callable[[Op], AxisSignature]


def signature_of(
    operands: Iterable[Iterable[Factor]], result: Iterable[Factor], **kinds: Iterable[Factor]
) -> AxisSignature:
    """The signature of an op with one result, as in `signature_of(["mk", "kn"], "mn", reduced="k")`."""
    by_factor = {factor: AxisKind[name.upper()] for name, factors in kinds.items() for factor in factors}
    return AxisSignature(tuple(map(tuple, operands)), (tuple(result),), by_factor)


def broadcasting(op: Op) -> AxisSignature:
    """Every axis is kept, and the operands line up with the result from the right."""
    rank = op.result.rank
    return signature_of([range(rank - x.rank, rank) for x in op.operands], range(rank))


def along_axes(kind: AxisKind) -> SignatureRule:
    """For an op that works along the axes that its attributes name, or on which they are not idle."""

    def rule(op: Op) -> AxisSignature:
        kept = broadcasting(op)
        return AxisSignature(kept.operands, kept.results, dict.fromkeys(DEFINITIONS[op.name].worked_axes(op), kind))

    return rule


def unrelated(op: Op) -> AxisSignature:
    """What holds of any op: nothing is known of any axis."""

    def labels(side: str, values: list[Value]) -> tuple[Labels, ...]:
        shapes = (sizes_in(x.type) for x in values)
        return tuple([tuple([(side, i, axis) for axis in range(len(shape))]) for i, shape in enumerate(shapes)])

    operands, results = labels("operand", op.operands), labels("result", op.results)
    return AxisSignature(operands, results, {factor: AxisKind.INDEXED for own in operands + results for factor in own})


def signature(op: Op) -> AxisSignature:
    """The axis signature of any op. A fused op's follows from its decomposition."""
    if not op.traits.vocabulary:
        return unrelated(op)
    if op.traits.elementwise:
        return broadcasting(op)
    definition = DEFINITIONS[op.name]
    found: AxisSignature = definition.axes(op) if definition.axes else definition.traced(op).signature
    return found
