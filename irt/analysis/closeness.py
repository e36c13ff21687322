"""How far one output is from another, and how far it may be."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from irt.ir import Array, DType

LOSSY_TOLERANCE = 1e-2
"""The relative L2 error that a lossy pass may cause."""
GROSS_ERROR = 0.1
"""The relative L2 error that it may cause on contrived inputs, such as zeros."""
FEW_ELEMENTS = 16
"""Fewer numbers may all be small by chance."""
_NOISE_FACTOR = 8
"""Two roundings of one computation stray by different amounts, but seldom by more than this ratio."""
_FILL = -9e3
_FILL_GAP = 8


def tolerance(narrowest: DType) -> float:
    """The relative error of one element that reassociation may cause, where floats are as narrow as this."""
    return 4 * narrowest.epsilon if narrowest.bits < 32 else 1e-4 if narrowest.bits == 32 else 1e-9


def is_inexact(array: Array) -> bool:
    return DType.of(array.dtype).kind in ("float", "complex")


def is_all_nan(array: Array) -> bool:
    return bool(array.size and (array != array).all())


def as_wide(array: Array) -> Array:
    """Floats in 64 bits; anything else as it is."""
    if not is_inexact(array):
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def differs(a: Array, b: Array) -> Array:
    """Where two arrays are not the same. NaN is the same as NaN, and 0 as -0."""
    return np.asarray((a != b) & ((a == a) | (b == b)))


def distance(actual: Array, expected: Array) -> Array:
    """The absolute error of each element; infinite where only one is finite, or where they are unlike infinities."""
    if expected.dtype.kind == "U":
        return np.asarray(actual != expected, np.float64)
    gap = np.abs(np.subtract(actual, expected, dtype=np.result_type(actual, expected, np.float64)))
    return np.where(differs(actual, expected), np.nan_to_num(gap, nan=np.inf, posinf=np.inf), 0)


def relative_l2(actual: Array, expected: Array, least_scale: float = 0) -> float:
    """The elements of `expected` are taken to be at least `least_scale` large, on the whole. Fills do not count."""
    actual, expected = without_fills(actual, expected)
    error = _norm(distance(actual, expected))
    return error and error / (max(_norm(_magnitudes(expected)), least_scale * expected.size**0.5) or 1)


def without_fills(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Both arrays without the fills on which they agree, which would hide any error in the other elements."""
    if actual.shape != expected.shape or not (fills := _fills(expected)).any():
        return actual, expected
    kept = ~fills | (distance(actual, expected) > LOSSY_TOLERANCE * _magnitudes(expected))
    return actual[kept], expected[kept]


def _fills(array: Array) -> Array:
    """Where a mask has put a number such as -1e9 among far smaller ones, as in masked logits."""
    if array.dtype.kind != "f" or not (fills := np.asarray((array <= _FILL) & (array > -np.inf))).any():
        return np.zeros(array.shape, bool)
    others = _magnitudes(array[~fills])
    return fills & (np.count_nonzero(others) >= FEW_ELEMENTS and others.max() < -_FILL / _FILL_GAP)


def scale_of(array: Array) -> float:
    """How large a finite element that is not 0 typically is. Unlike a mean, it is not that of a mask's fill."""
    sizes = _magnitudes(array)[~_fills(array)]
    return _quantile(sizes[sizes > 0], 0.5)


def beyond(
    actual: Array, expected: Array, relative: float, noise: Array | None = None, least_scale: float = 0
) -> Array:
    """Where `actual` is further from `expected` than rounding explains. `noise` is the original's own error."""
    if not is_inexact(expected):
        return differs(actual, expected)
    gap, size = distance(actual, expected), _magnitudes(expected)
    # Neither a fill nor large elements that agree may set the scale for the others.
    is_data = ~_fills(expected)
    changed = size[is_data & (gap > 0)]
    scale = max(_norm(changed) / (changed.size or 1) ** 0.5, _quantile(size[is_data & (size > 0)], 0.25))
    allowed = relative * (size + max(scale, least_scale))
    if noise is not None:
        noise = np.where(np.isfinite(noise), noise, 0)
        allowed = allowed + 2 * noise + _NOISE_FACTOR * _quantile(noise[noise > 0], 0.75, fewest=noise.size // 8)
    return np.asarray(gap > allowed)


def _magnitudes(array: Array) -> Array:
    if array.dtype.kind == "U":
        return np.ones(array.shape)
    size = np.abs(array if is_inexact(array) else array.astype(np.float64))
    return np.where(np.isfinite(size), size, 0)


def _norm(values: Array) -> float:
    peak = float(values.max(initial=0))
    return peak * float(np.linalg.norm(values / peak)) if 0 < peak < np.inf else peak


def _quantile(values: Array, fraction: float, fewest: int = 0) -> float:
    return float(np.quantile(values, fraction, method="lower")) if values.size > fewest else 0


@dataclass(frozen=True)
class OutputError:
    """One row of the table that a check prints."""

    name: str
    relative_l2: float = 0
    max_absolute: float = 0
    problem: str | None = None
    """Why the output fails, if it does."""
    all_nan: bool = False
    excuse: str | None = None
    """Why it passes although its error is beyond the tolerance."""
    excused: float = 0
    """The share of its elements that are off, and pass only because they hang on near ties."""

    @property
    def verdict(self) -> str:
        if self.problem or self.all_nan:
            return "FAILED" if self.problem else "all NaN"
        return self.excuse or ("ok" if self.max_absolute else "identical")
