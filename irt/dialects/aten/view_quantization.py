"""The ops that PyTorch's quantisation of exported programs (PT2E) leaves in a graph."""

from __future__ import annotations

from irt import ops
from irt.dialects.aten.binding import Scalar, as_tensor, aten
from irt.ir import F32, DType, TensorType, Value


def _parameters(x: Value, scale: Scalar, zero_point: Scalar | None, stored: DType, axis: int | None) -> list[Value]:
    """The scale and, unless it is 0, the zero point, laid out to broadcast against `x`."""
    terms = [as_tensor(scale, F32), as_tensor(0 if zero_point is None else zero_point, stored)]
    terms = [ops.reshape(term, ()) if axis is None else ops.along(term, axis, x.rank) for term in terms]
    return terms[:1] if terms[1].scalar == 0 else terms


@aten("quantized_decomposed::quantize_per_channel")
def quantize_channels(
    input: Value,
    scales: Scalar,
    zero_points: Scalar,
    axis: int | None,
    quant_min: int,
    quant_max: int,
    result: TensorType,
) -> Value:
    dtype = result.dtype
    scale, *zero_point = _parameters(input, scales, zero_points, dtype, axis)
    steps = ops.quantize(input, scale, *zero_point, dtype=dtype)
    return steps if (quant_min, quant_max) == dtype.limits else ops.minimum(ops.maximum(steps, quant_min), quant_max)


@aten("quantized_decomposed::quantize_per_tensor")
def quantize(
    input: Value, scale: Scalar, zero_point: Scalar, quant_min: int, quant_max: int, result: TensorType
) -> Value:
    return quantize_channels(input, scale, zero_point, None, quant_min, quant_max, result)


@aten("quantized_decomposed::dequantize_per_channel")
def dequantize_channels(
    input: Value, scales: Scalar, zero_points: Scalar | None, axis: int | None, quant_min: int, quant_max: int
) -> Value:
    return ops.dequantize(input, *_parameters(input, scales, zero_points, input.dtype, axis))


@aten("quantized_decomposed::dequantize_per_tensor")
def dequantize(input: Value, scale: Scalar, zero_point: Scalar, quant_min: int, quant_max: int) -> Value:
    return dequantize_channels(input, scale, zero_point, None, quant_min, quant_max)
