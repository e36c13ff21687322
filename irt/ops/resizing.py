"""Reading a tensor between its elements: on a regular grid, or at given points. Positions are in fp32, in pixels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeAlias

from irt.ir import BOOL, F32, I32, Op, Value
from irt.ops.definition import ErrorFlow, constant, expect, fused
from irt.ops.elementwise import (
    abs,
    add,
    cast,
    equal,
    floor,
    fmod,
    greater_equal,
    less,
    maximum,
    minimum,
    round_away,
    round_even,
    where,
)
from irt.ops.folding import precomputed
from irt.ops.indexing import gather, gather_nd
from irt.ops.parameters import WHOLE, PerAxis
from irt.ops.reduction import reduce_sum
from irt.ops.shape import (
    along,
    arange,
    assume_shape,
    broadcast_to,
    concat,
    expand_dims,
    move_axis,
    reshape,
    slice_axis,
    squeeze,
)
from irt.ops.signatures import AxisKind, AxisSignature, Labels, along_axes, signature_of
from irt.shapes import Dim, dims, exact_quotient, with_size

Alignment: TypeAlias = Literal["half_pixel", "asymmetric", "align_corners", "align_corners_or_centre", "offset_corners"]
"""Where `resize` puts sample `i` of `count`, among `size` pixels whose centres are at 0, 1, and so on.

`half_pixel` is `(i + 0.5) / scale - 0.5` and `asymmetric` is `i / scale`. `align_corners` spreads the samples from the
first pixel to the last; a single one is at the first, or with `align_corners_or_centre` in the middle.
`offset_corners` cuts that span into `count` parts, and takes the middle of each.
"""

_RADIUS = {"linear": 1, "cubic": 2}
"""How many pixels a method reads on each side of a position."""


def _float(size: Dim) -> Value:
    return constant(size, F32)


def sample_positions(alignment: Alignment, size: Value, count: Dim, scale: float = 0.0) -> Value:
    """Where `count` samples lie among `size` pixels. It is rounded as in PyTorch, so that ties fall the same way."""
    index, step = arange(count, F32), _step(size, count, scale)
    if alignment == "half_pixel":
        return (index + 0.5) * step - 0.5
    if alignment == "asymmetric":
        return index * step
    if alignment == "offset_corners":
        return (index + 0.5) * (maximum(size - 1, 1) / count)
    spread = index * ((size - 1) / dims.maximum(count - 1, 1))
    return spread if alignment == "align_corners" else where(equal(_float(count), 1), (size - 1) / 2, spread)


def _step(size: Value, count: Dim, scale: float) -> Value:
    return constant(1 / scale, F32) if scale else size / count


def is_plain_ratio(size: Dim, count: Dim, scale: float) -> bool:
    """Whether a `scale` of `resize` says no more than the sizes do."""
    if isinstance(size, int) and isinstance(count, int):
        return not scale or math.isclose(size * scale, count, rel_tol=F32.epsilon)
    numerator, denominator = float(scale).as_integer_ratio()
    return not scale or size * numerator == count * denominator


def _weight(method: str, distance: Value, sharpness: float = -0.75) -> Value:
    """What a pixel at `distance` counts for: a triangle, or Keys' cubic."""
    d = abs(distance)
    if method == "linear":
        return maximum(1 - d, 0)
    near = (d * (sharpness + 2) - (sharpness + 3)) * d * d + 1
    far = (((d - 5) * d + 8) * d - 4) * sharpness
    return where(less(d, 1), near, where(less(d, 2), far, 0))


def _interpolated(method: str, points: Value, term: Callable[[Value, Value], Value]) -> Value:
    """The sum of `term(pixel, weight)` over the pixels around `points`."""
    below = floor(points)
    if method == "linear":
        return term(below, 1 - (points - below)) + term(below + 1, points - below)
    offsets = range(-1, 3)  # One formula gives all four weights.
    weights = _weight(method, expand_dims(points - below, -1) - constant(offsets, points.dtype))
    terms = (term(below + at, squeeze(slice_axis(weights, -1, i, i + 1), -1)) for i, at in enumerate(offsets))
    return functools.reduce(add, terms)


