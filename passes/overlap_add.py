import functools
import math

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.shapes import at_most, fixed
from irt.toolkit import is_channels_last

_MOST_OUTPUTS = 8
"""More channels fill a vector, and the backend's own convolution does well."""
_MOST_OVERLAP = 32
"""The frames are this many times as large as the result."""


def _overlap_add(frames: Value, axis: int, hop: int) -> Value:
    """The sum of the frames along `axis`, whose elements are along the next axis, each `hop` after the one before."""
    before, (count, length), after = frames.shape[:axis], frames.shape[axis : axis + 2], frames.shape[axis + 2 :]
    hops = math.ceil(int(length) / hop)
    frames = ops.pad_axis(frames, 0, axis + 1, 0, hops * hop - length)

    def shifted(by: int) -> Value:
        part = ops.slice_axis(frames, axis + 1, by * hop, (by + 1) * hop)
        return ops.pad_axis(part, 0, axis, by, hops - 1 - by)

    total = functools.reduce(ops.add, map(shifted, range(hops)))
    return ops.reshape(total, (*before, (count + hops - 1) * hop, *after))


@rule(on=ops.conv)
def thin_transposed_conv(op: Op) -> Value | None:
    (x, kernel, *bias), attrs = op.operands, op.attrs
    is_plain = attrs["groups"] == 1 and set(attrs["strides"] + attrs["dilation"]) == {1}
    if not (is_channels_last(op) and is_plain and max(attrs["input_dilation"]) > 1):
        return None
    *window, channels, outputs = fixed(kernel.shape)
    if outputs > _MOST_OUTPUTS:
        return None
    overlap = math.prod(math.ceil(extent / hop) for extent, hop in zip(window, attrs["input_dilation"]))
    require(overlap <= _MOST_OVERLAP, f"more than {_MOST_OVERLAP} frames overlap, which would take too much memory")
    require(all(at_most(1, size) for size in x.shape[1:-1]), "the input may be empty")

    columns = ops.reshape(ops.move_axis(ops.flip(kernel, range(len(window))), -2, 0), (channels, -1))
    frames = ops.widen(ops.reshape(x, (-1, channels))) @ ops.widen(columns)
    total = ops.reshape(frames, (*x.shape[:-1], *window, outputs))
    for axis, hop in enumerate(attrs["input_dilation"], 1):
        total = _overlap_add(ops.move_axis(total, x.rank - 1, axis + 1), axis, hop)

    # `total` is what a padding of one less than the window would give.
    low = (0, *(before - extent + 1 for (before, _), extent in zip(attrs["padding"], window)), 0)
    high = [wanted - size - before for wanted, size, before in zip(op.result.shape, total.shape, low)]
    return ops.cast(sum(map(ops.widen, bias), ops.pad(total, 0, low, high)), x.dtype)


@define_pass(Promise.REASSOCIATING)
def overlap_add(context: Context) -> None:
    """Compute a transposed convolution to a few channels as a product that gives frames, which are then added up.

    A backend's convolution is vectorised along the output channels, of which a waveform or an image has too few.
    """
    context.apply(thin_transposed_conv)
