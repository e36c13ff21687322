from irt import Axes, Context, Promise, Rewrite, Scalar, Value, define_pass, ops, require, rule

from ._affine import absorbing
from ._kept_axes import kept_axes
from ._moves import source_of
from ._norms import as_affine, mean_square, normalised, over_root, summed_epsilons, with_terms
from ._precision import needless_widening
from .canonicalize import add_zero
from .fuse_reductions import mean


@rule(dynamic=True)
def rms_norm(x: Value, axes: Axes, epsilon: Scalar, scale: Value) -> Rewrite:
    def fused(x: Value, axes: tuple[int, ...], epsilon: float | None, scale: Value | None, root: Value) -> Value:
        if (centring := x.producer("subtract")) and (centre := source_of(centring.operands[1])[0].op):
            require(centre.name != "reduce_mean" or centre.attrs["axes"] != axes, "it is part of a layer norm")
        return with_terms(normalised(ops.rms_norm, x, axes, epsilon, root), scale)

    return Rewrite(over_root(x, mean_square(x, axes), epsilon, scale), to=fused, shared=True)


@define_pass(Promise.REASSOCIATING)
def fuse_rms_norm(context: Context) -> None:
    """Fuse RMS norm along any axes, with its scale, which may be a formula such as `1 + weight`."""
    context.apply(
        kept_axes, add_zero, mean, summed_epsilons, rms_norm, absorbing("rms_norm", as_affine), needless_widening
    )
