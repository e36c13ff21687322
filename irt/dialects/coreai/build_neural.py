"""Products, convolutions, pools and resizing, written in Core AI. Its windows have 2 or 3 axes, and no padding."""

from __future__ import annotations

import math
from collections.abc import Sequence

from irt import ops
from irt.analysis import Range, Ranges
from irt.dialects.coreai.emit import broadcasting, builds, emit, option, signed, unsigned
from irt.dialects.respelling import conv_by_taps, in_int32, is_narrow, transposed_conv_parts, window_by_slices
from irt.errors import require
from irt.ir import F32, DerivedWeight, Op, Replacement, TensorType, Value, Weight, attribute_key
from irt.ops.resizing import is_plain_ratio
from irt.shapes import Dim, Shape, exact_quotient
from irt.toolkit import fold_moves, is_compressed, reshape_weight


def _before_transposing(weight: Weight) -> Weight | None:
    """The transpose of a matrix, if a pass has made the matrix of that. Transposing takes longer than writing."""
    if not (isinstance(weight, DerivedWeight) and len(weight.sources) == 1 and len(weight.shape) == 2):
        return None
    if weight.step == ("transpose", attribute_key({"perm": (1, 0)})):
        return weight.sources[0]
    source = _before_transposing(weight.sources[0]) if weight.elementwise else None
    type = TensorType(weight.shape[::-1], weight.type.dtype)
    return source and DerivedWeight(type, weight.compute, [source], weight.step, elementwise=True)


def _swapped(x: Value) -> Value:
    source = x.weight and len(x.users) == 1 and _before_transposing(x.weight)
    return ops.constant(source) if source else ops.move_axis(x, -1, -2)


@builds(ops.matmul)
def matmul(op: Op, ranges: Ranges) -> Replacement:
    """An integer overflow in Core AI's product stops the runtime, while its multiply and its sum wrap."""
    if is_narrow(op.result):
        return in_int32(op, ranges)
    swaps = zip(op.operands, (op.attrs["transpose_a"], op.attrs["transpose_b"]))
    a, b = (_swapped(x) if swap else x for x, swap in swaps)
    if a.dtype.is_integer and ranges[op.result] == Range.of(a.dtype):
        return ops.squeeze(ops.reduce_sum(ops.expand_dims(a, -1) * ops.expand_dims(b, -3), -2), -2)
    return broadcasting("batch_matmul", op, a, b)


def _in_plane(shape: Shape) -> Shape:
    """A signal is a picture of one row."""
    return (*shape[:2], 1, shape[2]) if len(shape) == 3 else shape


def _per_axis(amounts: Sequence[int], idle: int = 1) -> Value:
    return unsigned([idle, *amounts] if len(amounts) == 1 else amounts)


def _windowed(name: str, shape: Shape, tensors: Sequence[Value], *parameters: Value) -> Value:
    """The result of the op `name`, in whose `{}` the number of its spatial axes stands."""
    planes = [(reshape_weight if is_compressed(x) else ops.reshape)(x, _in_plane(x.shape)) for x in tensors]
    type = TensorType(_in_plane(shape), tensors[0].dtype)
    return ops.reshape(emit(name.format(planes[0].rank - 2), type, *planes, *parameters), shape)


def _conv_transpose(op: Op) -> Value:
    (weight, crops, low, high), attrs = transposed_conv_parts(op), op.attrs
    evenly = [min(pair) for pair in crops]  # Core AI crops both ends alike.
    before, after = ((0, 0, *(pair[end] - even for pair, even in zip(crops, evenly))) for end in (0, 1))
    kept = [size - a - b for size, a, b in zip(op.result.shape, low, high)]
    shape = tuple(size + a + b for size, a, b in zip(kept, before, after))
    parameters = [_per_axis(attrs["input_dilation"]), _per_axis(evenly, 0), _per_axis(attrs["dilation"])]
    parameters += [_per_axis([0] * len(crops), 0), unsigned(attrs["groups"])]
    result = _windowed("conv_transpose{}d", shape, [op.operands[0], fold_moves(weight)], *parameters)
    return ops.pad(ops.slice(result, before, [start + size for start, size in zip(before, kept)]), 0, low, high)


