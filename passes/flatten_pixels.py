from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.toolkit import is_channels_last, padded_input

_MOST_CHANNELS = 4


@rule(on=ops.conv)
def thin_conv(op: Op) -> Value | None:
    (x, kernel, *bias), attrs = op.operands, op.attrs
    if not (x.rank == 4 and is_channels_last(op) and attrs["groups"] == attrs["dilation"][1] == 1):
        return None
    height, width, channels, outputs = kernel.shape
    if not (1 < channels <= _MOST_CHANNELS and width > 1):
        return None
    x, (down, across) = padded_input(op), attrs["strides"]
    (rows,) = ops.barrier(ops.reshape(x, (*x.shape[:2], -1, 1)))
    kernel = ops.reshape(kernel, (height, -1, 1, outputs))
    return ops.rebuild(op, rows, kernel, *bias, strides=(down, across * channels), padding=None, input_dilation=None)


@define_pass(Promise.REASSOCIATING)
def flatten_pixels(context: Context) -> None:
    """Where a convolution reads an image of a few channels, make each row of pixels one run of numbers.

    XLA's CPU kernel then multiplies a whole row of the window at a time, and not three numbers.
    """
    context.apply(thin_conv)
