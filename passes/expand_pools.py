import functools
import math

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.toolkit import taps

_MAX_TAPS = 25


@rule(on=ops.reduce_window)
def pool(op: Op) -> Value | None:
    (x,), window, combine = op.operands, op.attrs["window"], op.attrs["combine"]
    if window[-1] > 1 or not 1 < math.prod(window) <= _MAX_TAPS or 0 in x.shape + op.result.shape or x.dtype.bits < 32:
        return None
    low, high = zip(*op.attrs["padding"])
    (x,) = ops.barrier(ops.pad(x, ops.neutral(combine, x.dtype), low, high))
    shifted = taps(x, window, op.attrs["strides"], op.attrs["dilation"])
    return ops.barrier(functools.reduce(ops.DEFINITIONS[combine], shifted))[0]


@define_pass(Promise.REASSOCIATING)
def expand_pools(context: Context) -> None:
    """Compute each small channels-last pool from shifted copies of its input, which XLA's CPU backend vectorises."""
    context.apply(pool)
