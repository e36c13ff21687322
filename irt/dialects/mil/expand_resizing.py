"""MIL's ops that resize and resample images. Positions are computed in fp32, in pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.mil.positions import (
    clamped,
    counting,
    positions,
    with_declared,
)
from irt.dialects.mil.view_binding import Site, choose, expands
from irt.errors import Decline, require
from irt.ir import F32, I32, Value
from irt.ops import Size

_GRIDS: dict[str, Callable[[Value, Value, Value], Value]] = {
    "STRICT_ALIGN_CORNERS": lambda i, span, count: i * span / ops.maximum(count - 1, 1),
    "ALIGN_CORNERS": lambda i, span, count: ops.where(
        ops.equal(count, 1), span / 2, i * span / ops.maximum(count - 1, 1)
    ),
    "DEFAULT": lambda i, span, count: i * (span + 1) / count,
    "OFFSET_CORNERS": lambda i, span, count: (i + 0.5) * ops.maximum(span, 1) / count,
    "UNALIGN_CORNERS": lambda i, span, count: (i + 0.5) * (span + 1) / count - 0.5,
}
"""Where sample `i` of `count` lies, between two pixels that are `span` apart."""


def _folded(index: Value, period: Size, mirror: Size) -> Value:
    index = ops.mod(index, ops.maximum(ops.to_value(period), 1))
    return ops.minimum(index, mirror - index)


_BORDERS: dict[str, Callable[[Value, Size], Value]] = {
    **dict.fromkeys(("constant", "border"), lambda index, size: ops.to_value(clamped(index, 0, size - 1))),
    "reflection": lambda index, size: _folded(index, 2 * size - 2, 2 * size - 2),
    "symmetric": lambda index, size: _folded(index, 2 * size, 2 * size - 1),
}
"""The pixel that stands in for one outside the image."""


def _float(size: Size) -> Value:
    return ops.cast(ops.to_value(size), F32)


def _grid(mode: str, start: Value, end: Value, count: Size) -> Value:
    points = start + choose(_GRIDS, mode)(_float(counting(count)), end - start, _float(count))
    return ops.minimum(ops.maximum(points, ops.minimum(start, end)), ops.maximum(start, end))


def _between(points: Value, pixel: Callable[[Value], Value], trailing: int) -> Value:
    """Linear interpolation of `pixel(index)`, which has `trailing` more axes than `points`."""
    below = ops.floor(points)
    first, second = pixel(ops.cast(below, I32)), pixel(ops.cast(below, I32) + 1)
    weight = ops.expand_dims(points - below, range(points.rank, points.rank + trailing))
    return first * ops.cast(1 - weight, first.dtype) + second * ops.cast(weight, first.dtype)


def _linear(x: Value, axis: int, count: Size, mode: str) -> Value:
    last = x.shape[axis] - 1
    points = _grid(mode, _float(0), _float(last), count)
    return _between(points, lambda index: ops.gather(x, ops.minimum(index, last), axis), x.rank - 1 - axis)


def _nearest(x: Value, axis: int, count: Size, mode: str) -> Value:
    """By default, the pixel that holds the sample's centre; in `CORNER` mode, its corner."""
    size, index = x.shape[axis], counting(count)
    if mode in ("DEFAULT", "CORNER"):
        return ops.gather(x, (index * 2 + int(mode == "DEFAULT")) * size / (2 * count), axis)
    return ops.gather(x, ops.cast(ops.round_away(_grid(mode, _float(0), _float(size - 1), count)), I32), axis)


def _resized(site: Site, x: Value, counts: Sequence[Size], linear: bool, mode: str) -> Value:
    """`x` with `counts` samples along its last axes."""
    require(len(counts) <= x.rank, "it resizes more axes than there are")
    first, wide = x.rank - len(counts), ops.cast(x, F32) if linear else x
    for axis, count in enumerate(with_declared(counts, site.shape[first:]), first):
        if count != x.shape[axis] or mode == "OFFSET_CORNERS":
            wide = (_linear if linear else _nearest)(wide, axis, count, mode)
    return ops.cast(wide, x.dtype)


