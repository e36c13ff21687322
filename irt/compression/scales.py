"""Scales that make the rows and columns of a matrix alike, so that few values can stand for all its elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from irt.ir import Array

_WIDEST_RATIO = 32
"""Between the scales of one matrix or group. More would push values towards fp16's subnormal range."""
_WIDEST_ABOVE_MEDIAN = 8
_CLIPS = (1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
"""The shares of the greatest magnitude that are tried as the end of a few integers' range."""


def _cubes(columns: Array) -> tuple[Array, Array]:
    """Of the magnitudes in (columns, rows), over the greatest in their row; and those."""
    sizes = np.abs(columns)
    peaks = sizes.max(0)
    sizes /= np.where(peaks > 0, peaks, 1)
    cubes = sizes * sizes
    cubes *= sizes
    return cubes, peaks


def row_sizes(columns: Array) -> Array:
    """The typical magnitude in each row of (columns, rows). Outliers count for more than in a mean square."""
    cubes, peaks = _cubes(columns)
    return np.asarray(np.cbrt(cubes.mean(0)) * peaks)


def column_scales(columns: Array, taps: int) -> Array:
    """A scale for each run of `taps` columns. None is above 1, so that inputs cannot overflow by it."""
    cubes, _ = _cubes(columns)
    sizes = np.cbrt((cubes @ (1 / np.maximum(cubes.sum(0), 1))).reshape(-1, taps).mean(1))
    top = min(sizes.max(), _WIDEST_ABOVE_MEDIAN * np.median(sizes))
    return np.asarray(np.clip(sizes / top, 1 / _WIDEST_RATIO, 1)) if top else np.ones_like(sizes)


def row_scales(sizes: Array, group: int) -> Array:
    """For rows of typical `sizes` that share tables in groups. None is below 1, so that no product grows without it."""
    grouped = sizes.reshape(-1, group)
    least = np.maximum(grouped.min(1), grouped.max(1) / _WIDEST_RATIO)[:, None]
    return np.asarray(np.maximum(grouped / np.where(least > 0, least, 1), 1).ravel())


class Integers:
    """Signed integers of `bits`. `steps` is (blocks, rows): what one step is worth in each block of a row."""

    def __init__(self, columns: Array, costs: Array, bits: int, block: int, dtype: np.dtype[Any]) -> None:
        """For a matrix of (columns, rows). A squared error counts by the `costs` of its column."""
        self._block, self._highest = block, (1 << bits - 1) - 1
        blocks = columns.reshape(-1, block, columns.shape[1])
        widest = np.abs(blocks).max(1) / self._highest
        steps = np.stack([_positive(widest * clip, dtype) for clip in (_CLIPS if bits < 8 else _CLIPS[:1])])
        if len(steps) > 1:
            errors = [self._error(blocks, each.astype(np.float32)[:, None], costs) for each in steps]
            steps = np.take_along_axis(steps, np.argmin(errors, 0)[None], 0)
        self.steps = steps[0]
        self._wide_steps = self.steps.astype(np.float32)

    def _error(self, blocks: Array, steps: Array, costs: Array) -> Array:
        errors = self._codes(blocks, steps) * steps - blocks
        return np.asarray(costs.reshape(len(blocks), 1, -1) @ np.square(errors, out=errors))[:, 0]

    def _codes(self, values: Array, steps: Array) -> Array:
        codes = np.rint(values / steps)
        return np.asarray(codes.clip(-self._highest - 1, self._highest, out=codes))

    def nearest(self, values: Array, columns: Array) -> tuple[Array, Array]:
        steps = self._wide_steps[columns // self._block] if len(self.steps) > 1 else self._wide_steps
        codes = self._codes(values, steps)
        return codes, codes * steps


def _positive(steps: Array, dtype: np.dtype[Any]) -> Array:
    """In `dtype`, and not 0. A step that it holds coarsely is rounded up, so that the range is still covered."""
    least = 2.0**-24 if dtype == np.float16 else 1e-37
    return np.asarray((steps + least).astype(dtype))
