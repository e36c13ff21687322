"""The quantising and dequantising ops of PT2E, of torchao and of ATen. A quantised weight stays a compressed weight."""

from __future__ import annotations

import numpy as np

from irt import ops
from irt.dialects.aten.binding import Scalar, as_tensor, aten
from irt.errors import require
from irt.ir import DTYPES, F32, F64, I8, I32, U8, DType, TensorType, Value
from irt.shapes import Dim, Shape, exact_quotient, with_size
from irt.toolkit import fold_to_constant

_NIBBLES = DTYPES["i4"], DTYPES["ui4"]


def _pt2e(*kinds: str) -> list[str]:
    return [f"quantized_decomposed::{kind}" for kind in kinds]


def _blocks(x: Value, axis: int | None, group_size: int | None, block_size: list[Dim] | None, per_token: bool) -> Shape:
    """How many scales there are along each axis of `x`."""
    if axis is not None:
        return with_size((1,) * x.rank, axis % x.rank, x.shape[axis])
    if block_size is None:
        block_size = [*[1] * (x.rank - 1), group_size or x.shape[-1]] if group_size or per_token else [*x.shape]
    counts = [1 if size == block else exact_quotient(size, block) for size, block in zip(x.shape, block_size)]
    require(None not in counts, f"blocks of {block_size} do not tile {x.shape}")
    return tuple([count or 1 for count in counts])


def _part(item: Scalar, dtype: DType, blocks: Shape) -> Value:
    part = as_tensor(item, dtype)
    return fold_to_constant(ops.reshape(part, () if part.size == 1 else blocks))


def _zero_point(item: Scalar | None, integers: DType, blocks: Shape) -> Value | None:
    """In the type of the `integers`, where it is known to fit. None if it is all zeros."""
    if item is None:
        return None
    point = _part(item, item.dtype if isinstance(item, Value) else I32, blocks)
    if not ops.is_known(point):
        return point
    values = ops.known_weight(point).array()
    if not values.any():
        return None
    fits = np.array_equal(values, np.clip(np.round(values), *integers.limits))
    return fold_to_constant(ops.cast(point, integers)) if fits else point


def _quantized(
    x: Value,
    scale: Scalar,
    zero_point: Scalar | None,
    blocks: Shape,
    low: Scalar | None,
    high: Scalar | None,
    dtype: DType,
) -> Value:
    require(dtype.is_integer, f"irt knows no quantisation to {dtype}")
    scale = _part(scale, F64 if x.dtype is F64 else F32, blocks)
    steps = ops.quantize(ops.cast(x, scale.dtype), scale, _zero_point(zero_point, dtype, blocks), dtype=dtype)
    if steps.op and all(map(ops.is_known, steps.op.operands)):
        steps = ops.constant(ops.known_weight(steps))
    for limit, bound, own in ((ops.maximum, low, dtype.limits[0]), (ops.minimum, high, dtype.limits[1])):
        if bound is not None and bound != own:
            steps = limit(steps, as_tensor(bound, dtype))
    return fold_to_constant(steps)


def _dequantized(steps: Value, scale: Scalar, zero_point: Scalar | None, blocks: Shape, dtype: DType) -> Value:
    """PyTorch holds integers of 4 bits in bytes. A weight whose integers all fit in 4 is stored so."""
    require(steps.dtype.is_integer, f"irt knows no quantisation to {steps.dtype}")
    point = _zero_point(zero_point, steps.dtype, blocks)
    if ops.is_known(steps) and steps.dtype.bits == 8 and (point is None or ops.is_known(point)):
        arrays = [ops.known_weight(each).array() for each in (steps, point) if each]
        low, high = min(each.min(initial=0) for each in arrays), max(each.max(initial=0) for each in arrays)
        if narrow := next((each for each in _NIBBLES if each.limits[0] <= low and high <= each.limits[1]), None):
            steps, point = fold_to_constant(ops.cast(steps, narrow)), _zero_point(zero_point, narrow, blocks)
    return ops.dequantize(steps, _part(scale, dtype, blocks), point)


@aten("torchao::quantize_affine", *_pt2e("quantize_per_tensor"))
def quantize(
    input: Value,
    scale: Scalar,
    result: TensorType,
    zero_point: Scalar | None = None,
    quant_min: Scalar | None = None,
    quant_max: Scalar | None = None,
    block_size: list[Dim] | None = None,
    output_dtype: object = None,
) -> Value:
    blocks = _blocks(input, None, None, block_size, per_token=False)
    return _quantized(input, scale, zero_point, blocks, quant_min, quant_max, result.dtype)


@aten(*_pt2e("quantize_per_channel", "quantize_per_channel_group", "quantize_per_token"))
def quantize_in_parts(
    input: Value,
    scales: Value,
    zero_points: Value,
    quant_min: int,
    quant_max: int,
    result: TensorType,
    axis: int | None = None,
    group_size: int | None = None,
) -> Value:
    blocks = _blocks(input, axis, group_size if scales.shape[-1:] != (1,) else None, None, per_token=True)
    return _quantized(input, scales, zero_points, blocks, quant_min, quant_max, result.dtype)


@aten("torchao::dequantize_affine", *_pt2e("dequantize_per_tensor"))
def dequantize(
    input: Value,
    scale: Scalar,
    result: TensorType,
    zero_point: Scalar | None = None,
    block_size: list[Dim] | None = None,
    quant_min: object = None,
    quant_max: object = None,
    input_dtype: object = None,
    output_dtype: object = None,
) -> Value:
    return _dequantized(input, scale, zero_point, _blocks(input, None, None, block_size, per_token=False), result.dtype)


@aten(*_pt2e("dequantize_per_channel", "dequantize_per_channel_group", "dequantize_per_token"))
def dequantize_in_parts(
    input: Value,
    scales: Value,
    result: TensorType,
    zero_points: Value | None = None,
    axis: int | None = None,
    group_size: int | None = None,
    quant_min: object = None,
    quant_max: object = None,
    output_dtype: object = None,
) -> Value:
    blocks = _blocks(input, axis, group_size if scales.shape[-1:] != (1,) else None, None, per_token=True)
    return _dequantized(input, scales, zero_points, blocks, result.dtype)


@aten("fake_quantize_per_tensor_affine", "fake_quantize_per_channel_affine")
def fake_quantize(
    self: Value, scale: Scalar, zero_point: Scalar, quant_min: int, quant_max: int, axis: int | None = None
) -> Value:
    dtype = next((each for each in (I8, U8) if each.limits[0] <= quant_min and quant_max <= each.limits[1]), I32)
    blocks = _blocks(self, axis, None, None, per_token=False)
    steps = _quantized(self, scale, zero_point, blocks, quant_min, quant_max, dtype)
    return _dequantized(steps, scale, zero_point, blocks, self.dtype)
