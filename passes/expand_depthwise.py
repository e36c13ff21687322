import functools

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.toolkit import conv_taps, padded_input

_MAX_TAPS = 256


@rule(on=ops.conv)
def depthwise(op: Op) -> Value | None:
    (x, kernel, *bias), groups = op.operands, op.attrs["groups"]
    is_empty = 0 in (*op.result.shape, *x.shape, *kernel.shape)
    if is_empty or not x.dtype.is_float or groups == 1 or groups != x.shape[op.attrs["layout"].input[1]]:
        return None
    if op.attrs["layout"] != (layout := ops.Layout.channels_last(x.rank)):
        return ops.conv_in_layout(op, layout)
    outputs = kernel.shape[-1]
    require(kernel.size <= _MAX_TAPS * outputs, f"a kernel of more than {_MAX_TAPS} taps would take long to compile")
    x = padded_input(op)
    copies = ops.broadcast_to(ops.expand_dims(x, -1), (*x.shape, outputs // groups))
    (x,) = ops.barrier(ops.reshape(copies, (*x.shape[:-1], outputs)))
    rows = ops.reshape(kernel, (-1, outputs))
    terms = [
        ops.widen(shifted) * ops.widen(ops.squeeze(ops.slice_axis(rows, 0, row, row + 1), 0))
        for row, shifted in enumerate(conv_taps(op, x))
    ]
    return ops.barrier(ops.cast(functools.reduce(ops.add, [*map(ops.widen, bias), *terms]), x.dtype))[0]


@define_pass(Promise.REASSOCIATING)
def expand_depthwise(context: Context) -> None:
    """Compute each depthwise convolution as a sum of shifted copies of its input, each times one tap of the kernel.

    XLA's CPU backend makes one vectorised loop of that. Barriers keep it from computing the input again for each tap,
    and the sum again for each user.
    """
    context.apply(depthwise)
