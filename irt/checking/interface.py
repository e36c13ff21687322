"""Arrays between an original's interface and that of Core ML, which lacks scalars, complex numbers and high ranks."""

from __future__ import annotations

import math

import numpy as np

from irt.dialects.mil.form import STATE_BASE
from irt.ir import F16, Array, DType, Shape
from irt.shapes import all_fixed, fixed


def as_pairs(array: Array, dtype: DType | None = None) -> Array:
    """`array` as Core ML takes it in `dtype`: complex parts, or a state's integer digits, along a new last axis."""
    if _has_digits(array) and dtype is F16:
        return np.stack(np.divmod(array, STATE_BASE), -1)
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def _has_digits(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.itemsize > 1


def as_original(result: Array, original: Array) -> Array:
    """The `result` of a converted model, in the form that the `original` has, if only Core ML's interface differs."""
    if _has_digits(original) and result.dtype.kind == "f" and result.shape == (*original.shape, 2):
        return np.asarray(result.astype(np.int64) @ [STATE_BASE, 1])
    if not np.iscomplexobj(original) or np.iscomplexobj(result):
        return with_axes(result, original.shape)
    pairs = with_axes(result, (*original.shape, 2))
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0] if pairs.shape[-1:] == (2,) else result


def with_axes(array: Array, shape: Shape) -> Array:
    """`array` in `shape`, if the two differ only because Core ML has no scalars and no rank above 5."""
    ranks = {array.ndim, len(shape)}
    beyond_core_ml = len(ranks) > 1 and (0 in ranks or max(ranks) > 5)
    if beyond_core_ml and all_fixed(shape) and array.size == math.prod(shape):
        return array.reshape(fixed(shape))
    return array
