"""Constant folding of any size, done lazily."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from irt.errors import require
from irt.ir import DEFINITIONS, Array, ArrayWeight, DerivedWeight, Op, Value, Weight, attribute_key, floating_ops
from irt.ir.weights import Slicer
from irt.ops.definition import constant
from irt.ops.evaluation import evaluate
from irt.ops.shape import reshape
from irt.shapes import Ints, fixed, reshape_groups, with_size

_EAGER_ELEMENTS = 1 << 16
_MAX_PENDING_STEPS = 16
"""A longer recipe is computed at once: a deferred one is computed again for each weight that is derived from it."""


def is_known(value: Value) -> bool:
    """Whether `known_weight` can give the elements of `value`."""
    if (op := value.producer("broadcast_to", "arange")) is not None:
        return value.tensor.is_static and all(map(is_known, op.operands))
    return (weight := value.weight) is not None and weight.known


def known_weight(value: Value) -> Weight:
    """The elements of a constant, or of a formula of constants."""
    assert value.op is not None
    return value.weight or folded(value.op)


def folded(op: Op) -> Weight:
    """The result of an op whose operands are known. A large one is computed only when its elements are asked for."""
    return computed_if_small(derived(op, [known_weight(operand) for operand in op.operands]))


def derived(op: Op, sources: Sequence[Weight]) -> Weight:
    """The recipe for the result of `op` on operands that hold `sources`."""
    require(not op.sizes(), "its value depends on a size that is known only at run time")
    weight = _Folded(op, sources)
    return _computed(weight) if weight.steps > _MAX_PENDING_STEPS else weight


def reshaped_weight(weight: Weight, shape: Ints) -> Weight:
    """`weight` in another shape. However small, it stays a recipe, which shows that the bytes are the same."""
    if weight.shape == shape:
        return weight
    step = reshape(Value(weight.type), shape).op
    assert step is not None
    return _Folded(step, [weight])


def precomputed(x: Value) -> Value:
    """For a decomposition's table, which it makes of sizes and numbers alone: a constant, unless a size is symbolic."""
    steps, arrays = floating_ops([x.op]), dict[Value, Array]()
    if any(step.sizes() for step in steps):
        return x
    for step in steps:
        arrays[step.result] = evaluate(step, [arrays[operand] for operand in step.operands])[0]
    return constant(arrays[x], x.dtype)


def computed_if_small(weight: Weight) -> Weight:
    """`weight`, computed now if it is so small that a recipe would cost more than it saves."""
    return _computed(weight) if weight.size <= _EAGER_ELEMENTS else weight


def _computed(weight: Weight) -> Weight:
    # A copy, so that a few elements do not keep the whole of what they are a view of.
    values = weight.array()
    return ArrayWeight(values.copy() if any(values.strides) else values, weight.type.dtype)


class _Folded(DerivedWeight):
    def __init__(self, op: Op, sources: Sequence[Weight]) -> None:
        # A stand-in, so that the recipe does not keep the graph alive or change with it.
        step = Op(op.name, [Value(source.type) for source in sources], [op.result.type], op.attrs, traits=op.traits)
        key = op.name, attribute_key(op.attrs)
        elementwise = op.traits.elementwise and DEFINITIONS[op.name].kernel is not None
        super().__init__(op.result.tensor, lambda *arrays: evaluate(step, arrays)[0], sources, key, elementwise)
        self._op = step

    @property
    def unshaped(self) -> Weight:
        return self.sources[0].unshaped if self._op.name == "reshape" else self

    @cached_property
    def magnitude(self) -> float:
        return self.sources[0].magnitude if self._op.traits.rearranges else super().magnitude

    def slicer(self, axis: int) -> Slicer:
        through = _SLICERS.get(self._op.name)
        return (through and through(self._op, self.sources[0], axis)) or super().slicer(axis)


def _transposed(op: Op, source: Weight, axis: int) -> Slicer:
    slicer = source.slicer(op.attrs["perm"][axis])
    # Gathered first, so that transposing stays in the cache.
    return lambda start, stop: np.ascontiguousarray(slicer(start, stop)).transpose(op.attrs["perm"])


def _reshaped(op: Op, source: Weight, axis: int) -> Slicer | None:
    shape = fixed(op.result.shape)
    for old, new in reshape_groups(source.shape, shape):
        if old and new and new[0] == axis and source.shape[old[0]] % shape[axis] == 0:
            slicer, rows = source.slicer(old[0]), source.shape[old[0]] // shape[axis]
            return lambda start, stop: slicer(start * rows, stop * rows).reshape(with_size(shape, axis, stop - start))
    return None


def _sliced(op: Op, source: Weight, axis: int) -> Slicer:
    index = [slice(*bounds) for bounds in zip(op.attrs["starts"], op.attrs["stops"], op.attrs["steps"])]
    first, step, slicer = index[axis].start, index[axis].step, source.slicer(axis)
    index[axis] = slice(None, None, step)
    return lambda start, stop: slicer(first + start * step, first + (stop - 1) * step + 1)[tuple(index)]


_SLICERS: dict[str, Callable[[Op, Weight, int], Slicer | None]] = {
    "transpose": _transposed,
    "reshape": _reshaped,
    "slice": _sliced,
}
"""How a part of an op's result comes from a part of its operand."""
