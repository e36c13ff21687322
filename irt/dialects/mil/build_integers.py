"""Division and bit operations. MIL rounds quotients down, and has bits only as booleans.

Where the operands and the result of an op are integers that fp32 holds, so are the values in between.
"""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_elementwise import binary, float_divide, unary
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.respelling import BIT_VALUES, unless_zero
from irt.errors import require
from irt.ir import BOOL, I32, Function, Op, Value
from irt.toolkit.integers import emulate_bitcast

_HALF = 1 << 16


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


@builds(ops.mod)
def mod(op: Op, mil: Writer) -> Value:
    """Core ML's `mod` is documented to round its quotient down, and reported to round it towards zero."""
    x, y = op.operands
    if op.block and not Function.around(op).module.converted:
        return binary(op, mil)  # The model's author may count on either.
    if mil.ranges[x].low >= 0 and mil.ranges[y].low >= 0:
        return binary(op, mil)
    require(x.dtype.is_integer, "Core ML's mod may differ for negative numbers")
    return x - ops.floor_divide(x, unless_zero(y, mil.ranges)[1]) * y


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


def _common_bits(x: Value, y: Value, count: int, is_signed: bool = False) -> Value:
    """The lowest `count` bits of `x & y`, which are taken apart along a new last axis."""
    powers = BIT_VALUES[:count]
    bits = [ops.mod(ops.floor_divide(ops.expand_dims(each, -1), ops.constant(powers)), 2) for each in (x, y)]
    weights = ops.constant([*powers[:-1], -powers[-1]], I32) if is_signed else ops.constant(powers)
    return ops.squeeze(ops.reduce_sum(bits[0] * bits[1] * weights, -1), -1)


@builds(ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor)
def bitwise(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    if x.dtype is BOOL:
        return binary(op, mil)
    if op.name != "bitwise_and":
        both = x & y
        return x - both + (y - both if op.name == "bitwise_xor" else y)
    if (mask := y.scalar) is not None and 0 <= mask < schema.EXACT_INTEGERS and not mask & (mask + 1):
        return ops.mod(x, y + 1)
    count = min(max(found.high.bit_length(), 1) if found.low >= 0 else 32 for found in (mil.ranges[x], mil.ranges[y]))
    if 1 << count <= schema.EXACT_INTEGERS:
        return _common_bits(x, y, count)
    # The bits of a small negative number add up to it only by way of 2 ** 31.
    high = _common_bits(ops.floor_divide(x, _HALF), ops.floor_divide(y, _HALF), 16, is_signed=True)
    return high * _HALF + _common_bits(x, y, 16)


@builds(ops.bitwise_not)
def bitwise_not(op: Op, mil: Writer) -> Value:
    (x,) = op.operands
    return unary(op, mil) if x.dtype is BOOL else -1 - x


@builds(ops.bitcast)
def bitcast(op: Op, mil: Writer) -> Value:
    (x,), dtype = op.operands, op.result.dtype
    return ops.cast(emulate_bitcast(x, x.dtype, dtype, mil.ranges), dtype)
