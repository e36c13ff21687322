"""Products, convolutions, normalisations and attention, written in MIL."""

from __future__ import annotations

import itertools
import math

from irt import ops
from irt.dialects.mil import limits
from irt.dialects.mil.build_writer import Writer, builds, epsilon, static_size
from irt.dialects.respelling import conv_by_taps, transposed_conv_parts
from irt.errors import require
from irt.ir import SMALL, Op, TensorType, Value
from irt.shapes import estimate, inverse_permutation
from irt.toolkit.weights import fold_moves

_EINSUMS = ("nchw,nwhu->nchu", "chw,whu->chu")


def _weights(mil: Writer, *values: Value) -> list[Value] | None:
    """`values` as the constants that an op can hold, if they all are."""
    stored = [fold_moves(value) for value in mil.unmixed(*values)]
    return stored if all(value.is_weight for value in stored) else None


@builds(ops.matmul)
def matmul(op: Op, mil: Writer) -> Value:
    x, y = op.operands
    y = mil.unmixed(y)[0] if y.dtype.is_float else y
    return mil("matmul", op, x=x, y=y, transpose_x=op.attrs["transpose_a"], transpose_y=op.attrs["transpose_b"])


def _pattern(equation: str) -> list[int]:
    return [equation.find(letter) for letter in equation]


@builds(ops.einsum)
def einsum(op: Op, mil: Writer) -> Value:
    (a, b), terms = op.operands, ops.Equation.parse(op.attrs["equation"])
    spellings = {str(terms): [a, b], str(terms._replace(a=terms.b, b=terms.a)): [b, a]}
    for (spelling, values), known in itertools.product(spellings.items(), _EINSUMS):
        if _pattern(spelling) == _pattern(known) and a.dtype.is_float:
            return mil("einsum", op, values=values, equation=known)
    return ops.decompose(op)[0]


@builds(ops.linear)
def linear(op: Op, mil: Writer) -> Value:
    """Apple documents `linear` up to rank 3, and its own converter writes it at any rank."""
    x, weight, *bias = op.operands
    if (swap := weight.producer("transpose")) and estimate(weight.size) > SMALL:
        require(len(swap.operands[0].users) == 1, "its weight would be stored twice")
    if stored := _weights(mil, weight, *bias):
        return mil("linear", op, x=x, **dict(zip(("weight", "bias"), stored)))
    require(bias and _weights(mil, weight), "Core ML's linear needs a constant weight")
    return ops.linear(x, weight) + bias[0]


def _conv_by_planes(op: Op) -> Value:
    """A convolution of volumes as one of planes: the depth joins the batch, and the kernel's depth the channels."""
    (x, kernel), attrs = op.operands, op.attrs
    (batch, outputs, planes, *area), (height, width), groups = op.result.shape, x.shape[3:], attrs["groups"]
    taps, step, gap = int(kernel.shape[2]), attrs["strides"][0], attrs["dilation"][0]
    x = ops.reshape(x, (batch * groups, kernel.shape[1], x.shape[2], height * width))
    x = ops.pad(x, 0, *zip((0, 0), (0, 0), attrs["padding"][0], (0, 0)))
    stacked = ops.concat(
        *(ops.slice_axis(x, 2, tap * gap, tap * gap + (planes - 1) * step + 1, step) for tap in range(taps)), axis=1
    )
    channels = groups * taps * kernel.shape[1]
    by_plane = ops.move_axis(ops.reshape(stacked, (batch, channels, planes, height * width)), 2, 1)
    result = ops.conv(
        ops.reshape(by_plane, (batch * planes, channels, height, width)),
        ops.reshape(ops.move_axis(kernel, 2, 1), (outputs, taps * kernel.shape[1], *kernel.shape[3:])),
        **{name: attrs[name][1:] for name in ("strides", "padding", "dilation")},
        groups=groups,
    )
    return ops.move_axis(ops.reshape(result, (batch, planes, outputs, *area)), 1, 2)


def _conv_transpose(op: Op, mil: Writer) -> Value:
    (x, _, *bias), attrs = op.operands, op.attrs
    weight, crops, low, high = transposed_conv_parts(op)
    require(not (bias and any(low + high)), "its bias reaches beyond Core ML's conv_transpose")
    shape = [size - a - b for size, a, b in zip(op.result.shape, low, high)]
    result = mil(
        "conv_transpose",
        TensorType(tuple(shape), x.dtype),
        x=x,
        **dict(zip(("weight", "bias"), map(fold_moves, (weight, *bias)))),
        strides=attrs["input_dilation"],
        pad_type="custom",
        pad=list(itertools.chain(*crops)),
        dilations=attrs["dilation"],
        groups=attrs["groups"],
    )
    return ops.pad(result, 0, low, high)


