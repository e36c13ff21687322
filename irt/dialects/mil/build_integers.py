"""Division and bit operations. MIL rounds quotients down, and has bits only as booleans."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.dialects.mil.build_elementwise import binary, float_divide, is_negative, unary
from irt.dialects.mil.build_writer import Writer, builds
from irt.errors import require
from irt.ir import BOOL, DTYPES, F16, F32, I32, DType, Op, Value

_POWERS = (1 << np.arange(32)).astype(np.int32)
"""The value of each bit of an int32. The last is negative."""
_ZERO_FILLING = ("shift_left", "shift_right_logical")
_SHIFTED_AS = {"shift_right_logical": "ui", "shift_right_arithmetic": "i"}


def wrapped(x: Value, dtype: DType, ranges: Ranges) -> Value:
    """The int32 `x` as the narrower integer type `dtype` would hold it, still in int32."""
    if dtype.bits >= 32 or not dtype.is_integer or ranges[x].fits(dtype):
        return x
    low: int = dtype.limits[0]
    return ops.mod(x - low, 1 << dtype.bits) + low


def in_int32(op: Op, operands: Sequence[Value], dtype: DType, ranges: Ranges) -> list[Value]:
    """The results of `op` on integers of `dtype`, which `operands` hold in int32. They are not yet wrapped."""
    if op.name in _SHIFTED_AS and dtype.bits < 32:
        operands = [wrapped(operands[0], DTYPES[f"{_SHIFTED_AS[op.name]}{dtype.bits}"], ranges), operands[1]]
    if op.name == "bitcast":
        return list(operands)
    if op.name == "clip" and dtype.is_integer:
        return [ops.clip(operands[0], *(min(max(end, I32.limits[0]), I32.limits[1]) for end in op.attrs.values()))]
    attrs = op.attrs | {"dtype": I32} if "arange" in op.name else op.attrs
    return ops.as_values(ops.DEFINITIONS[op.name](*operands, **attrs))


def _unless_zero(y: Value, mil: Writer) -> tuple[Value, Value]:
    """Whether the divisor `y` is 0, which a machine may trap on, and `y` with 1 in those places."""
    found = mil.ranges[y]
    zero = ops.equal(y, 0) if found.low <= 0 <= found.high else ops.constant(False)
    return zero, ops.where(zero, 1, y)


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
    zero, y = _unless_zero(y, mil)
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
    bits = ops.mod(ops.floor_divide(x, ops.constant(_POWERS[: min(count, 31)])), 2)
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
    both = _bits(x, count) * _bits(y, count) * ops.constant(_POWERS[:count])
    return ops.squeeze(ops.reduce_sum(both, -1), -1)


@builds(ops.bitwise_not)
def bitwise_not(op: Op, mil: Writer) -> Value:
    (x,) = op.operands
    return unary(op, mil) if x.dtype is BOOL else -1 - x


def _two_to(count: Value, limit: int) -> Value:
    """2 ** `count`, where `count` is held between 0 and `limit`."""
    return ops.gather(ops.constant(_POWERS), ops.minimum(ops.maximum(count, 0), limit))


@builds(ops.shift_left, ops.shift_right_arithmetic, ops.shift_right_logical)
def shift(op: Op, mil: Writer) -> Value:
    x, count = op.operands
    too_far = ops.less(count, 0) | ops.greater(count, 31)
    if op.name == "shift_left":
        return ops.where(too_far, 0, x * _two_to(count, 31))
    # 2 ** 31 is no int32, but that shift leaves only the sign.
    sign = -ops.cast(ops.less(x, 0), I32)
    signed = ops.where(too_far | ops.equal(count, 31), sign, ops.floor_divide(x, _two_to(count, 30)))
    if op.name == "shift_right_arithmetic":
        return signed
    return ops.where(too_far, 0, signed - sign * _two_to(31 - count, 31) * 2)


class _Format:
    """The fields of an IEEE float: a sign, an exponent and a fraction."""

    def __init__(self, dtype: DType) -> None:
        info = np.finfo(dtype.numpy)
        self.dtype, self.unit, self.bias, self.special = dtype, 1 << info.nmant, -info.minexp + 1, 2 * info.maxexp - 1
        powers = 2.0 ** np.arange(info.minexp, info.maxexp)
        self.scales = ops.constant([powers[0], *powers, np.inf], F32)
        """What the significand is multiplied by, for each exponent."""

    def decoded(self, bits: Value) -> Value:
        fraction, exponent = ops.mod(bits, self.unit), ops.mod(ops.floor_divide(bits, self.unit), self.special + 1)
        significand = ops.cast(fraction, F32) * (1 / self.unit) + ops.cast(ops.greater(exponent, 0), F32)
        size = significand * ops.gather(self.scales, exponent)
        size = ops.where(ops.equal(exponent, self.special) & ops.greater(fraction, 0), np.nan, size)
        return ops.cast(ops.where(ops.less(bits, 0), -size, size), self.dtype)

    def encoded(self, x: Value) -> Value:
        """Every NaN gives the bits of the quiet one."""
        x = ops.cast(x, F32)
        size = ops.where(ops.is_finite(x), ops.abs(x), 1)
        # The estimate is the exponent or one more, however the logarithm rounds.
        estimate = ops.cast(ops.clip(ops.log(size) / math.log(2) + (self.bias + 0.5), 2, self.special - 1), I32)
        exponent = estimate - ops.cast(ops.less(size, ops.gather(self.scales, estimate)), I32)
        bits = (exponent - 1) * self.unit + ops.cast(size / ops.gather(self.scales, exponent) * self.unit, I32)
        special = ops.cast(ops.not_equal(x, x), I32) * (self.unit // 2) + self.special * self.unit
        return ops.where(ops.is_finite(x), bits, special) + ops.cast(is_negative(x), I32) * -(1 << self.dtype.bits - 1)


def reinterpreted(x: Value, source: DType, target: DType, ranges: Ranges) -> Value:
    """A bitcast between a float and an integer, which is held in int32. The float is computed from its fields."""
    if target in (F16, F32) and source.is_integer:
        return _Format(target).decoded(wrapped(ops.cast(x, I32), DTYPES[f"i{source.bits}"], ranges))
    require(source in (F16, F32) and target.is_integer, f"Core ML cannot read the bits of {source} as {target}")
    return wrapped(_Format(source).encoded(x), target, ranges)


@builds(ops.bitcast)
def bitcast(op: Op, mil: Writer) -> Value:
    (x,), dtype = op.operands, op.result.dtype
    return ops.cast(reinterpreted(x, x.dtype, dtype, mil.ranges), dtype)
