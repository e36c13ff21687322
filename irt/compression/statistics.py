"""What calibration learns of the inputs of a weight matrix, which come as rows."""

from __future__ import annotations

import numpy as np

from irt.ir import Array

_MOST_TIMES_TYPICAL = 4
"""A row counts for no more than one that is this many times as long as the median."""
_ROWS_AT_ONCE = 2048
_MOST_NOISE_TO_SIGNAL = 8
_DROPPED_BITS = 19
"""What is left of a float32 tells magnitudes apart that differ by 6%."""
_INT8_STEPS = 127
_MOST_INT8_ERROR = 0.1


def capped(rows: Array) -> Array:
    """The finite `rows`, with the longest shortened: a few tokens of a language model would outweigh all others."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if not (is_telling := np.isfinite(lengths) & (lengths > 0)).all():
        rows, lengths = rows[is_telling], lengths[is_telling]
    if not len(rows):
        return rows
    return np.asarray(rows * np.minimum(_MOST_TIMES_TYPICAL * np.median(lengths) / lengths, 1)[:, None])


class Moments:
    """The mean of rows, and the products of their columns within each span of `width` neighbours."""

    def __init__(self, columns: int, width: int) -> None:
        self._products = np.zeros((columns // width, width, width), np.float32)
        self._sum = np.zeros(columns, np.float32)
        self._pending: list[Array] = []
        self._count = 0

    def add(self, rows: Array) -> None:
        self._pending.append(rows)
        if sum(map(len, self._pending)) >= _ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            rows, self._pending = capped(np.concatenate(self._pending)), []
            spans = rows.reshape(len(rows), *self._products.shape[:2]).swapaxes(0, 1)
            self._products += spans.mT @ spans
            self._sum += rows.sum(0)
            self._count += len(rows)

    @property
    def mean(self) -> Array:
        """Drawn towards zero by as much of it as so few rows would show by chance. One row shows nothing."""
        self._flush()
        squared = float(np.square(self._sum, dtype=float).sum())
        if self._count < 2 or not 0 < squared < np.inf:
            return np.zeros_like(self._sum)
        between_rows = squared - float(np.einsum("sii->", self._products, dtype=float))
        return self._sum * (max(between_rows / squared, 0) / (self._count - 1))

    def hessian(self, least_damping: float) -> Array:
        """(spans, width, width): what the product of two columns' errors costs. With no rows, all columns are alike.

        The fewer rows there were for each column, the less the products of different columns are trusted.
        """
        self._flush()
        hessian, width = self._products.copy(), self._products.shape[1]
        diagonal = np.einsum("sii->si", hessian)
        if not 0 < diagonal.max() < np.inf:
            return np.broadcast_to(np.eye(width, dtype=np.float32), hessian.shape)
        hessian /= diagonal.max()
        # A column that was silent in these rows need not be so in others.
        floor = np.median(diagonal[diagonal > 0]) * (0.1 + 8 / self._count)
        damping = min(least_damping + width / self._count / 2, 1)
        diagonal += damping * (diagonal + floor) + self._noise_to_signal(hessian, diagonal) * diagonal
        return hessian

    def _noise_to_signal(self, hessian: Array, diagonal: Array) -> float:
        """How much of the correlation between columns is what so few rows show by chance, beside how much is real."""
        inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-30)
        live = (inverse > 0).sum(1)
        by_chance = float((live * (live - 1)).sum()) / self._count
        found = float(np.vdot(np.square(hessian) @ inverse[..., None], inverse)) - live.sum()
        return by_chance and by_chance / max(found - by_chance, by_chance / _MOST_NOISE_TO_SIGNAL)


class Magnitudes:
    """How large the elements of a tensor were."""

    def __init__(self) -> None:
        self._counts = np.zeros(1 << 31 - _DROPPED_BITS, np.int64)
        self._is_signed = False

    def add(self, values: Array) -> None:
        values = values[np.isfinite(values)].astype(np.float32, copy=False)
        self._counts += np.bincount(np.abs(values).view(np.int32) >> _DROPPED_BITS, minlength=len(self._counts))
        self._is_signed |= bool(values.min(initial=0) < 0)

    def int8_grid(self) -> tuple[float, int] | None:
        """The scale and zero point with the least squared error. None if outliers leave too few steps for the rest."""
        bins = np.flatnonzero(self._counts[1:]) + 1
        if not bins.size:
            return None
        counts, sizes = (
            self._counts[bins],
            ((bins + 1) << _DROPPED_BITS).astype(np.int32).view(np.float32).astype(float),
        )
        steps = sizes / (_INT8_STEPS if self._is_signed else 2 * _INT8_STEPS + 1)
        clipping = np.maximum(sizes - sizes[:, None], 0) ** 2 @ counts
        step = float(steps[np.argmin(clipping + steps**2 / 12 * counts.sum())])
        is_usual = counts.cumsum() - counts < 0.999 * counts.sum()
        usual = np.sqrt(np.average(sizes[is_usual] ** 2, weights=counts[is_usual]))
        if step / 12**0.5 > _MOST_INT8_ERROR * usual:
            return None
        return step, 0 if self._is_signed else -_INT8_STEPS - 1
