from collections.abc import Iterator

from irt import Context, Promise, Rewrite, Value, define_pass, either, ops, rule

from ._curves import Candidate, Curve, fuse_curves


def candidates(curve: Curve) -> Iterator[Candidate]:
    """What a few values of the curve leave possible, with the parameters that they imply."""
    low, high = curve(-1024), curve(1024)
    if curve(0) == 0 and curve(1) == 1 and high == 1024:
        yield Candidate(ops.relu)
        yield Candidate(ops.leaky_relu, (-curve(-1),))
        yield Candidate(ops.elu, (-low,))
    if curve(0) == 0 and 0.7 < curve(1) < 0.75:
        yield Candidate(ops.silu, gated=True)
    if curve(0) == 0.5:
        yield Candidate(ops.sigmoid)
    if 0.69 < curve(0) < 0.7:
        yield Candidate(ops.softplus)
    if -1024 < low < high < 1024:
        yield Candidate(ops.clip, (low, high))
    if low == 0 < curve(0) < curve(1 / 64):
        yield Candidate(ops.hard_sigmoid, ((curve(1 / 64) - curve(0)) * 64, curve(0)))


@rule(dynamic=True)
def rsqrt(x: Value) -> Rewrite:
    return Rewrite(either(1 / ops.sqrt(x), ops.sqrt(x) ** -1), to=ops.rsqrt(x))


@define_pass(Promise.REASSOCIATING)
def fuse_activations(context: Context) -> None:
    """Fuse ReLU, leaky ReLU, ELU, clips such as ReLU6, sigmoid, hard sigmoid, SiLU, softplus and rsqrt.

    An elementwise function of one value is recognised by evaluating it. One that maps NaN to a number is none of these.
    """
    context.apply(rsqrt)
    fuse_curves(context, candidates)
