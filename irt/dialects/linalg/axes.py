"""Tensors whose axes are labelled with the loops of a nest."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from irt import ops
from irt.ir import Value
from irt.shapes import at_most, padded_to

Loops: TypeAlias = Sequence[int | None]
"""The loop along each axis of a tensor; None for an axis of size 1 that no loop walks."""


def aligned(x: Value, loops: Loops, order: Loops) -> Value:
    """`x`, whose axes follow `loops`, with axes that follow `order`. Those that come or go have size 1."""
    kept = [loop for loop in order if loop is not None and loop in loops]
    places = dict(zip(kept, (axis for axis, loop in enumerate(loops) if loop in kept)))
    moves = {place: loops.index(loop) for loop, place in places.items()}
    x = ops.transpose(x, [moves.get(axis, axis) for axis in range(x.rank)])
    axes = [None if loop is None else places.get(loop) for loop in order]
    return ops.reshape(x, [1 if axis is None else x.shape[axis] for axis in axes])


def broadcastable(x: Value, loops: Loops, order: Loops) -> Value:
    """As `aligned`, but without the leading axes that broadcasting adds by itself."""
    first = next((axis for axis, loop in enumerate(order) if loop is not None and loop in loops), len(order))
    x = aligned(x, loops, order[max(min(first, len(order) - x.rank), 0) :])
    # A reduction whose leading axes were dropped is read as it was, with them.
    source = reshape.operands[0] if (reshape := x.producer("reshape")) else x
    return source if source.rank <= len(order) and source.shape == padded_to(x.shape, source.rank) else x


def _narrowest(indices: Value) -> Value:
    cast = indices.producer("cast")
    widened = cast and cast.operands[0].dtype.is_integer and indices.dtype.holds(cast.operands[0].dtype)
    return cast.operands[0] if cast and widened else indices


def looked_up(
    table: Value, walked: Loops, indices: Sequence[Value], order: Loops, bounds: ops.Bounds
) -> tuple[Value, Loops]:
    """The elements of `table` at `indices`, which broadcast along `order`, and the loop along each of their axes.

    `walked` has the loop for each axis whose index is that loop's counter, which is then not looked at.
    """
    chosen = []
    for axis, (loop, index) in enumerate(zip(walked, indices)):
        row = index.scalar if index.size == 1 else None
        if loop is None and row is not None and row >= 0 and at_most(row + 1, table.shape[axis]):
            table = ops.slice_axis(table, axis, row, row + 1)
        elif loop is None:
            chosen.append(axis)
    if not chosen:
        return table, walked
    picks = [indices[axis] for axis in chosen]
    like = picks[0] if len(picks) == 1 else sum(picks[1:], picks[0])
    own = order[len(order) - like.rank :]
    varying = [loop for loop, size in zip(own, like.shape) if loop is not None and (size != 1 or loop not in walked)]
    batch = [loop for loop in walked if loop in varying]
    fresh = [loop for loop in varying if loop not in batch]
    free = [loop for loop in walked if loop is not None and loop not in batch]
    if len(picks) == 1:
        (axis,), pick = chosen, _narrowest(picks[0])
        result = [*walked[:axis], *fresh, *walked[axis + 1 :]]
        if not batch:
            return ops.gather(table, aligned(pick, own, fresh), axis, bounds=bounds), result
        long = [loop for loop, size in zip(own, like.shape) if loop in fresh and size != 1]
        if len(long) <= 1 and all(size == 1 for loop, size in zip(walked, table.shape) if loop in free):
            result = [*walked[:axis], next(iter(long), None), *walked[axis + 1 :]]
            return ops.gather_along_axis(table, aligned(pick, own, result), axis, bounds), result
    spare = itertools.count(-1, -1)  # Labels for the chosen axes, which no loop has.
    labels = [next(spare) if axis in chosen else loop for axis, loop in enumerate(walked)]
    table = aligned(table, labels, [*batch, *(labels[axis] for axis in chosen), *free])
    if len(picks) == 1:
        found = ops.gather(table, aligned(pick, own, [*batch, *fresh]), len(batch), len(batch), bounds)
    else:
        columns = [aligned(ops.broadcast_like(pick, like), own, [*batch, *fresh, None]) for pick in picks]
        found = ops.gather_nd(table, ops.concat(*columns, axis=-1), len(batch), bounds)
    return found, [*batch, *fresh, *free]
