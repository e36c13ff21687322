"""Reductions, windows and sorts with any scalar body, as vocabulary ops on whole tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from irt import ops
from irt.dialects.stablehlo import bodies
from irt.dialects.stablehlo.spelling import EXPANSIONS, read_padding
from irt.dialects.stablehlo.view_elementwise import require_arithmetic
from irt.dialects.stablehlo.view_reduction import (
    extreme_and_position,
    read_window,
    reordered,
    sort_axis,
    window_attribute,
    windows_combined,
)
from irt.errors import Decline, require
from irt.ir import I32, Block, Op, Value
from irt.shapes import Ints, estimate, window_count

Merge = Callable[[Sequence[Value], Sequence[Value]], list[Value]]
"""Combines earlier elements of each operand with later ones."""

_DYNAMIC_AXIS = "its body has no name in the vocabulary, and an axis is dynamic"
_MAX_PAIRS = 1 << 24
"""The most elements that an expansion may hold where it sets each element beside many others."""


def _merge(body: Block) -> Merge:
    def merge(earlier: Sequence[Value], later: Sequence[Value]) -> list[Value]:
        return [ops.broadcast_like(result, later[0]) for result in bodies.apply(body, *earlier, *later)]

    return merge


def _halve(values: list[Value], axis: int, merge: Merge) -> list[Value]:
    """`values` reduced along `axis`, which is dropped, by merging neighbours until one is left."""
    require(isinstance(values[0].shape[axis], int), _DYNAMIC_AXIS)
    while (size := values[0].shape[axis]) > 1:
        paired = size - size % 2
        merged = merge(*([ops.slice_axis(x, axis, first, paired, 2) for x in values] for first in (0, 1)))
        rest = [ops.cast(ops.slice_axis(x, axis, paired, size), y.dtype) for x, y in zip(values, merged)]
        values = [ops.concat(*pieces, axis=axis) for pieces in zip(merged, rest)]
    return [ops.squeeze(x, axis) for x in values]


def _inputs_and_starts(op: Op) -> tuple[list[Value], list[Value]]:
    require_arithmetic(*(operand.dtype for operand in op.operands))
    return op.operands[: len(op.results)], op.operands[len(op.results) :]


@EXPANSIONS("stablehlo.reduce")
def _reduce(op: Op) -> list[Value]:
    with suppress(Decline):
        return extreme_and_position(op)
    (values, starts), axes, merge = _inputs_and_starts(op), sorted(op.attrs["dimensions"]), _merge(op.regions[0])
    if combine := bodies.combiner(op.regions[0]):
        return merge(starts, [ops.squeeze(ops.REDUCTIONS[combine](ops.cast(values[0], op.result.dtype), axes), axes)])
    if 0 in values[0].shape:
        return [
            ops.broadcast_to(ops.cast(start, result.dtype), result.shape) for start, result in zip(starts, op.results)
        ]
    for axis in reversed(axes):
        values = _halve(values, axis, merge)
    return merge(starts, values)


def _windows(
    values: list[Value], fills: Sequence[Value], op: Op, merge: Merge, spacing: Ints | None = None
) -> list[Value]:
    """Each window of `op` merged into one element, an axis at a time. The last axis goes first, to keep the order."""
    rank = values[0].rank
    low, high = zip(*read_padding(op, rank)) if rank else ((), ())
    values = [ops.pad(x, fill, low, high, spacing) for x, fill in zip(values, fills)]
    window, strides, dilation = read_window(op)
    for axis in reversed(range(rank)):
        if (window[axis], strides[axis]) != (1, 1):
            require(isinstance(values[0].shape[axis], int), _DYNAMIC_AXIS)
            taken = estimate(values[0].size) // strides[axis] * window[axis]
            require(taken <= _MAX_PAIRS * 16, "its windows are too large")
            count = window_count(values[0].shape[axis], window[axis], strides[axis], (0, 0), dilation[axis])
            taps = np.add.outer(np.arange(window[axis]) * dilation[axis], np.arange(int(count)) * strides[axis])
            values = _halve([ops.gather(x, ops.constant(taps, I32), axis) for x in values], axis, merge)
    return values


@EXPANSIONS("stablehlo.reduce_window")
def _reduce_window(op: Op) -> list[Value]:
    (values, starts), merge = _inputs_and_starts(op), _merge(op.regions[0])
    spacing, none = tuple([gap - 1 for gap in window_attribute(op, "base_dilations")]), (0,) * values[0].rank
    with suppress(Decline):
        return [windows_combined(op, ops.cast(ops.pad(values[0], starts[0], none, none, spacing), op.result.dtype))]
    return merge(starts, _windows(values, starts, op, merge, spacing))


@EXPANSIONS("stablehlo.select_and_scatter")
def _select_and_scatter(op: Op) -> Value:
    (x, source, start), (select, scatter) = op.operands, op.regions
    require(x.tensor.is_static, "its shape is dynamic")
    if (combine := bodies.combiner(scatter)) is None:
        raise Decline("it does not scatter by a sum, product, maximum or minimum")

    def choose(earlier: Sequence[Value], later: Sequence[Value]) -> list[Value]:
        # Padding has a negative position, and is never chosen.
        (preferred,) = bodies.apply(select, earlier[0], later[0])
        keep = ops.less(later[1], 0) | (ops.greater_equal(earlier[1], 0) & preferred)
        return [ops.where(keep, a, b) for a, b in zip(earlier, later)]

    positions = ops.reshape(ops.arange(x.size, I32), x.shape)
    _, chosen = _windows([x, positions], [ops.constant(0, x.dtype), ops.constant(-1, I32)], op, choose)
    blank = ops.broadcast_to(ops.cast(start, op.result.dtype), [x.size])
    updates = ops.reshape(ops.cast(source, blank.dtype), [source.size])
    return ops.reshape(ops.scatter_nd(blank, ops.reshape(chosen, [source.size, 1]), updates, combine, "drop"), x.shape)


@EXPANSIONS("stablehlo.sort")
def _sort(op: Op) -> list[Value]:
    axis = sort_axis(op)
    try:
        *keys, (least, descending) = bodies.sort_keys(op.regions[0])
    except Decline:
        return reordered(op, _order_by_counting(op, axis))
    order = ops.argsort(op.operands[least], axis, descending)
    for key, descending in reversed(keys):
        refined = ops.argsort(ops.gather_along_axis(op.operands[key], order, axis), axis, descending)
        order = ops.gather_along_axis(order, refined, axis)
    return reordered(op, order)


def _order_by_counting(op: Op, axis: int) -> Value:
    """The stable order under any comparator: an element's place is the number of those that go before it."""
    x = op.operands[0]
    require(x.tensor.is_static and x.size * x.shape[axis] <= _MAX_PAIRS, "its comparator is unusual and it is large")
    own, others = ([ops.expand_dims(y, new) for y in op.operands] for new in (axis + 1, axis))

    def before(a: list[Value], b: list[Value]) -> Value:
        return bodies.apply(op.regions[0], *(y for pair in zip(a, b) for y in pair))[0]

    count = ops.arange(x.shape[axis], I32)
    earlier = ops.less(ops.along(count, axis + 1, x.rank + 1), ops.along(count, axis, x.rank + 1))
    ahead = ops.cast(ops.where(earlier, ops.bitwise_not(before(own, others)), before(others, own)), I32)
    return ops.argsort(ops.broadcast_to(ops.squeeze(ops.reduce_sum(ahead, axis + 1), axis + 1), x.shape), axis)


