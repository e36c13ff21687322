"""Integers of any width, carried in int32."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.errors import require
from irt.ir import DTYPES, F16, F32, I32, DType, Op, Value

_SHIFTED_AS = {"shift_right_logical": "ui", "shift_right_arithmetic": "i"}


def wrap_around(x: Value, dtype: DType, ranges: Ranges) -> Value:
    """The int32 `x` as the narrower integer type `dtype` would hold it, still in int32."""
    if dtype.bits >= 32 or not dtype.is_integer or ranges[x].fits(dtype):
        return x
    low: int = dtype.limits[0]
    return ops.mod(x - low, 1 << dtype.bits) + low


def compute_in_int32(op: Op, operands: Sequence[Value], dtype: DType, ranges: Ranges) -> list[Value]:
    """The results of `op` on integers of `dtype`, which `operands` hold in int32. They are not yet wrapped."""
    if op.name in _SHIFTED_AS and dtype.bits < 32:
        operands = [wrap_around(operands[0], DTYPES[f"{_SHIFTED_AS[op.name]}{dtype.bits}"], ranges), operands[1]]
    if op.name == "shift_left" and dtype.bits < 32 and not ranges[operands[1]].within(0, dtype.bits):
        operands = [operands[0], ops.minimum(wrap_around(operands[1], DTYPES[f"ui{dtype.bits}"], ranges), dtype.bits)]
    if op.name == "bitcast":
        return list(operands)
    if op.name == "clip" and dtype.is_integer:
        return [ops.clip(operands[0], *(min(max(end, I32.limits[0]), I32.limits[1]) for end in op.attrs.values()))]
    attrs = {"dtype": I32} if op.name == "arange" else {}
    return ops.rebuild_all(op, *operands, **attrs)


def sign_bit(x: Value) -> Value:
    """The sign bit of a float that is not NaN."""
    return ops.less(ops.where(ops.equal(x, 0), 1 / x, x), 0)


class FloatFields:
    """The fields of an IEEE float: a sign, an exponent and a fraction. Each is computed from the float, and back."""

    def __init__(self, dtype: DType) -> None:
        info = np.finfo(dtype.numpy)
        self.dtype, self.unit, self.bias, self.special = dtype, 1 << info.nmant, -info.minexp + 1, 2 * info.maxexp - 1
        powers = 2.0 ** np.arange(info.minexp, info.maxexp)
        self.scales = ops.constant([powers[0], *powers, np.inf], F32)
        """What the significand is multiplied by, for each exponent."""

    def value(self, is_negative: Value, exponent: Value, fraction: Value) -> Value:
        significand = ops.cast(fraction, F32) * (1 / self.unit) + ops.cast(ops.greater(exponent, 0), F32)
        size = significand * ops.gather(self.scales, exponent)
        size = ops.where(ops.equal(exponent, self.special) & ops.greater(fraction, 0), np.nan, size)
        return ops.cast(ops.where(is_negative, -size, size), self.dtype)

    def of(self, x: Value) -> tuple[Value, Value, Value]:
        """Every NaN gives the fields of the quiet one."""
        x = ops.cast(x, F32)
        is_finite = ops.is_finite(x)
        size = ops.where(is_finite, ops.abs(x), 1)
        # The estimate is the exponent or one more, however the logarithm rounds.
        estimate = ops.cast(ops.clip(ops.log(size) / math.log(2) + (self.bias + 0.5), 2, self.special - 1), I32)
        exponent = estimate - ops.cast(ops.less(size, ops.gather(self.scales, estimate)), I32)
        significand = ops.cast(ops.clip(size / ops.gather(self.scales, exponent), 0, 2) * self.unit, I32)
        exponent = ops.where(is_finite, exponent - 1 + ops.floor_divide(significand, self.unit), self.special)
        quiet = ops.cast(ops.not_equal(x, x), I32) * (self.unit // 2)
        return sign_bit(x), exponent, ops.where(is_finite, ops.mod(significand, self.unit), quiet)


def emulate_bitcast(x: Value, source: DType, target: DType, ranges: Ranges) -> Value:
    """A bitcast between a float and an integer, which is held in int32. The float is computed from its fields."""
    if target in (F16, F32) and source.is_integer:
        bits, fields = wrap_around(ops.cast(x, I32), DTYPES[f"i{source.bits}"], ranges), FloatFields(target)
        exponent = ops.mod(ops.floor_divide(bits, fields.unit), fields.special + 1)
        return fields.value(ops.less(bits, 0), exponent, ops.mod(bits, fields.unit))
    require(
        source in (F16, F32) and target.is_integer, f"the bits of {source} cannot be read as {target} without a bitcast"
    )
    fields = FloatFields(source)
    is_negative, exponent, fraction = fields.of(x)
    bits = exponent * fields.unit + fraction + ops.cast(is_negative, I32) * -(1 << source.bits - 1)
    return wrap_around(bits, target, ranges)
