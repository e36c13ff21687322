"""Ops that combine elements along axes. A reduction keeps its axes, with size 1; dropping them is a reshape."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from irt.ir import DYNAMIC, I32, Array, DType, Shape, TensorType, Value
from irt.ops.definition import (
    PURE,
    REDUCTION,
    Axes,
    Axis,
    Definition,
    check,
    constant,
    fused,
    normal_axes,
    normal_axis,
    primitive,
)
from irt.ops.dynamic import dynamic_broadcast, size_of, sizes_of
from irt.ops.elementwise import cast, highest, lowest, multiply, widened
from irt.ops.shape import pad_array, with_size

Combiner: TypeAlias = Literal["add", "multiply", "maximum", "minimum"]
"""The name of the elementwise op that combines. On booleans, `maximum` is *or* and `minimum` is *and*."""
Padding: TypeAlias = Sequence[tuple[int, int]]
"""The amounts before and after each axis."""


def neutral(combine: Combiner, dtype: DType) -> Any:
    """What a reduction starts from."""
    return {"add": 0, "multiply": 1, "maximum": lowest(dtype), "minimum": highest(dtype)}[combine]


def _reduction(name: str, combine: Combiner) -> Definition[[Value, Axes], Value]:
    def kernel(x: Array, axes: Shape) -> Any:
        return getattr(np, combine).reduce(x, axes, x.dtype, keepdims=True, initial=neutral(combine, DType.of(x.dtype)))

    def construct(x: Value, axes: Axes) -> Value:
        axes = normal_axes(axes, x.rank)
        shape = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
        return definition.create([x], TensorType(shape, x.dtype), axes=axes) if axes else x

    construct.__doc__ = f"The elements along `axes`, combined by `{combine}`."
    definition = Definition(name, construct, REDUCTION, kernel)
    return definition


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


@fused(REDUCTION)
def reduce_mean(x: Value, axes: Axes) -> Value:
    """The mean along `axes`."""
    total = reduce_sum(widened(x), axes)
    count = functools.reduce(multiply, [size_of(x, axis) for axis in normal_axes(axes, x.rank)], constant(1, I32))
    return cast(total / cast(count, total.dtype), x.dtype)


def _position(name: str, kernel: Callable[..., Any], what: str) -> Definition[[Value, Axis], Value]:
    def construct(x: Value, axis: Axis) -> Value:
        axis = normal_axis(axis, x.rank)
        return definition.create([x], TensorType(with_size(x.shape, axis, 1), I32), axis=axis)

    construct.__doc__ = f"The int32 position of the first {what} element along `axis`, which is kept. NaN wins."
    definition = Definition(name, construct, PURE, lambda x, axis: kernel(x, axis, keepdims=True))
    return definition


argmax = _position("argmax", np.argmax, "greatest")
argmin = _position("argmin", np.argmin, "least")


def _argsort(x: Array, axis: int, descending: bool) -> Any:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@primitive(_argsort)
def argsort(x: Value, axis: Axis, descending: bool = False) -> Value:
    """The int32 positions that sort `axis`. Equal elements keep their order, and NaN is the greatest."""
    return argsort.create([x], TensorType(x.shape, I32), axis=normal_axis(axis, x.rank), descending=descending)


def _cumsum(x: Array, axis: int, reverse: bool) -> Array:
    return np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)


@primitive(_cumsum)
def cumsum(x: Value, axis: Axis, reverse: bool = False) -> Value:
    """The sum of each element and those before it along `axis`; with `reverse`, those after it."""
    return cumsum.create([x], x.tensor, axis=normal_axis(axis, x.rank), reverse=reverse)


def window_count(size: int, window: int, stride: int, padding: tuple[int, int], dilation: int) -> int:
    """How many windows fit along one axis."""
    return DYNAMIC if size == DYNAMIC else max((size + sum(padding) - (window - 1) * dilation - 1) // stride + 1, 0)


def window_taps(x: Array, window: Shape, strides: Shape, dilation: Shape) -> Iterator[tuple[Shape, Array]]:
    """For each offset in a window over the last axes of `x`, the element at that offset of every window."""
    whole = (slice(None),) * (x.ndim - len(window))
    sizes = x.shape[len(whole) :]
    counts = list(map(window_count, sizes, window, strides, itertools.repeat((0, 0)), dilation))
    for offset in np.ndindex(*window):
        spans = zip(offset, dilation, strides, counts)
        yield offset, x[whole + tuple([slice(at * gap, at * gap + n * step, step) for at, gap, step, n in spans])]


def _reduce_window(
    x: Array, combine: Combiner, window: Shape, strides: Shape, padding: Padding, dilation: Shape
) -> Any:
    low, high = zip(*padding)
    x = pad_array(x, neutral(combine, DType.of(x.dtype)), low, high, (0,) * x.ndim)
    return functools.reduce(getattr(np, combine), (tap for _, tap in window_taps(x, window, strides, dilation)))


@primitive(_reduce_window)
def reduce_window(
    x: Value,
    combine: Combiner,
    window: Sequence[int],
    strides: Sequence[int] | None = None,
    padding: Padding | None = None,
    dilation: Sequence[int] | None = None,
) -> Value:
    """Each window of `x` combined into one element. All arguments cover every axis; padding counts for nothing."""
    ones = (1,) * x.rank
    window, strides, dilation = tuple(window), tuple(strides or ones), tuple(dilation or ones)
    padding = tuple([(low, high) for low, high in padding or [(0, 0)] * x.rank])
    check(len(window) == len(strides) == len(padding) == len(dilation) == x.rank, "a window must cover every axis")
    if window == strides == ones and not any(map(any, padding)):
        return x
    type = TensorType(tuple(map(window_count, x.shape, window, strides, padding, dilation)), x.dtype)
    return reduce_window.create(
        [x], type, combine=combine, window=window, strides=strides, padding=padding, dilation=dilation
    )


@fused()
def average_pool(
    x: Value, window: Sequence[int], strides: Sequence[int], padding: Padding, count_padding: bool = True
) -> Value:
    """The mean of each window, given as for `reduce_window`. Without `count_padding`, of its own elements only."""
    total = reduce_window(widened(x), "add", window, strides, padding)
    if count_padding or not any(map(any, padding)):
        return cast(total / math.prod(window), x.dtype)
    sizes = [size if any(amounts) else extent for size, extent, amounts in zip(sizes_of(x), window, padding)]
    ones = dynamic_broadcast(constant(1, total.dtype), *sizes)
    return cast(total / reduce_window(ones, "add", window, strides, padding), x.dtype)
