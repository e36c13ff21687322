"""Ops that move elements about, to places that their attributes fix."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from irt.errors import InvalidOp, require
from irt.ir import DYNAMIC, Array, DType, Op, Operand, TensorType, Value
from irt.ops.bounds import positions_below
from irt.ops.definition import MOVEMENT, ErrorFlow, constant, expect, fused, primitive, rebuild, stretch
from irt.ops.parameters import WHOLE, Axes, Axis, PerAxis, ResultShape
from irt.ops.signatures import AxisKind, AxisSignature, Factor, along_axes, broadcasting, signature_of
from irt.shapes import (
    Dim,
    Ints,
    Shape,
    at_most,
    common_shape,
    dims,
    may_equal,
    may_match,
    normal_axes,
    normal_axis,
    padded_to,
    permuted,
    reshape_groups,
    with_size,
    without_axes,
    without_ones,
)

_REARRANGEMENT = replace(MOVEMENT, rearranges=True)


def _reshape_axes(op: Op) -> AxisSignature:
    (x,), mixed = op.operands, list[Factor]()
    source: list[Factor] = [("source", axis) for axis in range(x.rank)]
    for before, after in reshape_groups(x.shape, op.result.shape):
        if len(before) == len(after) == 1:
            source[before[0]] = after[0]
        elif before and after:
            mixed += [*source[before.start : before.stop], *after]
    return signature_of([source], range(op.result.rank), windowed=mixed)


@primitive(lambda x, shape: x.reshape(shape), _REARRANGEMENT, axes=_reshape_axes)
def reshape(x: Value, shape: ResultShape) -> Value:
    """The same elements in the same order. One size may be -1: what the others leave."""
    shape, source = tuple(shape), x.tensor
    if -1 in shape:
        expect(shape.count(-1) == 1, "a reshape can work out only one size")
        axis = shape.index(-1)
        shape = with_size(shape, axis, source.size // (math.prod(without_axes(shape, [axis])) or 1))
    if shape == source.shape:
        return x
    if (size := math.prod(shape)) != source.size and not may_equal(size, source.size):
        raise InvalidOp(f"cannot reshape {source.shape} to {shape}")
    if inner := x.producer("reshape"):
        return reshape(inner.operands[0], shape)
    if (inner := x.producer("broadcast_to")) and without_ones(shape) == without_ones(source.shape):
        core = inner.operands[0]
        sizes = (size for size, whole in zip(padded_to(core.shape, x.rank), source.shape) if whole != 1)
        return broadcast_to(reshape(core, [1 if size == 1 else next(sizes) for size in shape]), shape)
    if len(shape) > x.rank and x.op and x.op.traits.elementwise and (kept := with_reduced_axes(x, shape)):
        return kept
    return reshape.create([x], TensorType(shape, source.dtype), shape=shape)


def _same_shape(x: Array, shape: Ints) -> Array:
    if x.shape != shape:
        raise ValueError(f"it needs the shape {shape}")
    return x


@primitive(_same_shape, MOVEMENT, axes=broadcasting)
def assume_shape(x: Value, shape: ResultShape) -> Value:
    """`x`, whose sizes are known to equal those of `shape` at run time. It goes once that has been learnt of them."""
    shape = tuple(shape)
    expect(may_match(x.shape, shape), f"a tensor of the shape {x.shape} must have the shape {shape}")
    if inner := x.producer("assume_shape"):
        return assume_shape(inner.operands[0], shape)
    return x if shape == x.shape else assume_shape.create([x], TensorType(shape, x.dtype), shape=shape)


@assume_shape.decomposes
def _assumed_as_reshape(x: Value, shape: Shape) -> Value:
    return reshape.create([x], TensorType(shape, x.dtype), shape=shape)


def with_reduced_axes(x: Value, shape: Shape, depth: int = 6) -> Value | None:
    """`x` in `shape`, if it is a short formula of reductions that had that shape before their axes were dropped."""
    op = x.op
    if op and op.name == "reshape":
        source = op.operands[0]
        return source if source.shape == shape and source.op and source.op.traits.reduction else None
    if not (op and op.traits.elementwise and depth):
        return None
    operands = {}
    for operand in dict.fromkeys(op.operands):
        is_number = operand.rank == 0 and operand.weight
        if not (kept := operand if is_number else with_reduced_axes(operand, shape, depth - 1)):
            return None
        operands[operand] = kept
    result = rebuild(op, *[operands[operand] for operand in op.operands])
    return result if result.shape == shape else None


def _transpose_axes(op: Op) -> AxisSignature:
    return signature_of([range(op.result.rank)], op.attrs["perm"])


@primitive(lambda x, perm: x.transpose(perm), _REARRANGEMENT, axes=_transpose_axes)
def transpose(x: Value, perm: Sequence[int]) -> Value:
    """Axis `i` of the result is axis `perm[i]` of `x`."""
    perm = tuple([normal_axis(axis, x.rank) for axis in perm])
    if sorted(perm) != list(range(x.rank)):
        raise InvalidOp(f"{perm} is no permutation of {x.rank} axes")
    if inner := x.producer("transpose"):
        return transpose(inner.operands[0], permuted(inner.attrs["perm"], perm))
    if perm == tuple(range(x.rank)):
        return x
    shape = permuted(x.shape, perm)
    if inner := x.producer("broadcast_to"):
        return broadcast_to(transpose(to_rank(inner.operands[0], x.rank), perm), shape)
    return transpose.create([x], TensorType(shape, x.dtype), perm=perm)


@primitive(lambda x, shape: np.broadcast_to(x, shape), MOVEMENT, axes=broadcasting)
def broadcast_to(x: Value, shape: ResultShape) -> Value:
    """`x` repeated along new leading axes and along axes of size 1."""
    shape = tuple(shape)
    if shape == x.shape:
        return x
    aligned = padded_to(x.shape, len(shape))
    if aligned == shape:
        return to_rank(x, len(shape))
    expect(len(aligned) == len(shape) and DYNAMIC not in shape, f"cannot broadcast {x.shape} to {shape}")
    if x.rank and not all(a in (1, b) for a, b in zip(aligned, shape)):
        return broadcast_to(stretch(x, [1 if a == 1 else b for a, b in zip(x.shape, shape[-x.rank :])]), shape)
    if inner := x.producer("broadcast_to"):
        return broadcast_to(inner.operands[0], shape)
    return broadcast_to.create([without_leading_ones(x)], TensorType(shape, x.dtype), shape=shape)


def without_leading_ones(x: Value) -> Value:
    """`x` before a reshape that only put axes of size 1 in front, as broadcasting does anyway."""
    inner = x.producer("reshape")
    return inner.operands[0] if inner and padded_to(inner.operands[0].shape, x.rank) == x.shape else x


def to_rank(x: Value, rank: int) -> Value:
    """`x` with axes of size 1 in front, up to `rank`."""
    return reshape(x, padded_to(x.shape, rank))


def expand_dims(x: Value, axes: Axes) -> Value:
    """`x` with axes of size 1 inserted; `axes` are their positions in the result."""
    rank = x.rank + (1 if isinstance(axes, int) else len(axes))
    new, old = normal_axes(axes, rank), iter(x.shape)
    return reshape(x, [1 if axis in new else next(old) for axis in range(rank)])


def squeeze(x: Value, axes: Axes) -> Value:
    """`x` without `axes`, which have size 1."""
    axes = normal_axes(axes, x.rank)
    expect(all(may_equal(x.shape[axis], 1) for axis in axes), f"axes {axes} of {x.shape} are not all of size 1")
    return reshape(x, without_axes(x.shape, axes))


def move_axis(x: Value, source: int, destination: int) -> Value:
    """`x` with the axis `source` at `destination`, and the others in their order."""
    perm = list(range(x.rank))
    perm.insert(normal_axis(destination, x.rank), perm.pop(source))
    return transpose(x, perm)


def _slice(x: Array, starts: Ints, stops: Ints, steps: Ints) -> Array:
    if any(start < 0 or stop > size for start, stop, size in zip(starts, stops, x.shape)):
        raise IndexError(f"it reads from {starts} to {stops}")
    return x[tuple(map(builtins.slice, starts, stops, steps))]


@primitive(_slice, MOVEMENT, axes=along_axes(AxisKind.WINDOWED))
def slice(
    x: Value,
    starts: Annotated[Sequence[Dim], PerAxis(0)],
    stops: Annotated[Sequence[Dim], PerAxis(WHOLE)],
    steps: Annotated[Sequence[int] | None, PerAxis(1)] = None,
) -> Value:
    """`x[start:stop:step]` on each axis, within bounds and not negative. A stop of -1 is the axis's end."""
    steps = (1,) * x.rank if steps is None else steps
    expect(len(starts) == len(stops) == len(steps) == x.rank, "a slice needs a start, a stop and a step for each axis")
    spans = [_span(*each) for each in zip(starts, stops, steps, x.shape)]
    starts, stops, steps, shape = (tuple([span[i] for span in spans]) for i in range(4))
    if stops == x.shape and not any(starts) and all(step == 1 for step in steps):
        return x
    if 0 not in shape and (folded := _fold_slice(x, starts, stops, steps, shape)):
        return folded
    return slice.create([x], TensorType(shape, x.dtype), starts=starts, stops=stops, steps=steps)


