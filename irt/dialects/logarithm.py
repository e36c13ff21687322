"""The logarithm to base 2, which several dialects have and the vocabulary lacks."""

from __future__ import annotations

import math

from irt import ops
from irt.ir import Value


def log2(x: Value) -> Value:
    """The quotient of two natural logarithms can miss a whole number, which a `floor` would then get wrong by 1."""
    wide = ops.widen(x)
    quotient = ops.log(wide) / math.log(2)
    if x.dtype.is_complex:
        return quotient
    whole = ops.floor(quotient + 0.5)
    return ops.cast(ops.where(ops.equal(ops.power(2, whole), wide), whole, quotient), x.dtype)
