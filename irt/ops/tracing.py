"""The decomposition of a fused op on given types, and the facts that follow from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from irt.errors import require
from irt.ir import DEFINITIONS, Block, Op, Traits, Value, attribute_key, sizes_in
from irt.ops.parameters import ResultShape
from irt.ops.signatures import AxisKind, AxisSignature, Factor, Labels, signature
from irt.shapes import Dim, estimate

_Place: TypeAlias = tuple[Value, int]
"""An axis of a value."""


class Traced:
    """It is shared among all ops of one definition, types and attributes: clone the block to change it."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.steps = [op for op in block if not op.is_terminator]
        self._work = [op for op in self.steps if op.name != "constant"]
        self._meanings: dict[Hashable, Hashable] = {}

    @property
    def is_elementwise(self) -> bool:
        """Whether the steps are elementwise. That they are so at any shape is for the caller to show."""
        scalars = all(op.result.rank == 0 for op in self.steps if op.name == "constant")
        return scalars and len(self.block.results) == 1 and all(op.traits.elementwise for op in self._work)

    def traits(self, declared: Traits) -> Traits:
        """`declared`, and what holds because it does of the steps."""

        def rises(op: Op) -> bool:
            return op.traits.rising and op.traits.elementwise and all(x.scalar is not None for x in op.operands[1:])

        nested = [op for step in self._work for op in step.walk()]
        return replace(
            declared,
            contraction=declared.contraction or any(op.traits.contraction for op in nested),
            keeps_low_bits=declared.keeps_low_bits or all(op.traits.keeps_low_bits for op in self._work),
            rising=declared.rising or all(map(rises, self._work)),
            selects=declared.selects or all(op.traits.selects for op in self._work),
        )

    def formula(self) -> Hashable:
        """Equal for decompositions that take the same steps, whatever their shapes."""
        numbers = {x: number for number, x in enumerate([*self.block.arguments, *(op.result for op in self.steps)])}
        steps = ((op.name, attribute_key(op.attrs), *map(numbers.get, op.operands)) for op in self.steps)
        return *steps, *map(numbers.get, self.block.results)

    @cached_property
    def _factors(self) -> _Factors:
        return _Factors(self.block)

    @cached_property
    def signature(self) -> AxisSignature:
        factors, block = self._factors, self.block
        operands, results = (tuple(map(factors.labels, values)) for values in (block.arguments, block.results))
        kinds = {}
        for factor in {factor for labels in operands + results for factor in labels} & factors.kinds.keys():
            sizes = [x.shape[axis] for x, own in zip(block.results, results) for axis in _axes_of(factor, own)]
            survives = factors.kinds[factor] is AxisKind.REDUCED and any(size != 1 for size in sizes)
            kinds[factor] = AxisKind.SCANNED if survives else factors.kinds[factor]
        return AxisSignature(operands, results, kinds)

    @cached_property
    def largest(self) -> int:
        """About how many elements the largest result of a step has."""
        return max((estimate(x.size) for op in self._work for x in op.results), default=0)

    @cached_property
    def separable(self) -> list[Factor]:
        """The factors along which the block itself can run on a part of its operands, the outermost first.

        A product with a weight is left whole, since each part would read all of the weight again.
        """
        products = sum(op.traits.contraction for op in self._work)
        if products == 1 or any(op.regions for op in self._work):
            return []
        # On a part, a symbolic size would have two values in one run.
        sized = (zip(self._factors.labels(x), sizes_in(x.type)) for x in self.block.arguments)
        stated = {factor for pairs in sized for factor, size in pairs if not isinstance(size, int)}
        for op in self._work:
            if _states_sizes(op):
                stated.update(self._factors.labels(op.result))
        shared = [
            factor for factor in self.signature.results[0] if all(factor in each for each in self.signature.results)
        ]
        return [factor for factor in shared if factor not in self.signature.kinds and factor not in stated]

    def meaning(self, names: Mapping[Factor, Hashable]) -> Hashable:
        """What is computed, in terms of `names` for the factors of the signature, and free of any layout.

        A decomposition is Python, which may look at ranks and sizes. So the op is known to mean the same on other
        axes only once its meaning there is found to be equal.
        """
        if (key := frozenset(names.items())) not in self._meanings:
            self._meanings[key] = self._meaning(dict(names))
        return self._meanings[key]

    def _meaning(self, names: dict[Factor, Hashable]) -> Hashable:
        factors = self._factors
        require(not factors.repeated, "it sets an axis against itself")
        numbers: dict[Value, Hashable] = {x: number for number, x in enumerate(self.block.arguments)}
        steps: list[Hashable] = []
        for op in self.steps:
            own = signature(op)
            if op.traits.movement and len(op.operands) == 1 and not own.kinds:
                numbers[op.result] = numbers[op.operands[0]]
                continue
            local = {
                label: names.setdefault(factor, ("inner", len(steps), axis))
                for x, labels in zip((*op.operands, *op.results), own.operands + own.results)
                for axis, (label, factor) in enumerate(zip(labels, factors.labels(x)))
                if label in own.kinds
            }
            steps.append((op.name, _step_meaning(op, own, local), *[numbers[x] for x in op.operands]))
            numbers.update({x: (len(steps), i) for i, x in enumerate(op.results)})
        return *steps, *[numbers[x] for x in self.block.results]


