"""Convolution in NumPy, channels first. Each shape of kernel gets the form in which BLAS does the most."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irt.ir import Array
from irt.ops.reduction import Padding, window_taps
from irt.ops.shape import pad_array
from irt.shapes import Ints, fixed, window_count

_MAX_PATCHES = 1 << 22
"""How many elements of the input's windows are copied out at a time."""


def convolve(
    x: Array, kernel: Array, strides: Ints, padding: Padding, dilation: Ints, groups: int, gaps: Ints
) -> Array:
    """`gaps` is the dilation of the input."""
    kernel = kernel.reshape(groups, len(kernel) // groups, *kernel.shape[1:])
    if max(gaps, default=1) > 1 and max(strides) == 1 and x.size * kernel.size:
        return _overlap_add(x, kernel, padding, dilation, gaps)
    x, window = _padded(x, padding, gaps), kernel.shape[3:]
    space = fixed(map(window_count, x.shape[2:], window, strides, [(0, 0)] * len(window), dilation))
    result = np.zeros((len(x), *kernel.shape[:2], *space), x.dtype)
    if result.size and kernel.size:
        fill = _by_taps if kernel.shape[1:3] == (1, 1) or not space else _by_patches
        fill(x, kernel, strides, dilation, result)
    return result.reshape(len(x), groups * kernel.shape[1], *space)


def windows_of(x: Array, window: Ints, strides: Ints, padding: Padding, dilation: Ints, gaps: Ints) -> Array:
    """What a kernel of the sizes `window` is multiplied by, as (batch, channels, *positions, *window)."""
    return _windows(_padded(x, padding, gaps), window, strides, dilation)


def _padded(x: Array, padding: Padding, gaps: Ints) -> Array:
    low, high = zip((0, 0), (0, 0), *padding)
    if any(low + high) or max(gaps, default=1) > 1:
        return pad_array(x, 0, low, high, (0, 0, *(gap - 1 for gap in gaps)))
    return x


def _windows(x: Array, window: Sequence[int], strides: Ints, dilation: Ints) -> Array:
    extents = [(size - 1) * gap + 1 for size, gap in zip(window, dilation)]
    windows = np.lib.stride_tricks.sliding_window_view(x, extents, tuple(range(2, x.ndim)))
    return windows[:, :, *(np.s_[::step] for step in strides + dilation)]


def _tap_of(kernel: Array, offset: Sequence[int]) -> Array:
    index: tuple[Any, ...] = (..., *offset)
    return np.asarray(kernel[index])


def _by_taps(x: Array, kernel: Array, strides: Ints, dilation: Ints, result: Array) -> None:
    """For a depthwise kernel, which leaves no matrices to multiply."""
    groups, outputs, inputs, *window = kernel.shape
    for offset, tap in window_taps(np.ascontiguousarray(x), tuple(window), strides, dilation):
        weights = _tap_of(kernel, offset).reshape(groups, outputs, inputs, *[1] * len(window))
        for channel in range(inputs):
            result += weights[:, :, channel] * tap[:, channel::inputs, None]


def _by_patches(x: Array, kernel: Array, strides: Ints, dilation: Ints, result: Array) -> None:
    groups, outputs, _, *window = kernel.shape
    windows, space = _windows(x, window, strides, dilation), range(2, x.ndim)
    patches = windows.transpose(0, 1, *range(x.ndim, windows.ndim), *space)
    weights, height = kernel.reshape(groups, outputs, -1), result.shape[3]
    rows = max(_MAX_PATCHES * height // patches.size, 1)
    for start in range(0, height, rows):
        part = result[:, :, :, start : start + rows]
        columns = patches[*[np.s_[:]] * x.ndim, start : start + rows].reshape(len(x), groups, weights.shape[2], -1)
        part[...] = (weights @ columns).reshape(part.shape)


def _overlap_add(x: Array, kernel: Array, padding: Padding, dilation: Ints, gaps: Ints) -> Array:
    """For a transposed convolution, so that the zeros between its inputs are never multiplied."""
    (groups, outputs, inputs, *window), space = kernel.shape, x.shape[2:]
    reaches = [(size - 1) * step for size, step in zip(window, dilation)]
    lengths = [(size - 1) * gap + 1 + reach for size, gap, reach in zip(space, gaps, reaches)]
    whole = np.zeros((len(x), groups * outputs, *lengths), x.dtype)
    columns = x.reshape(len(x), groups, inputs, math.prod(space))
    for offset, tap in window_taps(whole, tuple(window), gaps, dilation):
        tap += (np.ascontiguousarray(_tap_of(kernel, [-1 - at for at in offset])) @ columns).reshape(tap.shape)
    low, high = zip((0, 0), (0, 0), *((a - reach, b - reach) for (a, b), reach in zip(padding, reaches)))
    return pad_array(whole, 0, low, high, (0,) * x.ndim)
