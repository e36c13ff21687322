"""Putting compressed layers into the graph, with their scales beside the products, as the Neural Engine needs."""

from __future__ import annotations

import functools

import numpy as np

from irt import ops
from irt.compression.calibration import Calibration, Result
from irt.compression.folding import absorbed
from irt.compression.layers import Bundle, Layer, Use
from irt.compression.matrices import Compressed
from irt.ir import DTYPES, F32, I8, Array, ArrayWeight, Op, Value
from irt.rewrite.driver import Context
from irt.shapes import Ints, Shape, fixed, inverse_permutation, permuted
from irt.toolkit import fold_to_constant, reshape_weight, transpose_weight


def write_bundle(context: Context, bundle: Bundle, calibration: Calibration) -> None:
    results = {layer: calibration.results[layer] for layer in bundle.layers if layer in calibration.results}
    if not (results and context.record(bundle.layers[0].op, context.pass_name)):
        return
    scales, grid = next(iter(results.values())).compressed.column_scales, calibration.int8_grids.get(bundle)
    inputs: dict[Op, Value] = {}
    for uses in bundle.sites:
        if scales is not None:
            inputs |= _scaled_inputs(context, uses, scales)
        elif grid:
            inputs |= {use.op: _through_int8(use.input, *grid) for use in uses}
    for layer, result in results.items():
        _write_layer(context, layer, result, inputs)


def _write_layer(context: Context, layer: Layer, result: Result, inputs: dict[Op, Value]) -> None:
    replacements = _compressed_weights(layer, result.compressed)
    for use in layer.products:
        operands = [*use.op.operands]
        operands[1 - use.position] = inputs.get(use.op, use.input)
        product = _product(use, operands, result)
        if product.op and product.op.operands != use.op.operands:
            context.retype(use.op, [product])
    for constant, weight in replacements.items():
        assert constant.op is not None
        context.retype(constant.op, [weight])


def _compressed_weights(layer: Layer, compressed: Compressed) -> dict[Value, Value]:
    """What takes the place of each constant, but for the scales of rows and columns. All share their parts."""
    encoding = compressed.encoding
    codes = ArrayWeight(compressed.codes, DTYPES[f"{'ui' if encoding.group else 'i'}{encoding.bits}"])
    meanings = compressed.meanings[:, None, :, None] if encoding.group else compressed.meanings
    floats = ArrayWeight(meanings, layer.weight.type.dtype)

    def in_place_of(constant: Value) -> Value:
        parts = ops.constant(codes), ops.constant(floats)
        matrix = ops.palette_lookup(*parts) if encoding.group else ops.dequantize(*parts)
        stored = reshape_weight(matrix, layer.output_shape + layer.input_shape)
        return reshape_weight(transpose_weight(stored, inverse_permutation(layer.perm)), constant.shape)

    return {constant: in_place_of(constant) for constant in layer.constants}


def _along(values: Array, sizes: Shape, axes: Ints, like: Value) -> Value:
    """`values`, which fill axes of `sizes`, laid along `axes` so that they broadcast against `like`."""
    shape = [dict(zip(axes, sizes)).get(axis, 1) for axis in range(min(axes, default=like.rank), like.rank)]
    return ops.constant(values.reshape(fixed(sizes)).transpose(np.argsort(axes)).reshape(fixed(shape)), like.dtype)


def _product(use: Use, operands: list[Value], result: Result) -> Value:
    """The op of `use` on `operands`, with the scales of its rows and a bias that makes up for the mean error."""
    scales = result.compressed.row_scales
    if bias := use.bias:
        wide = ops.cast(bias, F32) if F32.holds(bias.dtype) else bias
        # The groups of a convolution were pooled, so their own means are not known.
        if ops.is_known(bias) and use.op.attrs.get("groups", 1) == 1 and result.shortfall.any():
            wide += ops.constant(result.shortfall, wide.dtype)
        if scales is not None:
            wide /= ops.constant(scales, wide.dtype)
        operands[2] = fold_to_constant(ops.cast(wide, bias.dtype))
    product = ops.rebuild(use.op, *operands)
    if scales is None:
        return product
    return product * _along(scales, permuted(use.constant.shape, use.axes[0]), use.axes_of_result, product)


def _scaled_inputs(context: Context, uses: list[Use], scales: Array) -> dict[Op, Value]:
    """What each of `uses` is to read, unless the op that gives their input could take the scales in."""
    use, x = uses[0], uses[0].input
    by_channel = np.tile(scales[:: use.taps], use.op.attrs.get("groups", 1))
    factor = functools.partial(_along, by_channel, permuted(x.shape, use.axes_of_input), use.axes_of_input, x)
    if x.op and len(x.users) == len(uses) and (folded := absorbed(x, factor())):
        context.retype(x.op, [folded])
        return {}
    return {each.op: x * factor() for each in uses}


def _through_int8(x: Value, scale: float, zero_point: int) -> Value:
    step = ops.constant(max(scale, x.dtype.smallest_normal), x.dtype)
    zero = ops.constant(zero_point, I8) if zero_point else None
    return ops.dequantize(ops.quantize(x, step, zero, dtype=I8), step, zero)
