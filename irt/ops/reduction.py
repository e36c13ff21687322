"""Ops that combine elements along axes. A reduction keeps its axes, with size 1; dropping them is a reshape."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from irt.ir import DEFINITIONS, I32, Array, DType, Op, TensorType, Value
from irt.ops.bounds import UNBOUNDED, Range, RangeLookup, hull, positions_below, sum_of
from irt.ops.definition import PURE, REDUCTION, Definition, ErrorFlow, Facts, expect, full, fused, primitive
from irt.ops.elementwise import cast, highest, lowest, widen
from irt.ops.parameters import Axes, Axis, PerAxis
from irt.ops.shape import pad_array
from irt.ops.signatures import AxisKind, along_axes
from irt.shapes import Dim, Ints, at_most, fixed, normal_axes, normal_axis, permuted, window_count, with_size

Combiner: TypeAlias = Literal["add", "multiply", "maximum", "minimum"]
"""The name of the elementwise op that combines. On booleans, `maximum` is *or* and `minimum` is *and*."""
Padding: TypeAlias = Sequence[tuple[int, int]]
"""The amounts before and after each axis."""


def _error_flow(combine: Combiner) -> ErrorFlow:
    """That of one step, except that the errors of a long product build up."""
    return ErrorFlow.AMPLIFIED if combine == "multiply" else ErrorFlow(DEFINITIONS[combine].error_flow)


def neutral(combine: Combiner, dtype: DType) -> Any:
    """What a reduction starts from."""
    return {"add": 0, "multiply": 1, "maximum": lowest(dtype), "minimum": highest(dtype)}[combine]


def _reduction(name: str, combine: Combiner) -> Definition[[Value, Axes], Value]:
    def kernel(x: Array, axes: Ints) -> Any:
        return getattr(np, combine).reduce(x, axes, x.dtype, keepdims=True, initial=neutral(combine, DType.of(x.dtype)))

    def construct(x: Value, axes: Axes) -> Value:
        axes = normal_axes(axes, x.rank)
        shape = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
        return definition.create([x], TensorType(shape, x.dtype), axes=axes) if axes else x

    def bounds(op: Op, ranges: RangeLookup) -> Range:
        (x,) = op.operands
        return _combined_range(combine, x, math.prod(permuted(x.shape, op.attrs["axes"])), ranges)

    construct.__doc__ = f"The elements along `axes`, combined by `{combine}`."
    pairwise = DEFINITIONS[combine].traits
    traits = replace(REDUCTION, selects=pairwise.selects, keeps_low_bits=pairwise.keeps_low_bits)
    facts = Facts(axes=along_axes(AxisKind.REDUCED), bounds=bounds, error_flow=_error_flow(combine), combiner=combine)
    definition = Definition(name, construct, traits, kernel, **facts)
    return definition


def _combined_range(combine: Combiner, x: Value, count: Dim, ranges: RangeLookup, at_least: Dim | None = None) -> Range:
    """The range of `count` elements of `x` combined into one, or of any number of them from `at_least` up to that."""
    if combine == "add":
        return sum_of(ranges[x], count, x.dtype, at_least)
    if combine == "multiply":
        is_mask = x.dtype.is_integer and ranges[x].within(-1, 1)
        return Range(min(ranges[x].low, 0), 1) if is_mask else UNBOUNDED
    start = neutral(combine, x.dtype)
    return ranges[x] if at_most(1, count if at_least is None else at_least) else hull(ranges[x], Range(start, start))


reduce_sum = _reduction("reduce_sum", "add")
reduce_prod = _reduction("reduce_prod", "multiply")
reduce_max = _reduction("reduce_max", "maximum")
reduce_min = _reduction("reduce_min", "minimum")
REDUCTIONS: dict[Combiner, Definition[[Value, Axes], Value]] = {
    "add": reduce_sum,
    "multiply": reduce_prod,
    "maximum": reduce_max,
    "minimum": reduce_min,
}
"""The reduction for each `Combiner`."""


def combiner_of(op: Op) -> Combiner | None:
    """What `op` combines elements with, if it is a plain reduction, a window or a scatter."""
    combine: Combiner | None = op.attrs.get("combine", DEFINITIONS[op.name].combiner) if op.traits.vocabulary else None
    return combine


@fused(replace(REDUCTION, wide_inside=True))
def reduce_mean(x: Value, axes: Axes) -> Value:
    """The mean along `axes`."""
    total = reduce_sum(widen(x), axes)
    return cast(total / math.prod(permuted(x.shape, normal_axes(axes, x.rank))), x.dtype)


def _position_bounds(op: Op, ranges: RangeLookup) -> Range:
    return positions_below(op.operands[0].shape[op.attrs["axis"]])


_LOCATES = replace(PURE, locates=True)
_POSITION = Facts(bounds=_position_bounds, error_flow=ErrorFlow.DISCRETE)


def _position(name: str, kernel: Callable[..., Any], what: str) -> Definition[[Value, Axis], Value]:
    def construct(x: Value, axis: Axis) -> Value:
        axis = normal_axis(axis, x.rank)
        return definition.create([x], TensorType(with_size(x.shape, axis, 1), I32), axis=axis)

    construct.__doc__ = f"The int32 position of the first {what} element along `axis`, which is kept. NaN wins."
    facts = _POSITION | Facts(axes=along_axes(AxisKind.REDUCED))
    definition = Definition(name, construct, _LOCATES, lambda x, axis: kernel(x, axis, keepdims=True), **facts)
    return definition


argmax = _position("argmax", np.argmax, "greatest")
argmin = _position("argmin", np.argmin, "least")


def _argsort(x: Array, axis: int, descending: bool) -> Any:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@primitive(_argsort, _LOCATES, **_POSITION | Facts(axes=along_axes(AxisKind.SCANNED)))
def argsort(x: Value, axis: Axis, descending: bool = False) -> Value:
    """The int32 positions that sort `axis`. Equal elements keep their order, and NaN is the greatest."""
    return argsort.create([x], TensorType(x.shape, I32), axis=normal_axis(axis, x.rank), descending=descending)


def _cumsum(x: Array, axis: int, reverse: bool) -> Array:
    return np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)


def _cumsum_bounds(op: Op, ranges: RangeLookup) -> Range:
    (x,) = op.operands
    return _combined_range("add", x, x.shape[op.attrs["axis"]], ranges, at_least=1)


@primitive(
    _cumsum,
    replace(PURE, keeps_low_bits=True, linear=True),
    axes=along_axes(AxisKind.SCANNED),
    bounds=_cumsum_bounds,
    error_flow=ErrorFlow.SUMMED,
)
def cumsum(x: Value, axis: Axis, reverse: bool = False) -> Value:
    """The sum of each element and those before it along `axis`; with `reverse`, those after it."""
    return cumsum.create([x], x.tensor, axis=normal_axis(axis, x.rank), reverse=reverse)


def window_taps(x: Array, window: Ints, strides: Ints, dilation: Ints) -> Iterator[tuple[Ints, Array]]:
    """For each offset in a window over the last axes of `x`, the element at that offset of every window."""
    whole = (slice(None),) * (x.ndim - len(window))
    sizes = x.shape[len(whole) :]
    counts = fixed(map(window_count, sizes, window, strides, itertools.repeat((0, 0)), dilation))
    for offset in np.ndindex(*window):
        spans = zip(offset, dilation, strides, counts)
        yield offset, x[whole + tuple([slice(at * gap, at * gap + n * step, step) for at, gap, step, n in spans])]


def _reduce_window(x: Array, combine: Combiner, window: Ints, strides: Ints, padding: Padding, dilation: Ints) -> Any:
    low, high = zip(*padding)
    x = pad_array(x, neutral(combine, DType.of(x.dtype)), low, high, (0,) * x.ndim)
    return functools.reduce(getattr(np, combine), (tap for _, tap in window_taps(x, window, strides, dilation)))


def _window_bounds(op: Op, ranges: RangeLookup) -> Range:
    is_padded = max(itertools.chain(*op.attrs["padding"]), default=0) > 0
    count = math.prod(op.attrs["window"])
    return _combined_range(op.attrs["combine"], op.operands[0], count, ranges, at_least=0 if is_padded else count)


@primitive(
    _reduce_window,
    axes=along_axes(AxisKind.WINDOWED),
    bounds=_window_bounds,
    flops=lambda op: op.result.size * math.prod(op.attrs["window"]),
    error_flow=lambda op: _error_flow(op.attrs["combine"]),
)
def reduce_window(
    x: Value,
    combine: Combiner,
    window: Annotated[Sequence[int], PerAxis(1)],
    strides: Annotated[Sequence[int] | None, PerAxis(1)] = None,
    padding: Annotated[Padding | None, PerAxis((0, 0))] = None,
    dilation: Annotated[Sequence[int] | None, PerAxis(1)] = None,
) -> Value:
    """Each window of `x` combined into one element. All arguments cover every axis; padding counts for nothing."""
    ones = (1,) * x.rank
    window, strides, dilation = tuple(window), tuple(strides or ones), tuple(dilation or ones)
    padding = tuple([(low, high) for low, high in padding or [(0, 0)] * x.rank])
    expect(len(window) == len(strides) == len(padding) == len(dilation) == x.rank, "a window must cover every axis")
    if window == strides == ones and not any(map(any, padding)):
        return x
    type = TensorType(tuple(map(window_count, x.shape, window, strides, padding, dilation)), x.dtype)
    return reduce_window.create(
        [x], type, combine=combine, window=window, strides=strides, padding=padding, dilation=dilation
    )


@fused(replace(PURE, wide_inside=True))
def average_pool(
    x: Value,
    window: Annotated[Sequence[int], PerAxis(1)],
    strides: Annotated[Sequence[int], PerAxis(1)],
    padding: Annotated[Padding, PerAxis((0, 0))],
    count_padding: bool = True,
) -> Value:
    """The mean of each window, given as for `reduce_window`. Without `count_padding`, of its own elements only."""
    total = reduce_window(widen(x), "add", window, strides, padding)
    if count_padding or not any(map(any, padding)):
        return cast(total / math.prod(window), x.dtype)
    sizes = [size if any(amounts) else extent for size, extent, amounts in zip(x.shape, window, padding)]
    ones = full(sizes, 1, total.dtype)
    return cast(total / reduce_window(ones, "add", window, strides, padding), x.dtype)
