from irt import Axes, Context, Promise, Rewrite, Scalar, Value, define_pass, ops, require, rule
from irt.toolkit import (
    absorbing,
    add_zero,
    build_norm,
    mean,
    mean_square,
    needless_widening,
    norm_as_affine,
    over_root,
    scale_and_shift,
    source_of,
    summed_epsilons,
)


@rule
def rms_norm(x: Value, axes: Axes, epsilon: Scalar, scale: Value) -> Rewrite:
    def fused(x: Value, axes: tuple[int, ...], epsilon: float | None, scale: Value | None, root: Value) -> Value:
        if (centring := x.producer("subtract")) and (centre := source_of(centring.operands[1])[0].op):
            require(centre.name != "reduce_mean" or centre.attrs["axes"] != axes, "it is part of a layer norm")
        return scale_and_shift(build_norm(ops.rms_norm, x, axes, epsilon, root), scale)

    return Rewrite(over_root(x, mean_square(x, axes), epsilon, scale), to=fused, shared=True)


@define_pass(Promise.REASSOCIATING)
def fuse_rms_norm(context: Context) -> None:
    """Fuse RMS norm along any axes, with its scale, which may be a formula such as `1 + weight`."""
    context.apply(add_zero, mean, summed_epsilons, rms_norm, absorbing(ops.rms_norm, norm_as_affine), needless_widening)
