from irt import Axes, Context, Promise, Rewrite, Scalar, Value, define_pass, ops, rule

from ._affine import absorbing
from ._kept_axes import kept_axes
from ._norms import as_affine, normalised, standardised, summed_epsilons, with_terms
from ._precision import needless_widening
from .fuse_reductions import mean
from .inline import inline_helpers


@rule(dynamic=True)
def layer_norm(x: Value, axes: Axes, epsilon: Scalar, scale: Value, bias: Value) -> Rewrite:
    return Rewrite(
        standardised(x, x, axes, epsilon, scale, bias),
        to=lambda x, axes, epsilon, scale, bias, root: with_terms(
            normalised(ops.layer_norm, x, axes, epsilon, root), scale, bias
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
    context.apply(kept_axes, mean, summed_epsilons, layer_norm, absorbing("layer_norm", as_affine), needless_widening)
