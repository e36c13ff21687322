"""Division and bit operations. MIL rounds quotients down, and has bits only as booleans."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil.build_elementwise import binary, float_divide, unary
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.respelling import BIT_VALUES, unless_zero
from irt.ir import BOOL, I32, Op, Value
from irt.toolkit.integers import emulate_bitcast

_ZERO_FILLING = ("shift_left", "shift_right_logical")


def _rounds_down(op: Op, mil: Writer) -> bool:
    x, y = op.operands
    return bool(mil.ranges[x].low >= 0 and mil.ranges[y].low > 0)


@builds(ops.divide)
def divide(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    if not x.dtype.is_integer:
        return float_divide(op, mil)
    if _rounds_down(op, mil):
        return ops.floor_divide(x, y)
    zero, y = unless_zero(y, mil.ranges)
    floor = ops.floor_divide(x, y)
    return ops.where(zero, -1, floor + ops.cast(ops.less(floor, 0) & ops.not_equal(floor * y, x), x.dtype))


@builds(ops.fmod)
def fmod(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    if x.dtype.is_float:
        return ops.mod(ops.abs(x), ops.abs(y)) * ops.sign(x)
    return ops.mod(x, y) if _rounds_down(op, mil) else x - x / y * y


@builds(ops.power)
def power(op: Op, mil: Writer) -> Value:
    """Core ML leaves negative powers of integers undefined."""
    x, y = op.operands
    if not x.dtype.is_integer or mil.ranges[y].low >= 0:
        return binary(op, mil)
    inverted = ops.less(y, 0)
    result = mil("pow", op, x=x, y=ops.where(inverted, ops.mod(y, 2), y))
    return ops.where(inverted & ops.not_equal(ops.abs(x), 1), 0, result)


def _bits(x: Value, count: int) -> Value:
    """The lowest `count` bits, along a new last axis."""
    x = ops.expand_dims(x, -1)
    bits = ops.mod(ops.floor_divide(x, ops.constant(BIT_VALUES[: min(count, 31)])), 2)
    return bits if count < 32 else ops.concat(bits, ops.cast(ops.less(x, 0), I32), axis=-1)


def _are_disjoint(x: Value, y: Value) -> bool:
    """Whether two shifts leave no bit in common, as the halves of a rotation do."""
    counts = {op.name: op.operands[1].scalar for value in (x, y) if (op := value.producer(*_ZERO_FILLING))}
    return len(counts) == 2 and None not in counts.values() and sum(counts.values()) >= 32


@builds(ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor)
def bitwise(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    if x.dtype is BOOL:
        return binary(op, mil)
    if op.name != "bitwise_and" and _are_disjoint(x, y):
        return x + y
    if op.name != "bitwise_and":
        return x + y - (x & y) * (2 if op.name == "bitwise_xor" else 1)
    if (mask := y.scalar) is not None and 0 <= mask < I32.limits[1] and not mask & (mask + 1):
        return ops.mod(x, y + 1)
    count = min(max(found.high.bit_length(), 1) if found.low >= 0 else 32 for found in (mil.ranges[x], mil.ranges[y]))
    both = _bits(x, count) * _bits(y, count) * ops.constant(BIT_VALUES[:count])
    return ops.squeeze(ops.reduce_sum(both, -1), -1)


@builds(ops.bitwise_not)
def bitwise_not(op: Op, mil: Writer) -> Value:
    (x,) = op.operands
    return unary(op, mil) if x.dtype is BOOL else -1 - x


@builds(ops.bitcast)
def bitcast(op: Op, mil: Writer) -> Value:
    (x,), dtype = op.operands, op.result.dtype
    return ops.cast(emulate_bitcast(x, x.dtype, dtype, mil.ranges), dtype)
