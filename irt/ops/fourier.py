"""Discrete Fourier transforms, scaled as in NumPy, and their decompositions into products with tables.

A short transform is one product with its matrix. A long one is split into two shorter ones (Cooley and Tukey), or, if
its length is prime, written as a convolution, which transforms of a power of 2 then compute (Bluestein).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt.errors import Decline
from irt.ir import Array, DerivedWeight, DType, Op, TensorType, Value
from irt.ops.complex_numbers import complex, imag, real
from irt.ops.definition import Definition, ErrorFlow, Facts, constant, expect, full, primitive
from irt.ops.elementwise import cast, widen
from irt.ops.parameters import Axes
from irt.ops.shape import concat, move_axis, pad, reshape, slice_axis
from irt.ops.signatures import AxisKind, along_axes
from irt.shapes import Dim, Ints, estimate, may_equal, normal_axes, permuted, with_size

_LONGEST_MATRIX = 256
"""A complex transform of up to this length is one product."""
_LONGEST_REAL_MATRIX = 1024
"""The same for a real one. Its product is a quarter of the work, and can become the convolution of an STFT."""


def _flops(op: Op) -> Dim:
    """The customary 5 n log2(n) for each complex transform, and half of that for a real one."""
    signal = next((x for x in (op.operands[0], op.result) if x.dtype.is_float), op.result)
    length = estimate(math.prod(permuted(signal.shape, op.attrs["axes"])))
    return signal.size * round((2.5 if signal.dtype.is_float else 5) * math.log2(max(length, 1)))


def _facts(kind: AxisKind) -> Facts:
    return Facts(axes=along_axes(kind), error_flow=ErrorFlow.SUMMED, flops=_flops)


def _create(definition: Definition[..., Value], x: Value, type: TensorType, **attrs: Any) -> Value:
    is_empty = 0 in x.shape or 0 in type.shape
    return full(type.shape, 0, type.dtype) if is_empty else definition.create([x], type, **attrs)


def _as_complex(x: Value) -> Value:
    expect(x.dtype.is_float or x.dtype.is_complex, f"a Fourier transform takes no {x.dtype}")
    return cast(x, x.dtype.as_complex)


def _bins(length: Dim) -> Dim:
    """How many frequencies of a real signal are not conjugates of earlier ones."""
    return 0 if length == 0 else length // 2 + 1


def _spread_nan(result: Array, terms: Array, axes: Ints) -> Array:
    """Each result is a sum over all the terms. Which of them a NaN reaches in a fast algorithm is an accident."""
    has_nan = np.isnan(terms).any(axes, keepdims=True)
    return result * np.where(has_nan, np.nan, 1) if has_nan.any() else result


def _fft(x: Array, axes: Ints, inverse: bool) -> Array:
    return _spread_nan((np.fft.ifftn if inverse else np.fft.fftn)(x, axes=axes), x, axes)


@primitive(_fft, **_facts(AxisKind.SCANNED))
def fft(x: Value, axes: Axes = -1, inverse: bool = False) -> Value:
    """The Fourier transform along `axes`. The `inverse` one divides by the number of elements that it transforms."""
    x, axes = _as_complex(x), normal_axes(axes, x.rank)
    return _create(fft, x, x.tensor, axes=axes, inverse=inverse) if axes else x


@primitive(lambda x, axes: _spread_nan(np.fft.rfftn(x, axes=axes), x, axes), **_facts(AxisKind.WINDOWED))
def rfft(x: Value, axes: Axes = -1) -> Value:
    """The `fft` of floats, with only the first `n // 2 + 1` of the `n` frequencies along the greatest of `axes`."""
    x, axes = widen(x), normal_axes(axes, x.rank)
    expect(x.dtype.is_float and axes, "a real Fourier transform takes floats and at least one axis")
    shape = with_size(x.shape, axes[-1], _bins(x.shape[axes[-1]]))
    return _create(rfft, x, TensorType(shape, x.dtype.as_complex), axes=axes)


def _irfft(x: Array, length: int, axes: Ints) -> Array:
    axis, spectrum = axes[-1], _fft(x, axes[:-1], inverse=True) if axes[:-1] else x
    terms = np.concatenate([spectrum.real, spectrum.imag.take(range(1, (length + 1) // 2), axis)], axis)
    return _spread_nan(np.fft.irfft(spectrum, length, axis), terms, (axis,))


@primitive(_irfft, **_facts(AxisKind.WINDOWED))
def irfft(x: Value, length: Dim, axes: Axes = -1) -> Value:
    """The inverse of the `rfft` of a signal that has `length` along the greatest of `axes`.

    Along that axis it ignores the imaginary parts that a real signal cannot have: the first, and for an even `length`
    the last.
    """
    x, axes = _as_complex(x), normal_axes(axes, x.rank)
    expect(axes and may_equal(x.shape[axes[-1]], _bins(length)), f"{x.type} is no spectrum of a length of {length}")
    return _create(
        irfft, x, TensorType(with_size(x.shape, axes[-1], length), x.dtype.as_real), length=length, axes=axes
    )


@fft.decomposes
def _fft_by_products(x: Value, axes: Ints, inverse: bool) -> Value:
    for axis in reversed(axes):
        x = move_axis(_transformed(move_axis(x, axis, -1), inverse), -1, axis)
    return x


@rfft.decomposes
def _rfft_by_products(x: Value, axes: Ints) -> Value:
    *others, axis = axes
    signal = move_axis(x, axis, -1)
    n = _fixed_length(signal.shape[-1])
    if n <= _LONGEST_REAL_MATRIX:
        both = signal @ _table(_real_matrix, (n, 2 * _bins(n)), x.dtype, n)
        spectrum = complex(slice_axis(both, -1, 0, _bins(n)), slice_axis(both, -1, _bins(n), -1))
    else:
        spectrum = _with_real_ends(slice_axis(fft(signal), -1, 0, _bins(n)), n)
    return fft(move_axis(spectrum, -1, axis), others)


@irfft.decomposes
def _irfft_by_products(x: Value, length: Dim, axes: Ints) -> Value:
    *others, axis = axes
    spectrum, n = move_axis(fft(x, others, inverse=True), axis, -1), _fixed_length(length)
    if n <= _LONGEST_REAL_MATRIX:
        both = concat(real(spectrum), _inner(imag(spectrum), n), axis=-1)
        signal = both @ _table(_inverse_real_matrix, (n, n), both.dtype, n)
    else:
        counted = _with_real_ends(spectrum, n) * cast(_table(_multiplicities, (_bins(n),), x.dtype.as_real, n), x.dtype)
        signal = real(fft(_padded(counted, 0, n), inverse=True))
    return move_axis(signal, -1, axis)


def _fixed_length(length: Dim) -> int:
    if not isinstance(length, int):
        raise Decline("the tables of a Fourier transform need a fixed length, which --input-shape gives")
    return length


def _padded(x: Value, before: int, length: int) -> Value:
    """`x` with `before` zeros in front along its last axis, and as many behind as make that `length` long."""
    idle = [0] * (x.rank - 1)
    return pad(x, 0, [*idle, before], [*idle, length - before - x.shape[-1]])


def _inner(spectrum: Value, n: int) -> Value:
    """The frequencies of a real signal of length `n` that can have an imaginary part."""
    return slice_axis(spectrum, -1, 1, (n + 1) // 2)


def _with_real_ends(spectrum: Value, n: int) -> Value:
    return complex(real(spectrum), _padded(_inner(imag(spectrum), n), 1, n // 2 + 1))


def _transformed(x: Value, inverse: bool) -> Value:
    """The `fft` along the last axis, by one product or by other transforms."""
    n = _fixed_length(x.shape[-1])
    if n <= _LONGEST_MATRIX:
        return x if n == 1 else x @ _table(_matrix, (n, n), x.dtype, n, inverse)
    rows = next(factor for factor in range(math.isqrt(n), 0, -1) if n % factor == 0)
    return _cooley_tukey(x, rows, n // rows, inverse) if rows > 1 else _bluestein(x, n, inverse)


def _cooley_tukey(x: Value, rows: int, columns: int, inverse: bool) -> Value:
    """With the signal laid out in rows: transform the columns, twiddle, transform the rows, and read by columns."""
    grid = fft(reshape(x, (*x.shape[:-1], rows, columns)), -2, inverse)
    grid = fft(grid * _table(_powers, (rows, columns), x.dtype, rows * columns, rows, columns, inverse), -1, inverse)
    return reshape(move_axis(grid, -1, -2), x.shape)


def _bluestein(x: Value, n: int, inverse: bool) -> Value:
    """As 2jk = j² + k² - (k - j)², the transform is a convolution with a chirp, between two products with one."""
    length = 1 << (2 * n - 2).bit_length()
    spectrum = fft(_padded(x * _table(_chirp, (n,), x.dtype, n, inverse), 0, length))
    convolved = fft(spectrum * _table(_chirp_filter, (length,), x.dtype, n, length, inverse), inverse=True)
    return slice_axis(convolved, -1, 0, n) * _table(_last_chirp, (n,), x.dtype, n, inverse)


def _table(compute: Callable[..., Array], shape: Sequence[Dim], dtype: DType, *arguments: int) -> Value:
    """The constant that `compute` gives in 64 bits, rounded once, when it is read. Equal tables merge."""
    type, key = TensorType(tuple(shape), dtype), (compute.__name__, *arguments)
    return constant(DerivedWeight(type, lambda: compute(*arguments).astype(dtype.numpy), [], key))


def _roots(n: int, inverse: bool) -> Array:
    """The `n`th roots of 1. Those on the axes are exact, since the sign of a zero decides between phases of ±π."""
    steps = np.arange(n)
    roots: Array = np.exp((2j if inverse else -2j) * np.pi * steps / n)
    return np.where(4 * steps % n == 0, roots.round() + 0, roots)


def _powers(n: int, rows: int, columns: int, inverse: bool) -> Array:
    return _roots(n, inverse)[np.outer(np.arange(rows), np.arange(columns)) % n]


def _matrix(n: int, inverse: bool) -> Array:
    return _powers(n, n, n, inverse) / (n if inverse else 1)


def _real_matrix(n: int) -> Array:
    """Takes a signal to the real parts of its spectrum, followed by the imaginary ones."""
    powers = _powers(n, n, n // 2 + 1, inverse=False)
    return np.hstack([powers.real, powers.imag])


def _multiplicities(n: int) -> Array:
    """For how many of the `n` frequencies each of a real signal stands: itself, and its conjugate if that differs."""
    return np.where(2 * np.arange(n // 2 + 1) % n == 0, 1, 2)


def _inverse_real_matrix(n: int) -> Array:
    """Takes the real parts of a spectrum, followed by the `_inner` imaginary ones, to its signal."""
    powers = _powers(n, n // 2 + 1, n, inverse=False) * _multiplicities(n)[:, np.newaxis] / n
    return np.vstack([powers.real, powers.imag[1 : (n + 1) // 2]])


def _chirp(n: int, inverse: bool) -> Array:
    return _roots(2 * n, inverse)[np.arange(n) ** 2 % (2 * n)]


def _chirp_filter(n: int, length: int, inverse: bool) -> Array:
    """The spectrum of the conjugate chirp from `1 - n` to `n - 1`, laid round a circle of `length`.

    It is scaled to about 1, so that its product with a spectrum stays within fp16.
    """
    taps = _chirp(n, not inverse) / math.sqrt(n)
    return np.fft.fft(np.concatenate([taps, np.zeros(length - 2 * n + 1), taps[:0:-1]]))


def _last_chirp(n: int, inverse: bool) -> Array:
    """It undoes the filter's scale, and has that of an inverse transform."""
    return _chirp(n, inverse) * math.sqrt(n) / (n if inverse else 1)
