"""Ops that move elements about, with sizes and positions known at compile time."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irt.errors import InvalidOp
from irt.ir import DYNAMIC, Array, DType, Operand, Shape, TensorType, Value
from irt.ops.definition import (
    MOVEMENT,
    Axes,
    Axis,
    check,
    constant,
    fused,
    normal_axes,
    normal_axis,
    primitive,
    rebuild,
)


def without_ones(shape: Sequence[int]) -> Shape:
    return tuple([size for size in shape if size != 1])


def without_axes(items: Sequence[Any], axes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([item for axis, item in enumerate(items) if axis not in axes])


def extra_ones(longer: Sequence[Any], shorter: Sequence[Any]) -> list[int] | None:
    """The axes of size 1 that `longer` has beyond `shorter`, if that is all that tells them apart."""
    axes, rest = [], list(shorter)
    for axis, size in enumerate(longer):
        if rest and rest[0] == size:
            rest.pop(0)
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


def inverse(perm: Sequence[int]) -> Shape:
    """The permutation that undoes `perm`."""
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def permuted(items: Sequence[int], perm: Sequence[int]) -> Shape:
    return tuple([items[axis] for axis in perm])


def with_size(shape: Sequence[int], axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def product(sizes: Sequence[int]) -> int:
    return DYNAMIC if DYNAMIC in sizes else math.prod(sizes)


def padded_to(shape: Shape, rank: int) -> Shape:
    """`shape` as broadcasting sees it beside a tensor of `rank`."""
    return (1,) * (rank - len(shape)) + shape


def reshape_groups(a: Shape, b: Shape) -> list[tuple[range, range]]:
    """The shortest runs of axes of two static shapes that hold the same elements. An axis of size 1 is its own run."""
    groups, i, j = [], 0, 0
    while i < len(a) or j < len(b):
        a_is_one, b_is_one = a[i : i + 1] == (1,), b[j : j + 1] == (1,)
        i_end, j_end = (i + a_is_one, j + b_is_one) if a_is_one or b_is_one else (i + 1, j + 1)
        while (left := math.prod(a[i:i_end])) != (right := math.prod(b[j:j_end])):
            check(left and right, "an empty tensor has no runs of axes")
            i_end, j_end = (i_end + 1, j_end) if left < right else (i_end, j_end + 1)
        groups.append((range(i, i_end), range(j, j_end)))
        i, j = i_end, j_end
    return groups


def broadcast_shapes(*shapes: Shape) -> Shape:
    """As in NumPy, except that a dynamic axis never stretches: it is taken to be as long as the others."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            rank = max(len(shape), len(result))
            pairs = list(zip(padded_to(result, rank), padded_to(shape, rank)))
            if not all(a == b or 1 in (a, b) or DYNAMIC in (a, b) for a, b in pairs):
                raise InvalidOp(f"shapes {result} and {shape} do not broadcast")
            result = tuple([b if a == 1 else a if b == 1 else max(a, b) for a, b in pairs])
    return result


