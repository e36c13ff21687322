from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.shapes import inverse_permutation


@rule(on=ops.conv)
def conv(op: Op) -> Value | None:
    layout = ops.Layout.channels_first(op.result.rank)
    return None if op.attrs["layout"] == layout else ops.conv_in_layout(op, layout)


@rule(on=(ops.reduce_window, ops.average_pool))
def pool(op: Op) -> Value | None:
    rank = op.result.rank
    axes = zip(op.attrs["window"], op.attrs["strides"], op.attrs["padding"])
    pooled = [axis != (1, 1, (0, 0)) for axis in axes]
    if rank < 3 or pooled[0] or pooled[-1] or not pooled[1]:
        return None
    perm = ops.Layout.channels_last(rank).input
    return ops.transpose(ops.transposed(op, perm)[0], inverse_permutation(perm))


@define_pass(Promise.REASSOCIATING)
def channels_first(context: Context) -> None:
    """Put the channels of each convolution and pool before its spatial axes, as Core ML needs.

    This leaves transposes around each; `sink-transposes` then cancels them.
    """
    context.apply(conv, pool)
