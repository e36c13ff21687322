import math
from collections.abc import Iterator

from irt import Context, Promise, Rewrite, Value, define_pass, either, ops, rule
from irt.toolkit import Candidate, Curve, fuse_curves

_FAR = 1e30


def candidates(curve: Curve) -> Iterator[Candidate]:
    """What a few values of the curve leave possible, with the parameters that they imply."""
    low, high = curve(-_FAR), curve(_FAR)
    if curve(0) == 0 and curve(1) == 1 and high == _FAR:
        yield Candidate(ops.relu)
        if -1 < curve(-1) < 0:
            yield Candidate(ops.leaky_relu, (-curve(-1),))
        if -_FAR < low < 0:
            yield Candidate(ops.elu, (-low,))
    if curve(0) == 0 and 0.7 < curve(1) < 0.75:
        yield Candidate(ops.silu, gated=True)
    if curve(0) == 0.5:
        yield Candidate(ops.sigmoid)
    if 0.69 < curve(0) < 0.7:
        yield Candidate(ops.softplus)
    if -_FAR < low < high < _FAR and math.isclose(curve(1), min(max(1, low), high), rel_tol=0.01):
        yield Candidate(ops.clip, (low, high))
    if low == 0 < curve(0) < curve(1 / 64):
        yield Candidate(ops.hard_sigmoid, ((curve(1 / 64) - curve(0)) * 64, curve(0)))


@rule
def rsqrt(x: Value) -> Rewrite:
    return Rewrite(either(1 / ops.sqrt(x), ops.sqrt(x) ** -1), to=ops.rsqrt(x))


@define_pass(Promise.REASSOCIATING)
def fuse_activations(context: Context) -> None:
    """Fuse ReLU, leaky ReLU, ELU, clips such as ReLU6, sigmoid, hard sigmoid, SiLU, softplus and rsqrt.

    An elementwise function of one value is recognised by evaluating it. One that maps NaN to a number is none of these.
    """
    context.apply(rsqrt)
    fuse_curves(context, candidates)
