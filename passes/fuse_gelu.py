from collections.abc import Iterator

from irt import Context, Promise, define_pass, ops
from irt.toolkit import Candidate, Curve, fuse_curves


def candidates(curve: Curve) -> Iterator[Candidate]:
    if curve(0) == 0 and 0.8 < curve(1) < 0.9:
        # The two forms differ by less than bf16 rounds their constants, so the ops say which to try first.
        approximate = not curve.names.isdisjoint(("tanh", "sigmoid"))
        yield Candidate(ops.gelu, (approximate,), gated=True)
        yield Candidate(ops.gelu, (not approximate,), gated=True)


@define_pass(Promise.REASSOCIATING)
def fuse_gelu(context: Context) -> None:
    """Fuse GELU and its tanh approximation, also where erf or erfc has become a polynomial.

    An elementwise function of one value is recognised by evaluating it, whatever its ops and coefficients.
    """
    fuse_curves(context, candidates)
