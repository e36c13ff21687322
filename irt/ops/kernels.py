"""The NumPy kernels of the elementwise ops that NumPy lacks, or defines in another way."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irt.ir import Array, DType

_FEWER_THAN_AN_IMPORT = 1 << 14
"""Up to this many elements, a Python loop takes far less time than importing SciPy."""


def special(name: str) -> Callable[[Array], Any]:
    def kernel(x: Array) -> Any:
        if x.size <= _FEWER_THAN_AN_IMPORT:
            return np.vectorize(getattr(math, name), otypes=[x.dtype])(x)
        from scipy import special

        return getattr(special, name)(x)

    return kernel


def divide(x: Array, y: Array) -> Array:
    if x.dtype.kind in "fc":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)


def fmod(x: Array, y: Array) -> Array:
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def power(x: Array, y: Array) -> Array:
    if x.dtype.kind != "i":
        return x**y
    return np.where((y >= 0) | (np.abs(x) == 1), x ** np.where(y < 0, y & 1, y), 0)


def reinterpreted(kind: str, shift: Callable[..., Any]) -> Callable[[Array, Array], Array]:
    return lambda x, y: shift(x.view(f"{kind}{x.itemsize}"), y.view(f"{kind}{x.itemsize}")).view(x.dtype)


def round_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def wrapped(x: Array, dtype: DType) -> Any:
    """The low bits of `x`, if `dtype` is an integer that is narrower than the byte which holds it."""
    spare = 8 - dtype.bits
    return x.astype(dtype.numpy) << spare >> spare if dtype.is_integer and spare > 0 else x


def bitcast(x: Array, dtype: DType, source: DType) -> Any:
    return wrapped(x.astype(source.numpy).view(dtype.numpy), dtype)


def cast(x: Array, dtype: DType) -> Any:
    if not (dtype.is_integer and DType.of(x.dtype).is_float):
        return wrapped(x, dtype)
    low, high = dtype.limits
    x = np.nan_to_num(x.astype(np.float64))
    return np.where(x >= high, dtype.numpy.type(high), np.maximum(x, low).astype(dtype.numpy))


def sigmoid(x: Array) -> Any:
    if x.dtype.kind == "c" or (x.dtype.kind == "f" and x.size and x.min() > -80):
        return 1 / (1 + np.exp(-x))
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def sign(x: Array) -> Array:
    return np.where(x == 0, x, np.sign(x))
