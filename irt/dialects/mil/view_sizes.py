"""Sizes and positions, which MIL passes as tensors: a number where it is known, else an int32 scalar."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from irt import ops
from irt.errors import require
from irt.ir import DYNAMIC, I32, SMALL, Shape, Value

Size: TypeAlias = int | Value

_KEEP_POSITIVE = ("add", "multiply", "divide", "floor_divide", "cast", "reshape", "slice", "concat", "maximum")


def elements(vector: Value) -> list[Size]:
    """The integers in a tensor."""
    if weight := vector.weight:
        return [int(item) for item in weight.array().flat]
    require(vector.tensor.is_static, "its length is known only at run time")
    vector = ops.reshape(vector, [-1])
    scalars = [ops.cast(ops.reshape(ops.slice_axis(vector, 0, i, i + 1), ()), I32) for i in range(vector.size)]
    return [scalar if scalar.scalar is None else scalar.scalar for scalar in scalars]


def sizes(x: Value) -> list[Size]:
    return [ops.size_of(x, axis) if size == DYNAMIC else size for axis, size in enumerate(x.shape)]


def with_declared(computed: Sequence[Size], declared: Shape) -> list[Size]:
    """`computed`, with each size that the op's own type tells."""
    require(len(computed) == len(declared), f"its result is declared with rank {len(declared)}, not {len(computed)}")
    return [size if known == DYNAMIC or isinstance(size, int) else known for size, known in zip(computed, declared)]


def is_static(*items: Size) -> bool:
    return all(isinstance(item, int) for item in items)


def is_length(size: Size) -> bool:
    """Whether `size` is made of lengths in a way that cannot give a negative number."""
    pending, seen = [as_value(size)], set()
    while pending:
        value = pending.pop()
        if op := value.producer(*_KEEP_POSITIVE):
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)
        elif not (value.producer("size_of") or (value.weight and value.weight.array().min(initial=0) >= 0)):
            return False
    return True


def as_value(size: Size) -> Value:
    return ops.constant(size, I32) if isinstance(size, int) else size


def product(items: Sequence[Size]) -> Size:
    return math.prod(items)


def quotient(a: Size, b: Size) -> Size:
    """`a // b`."""
    return a // b if isinstance(a, int) and isinstance(b, int) else ops.floor_divide(as_value(a), as_value(b))


def clamped(size: Size, low: Size, high: Size) -> Size:
    if isinstance(size, int) and isinstance(low, int) and isinstance(high, int):
        return min(max(size, low), high)
    return ops.minimum(ops.maximum(as_value(size), low), high)


def from_end(position: Size, length: Size) -> Size:
    """`position`, where a negative one counts back from `length`."""
    if isinstance(position, int):
        return position + length if position < 0 else position
    return position if is_length(position) else ops.where(ops.less(position, 0), position + length, position)


def positions(x: Value, axis: int) -> Value:
    """0, 1, ... along `axis`, to broadcast against `x`."""
    return ops.along(counting(ops.size_of(x, axis)), axis, x.rank)


def counting(length: Size) -> Value:
    """0, 1, ..., `length` - 1."""
    length = as_value(length)
    if length.scalar is not None and length.scalar <= SMALL:
        return ops.constant(range(length.scalar), I32)
    return ops.dynamic_arange(length, I32)


def reshaped(x: Value, shape: Sequence[Size]) -> Value:
    static = [size if isinstance(size, int) else DYNAMIC for size in shape]
    return ops.reshape(x, static) if static.count(DYNAMIC) <= 1 else ops.dynamic_reshape(x, *shape)


def row_of(x: Value, position: Value) -> Value:
    """What `x` holds at the scalar `position` of its first axis."""
    if not x.tensor.is_static:
        return ops.gather(x, position)
    return ops.squeeze(ops.dynamic_slice(x, position, *[as_value(0)] * (x.rank - 1), sizes=(1, *x.shape[1:])), 0)


def with_row(x: Value, position: Value, row: Value) -> Value:
    """`x` with `row` at the scalar `position` of its first axis."""
    if x.tensor.is_static and row.tensor.is_static:
        return ops.dynamic_update_slice(x, ops.expand_dims(row, 0), position, *[as_value(0)] * row.rank)
    return ops.scatter_nd(x, ops.reshape(position, (1, 1)), ops.expand_dims(row, 0))
