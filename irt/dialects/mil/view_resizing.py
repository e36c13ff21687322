"""MIL's ops that resize and resample images."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil.build_resizing import ALIGNMENTS, COORDINATES, SAMPLINGS
from irt.dialects.mil.positions import counting, positions, with_declared
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import Decline, require
from irt.ir import F32, I32, Value
from irt.ops import Alignment, Size
from irt.ops.resizing import sample_positions
from irt.shapes import Dim

_PADDINGS = {name: name for name in ("constant", "border", "reflection", "symmetric")}
_SLACK = 1e-3
"""How far from a whole number of pixels a scale factor may lead, and still be just the ratio of the sizes."""


def _float(size: Size) -> Value:
    return ops.cast(ops.to_value(size), F32)


def _resized(site: Site, x: Value, counts: Sequence[Size], linear: bool, alignment: Alignment) -> Value:
    """`x` with `counts` samples along its last axes."""
    require(len(counts) <= x.rank, "it resizes more axes than there are")
    first = x.rank - len(counts)
    sizes = (*x.shape[:first], *map(ops.to_dim, with_declared(counts, site.shape[first:])))
    # This alignment moves the samples even of an axis that keeps its size, which a scale says. It reads no scale.
    scales = [0.0] * first + [float(alignment == "offset_corners")] * len(counts)
    return site.if_written_back(ops.resize(x, sizes, scales, "linear" if linear else "nearest", alignment))


@views("upsample_nearest_neighbor", "upsample_bilinear")
def upsample(
    site: Site,
    x: Value,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool = True,
) -> Value:
    def scaled(size: Dim, factor: float) -> Size:
        if factor == int(factor):
            return size * int(factor)
        site.keep_whole(not isinstance(size, int) or size * factor % 1 > _SLACK)
        return ops.cast(_float(size) * factor, I32)

    counts = list(map(scaled, x.shape[-2:], (scale_factor_height, scale_factor_width)))
    if site.name == "upsample_nearest_neighbor":
        return _resized(site, x, counts, False, "asymmetric")
    unaligned: Alignment = "half_pixel" if half_pixel_centers else "asymmetric"
    return _resized(site, x, counts, True, "align_corners" if align_corners else unaligned)


def _alignment(linear: bool, sampling_mode: str) -> Alignment:
    """By default, a nearest sample takes the pixel that holds its centre."""
    alignment = choose(ALIGNMENTS, sampling_mode)
    return "half_pixel" if alignment == "asymmetric" and not linear else alignment


@views("resize_nearest_neighbor", "resize_bilinear")
def resize_to_target(
    site: Site, x: Value, target_size_height: Size = 1, target_size_width: Size = 1, sampling_mode: str = "DEFAULT"
) -> Value:
    linear = site.name == "resize_bilinear"
    return _resized(site, x, [target_size_height, target_size_width], linear, _alignment(linear, sampling_mode))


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
    return _resized(site, x, counts, linear, _alignment(linear, sampling_mode))


@views("resample")
def resample(
    site: Site,
    x: Value,
    coordinates: Value,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Value:
    require(x.rank == coordinates.rank == 4, "its image and its coordinates must have rank 4")
    grid = ops.assume_shape(coordinates, (*coordinates.shape[:3], 2))
    modes = {"method": choose(SAMPLINGS, sampling_mode), "padding": choose(_PADDINGS, padding_mode)}
    modes["coordinates"] = choose(COORDINATES, coordinates_mode)
    return site.if_written_back(ops.grid_sample(x, grid, **modes, fill=padding_value, align_corners=align_corners))  # type: ignore[arg-type]


def _columns(x: Value) -> list[Value]:
    """Each entry along the last axis, in fp32."""
    return [ops.squeeze(ops.slice_axis(ops.cast(x, F32), -1, i, i + 1), -1) for i in range(x.shape[-1])]


def _between(start: Value, end: Value, count: int, alignment: Alignment) -> Value:
    """`count` positions from `start` to `end`."""
    points = start + sample_positions(alignment, end - start + 1, count)
    return ops.minimum(ops.maximum(points, ops.minimum(start, end)), ops.maximum(start, end))


def _grid(across: Value, down: Value) -> Value:
    shape = (across + down).shape
    return ops.concat(*(ops.expand_dims(ops.broadcast_to(each, shape), -1) for each in (across, down)), axis=-1)


@expands("affine")
def affine(
    site: Site,
    x: Value,
    transform_matrix: Value,
    output_height: int,
    output_width: int,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Value:
    """`resample` at the points to which each transform takes a grid from -1 to 1."""
    require(align_corners and choose(COORDINATES, coordinates_mode) == "signed", "MIL allows no such coordinates")
    require(transform_matrix.shape[1:] == (6,), "each transform must have six entries")
    down, across = (
        _between(_float(-1), _float(1), n, "align_corners_or_centre") for n in (output_height, output_width)
    )
    a, b, c, d, e, f = _columns(ops.expand_dims(transform_matrix, (1, 2)))
    down = ops.expand_dims(down, 1)
    grid = _grid(a * across + b * down + c, d * across + e * down + f)
    grid = ops.broadcast_to(grid, (x.shape[0], *grid.shape[1:]))
    return resample(site, x, grid, sampling_mode, padding_mode, padding_value, coordinates_mode, align_corners)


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
    if (given := roi or boxes) is None:
        raise Decline("it has no boxes")
    entries = given.shape[2:3] if roi else given.shape[1:2]
    require(entries in ((4,), (5,)), "each box must have four coordinates")
    require(x.rank == 4, "its image must have rank 4")
    count, batch = given.shape[0], x.shape[0]
    *indices, a, b, c, d = _columns(ops.dynamic_reshape(given, count, *entries))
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

    def points(pair: tuple[Value, Value], size: Size, samples: int) -> Value:
        p, q = (
            ops.expand_dims(each, 1) * spatial_scale * _float(size - 1 if normalized_coordinates else 1)
            for each in pair
        )
        start, end = (p, q) if form == "CORNERS" else (p - q / 2, p + q / 2)
        return _between(start, end, samples, choose(ALIGNMENTS, sampling_mode))

    pairs = [(a, c), (b, d)] if first == "HEIGHT" else [(b, d), (a, c)]
    rows, columns = map(points, pairs, x.shape[-2:], (target_height, target_width))
    grid = _grid(ops.expand_dims(columns, 1), ops.expand_dims(rows, 2))
    crops = ops.grid_sample(x, grid, ops.assume_shape(images, grid.shape[:1]), padding="border", coordinates="pixels")
    last = ops.cast(ops.vector([x.shape[3] - 1, x.shape[2] - 1]), F32)
    inside = ops.reduce_min(ops.greater_equal(grid, 0) & ops.less_equal(grid, last), -1)
    crops = ops.where(ops.move_axis(inside, -1, 1), crops, pad_value)
    return ops.dynamic_reshape(crops, count, batch, *crops.shape[1:]) if roi else crops