def _states_sizes(op: Op) -> bool:
    """Whether the attributes of `op`, or those of a step in it, hold sizes of its result."""
    definition = DEFINITIONS[op.name]
    if definition.kernel is None:
        return any(map(_states_sizes, definition.traced(op).steps))
    return bool(definition.per_axis_attributes) or ResultShape in definition.attribute_types.values()


def _axes_of(factor: Factor, labels: Labels) -> list[int]:
    return [axis for axis, label in enumerate(labels) if label == factor]


def _step_meaning(op: Op, own: AxisSignature, names: Mapping[Factor, Hashable]) -> Hashable:
    """What one step does along its factors that are not kept, which `names` names, and its other attributes."""
    definition = DEFINITIONS[op.name]
    if definition.axes is None and not op.traits.elementwise:
        nested: Traced = definition.traced(op)
        return nested.meaning(names)
    require(not op.regions, "it holds control flow")
    tensors: list[Hashable] = []
    for x, labels in zip((*op.operands, *op.results), own.operands + own.results):
        sizes: dict[Hashable, Dim] = defaultdict(lambda: 1)
        for label, size in zip(labels, x.shape):
            if label in names:
                sizes[names[label], own.kinds[label]] *= size
        # The order of the axes matters to a reshape and to a constant, and to nothing else.
        tensors.append(tuple(sizes.items()) if op.name in ("reshape", "constant") else frozenset(sizes.items()))
    plain, per_axis = definition.attributes_by_axis(op)
    by_name = ((names[own.operands[0][axis]], entries) for axis, entries in per_axis.items())
    return attribute_key(plain), frozenset(by_name), *tensors


class _Factors:
    """Joins the axes of a block's values that its ops' signatures give one label."""

    def __init__(self, block: Block) -> None:
        self._parents: dict[_Place, _Place] = {}
        self._broadcast: dict[_Place, _Place] = {}
        """For an axis of size 1, the first longer axis that it serves."""
        marks: list[tuple[_Place, AxisKind]] = []
        for op in block:
            if not op.is_terminator:
                marks += self._join_axes(op)
        self.kinds: dict[Factor, AxisKind] = {}
        for place, kind in marks:
            self._mark(self._root(place), kind)
        self.repeated = False
        """Whether a value has two long axes of one factor, as `x + x.T` has."""
        for x in (*block.arguments, *(result for op in block for result in op.results)):
            long = [factor for factor, size in zip(self.labels(x), sizes_in(x.type)) if size != 1]
            for factor in {factor for factor in long if long.count(factor) > 1}:
                self.repeated = True
                self._mark(factor, AxisKind.SCANNED)

    def _mark(self, factor: Factor, kind: AxisKind) -> None:
        self.kinds[factor] = max(kind, self.kinds.get(factor, kind))

    def _join_axes(self, op: Op) -> list[tuple[_Place, AxisKind]]:
        own = signature(op)
        places: dict[Factor, list[_Place]] = defaultdict(list)
        for x, labels in zip((*op.operands, *op.results), own.operands + own.results):
            for axis, label in enumerate(labels):
                places[label].append((x, axis))
        for label, members in places.items():
            long = [(x, axis) for x, axis in members if sizes_in(x.type)[axis] != 1]
            joined = long if long and label not in own.kinds else members
            for place in members:
                if place in joined:
                    self._parents[self._root(place)] = self._root(joined[0])
                else:
                    self._broadcast.setdefault(place, joined[0])
        captured = [(x, axis) for x in op.inputs()[len(op.operands) :] for axis in range(len(sizes_in(x.type)))]
        marks = [(places[label][0], kind) for label, kind in own.kinds.items() if label in places]
        return marks + [(place, AxisKind.INDEXED) for place in captured]

    def _root(self, place: _Place) -> _Place:
        while (parent := self._parents.get(place, place)) != place:
            place = parent
        return place

    @cached_property
    def _served(self) -> dict[_Place, _Place]:
        return {self._root(unit): self._root(long) for unit, long in reversed(self._broadcast.items())}

    def labels(self, x: Value) -> Labels:
        roots = (self._root((x, axis)) for axis in range(len(sizes_in(x.type))))
        return tuple([root if root in self.kinds else self._served.get(root, root) for root in roots])
