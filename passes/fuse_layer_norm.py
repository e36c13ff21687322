from irt import Axes, Context, Promise, Rewrite, Scalar, Value, define_pass, ops, rule
from irt.toolkit import (
    absorbing,
    build_norm,
    inline_helpers,
    mean,
    needless_widening,
    norm_as_affine,
    scale_and_shift,
    standardised,
    summed_epsilons,
)


@rule
def layer_norm(x: Value, axes: Axes, epsilon: Scalar, scale: Value, bias: Value) -> Rewrite:
    return Rewrite(
        standardised(x, x, axes, epsilon, scale, bias),
        to=lambda x, axes, epsilon, scale, bias, root: scale_and_shift(
            build_norm(ops.layer_norm, x, axes, epsilon, root), scale, bias
        ),
        shared=True,
    )


@define_pass(Promise.REASSOCIATING)
def fuse_layer_norm(context: Context) -> None:
    """Fuse layer norm along any axes, with its scale and bias.

    The variance may be the mean square of the centred values, or the mean square less the squared mean. A scale or bias
    that does not run along the normalised axes stays outside.
    """
    inline_helpers(context, "reduce_sum", "where")
    context.apply(mean, summed_epsilons, layer_norm, absorbing(ops.layer_norm, norm_as_affine), needless_widening)
