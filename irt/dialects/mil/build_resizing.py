"""Resizing and sampling, written in MIL."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_writer import Writer, builds, number, spelt
from irt.errors import Decline, require
from irt.ir import F32, I32, U32, Op, Value, Weight
from irt.ops.resizing import is_plain_ratio
from irt.shapes import Dim, all_fixed, exact_quotient, inverse_permutation, padded_to, permuted, with_size

ALIGNMENTS: Mapping[str, ops.Alignment] = {
    "STRICT_ALIGN_CORNERS": "align_corners",
    "ALIGN_CORNERS": "align_corners_or_centre",
    "DEFAULT": "asymmetric",
    "OFFSET_CORNERS": "offset_corners",
    "UNALIGN_CORNERS": "half_pixel",
}
SAMPLINGS = {"bilinear": "linear", "nearest": "nearest"}
COORDINATES = {"normalized_minus_one_to_one": "signed", "normalized_zero_to_one": "unit", "unnormalized": "pixels"}


def _scale_factors(old: tuple[Dim, ...], new: tuple[Dim, ...]) -> list[Weight]:
    """Core ML rounds the product of a size and its factor down, so a factor is never rounded down itself."""
    whole = list(map(exact_quotient, new, old))
    if all(isinstance(factor, int) for factor in whole):
        return [number(int(factor or 0), I32) for factor in whole]
    ratios = [factor if isinstance(factor, int) else int(b) / int(a) for factor, a, b in zip(whole, old, new)]
    nearest = np.array(ratios, np.float32)
    return [number(factor, F32) for factor in np.where(nearest < ratios, np.nextafter(nearest, np.inf), nearest)]


def _upsample(op: Op, mil: Writer) -> Value:
    (x,), alignment = op.operands, op.attrs["alignment"]
    height, width = _scale_factors(x.shape[-2:], op.result.shape[-2:])
    given: dict[str, Any] = {"x": x, "scale_factor_height": height, "scale_factor_width": width}
    if op.attrs["method"] == "nearest":
        repeats = alignment == "half_pixel" and height.type.dtype is I32
        require(alignment == "asymmetric" or repeats, "Core ML's upsample takes other pixels")
        return mil("upsample_nearest_neighbor", op, **given)
    require(alignment in ("align_corners", "half_pixel", "asymmetric"), "Core ML's upsample has no such alignment")
    given |= {"half_pixel_centers": False} if alignment == "asymmetric" else {}
    return mil("upsample_bilinear", op, **given, align_corners=alignment == "align_corners")


def _to_target(op: Op, mil: Writer) -> Value:
    (x,), (height, width), alignment = op.operands, op.result.shape[-2:], op.attrs["alignment"]
    is_linear = op.attrs["method"] == "linear"
    require(is_linear or alignment == "half_pixel", "Core ML's nearest resize takes the pixel that holds the centre")
    mode = spelt(ALIGNMENTS, alignment, "alignment") if is_linear else "DEFAULT"
    if all_fixed([height, width]):
        given = {"x": x, "target_size_height": height, "target_size_width": width}
        if is_linear:
            return mil("resize_bilinear", op, **given, sampling_mode=mode)
        return mil("resize_nearest_neighbor", op, **given)
    modes = {"interpolation_mode": "LINEAR" if is_linear else "NEAREST_NEIGHBOR", "sampling_mode": mode}
    return mil("resize", op, x=x, shape=(height, width), resized_dims=number(2, U32), **modes)


@builds(ops.resize)
def resize(op: Op, mil: Writer) -> Value:
    """MIL resizes the last two axes of at least three. Apple's own converter prefers the `upsample` ops."""
    (x,), sizes, scales, alignment = op.operands, op.attrs["sizes"], op.attrs["scales"], op.attrs["alignment"]
    if not (axes := ops.resize.worked_axes(op)):
        return x
    require(op.attrs["method"] != "cubic" and not op.attrs["antialias"], "Core ML has no cubic or antialiased resize")
    require(x.dtype.is_float, "Core ML resizes floats")
    if alignment in ("half_pixel", "asymmetric"):
        require(all(map(is_plain_ratio, x.shape, sizes, scales)), "Core ML's scale is the ratio of the sizes")
    require(alignment != "offset_corners" or len(axes) == 2, "Core ML would shift another axis too")
    if len(axes) > 2:
        first = axes[0]
        x = ops.rebuild(op, sizes=with_size(sizes, first, x.shape[first]), scales=with_size(scales, first, 0.0))
        return ops.rebuild(op, x, scales=None)
    if x.rank < 3:
        lifted = ops.rebuild(op, ops.to_rank(x, 3), sizes=padded_to(sizes, 3), scales=(0.0, 0.0, *scales)[-3:])
        return ops.reshape(lifted, sizes)
    if axes[0] < x.rank - 2:
        perm = (*(axis for axis in range(x.rank) if axis not in axes), *axes)
        moved = ops.rebuild(op, ops.transpose(x, perm), sizes=permuted(sizes, perm), scales=permuted(scales, perm))
        return ops.transpose(moved, inverse_permutation(perm))
    with contextlib.suppress(Decline):
        return _upsample(op, mil)
    return _to_target(op, mil)


@builds(ops.grid_sample)
def grid_sample(op: Op, mil: Writer) -> Value:
    x, grid, *images = op.operands
    require(x.rank == grid.rank == 4 and not images, "Core ML samples each image of a batch, in two dimensions")
    require(x.dtype.is_float, "Core ML samples floats")
    return mil(
        "resample",
        op,
        x=x,
        coordinates=grid if schema.accepts("resample", "coordinates", grid.dtype, mil.opset) else ops.cast(grid, F32),
        sampling_mode=spelt(SAMPLINGS, op.attrs["method"], "sampling"),
        padding_mode=op.attrs["padding"],
        padding_value=number(op.attrs["fill"], x.dtype),
        coordinates_mode=spelt(COORDINATES, op.attrs["coordinates"], "coordinates"),
        align_corners=op.attrs["align_corners"],
    )
