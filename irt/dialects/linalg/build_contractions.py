"""Builders of matmuls, convolutions and poolings: a named op where there is one, else a generic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import emit
from irt.dialects.linalg.affine import counters, spell_map
from irt.dialects.linalg.body import Body
from irt.errors import require
from irt.ir import BOOL, Block, DType, Op, TensorType, Value, Verbatim
from irt.shapes import Shape, fixed, inverse_permutation, permuted

BUILDERS = Table()

_CONVOLUTIONS = {
    *("conv_1d_ncw_fcw", "conv_1d_nwc_wcf", "conv_2d_nchw_fchw", "conv_2d_nhwc_hwcf", "conv_2d_nhwc_fhwc"),
    *("conv_3d_ncdhw_fcdhw", "conv_3d_ndhwc_dhwcf", "depthwise_conv_1d_ncw_cw", "depthwise_conv_1d_nwc_wc"),
    *("depthwise_conv_2d_nchw_chw", "depthwise_conv_2d_nhwc_hwc"),
    *("depthwise_conv_3d_ncdhw_cdhw", "depthwise_conv_3d_ndhwc_dhwc"),
}
_POOLINGS = {
    *(f"pooling_{layout}_{kind}" for layout in ("ncw", "nchw") for kind in ("sum", "max")),
    *(f"pooling_{layout}_{kind}" for layout in ("nwc", "nhwc", "ndhwc") for kind in ("sum", "max", "min")),
}
_POOLING_KINDS = {"add": "sum", "maximum": "max", "minimum": "min"}


def _narrow(x: Value) -> Value:
    """`x` before a cast that a named op does by itself."""
    source = cast.operands[0] if (cast := x.producer("cast")) else x
    return source if source.dtype.kind == x.dtype.kind != "uint" and source.dtype.bits < x.dtype.bits else x


def _multiply_add(a: Value, b: Value, dtype: DType) -> Block:
    body = Body()
    x, y, total = map(body.argument, (a.dtype, b.dtype, dtype))
    product = body.apply("multiply", dtype, body.cast(x, a.dtype, dtype), body.cast(y, b.dtype, dtype))
    return body.close(body.apply("add", dtype, total, product))


def _start(type: TensorType, combine: ops.Combiner = "add") -> Value:
    return emit.fill(emit.scalar(ops.neutral(combine, type.dtype), type.dtype), type)


def _named(name: str, a: Value, b: Value, start: Value, body: Block, **attrs: Any) -> Value:
    return emit.make(f"linalg.{name}", [a, b, start], start.type, body, **attrs, **emit.segments(2, 1))


@BUILDERS(ops.matmul, ops.einsum)
def _contraction(op: Op) -> Value:
    a, b, terms = ops.as_einsum(op)
    a, b, type = _narrow(a), _narrow(b), op.result.tensor
    letters = terms.result + terms.contracted
    accesses = [[f"d{letters.index(letter)}" for letter in term] for term in terms]
    start, body = _start(type), _multiply_add(a, b, type.dtype)
    if op.name == "matmul" and a.rank == b.rank == len(type.shape) <= 3 and type.dtype is not BOOL:
        maps = [spell_map(len(letters), access) for access in accesses]
        return _named("matmul" if a.rank == 2 else "batch_matmul", a, b, start, body, indexing_maps=maps)
    return emit.generic([a, b], [start], accesses, len(letters), body)[0]


def _spelt(letters: str, layout: Sequence[int]) -> str:
    return "".join([letters[role] for role in inverse_permutation(layout)])


def _steps(strides: Sequence[int], dilation: Sequence[int]) -> dict[str, Verbatim]:
    listed = {"strides": strides, "dilations": dilation}
    return {name: Verbatim(f"dense<{list(steps)}> : vector<{len(steps)}xi64>") for name, steps in listed.items()}


def _conv_name(layout: ops.Layout, depthwise: bool) -> str | None:
    """The named op for a convolution in `layout`, if linalg has one."""
    if not 1 <= (rank := len(layout.input) - 2) <= 3 or layout.input != layout.output:
        return None
    space = "dhw"[-rank:]
    kernel = _spelt(("c_" if depthwise else "fc") + space, layout.kernel).replace("_", "")
    name = f"{'depthwise_' * depthwise}conv_{rank}d_{_spelt('nc' + space, layout.input)}_{kernel}"
    return name if name in _CONVOLUTIONS else None


@BUILDERS(ops.conv)
def _conv(op: Op) -> Value:
    require(len(op.operands) == 2, "linalg's convolutions have no bias")
    (x, kernel), attrs, type = op.operands, op.attrs, op.result.tensor
    layout, groups, strides, dilation = attrs["layout"], attrs["groups"], attrs["strides"], attrs["dilation"]
    first, last = ops.Layout.channels_first(x.rank), ops.Layout.channels_last(x.rank)
    outputs, inputs, *window = fixed(permuted(kernel.shape, layout.kernel))
    depthwise = groups == outputs > 1 and inputs == 1
    name = _conv_name(layout, depthwise) if depthwise or groups == 1 else None
    if not name and layout not in (first, last):
        return ops.conv_in_layout(op, last if layout.input == last.input else first)

    gaps = [gap - 1 for gap in attrs["input_dilation"]]
    amounts = (permuted((0, 0, *each), inverse_permutation(layout.input)) for each in (*zip(*attrs["padding"]), gaps))
    x = ops.pad(x, 0, *amounts) if window else x
    if not name:
        return _grouped_conv(op, x)
    if depthwise:
        kernel = ops.squeeze(kernel, layout.kernel[1])
    x, kernel = _narrow(x), _narrow(kernel)
    body = _multiply_add(x, kernel, type.dtype)
    return _named(name, x, kernel, _start(type), body, **_steps(strides, dilation))


def _grouped_conv(op: Op, x: Value) -> Value:
    """A generic over tensors whose channels are split into groups."""
    layout, groups, kernel, type = op.attrs["layout"], op.attrs["groups"], op.operands[1], op.result.tensor
    space = range(x.rank - 2)
    batch, group, feature, channel, *rest = loops = counters(4 + 2 * len(space))
    positions, taps = rest[: len(space)], rest[len(space) :]
    steps = zip(positions, op.attrs["strides"], taps, op.attrs["dilation"])
    windows = [f"{position} * {stride} + {tap} * {gap}" for position, stride, tap, gap in steps]

    def split(shape: Shape, axis: int) -> Shape:
        return (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :])

    def access(roles: Sequence[str], order: Sequence[int]) -> list[str]:
        return ", ".join([roles[role] for role in inverse_permutation(order)]).split(", ")

    start = _start(TensorType(split(type.shape, layout.output[1]), type.dtype))
    inputs = [
        ops.reshape(x, split(x.shape, layout.input[1])),
        ops.reshape(kernel, split(kernel.shape, layout.kernel[0])),
    ]
    accesses = [
        access([batch, f"{group}, {channel}", *windows], layout.input),
        access([f"{group}, {feature}", channel, *taps], layout.kernel),
        access([batch, f"{group}, {feature}", *positions], layout.output),
    ]
    (result,) = emit.generic(inputs, [start], accesses, len(loops), _multiply_add(x, kernel, type.dtype))
    return ops.reshape(result, type.shape)


@BUILDERS(ops.reduce_window)
def _pooling(op: Op) -> Value:
    type, combine = op.result.tensor, op.attrs["combine"]
    x = ops.pad(op.operands[0], ops.neutral(combine, type.dtype), *zip(*op.attrs["padding"]))
    windows = dict(enumerate(zip(op.attrs["window"], op.attrs["strides"], op.attrs["dilation"])))
    sliding = [axis for axis, (extent, stride, _) in windows.items() if (extent, stride) != (1, 1)]
    if not sliding:
        return x
    space, name = "dhw"[2 - x.rank :], None
    for layout, axes in (("nc" + space, range(2, x.rank)), (f"n{space}c", range(1, x.rank - 1))):
        candidate = f"pooling_{layout}_{_POOLING_KINDS.get(combine)}"
        fits = len(layout) == x.rank and {*sliding} <= {*axes} and type.dtype.kind in ("float", "int")
        if fits and candidate in _POOLINGS:
            name, sliding = candidate, list(axes)
            break
    windows = {axis: windows[axis] for axis in sliding}
    extents, strides, dilation = zip(*windows.values())
    body = Body()
    element, _, total = (body.argument(type.dtype) for _ in range(3))
    block = body.close(body.apply(combine, type.dtype, total, element))
    taps, start = emit.empty(TensorType(extents, type.dtype)), _start(type, combine)
    if name:
        return _named(name, x, taps, start, block, **_steps(strides, dilation))
    loops = counters(x.rank + len(sliding))
    read = list(loops[: x.rank])
    for tap, (axis, (_, stride, gap)) in zip(loops[x.rank :], windows.items()):
        read[axis] = f"{read[axis]} * {stride} + {tap} * {gap}"
    return emit.generic([x, taps], [start], [read, loops[x.rank :], loops[: x.rank]], len(loops), block)[0]
