"""MIL's products, normalisations and attention."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil.view_binding import Site, expands, views
from irt.errors import require
from irt.ir import Value
from irt.shapes import common_shape


@views("linear", mixed=True)
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    # MIL has always written out the bias that a layer lacks, as zeros.
    return ops.linear(x, weight, None if bias is None or bias.scalar == 0 else bias)


@views("matmul", mixed=True)
def matmul(site: Site, x: Value, y: Value, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    site.keep_whole(1 in (x.rank, y.rank))
    return ops.matmul(x, y, transpose_x and x.rank > 1, transpose_y and y.rank > 1)


@views("einsum")
def einsum(site: Site, values: list[Value], equation: str) -> Value:
    """MIL has one einsum, `nchw,nwhu->nchu`, with or without `n`. The axes `n` and `h` broadcast."""
    require(len(values) == 2 and values[0].rank == values[1].rank in (3, 4), "it takes two tensors of rank 3 or 4")
    x, y = values
    equation = equation.replace(" ", "")
    expected = "nchw,nwhu->nchu".replace("n", "n" * (x.rank - 3))
    require([*map(equation.find, equation)] == [*map(expected.find, expected)], f"MIL has no einsum {equation}")
    if x.shape[:-3] == y.shape[:-3] and x.shape[-2] == y.shape[-2]:
        return ops.einsum(x, y, equation)
    site.keep_whole(True)
    return ops.move_axis(ops.move_axis(x, -2, -3) @ ops.move_axis(y, -2, -3), -2, -3)


@views("softmax")
def softmax(x: Value, axis: int = -1) -> Value:
    return ops.softmax(x, axis)


@views("scaled_dot_product_attention", mixed=True)
def attention(query: Value, key: Value, value: Value, attn_mask: Value | None = None) -> Value:
    (depth,) = common_shape(query.shape[-1:], key.shape[-1:])
    return ops.attention(query, key, value, attn_mask, scale=1 / math.sqrt(int(depth)))


def _scale(x: Value, gamma: Value | None, beta: Value | None) -> Value | None:
    """The vocabulary has no bias without a scale."""
    return ops.full(beta.shape, 1, x.dtype) if gamma is None and beta is not None else gamma


@views("layer_norm", mixed=True)
def layer_norm(
    x: Value,
    axes: list[int] | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-5,
) -> Value:
    return ops.layer_norm(x, _scale(x, gamma, beta), beta, axes=axes or range(x.rank), epsilon=epsilon)


@views("instance_norm", mixed=True)
def instance_norm(
    site: Site, x: Value, gamma: Value | None = None, beta: Value | None = None, epsilon: float = 1e-5
) -> Value:
    if isinstance(x.shape[1], int):
        return ops.group_norm(x, _scale(x, gamma, beta), beta, groups=x.shape[1], epsilon=epsilon)
    site.keep_whole(True)
    normal = ops.layer_norm(x, axes=range(2, x.rank), epsilon=epsilon)
    scaled = normal if gamma is None else normal * ops.along(gamma, 1, x.rank)
    return scaled if beta is None else scaled + ops.along(beta, 1, x.rank)


@views("batch_norm", mixed=True)
def batch_norm(
    x: Value, mean: Value, variance: Value, gamma: Value | None = None, beta: Value | None = None, epsilon: float = 1e-5
) -> Value:
    gamma, beta = gamma or ops.full(mean.shape, 1, x.dtype), beta or ops.full(mean.shape, 0, x.dtype)
    return ops.batch_norm(x, mean, variance, gamma, beta, epsilon=epsilon)


@expands("l2_norm")
def l2_norm(x: Value, epsilon: float = 1e-6) -> Value:
    wide = ops.widen(x)
    return ops.cast(wide * ops.rsqrt(ops.reduce_sum(wide * wide, (-3, -2, -1)) + epsilon), x.dtype)


@expands("local_response_norm")
def local_response_norm(x: Value, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Value:
    wide, others = ops.widen(x), x.rank - 2
    padding = [(0, 0), (size // 2, (size - 1) // 2), *[(0, 0)] * others]
    energy = ops.reduce_window(wide * wide, "add", [1, size, *[1] * others], padding=padding)
    return ops.cast(wide / (energy * (alpha / size) + k) ** beta, x.dtype)
