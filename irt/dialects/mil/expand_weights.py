"""MIL's compressed weights, as constants that are decompressed when their values are needed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irt import ops
from irt.dialects.mil.view_binding import Site, expands
from irt.errors import Decline, InputError
from irt.ir import Array, DerivedWeight, UnknownWeight, Value
from irt.shapes import Ints, fixed, with_size


def _derived(site: Site, compute: Callable[..., Any], *sources: Value | None, result: int = 0, **options: Any) -> Value:
    """The constant `compute(*sources, **options)`, of the type that the op declares."""
    type, location = site.op.results[result].tensor, site.op.location
    weights = [source.weight for source in sources if source is not None and source.weight is not None]
    if len(weights) != len(sources) - sources.count(None) or not type.is_static:
        raise Decline("its arguments are not all constants")
    if missing := next((weight for weight in weights if isinstance(weight, UnknownWeight)), None):
        return ops.constant(UnknownWeight(type, f"{missing.name}.{site.op.serial}.{result}", missing.why))

    def decompress(*arrays: Array) -> Array:
        try:
            with np.errstate(over="ignore"):
                return np.asarray(compute(*arrays, **options), type.dtype.numpy).reshape(fixed(type.shape))
        except (ValueError, IndexError) as error:
            raise InputError(f"the parts of a compressed weight do not fit: {error}", location) from None

    return ops.constant(DerivedWeight(type, decompress, weights, (compute, *options.items())))


def _unpacked(packed: Array, bits: int, shape: Ints) -> Array:
    """Integers of `bits` each, stored from the least significant bit of each byte upwards."""
    digits = np.unpackbits(packed, count=math.prod(shape) * bits, bitorder="little").reshape(-1, bits)
    return np.packbits(digits, axis=1, bitorder="little").reshape(shape)


def _in_blocks(data: Array, counts: Ints) -> tuple[Array, list[int]]:
    """`data` with each axis split into blocks and their contents, and the shape of one item for each block."""
    split = [size for whole, count in zip(data.shape, counts, strict=True) for size in (count, whole // count)]
    return data.reshape(split), [size for count in counts for size in (count, 1)]


def _shift_scale(data: Array, scale: Array, offset: Array | None = None) -> Array:
    blocks, each = _in_blocks(data.astype(np.float32), scale.shape)
    if offset is not None:
        blocks -= offset.reshape(each)
    blocks *= scale.reshape(each)
    return blocks.reshape(data.shape)


def _affine(data: Array, scale: Array, zero_point: Array, axis: int) -> Array:
    scale, zero_point = np.broadcast_arrays(scale.ravel(), zero_point.ravel())
    shape = with_size([1] * data.ndim, axis % data.ndim, scale.size)
    return _shift_scale(data, scale.reshape(shape), zero_point.reshape(shape))


def _looked_up(indices: Array, lut: Array, axis: int) -> Array:
    """Each block of `indices` has its own table of vectors, which are laid along `axis`."""
    blocks, each = _in_blocks(indices, lut.shape[:-2])
    tables = lut.reshape(-1, *lut.shape[-2:])
    vectors = tables[np.arange(len(tables)).reshape(each), blocks].reshape(*indices.shape, -1)
    axis %= indices.ndim
    return np.moveaxis(vectors, -1, axis + 1).reshape(with_size(indices.shape, axis, -1))


def _looked_up_packed(indices: Array, lut: Array, shape: Ints) -> Any:
    return lut[_unpacked(indices, lut.size.bit_length() - 1, shape)]


def _dense(nonzero: Array, mask: Array, shape: Ints | None = None) -> Array:
    """With a `shape`, the mask is packed."""
    mask = mask if shape is None else _unpacked(mask, 1, shape)
    dense = np.zeros(mask.shape, nonzero.dtype)
    dense[mask != 0] = nonzero
    return dense


def _sparse_shift_scale(nonzero: Array, mask: Array, scale: Array, offset: Array | None = None) -> Any:
    return _shift_scale(_dense(nonzero, mask), scale, offset)[mask != 0]


def _vector_mask(mask: Array, lut: Array, axis: int) -> Array:
    return np.repeat(mask, lut.shape[-1], axis)


def _sparse_looked_up(nonzero: Array, mask: Array, lut: Array, axis: int) -> Any:
    return _looked_up(_dense(nonzero, mask), lut, axis)[_vector_mask(mask, lut, axis) != 0]


@expands("constexpr_cast")
def cast(site: Site, source_val: Value, output_dtype: str) -> Value:
    return _derived(site, np.asarray, source_val)


@expands("constexpr_affine_dequantize")
def affine_dequantize(site: Site, quantized_data: Value, zero_point: Value, scale: Value, axis: int) -> Value:
    return _derived(site, _affine, quantized_data, scale, zero_point, axis=axis)


@expands("constexpr_blockwise_shift_scale")
def blockwise_shift_scale(site: Site, data: Value, scale: Value, offset: Value | None = None) -> Value:
    return _derived(site, _shift_scale, data, scale, offset)


@expands("constexpr_lut_to_dense")
def lut_to_dense(site: Site, indices: Value, lut: Value, shape: list[int] | None = None, vector_axis: int = 0) -> Value:
    """Until iOS 18, the indices are packed into bytes and the op is told their `shape`."""
    if shape is not None:
        return _derived(site, _looked_up_packed, indices, lut, shape=tuple(shape))
    return _derived(site, _looked_up, indices, lut, axis=vector_axis)


@expands("constexpr_sparse_to_dense")
def sparse_to_dense(site: Site, nonzero_data: Value, mask: Value, shape: list[int] | None = None) -> Value:
    return _derived(site, _dense, nonzero_data, mask, shape=None if shape is None else tuple(shape))


@expands("constexpr_sparse_blockwise_shift_scale")
def sparse_blockwise_shift_scale(
    site: Site, data_mask: Value, nonzero_data: Value, scale: Value, offset: Value | None = None
) -> list[Value]:
    return [data_mask, _derived(site, _sparse_shift_scale, nonzero_data, data_mask, scale, offset, result=1)]


@expands("constexpr_lut_to_sparse")
def lut_to_sparse(
    site: Site, indices_mask: Value, indices_nonzero_data: Value, lut: Value, vector_axis: int = 0
) -> list[Value]:
    return [
        _derived(site, _vector_mask, indices_mask, lut, axis=vector_axis),
        _derived(site, _sparse_looked_up, indices_nonzero_data, indices_mask, lut, result=1, axis=vector_axis),
    ]
