"""The spellings that the normalisations share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from irt import ops
from irt.errors import require
from irt.ir import Op, Value
from irt.ops import Axes
from irt.rewrite.pattern import Rewrite, Scalar, either, maybe_cast
from irt.rewrite.rules import rule
from irt.shapes import Dim, Ints, permuted
from irt.toolkit.affine import Affine
from irt.toolkit.moves import replay, source_of
from irt.toolkit.precision import computed_as
from irt.toolkit.zeros import tells_apart

Gap: TypeAlias = Callable[[Value], Value]
"""What may stand between two steps of a pattern, as `maybe_cast` does."""


def _symbolic_count(x: Value) -> Dim | None:
    """The size that every element of the floats `x` is, if they are made of one."""
    cast = source_of(x, "broadcast_to")[0].producer("cast")
    return ops.as_dim(cast.operands[0]) if cast else None


def divides_by(op: Op, count: Dim) -> bool:
    """Whether `op` divides by `count` or multiplies by its reciprocal, as the type of `op` rounds that number."""
    (x, divisor), dtype = op.operands, op.result.dtype
    if not dtype.is_float or x.shape != op.result.shape:
        return False
    if not isinstance(count, int):
        return op.name == "divide" and _symbolic_count(divisor) == count
    number = divisor.scalar
    return bool(number and count and number == ops.constant(count if op.name == "divide" else 1 / count, dtype).scalar)


@rule(on=(ops.divide, ops.multiply))
def mean(op: Op) -> Value | None:
    """Fuse a sum that is divided by its number of terms."""
    total, moves = source_of(op.operands[0])
    if not (reduction := total.producer("reduce_sum")):
        return None
    if (number := op.operands[1].scalar) is None and (number := _symbolic_count(op.operands[1])) is None:
        return None
    x, axes = reduction.operands[0], reduction.attrs["axes"]
    count = math.prod(permuted(x.shape, axes))
    require(divides_by(op, count), f"the sum of {count} elements is scaled by {number}")
    return replay(moves, ops.reduce_mean(x, axes))


@rule(on=(ops.add, ops.subtract))
def add_zero(op: Op) -> Value | None:
    """Drop a term that is zero itself, which an epsilon is not. Only a zero's sign changes, if nothing reads it."""
    x, y = op.operands
    if y.scalar != 0 or x.type != op.result.type:
        return None
    require(not (x.dtype.is_float and tells_apart(op.result, -0.0, 0.0)), "a later op reads the sign of a zero")
    return x


def mean_square(x: Value, axes: Axes, gap: Gap = maybe_cast) -> Value:
    """Matches the mean of `x * x`."""
    return gap(ops.reduce_mean(maybe_cast(maybe_cast(x) * maybe_cast(x)), axes))


def _variance(x: Value, axes: Axes, gap: Gap) -> Value:
    mean = ops.reduce_mean(maybe_cast(x), axes)
    moments = mean_square(x, axes, gap) - gap(gap(mean) * gap(mean))
    variance = either(mean_square(maybe_cast(x) - maybe_cast(mean), axes, gap), gap(moments))
    return gap(either(ops.maximum(variance, 0), ops.relu(variance), variance))


def _roots(square: Value, epsilon: Scalar, gap: Gap) -> tuple[Value, Value]:
    """The square root of `square + epsilon`, and its reciprocal."""
    padded = either(gap(square + epsilon), square)
    root = gap(either(ops.sqrt(padded), padded**0.5))
    return root, gap(either(ops.rsqrt(padded), padded**-0.5, 1 / root, root**-1))


@rule
def summed_epsilons(square: Value, first: Scalar, second: Scalar) -> Rewrite:
    """Sum the model's epsilon and the one that MIL's `rsqrt` adds to it."""

    def summed(square: Value, first: float, second: float) -> Value:
        require(first > 0 and second > 0, "the terms could cancel")
        return ops.rsqrt(square + (first + second))

    return Rewrite(ops.rsqrt(square + first + second), to=summed)


def over_root(x: Value, square: Value, epsilon: Scalar, scale: Value, gap: Gap = maybe_cast) -> Value:
    """Matches `x / sqrt(square + epsilon)`, and that times `scale` where the scale comes before the last step."""
    root, inverse = _roots(square, epsilon, gap)
    x = maybe_cast(x)
    scaled = either(x, maybe_cast(x * scale))
    return either(inverse * scaled, scaled / root, maybe_cast(either(inverse * scale, scale / root)) * x)


def standardised(
    x: Value, source: Value, axes: Axes, epsilon: Scalar, scale: Value, bias: Value, gap: Gap = maybe_cast
) -> Value:
    """Matches `x`, standardised by the statistics of `source`, with any `scale` and `bias` that are mixed in."""
    mean, variance = gap(ops.reduce_mean(maybe_cast(source), axes)), _variance(source, axes, gap)
    inverse = _roots(variance, epsilon, gap)[1]
    factor = either(inverse, maybe_cast(inverse * scale))
    product, lowered = factor * maybe_cast(x), either(-mean * factor, -(mean * factor))
    return either(
        over_root(maybe_cast(x) - mean, variance, epsilon, scale, gap),
        # TensorFlow, Keras and PyTorch's CPU kernels multiply out.
        product - mean * factor,
        product + either(bias - mean * factor, lowered + bias, lowered),
    )


def build_norm(norm: Callable[..., Value], x: Value, axes: Ints, epsilon: float | None, root: Value) -> Value:
    """`norm` of `x` in the type of `root`."""
    require(x.dtype.is_float and (epsilon or 0) >= 0, "a norm takes floats and an epsilon that is not negative")
    axes = tuple(axis for axis in axes if x.shape[axis] != 1) or axes
    return computed_as(root.dtype, lambda x: norm(x, axes=axes, epsilon=epsilon or 0.0), x)


def scale_and_shift(x: Value, scale: Value | None, bias: Value | None = None) -> Value:
    """`x * scale + bias`, where either may be absent or have another float type."""
    for combine, term in ((ops.multiply, scale), (ops.add, bias)):
        x = x if term is None else computed_as(x.dtype, combine, x, term)
    return x


def norm_as_affine(op: Op) -> Affine:
    """A layer, RMS or group norm, as `absorbing` needs to see it."""
    return Affine.of(op, axes=op.attrs.get("axes", (1,)))
