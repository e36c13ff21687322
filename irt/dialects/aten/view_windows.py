"""Convolutions, pooling and resizing. The spatial axes come last."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from irt import ops
from irt.dialects.aten.binding import Promoted, aten
from irt.dialects.aten.view_shape import flatten, move_axes, transpose, unflatten
from irt.dialects.aten.view_slicing import windows_of
from irt.errors import require
from irt.ir import I32, Value
from irt.ops.folding import precomputed
from irt.shapes import Dim, Shape, all_fixed, exact_quotient, window_count

_RANKS = (1, 2, 3)


def _each(amounts: Sequence[int], rank: int) -> list[int]:
    """One amount may stand for all spatial axes."""
    require(all(type(amount) is int for amount in amounts), "its window is known only at run time")
    return list(amounts) * rank if len(amounts) == 1 else list(amounts)


@aten("convolution", *(f"conv{rank}d" for rank in _RANKS))
def convolution(
    input: Promoted,
    weight: Promoted,
    bias: Promoted | None = None,
    stride: Sequence[int] = (1,),
    padding: Any = (0,),
    dilation: Sequence[int] = (1,),
    groups: int = 1,
    transposed: bool = False,
    output_padding: Sequence[int] = (0,),
) -> Value:
    rank = weight.rank - 2
    x, stride, dilation = ops.to_rank(input, weight.rank), _each(stride, rank), _each(dilation, rank)
    reaches = [(int(size) - 1) * gap for size, gap in zip(weight.shape[2:], dilation)]
    if padding == "same":
        amounts = [(reach // 2, reach - reach // 2) for reach in reaches]
    else:
        amounts = [(amount, amount) for amount in _each([0] if padding == "valid" else padding, rank)]
    if not transposed:
        y = ops.conv(x, weight, bias, strides=stride, padding=amounts, dilation=dilation, groups=groups)
    else:
        by_outputs = flatten(transpose(unflatten(weight, 0, [groups, -1]), 1, 2), 0, 1)
        sides = zip(reaches, amounts, _each(output_padding, rank))
        amounts = [(reach - amount, reach - amount + extra) for reach, (amount, _), extra in sides]
        kernel = ops.flip(by_outputs, range(2, weight.rank))
        y = ops.conv(x, kernel, bias, padding=amounts, dilation=dilation, groups=groups, input_dilation=stride)
    return ops.reshape(y, y.shape[-input.rank :])


@aten(*(f"conv_transpose{rank}d" for rank in _RANKS))
def transposed_convolution(
    input: Promoted,
    weight: Promoted,
    bias: Promoted | None = None,
    stride: Sequence[int] = (1,),
    padding: Sequence[int] = (0,),
    output_padding: Sequence[int] = (0,),
    groups: int = 1,
    dilation: Sequence[int] = (1,),
) -> Value:
    return convolution(input, weight, bias, stride, padding, dilation, groups, True, output_padding)


class _Window:
    """A pool's window, with an entry for every axis of `x`."""

    def __init__(self, x: Value, rank: int, ceil_mode: bool, *amounts: Sequence[int]) -> None:
        size, stride, padding, dilation = amounts
        self.spatial = range(x.rank - rank, x.rank)
        self.size, self.strides, self.padding, self.dilation = (
            [idle] * (x.rank - rank) + _each(given, rank)
            for given, idle in ((size, 1), (stride or size, 1), (padding, 0), (dilation, 1))
        )
        self.overhang = [self._overhang(axis, x.shape[axis]) if ceil_mode else 0 for axis in range(x.rank)]
        """The padding that `ceil_mode` adds at the end."""
        self.amounts = [(amount, amount + extra) for amount, extra in zip(self.padding, self.overhang)]

    def _overhang(self, axis: int, length: Dim) -> int:
        """A last window that fits in part counts, if it starts before the padding does."""
        extent, stride, amount = (self.size[axis] - 1) * self.dilation[axis] + 1, self.strides[axis], self.padding[axis]
        most = min(stride - 1, extent - 1 - amount)
        if not isinstance(length, int):
            return most
        count = int(window_count(length, extent, stride, (amount, amount + most)))
        return max((count - 1) * stride + extent - length - 2 * amount, 0)

    def taps(self, x: Value, filler: Any) -> Value:
        """The elements of each window, along one more axis."""
        low, high = zip(*self.amounts)
        x = ops.pad(x, filler, low, high)
        for axis in self.spatial:
            windows = windows_of(x, axis, self.size[axis], self.strides[axis], self.dilation[axis])
            x = ops.move_axis(windows, axis + 1, -1)
        return flatten(x, -len(self.spatial))


