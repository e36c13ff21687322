"""Ops that several dialects have and the vocabulary lacks, whose plain formulas would round where programs mind."""

from __future__ import annotations

import math

from irt import ops
from irt.ir import F32, F64, Value


def log2(x: Value) -> Value:
    """The quotient of two natural logarithms can miss a whole number, which a `floor` would then get wrong by 1."""
    wide = ops.widen(x)
    quotient = ops.log(wide) / math.log(2)
    if x.dtype.is_complex:
        return quotient
    whole = ops.floor(quotient + 0.5)
    return ops.cast(ops.where(ops.equal(ops.power(2, whole), wide), whole, quotient), x.dtype)


def fma(x: Value, y: Value, addend: Value) -> Value:
    """A type that is twice as wide holds the product exactly, on which `fma(a, b, -a * b)` counts."""
    wide = F64 if x.dtype.bits >= 32 else F32
    return ops.cast(ops.cast(x, wide) * ops.cast(y, wide) + ops.cast(addend, wide), x.dtype)
