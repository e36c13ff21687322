"""Sliding windows: their padding, and their taps as slices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from irt import ops
from irt.errors import require
from irt.ir import Op, Value
from irt.shapes import at_most, fixed, window_count


def taps(x: Value, window: Sequence[int], strides: Sequence[int], dilation: Sequence[int]) -> list[Value]:
    """For each offset in a window over all axes of `x`, the element at that offset of every window."""
    counts = list(map(window_count, x.shape, window, strides, [(0, 0)] * x.rank, dilation))
    slides = [count for count, extent, stride in zip(counts, window, strides) if (extent, stride) != (1, 1)]
    require(all(at_most(1, count) for count in slides), "the input may be smaller than the window")
    found = []
    for offset in np.ndindex(*window):
        starts = [at * gap for at, gap in zip(offset, dilation)]
        stops = [start + (count - 1) * stride + 1 for start, count, stride in zip(starts, counts, strides)]
        found.append(ops.slice(x, starts, stops, strides))
    return found


def padded_input(conv: Op) -> Value:
    """The input of a channels-last convolution, padded and spread out."""
    low, high = zip((0, 0), *conv.attrs["padding"], (0, 0))
    return ops.pad(conv.operands[0], 0, low, high, (0, *(gap - 1 for gap in conv.attrs["input_dilation"]), 0))


def conv_taps(conv: Op, padded: Value) -> list[Value]:
    """What each position in the kernel of a channels-last convolution is multiplied with."""
    spans = fixed(conv.operands[1].shape[:-2]), conv.attrs["strides"], conv.attrs["dilation"]
    return taps(padded, *((1, *each, 1) for each in spans))


def is_channels_last(conv: Op) -> bool:
    """Whether a convolution has its channels last, works on floats, and is not empty."""
    filled = all(0 not in x.shape and x.dtype.is_float for x in (*conv.operands, conv.result))
    return filled and conv.attrs["layout"] == ops.Layout.channels_last(conv.result.rank)


def summed_padding(pad: Op, axes: Iterable[int], own: ops.Padding) -> ops.Padding:
    """An op's `own` padding of `axes`, together with that of the `pad` before it."""
    amounts = [fixed((pad.attrs["low"][axis], pad.attrs["high"][axis])) for axis in axes]
    require(min(map(min, [*amounts, *own]), default=0) >= 0, "a crop is no padding")
    require(not any(pad.attrs["interior"]), "the pad goes between the elements")
    return tuple([(low + before, high + after) for (low, high), (before, after) in zip(amounts, own)])
