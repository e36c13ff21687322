import functools

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule

_MAX_TAPS = 256
"""Each tap is three ops, and XLA's time to compile the sum grows faster than their number."""


def _repeated(x: Value, copies: int, axis: int) -> Value:
    stretched = ops.broadcast_to(ops.expand_dims(x, axis + 1), (*x.shape[: axis + 1], copies, *x.shape[axis + 1 :]))
    return ops.reshape(stretched, ops.with_size(x.shape, axis, copies * x.shape[axis]))


@rule(on=ops.conv)
def depthwise(op: Op) -> Value | None:
    (x, kernel, *bias), attrs, rank = op.operands, op.attrs, op.result.rank
    layout, groups = attrs["layout"], attrs["groups"]
    outputs, inputs, *window = ops.permuted(kernel.shape, layout.kernel)
    if groups == 1 or inputs > 1 or not (x.size and op.result.size and x.dtype.is_float):
        return None
    require(ops.product(window) <= _MAX_TAPS, f"a kernel of more than {_MAX_TAPS} taps would take long to compile")
    # Sizes and amounts are listed channels first; `placed` puts them in the order of the axes of `x`.
    placed = functools.partial(ops.permuted, perm=ops.inverse(layout.input))
    batch, _, *space = ops.permuted(op.result.shape, layout.output)
    low, high = zip((0, 0), (0, 0), *attrs["padding"])
    gaps = (0, 0, *(gap - 1 for gap in attrs["input_dilation"]))
    x = ops.pad(_repeated(x, outputs // groups, layout.input[1]), 0, placed(low), placed(high), placed(gaps))
    (x,) = ops.barrier(x)
    taps = ops.reshape(ops.move_axis(ops.transpose(kernel, layout.kernel), 0, -1), (-1, outputs))
    steps, terms = np.array((1, 1, *attrs["strides"])), []
    for row, offset in enumerate(np.ndindex(*window)):
        starts = np.array((0, 0, *np.multiply(offset, attrs["dilation"])))
        stops = starts + steps * np.subtract((batch, outputs, *space), 1) + 1
        shifted = ops.slice(x, *(placed(bound.tolist()) for bound in (starts, stops, steps)))
        tap = ops.reshape(ops.slice_axis(taps, 0, row, row + 1), [outputs])
        terms.append(ops.widened(shifted) * ops.along(ops.widened(tap), layout.input[1], rank))
    terms += [ops.along(ops.widened(each), layout.input[1], rank) for each in bias]
    (total,) = ops.barrier(ops.cast(functools.reduce(ops.add, terms), x.dtype))
    return ops.transpose(ops.transpose(total, layout.input), ops.inverse(layout.output))


@define_pass(Promise.REASSOCIATING)
def expand_depthwise(context: Context) -> None:
    """Compute each depthwise convolution as a sum of shifted copies of its input, each times one tap of the kernel.

    XLA's CPU backend makes one vectorised loop of that. Barriers keep it from computing the input again for each tap,
    and the sum again for each user.
    """
    context.apply(depthwise)
