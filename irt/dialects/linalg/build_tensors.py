"""Builders of constants, and of the ops that move elements about."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.linalg import emit, fusion
from irt.dialects.linalg.arithmetic import signless
from irt.dialects.linalg.emit import Size, make
from irt.errors import require
from irt.ir import I32, INDEX, Block, DerivedWeight, Op, Shape, TensorType, UnknownWeight, Value, without_names
from irt.shapes import at_most, extra_ones, reshape_groups

BUILDERS = Table()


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


def _runs(source: Shape, target: Shape) -> list[tuple[range, range]]:
    """The `reshape_groups`, in which an axis of size 1 that only one shape has joins its neighbour."""
    runs: list[tuple[range, range]] = []
    for before, after in reshape_groups(source, target):
        if runs and not (before and after and all(runs[-1])):
            earlier, later = runs.pop()
            before, after = range(earlier.start, before.stop), range(later.start, after.stop)
        runs.append((before, after))
    return [run for run in runs if all(run)]


def _cast(x: Value, shape: Shape) -> Value:
    type = TensorType(shape, x.dtype)
    return x if without_names(type) == without_names(x.type) else make("tensor.cast", [x], type)


def _merged(shape: Shape, groups: Sequence[range]) -> Shape:
    return tuple([math.prod(shape[group.start : group.stop]) for group in groups])


def _reshaped(x: Value, shape: Shape) -> Value:
    """A collapse, an expansion, or one after the other."""
    type = TensorType(shape, x.dtype)
    if 0 in shape:
        return emit.empty(type)
    runs = _runs(x.shape, shape)
    merges, splits = [before for before, _ in runs], [after for _, after in runs]
    middle = _merged(x.shape, merges)
    if len(runs) == len(shape):
        if len(runs) < x.rank:
            x = make("tensor.collapse_shape", [x], TensorType(middle, x.dtype), reassociation=list(map(list, merges)))
        return _cast(x, shape)
    # The collapse is left in the vocabulary, as the op before it may be able to drop unit axes by itself.
    x, sizes = _cast(ops.reshape(x, middle), _merged(shape, splits)), emit.as_indices(shape)
    attrs: dict[str, Any] = {"reassociation": list(map(list, splits)), "static_output_shape": emit.static_part(sizes)}
    return make("tensor.expand_shape", [x, *emit.dynamic_part(sizes)], type, **attrs)


@BUILDERS(ops.assume_shape)
def _assume_shape(op: Op) -> Value:
    return _cast(op.operands[0], op.result.shape)


@BUILDERS(ops.reshape)
def _reshape(op: Op) -> Value:
    x = op.operands[0]
    cut = x.producer("slice", "dynamic_slice")
    if cut and x.only_user and emit.unit_reshaped(op.result) and extra_ones(x.shape, op.result.shape) is not None:
        return _slice(cut, op.result.tensor)
    return fusion.absorbing(op) or _reshaped(x, op.result.shape)


@BUILDERS(ops.measure)
def _measure(op: Op) -> Value:
    size = make("tensor.dim", [op.operands[0], emit.index(op.attrs["axis"])], emit.scalar_type(INDEX))
    return make("tensor.from_elements", [make("arith.index_cast", [size], emit.scalar_type(I32))], op.result.type)


def _slicing(
    name: str, tensors: list[Value], type: TensorType, offsets: Sequence[Size], shape: Shape, steps: Sequence[int]
) -> Value:
    sizes = emit.as_indices(shape)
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


def _clamped(x: Value, starts: Sequence[Value], sizes: Shape) -> list[Size]:
    offsets: list[Size] = []
    for start, size, whole in zip(starts, sizes, x.shape):
        offset, room = emit.as_index(start), emit.as_index(whole - size)
        if room == 0 or offset == 0:
            offsets.append(0)
        elif isinstance(offset, int) and isinstance(room, int):
            offsets.append(min(max(offset, 0), room))
        else:
            offset = emit.index_op("maxsi", offset, 0) if start.dtype.kind == "int" else offset
            offsets.append(emit.index_op("minui", offset, room))
    return offsets


@BUILDERS(ops.slice, ops.dynamic_slice)
def _slice(op: Op, type: TensorType | None = None) -> Value:
    x, type, sizes = op.operands[0], type or op.result.tensor, op.result.shape
    if op.name == "dynamic_slice":
        return _slicing("tensor.extract_slice", [x], type, _clamped(x, op.operands[1:], sizes), sizes, [1] * x.rank)
    starts, steps = emit.as_indices(op.attrs["starts"]), op.attrs["steps"]
    if x.tensor.is_static and type.size and (source := emit.unit_reshaped(x)):
        long = (bound for bound, whole in zip(zip(starts, sizes, steps), x.shape) if whole != 1)
        bounds = [(0, 1, 1) if whole == 1 else next(long) for whole in source.shape]
        if extra_ones([size for _, size, _ in bounds], type.shape) is not None:
            return _slicing("tensor.extract_slice", [source], type, *zip(*bounds))
    return _slicing("tensor.extract_slice", [x], type, starts, sizes, steps)


def _inserted(update: Value, x: Value, offsets: Sequence[Size], steps: Sequence[int]) -> Value:
    sizes, source = update.shape, emit.unit_reshaped(update)
    update = source if source and extra_ones(update.shape, source.shape) is not None else update
    return _slicing("tensor.insert_slice", [update, x], x.tensor, offsets, sizes, steps)


@BUILDERS(ops.dynamic_update_slice)
def _update_slice(op: Op) -> Value:
    x, update, *starts = op.operands
    return _inserted(update, x, _clamped(x, starts, update.shape), [1] * x.rank)


@BUILDERS(ops.concat)
def _concat(op: Op) -> Value:
    return make("tensor.concat", op.operands, op.result.type, dim=op.attrs["axis"])


@BUILDERS(ops.pad)
def _pad(op: Op) -> Value:
    (x, value), low, high, interior = op.operands, op.attrs["low"], op.attrs["high"], op.attrs["interior"]
    require(all(at_most(0, amount) for amount in low + high), "tensor.pad does not crop")
    filler, before, after = emit.element(value), emit.as_indices(low), emit.as_indices(high)
    if any(interior):
        return _inserted(x, emit.fill(filler, op.result.tensor), before, [gap + 1 for gap in interior])
    body = Block.trace([emit.scalar_type(INDEX)] * x.rank, lambda *_: [filler], "tensor.yield")
    dynamic = emit.dynamic_part(before), emit.dynamic_part(after)
    return make(
        "tensor.pad",
        [x, *dynamic[0], *dynamic[1]],
        op.result.type,
        body,
        static_low=emit.static_part(before),
        static_high=emit.static_part(after),
        **emit.segments(1, *map(len, dynamic)),
    )


@BUILDERS(ops.softmax)
def _softmax(op: Op) -> Value:
    (x,) = op.operands
    return make("linalg.softmax", [x, emit.empty(x.tensor)], x.type, dimension=op.attrs["axis"])