def _scaled(x: Value, *factors: float) -> list[Size]:
    pairs = zip(x.shape[-2:], factors)
    return [size * int(k) if k == int(k) else ops.to_dim(ops.cast(_float(size) * k, I32)) for size, k in pairs]


@expands("upsample_nearest_neighbor")
def upsample_nearest(site: Site, x: Value, scale_factor_height: float = 1, scale_factor_width: float = 1) -> Value:
    return _resized(site, x, _scaled(x, scale_factor_height, scale_factor_width), False, "CORNER")


@expands("upsample_bilinear")
def upsample_bilinear(
    site: Site,
    x: Value,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool = True,
) -> Value:
    mode = "STRICT_ALIGN_CORNERS" if align_corners else "UNALIGN_CORNERS" if half_pixel_centers else "DEFAULT"
    return _resized(site, x, _scaled(x, scale_factor_height, scale_factor_width), True, mode)


@expands("resize_nearest_neighbor", "resize_bilinear")
def resize_to_target(
    site: Site, x: Value, target_size_height: Size = 1, target_size_width: Size = 1, sampling_mode: str = "DEFAULT"
) -> Value:
    return _resized(site, x, [target_size_height, target_size_width], site.name == "resize_bilinear", sampling_mode)


@expands("resize")
def resize(
    site: Site,
    x: Value,
    shape: list[Size],
    resized_dims: int,
    interpolation_mode: str = "LINEAR",
    sampling_mode: str = "DEFAULT",
) -> Value:
    """A size of 0 stays as it is."""
    pairs = zip(shape[len(shape) - resized_dims :], x.shape[x.rank - resized_dims :])
    counts = [ops.where(ops.equal(new, 0), old, new) if isinstance(new, Value) else new or old for new, old in pairs]
    linear = choose({"LINEAR": True, "NEAREST_NEIGHBOR": False}, interpolation_mode)
    return _resized(site, x, counts, linear, sampling_mode)


def _inside(x: Value, rows: Value, columns: Value) -> Value:
    height, width = (ops.cast(size, rows.dtype) for size in map(ops.to_value, x.shape[2:]))
    across = ops.greater_equal(columns, 0) & ops.less_equal(columns, width - 1)
    return ops.greater_equal(rows, 0) & ops.less_equal(rows, height - 1) & across


def _sampled(x: Value, images: Value, rows: Value, columns: Value, linear: bool, border: str, fill: float) -> Value:
    """(N, channels, height, width) from `x`, at the positions that broadcast to (N, height, width)."""
    require(x.rank == 4, "its image must have rank 4")
    pixels, within = ops.move_axis(ops.cast(x, F32), 1, -1), choose(_BORDERS, border)

    def pixel(row: Value, column: Value) -> Value:
        place = [images, within(row, x.shape[2]), within(column, x.shape[3])]
        whole = place[0] + place[1] + place[2]
        found = ops.gather_nd(
            pixels, ops.concat(*(ops.expand_dims(ops.broadcast_like(i, whole), -1) for i in place), axis=-1)
        )
        return ops.where(ops.expand_dims(_inside(x, row, column), -1), found, fill) if border == "constant" else found

    if linear:
        sampled = _between(rows, lambda row: _between(columns, lambda column: pixel(row, column), 1), 1)
    else:
        sampled = pixel(ops.cast(ops.round_away(rows), I32), ops.cast(ops.round_away(columns), I32))
    return ops.cast(ops.move_axis(sampled, -1, 1), x.dtype)


def _columns(x: Value) -> list[Value]:
    """Each entry along the last axis, in fp32."""
    return [ops.squeeze(ops.slice_axis(ops.cast(x, F32), -1, i, i + 1), -1) for i in range(x.shape[-1])]


