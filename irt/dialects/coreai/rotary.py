"""Finding a rotary embedding that pairs each element of a vector's first half with one of its second."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from irt import ops
from irt.dialects.coreai.composites import Composite
from irt.dialects.coreai.text import COMPOSITE
from irt.errors import require
from irt.ir import Function, Value
from irt.ops import Axis
from irt.rewrite.pattern import Rewrite
from irt.rewrite.rules import Rule, rule

ROPE = Composite("rope", {"input": 0, "cos": 1, "sin": 2}, {"scale": 1.0, "base": 1e4, "interleaved": False})
"""The tables are operands, so the scale and the base go unused. They are Apple's defaults."""


def rules(invoke: Callable[[Sequence[Value], Callable[..., Value]], Value]) -> list[Rule]:
    """`invoke` is given the operands of `ROPE`, and what computes it from them."""

    def rope(first: Value, second: Value, cos: Value, sin: Value, axis: int, root: Value) -> Value:
        assert root.op is not None
        require(COMPOSITE not in Function.around(root.op).op.attrs, "it is the body of the composite")
        x = _joined(first, second, axis)
        is_plain = root.shape == x.shape and cos.shape == sin.shape and cos.shape[-1:] == first.shape[-1:]
        require(is_plain, "Core AI's tables have one angle for each pair")
        operands = x, ops.to_rank(cos, x.rank), ops.to_rank(sin, x.rank)
        return invoke(operands, lambda x, cos, sin: _rotated(*_halves(x), cos, sin, -1))

    def by_halves(x: Value, first: Value, second: Value, cos: Value, sin: Value, axis: int, root: Value) -> Value:
        require(_joined(first, second, axis) is x, "it rotates another value than it scales")
        is_shared = all(table.shape[-1:] == x.shape[-1:] and _repeats_its_half(table) for table in (cos, sin))
        require(is_shared, "the two elements of a pair are not shown to share their angle")
        return rope(first, second, _halves(cos)[0], _halves(sin)[0], axis, root)

    @rule
    def rotation_of_halves(first: Value, second: Value, cos: Value, sin: Value, axis: Axis) -> Rewrite:
        return Rewrite(_rotated(first, second, cos, sin, axis), to=rope)

    @rule
    def rotation_of_the_whole(x: Value, first: Value, second: Value, cos: Value, sin: Value, axis: Axis) -> Rewrite:
        return Rewrite(x * cos + ops.concat(-second, first, axis=axis) * sin, to=by_halves)

    return [rotation_of_halves, rotation_of_the_whole]


def _rotated(first: Value, second: Value, cos: Value, sin: Value, axis: int) -> Value:
    return ops.concat(first * cos - second * sin, second * cos + first * sin, axis=axis)


def _halves(x: Value) -> tuple[Value, Value]:
    width = int(x.shape[-1])
    return ops.slice_axis(x, -1, 0, width // 2), ops.slice_axis(x, -1, width // 2, width)


def _joined(first: Value, second: Value, axis: int) -> Value:
    """The floats of which `first` and `second` are the halves, along their last axis."""
    require(first.dtype.is_float and axis == first.rank - 1 >= 2, "Core AI rotates the last of at least three axes")
    x = cut.operands[0] if (cut := first.producer("slice")) else first
    are_halves = x.shape[-1] == 2 * first.shape[-1] and all(
        given.op and half.op and (given.op.operands[:1], given.op.attrs) == (half.op.operands, half.op.attrs)
        for given, half in zip((first, second), _halves(x))
    )
    require(are_halves, "its operands are no halves of one value")
    return x


def _repeats_its_half(table: Value) -> bool:
    """Whether the two halves of the last axis are shown to be equal, as transformers makes them."""
    if not (op := table.op):
        return False
    if ops.is_known(table):
        first, second = np.split(ops.known_weight(table).array(), 2, -1)
        return np.array_equal(first, second)
    if op.name == "concat" and op.attrs["axis"] == table.rank - 1:
        return len(op.operands) == 2 and op.operands[0] is op.operands[1]
    if op.name == "reshape":
        return op.operands[0].shape[-1:] == table.shape[-1:] and _repeats_its_half(op.operands[0])
    if not (op.traits.vocabulary and (op.traits.elementwise or op.traits.movement)):
        return False
    signature = ops.signature(op)
    factor = signature.results[op.results.index(table)][-1]
    return factor not in signature.kinds and all(
        x.shape[labels.index(factor)] == 1 or (labels[-1] == factor and _repeats_its_half(x))
        for x, labels in zip(op.operands, signature.operands)
        if factor in labels
    )
