from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import takes_any_layout
from irt.toolkit import choose_layouts


@rule(on=ops.conv)
def conv(op: Op) -> Value | None:
    layout = ops.Layout.channels_last(op.result.rank)
    return None if op.attrs["layout"] == layout or not op.result.dtype.is_float else ops.conv_in_layout(op, layout)


@define_pass(Promise.REASSOCIATING)
def channels_last(context: Context) -> None:
    """Put the channels of each convolution last, where a CPU's vectors run along them.

    The pools and elementwise ops between convolutions follow, so that transposes remain only at the ends.
    """
    if context.apply(conv):
        choose_layouts(context, takes_any_layout)
