"""Sliding windows as slices."""

from collections.abc import Sequence

import numpy as np

from irt import Op, Value, ops


def taps(x: Value, window: Sequence[int], strides: Sequence[int], dilation: Sequence[int]) -> list[Value]:
    """For each offset in a window over all axes of `x`, the element at that offset of every window."""
    counts = np.array([*map(ops.window_count, x.shape, window, strides, [(0, 0)] * x.rank, dilation)])
    starts = (np.multiply(offset, dilation) for offset in np.ndindex(*window))
    return [ops.slice(x, each.tolist(), (each + (counts - 1) * strides + 1).tolist(), strides) for each in starts]


def padded_input(conv: Op) -> Value:
    """The input of a channels-last convolution, padded and spread out."""
    low, high = zip((0, 0), *conv.attrs["padding"], (0, 0))
    return ops.pad(conv.operands[0], 0, low, high, (0, *(gap - 1 for gap in conv.attrs["input_dilation"]), 0))


def conv_taps(conv: Op, padded: Value) -> list[Value]:
    """What each position in the kernel of a channels-last convolution is multiplied with."""
    spans = conv.operands[1].shape[:-2], conv.attrs["strides"], conv.attrs["dilation"]
    return taps(padded, *((1, *each, 1) for each in spans))


def is_channels_last(conv: Op) -> bool:
    """Whether the functions above serve `conv`. A quantised one is left to the backend's integer kernels."""
    filled = all(x.size and x.dtype.is_float for x in (*conv.operands, conv.result))
    return filled and conv.attrs["layout"] == ops.Layout.channels_last(conv.result.rank)
