import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis.chips import chip_named
from irt.dialects import opening_for
from irt.ir import Array
from irt.shapes import Dim, at_most, even_cuts, fixed, with_size
from irt.toolkit import compressed_moves, weight_part

_MAX_PARTS = 64
"""Many branches that meet again are reported to slow Core ML's compiler down."""
_FEW_PARTS = 4


def _padded(x: Value, axis: int, low: Dim, high: Dim, fill: float = 0) -> Value:
    """A negative amount crops."""
    crops = [-amount if at_most(amount, 0) else 0 for amount in (low, high)]
    x = ops.slice_axis(x, axis, crops[0], x.shape[axis] - crops[1])
    return ops.pad_axis(x, fill, axis, low + crops[0], high + crops[1])


def _changed(op: Op, axis: int, **entries: object) -> dict[str, object]:
    """The attributes of `op` that `entries` names, with those entries at `axis`."""
    return {name: (*op.attrs[name][:axis], entry, *op.attrs[name][axis + 1 :]) for name, entry in entries.items()}


def _parts(window: int, limit: int) -> list[range]:
    require(window <= _MAX_PARTS * limit, f"a window of {window:,} would take more than {_MAX_PARTS} parts")
    return even_cuts(window, limit)


def _in_phases(x: Value, axis: int, count: int) -> Value:
    """`x` with each run of `count` positions along `axis` laid along a new axis 2, next to the channels."""
    runs = ops.reshape(x, (*x.shape[:axis], x.shape[axis] // count, count, *x.shape[axis + 1 :]))
    return ops.move_axis(runs, axis + 1, 2)


def _as_channels(phases: Value) -> Value:
    """The phases of a channel are neighbours, so they stay in its group."""
    batch, channels, count, *space = phases.shape
    return ops.reshape(phases, (batch, channels * count, *space))


def _by_phases(op: Op, axis: int) -> Value:
    """A strided convolution as one of stride 1, with the positions of each stride as channels.

    Taps that do not fill a stride get a convolution of their own: padding the kernel would multiply infinities by 0.
    """
    (x, kernel, *bias), count = op.operands, op.result.shape[axis]
    taps, stride, (low, _) = int(kernel.shape[axis]), op.attrs["strides"][axis - 2], op.attrs["padding"][axis - 2]
    whole, rest = divmod(taps, stride)
    length = (count - 1 + math.ceil(taps / stride)) * stride
    phases = _in_phases(_padded(x, axis, low, length - low - x.shape[axis]), axis, stride)
    attrs, terms = _changed(op, axis - 2, strides=1, padding=(0, 0)), list[Value]()
    for first, runs, width in ((0, whole, stride), (whole, 1, rest)):
        if runs and width:
            part = weight_part(kernel, axis, first * stride, first * stride + runs * width)
            read = ops.slice_axis(ops.slice_axis(phases, 2, 0, width), axis + 1, first, first + count - 1 + runs)
            operands = _as_channels(read), _as_channels(_in_phases(part, axis, width))
            terms.append(ops.rebuild(op, *operands, *(() if terms else bias), **attrs))
    return functools.reduce(ops.add, terms)


def _by_taps(op: Op, axis: int, limit: int) -> Value:
    """The sum of convolutions with parts of the kernel, each of which finds its place by its padding."""
    x, kernel, *bias = op.operands
    taps, gap, (low, high) = int(kernel.shape[axis]), op.attrs["dilation"][axis - 2], op.attrs["padding"][axis - 2]
    cuts, terms = _parts(taps, limit), list[Value]()
    is_transposed = op.attrs["input_dilation"][axis - 2] > 1
    # Padded once, since a part may read nothing but padding.
    if not is_transposed:
        x, low, high = _padded(x, axis, low, high), 0, 0
    for cut in cuts:
        padding = low - cut.start * gap, high - (taps - cut.stop) * gap
        read, padding = (x, padding) if is_transposed else (_padded(x, axis, *padding), (0, 0))
        part = weight_part(kernel, axis, cut.start, cut.stop)
        terms.append(ops.rebuild(op, read, part, *(() if terms else bias), **_changed(op, axis - 2, padding=padding)))
    return functools.reduce(ops.add, terms)


def _by_planes(op: Op) -> Value:
    """A 3-D convolution as a 2-D one. The planes that a window spans are channels, and the windows are the batch."""
    (x, kernel, *bias), (batch, outputs, count, *plane) = op.operands, op.result.shape
    require(op.attrs["input_dilation"][0] == 1, "it is transposed along its depth")
    taps, stride, gap = int(kernel.shape[2]), op.attrs["strides"][0], op.attrs["dilation"][0]
    require(taps <= _MAX_PARTS, f"a depth of {taps:,} would take more than {_MAX_PARTS} parts")
    # The Neural Engine pads only height and width.
    low, high = op.attrs["padding"][0]
    before, after = (ops.full(with_size(x.shape, 2, max(amount, 0)), 0, x.dtype) for amount in (low, high))
    x = ops.move_axis(ops.concat(before, _padded(x, 2, min(low, 0), min(high, 0)), after, axis=2), 2, 1)
    planes = [ops.slice_axis(x, 1, tap * gap, tap * gap + (count - 1) * stride + 1, stride) for tap in range(taps)]
    spans = ops.concat(*(ops.reshape(each, (batch * count, x.shape[2], 1, *x.shape[3:])) for each in planes), axis=2)
    attrs = {name: op.attrs[name][1:] for name in ("strides", "padding", "dilation", "input_dilation")}
    result = ops.rebuild(op, _as_channels(spans), _as_channels(kernel), *bias, layout=None, **attrs)
    return ops.move_axis(ops.reshape(result, (batch, count, outputs, *plane)), 1, 2)


@rule(on=ops.conv)
def wide_kernel(op: Op, context: Context) -> Value | None:
    (x, kernel, *_), chip, layout = op.operands, chip_named(context.settings.chip), op.attrs["layout"]
    limits = dict(zip(range(x.rank - 1, 1, -1), reversed(chip.max_kernel)))
    axis = next((axis for axis, limit in limits.items() if not at_most(kernel.shape[layout.kernel[axis]], limit)), None)
    if (axis is None and x.rank != 5) or x.rank > 5 or not x.dtype.is_float or 0 in (*x.shape, *op.result.shape):
        return None
    if layout != ops.Layout.channels_first(x.rank):
        return ops.conv_in_layout(op, ops.Layout.channels_first(x.rank))
    if x.rank == 5 or axis is None:
        return _by_planes(op)
    stride, gap, spread = (op.attrs[name][axis - 2] for name in ("strides", "dilation", "input_dilation"))
    if stride > 1 and gap == spread == 1 and at_most(x.shape[1] * stride, chip.max_channels):
        if isinstance(x.shape[axis], int):
            return _by_phases(op, axis)
        is_short = at_most(kernel.shape[axis], _FEW_PARTS * limits[axis])
        require(is_short, "it would take many parts, and two at most if --input-shape fixed its length")
    return _by_taps(op, axis, limits[axis])


class _Window(NamedTuple):
    """What a pool does along one axis."""

    axis: int
    size: int
    stride: int
    padding: tuple[int, int]
    outputs: Dim

    def outgrows(self, length: Dim) -> bool:
        """Whether it is the only window, and longer than its axis."""
        return self.outputs == 1 and at_most(length + 1, self.size)

    def own_elements(self, length: Dim) -> Array:
        """How many elements of each window are not padding."""
        length, count = fixed((length, self.outputs))
        starts = np.arange(count) * self.stride - self.padding[0]
        return np.clip(starts + self.size, 0, length) - np.clip(starts, 0, length)


def _one_window(op: Op, x: Value, window: _Window) -> Value:
    """A reduction of the elements that the only window covers."""
    axis, size, _, (low, _), _ = window
    covered = int(window.own_elements(x.shape[axis])[0])
    require(covered, "its window holds nothing but padding")
    x = ops.slice_axis(x, axis, max(-low, 0), max(-low, 0) + covered)
    if op.name == "reduce_window":
        return ops.REDUCTIONS[op.attrs["combine"]](x, axis)
    return ops.reduce_mean(x, axis) * (covered / size if op.attrs["count_padding"] else 1)


def _pool(op: Op, x: Value, axis: int, size: int, stride: int) -> Value:
    """A pool of the kind of `op`, along one axis and with no padding."""
    window, strides = (with_size((1,) * x.rank, axis, amount) for amount in (size, stride))
    return x if size == stride == 1 else ops.rebuild(op, x, window=window, strides=strides, padding=[(0, 0)] * x.rank)


def _pool_of_pools(op: Op, x: Value, axis: int, size: int, stride: int, limit: int) -> Value:
    """Runs that no window cuts are pooled first. What is still too wide is combined from shifted parts."""
    if size <= limit:
        return _pool(op, x, axis, size, stride)
    if run := next((run for run in range(limit, 1, -1) if size % run == stride % run == 0), None):
        return _pool_of_pools(op, _pool(op, x, axis, run, run), axis, size // run, stride // run, limit)
    terms = []
    for cut in _parts(size, limit):
        part = _pool(op, _padded(x, axis, -cut.start, cut.stop - size), axis, len(cut), stride)
        terms.append(part * (len(cut) / size) if op.name == "average_pool" else part)
    combine: Callable[[Value, Value], Value] = ops.DEFINITIONS[op.attrs.get("combine", "add")]
    return functools.reduce(combine, terms)


def _many_windows(op: Op, x: Value, window: _Window, limit: int) -> Value:
    axis, size, stride, padding, _ = window
    padded = _padded(x, axis, *padding, ops.neutral(op.attrs.get("combine", "add"), x.dtype))
    pooled = _pool_of_pools(op, padded, axis, size, stride, limit)
    if op.attrs.get("count_padding", True) or not any(padding):
        return pooled
    counts = window.own_elements(x.shape[axis])
    require(counts.all(), "a window holds nothing but padding")
    return pooled * ops.along(ops.constant(size / counts, x.dtype), axis, x.rank)


@rule(on=(ops.reduce_window, ops.average_pool))
def wide_pool(op: Op, context: Context) -> Value | None:
    """A pool is a pool along each of its axes in turn, so the wide ones are taken out of it."""
    (x,), limit = op.operands, chip_named(context.settings.chip).max_pool_window
    windows = map(_Window, range(x.rank), op.attrs["window"], op.attrs["strides"], op.attrs["padding"], op.result.shape)
    wide = [each for each in windows if each.size > limit or each.outgrows(x.shape[each.axis])]
    if not wide or not x.dtype.is_float or 0 in (*x.shape, *op.result.shape):
        return None
    require(max(op.attrs.get("dilation", [1])) == 1, "its window is dilated")
    attrs = {name: list(op.attrs[name]) for name in ("window", "strides", "padding")}
    for window in wide:
        x = _one_window(op, x, window) if window.outputs == 1 else _many_windows(op, x, window, limit)
        attrs["window"][window.axis], attrs["strides"][window.axis], attrs["padding"][window.axis] = 1, 1, (0, 0)
    is_done = max(*attrs["window"], *attrs["strides"]) == 1 and x.type == op.result.type
    return x if is_done else ops.rebuild(op, x, **attrs)


@define_pass(Promise.REASSOCIATING)
def fit_windows(context: Context) -> None:
    """Compute a convolution or a pool whose window exceeds the limit of `--chip` with windows that do not.

    A strided convolution, such as a patch embedding, takes the positions within a stride as channels. Any other is a
    sum over parts of its kernel. A pool with one window is a reduction, and any other is made of smaller pools. A
    3-D convolution becomes a 2-D one. No weight grows, and a compressed one stays compressed.
    """
    if context.apply(wide_kernel, wide_pool, opening_for(wide_kernel, wide_pool)):
        context.apply(compressed_moves)
