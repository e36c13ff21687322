"""MIL's quantising ops and compressed weights. A sparse weight stays whole, and leaves MIL as a lazy dense constant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from irt import ops
from irt.dialects.mil import build_weights  # noqa: F401 (a view asks how it would be written back)
from irt.dialects.mil.packing import unpacked
from irt.dialects.mil.schema import MIL_DTYPES
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import InputError, require
from irt.ir import DTYPES, Array, DerivedWeight, TensorType, UnknownWeight, Value
from irt.shapes import fixed, normal_axis, with_size
from irt.toolkit.compressed import expand_weight, reshape_weight


def _by_axis(x: Value, axis: int | None, *parts: Value | None) -> list[Value]:
    """`x`, and those of its scale and zero point that are given, which are scalars or run along `axis`."""
    laid = []
    for part in filter(None, parts):
        if part.size == 1:
            laid.append(reshape_weight(part, ()))
            continue
        require(axis is not None, "it has a scale or zero point for each channel, but no axis")
        along = normal_axis(axis or 0, x.rank)
        x = ops.assume_shape(x, with_size(x.shape, along, part.size))
        laid.append(reshape_weight(part, with_size((1,) * x.rank, along, part.size)))
    return [x, *laid]


@views("quantize")
def quantize(
    site: Site, input: Value, scale: Value, output_dtype: str, zero_point: Value | None = None, axis: int | None = None
) -> Value:
    dtype = choose(MIL_DTYPES, output_dtype)
    return site.if_written_back(ops.quantize(*_by_axis(input, axis, scale, zero_point), dtype=dtype))


@views("dequantize")
def dequantize(
    site: Site, input: Value, scale: Value, zero_point: Value | None = None, axis: int | None = None
) -> Value:
    return site.if_written_back(ops.dequantize(*_by_axis(input, axis, scale, zero_point)))


@views("constexpr_cast")
def cast(source_val: Value, output_dtype: str) -> Value:
    return ops.dequantize(source_val, ops.constant(1, choose(MIL_DTYPES, output_dtype)))


@views("constexpr_affine_dequantize")
def affine_dequantize(quantized_data: Value, zero_point: Value, scale: Value, axis: int) -> Value:
    return ops.dequantize(*_by_axis(quantized_data, axis, scale, zero_point))


@views("constexpr_blockwise_shift_scale")
def blockwise_shift_scale(data: Value, scale: Value, offset: Value | None = None) -> Value:
    return ops.dequantize(data, scale, offset)


@views("constexpr_lut_to_dense")
def lut_to_dense(indices: Value, lut: Value, shape: list[int] | None = None, vector_axis: int = 0) -> Value:
    """Until iOS 18, the indices are packed into bytes and the op is told their `shape`."""
    if shape is not None:
        dtype = DTYPES.get(f"ui{int(lut.size).bit_length() - 1}")
        require(dtype and dtype.bits <= 8, f"no indices fit a palette of {lut.size}")
        indices, lut = unpacked(indices, TensorType(tuple(shape), dtype or indices.dtype)), reshape_weight(lut, (-1, 1))
    return ops.palette_lookup(indices, lut, vector_axis)


def _derived(site: Site, type: TensorType, compute: Callable[..., Any], *sources: Value) -> Value:
    """The constant `compute(*sources)`."""
    weights, location = [weight for source in sources if (weight := expand_weight(source).weight)], site.op.location
    require(type.is_static, "its result has no fixed shape")
    if missing := next((weight for weight in weights if isinstance(weight, UnknownWeight)), None):
        return ops.constant(UnknownWeight(type, f"{missing.name}.{site.op.serial}", missing.why))

    def decompress(*arrays: Array) -> Array:
        try:
            return np.asarray(compute(*arrays), type.dtype.numpy).reshape(fixed(type.shape))
        except (ValueError, IndexError) as error:
            raise InputError(f"the parts of a compressed weight do not fit: {error}", location) from None

    return ops.constant(DerivedWeight(type, decompress, weights, compute))


def _scattered(nonzero: Array, mask: Array) -> Array:
    dense = np.zeros(mask.shape, nonzero.dtype)
    dense[mask != 0] = nonzero
    return dense


def _picked(dense: Array, mask: Array) -> Any:
    return dense[mask != 0]


@expands("constexpr_sparse_to_dense")
def sparse_to_dense(site: Site, nonzero_data: Value, mask: Value, shape: list[int] | None = None) -> Value:
    """Until iOS 18, the mask is packed into bytes and the op is told its `shape`."""
    mask = mask if shape is None else unpacked(mask, TensorType(tuple(shape), DTYPES["ui1"]))
    return _derived(site, TensorType(mask.shape, nonzero_data.dtype), _scattered, nonzero_data, mask)


@expands("constexpr_sparse_blockwise_shift_scale")
def sparse_blockwise_shift_scale(
    site: Site, data_mask: Value, nonzero_data: Value, scale: Value, offset: Value | None = None
) -> list[Value]:
    dense = ops.dequantize(sparse_to_dense(site, nonzero_data, data_mask), scale, offset)
    return [data_mask, _derived(site, site.op.results[1].tensor, _picked, dense, data_mask)]


@expands("constexpr_lut_to_sparse")
def lut_to_sparse(
    site: Site, indices_mask: Value, indices_nonzero_data: Value, lut: Value, vector_axis: int = 0
) -> list[Value]:
    dense = ops.palette_lookup(sparse_to_dense(site, indices_nonzero_data, indices_mask), lut, vector_axis)
    # Each bit of the mask stands for a whole vector.
    bits = ops.constant(np.repeat([[0], [1]], int(lut.shape[-1]), axis=1), indices_mask.dtype)
    mask = expand_weight(ops.palette_lookup(indices_mask, bits, vector_axis))
    return [mask, _derived(site, site.op.results[1].tensor, _picked, dense, mask)]
