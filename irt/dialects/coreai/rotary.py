"""Finding a rotary embedding that pairs each element of a vector's first half with one of its second."""

from __future__ import annotations

import numpy as np

from irt import ops
from irt.dialects.coreai.composites import Composite
from irt.errors import require
from irt.ir import Value

ROPE = Composite("rope", {"input": 0, "cos": 1, "sin": 2}, {"scale": 1.0, "base": 1e4, "interleaved": False})
"""The tables are operands, so the scale and the base go unused. They are Apple's defaults."""


def halves(x: Value) -> tuple[Value, Value]:
    width = int(x.shape[-1])
    return ops.slice_axis(x, -1, 0, width // 2), ops.slice_axis(x, -1, width // 2, width)


def rotated_halves(first: Value, second: Value, cos: Value, sin: Value, axis: int) -> Value:
    return ops.concat(first * cos - second * sin, second * cos + first * sin, axis=axis)


def rotated(x: Value, cos: Value, sin: Value) -> Value:
    """What the composite computes. The tables have half the width of `x`."""
    return rotated_halves(*halves(x), cos, sin, -1)


def joined(first: Value, second: Value, axis: int) -> Value:
    """The floats of which `first` and `second` are the halves, along their last axis."""
    require(first.dtype.is_float and axis == first.rank - 1 >= 2, "Core AI rotates the last of at least three axes")
    x = cut.operands[0] if (cut := first.producer("slice")) else first
    are_halves = x.shape[-1] == 2 * first.shape[-1] and all(
        given.op and half.op and (given.op.operands[:1], given.op.attrs) == (half.op.operands, half.op.attrs)
        for given, half in zip((first, second), halves(x))
    )
    require(are_halves, "its operands are no halves of one value")
    return x


def repeats_its_half(table: Value) -> bool:
    """Whether the two halves of the last axis are shown to be equal, as transformers makes them."""
    if not (op := table.op):
        return False
    if ops.is_known(table):
        first, second = np.split(ops.known_weight(table).array(), 2, -1)
        return np.array_equal(first, second)
    if op.name == "concat" and op.attrs["axis"] == table.rank - 1:
        return len(op.operands) == 2 and op.operands[0] is op.operands[1]
    if op.name == "reshape":
        return op.operands[0].shape[-1:] == table.shape[-1:] and repeats_its_half(op.operands[0])
    if not (op.traits.vocabulary and (op.traits.elementwise or op.traits.movement)):
        return False
    signature = ops.signature(op)
    factor = signature.results[op.results.index(table)][-1]
    return factor not in signature.kinds and all(
        x.shape[labels.index(factor)] == 1 or (labels[-1] == factor and repeats_its_half(x))
        for x, labels in zip(op.operands, signature.operands)
        if factor in labels
    )
