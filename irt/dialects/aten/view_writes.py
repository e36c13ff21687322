"""Writes through a view: a tensor with some of its elements replaced."""

from __future__ import annotations

import functools
from collections.abc import Callable

from irt import ops
from irt.dialects.aten import form
from irt.dialects.aten.binding import MEANINGS, Promoted, aten
from irt.dialects.aten.view_shape import flatten
from irt.dialects.aten.view_slicing import diagonal, select, slice_of
from irt.errors import require
from irt.ir import I32, Op, TensorType, Value
from irt.ops import Axis, Size
from irt.shapes import (
    inverse_permutation,
)

_OF_THE_WRITE = ("view", "position", "results", "parent", "update")


def _written(x: Value, view: Callable[[Value], Value], update: Value) -> Value:
    """`x` with `update` in the place of `view(x)`, which may be any selection of its elements.

    Reshapes, transposes and slices are undone one by one. Any other view is applied to the positions of the elements.
    """
    source = Value(x.type)
    viewed, steps = view(source), []
    require(viewed.dtype is x.dtype, "it writes through a view of another element type")
    update = ops.assume_shape(ops.cast(update, x.dtype), viewed.shape)
    while viewed is not source and viewed.op and viewed.op.name in _UNDO:
        steps.append(viewed.op)
        viewed = viewed.op.operands[0]
    if viewed is not source:
        places = view(ops.reshape(ops.arange(x.size, I32), x.shape))
        require(places.dtype is I32 and not x.dtype.is_complex, "it writes through a view that computes")
        return ops.reshape(ops.scatter_nd(flatten(x), ops.reshape(places, (places.size, 1)), flatten(update)), x.shape)
    before = [x]
    for step in reversed(steps[1:]):
        before.append(ops.rebuild(step, before[-1], *step.operands[1:]))
    for step, old in zip(steps, reversed(before)):
        update = _UNDO[step.name](step, old, update)
    return update


def _with_slice(step: Op, x: Value, update: Value) -> Value:
    starts, gaps = step.attrs["starts"], [stride - 1 for stride in step.attrs["steps"]]
    if update.size == 0:
        return x
    if not any(gaps):
        return ops.dynamic_update_slice(x, update, *map(ops.to_value, starts))
    ends = [size - start - n - (n - 1) * gap for size, start, n, gap in zip(x.shape, starts, update.shape, gaps)]
    is_written = ops.greater(ops.pad(ops.full(update.shape, 1, I32), 0, starts, ends, gaps), 0)
    return ops.where(is_written, ops.pad(update, 0, starts, ends, gaps), x)


_UNDO: dict[str, Callable[[Op, Value, Value], Value]] = {
    "reshape": lambda step, x, update: ops.reshape(update, x.shape),
    "transpose": lambda step, x, update: ops.transpose(update, inverse_permutation(step.attrs["perm"])),
    "slice": _with_slice,
    "dynamic_slice": lambda step, x, update: ops.dynamic_update_slice(x, update, *step.operands[1:]),
}


def write_through(op: Op) -> Value:
    name, position, count, parent = (op.attrs[key] for key in _OF_THE_WRITE[:4])
    update = op.operands[-1]

    def view(x: Value) -> Value:
        given = form.arguments(op, [x if place == parent else each for place, each in enumerate(op.operands)])
        given = {key: item for key, item in given.items() if key not in _OF_THE_WRITE}
        return MEANINGS[name].apply(given, TensorType(update.shape, x.dtype), count)[int(position)]

    require(update.dtype is op.result.dtype, "it writes through a view of another element type")
    return _written(op.operands[parent], view, update)


@aten("slice_scatter")
def slice_scatter(
    self: Value, src: Value, dim: Axis = 0, start: Size | None = None, end: Size | None = None, step: int = 1
) -> Value:
    return _written(self, lambda x: slice_of(x, dim, start, end, step), src)


@aten("select_scatter")
def select_scatter(self: Value, src: Value, dim: Axis, index: Size) -> Value:
    return _written(self, lambda x: select(x, dim, index), src)


@aten("diagonal_scatter")
def diagonal_scatter(self: Value, src: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    return _written(self, lambda x: diagonal(x, offset, dim1, dim2), src)


@aten("fill_diagonal")
def filled_diagonal(self: Value, fill_value: Promoted, wrap: bool = False) -> Value:
    first, *others = (ops.along(ops.arange(size, I32), axis, self.rank) for axis, size in enumerate(self.shape))
    first = ops.fmod(first, self.shape[1] + 1) if wrap else first
    return ops.where(functools.reduce(ops.bitwise_and, (ops.equal(first, each) for each in others)), fill_value, self)
