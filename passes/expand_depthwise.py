import functools

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import I32
from irt.shapes import at_most, fixed
from irt.toolkit import conv_taps, padded_input

_MOST_UNROLLED_TAPS = 100
"""XLA does not vectorise a longer sum."""


def _unrolled(op: Op, padded: Value, rows: Value, bias: list[Value]) -> Value:
    terms = [
        ops.widen(shifted) * ops.widen(ops.squeeze(ops.slice_axis(rows, 0, row, row + 1), 0))
        for row, shifted in enumerate(conv_taps(op, padded))
    ]
    return functools.reduce(ops.add, [*map(ops.widen, bias), *terms])


def _looped(op: Op, padded: Value, rows: Value, bias: list[Value]) -> Value:
    window, steps, zero = fixed(op.operands[1].shape[:-2]), (1, *op.attrs["strides"], 1), ops.constant(0, I32)
    require(all(at_most(1, count) for count in op.result.shape[1:-1]), "the input may be smaller than the window")
    spans = [(count - 1) * step + 1 for count, step in zip(op.result.shape, steps)]
    offsets = ops.constant(np.multiply([*np.ndindex(*window)], op.attrs["dilation"]), I32)

    def row_of(table: Value, index: Value) -> Value:
        return ops.squeeze(ops.dynamic_slice(table, index, zero, sizes=(1, table.shape[1])), 0)

    def add_tap(tap: Value, total: Value) -> list[Value]:
        offset = row_of(offsets, tap)
        starts = [ops.squeeze(ops.slice_axis(offset, 0, axis, axis + 1), 0) for axis in range(len(window))]
        shifted = ops.slice(
            ops.dynamic_slice(padded, zero, *starts, zero, sizes=spans), [0] * padded.rank, spans, steps
        )
        return [tap + 1, total + ops.widen(shifted) * ops.widen(row_of(rows, tap))]

    start = ops.broadcast_to(ops.widen(bias[0] if bias else ops.constant(0, padded.dtype)), op.result.shape)
    return ops.while_loop(zero, start, condition=lambda tap, _: [ops.less(tap, rows.shape[0])], body=add_tap)[1]


@rule(on=ops.conv)
def depthwise(op: Op) -> Value | None:
    (x, kernel, *bias), groups = op.operands, op.attrs["groups"]
    is_empty = 0 in (*op.result.shape, *x.shape, *kernel.shape)
    if is_empty or not x.dtype.is_float or groups == 1 or groups != x.shape[op.attrs["layout"].input[1]]:
        return None
    if op.attrs["layout"] != (layout := ops.Layout.channels_last(x.rank)):
        return ops.conv_in_layout(op, layout)
    x, outputs = padded_input(op), kernel.shape[-1]
    copies = ops.broadcast_to(ops.expand_dims(x, -1), (*x.shape, outputs // groups))
    (x,) = ops.barrier(ops.reshape(copies, (*x.shape[:-1], outputs)))
    rows = ops.reshape(kernel, (-1, outputs))
    sum_of_taps = _unrolled if int(rows.shape[0]) <= _MOST_UNROLLED_TAPS else _looped
    return ops.barrier(ops.cast(sum_of_taps(op, x, rows, bias), x.dtype))[0]


@define_pass(Promise.REASSOCIATING)
def expand_depthwise(context: Context) -> None:
    """Compute each depthwise convolution as a sum of shifted copies of its input, each times one tap of the kernel.

    XLA's CPU backend makes one vectorised loop of that. Barriers keep it from computing the input again for each tap,
    and the sum again for each user. A kernel of more than 100 taps becomes a loop that adds one tap in each step.
    """
    context.apply(depthwise)