def _peaks(x: Value, rank: int, taps: Callable[[Value, Any], Value]) -> Value:
    """Where in its plane the greatest element of each window is."""
    plane = x.shape[x.rank - rank :]
    places = taps(ops.reshape(ops.arange(math.prod(plane), I32), (1,) * (x.rank - rank) + plane), -1)
    values = taps(x, ops.lowest(x.dtype))
    is_peak = ops.equal(values, ops.reduce_max(values, -1)) | ops.not_equal(values, values)
    first = ops.argmax(ops.cast(is_peak & ops.greater_equal(places, 0), I32), -1)
    return ops.squeeze(ops.gather_along_axis(ops.broadcast_like(places, values), first, -1), -1)


def _adaptive_taps(x: Value, axis: int, count: Dim) -> tuple[Value, Value]:
    """The `count` windows that cover an axis, and which of their elements are their own. The others repeat the last."""
    size, index = x.shape[axis], ops.expand_dims(ops.arange(count, I32), 1)
    starts, stops = index * size / count, ((index + 1) * size + (count - 1)) / count
    places = starts + ops.arange((size + count - 1) // count + 1, I32)
    is_own = ops.reshape(ops.less(places, stops), places.shape + (1,) * (x.rank - 1 - axis))
    return ops.gather(x, precomputed(ops.minimum(places, stops - 1)), axis), precomputed(is_own)


def _even_window(x: Value, counts: Shape) -> list[int] | None:
    """The window of a plain pool that gives `counts` elements on the last axes, if there is one."""
    sizes = [exact_quotient(size, count) for size, count in zip(x.shape[-len(counts) :], counts)]
    return [1] * (x.rank - len(counts)) + list(map(int, sizes)) if all(sizes) and all_fixed(sizes) else None  # type: ignore[arg-type]


@aten(*(f"{prefix}adaptive_avg_pool{rank}d" for rank in _RANKS for prefix in ("", "_")))
def adaptive_average(self: Value, output_size: list[Dim]) -> Value:
    spatial = range(self.rank - len(output_size), self.rank)
    x = ops.reduce_mean(self, [axis for axis, count in zip(spatial, output_size) if count == 1 != self.shape[axis]])
    if window := _even_window(x, tuple(output_size)):
        return x if max(window) == 1 else ops.average_pool(x, window, window, [(0, 0)] * x.rank)
    for axis, count in zip(spatial, output_size):
        if count != x.shape[axis]:
            taps, is_own = _adaptive_taps(ops.widen(x), axis, count)
            lengths = ops.reduce_sum(ops.cast(is_own, taps.dtype), 1)
            x = ops.squeeze(ops.reduce_sum(ops.where(is_own, taps, 0), axis + 1) / lengths, axis + 1)
    return x


def _pools(rank: int) -> None:
    @aten(f"max_pool{rank}d", f"max_pool{rank}d_with_indices")
    def maximum(
        self: Value,
        kernel_size: Sequence[int],
        count: int,
        stride: Sequence[int] = (),
        padding: Sequence[int] = (0,),
        dilation: Sequence[int] = (1,),
        ceil_mode: bool = False,
    ) -> list[Value]:
        window = _Window(self, rank, ceil_mode, kernel_size, stride, padding, dilation)
        peaks = ops.reduce_window(self, "maximum", window.size, window.strides, window.amounts, window.dilation)
        return [peaks, _peaks(self, rank, window.taps)] if count > 1 else [peaks]

    @aten(f"avg_pool{rank}d")
    def average(
        self: Value,
        kernel_size: Sequence[int],
        stride: Sequence[int] = (),
        padding: Sequence[int] = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Value:
        window = _Window(self, rank, ceil_mode, kernel_size, stride, padding, [1])
        if divisor_override:
            return (
                ops.reduce_window(ops.widen(self), "add", window.size, window.strides, window.amounts)
                / divisor_override
            )
        if not (count_include_pad and any(window.overhang)):
            return ops.average_pool(self, window.size, window.strides, window.amounts, count_include_pad)
        padded = ops.pad(self, 0, window.padding, window.padding)  # The padding counts, but not the overhang.
        return ops.average_pool(padded, window.size, window.strides, [(0, n) for n in window.overhang], False)

    @aten(f"adaptive_max_pool{rank}d")
    def adaptive_maximum(self: Value, output_size: list[Dim], count: int) -> list[Value]:
        def taps(x: Value, filler: Any = None) -> Value:
            for axis, windows in enumerate(output_size, self.rank - rank):
                x = ops.move_axis(_adaptive_taps(x, axis, windows)[0], axis + 1, -1)
            return flatten(x, -rank)

        if all(windows == 1 for windows in output_size):
            peaks = ops.reduce_max(self, range(-rank, 0))
        elif window := _even_window(self, tuple(output_size)):
            peaks = ops.reduce_window(self, "maximum", window, window)
        else:
            peaks = ops.squeeze(ops.reduce_max(taps(self), -1), -1)
        return [peaks, _peaks(self, rank, taps)] if count > 1 else [peaks]


for _rank in _RANKS:
    _pools(_rank)


@aten("im2col")
def image_to_columns(
    self: Value, kernel_size: list[int], dilation: list[int], padding: list[int], stride: list[int]
) -> Value:
    taps = _Window(self, 2, False, kernel_size, stride, padding, dilation).taps(self, 0)
    return flatten(flatten(move_axes(taps, [-1], [-3]), -2), -3, -2)


@aten("col2im")
def columns_to_image(
    self: Value,
    output_size: list[Dim],
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
) -> Value:
    pixels = math.prod(output_size)
    places = image_to_columns(
        ops.reshape(ops.arange(pixels, I32) + 1, (1, *output_size)), kernel_size, dilation, padding, stride
    )
    planes = (*self.shape[:-2], self.shape[-2] // places.shape[0])
    updates = transpose(ops.reshape(self, (math.prod(planes), places.size)), 0, 1)
    blank = ops.full((pixels + 1, updates.shape[1]), 0, self.dtype)  # The first row takes what falls on the padding.
    image = ops.scatter_nd(blank, ops.reshape(places, (places.size, 1)), updates, "add")
    return ops.reshape(transpose(ops.slice_axis(image, 0, 1, pixels + 1), 0, 1), (*planes, *output_size))


def _scaled_size(size: Dim, factor: float) -> Dim:
    if isinstance(size, int):
        return math.floor(size * factor)
    numerator, denominator = factor.as_integer_ratio()
    require(denominator <= 1 << 10, f"a symbolic size times {factor} is no formula of integers")
    return size * numerator // denominator


def _resizing(
    name: str, method: Literal["nearest", "linear", "cubic"], alignment: ops.Alignment, antialias: bool
) -> None:
    @aten(name)
    def view(
        input: Value,
        output_size: list[Dim] | None,
        align_corners: bool = False,
        scale_factors: list[float] | None = None,
        scales: float | None = None,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Value:
        require(input.dtype.is_float or method == "nearest", "irt interpolates only floats")
        space = input.shape[2:]
        by_axis = [scales] if input.rank == 3 else [scales_d, scales_h, scales_w][-len(space) :]
        factors = [float(factor or 0) for factor in scale_factors or by_axis]
        counts = output_size or list(map(_scaled_size, space, factors))
        if align_corners and antialias:
            require(min(*space, *counts) > 1, "irt cannot align the corners of an antialiased axis of 1")
            factors = [(int(count) - 1) / (int(size) - 1) for size, count in zip(space, counts)]
        for axis, (size, count) in enumerate(zip(space, counts)):
            is_doubled = name == "upsample_nearest2d" and count == 2 * size
            if count == size or is_doubled or (align_corners and not antialias):
                factors[axis] = 0.0
        aligned = "align_corners" if align_corners and not antialias else alignment
        return ops.resize(input, (*input.shape[:2], *counts), (0.0, 0.0, *factors), method, aligned, antialias)


for _rank, _linear in zip(_RANKS, ("linear", "bilinear", "trilinear")):
    _resizing(f"upsample_nearest{_rank}d", "nearest", "asymmetric", False)
    _resizing(f"_upsample_nearest_exact{_rank}d", "nearest", "half_pixel", False)
    _resizing(f"upsample_{_linear}{_rank}d", "linear", "half_pixel", False)
_resizing("upsample_bicubic2d", "cubic", "half_pixel", False)
_resizing("_upsample_bilinear2d_aa", "linear", "half_pixel", True)
_resizing("_upsample_bicubic2d_aa", "cubic", "half_pixel", True)


@aten("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sample(
    input: Promoted, grid: Promoted, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Value:
    method: Any = ("linear", "nearest_even", "cubic")[interpolation_mode]
    padding: Any = ("constant", "border", "reflection" if align_corners else "symmetric")[padding_mode]
    return ops.grid_sample(input, grid, method=method, padding=padding, align_corners=align_corners)