def _index(pixel: Value, size: Dim) -> Value:
    """The nearest pixel that there is. Clamping after the cast leaves no way out for a NaN."""
    return minimum(maximum(cast(pixel, I32), 0), size - 1)


def _is_inside(pixel: Value, size: Dim) -> Value:
    return greater_equal(pixel, 0) & less(pixel, size)


def _as_float(x: Value) -> Value:
    return x if x.dtype.is_float and x.dtype.bits >= 32 else cast(x, F32)


def _resized_axis(
    x: Value, axis: int, count: Dim, scale: float, method: str, alignment: Alignment, antialias: bool
) -> Value:
    size = x.shape[axis]
    points = sample_positions(alignment, _float(size), count, scale)

    def read(pixel: Value) -> Value:
        return gather(x, precomputed(_index(pixel, size)), axis)

    def term(pixel: Value, weight: Value) -> Value:
        trailing = (1,) * (x.rank - 1 - axis)
        return read(pixel) * precomputed(reshape(cast(weight, x.dtype), weight.shape + trailing))

    if method == "nearest":
        copies = exact_quotient(count, size)
        if copies and alignment in ("half_pixel", "asymmetric") and is_plain_ratio(size, count, scale):
            spread = broadcast_to(expand_dims(x, axis + 1), (*x.shape[: axis + 1], copies, *x.shape[axis + 1 :]))
            return reshape(spread, with_size(x.shape, axis, count))
        return read(floor(points if alignment == "asymmetric" else points + 0.5))
    if not antialias:
        return _interpolated(method, points, term)
    reach = _RADIUS[method] * (math.ceil(1 / scale) if scale else (size + count - 1) // count)
    points = expand_dims(points, 1)
    pixels = floor(points) + (arange(2 * reach, F32) - (reach - 1))
    distances = (points - pixels) / maximum(_step(_float(size), count, scale), 1)
    weights = where(_is_inside(pixels, size), _weight(method, distances, sharpness=-0.5), 0)
    return squeeze(reduce_sum(term(pixels, weights / reduce_sum(weights, 1)), axis + 1), axis + 1)


@fused(composite=True, axes=along_axes(AxisKind.WINDOWED), error_flow=ErrorFlow.SUMMED)
def resize(
    x: Value,
    sizes: Annotated[Sequence[Dim], PerAxis(WHOLE)],
    scales: Annotated[Sequence[float] | None, PerAxis(0.0)] = None,
    method: Literal["nearest", "linear", "cubic"] = "linear",
    alignment: Alignment = "half_pixel",
    antialias: bool = False,
) -> Value:
    """`x` sampled at `sizes[axis]` places along each axis, as `alignment` says. The border pixels repeat outwards.

    A scale is the ratio of the sizes unless `scales` has one that is not 0. An axis that keeps its size and has no
    scale is left alone. `nearest` rounds half up, but down if `asymmetric`; by a whole factor, it repeats each pixel.
    `cubic` is Keys' with a = -0.75. `antialias` is Pillow's filter: it widens as an axis shrinks, has a = -0.5, and
    leaves out what is beyond the border.
    """
    assert scales is not None
    expect(len(sizes) == len(scales) == x.rank, "a resize needs a size and a scale for each axis")
    expect(method != "nearest" or not antialias, "a nearest sample cannot be antialiased")
    resized = x if method == "nearest" else _as_float(x)
    for axis, (size, count, scale) in enumerate(zip(x.shape, sizes, scales)):
        if count != size or scale:
            is_empty = any(isinstance(length, int) and length < 1 for length in (size, count))
            expect(not is_empty and scale >= 0, f"an axis of {size} cannot be resized to {count} by a scale of {scale}")
            resized = _resized_axis(resized, axis, count, scale, method, alignment, antialias)
    return cast(resized, x.dtype)


def _mirrored(points: Value, size: Dim, padding: str) -> Value:
    """`points`, brought inside if the padding is a mirror."""
    if padding not in ("reflection", "symmetric"):
        return points
    margin, span = (0, size - 1) if padding == "reflection" else (0.5, size)
    period = _float(dims.maximum(2 * span, 1))
    turned = fmod(abs(points + margin), period)
    return minimum(turned, period - turned) - margin


def _grid_axes(op: Op) -> AxisSignature:
    x, grid, *images = op.operands
    space, points = range(2, x.rank), [("point", axis) for axis in range(1, grid.rank - 1)]
    operands: list[Labels] = [("image" if images else "batch", "channel", *space), ("batch", *points, "vector")]
    operands += [("batch",) for _ in images]
    return signature_of(operands, ["batch", "channel", *points], indexed=["image", *space, "vector"])


@fused(composite=True, axes=_grid_axes, error_flow=ErrorFlow.AMPLIFIED)
def grid_sample(
    x: Value,
    grid: Value,
    images: Value | None = None,
    *,
    method: Literal["nearest", "nearest_even", "linear", "cubic"] = "linear",
    padding: Literal["constant", "border", "reflection", "symmetric"] = "constant",
    fill: float = 0.0,
    coordinates: Literal["signed", "unit", "pixels"] = "signed",
    align_corners: bool = False,
) -> Value:
    """`x`, which is (batch, channels, *space), read at `grid`, which is (batch, *points, len(space)), last axis first.

    `signed` coordinates run from -1 to 1 and `unit` ones from 0 to 1: between the image's edges, or with
    `align_corners` the centres of its outer pixels. Outside is `fill`, the border, or a mirror image, in which
    `symmetric` repeats the border. `nearest` rounds a tie away from zero, and `nearest_even` to the even pixel.
    `images` gives the item of `x` that each item of `grid` reads, where they do not go in step.
    """
    space = x.shape[2:]
    expect(space and grid.shape[1:][-1:] == (len(space),), "the grid needs a coordinate for each spatial axis")
    if images is None:
        grid, images = assume_shape(grid, (x.shape[0], *grid.shape[1:])), arange(x.shape[0], I32)
    expect(images.dtype.is_integer and images.shape == grid.shape[:1], "each item of the grid needs one image")
    pixels = move_axis(_as_float(x) if method in _RADIUS else x, 1, -1)

    def in_pixels(axis: int) -> Value:
        column, size = len(space) - 1 - axis, space[axis]
        points = squeeze(slice_axis(_as_float(grid), -1, column, column + 1), -1)
        if coordinates == "pixels":
            return points
        fraction = (points + 1) / 2 if coordinates == "signed" else points
        return fraction * (size - 1) if align_corners else fraction * size - 0.5

    positions = list(map(in_pixels, range(len(space))))

    def sampled(place: list[Value], is_inside: Value) -> Value:
        """`place` holds the image, and the index on each axis so far. The other axes are read at their positions."""
        if (axis := len(place) - 1) == len(space):
            found = gather_nd(pixels, concat(*(expand_dims(index, -1) for index in place), axis=-1))
            return where(expand_dims(is_inside, -1), found, fill) if padding == "constant" else found
        points, size = positions[axis], space[axis]

        def read(pixel: Value) -> Value:
            return sampled([*place, _index(_mirrored(pixel, size, padding), size)], is_inside & _is_inside(pixel, size))

        if method == "nearest":
            return read(round_away(points))
        if method == "nearest_even":  # A mirror turns even pixels into odd ones, so it comes before the rounding.
            return read(round_even(_mirrored(points, size, padding)))
        return _interpolated(method, points, lambda pixel, w: read(pixel) * expand_dims(cast(w, pixels.dtype), -1))

    image = broadcast_to(along(cast(images, I32), 0, grid.rank - 1), grid.shape[:-1])
    return cast(move_axis(sampled([image], constant(True, BOOL)), -1, 1), x.dtype)