@builds(ops.conv)
def conv(op: Op, mil: Writer) -> Value:
    """Each trait that MIL's conv lacks is taken out in turn."""
    (x, kernel, *bias), attrs = op.operands, op.attrs
    if attrs["layout"] != (layout := ops.Layout.channels_first(x.rank)):
        return ops.conv_in_layout(op, layout)
    none, ones = (0,) * x.rank, (1,) * (x.rank - 2)
    is_native, stored = x.dtype.is_float and 3 <= x.rank <= 5, _weights(mil, kernel, *bias)
    require(not bias or (is_native and stored), "Core ML's conv needs a constant bias")
    if attrs["input_dilation"] != ones:
        if is_native and attrs["strides"] == ones and fold_moves(kernel).is_weight:
            return _conv_transpose(op, mil)
        spread = ops.pad(x, 0, none, none, (0, 0, *(gap - 1 for gap in attrs["input_dilation"])))
        return ops.rebuild(op, spread, kernel, *bias, input_dilation=None)
    if not is_native:
        return conv_by_taps(op)
    if x.rank == 5 and not stored:
        return _conv_by_planes(op)
    padding = list(itertools.chain(*attrs["padding"]))
    if min(padding) < 0:
        return ops.rebuild(op, ops.pad(x, 0, *zip((0, 0), (0, 0), *attrs["padding"])), kernel, *bias, padding=None)
    if attrs["dilation"] != ones and not stored:
        spread = ops.pad(kernel, 0, none, none, (0, 0, *(gap - 1 for gap in attrs["dilation"])))
        return ops.rebuild(op, x, spread, dilation=None)
    return mil(
        "conv",
        op,
        x=x,
        **dict(zip(("weight", "bias"), stored or [kernel])),
        strides=attrs["strides"],
        pad_type="custom" if any(padding) else "valid",
        pad=padding,
        dilations=attrs["dilation"],
        groups=attrs["groups"],
    )


@builds(ops.softmax)
def softmax(op: Op, mil: Writer) -> Value:
    return mil("softmax", op, x=op.operands[0], axis=op.attrs["axis"])


def _norm(name: str, op: Op, mil: Writer, stored: list[Value], params: tuple[str, ...], **arguments: object) -> Value:
    x = op.operands[0]
    amount = epsilon(op.attrs["epsilon"], (stored or [x])[0].dtype)
    return mil(name, op, x=x, **dict(zip(params, stored)), epsilon=amount, **arguments)


def _scaled(normal: Value, axes: tuple[int, ...], affine: list[Value]) -> Value:
    """`normal` with a scale and a bias that no MIL op can hold."""
    spread = [size if axis in axes else 1 for axis, size in enumerate(normal.shape)][axes[0] :]
    for combine, term in zip((ops.multiply, ops.add), affine):
        normal = combine(normal, ops.reshape(term, spread))
    return normal


@builds(ops.layer_norm)
def layer_norm(op: Op, mil: Writer) -> Value:
    (x, *affine), axes = op.operands, op.attrs["axes"]
    if (stored := _weights(mil, *affine)) is None:
        return _scaled(ops.rebuild(op, x), axes, affine)
    if not limits.are_adjacent(axes):
        order = [*(axis for axis in range(x.rank) if axis not in axes), *axes]
        normal = ops.rebuild(op, ops.transpose(x, order), *affine, axes=range(x.rank - len(axes), x.rank))
        return ops.transpose(normal, inverse_permutation(order))
    return _norm("layer_norm", op, mil, stored, ("gamma", "beta"), axes=axes)


@builds(ops.group_norm)
def group_norm(op: Op, mil: Writer) -> Value:
    (x, *affine), groups = op.operands, op.attrs["groups"]
    if groups == x.shape[1] and x.rank in (3, 4) and (stored := _weights(mil, *affine)) is not None:
        return _norm("instance_norm", op, mil, stored, ("gamma", "beta"))
    grouped = ops.reshape(x, (x.shape[0], groups, math.prod(x.shape[2:], start=x.shape[1] // groups)))
    normal = ops.layer_norm(grouped, axes=2, epsilon=op.attrs["epsilon"])
    return _scaled(ops.reshape(normal, x.shape), (1,), affine)


@builds(ops.batch_norm)
def batch_norm(op: Op, mil: Writer) -> Value:
    x, *statistics = op.operands
    stored = _weights(mil, *statistics)
    require(stored and x.rank >= 3, "Core ML's batch_norm needs constant statistics and a spatial axis")
    if x.rank == 5:
        planes = ops.reshape(x, (*x.shape[:2], x.shape[2] * x.shape[3], x.shape[4]))
        return ops.reshape(ops.rebuild(op, planes, *statistics), x.shape)
    return _norm("batch_norm", op, mil, stored or [], ("mean", "variance", "gamma", "beta"))


@builds(ops.attention)
def attention(op: Op, mil: Writer) -> Value:
    """MIL's scale is fixed, so any other goes into the query."""
    query, key, value, *mask = op.operands
    batches = {x.shape[:-2] for x in (query, key, value, op.result)}
    require(query.rank >= 3 and len(batches) == 1, "Core ML's attention needs equal batch axes")
    require(not limits.is_large_head(query.tensor), f"Core ML's attention crashes on heads beyond {limits.MAX_HEAD}")
    for each in mask:
        require(each.rank >= 2 and each.shape[-1] == key.shape[-2], "Core ML's attention needs a mask for each key")
    factor = op.attrs["scale"] * math.sqrt(static_size(query, query.rank - 1))
    if not math.isclose(factor, 1, rel_tol=query.dtype.epsilon):
        require(abs(factor) < 1 or query.dtype.bits >= 32, "its scale could make the query overflow")
        query *= factor
    return mil("scaled_dot_product_attention", op, query=query, key=key, value=value, attn_mask=next(iter(mask), None))