@primitive(lambda x, shape: x.reshape(shape), MOVEMENT)
def reshape(x: Value, shape: Sequence[int]) -> Value:
    """The same elements in the same order. One size may be -1: what the others leave."""
    shape, source = tuple(shape), x.tensor
    if DYNAMIC in shape:
        check(shape.count(DYNAMIC) == 1, "a reshape can work out only one size")
        if source.is_static:
            shape = with_size(shape, shape.index(DYNAMIC), source.size // max(-math.prod(shape), 1))
    if shape == source.shape:
        return x
    if source.is_static and source.size != math.prod(shape):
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
        if (
            kept := operand if operand.rank == 0 and operand.weight else with_reduced_axes(operand, shape, depth - 1)
        ) is None:
            return None
        operands[operand] = kept
    result = rebuild(op, *[operands[operand] for operand in op.operands])
    return result if result.shape == shape else None


@primitive(lambda x, perm: x.transpose(perm), MOVEMENT)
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


@primitive(lambda x, shape: np.broadcast_to(x, shape), MOVEMENT)
def broadcast_to(x: Value, shape: Sequence[int]) -> Value:
    """`x` repeated along new leading axes and along axes of size 1."""
    shape = tuple(shape)
    if shape == x.shape:
        return x
    aligned = padded_to(x.shape, len(shape))
    if aligned == shape:
        return to_rank(x, len(shape))
    fits = not x.rank or (len(aligned) == len(shape) and all(a in (1, b) for a, b in zip(aligned, shape)))
    if not fits or DYNAMIC in shape:
        raise InvalidOp(f"cannot broadcast {x.shape} to {shape}")
    if inner := x.producer("broadcast_to"):
        return broadcast_to(inner.operands[0], shape)
    return broadcast_to.create([without_leading_ones(x)], TensorType(shape, x.dtype), shape=shape)


def without_leading_ones(x: Value) -> Value:
    """`x` before a reshape that only put axes of size 1 in front, as broadcasting does anyway."""
    inner = x.producer("reshape")
    return inner.operands[0] if inner and padded_to(inner.operands[0].shape, x.rank) == x.shape else x


def to_rank(x: Value, rank: int) -> Value:
    """`x` with axes of size 1 in front, up to `rank`."""
    return _with_axes(x, [*[None] * (rank - x.rank), *range(x.rank)]) if x.rank < rank else x


def expand_dims(x: Value, axes: Axes) -> Value:
    """`x` with axes of size 1 inserted; `axes` are their positions in the result."""
    rank = x.rank + (1 if isinstance(axes, int) else len(axes))
    new, old = normal_axes(axes, rank), iter(range(x.rank))
    return _with_axes(x, [None if axis in new else next(old) for axis in range(rank)])


def squeeze(x: Value, axes: Axes) -> Value:
    """`x` without `axes`, which have size 1."""
    axes = normal_axes(axes, x.rank)
    check(all(x.shape[axis] in (1, DYNAMIC) for axis in axes), f"axes {axes} of {x.shape} are not all of size 1")
    return _with_axes(x, [axis for axis in range(x.rank) if axis not in axes])


def _with_axes(x: Value, axes: Sequence[int | None]) -> Value:
    shape = [1 if axis is None else x.shape[axis] for axis in axes]
    if shape.count(DYNAMIC) <= 1:
        return reshape(x, shape)
    from irt.ops.dynamic import dynamic_reshape, size_of

    return dynamic_reshape(x, *(1 if axis is None else size_of(x, axis) for axis in axes))


def move_axis(x: Value, source: int, destination: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(normal_axis(destination, x.rank), perm.pop(source))
    return transpose(x, perm)


def _slice(x: Array, starts: Shape, stops: Shape, steps: Shape) -> Array:
    return x[tuple(map(builtins.slice, starts, [None if stop == DYNAMIC else stop for stop in stops], steps))]


@primitive(_slice, MOVEMENT)
def slice(x: Value, starts: Sequence[int], stops: Sequence[int], steps: Sequence[int] | None = None) -> Value:
    """`x[start:stop:step]` on each axis, within bounds and not negative. `DYNAMIC` stops at the axis's end."""
    steps = (1,) * x.rank if steps is None else steps
    check(len(starts) == len(stops) == len(steps) == x.rank, "a slice needs a start, a stop and a step for each axis")
    bounds = []
    for start, stop, step, whole in zip(starts, stops, steps, x.shape):
        stop = whole if stop == DYNAMIC else stop
        check(step > 0 and start >= 0 and (whole == DYNAMIC or start <= stop <= whole), f"a slice leaves {x.shape}")
        size = DYNAMIC if stop == DYNAMIC else len(range(start, stop, step))
        # One spelling for each set of elements.
        bounds.append(
            (start, stop if size <= 0 else start + (size - 1) * step + 1, 1 if size in (0, 1) else step, size)
        )
    starts, stops, steps, shape = (tuple([bound[i] for bound in bounds]) for i in range(4))
    if stops == x.shape and not any(starts) and all(step == 1 for step in steps):
        return x
    if x.tensor.is_static and 0 not in shape and (folded := _fold_slice(x, starts, stops, steps, shape)):
        return folded
    return slice.create([x], TensorType(shape, x.dtype), starts=starts, stops=stops, steps=steps)


def _fold_slice(x: Value, starts: Shape, stops: Shape, steps: Shape, shape: Shape) -> Value | None:
    if inner := x.producer("slice"):
        origins, strides = np.array(inner.attrs["starts"]), np.array(inner.attrs["steps"])
        bounds = origins + strides * starts, origins + strides * (np.array(stops) - 1) + 1, strides * steps
        return slice(inner.operands[0], *(bound.tolist() for bound in bounds))
    if inner := x.producer("broadcast_to"):
        core = to_rank(inner.operands[0], x.rank)
        kept = [(0, 1, 1) if size == 1 else bound for size, bound in zip(core.shape, zip(starts, stops, steps))]
        return broadcast_to(slice(core, *zip(*kept)), shape)
    if inner := x.producer("concat"):
        axis, offset = inner.attrs["axis"], 0
        for piece in inner.operands:
            if offset <= starts[axis] and stops[axis] <= offset + piece.shape[axis]:
                first, last = (with_size(bound, axis, bound[axis] - offset) for bound in (starts, stops))
                return slice(piece, first, last, steps)
            offset += piece.shape[axis]
    return None


def slice_axis(x: Value, axis: Axis, start: int, stop: int, step: int = 1) -> Value:
    axis = normal_axis(axis, x.rank)
    starts, steps = with_size((0,) * x.rank, axis, start), with_size((1,) * x.rank, axis, step)
    return slice(x, starts, with_size(x.shape, axis, stop), steps)


@primitive(lambda x, axes: np.flip(x, axes), MOVEMENT)
def flip(x: Value, axes: Axes) -> Value:
    """`x` reversed along `axes`."""
    axes = tuple([axis for axis in normal_axes(axes, x.rank) if x.shape[axis] != 1])
    return flip.create([x], x.tensor, axes=axes) if axes else x


@primitive(lambda *pieces, axis: np.concatenate(pieces, axis), MOVEMENT)
def concat(*pieces: Value, axis: Axis) -> Value:
    """`pieces` joined along `axis`."""
    first = pieces[0]
    axis = normal_axis(axis, first.rank)
    check(all((piece.rank, piece.dtype) == (first.rank, first.dtype) for piece in pieces), "pieces differ in type")
    pieces = tuple([piece for piece in pieces if piece.shape[axis] != 0]) or (first,)
    if len(pieces) == 1:
        return pieces[0]
    sizes = list(zip(*(piece.shape for piece in pieces)))
    check(all(len({*each} - {DYNAMIC}) <= 1 for i, each in enumerate(sizes) if i != axis), "pieces differ in shape")
    shape = with_size([max(each) for each in sizes], axis, DYNAMIC if DYNAMIC in sizes[axis] else sum(sizes[axis]))
    return concat.create(pieces, TensorType(shape, first.dtype), axis=axis)


def _padded_size(size: int, low: int, high: int, interior: int) -> int:
    return DYNAMIC if size == DYNAMIC else low + size + max(size - 1, 0) * interior + high


def pad_array(x: Array, value: Array | float, low: Shape, high: Shape, interior: Shape) -> Array:
    before, after = [max(amount, 0) for amount in low], [max(amount, 0) for amount in high]
    grown = np.full(list(map(_padded_size, x.shape, before, after, interior)), value, x.dtype)
    places = zip(before, grown.shape, after, interior)
    grown[tuple([builtins.slice(start, size - end, gap + 1) for start, size, end, gap in places])] = x
    return grown[tuple([builtins.slice(-min(a, 0), size + min(b, 0)) for a, b, size in zip(low, high, grown.shape)])]


@primitive(pad_array, MOVEMENT)
def pad(
    x: Value, value: Operand, low: Sequence[int], high: Sequence[int], interior: Sequence[int] | None = None
) -> Value:
    """`x` with the scalar `value` before, after and between its elements. Negative amounts crop."""
    value = value if isinstance(value, Value) else constant(value, x.dtype)
    check(value.type == TensorType((), x.dtype), "the padding value must be a scalar of the operand's type")
    low, high = tuple(low), tuple(high)
    interior = tuple([0 if size in (0, 1) else gap for size, gap in zip(x.shape, interior or (0,) * x.rank)])
    check(len(low) == len(high) == len(interior) == x.rank, "a pad needs amounts for each axis")
    if not any(low + high + interior):
        return x
    shape = tuple(map(_padded_size, x.shape, low, high, interior))
    check(all(new >= 0 or old == DYNAMIC for new, old in zip(shape, x.shape)), "the pad crops more than there is")
    return pad.create([x, value], TensorType(shape, x.dtype), low=low, high=high, interior=interior)


@fused(MOVEMENT)
def tile(x: Value, repeats: Sequence[int]) -> Value:
    """Whole copies of `x` side by side, `repeats[axis]` of them along each axis."""
    check(x.tensor.is_static and len(repeats) == x.rank, "a tile needs a static shape and a count for each axis")
    for axis, count in enumerate(repeats):
        copies = broadcast_to(expand_dims(x, axis), (*x.shape[:axis], count, *x.shape[axis:]))
        x = reshape(copies, with_size(x.shape, axis, count * x.shape[axis]))
    return x


@primitive(lambda size, dtype: np.arange(size))
def arange(size: int, dtype: DType) -> Value:
    """0, 1, ..., `size` - 1."""
    return arange.create([], TensorType((size,), dtype), size=size, dtype=dtype)


def iota(shape: Sequence[int], axis: int, dtype: DType) -> Value:
    """Each element's position along `axis`."""
    return broadcast_to(along(arange(shape[axis], dtype), axis, len(shape)), shape)


def along(vector: Value, axis: int, rank: int) -> Value:
    """`vector` laid along `axis`, to broadcast against a tensor of `rank`."""
    return reshape(vector, (*vector.shape, *(1,) * (rank - 1 - normal_axis(axis, rank))))
