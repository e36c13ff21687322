"""Vocabulary ops spelt in simpler ones, for the builders of dialects that lack them or some of their forms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt import ops
from irt.analysis import Ranges
from irt.dialects.dialect import Table
from irt.errors import Decline, require
from irt.ir import BOOL, F32, I32, Block, Op, Replacement, Value
from irt.shapes import Dim, Ints, at_most, fixed, with_size
from irt.toolkit.compressed import flip_weight, is_compressed, reshape_weight, transpose_weight
from irt.toolkit.integers import compute_in_int32, sign_bit, wrap_around

RESPELLINGS = Table()
"""Builders for the primitives that few dialects have."""

BIT_VALUES = (1 << np.arange(32)).astype(np.int32)
"""The value of each bit of an int32. The last is negative."""
_MAX_TAPS = 256


def _expm1(x: Value) -> Value:
    half = ops.tanh(x * 0.5)
    return ops.where(ops.less(ops.abs(x), 1), half * 2 / (1 - half), ops.exp(x) - 1)


def _log1p(x: Value) -> Value:
    return ops.where(ops.less(ops.abs(x), 0.5), ops.atanh(x / (x + 2)) * 2, ops.log(x + 1))


def _beyond(x: Value, threshold: float, near: Value) -> Value:
    """`near`, or where the square of `x` would overflow, the limit of both asinh and acosh."""
    return ops.where(ops.greater(x, threshold), ops.log(x) + math.log(2), near)


def _asinh(x: Value) -> Value:
    size = ops.abs(x)
    return _beyond(size, 1e4, ops.log1p(size + size * size / (ops.sqrt(size * size + 1) + 1))) * ops.sign(x)


def _acosh(x: Value) -> Value:
    return _beyond(x, 1e4, ops.log1p(x - 1 + ops.sqrt(x - 1) * ops.sqrt(x + 1)))


def _atan2(y: Value, x: Value) -> Value:
    rise, run = ops.abs(y), ops.abs(x)
    # The quotient of two zeros or of two infinities is NaN, but their angle is not.
    slope = ops.where(ops.equal(rise, run), ops.sign(rise), rise / run)
    angle = ops.where(sign_bit(x), math.pi - ops.atan(slope), ops.atan(slope))
    return ops.where(sign_bit(y), -angle, angle)


_COMPOSED: dict[ops.Definition[..., Any], Callable[..., Value]] = {
    ops.expm1: _expm1,
    ops.log1p: _log1p,
    ops.asinh: _asinh,
    ops.acosh: _acosh,
    ops.atan2: _atan2,
    ops.cbrt: lambda x: ops.abs(x) ** (1 / 3) * ops.sign(x),
}
"""The functions that take several steps, and so are computed in fp32."""


@RESPELLINGS(*_COMPOSED)
def composed(op: Op) -> Value:
    require(op.result.dtype.is_float, f"the target has no {op.result.dtype}")
    wide = [ops.cast(x, F32) for x in op.operands]
    return ops.cast(_COMPOSED[ops.DEFINITIONS[op.name]](*wide), op.result.dtype)


@RESPELLINGS(ops.round_away)
def round_away(op: Op) -> Value:
    (x,) = op.operands
    whole = ops.floor(ops.abs(x))
    return (whole + ops.cast(ops.greater_equal(ops.abs(x) - whole, 0.5), x.dtype)) * ops.sign(x)


@RESPELLINGS(ops.is_finite)
def is_finite(op: Op) -> Value:
    (x,) = op.operands
    return ops.less_equal(ops.abs(x), x.dtype.limits[1])


def unless_zero(y: Value, ranges: Ranges) -> tuple[Value, Value]:
    """Whether the divisor `y` is 0, which a machine may trap on, and `y` with 1 in those places."""
    found = ranges[y]
    zero = ops.equal(y, 0) if found.low <= 0 <= found.high else ops.constant(False)
    return zero, ops.where(zero, 1, y)


def _two_to(count: Value, limit: int) -> Value:
    """2 ** `count`, where `count` is held between 0 and `limit`."""
    return ops.gather(ops.constant(BIT_VALUES), ops.minimum(ops.maximum(count, 0), limit))


@RESPELLINGS(ops.shift_left, ops.shift_right_arithmetic, ops.shift_right_logical)
def shift(op: Op) -> Value:
    """Of int32."""
    x, count = op.operands
    too_far = ops.less(count, 0) | ops.greater(count, 31)
    if op.name == "shift_left":
        return ops.where(too_far, 0, x * _two_to(count, 31))
    # 2 ** 31 is no int32, but that shift leaves only the sign.
    sign = -ops.cast(ops.less(x, 0), I32)
    signed = ops.where(too_far | ops.equal(count, 31), sign, ops.floor_divide(x, _two_to(count, 30)))
    if op.name == "shift_right_arithmetic":
        return signed
    return ops.where(too_far, 0, signed - sign * _two_to(31 - count, 31) * 2)


def is_narrow(value: Value) -> bool:
    return value.dtype is BOOL or (value.dtype.is_integer and value.dtype.bits < 32)


def in_int32(op: Op, ranges: Ranges) -> list[Value]:
    """`op` on narrow integers or booleans, computed in int32."""
    dtype = op.operands[-1].dtype if op.operands else op.result.dtype
    keep = 1 if op.name == "where" else 0
    operands = op.operands[:keep] + [ops.cast(x, I32) if is_narrow(x) else x for x in op.operands[keep:]]
    results = list(zip(compute_in_int32(op, operands, dtype, ranges), op.results))
    exact = op.traits.selects
    results = [(new if exact else wrap_around(new, old.dtype, ranges), old) for new, old in results]
    # Without the folds of a cast, which could bring the op back.
    return [
        new if new.type == old.type else ops.cast.create([new], old.tensor, dtype=old.dtype) for new, old in results
    ]


def without_elements(op: Op, target: str) -> Replacement:
    """For a `target` that has no empty tensors: an op that reads one may not need it."""
    require(all(0 not in result.shape for result in op.results), f"{target} has no empty tensors")
    if op.name in ("scatter_nd", "dynamic_update_slice"):
        return op.operands[0]
    if op.name == "pad":
        return ops.broadcast_to(op.operands[1], op.result.shape)
    combine = ops.combiner_of(op)
    if combine or (op.traits.contraction and len(op.operands) == 2):
        value = ops.neutral(combine or "add", op.result.dtype)
        return ops.full(op.result.shape, value, op.result.dtype)
    raise Decline(f"{target} has no empty tensors")


def conv_by_taps(op: Op) -> Value:
    """A sum of matrix products, one for each position in the kernel."""
    (x, kernel), attrs = op.operands, op.attrs
    (outputs, inputs, *window), groups, shape = kernel.shape, attrs["groups"], op.result.shape
    require(math.prod(window) <= _MAX_TAPS, "the target convolves floats, over at most 3 axes")
    x = ops.pad(x, 0, *zip((0, 0), (0, 0), *attrs["padding"]))
    terms = []
    for offset in np.ndindex(*fixed(window)):
        starts = [at * gap for at, gap in zip(offset, attrs["dilation"])]
        stops = [start + (count - 1) * step + 1 for start, count, step in zip(starts, shape[2:], attrs["strides"])]
        tap = ops.slice(x, (0, 0, *starts), (*x.shape[:2], *stops), (1, 1, *attrs["strides"]))
        weights = ops.slice(kernel, (0, 0, *offset), (outputs, inputs, *(at + 1 for at in offset)))
        terms.append(
            ops.reshape(weights, (groups, -1, inputs))
            @ ops.reshape(tap, (shape[0], groups, inputs, math.prod(shape[2:])))
        )
    return ops.reshape(functools.reduce(ops.add, terms), shape)


def transposed_conv_parts(op: Op) -> tuple[Value, list[list[int]], Ints, Ints]:
    """A channels-first `conv` with an input dilation, as PyTorch would have it.

    The parts are the weight, what is cropped from each axis of the full result, and the zeros before and after that.
    """
    (x, kernel, *_), attrs = op.operands, op.attrs
    (outputs, inputs, *window), groups = kernel.shape, attrs["groups"]
    flip, reshape, transpose = (
        (flip_weight, reshape_weight, transpose_weight)
        if is_compressed(kernel)
        else (ops.flip, ops.reshape, ops.transpose)
    )
    grouped = reshape(flip(kernel, range(2, x.rank)), (groups, outputs // groups, inputs, *window))
    swapped = transpose(grouped, (0, 2, 1, *range(3, grouped.rank)))
    weight = reshape(swapped, (groups * inputs, outputs // groups, *window))
    reach = [(size - 1) * gap for size, gap in zip(fixed(window), attrs["dilation"])]
    crops = [[whole - amount for amount in padding] for whole, padding in zip(reach, attrs["padding"])]
    low, high = zip((0, 0), (0, 0), *([max(-amount, 0) for amount in pair] for pair in crops))
    return weight, [[max(amount, 0) for amount in pair] for pair in crops], low, high


def _runs(x: Value, axis: int, count: int, gap: int, combine: Callable[[Value, Value], Value]) -> Value:
    """Each element combined with those that follow at intervals of `gap`, `count` in all. It takes log steps."""
    if count == 1:
        return x
    half = _runs(x, axis, count // 2, gap, combine)
    size = x.shape[axis] - (count - 1) * gap

    def after(source: Value, skipped: int) -> Value:
        return ops.slice_axis(source, axis, skipped * gap, skipped * gap + size)

    both = combine(after(half, 0), after(half, count // 2))
    return combine(both, after(x, count - 1)) if count % 2 else both


def window_by_slices(op: Op) -> Value:
    """A `reduce_window` over any axes and of any type."""
    (x,), attrs, combine = op.operands, op.attrs, op.attrs["combine"]
    x = ops.pad(x, ops.neutral(combine, x.dtype), *zip(*attrs["padding"]))
    for axis, (count, stride, gap) in enumerate(zip(attrs["window"], attrs["strides"], attrs["dilation"])):
        x = ops.slice_axis(_runs(x, axis, count, gap, ops.DEFINITIONS[combine]), axis, 0, -1, stride)
    return x


def _spread(x: Value, value: Value, axis: int, gap: int) -> Value:
    """`x` with `gap` copies of `value` between its elements along `axis`."""
    size = x.shape[axis]
    spaced = ops.pad_axis(ops.expand_dims(x, axis + 1), value, axis + 1, 0, gap)
    joined = ops.reshape(spaced, with_size(x.shape, axis, size * (gap + 1)))
    return ops.slice_axis(joined, axis, 0, size * (gap + 1) - gap)


def without_interior(op: Op) -> Value:
    """A `pad`, in ops that put nothing between the elements."""
    x, value = op.operands
    for axis, gap in enumerate(op.attrs["interior"]):
        x = _spread(x, value, axis, gap) if gap else x
    return ops.pad(x, value, op.attrs["low"], op.attrs["high"])


def unbatched_gather(op: Op, ranges: Ranges) -> Value:
    """A gather with batch axes, as a `gather_nd` that indexes them too."""
    x, batch_dims = op.operands[0], op.attrs["batch_dims"]
    indices, axis = ops.cast(ranges.valid_indices(op), I32), op.attrs.get("axis", batch_dims)
    if op.name == "gather":
        x, indices = ops.move_axis(x, axis, batch_dims), ops.expand_dims(indices, -1)
    like = ops.slice_axis(indices, -1, 0, 1)
    batches = [ops.along(ops.arange(x.shape[i], I32), i, like.rank) for i in range(batch_dims)]
    rows = ops.gather_nd(x, ops.concat(*(ops.broadcast_like(each, like) for each in batches), indices, axis=-1))
    for between in range(axis - batch_dims):
        rows = ops.move_axis(rows, indices.rank - 1 + between, batch_dims + between)
    return rows


def valid_starts(x: Value, starts: list[Value], sizes: Sequence[Dim], ranges: Ranges) -> list[Value]:
    """`ops.clamped_starts`, without the clamps that the ranges make idle."""
    if not all(I32.holds(start.dtype) for start in starts):
        return ops.clamped_starts(x, starts, sizes)
    clamped = []
    for axis, (start, size) in enumerate(zip(starts, sizes)):
        last, found = x.shape[axis] - size, ranges[start]
        start = ops.cast(start, I32) if found.low >= 0 else ops.maximum(ops.cast(start, I32), 0)
        if last == 0:
            start = ops.to_value(0)
        clamped.append(start if last == 0 or at_most(found.high, last) else ops.minimum(start, last))
    return clamped


def _inlined(branch: Block) -> list[Value]:
    """The results of a floating copy of `branch`."""
    require(
        all(not op.name.endswith("write_state") for op in branch.walk()), "a state is written in one of many branches"
    )
    mapping: dict[Value, Value] = {}
    for op in branch:
        op.clone(mapping)
    return [mapping.get(value, value) for value in branch.results]


def _bisected(position: Value, branches: Sequence[Block], first: int) -> list[Value]:
    """`branches`, numbered from `first`, as a tree of choices between two."""
    if len(branches) == 1:
        return _inlined(branches[0])
    middle = len(branches) // 2
    halves = [
        lambda: _bisected(position, branches[:middle], first),
        lambda: _bisected(position, branches[middle:], first + middle),
    ]
    return ops.case(ops.less(position, first + middle), branches=halves)


def boolean_cases(op: Op) -> list[Value]:
    """A `case` that chooses by position, as choices between two branches."""
    (selector,) = op.operands
    if len(op.regions) != 2:
        return _bisected(ops.where(ops.less(selector, 0), len(op.regions), selector), op.regions, 0)
    flag = selector.producer("cast")
    if flag and flag.operands[0].dtype is BOOL:
        return ops.case(flag.operands[0], branches=op.regions[::-1])
    return ops.case(ops.equal(selector, 0), branches=op.regions)


@RESPELLINGS(ops.barrier)
def barrier(op: Op) -> list[Value]:
    return op.operands