@EXPANSIONS("stablehlo.map")
def _map(op: Op) -> Value:
    return ops.broadcast_like(bodies.apply(op.regions[0], *op.operands)[0], op.operands[0])


def _batch_norm(op: Op, x: Value, scale: Value, offset: Value, mean: Value, variance: Value) -> Value:
    axis = op.attrs["feature_index"]
    x = ops.move_axis(x, axis, 1) if x.rank > 1 else ops.expand_dims(x, 0)
    normal = ops.batch_norm(x, mean, variance, scale, offset, epsilon=float(op.attrs["epsilon"]))
    return ops.move_axis(normal, 1, axis) if op.result.rank > 1 else ops.squeeze(normal, 0)


@EXPANSIONS("stablehlo.batch_norm_inference")
def _batch_norm_inference(op: Op) -> Value:
    return _batch_norm(op, *op.operands)


def _batch_axes(op: Op) -> list[int]:
    return [axis for axis in range(op.operands[0].rank) if axis != op.attrs["feature_index"]]


@EXPANSIONS("stablehlo.batch_norm_training")
def _batch_norm_training(op: Op) -> list[Value]:
    (x, scale, offset), axes = op.operands, _batch_axes(op)
    centre = ops.reduce_mean(x, axes)
    mean, variance = (ops.squeeze(y, axes) for y in (centre, ops.reduce_mean((x - centre) ** 2, axes)))
    return [_batch_norm(op, x, scale, offset, mean, variance), mean, variance]


@EXPANSIONS("stablehlo.batch_norm_grad")
def _batch_norm_grad(op: Op) -> list[Value]:
    (x, *statistics, gradient), axes = op.operands, _batch_axes(op)
    scale, mean, variance = (ops.along(y, op.attrs["feature_index"], x.rank) for y in statistics)
    factor = ops.rsqrt(variance + float(op.attrs["epsilon"]))
    normal = (x - mean) * factor
    centred = gradient - ops.reduce_mean(gradient, axes) - normal * ops.reduce_mean(gradient * normal, axes)
    sums = (ops.squeeze(ops.reduce_sum(y, axes), axes) for y in (gradient * normal, gradient))
    return [centred * (scale * factor), *sums]
