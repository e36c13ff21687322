import math
from itertools import chain

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.shapes import Shape, estimate
from irt.toolkit import conv_taps, is_channels_last, padded_input


def _tiles(x: Value, window: Shape) -> Value:
    """`x` as (batch, *tiles, *window, channels), without what is left over."""
    batch, *space, channels = x.shape
    splits = [(size // extent, extent) for size, extent in zip(space, window)]
    x = ops.slice(x, (0,) * x.rank, (batch, *map(math.prod, splits), channels))
    x = ops.reshape(x, (batch, *chain(*splits), channels))
    return ops.transpose(x, (0, *range(1, x.rank - 1, 2), *range(2, x.rank - 1, 2), -1))


@define_pass(Promise.REASSOCIATING)
def conv_as_matmul(context: Context, *, weights: int | None = None) -> None:
    """Compute channels-last convolutions as matrix products, which a backend has better kernels for.

    That is each with a 1x1 kernel, each whose windows tile the input, and each whose kernel has at least `weights`
    elements: beside reading so many, copying the input once for each tap costs little.
    """

    @rule(on=ops.conv)
    def conv(op: Op) -> Value | None:
        _, kernel, *bias = op.operands
        if not (is_channels_last(op) and op.attrs["groups"] == 1):
            return None
        window, kernel = kernel.shape[:-2], ops.reshape(kernel, (-1, kernel.shape[-1]))
        if window == op.attrs["strides"] and set(op.attrs["dilation"]) == {1}:
            patches = _tiles(padded_input(op), window)
        elif math.prod(window) == 1 or (weights is not None and estimate(kernel.size) >= weights):
            patches = ops.concat(*conv_taps(op, padded_input(op)), axis=-1)
        else:
            return None
        product = ops.reshape(patches, (math.prod(op.result.shape[:-1]), kernel.shape[0])) @ kernel
        return sum(bias, ops.reshape(product, op.result.shape))

    context.apply(conv)
