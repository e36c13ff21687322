"""Constant folding of any size, done lazily."""

from __future__ import annotations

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


def is_foldable(op: Op) -> bool:
    """Whether `folded` can give the result of `op`."""
    simple = op.traits.vocabulary and op.traits.pure and len(op.results) == 1 and op.name != "constant"
    return simple and all(map(is_known, op.operands)) and op.result.tensor.is_static


def known_weight(value: Value) -> Weight:
    """The elements of a constant, or of a formula of constants."""
    assert value.op is not None
    return value.weight or folded(value.op)


def folded(op: Op) -> Weight:
    """The result of a foldable op. A large one is computed only when its elements are asked for."""
    sources = [known_weight(operand) for operand in op.operands]
    # A stand-in, so that the recipe does not keep the graph alive or change with it.
    step = Op(op.name, [Value(source.type) for source in sources], [op.result.type], op.attrs, traits=op.traits)

    def compute(*arrays: Array) -> Array:
        return evaluate(step, arrays)[0]

    weight = DerivedWeight(op.result.tensor, compute, sources, (op.name, attribute_key(op.attrs)))
    cheap = all(each.type.size <= _EAGER_ELEMENTS for each in (weight, *sources))
    return ArrayWeight(weight.array(), weight.type.dtype) if cheap or _steps(weight) > _MAX_PENDING_STEPS else weight


def _steps(weight: Weight) -> int:
    return 1 + sum(map(_steps, weight.sources)) if isinstance(weight, DerivedWeight) else 0
