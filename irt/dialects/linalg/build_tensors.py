"""Builders of constants, and of the ops that move elements about."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import emit, fusion
from irt.dialects.linalg.arithmetic import signless
from irt.dialects.linalg.emit import Size, make
from irt.errors import require
from irt.ir import DYNAMIC, I32, INDEX, Block, DerivedWeight, Op, Shape, TensorType, UnknownWeight, Value

BUILDERS = Table()
_UNKNOWN = (1 << 61) - 1
"""A prime that no size has as a factor. It stands for a dynamic size while axes are matched up."""


@BUILDERS(ops.constant)
def _constant(op: Op) -> Value:
    weight, type = op.attrs["value"], op.result.tensor
    if weight.splat is not None and type.size > 1 and type.dtype.kind != "complex":
        return emit.fill(emit.scalar(weight.splat, type.dtype), type)
    if (dtype := signless(type.dtype)) is not type.dtype:
        plain = TensorType(type.shape, dtype)
        if isinstance(weight, UnknownWeight):
            weight = UnknownWeight(plain, weight.name, weight.why)
        else:
            weight = DerivedWeight(plain, lambda array: array.astype(dtype.numpy), [weight], "signless")
    return make("arith.constant", (), type, value=weight)


def _groups(fine: Shape, coarse: Shape) -> list[list[int]] | None:
    """The axes of `fine` that make up each axis of `coarse`."""
    groups: list[list[int]] = []
    axes = iter(range(len(fine)))
    for size in coarse:
        groups.append([])
        while not groups[-1] or math.prod([fine[axis] for axis in groups[-1]]) != size:
            if (axis := next(axes, None)) is None:
                return None
            groups[-1].append(axis)
    if groups:
        groups[-1] += axes
    return groups


def _reshaped(x: Value, shape: Shape) -> Value:
    """A collapse, an expansion, or one after the other."""
    if x.shape == shape:
        return x
    if 0 in shape:
        return emit.empty(TensorType(shape, x.dtype))
    static = math.prod([size for size in shape if size != DYNAMIC])
    source = tuple([_UNKNOWN * static if size == DYNAMIC else size for size in x.shape])
    if DYNAMIC in x.shape and DYNAMIC not in shape:
        flat = make("tensor.cast", [_reshaped(x, (DYNAMIC,))], TensorType((static,), x.dtype))
        return _reshaped(flat, shape)
    target = tuple([math.prod(source) // static if size == DYNAMIC else size for size in shape])
    if _groups(source, target) is not None:
        middle = target
    elif _groups(target, source) is not None:
        middle = source
    else:
        ends = sorted(
            {1} | {*itertools.accumulate(source, operator.mul)} & {*itertools.accumulate(target, operator.mul)}
        )
        middle = tuple([end // start for start, end in itertools.pairwise(ends)])
    if middle == target:
        return make("tensor.collapse_shape", [x], TensorType(shape, x.dtype), reassociation=_groups(source, target))
    if middle != source:  # Left in the vocabulary, as the op before it may be able to drop unit axes by itself.
        x = ops.reshape(x, [size if size % _UNKNOWN else DYNAMIC for size in middle])
    groups = _groups(target, middle) or []
    sizes: list[Size] = list(shape)
    for axis, group in enumerate(groups):
        for part in group:
            if shape[part] == DYNAMIC:
                sizes[part] = emit.index_op("divsi", emit.dim(x, axis), -math.prod([shape[i] for i in group]))
    operands, type = [x, *emit.dynamic_part(sizes)], TensorType(shape, x.dtype)
    return make(
        "tensor.expand_shape", operands, type, reassociation=groups, static_output_shape=emit.static_part(sizes)
    )


@BUILDERS(ops.reshape)
def _reshape(op: Op) -> Value:
    x = op.operands[0]
    cut = x.producer("slice", "dynamic_slice")
    if cut and x.only_user and emit.unit_reshaped(op.result) and ops.extra_ones(x.shape, op.result.shape) is not None:
        return _slice(cut, op.result.tensor)
    return fusion.absorbing(op) or _reshaped(x, op.result.shape)


@BUILDERS(ops.dynamic_reshape)
def _dynamic_reshape(op: Op) -> Value:
    x, *sizes = op.operands
    elements = [emit.index(emit.as_index(size)) for size in sizes]
    shape = make("tensor.from_elements", elements, TensorType((len(sizes),), INDEX))
    return fusion.absorbing(op) or make("tensor.reshape", [x, shape], op.result.type)


@BUILDERS(ops.size_of)
def _size_of(op: Op) -> Value:
    size = make("arith.index_cast", [emit.index(emit.dim(op.operands[0], op.attrs["axis"]))], emit.scalar_type(I32))
    return make("tensor.from_elements", [size], op.result.type)


def _slicing(
    name: str,
    tensors: list[Value],
    type: TensorType,
    offsets: Sequence[Size],
    sizes: Sequence[Size],
    steps: Sequence[int],
) -> Value:
    dynamic = emit.dynamic_part(offsets), emit.dynamic_part(sizes)
    return make(
        name,
        [*tensors, *dynamic[0], *dynamic[1]],
        type,
        static_offsets=emit.static_part(offsets),
        static_sizes=emit.static_part(sizes),
        static_strides=tuple(steps),
        **emit.segments(*[1] * len(tensors), *map(len, dynamic), 0),
    )


def _clamped(x: Value, starts: Sequence[Value], sizes: Sequence[Size]) -> list[Size]:
    offsets: list[Size] = []
    for start, size, whole in zip(starts, sizes, emit.dims(x)):
        offset = emit.as_index(start)
        room = whole - size if isinstance(whole, int) and isinstance(size, int) else emit.index_op("subi", whole, size)
        if room == 0 or offset == 0:
            offsets.append(0)
        elif isinstance(offset, int) and isinstance(room, int):
            offsets.append(min(max(offset, 0), room))
        else:
            offsets.append(
                emit.index_op("minui", emit.index_op("maxsi", offset, 0) if start.dtype.kind == "int" else offset, room)
            )
    return offsets


@BUILDERS(ops.slice, ops.dynamic_slice)
def _slice(op: Op, type: TensorType | None = None) -> Value:
    x, type = op.operands[0], type or op.result.tensor
    sizes: list[Size] = list(op.result.shape)
    if op.name == "dynamic_slice":
        return _slicing("tensor.extract_slice", [x], type, _clamped(x, op.operands[1:], sizes), sizes, [1] * x.rank)
    starts, steps = op.attrs["starts"], op.attrs["steps"]
    for axis in (axis for axis, size in enumerate(op.result.shape) if size == DYNAMIC):
        sizes[axis] = emit.dim(x, axis)
        if (starts[axis], steps[axis]) != (0, 1):
            sizes[axis] = emit.index_op("ceildivsi", emit.index_op("subi", sizes[axis], starts[axis]), steps[axis])
    if x.tensor.is_static and type.size and (source := emit.unit_reshaped(x)):
        long = (bound for bound, whole in zip(zip(starts, sizes, steps), x.shape) if whole != 1)
        bounds = [(0, 1, 1) if whole == 1 else next(long) for whole in source.shape]
        if ops.extra_ones(tuple([size for _, size, _ in bounds if isinstance(size, int)]), type.shape) is not None:
            return _slicing("tensor.extract_slice", [source], type, *zip(*bounds))
    return _slicing("tensor.extract_slice", [x], type, starts, sizes, steps)


def _inserted(update: Value, x: Value, offsets: Sequence[Size], steps: Sequence[int]) -> Value:
    sizes, source = emit.dims(update), emit.unit_reshaped(update)
    update = source if source and ops.extra_ones(update.shape, source.shape) is not None else update
    return _slicing("tensor.insert_slice", [update, x], x.tensor, offsets, sizes, steps)


@BUILDERS(ops.dynamic_update_slice)
def _update_slice(op: Op) -> Value:
    x, update, *starts = op.operands
    return _inserted(update, x, _clamped(x, starts, emit.dims(update)), [1] * x.rank)


@BUILDERS(ops.concat)
def _concat(op: Op) -> Value:
    return make("tensor.concat", op.operands, op.result.type, dim=op.attrs["axis"])


@BUILDERS(ops.pad)
def _pad(op: Op) -> Value:
    (x, value), low, high, interior = op.operands, op.attrs["low"], op.attrs["high"], op.attrs["interior"]
    if min(low + high) < 0:
        require(x.tensor.is_static, "it crops a dynamic shape")
        grown = ops.pad(x, value, [max(n, 0) for n in low], [max(n, 0) for n in high], interior)
        starts = [max(-n, 0) for n in low]
        return ops.slice(grown, starts, [start + size for start, size in zip(starts, op.result.shape)])
    filler = emit.element(value)
    if any(interior):
        require(x.tensor.is_static, "it spreads a dynamic shape")
        return _inserted(x, emit.fill(filler, op.result.tensor), low, [gap + 1 for gap in interior])
    body = Block.trace([emit.scalar_type(INDEX)] * x.rank, lambda *_: [filler], "tensor.yield")
    return make("tensor.pad", [x], op.result.type, body, static_low=low, static_high=high, **emit.segments(1, 0, 0))


@BUILDERS(ops.softmax)
def _softmax(op: Op) -> Value:
    (x,) = op.operands
    return make("linalg.softmax", [x, emit.empty(x.tensor, emit.dims(x))], x.type, dimension=op.attrs["axis"])
