"""Rounding a matrix column by column, with each error made up for by the columns that remain, as GPTQ does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from irt.ir import Array

Nearest: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""Is given values as (columns, rows) and the numbers of those columns. Gives the nearest codes, and their values."""

_BATCH = 64
"""The errors of all earlier columns reach so many further ones in one product."""


class Feedback:
    """The order and the factors for a Hessian of (spans, width, width). Spans of columns are worked side by side."""

    def __init__(self, hessian: Array) -> None:
        spans, width, _ = hessian.shape
        # The columns that matter most come first, while many are left to make up for them.
        rising = np.argsort(np.einsum("sii->si", hessian), kind="stable")
        lower = _cholesky(np.stack([each[own][:, own] for each, own in zip(hessian, rising)]) if width > 1 else hessian)
        pivots = np.einsum("sii->si", lower)
        self._order = rising[:, ::-1] + width * np.arange(spans)[:, None]
        self._factors = np.ascontiguousarray((lower.mT / pivots[..., None])[:, ::-1, ::-1])
        """For each column, how much of the error of each earlier one it takes on."""
        self.costs = np.empty(spans * width, np.float32)
        """What a squared rounding error in each column still costs, once it has been fed forward."""
        self.costs[self._order] = pivots[:, ::-1] ** 2

    @property
    def spans(self) -> int:
        return len(self._order)

    def rounded(self, columns: Array, nearest: Nearest) -> Array:
        """The code of each element of a matrix that is given as (columns, rows)."""
        width = self._order.shape[1]
        if width == 1:
            return nearest(columns, self._order[:, 0])[0]
        errors, codes = columns[self._order], np.empty(columns.shape, np.int16)
        for start in range(0, width, _BATCH):
            batch = np.s_[start : start + _BATCH]
            targets = errors[:, batch] + self._factors[:, batch, :start] @ errors[:, :start]
            for at in range(start, min(start + _BATCH, width)):
                recent = self._factors[:, at : at + 1, start:at] @ errors[:, start:at]
                numbers = self._order[:, at]
                codes[numbers], values = nearest(targets[:, at - start] + recent[:, 0], numbers)
                errors[:, at] -= values  # Until here, it held the column itself.
        return codes


def _cholesky(matrices: Array) -> Array:
    if matrices.shape[1] <= _BATCH:
        return np.linalg.cholesky(matrices)
    from scipy.linalg import cholesky  # NumPy's works in 64 bits, and takes three times as long.

    return np.stack([cholesky(each, lower=True, check_finite=False) for each in matrices])