def _transformed_grid(matrix: Value, height: int, width: int) -> list[Value]:
    """Where each affine transform in `matrix` takes a grid from -1 to 1: first across, then down."""
    require(matrix.shape[1:] == (6,), "each transform must have six entries")
    down, across = (_grid("ALIGN_CORNERS", _float(-1), _float(1), count) for count in (height, width))
    a, b, c, d, e, f = _columns(ops.expand_dims(matrix, (1, 2)))
    down = ops.expand_dims(down, 1)
    return [a * across + b * down + c, d * across + e * down + f]


@expands("resample", "affine")
def resample(
    x: Value,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
    coordinates: Value | None = None,
    transform_matrix: Value | None = None,
    output_height: int = 1,
    output_width: int = 1,
) -> Value:
    modes = {"unnormalized": None, "normalized_minus_one_to_one": -1, "normalized_zero_to_one": 0}
    if transform_matrix:
        require(align_corners and choose(modes, coordinates_mode) == -1, "MIL allows no such coordinates")
        grid = _transformed_grid(transform_matrix, output_height, output_width)
    elif coordinates and coordinates.shape[3:] == (2,):
        grid = _columns(coordinates)
    else:
        raise Decline("its coordinates must be a grid of pairs")

    def in_pixels(points: Value, size: Size) -> Value:
        if (low := choose(modes, coordinates_mode)) is None:
            return points
        fraction = (points - low) / (1 - low)
        return fraction * _float(size - 1) if align_corners else fraction * _float(size) - 0.5

    rows, columns = map(in_pixels, grid[::-1], x.shape[-2:])
    linear = choose({"bilinear": True, "nearest": False}, sampling_mode)
    return _sampled(x, ops.along(counting(x.shape[0]), 0, 3), rows, columns, linear, padding_mode, padding_value)


@expands("crop_resize")
def crop_resize(
    x: Value,
    roi: Value | None = None,
    boxes: Value | None = None,
    box_indices: Value | None = None,
    target_height: int = 1,
    target_width: int = 1,
    normalized_coordinates: bool = False,
    spatial_scale: float = 1.0,
    box_coordinate_mode: str = "CORNERS_HEIGHT_FIRST",
    sampling_mode: str = "DEFAULT",
    pad_value: float = 0.0,
) -> Value:
    """Until iOS 17 the boxes are a `roi`, and each either starts with its image's index or is cut from every image."""
    given = roi or boxes
    require(given and given.shape[1 + bool(roi) :][:1] in ((4,), (5,)), "each box must have four coordinates")
    assert given is not None
    count, batch = given.shape[0], x.shape[0]
    *indices, a, b, c, d = _columns(ops.dynamic_reshape(given, *[count, given.shape[1 + bool(roi)]]))
    if roi and not indices:
        crop = counting(count * batch)
        a, b, c, d = (ops.gather(each, crop / batch) for each in (a, b, c, d))
        images = ops.fmod(crop, batch)
    else:
        batch, images = 1, ops.cast(indices[0] if indices else box_indices or positions(a, 0), I32)
    modes = {
        f"{form}_{first}_FIRST": (form, first) for form in ("CORNERS", "CENTER_SIZE") for first in ("HEIGHT", "WIDTH")
    }
    form, first = choose(modes, box_coordinate_mode)

    def grid(pair: tuple[Value, Value], size: Size, samples: int) -> Value:
        p, q = (
            ops.expand_dims(each, 1) * spatial_scale * _float(size - 1 if normalized_coordinates else 1)
            for each in pair
        )
        return _grid(sampling_mode, *((p, q) if form == "CORNERS" else (p - q / 2, p + q / 2)), samples)

    pairs = [(a, c), (b, d)] if first == "HEIGHT" else [(b, d), (a, c)]
    rows, columns = map(grid, pairs, x.shape[-2:], (target_height, target_width))
    rows, columns = ops.expand_dims(rows, 2), ops.expand_dims(columns, 1)
    crops = _sampled(x, ops.along(images, 0, 3), rows, columns, True, "border", 0)
    crops = ops.where(ops.expand_dims(_inside(x, rows, columns), 1), crops, pad_value)
    return ops.dynamic_reshape(crops, *[count, batch, *crops.shape[1:]]) if roi else crops