@builds(ops.conv)
def conv(op: Op, ranges: Ranges) -> Value:
    (x, kernel, *bias), attrs = op.operands, op.attrs
    require(not bias, "Core AI's convolutions have no bias")
    if attrs["layout"] != (layout := ops.Layout.channels_first(x.rank)):
        return ops.conv_in_layout(op, layout)
    is_native, none = x.dtype.is_float and 3 <= x.rank <= 5, (0,) * x.rank
    if set(attrs["input_dilation"]) - {1}:
        if is_native and set(attrs["strides"]) == {1}:
            return _conv_transpose(op)
        spread = ops.pad(x, 0, none, none, (0, 0, *(gap - 1 for gap in attrs["input_dilation"])))
        return ops.rebuild(op, spread, kernel, input_dilation=None)
    if not is_native:
        return conv_by_taps(op)
    padded = ops.pad(x, 0, *zip((0, 0), (0, 0), *attrs["padding"]))
    parameters = _per_axis(attrs["strides"]), _per_axis(attrs["dilation"]), unsigned(attrs["groups"])
    return _windowed("conv{}d", op.result.shape, [padded, kernel], *parameters)


@builds(ops.reduce_window)
def reduce_window(op: Op, ranges: Ranges) -> Value:
    (x,), attrs, combine = op.operands, op.attrs, op.attrs["combine"]
    is_spatial = 3 <= x.rank <= 5 and min(ops.signature(op).mixed_axes, default=2) >= 2
    if not (is_spatial and x.dtype.is_float and combine in ("add", "maximum")):
        return window_by_slices(op)
    padded = ops.pad(x, ops.neutral(combine, x.dtype), *zip(*attrs["padding"]))
    parameters = [_per_axis(attrs[name][2:]) for name in ("window", "strides", "dilation")]
    if combine == "add":
        return _windowed("sum_pool_{}d", op.result.shape, [padded], *parameters)
    rounds_up = ops.constant(False)
    return _windowed("max_pool_{}d", op.result.shape, [padded], *parameters, rounds_up)


@builds(ops.average_pool)
def average_pool(op: Op, ranges: Ranges) -> Value:
    """The decomposition would sum in fp32, which the Neural Engine does not have."""
    (x,), attrs = op.operands, op.attrs
    require(x.dtype.is_float and x.dtype is not F32, "its decomposition serves")
    require(attrs["count_padding"] or not any(map(any, attrs["padding"])), "Core AI has no pool that skips padding")
    shares = x / math.prod(attrs["window"])  # Their sum cannot overflow.
    return ops.reduce_window(shares, "add", attrs["window"], attrs["strides"], attrs["padding"])


def _scale(size: Dim, count: Dim, given: float, alignment: str) -> float:
    """How many samples lie in the span of one pixel."""
    if alignment == "align_corners" and size != count:
        require(int(size) > 1 and int(count) > 1, "a single pixel has no corners to align")
        return (int(count) - 1) / (int(size) - 1)
    if given and alignment != "align_corners":
        return given
    whole = exact_quotient(count, size)
    return whole if isinstance(whole, int) else int(count) / int(size)


@builds(ops.resize)
def resize(op: Op, ranges: Ranges) -> Value:
    """Core AI's nearest pixel is the even one in a tie. Enlarging by a whole factor has no ties."""
    (x,), shape, method, alignment = op.operands, op.result.shape, op.attrs["method"], op.attrs["alignment"]
    require(x.dtype.is_float and method != "cubic" and not op.attrs["antialias"], "Core AI has no such interpolation")
    require(alignment in ("half_pixel", "asymmetric", "align_corners"), "Core AI has no such alignment")
    scales = [_scale(*each, alignment) for each in zip(x.shape, shape, op.attrs["scales"])]
    if method == "nearest":
        is_plain = alignment != "align_corners" and all(map(is_plain_ratio, x.shape, shape, op.attrs["scales"]))
        require(is_plain and all(scale == int(scale) for scale in scales), "Core AI would take other pixels")
    offsets = [0 if method == "nearest" or alignment == "half_pixel" else (1 - scale) / 2 for scale in scales]
    mode = option("interpolation_mode", "linear" if method == "linear" else "nearest_neighbor")
    return emit("interpolate", op, x, signed(shape), ops.constant(scales, F32), ops.constant(offsets, F32), **mode)
