"""MIL's convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import Decline, require
from irt.ir import Value
from irt.shapes import Dim, all_fixed, dims

_EXTRA_IN_FRONT = {"valid": None, "custom": None, "same": False, "same_lower": True}


def _each(amounts: list[int] | None, x: Value) -> list[int]:
    amounts = amounts or [1] * (x.rank - 2)
    require(
        len(amounts) == x.rank - 2 and min(amounts, default=1) > 0, "it needs a positive step for each spatial axis"
    )
    return amounts


def _spans(window: Sequence[Dim], dilations: Sequence[int]) -> list[int]:
    return [(int(size) - 1) * gap + 1 for size, gap in zip(window, dilations)]


def _halves(total: int, pad_type: str) -> tuple[int, int]:
    front = (max(total, 0) + bool(choose(_EXTRA_IN_FRONT, pad_type))) // 2
    return front, total - front


def _explicit_padding(x: Value, pad_type: str, pad: list[int] | None) -> list[tuple[int, int]] | None:
    """None for the pad types that depend on the sizes."""
    if choose(_EXTRA_IN_FRONT, pad_type) is not None:
        return None
    if pad is None or pad_type.lower() == "valid":
        return [(0, 0)] * (x.rank - 2)
    require(len(pad) == 2 * (x.rank - 2), "it needs two amounts of padding for each spatial axis")
    return list(zip(pad[::2], pad[1::2]))


def _padding(
    x: Value, spans: Sequence[int], strides: Sequence[int], pad_type: str, pad: list[int] | None
) -> list[tuple[int, int]]:
    if (padding := _explicit_padding(x, pad_type, pad)) is not None:
        return padding
    axes = list(zip(x.shape[2:], spans, strides))
    totals = [dims.maximum(span - 1 - (size - 1) % stride, 0) for size, span, stride in axes]
    require(all_fixed(totals), "its padding depends on a size that is known only at run time; --input-shape fixes it")
    return [_halves(int(total), pad_type) for total in totals]


def _crops(
    x: Value, spans: list[int], strides: list[int], pad_type: str, pad: list[int] | None, wanted: list[int] | None
) -> list[tuple[int, int]]:
    """What a transposed convolution crops from its full result, in which every input reaches all that it can."""
    explicit = _explicit_padding(x, pad_type, pad)
    crops = explicit or [_halves(span - stride, pad_type) for span, stride in zip(spans, strides)]
    if wanted is None:
        return crops
    require(all_fixed(x.shape[2:]), "it has an output shape, but its input's is known only at run time")
    totals = [
        (int(size) - 1) * stride + span - out
        for size, stride, span, out in zip(x.shape[2:], strides, spans, wanted[2:])
    ]
    return [(low, total - low) if explicit else _halves(total, pad_type) for (low, _), total in zip(crops, totals)]


@views("conv", mixed=True)
@expands("conv_transpose", mixed=True)
def conv(
    site: Site,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    strides: list[int] | None = None,
    pad_type: str = "valid",
    pad: list[int] | None = None,
    dilations: list[int] | None = None,
    groups: int = 1,
    output_shape: list[int] | None = None,
) -> Value:
    strides, dilations = _each(strides, x), _each(dilations, x)
    require(groups > 0, "it needs at least one group")
    spans = _spans(weight.shape[2:], dilations)
    if site.name == "conv":
        padding = _padding(x, spans, strides, pad_type, pad)
        return ops.conv(x, weight, bias, strides=strides, padding=padding, dilation=dilations, groups=groups)
    inputs, outputs, *window = weight.shape
    grouped = ops.move_axis(ops.reshape(weight, (groups, inputs // groups, outputs, *window)), 2, 1)
    kernel = ops.flip(ops.reshape(grouped, (groups * outputs, inputs // groups, *window)), range(2, x.rank))
    crops = _crops(x, spans, strides, pad_type, pad, output_shape)
    padding = [(span - 1 - low, span - 1 - high) for span, (low, high) in zip(spans, crops)]
    return ops.conv(x, kernel, bias, padding=padding, dilation=dilations, groups=groups, input_dilation=strides)


def _overhang(size: Dim, window: int, stride: int, padding: tuple[int, int]) -> int:
    """How far the last window reaches past the padding when the count of windows is rounded up."""
    extra = -(size + sum(padding) - window) % stride
    if not isinstance(extra, int):
        raise Decline("`ceil_mode` needs a size that is known only at run time")
    starts_outside = any(padding) and padding[1] + extra >= window
    return 0 if starts_outside else extra


@views("max_pool", "avg_pool")
@expands("l2_pool")
def pool(
    site: Site,
    x: Value,
    kernel_sizes: list[int],
    strides: list[int] | None = None,
    pad_type: str = "valid",
    pad: list[int] | None = None,
    ceil_mode: bool = False,
    exclude_padding_from_average: bool = False,
) -> Value:
    window, steps = (1, 1, *_each(kernel_sizes, x)), (1, 1, *_each(strides, x))
    padding = ((0, 0), (0, 0), *_padding(x, window[2:], steps[2:], pad_type, pad))
    extra = list(map(_overhang, x.shape, window, steps, padding)) if ceil_mode else [0] * x.rank
    reach = tuple([(low, high + more) for (low, high), more in zip(padding, extra)])
    if site.name == "max_pool":
        return ops.reduce_window(x, "maximum", window, steps, reach)
    if site.name == "l2_pool":
        wide = ops.widen(x)
        return ops.cast(ops.sqrt(ops.reduce_window(wide * wide, "add", window, steps, reach)), x.dtype)
    if exclude_padding_from_average or not any(extra):
        return ops.average_pool(x, window, steps, reach, count_padding=not exclude_padding_from_average)
    # The padding counts, but the overhang never does.
    site.keep_whole(any(map(any, padding)))
    overhang = tuple([(0, more) for more in extra])
    return ops.average_pool(ops.pad(x, 0, *zip(*padding)), window, steps, overhang, count_padding=False)
