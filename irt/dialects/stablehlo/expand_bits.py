"""The ops that work on the bits of numbers, as shifts and masks."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.stablehlo.spelling import EXPANSIONS
from irt.dialects.stablehlo.view_elementwise import require_real
from irt.errors import require
from irt.ir import BOOL, DTYPES, DType, Op, Value


def _unsigned(x: Value) -> Value:
    require_real(x.dtype)
    require(x.dtype is not BOOL, "a boolean has no layout of bits")
    return ops.bitcast(x, DTYPES[f"ui{x.dtype.bits}"])


def _count_ones(x: Value) -> Value:
    """Sums of neighbouring fields, each twice as wide as the last."""
    width = 1
    while width < x.dtype.bits:
        mask = x.dtype.limits[1] // ((1 << width) + 1)
        x = (x & mask) + (ops.shift_right_logical(x, width) & mask)
        width *= 2
    return x


@EXPANSIONS("stablehlo.popcnt")
def _popcnt(op: Op) -> Value:
    return ops.cast(_count_ones(_unsigned(op.operands[0])), op.result.dtype)


@EXPANSIONS("stablehlo.count_leading_zeros")
def _count_leading_zeros(op: Op) -> Value:
    x = _unsigned(op.operands[0])
    for power in range(x.dtype.bits.bit_length() - 1):
        x |= ops.shift_right_logical(x, 1 << power)
    return ops.cast(_count_ones(ops.bitwise_not(x)), op.result.dtype)


@EXPANSIONS("stablehlo.bitcast_convert")
def _bitcast_across_widths(op: Op) -> Value:
    """The narrow elements of a wide one lie along a last axis, the least significant first."""
    x, dtype = _unsigned(op.operands[0]), op.result.dtype
    require_real(dtype)
    require(dtype is not BOOL, "a boolean has no layout of bits")
    target = DTYPES[f"ui{dtype.bits}"]
    narrow, wide = sorted((x.dtype, target), key=lambda each: each.bits)
    shifts = ops.constant(range(0, wide.bits, narrow.bits), wide)
    if target is narrow:
        return ops.bitcast(ops.cast(ops.shift_right_logical(ops.expand_dims(x, -1), shifts), narrow), dtype)
    return ops.bitcast(ops.squeeze(ops.reduce_sum(ops.shift_left(ops.cast(x, wide), shifts), -1), -1), dtype)


def _mantissa_bits(dtype: DType) -> int:
    return round(-math.log2(dtype.epsilon))


@EXPANSIONS("stablehlo.reduce_precision")
def _reduce_precision(op: Op) -> Value:
    x = rounded = op.operands[0]
    require(x.dtype.bits >= 16, f"irt does not know the layout of {x.dtype}")
    exponent, mantissa = op.attrs["exponent_bits"], op.attrs["mantissa_bits"]
    if (dropped := _mantissa_bits(x.dtype) - mantissa) > 0:
        bits = _unsigned(x)
        bits = bits + (ops.shift_right_logical(bits, dropped) & 1) + ((1 << dropped - 1) - 1)  # A tie goes to even.
        rounded = ops.bitcast(bits & (bits.dtype.limits[1] >> dropped << dropped), x.dtype)
    if exponent < x.dtype.bits - 1 - _mantissa_bits(x.dtype):
        greatest, size = (1 << exponent - 1) - 1, ops.abs(rounded)
        overflowed = ops.where(ops.greater_equal(size, 2.0 ** (greatest + 1)), rounded * math.inf, rounded)
        rounded = ops.where(ops.less(size, 2.0 ** (1 - greatest)), rounded * 0, overflowed)
    return ops.where(ops.not_equal(x, x), x, rounded)


@EXPANSIONS("chlo.mulhi")
def _high_half_of_product(op: Op) -> Value:
    dtype = op.result.dtype
    require(8 <= dtype.bits <= 32, f"no type is twice as wide as {dtype}")
    x, y = (ops.cast(operand, DTYPES[f"{'u' * (dtype.kind == 'uint')}i{2 * dtype.bits}"]) for operand in op.operands)
    return ops.cast(ops.shift_right_logical(x * y, dtype.bits), dtype)
