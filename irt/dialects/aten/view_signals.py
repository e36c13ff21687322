"""Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irt import ops
from irt.dialects.aten.binding import as_tensor, aten
from irt.dialects.aten.view_shape import transpose
from irt.dialects.aten.view_slicing import pad, windows_of
from irt.errors import require
from irt.ir import F32, I32, Value
from irt.shapes import Dim, dims, permuted

_UNSCALED, _BY_ROOT, _BY_LENGTH = range(3)


def _scaled(x: Value, length: Dim, wanted: int, has: int) -> Value:
    """A transform that `has` been divided by nothing or by its `length`, divided as `wanted`."""
    if wanted == has:
        return x
    return x * ops.cast(as_tensor(length, x.dtype.as_real) ** ((has - wanted) / 2), x.dtype)


def _fitted(x: Value, axis: int, length: Dim) -> Value:
    """`x` cut or filled with zeros to `length`."""
    x = ops.slice_axis(x, axis, 0, dims.minimum(length, x.shape[axis]))
    return ops.pad_axis(x, 0, axis, 0, length - x.shape[axis])


@aten("_fft_c2c")
def complex_transform(self: Value, dim: Sequence[int], normalization: int, forward: bool) -> Value:
    has = _UNSCALED if forward else _BY_LENGTH
    return _scaled(ops.fft(self, dim, inverse=not forward), math.prod(permuted(self.shape, dim)), normalization, has)


@aten("_fft_r2c")
def real_transform(self: Value, dim: Sequence[int], normalization: int, onesided: bool) -> Value:
    if not onesided:
        return complex_transform(self, dim, normalization, True)
    spectrum = ops.fft(ops.rfft(self, dim[-1]), dim[:-1])
    return _scaled(spectrum, math.prod(permuted(self.shape, dim)), normalization, _UNSCALED)


@aten("_fft_c2r")
def inverse_real_transform(self: Value, dim: Sequence[int], normalization: int, last_dim_size: Dim) -> Value:
    spectrum = _fitted(ops.fft(self, dim[:-1], inverse=True), dim[-1] % self.rank, last_dim_size // 2 + 1)
    signal = ops.irfft(spectrum, last_dim_size, dim[-1])
    return _scaled(signal, math.prod(permuted(signal.shape, dim)), normalization, _BY_LENGTH)


def _transform(name: str, default_axes: Sequence[int] | None) -> None:
    is_inverse, is_real = name.startswith("i"), "r" in name

    @aten(f"fft_{name}")
    def view(
        self: Value, n: Dim | None = None, s: list[Dim] | None = None, dim: list[int] | None = None, norm: Any = None
    ) -> Value:
        x = self if self.dtype.as_real.is_float else ops.cast(self, F32)
        lengths = s if n is None else [n]
        axes = [axis % x.rank for axis in dim or default_axes or range(-len(lengths or x.shape), 0)]
        lengths = lengths or [-1] * len(axes)
        last = 2 * (x.shape[axes[-1]] - 1) if lengths[-1] == -1 else lengths[-1]
        for axis, length in zip(axes[:-1] if is_inverse and is_real else axes, lengths):
            x = x if length == -1 else _fitted(x, axis, length)
        divided = _BY_ROOT if norm == "ortho" else _BY_LENGTH if (norm == "forward") != is_inverse else _UNSCALED
        if not is_real:
            return complex_transform(x, axes, divided, not is_inverse)
        return inverse_real_transform(x, axes, divided, last) if is_inverse else real_transform(x, axes, divided, True)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _axes in {"": [-1], "2": [-2, -1], "n": None}.items():
        _transform(_name + _suffix, _axes)


def _cosine_window(name: str, offset: float) -> None:
    @aten(name)
    def view(window_length: int, periodic: bool = True, alpha: float = offset, beta: float = 1 - offset) -> Value:
        phases = 2 * np.pi * np.arange(window_length) / max(window_length - (not periodic), 1)
        return ops.constant(np.ones(1) if window_length == 1 else alpha - beta * np.cos(phases))


_cosine_window("hann_window", 0.5)
_cosine_window("hamming_window", 0.54)


def _centred(window: Value | None, length: int | None, n_fft: int, like: Value) -> Value:
    window = window or ops.full([length or n_fft], 1, like.dtype.as_real)
    before = (n_fft - window.shape[0]) // 2
    return ops.pad(window, 0, [before], [n_fft - window.shape[0] - before])


@aten("stft")
def short_time_transform(
    self: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool | None = None,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
    overload: str = "default",
) -> Value:
    require(not align_to_window, "irt does not know align_to_window")
    window = _centred(window, win_length, n_fft, self)
    is_centred = overload == "center" if center is None else center
    x = pad(self, [n_fft // 2] * 2, pad_mode) if is_centred else self
    is_real = not (x.dtype.is_complex or window.dtype.is_complex)
    dtype = x.dtype if is_real else x.dtype.as_complex
    frames = windows_of(ops.cast(x, dtype), x.rank - 1, n_fft, hop_length or n_fft // 4) * ops.cast(window, dtype)
    divided = _BY_ROOT if normalized else _UNSCALED
    spectrum = transpose(real_transform(frames, [-1], divided, is_real and onesided is not False), -1, -2)
    return spectrum if (not is_real if return_complex is None else return_complex) else ops.to_pairs(spectrum)


@aten("istft")
def inverse_short_time_transform(
    self: Value,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Value | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Dim | None = None,
    return_complex: bool = False,
) -> Value:
    require(not return_complex, "irt knows it only for real signals")
    window, hop = _centred(window, win_length, n_fft, self), hop_length or n_fft // 4
    frames = inverse_real_transform(ops.to_rank(self, 3), [1], _BY_ROOT if normalized else _BY_LENGTH, n_fft)

    def overlapped(x: Value) -> Value:
        """Each frame times the window, added in at its place: a transposed convolution."""
        places = ops.equal(ops.expand_dims(ops.arange(n_fft, I32), 1), ops.flip(ops.arange(n_fft, I32), 0))
        kernel = ops.expand_dims(ops.where(places, ops.expand_dims(window, 1), 0), 0)
        return ops.conv(x, kernel, padding=[(n_fft - 1, n_fft - 1)], input_dilation=[hop])

    envelope = overlapped(ops.broadcast_to(ops.expand_dims(window, 1), (1, n_fft, frames.shape[2])))
    margin, whole = n_fft // 2 if center else 0, envelope.shape[2]
    stop = whole - margin if length is None else dims.minimum(margin + length, whole)
    signal = ops.slice_axis(overlapped(frames), 2, margin, stop) / ops.slice_axis(envelope, 2, margin, stop)
    signal = signal if length is None else _fitted(signal, 2, length)
    return ops.reshape(signal, (*self.shape[:-2], signal.shape[2]))