def _span(start: Dim, stop: Dim, step: int, whole: Dim) -> tuple[Any, Any, Any, Any]:
    """The start, stop and step in the one spelling for each set of elements, and how many those are."""
    stop = whole if stop == -1 else stop
    outside = at_most(start, -1) or at_most(stop + 1, start) or at_most(whole + 1, stop)
    expect(step > 0 and not outside, f"a slice from {start} to {stop} leaves an axis of {whole}")
    count = (stop - start + step - 1) // step
    if not isinstance(count, int) or not count:
        return start, stop, step if count else 1, count
    return start, start + (count - 1) * step + 1, step if count > 1 else 1, count


def _fold_slice(x: Value, starts: Shape, stops: Shape, steps: Ints, shape: Shape) -> Value | None:
    if inner := x.producer("slice"):
        spans = []
        for axis, (origin, stride) in enumerate(zip(inner.attrs["starts"], inner.attrs["steps"])):
            is_rest = stops[axis] == x.shape[axis]
            stop = inner.attrs["stops"][axis] if is_rest else origin + stride * (stops[axis] - 1) + 1
            spans.append((origin + stride * starts[axis], stop, stride * steps[axis]))
        merged = slice(inner.operands[0], *zip(*spans))
        return merged if merged.shape == shape else None
    if inner := x.producer("broadcast_to"):
        core = to_rank(inner.operands[0], x.rank)
        kept = [(0, 1, 1) if size == 1 else bound for size, bound in zip(core.shape, zip(starts, stops, steps))]
        return broadcast_to(slice(core, *zip(*kept)), shape)
    if inner := x.producer("concat"):
        axis = inner.attrs["axis"]
        offset: Dim = 0
        for piece in inner.operands:
            if at_most(offset, starts[axis]) and at_most(stops[axis], offset + piece.shape[axis]):
                first, last = (with_size(bound, axis, bound[axis] - offset) for bound in (starts, stops))
                return slice(piece, first, last, steps)
            offset += piece.shape[axis]
    return None


