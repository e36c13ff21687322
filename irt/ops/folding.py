"""Constant folding of any size, done lazily."""

from __future__ import annotations

from collections.abc import Sequence

from irt.ir import Array, ArrayWeight, DerivedWeight, Op, Value, Weight, attribute_key
from irt.ops.definition import evaluate

_EAGER_ELEMENTS = 1 << 16
_MAX_PENDING_STEPS = 16
"""A longer recipe is computed at once: a deferred one is computed again for each weight that is derived from it."""


def is_known(value: Value) -> bool:
    """Whether `known_weight` can give the elements of `value`."""
    if (op := value.producer("broadcast_to", "arange")) is not None:
        return all(map(is_known, op.operands))
    return (weight := value.weight) is not None and weight.known


def known_weight(value: Value) -> Weight:
    """The elements of a constant, or of a formula of constants."""
    assert value.op is not None
    return value.weight or folded(value.op)


def folded(op: Op) -> Weight:
    """The result of an op whose operands are known. A large one is computed only when its elements are asked for."""
    return settled(derived(op, [known_weight(operand) for operand in op.operands]))


def derived(op: Op, sources: Sequence[Weight]) -> Weight:
    """The recipe for the result of `op` on operands that hold `sources`."""
    # A stand-in, so that the recipe does not keep the graph alive or change with it.
    step = Op(op.name, [Value(source.type) for source in sources], [op.result.type], op.attrs, traits=op.traits)

    def compute(*arrays: Array) -> Array:
        return evaluate(step, arrays)[0]

    weight = DerivedWeight(op.result.tensor, compute, sources, (op.name, attribute_key(op.attrs)))
    return _computed(weight) if weight.steps > _MAX_PENDING_STEPS else weight


def settled(weight: Weight) -> Weight:
    """`weight`, computed now if it is so small that a recipe would cost more than it saves."""
    return _computed(weight) if weight.type.size <= _EAGER_ELEMENTS else weight


def _computed(weight: Weight) -> Weight:
    # A copy, so that a few elements do not keep the whole of what they are a view of.
    values = weight.array()
    return ArrayWeight(values.copy() if any(values.strides) else values, weight.type.dtype)
