"""Putting compressed layers into the graph, with their scales beside the products, as the Neural Engine needs."""

from __future__ import annotations

import functools
from contextlib import suppress

import numpy as np

from irt import ops
from irt.analysis import degree
from irt.compression.calibration import Calibration, Result
from irt.compression.layers import Bundle, Layer, Use
from irt.compression.matrices import Compressed
from irt.errors import Decline
from irt.ir import DTYPES, F32, I8, Array, ArrayWeight, Op, Value
from irt.rewrite.driver import Context
from irt.shapes import Ints, Shape, fixed, inverse_permutation, padded_to, permuted
from irt.toolkit import align_with_source, fold_to_constant, is_move, reshape_weight, transpose_weight

_FURTHEST_FOLD = 8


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
    replacements = {x: compressed_weight(layer, result.compressed, x) for x in layer.constants}
    for use in layer.products:
        operands = [*use.op.operands]
        operands[1 - use.position] = inputs.get(use.op, use.input)
        product = _product(use, operands, result)
        if product.op and product.op.operands != use.op.operands:
            context.retype(use.op, [product])
    for constant, weight in replacements.items():
        assert constant.op is not None
        context.retype(constant.op, [weight])


def compressed_weight(layer: Layer, compressed: Compressed, constant: Value) -> Value:
    """What takes the place of `constant`, but for the scales of rows and columns."""
    encoding, dtype = compressed.encoding, constant.dtype
    codes = ArrayWeight(compressed.codes, DTYPES[f"{'ui' if encoding.group else 'i'}{encoding.bits}"])
    if encoding.group:
        matrix = ops.palette_lookup(ops.constant(codes), ops.constant(compressed.meanings[:, None, :, None], dtype))
    else:
        matrix = ops.dequantize(ops.constant(codes), ops.constant(compressed.meanings, dtype))
    stored = reshape_weight(matrix, layer.output_shape + layer.input_shape)
    return reshape_weight(transpose_weight(stored, inverse_permutation(layer.perm)), constant.shape)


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
    if x.op and len(x.users) == len(uses) and (folded := _absorbed(x, factor())):
        context.retype(x.op, [folded])
        return {}
    return {each.op: x * factor() for each in uses}


def _ways_back(op: Op) -> list[Value]:
    """The operands, read by nothing else, such that scaling the channels of one scales those of the result alike."""
    if not (is_move(op) or op.traits.elementwise):
        return []
    fits = (x for x in op.operands if x.only_user and not x.is_weight and x.size == op.result.size)
    return [x for x in fits if is_move(op) or degree(op, {x: 1}) == 1]


def _has_gain(op: Op) -> bool:
    if op.name == "multiply":
        return ops.is_known(op.operands[1]) and op.operands[1].size != op.result.size
    return op.name in ("layer_norm", "rms_norm") and len(op.operands) > 1 and all(map(ops.is_known, op.operands[1:]))


def takes_scales(x: Value, reach: int = _FURTHEST_FOLD) -> bool:
    """Whether a scale for each channel of `x` is likely to need no op. A layer has scales of its own."""
    if not (x.op and reach):
        return False
    is_layer = x.op.traits.contraction and any(each.is_weight for each in x.op.operands)
    return is_layer or _has_gain(x.op) or any(takes_scales(each, reach - 1) for each in _ways_back(x.op))


def _absorbed(x: Value, factor: Value, reach: int = _FURTHEST_FOLD) -> Value | None:
    """`x * factor` with no more ops than `x` has, for a positive `factor`."""
    if not ((op := x.op) and reach):
        return None
    if _has_gain(op):
        return _with_gain(op, factor)
    for source in _ways_back(op):
        with suppress(Decline):
            own = align_with_source([op], factor) if is_move(op) else factor
            if scaled := _absorbed(source, own, reach - 1):
                return ops.rebuild(op, *(scaled if each is source else each for each in op.operands))
    return None


def _with_gain(op: Op, factor: Value) -> Value | None:
    x, *terms = op.operands
    if op.traits.normalises:
        sizes = permuted(padded_to(factor.shape, x.rank), op.attrs["axes"])
        if sizes != terms[0].shape or factor.size != terms[0].size:
            return None
        factor = ops.reshape(factor, sizes)
    products = [term * ops.cast(factor, term.dtype) for term in terms]
    if any(product.size != max(term.size, factor.size) for product, term in zip(products, terms)):
        return None
    return ops.rebuild(op, x, *map(fold_to_constant, products))


def _through_int8(x: Value, scale: float, zero_point: int) -> Value:
    step = ops.constant(max(scale, x.dtype.smallest_normal), x.dtype)
    zero = ops.constant(zero_point, I8) if zero_point else None
    return ops.dequantize(ops.quantize(x, step, zero, dtype=I8), step, zero)