def slice_axis(x: Value, axis: Axis, start: Dim, stop: Dim, step: int = 1) -> Value:
    """`slice` along one axis."""
    axis = normal_axis(axis, x.rank)
    starts, steps = with_size((0,) * x.rank, axis, start), with_size((1,) * x.rank, axis, step)
    return slice(x, starts, with_size(x.shape, axis, stop), steps)


@primitive(lambda x, axes: np.flip(x, axes), MOVEMENT, axes=along_axes(AxisKind.SCANNED))
def flip(x: Value, axes: Axes) -> Value:
    """`x` reversed along `axes`."""
    axes = tuple([axis for axis in normal_axes(axes, x.rank) if x.shape[axis] != 1])
    return flip.create([x], x.tensor, axes=axes) if axes else x


@primitive(lambda *pieces, axis: np.concatenate(pieces, axis), MOVEMENT, axes=along_axes(AxisKind.WINDOWED))
def concat(*pieces: Value, axis: Axis) -> Value:
    """`pieces` joined along `axis`."""
    first = pieces[0]
    axis = normal_axis(axis, first.rank)
    expect(all((piece.rank, piece.dtype) == (first.rank, first.dtype) for piece in pieces), "pieces differ in type")
    pieces = tuple([piece for piece in pieces if piece.shape[axis] != 0]) or (first,)
    if len(pieces) == 1:
        return pieces[0]
    common = common_shape(*(with_size(piece.shape, axis, 0) for piece in pieces))
    pieces = tuple([assume_shape(piece, with_size(common, axis, piece.shape[axis])) for piece in pieces])
    shape = with_size(common, axis, sum(piece.shape[axis] for piece in pieces))
    return concat.create(pieces, TensorType(shape, first.dtype), axis=axis)


def _padded_size(size: Any, low: Dim, high: Dim, interior: int) -> Any:
    return low + size + (dims.maximum(size - 1, 0) * interior if interior else 0) + high


