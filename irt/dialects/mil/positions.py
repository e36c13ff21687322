"""Arithmetic on sizes and positions, which MIL passes as tensors and so may know only at run time."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.errors import require
from irt.ir import DYNAMIC, I32, SMALL, Value
from irt.ops import Size
from irt.shapes import Dim, Shape, at_most, dims


def with_declared(computed: Sequence[Size], declared: Shape) -> list[Size]:
    """`computed`, with each size that only the op's own type tells."""
    require(len(computed) == len(declared), f"its result is declared with rank {len(declared)}, not {len(computed)}")
    return [size if known == DYNAMIC or isinstance(size, int) else known for size, known in zip(computed, declared)]


def are_numbers(*items: Size) -> bool:
    return all(isinstance(item, int) for item in items)


def is_length(size: Size) -> bool:
    """Whether `size` is shown not to be negative."""
    return not isinstance(size, Value) and at_most(0, size)


def quotient(a: Size, b: Size) -> Size:
    """`a // b`."""
    if isinstance(a, Value) or isinstance(b, Value):
        return ops.floor_divide(ops.to_value(a), ops.to_value(b))
    return a // b


def clamped(size: Size, low: Size, high: Size) -> Size:
    if isinstance(size, Value) or isinstance(low, Value) or isinstance(high, Value):
        return ops.minimum(ops.maximum(ops.to_value(size), low), high)
    return dims.minimum(dims.maximum(size, low), high)


def from_end(position: Size, length: Dim) -> Size:
    """`position`, where a negative one counts back from `length`."""
    if is_length(position):
        return position
    if not isinstance(position, Value) and at_most(position, -1):
        return position + length
    value = ops.to_value(position)
    return ops.where(ops.less(value, 0), value + length, value)


def positions(x: Value, axis: int) -> Value:
    """0, 1, ... along `axis`, to broadcast against `x`."""
    return ops.along(counting(x.shape[axis]), axis, x.rank)


def counting(length: Size) -> Value:
    """0, 1, ..., `length` - 1."""
    length = ops.to_dim(length)
    return ops.constant(range(length), I32) if isinstance(length, int) and length <= SMALL else ops.arange(length, I32)
