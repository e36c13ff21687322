"""Reductions, running totals and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from irt import ops
from irt.dialects.aten.binding import Aliasing, Axes, Promoted, as_tensor, aten, promoted
from irt.dialects.aten.view_shape import broadcast_together, flatten
from irt.dialects.aten.view_slicing import narrow, slice_of
from irt.errors import require
from irt.ir import BOOL, I32, TensorType, Value
from irt.ops import Axis, Combiner
from irt.shapes import Dim, dims, padded_to, permuted, with_size

Reduction = Callable[[Value, Any], Value]


def _finished(x: Value, axes: Any, keepdim: bool) -> Value:
    return x if keepdim else ops.squeeze(x, axes)


def _plain(name: str, reduce: Reduction) -> None:
    @aten(name)
    def view(self: Promoted, dim: Axes, keepdim: bool = False) -> Value:
        return _finished(reduce(self, dim), dim, keepdim)


def _truth(name: str, reduce: Reduction) -> None:
    @aten(name)
    def view(self: Value, dim: list[int] | None = None, keepdim: bool = False) -> Value:
        axes = range(self.rank) if dim is None or not self.rank else dim
        return _finished(reduce(as_tensor(self, BOOL), axes), axes, keepdim)


def _orderable(x: Value) -> Value:
    return ops.cast(x, I32) if x.dtype is BOOL else x


def _log_of_sum(x: Value, axes: Any) -> Value:
    require(x.dtype.is_float, "irt knows it only for real numbers")
    return ops.logsumexp(x, axes)


def _extreme(name: str, pairwise: Reduction, reduce: Reduction, locate: Reduction) -> None:
    @aten(f"arg{name}")
    def position(self: Value, dim: int | None = None, keepdim: bool = False) -> Value:
        if dim is None or not self.rank:
            return ops.reshape(locate(_orderable(flatten(self)), 0), (1,) * self.rank * keepdim)
        return _finished(locate(_orderable(self), dim), dim, keepdim)

    @aten(name)
    def value(self: Promoted, other: Promoted | None = None, dim: int | None = None, keepdim: bool = False) -> Any:
        if other:
            return pairwise(self, other)
        axes = range(self.rank) if dim is None or not self.rank else dim
        return [_finished(reduce(self, axes), axes, keepdim), *([] if dim is None else [position(self, dim, keepdim)])]

    _plain(f"a{name}", reduce)


_plain("sum", lambda x, axes: ops.reduce_max(x, axes) if x.dtype is BOOL else ops.reduce_sum(ops.widen(x), axes))
_plain("prod", lambda x, axes: ops.reduce_min(x, axes) if x.dtype is BOOL else ops.reduce_prod(x, axes))
_plain("mean", ops.reduce_mean)
_plain("logsumexp", _log_of_sum)
_truth("count_nonzero", lambda x, axes: ops.reduce_sum(ops.cast(x, I32), axes))
_truth("any", ops.reduce_max)
_truth("all", ops.reduce_min)
_extreme("max", ops.maximum, ops.reduce_max, ops.argmax)
_extreme("min", ops.minimum, ops.reduce_min, ops.argmin)


@aten("sum_to_size", aliasing=Aliasing.IF_UNCHANGED)
def sum_to_size(self: Promoted, size: list[Dim]) -> Value:
    axes = [axis for axis, (old, new) in enumerate(zip(self.shape, padded_to(tuple(size), self.rank))) if old != new]
    return ops.reshape(ops.reduce_sum(_orderable(self), axes), size)


@aten("var_mean", "var")
def variance_and_mean(
    self: Value, dim: Axes, unbiased: bool = True, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    x, count = ops.widen(self), math.prod(permuted(self.shape, dim))
    mean = ops.reduce_mean(x, dim)
    deviation = ops.abs(x - mean) if x.dtype.is_complex else x - mean
    variance = ops.reduce_mean(deviation * deviation, dim)
    if lost := unbiased if correction is None else correction:
        whole = as_tensor(count, variance.dtype)
        variance *= whole / ops.maximum(whole - float(lost), 0)
    return [_finished(each, dim, keepdim) for each in (variance, mean)]


@aten("std_mean", "std")
def deviation_and_mean(
    self: Value, dim: Axes, unbiased: bool = True, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    variance, mean = variance_and_mean(self, dim, unbiased, correction, keepdim)
    return [ops.sqrt(variance), mean]


def p_norm(x: Value, p: float, axes: Any) -> Value:
    x = ops.widen(ops.abs(x) if x.dtype.is_complex else x)
    if p == 2:
        return ops.sqrt(ops.reduce_sum(x * x, axes))
    if math.isinf(p):
        return ops.maximum((ops.reduce_max if p > 0 else ops.reduce_min)(ops.abs(x), axes), 0)
    if p == 0:
        return ops.reduce_sum(ops.cast(ops.not_equal(x, 0), x.dtype), axes)
    return ops.reduce_sum(ops.abs(x) ** p, axes) ** (1 / p)


@aten("linalg_vector_norm", "norm")
def vector_norm(
    self: Value, dim: Axes, result: TensorType, ord: float = 2, p: float | None = None, keepdim: bool = False
) -> Value:
    x = ops.cast(self, result.dtype) if result.dtype.holds(self.dtype) else self
    return _finished(p_norm(x, ord if p is None else p, dim), dim, keepdim)


@aten("linalg_norm")
def norm(self: Value, dim: Axes, result: TensorType, ord: Any = None, keepdim: bool = False) -> Value:
    require(ord in (None, "fro") or len(dim) == 1, "irt knows only the Frobenius norm of a matrix")
    return vector_norm(self, dim, result, 2 if ord in (None, "fro") else ord, keepdim=keepdim)


@aten("cosine_similarity")
def cosine_similarity(x1: Promoted, x2: Promoted, dim: int = 1, eps: float = 1e-8) -> Value:
    both = [ops.to_rank(ops.widen(x), 1) for x in broadcast_together([x1, x2])]
    a, b = (x / ops.maximum(p_norm(x, 2, dim), eps) for x in both)
    return ops.squeeze(ops.reduce_sum(a * b, dim), dim)


@aten("_weight_norm")
def weight_norm(v: Value, g: Value, dim: int = 0) -> Value:
    others = [axis for axis in range(v.rank) if axis != dim]
    return v * ops.cast(ops.widen(g) / p_norm(v, 2, others), v.dtype)


@aten("cdist", "_cdist_forward")
def distances(x1: Value, x2: Value, p: float = 2, compute_mode: Any = None) -> Value:
    return ops.squeeze(p_norm(ops.expand_dims(x1, -2) - ops.expand_dims(x2, -3), p, -1), -1)


@aten("pdist", "_pdist_forward")
def distances_of_pairs(self: Value, p: float = 2) -> Value:
    count = int(self.shape[0])
    above_diagonal = [row * count + column for row in range(count) for column in range(row + 1, count)]
    return ops.gather(flatten(distances(self, self, p)), ops.constant(above_diagonal, I32))


@aten("softmax", "_softmax", "special_softmax")
def softmax(self: Promoted, dim: Axis) -> Value:
    return ops.softmax(self, dim)


@aten("_safe_softmax")
def safe_softmax(self: Promoted, dim: Axis) -> Value:
    return ops.where(ops.equal(ops.reduce_max(self, dim), -math.inf), 0, ops.softmax(self, dim))


@aten("log_softmax", "_log_softmax", "special_log_softmax")
def log_softmax(self: Promoted, dim: Axis) -> Value:
    return ops.log_softmax(self, dim)


@aten("cumsum")
def running_sum(self: Promoted, dim: Axis) -> Value:
    return ops.cumsum(_orderable(self), dim)


def _running(x: Value, axis: int, combine: Combiner) -> Value:
    """Each round doubles the number of elements that each has taken in."""
    x, size = ops.widen(_orderable(x)), int(x.shape[axis])
    for shift in (1 << power for power in range(max(size - 1, 0).bit_length())):
        amounts = with_size([0] * x.rank, axis, shift)
        earlier = ops.pad(slice_of(x, axis, 0, -shift), ops.neutral(combine, x.dtype), amounts, [0] * x.rank)
        x = ops.DEFINITIONS[combine](x, earlier)
    return x


@aten("cumprod")
def running_product(self: Promoted, dim: Axis) -> Value:
    return _running(self, dim, "multiply")


def _running_extreme(name: str, combine: Combiner) -> None:
    @aten(name)
    def view(self: Value, dim: Axis) -> list[Value]:
        x = ops.widen(_orderable(self))
        extremes = _running(x, dim, combine)
        places = ops.where(ops.equal(x, extremes) | ops.not_equal(x, x), ops.iota(x.shape, dim, I32), 0)
        return [extremes, _running(places, dim, "maximum")]


_running_extreme("cummax", "maximum")
_running_extreme("cummin", "minimum")


@aten("diff")
def differences(
    self: Promoted, n: int = 1, dim: Axis = -1, prepend: Promoted | None = None, append: Promoted | None = None
) -> Value:
    x = ops.concat(*(piece for piece in (prepend, self, append) if piece), axis=dim) if n else self
    for _ in range(n):
        x = (ops.bitwise_xor if x.dtype is BOOL else ops.subtract)(slice_of(x, dim, 1), slice_of(x, dim, 0, -1))
    return x


@aten("argsort")
def argsort(self: Value, dim: Axis = -1, descending: bool = False, stable: bool | None = None) -> Value:
    return ops.argsort(_orderable(self), dim, descending)


@aten("sort")
def sort(self: Value, dim: Axis = -1, descending: bool = False, stable: bool | None = None) -> list[Value]:
    positions = argsort(self, dim, descending)
    return [ops.gather_along_axis(self, positions, dim), positions]


@aten("topk")
def top_k(self: Value, k: Dim, dim: Axis = -1, largest: bool = True, sorted: bool = True) -> Any:
    if isinstance(k, int):
        return ops.top_k(self, k, dim, largest)
    return [ops.slice_axis(x, dim, 0, dims.minimum(k, x.shape[dim])) for x in sort(self, dim, largest)]


@aten("kthvalue")
def kth_value(self: Value, k: Dim, dim: Axis = -1, keepdim: bool = False) -> list[Value]:
    return [_finished(narrow(x, dim, k - 1, 1), dim, keepdim) for x in sort(self, dim)]


@aten("median")
def median(self: Value, dim: int | None = None, keepdim: bool = False) -> list[Value]:
    """The lower of the two in the middle, or else NaN, which is sorted last."""
    x = flatten(self) if dim is None or not self.rank else self
    axis = (dim or 0) % x.rank
    require(x.shape[axis] != 0, "it has no elements")
    middle, last = (kth_value(x, k, axis, keepdim) for k in ((x.shape[axis] + 1) // 2, x.shape[axis]))
    return [ops.where(ops.not_equal(last[0], last[0]), *pair) for pair in zip(last, middle)]


@aten("histc")
def histogram(self: Value, bins: int = 100, min: float = 0, max: float = 0) -> Value:
    require(min < max, "irt knows it only with a range")
    x, _ = promoted(flatten(ops.widen(self)), 0.0)
    place = ops.minimum(ops.floor((x - min) * bins / (max - min)), bins - 1)
    place = ops.where(ops.less_equal(x, max), place, -1)
    return ops.squeeze(
        ops.reduce_sum(ops.cast(ops.equal(ops.expand_dims(place, 1), ops.arange(bins, x.dtype)), I32), 0), 0
    )
