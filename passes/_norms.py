"""The spellings that the normalisations share."""

from collections.abc import Callable
from typing import TypeAlias

from irt import Axes, Op, Rewrite, Scalar, Value, either, maybe_cast, ops, require, rule
from irt.ir import DYNAMIC, Shape

from ._affine import Affine
from ._precision import computed_as

Gap: TypeAlias = Callable[[Value], Value]
"""What may stand between two steps of a pattern, as `maybe_cast` does."""


def mean_square(x: Value, axes: Axes, gap: Gap = maybe_cast) -> Value:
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


@rule(dynamic=True)
def summed_epsilons(square: Value, first: Scalar, second: Scalar) -> Rewrite:
    """MIL's `rsqrt` adds an epsilon of its own to the model's."""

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


def normalised(norm: Callable[..., Value], x: Value, axes: Shape, epsilon: float | None, root: Value) -> Value:
    """`norm` of `x` in the type of `root`."""
    require(x.dtype.is_float and (epsilon or 0) >= 0, "a norm takes floats and an epsilon that is not negative")
    require(all(x.shape[axis] != DYNAMIC for axis in axes), "it runs along an axis of dynamic size")
    axes = tuple(axis for axis in axes if x.shape[axis] != 1) or axes
    return computed_as(root.dtype, lambda x: norm(x, axes=axes, epsilon=epsilon or 0.0), x)


def with_terms(x: Value, scale: Value | None, bias: Value | None = None) -> Value:
    for combine, term in ((ops.multiply, scale), (ops.add, bias)):
        x = x if term is None else computed_as(x.dtype, combine, x, term)
    return x


def as_affine(op: Op) -> Affine:
    return Affine.of(op, axes=op.attrs.get("axes", (1,)))
