from irt import Context, Op, Promise, Value, define_pass, ops, rule

from ._taps import conv_taps, is_channels_last, padded_input


@define_pass(Promise.REASSOCIATING)
def conv_as_matmul(context: Context, *, weights: int | None = None) -> None:
    """Compute channels-last convolutions as matrix products, which a backend has better kernels for.

    That is each with a 1x1 kernel, and each whose kernel has at least `weights` elements: beside reading so many,
    copying the input once for each tap costs little.
    """

    @rule(on=ops.conv)
    def conv(op: Op) -> Value | None:
        _, kernel, *bias = op.operands
        wanted = ops.product(kernel.shape[:-2]) == 1 or (weights is not None and kernel.size >= weights)
        if not (wanted and is_channels_last(op) and op.attrs["groups"] == 1):
            return None
        patches = ops.concat(*conv_taps(op, padded_input(op)), axis=-1)
        product = ops.reshape(patches, (-1, patches.shape[-1])) @ ops.reshape(kernel, (-1, kernel.shape[-1]))
        return sum(bias, ops.reshape(product, op.result.shape))

    context.apply(conv)
