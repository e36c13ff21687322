"""The fused ops of neural networks: activations, normalisations and attention."""

from __future__ import annotations

import math
from dataclasses import replace

from irt.ir import BOOL, Value
from irt.ops.contraction import matmul
from irt.ops.definition import ELEMENTWISE, PURE, REDUCTION, ErrorFlow, expect, fused
from irt.ops.elementwise import (
    abs,
    cast,
    clip,
    erf,
    exp,
    expm1,
    greater,
    is_finite,
    log,
    log1p,
    maximum,
    minimum,
    rsqrt,
    sigmoid,
    tanh,
    where,
    widen,
)
from irt.ops.parameters import Axes, Axis
from irt.ops.reduction import reduce_max, reduce_mean, reduce_sum
from irt.ops.shape import along, reshape
from irt.shapes import normal_axes

_WIDE = replace(PURE, wide_inside=True)
_NORM = replace(_WIDE, normalises=True)
_WIDE_ELEMENTWISE = replace(ELEMENTWISE, wide_inside=True)


@fused(ELEMENTWISE)
def relu(x: Value) -> Value:
    """`max(x, 0)`."""
    return maximum(x, 0)


@fused(ELEMENTWISE, error_flow=ErrorFlow.RELATIVE)
def leaky_relu(x: Value, slope: float) -> Value:
    """`x` where it is positive, else `slope * x`."""
    return where(greater(x, 0), x, x * slope)


@fused(ELEMENTWISE, error_flow=ErrorFlow.RELATIVE)
def elu(x: Value, alpha: float = 1.0) -> Value:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return where(greater(x, 0), x, expm1(minimum(x, 0)) * alpha)


@fused(ELEMENTWISE)
def hard_sigmoid(x: Value, slope: float, offset: float) -> Value:
    """`slope * x + offset`, held between 0 and 1."""
    return clip(x * slope + offset, 0, 1)


@fused(_WIDE_ELEMENTWISE, composite=True)
def silu(x: Value) -> Value:
    """`x * sigmoid(x)`."""
    return x * sigmoid(x)


@fused(_WIDE_ELEMENTWISE, composite=True)
def gelu(x: Value, approximate: bool = False) -> Value:
    """`x` times the normal distribution function at `x`, or its approximation by tanh."""
    wide = widen(x)
    if approximate:
        odd = tanh((wide + wide * wide * wide * 0.044715) * math.sqrt(2 / math.pi))
    else:
        odd = erf(wide * math.sqrt(0.5))
    return cast(wide * 0.5 * (odd + 1), x.dtype)


@fused(replace(_WIDE_ELEMENTWISE, rising=True), composite=True)
def softplus(x: Value) -> Value:
    """`log(1 + exp(x))`, without overflow."""
    return maximum(x, 0) + log1p(exp(-abs(x)))


@fused(replace(_WIDE, rising=True), composite=True)
def softmax(x: Value, axis: Axis) -> Value:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    wide = widen(x)
    e = exp(wide - reduce_max(wide, axis))
    return cast(e / reduce_sum(e, axis), x.dtype)


@fused(replace(_WIDE, rising=True), composite=True)
def log_softmax(x: Value, axis: Axis) -> Value:
    """The logarithm of `softmax`, without underflow."""
    wide = widen(x)
    shifted = wide - reduce_max(wide, axis)
    return cast(shifted - log(reduce_sum(exp(shifted), axis)), x.dtype)


@fused(replace(REDUCTION, wide_inside=True), composite=True)
def logsumexp(x: Value, axes: Axes) -> Value:
    """`log(sum(exp(x)))` along `axes`, without overflow."""
    wide = widen(x)
    peak = reduce_max(wide, axes)
    shift = where(is_finite(peak), peak, 0)
    return cast(log(reduce_sum(exp(wide - shift), axes)) + shift, x.dtype)


def _unit_square(x: Value, axes: Axes, epsilon: float) -> Value:
    return x * rsqrt(reduce_mean(x * x, axes) + epsilon)


def _standardised(x: Value, axes: Axes, epsilon: float) -> Value:
    return _unit_square(x - reduce_mean(x, axes), axes, epsilon)


def spread_over(term: Value, axes: Axes, like: Value) -> Value:
    """A norm's scale or bias, which has the sizes of `axes`, made to broadcast against `like`."""
    axes = normal_axes(axes, like.rank)
    sizes = tuple(like.shape[axis] for axis in axes)
    expect(term.shape == sizes, f"the scale and bias must be {sizes}")
    return reshape(term, [size if axis in axes else 1 for axis, size in enumerate(like.shape)][axes[0] :])


def _affine(normal: Value, like: Value, axes: Axes, scale: Value | None, bias: Value | None) -> Value:
    if scale is not None:
        normal = normal * spread_over(widen(scale), axes, like)
    if bias is not None:
        normal = normal + spread_over(widen(bias), axes, like)
    return cast(normal, like.dtype)


@fused(_NORM, composite=True)
def layer_norm(x: Value, scale: Value | None = None, bias: Value | None = None, *, axes: Axes, epsilon: float) -> Value:
    """`x` with mean 0 and variance 1 along `axes`. `scale` and `bias` have the sizes of those axes."""
    return _affine(_standardised(widen(x), axes, epsilon), x, axes, scale, bias)


@fused(_NORM, composite=True)
def rms_norm(x: Value, scale: Value | None = None, *, axes: Axes, epsilon: float) -> Value:
    """`x` with a mean square of 1 along `axes`. `scale` has the sizes of those axes."""
    return _affine(_unit_square(widen(x), axes, epsilon), x, axes, scale, None)


@fused(_NORM, composite=True)
def group_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, *, groups: int, epsilon: float
) -> Value:
    """`x`, channels first, standardised over each group of channels. `scale` and `bias` run along the channels."""
    grouped = reshape(widen(x), (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return _affine(reshape(_standardised(grouped, range(2, grouped.rank), epsilon), x.shape), x, 1, scale, bias)


@fused()
def batch_norm(x: Value, mean: Value, variance: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    """`x`, channels first, standardised by stored statistics. The other operands run along the channels."""
    centred = widen(x) - along(widen(mean), 1, x.rank)
    return _affine(centred * along(rsqrt(widen(variance) + epsilon), 1, x.rank), x, 1, scale, bias)


@fused(composite=True)
def attention(query: Value, key: Value, value: Value, mask: Value | None = None, *, scale: float) -> Value:
    """`softmax(scale * query @ key.T + mask) @ value`. A boolean `mask` hides the scores where it is false."""
    # Scaling the query first keeps the product within a narrow float's range.
    scores = matmul(query * scale, key, transpose_b=True)
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is BOOL else scores + mask
    return softmax(scores, -1) @ value