def pad_array(x: Array, value: Array | float, low: Ints, high: Ints, interior: Ints) -> Array:
    before, after = [max(amount, 0) for amount in low], [max(amount, 0) for amount in high]
    grown = np.full(list(map(_padded_size, x.shape, before, after, interior)), value, x.dtype)
    places = zip(before, grown.shape, after, interior)
    grown[tuple([builtins.slice(start, size - end, gap + 1) for start, size, end, gap in places])] = x
    return grown[tuple([builtins.slice(-min(a, 0), size + min(b, 0)) for a, b, size in zip(low, high, grown.shape)])]


@primitive(pad_array, MOVEMENT, axes=along_axes(AxisKind.WINDOWED))
def pad(
    x: Value,
    value: Operand,
    low: Annotated[Sequence[Dim], PerAxis(0)],
    high: Annotated[Sequence[Dim], PerAxis(0)],
    interior: Annotated[Sequence[int] | None, PerAxis(0)] = None,
) -> Value:
    """`x` with the scalar `value` before, after and between its elements. Negative amounts crop."""
    value = value if isinstance(value, Value) else constant(value, x.dtype)
    expect(value.type == TensorType((), x.dtype), "the padding value must be a scalar of the operand's type")
    low, high = tuple(low), tuple(high)
    interior = tuple([0 if size in (0, 1) else gap for size, gap in zip(x.shape, interior or (0,) * x.rank)])
    expect(len(low) == len(high) == len(interior) == x.rank, "a pad needs amounts for each axis")
    if not any(low + high + interior):
        return x
    shape = tuple(map(_padded_size, x.shape, low, high, interior))
    expect(not any(at_most(size, -1) for size in shape), "the pad crops more than there is")
    return pad.create([x, value], TensorType(shape, x.dtype), low=low, high=high, interior=interior)


@pad.decomposes
def _pad_then_crop(x: Value, value: Value, low: Shape, high: Shape, interior: Ints) -> Value:
    require(not all(at_most(0, amount) for amount in low + high), "a pad that does not crop has no decomposition")
    grown = pad(x, value, [dims.maximum(n, 0) for n in low], [dims.maximum(n, 0) for n in high], interior)
    starts, sizes = [dims.maximum(-n, 0) for n in low], map(_padded_size, x.shape, low, high, interior)
    return slice(grown, starts, [start + size for start, size in zip(starts, sizes)])


def pad_axis(x: Value, value: Operand, axis: Axis, low: Dim, high: Dim) -> Value:
    """`pad` along one axis."""
    axis, none = normal_axis(axis, x.rank), (0,) * x.rank
    return pad(x, value, with_size(none, axis, low), with_size(none, axis, high))


@fused(MOVEMENT, axes=along_axes(AxisKind.WINDOWED))
def tile(x: Value, repeats: Annotated[Sequence[Dim], PerAxis(1)]) -> Value:
    """Whole copies of `x` side by side, `repeats[axis]` of them along each axis."""
    expect(len(repeats) == x.rank, "a tile needs a count for each axis")
    for axis, count in enumerate(repeats):
        copies = broadcast_to(expand_dims(x, axis), (*x.shape[:axis], count, *x.shape[axis:]))
        x = reshape(copies, with_size(x.shape, axis, count * x.shape[axis]))
    return x


@primitive(
    lambda size, dtype: np.arange(size),
    axes=lambda op: signature_of([], "n", scanned="n"),
    bounds=lambda op, ranges: positions_below(op.attrs["size"]),
    error_flow=ErrorFlow.COPIED,
)
def arange(size: Dim, dtype: DType) -> Value:
    """0, 1, ..., `size` - 1."""
    return arange.create([], TensorType((size,), dtype), size=size, dtype=dtype)


def iota(shape: Sequence[Dim], axis: int, dtype: DType) -> Value:
    """Each element's position along `axis`."""
    return broadcast_to(along(arange(shape[axis], dtype), axis, len(shape)), shape)


def along(vector: Value, axis: int, rank: int) -> Value:
    """`vector` laid along `axis`, to broadcast against a tensor of `rank`."""
    return reshape(vector, (*vector.shape, *(1,) * (rank - 1 - normal_axis(axis, rank))))


def broadcast_like(x: Value, like: Value) -> Value:
    """`x` broadcast to the shape of `like`."""
    return broadcast_to(x, like.shape)
