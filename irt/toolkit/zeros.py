"""Whether a rewrite may trade one number at or near zero for another: -0 for 0, or a tiny tail for none."""

from __future__ import annotations

import numpy as np

from irt import ops
from irt.ir import Array, Op, Value

_MOST_STEPS = 256
_NOTICEABLE = 1e-3
_OTHER_OPERANDS = np.array([[1.0], [-1.0]])


def tells_apart(x: Value, a: float, b: float) -> bool:
    """Whether later ops make a large difference of an element of `x` being `a` and not `b`, which is close to it.

    A logarithm, a divisor, `atan2` and a test of the sign do. The two numbers are sent through the moves and
    elementwise ops that follow, until they agree. A sum with unknown values, as in a product or a norm, absorbs them.
    """
    pending, seen = [(x, np.array([[a, b]] * len(_OTHER_OPERANDS)))], set[Op]()
    while pending and len(seen) < _MOST_STEPS:
        value, pairs = pending.pop()
        for user in value.users:
            if user in seen or not (user.traits.vocabulary and (user.traits.movement or user.traits.elementwise)):
                continue
            seen.add(user)
            results = pairs if user.traits.movement else _results(user, value, pairs)
            first, second = results.T
            if not np.allclose(first, second, _NOTICEABLE, _NOTICEABLE, equal_nan=True):
                return True
            if user.result.dtype.is_float and not _agree(first, second):
                pending.append((user.result, results))
    return bool(pending)


def _agree(first: Array, second: Array) -> bool:
    return np.allclose(first, second, atol=0, equal_nan=True) and np.array_equal(np.signbit(first), np.signbit(second))


def _results(op: Op, varied: Value, pairs: Array) -> Array:
    def example(x: Value) -> Array:
        if x is varied:
            return pairs
        if x.scalar is not None:
            return np.asarray(x.scalar)
        return _OTHER_OPERANDS if x.dtype.is_float else _OTHER_OPERANDS > 0

    if any(x.dtype.is_complex for x in (*op.operands, op.result)):
        return pairs
    (results,) = ops.evaluate(op, list(map(example, op.operands)))
    return np.broadcast_to(results.astype(np.float64), pairs.shape)
