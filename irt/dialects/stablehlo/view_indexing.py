"""Reading gathers and scatters. Both come down to single elements of some axes and the whole of the others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from irt import ops
from irt.dialects.stablehlo import bodies
from irt.dialects.stablehlo.extents import sizes_in_vector
from irt.dialects.stablehlo.spelling import EXPANSIONS, GATHER_FIELDS, SCATTER_FIELDS, VIEWS, read_struct
from irt.dialects.stablehlo.view_dynamic import run_along
from irt.dialects.stablehlo.view_elementwise import require_combinable
from irt.dialects.stablehlo.view_shape import iota_axis, uniform
from irt.errors import require
from irt.ir import BOOL, I32, I64, Op, Value, floating_ops
from irt.shapes import Dim, all_fixed, inverse_permutation

Label: TypeAlias = int | str
"""Tells an axis through transposes: a window's is the operand's axis, and those of the indices are `_batch(n)`."""

_FREE = ("constant", "reshape", "size_value", "assume_shape")


def _batch(axis: int) -> str:
    return f"batch{axis}"


@dataclass
class _Access:
    """The windows of `x` that a gather reads or a scatter writes."""

    x: Value
    indices: Value
    """With the index vectors along the last axis."""
    indexed: list[int]
    """The axis of `x` for each element of an index vector."""
    paired: dict[int, int]
    """The axes of `x` that go in step with an axis of the indices."""
    labels: list[Label]
    """The axes of the gather's result, or of the scatter's updates."""

    @staticmethod
    def of(op: Op, attribute: str, fields: Sequence[str]) -> _Access:
        numbers = read_struct(op.attrs[attribute])
        window_axes, collapsed, own, theirs, indexed, given = (numbers.get(field, ()) for field in fields)
        (x, indices), (vector,) = op.operands[:2], given or (0,)
        indices = ops.expand_dims(indices, vector) if vector == indices.rank else ops.move_axis(indices, vector, -1)
        windows: Iterator[Label] = (axis for axis in range(x.rank) if axis not in collapsed + own)
        batches: Iterator[Label] = map(_batch, range(indices.rank - 1))
        labels = [next(windows if i in window_axes else batches) for i in range(len(window_axes) + indices.rank - 1)]
        paired = {axis: other - (other > vector) for axis, other in zip(own, theirs)}
        return _Access(x, indices, list(indexed), paired, labels)

    @property
    def batches(self) -> list[Label]:
        return [_batch(axis) for axis in range(self.indices.rank - 1)]

    @property
    def is_single(self) -> bool:
        """Whether there is just one window."""
        return not self.paired and set(self.indices.shape[:-1]) <= {1}

    def starts(self) -> dict[int, Value]:
        """Where the single window starts on each indexed axis."""
        return {axis: ops.reshape(self.component(i), ()) for i, axis in enumerate(self.indexed)}

    def component(self, index: int) -> Value:
        """One element of each index vector."""
        joined = self.indices.producer("concat")
        if joined and joined.attrs["axis"] == self.indices.rank - 1 and len(joined.operands) == len(self.indexed):
            return joined.operands[index]
        return ops.slice_axis(self.indices, -1, index, index + 1)

    def drop(self, axes: Collection[int]) -> None:
        kept = {axis: self.component(index) for index, axis in enumerate(self.indexed) if axis not in axes}
        self.indexed, self.indices = list(kept), ops.concat(*kept.values(), axis=-1)

    def pair_iotas(self, sizes: Sequence[Dim]) -> None:
        """Read an index that only counts along its axis as a batching axis, for which it is the older spelling."""
        if not self.indices.producer("concat"):
            return
        found: dict[int, int] = {}
        for index, axis in enumerate(self.indexed):
            other = iota_axis(self.component(index))
            free = other not in (*self.paired.values(), *found.values()) and len(found) + 1 < len(self.indexed)
            single = sizes[axis] == 1 and axis not in self.labels
            if other is not None and free and single and self.indices.shape[other] == self.x.shape[axis]:
                found[axis] = other
        if found:
            self.paired |= found
            self.drop(found)

    def add_component(self, axis: int, positions: Value) -> None:
        self.indices = ops.concat(self.indices, ops.broadcast_to(positions, (*self.indices.shape[:-1], 1)), axis=-1)
        self.indexed.append(axis)

    def last_starts(self, sizes: Sequence[Dim]) -> Value:
        """The greatest index vector whose window fits."""
        return ops.cast(ops.vector([self.x.shape[axis] - sizes[axis] for axis in self.indexed]), self.indices.dtype)

    def spread(self, starts: Value, sizes: Sequence[Dim]) -> tuple[Value, list[Label]]:
        """An index vector for each element of the windows at `starts`, and the labels of all but the last axis."""
        wide = [axis for axis in self.indexed if sizes[axis] != 1]
        offsets = np.moveaxis(np.indices([int(sizes[axis]) for axis in self.indexed]), 0, -1)
        offsets = offsets.reshape(*(sizes[axis] for axis in wide), len(self.indexed))
        starts = ops.expand_dims(starts, range(starts.rank - 1, starts.rank - 1 + len(wide)))
        return starts + ops.constant(offsets, starts.dtype), [*self.batches, *wide]


def _signed(indices: Value) -> Value:
    """`indices` in a type that is wide enough to compute with."""
    if indices.dtype.kind == "uint" and indices.dtype.bits >= 32:
        return ops.cast(ops.minimum(indices, I32.limits[1]), I32)
    return ops.cast(indices, I32 if I32.holds(indices.dtype) else I64)


def _relabel(x: Value, labels: Sequence[Label], wanted: Sequence[Label]) -> Value:
    """`x` with its axes in the order `wanted`. Axes of size 1 come, go and move without a transpose."""
    solid = [label for label, size in zip(labels, x.shape) if size != 1 and label in wanted]
    x = ops.squeeze(x, [axis for axis, label in enumerate(labels) if label not in solid])
    x = ops.transpose(x, [solid.index(label) for label in wanted if label in solid])
    return ops.expand_dims(x, [axis for axis, label in enumerate(wanted) if label not in solid])


@EXPANSIONS("stablehlo.gather", "stablehlo.dynamic_gather")
def _gather(op: Op) -> Value:
    access = _Access.of(op, "dimension_numbers", GATHER_FIELDS)
    sizes = list(map(ops.to_dim, sizes_in_vector(op.operands[2]) if op.operands[2:] else op.attrs["slice_sizes"]))
    for axis, size in enumerate(sizes):
        if axis not in (*access.indexed, *access.paired):
            access.x = run_along(access.x, axis, 0, size)
    if access.is_single and ([sizes[axis] for axis in access.indexed] != [1] or access.indices.is_weight):
        return _relabel(_window(access.x, access.starts(), sizes), range(access.x.rank), access.labels)
    _take_shared_windows(access, sizes)
    require(access.indexed, "its index vectors are empty")
    require(all_fixed(sizes[axis] for axis in access.indexed), "it reads many windows of a dynamic size")
    access.pair_iotas(sizes)
    if all(sizes[axis] == 1 for axis in access.indexed):
        return _elements(access, access.indices, access.batches, "clamp")
    access.indices = _signed(access.indices)
    starts = ops.minimum(ops.maximum(access.indices, 0), access.last_starts(sizes))
    return _elements(access, *access.spread(starts, sizes), "assume")


def _take_shared_windows(access: _Access, sizes: Sequence[Dim]) -> None:
    """Slice the axes on which all windows are wide and start at one place, so that they need no index."""
    wide = [(axis, access.component(i)) for i, axis in enumerate(access.indexed) if sizes[axis] != 1]
    shared = {axis: start for axis, component in wide if (start := uniform(component))}
    if shared and len(shared) < len(access.indexed):
        access.x = _window(access.x, shared, sizes)
        access.drop(shared)


def _window(x: Value, starts: dict[int, Value], sizes: Sequence[Dim]) -> Value:
    """`x` cut to `sizes` along the axes of `starts`, which are clamped."""
    shape = [sizes[axis] if axis in starts else size for axis, size in enumerate(x.shape)]
    return ops.dynamic_slice(x, *_on_each_axis(starts, x.rank), sizes=shape)


def _on_each_axis(starts: dict[int, Value], rank: int) -> list[Value]:
    zero = ops.constant(0, next((start.dtype for start in starts.values()), I32))
    return [starts.get(axis, zero) for axis in range(rank)]


def _elements(access: _Access, indices: Value, batches: list[Label], bounds: ops.Bounds) -> Value:
    """The gather of single elements of the indexed axes, at `indices`, whose leading axes are `batches`."""
    x, indexed, paired = access.x, access.indexed, sorted(access.paired)
    leading: list[Label] = [_batch(access.paired[axis]) for axis in paired]
    free = [label for label in batches if label not in leading]
    rest = [axis for axis in range(x.rank) if axis not in (*paired, *indexed)]
    if len(indexed) > 1:
        indices = ops.transpose(indices, [*map(batches.index, leading + free), len(batches)])
        result = ops.gather_nd(ops.transpose(x, paired + indexed + rest), indices, len(paired), bounds)
        return _relabel(result, [*leading, *free, *rest], access.labels)
    (axis,), indices = indexed, ops.squeeze(indices, -1)
    solid = [label for label in free if indices.shape[batches.index(label)] != 1]
    if paired and len(solid) <= 1 and all(x.shape[other] == 1 for other in rest):
        labels: list[Label] = [_batch(access.paired[i]) if i in paired else f"unit{i}" for i in range(x.rank)]
        labels[axis : axis + len(solid)] = solid
        result = ops.gather_along_axis(x, _relabel(indices, batches, labels), axis, bounds)
        return _relabel(result, labels, access.labels)
    before, after = [i for i in rest if i < axis], [i for i in rest if i > axis]
    x = ops.transpose(x, [*paired, *before, axis, *after])
    indices = ops.transpose(indices, [*map(batches.index, leading + free)])
    result = ops.gather(x, indices, len(paired + before), len(paired), bounds)
    return _relabel(result, [*leading, *before, *free, *after], access.labels)


def _as_one_op(result: Value) -> Value:
    """`result`, if it takes one new op besides reshapes, and so builds back no worse."""
    made = [op for op in floating_ops([result.op]) if op.name not in _FREE]
    require(len(made) <= 1, "it would take several ops")
    return result


@VIEWS("stablehlo.gather", "stablehlo.dynamic_gather")
def _plain_gather(op: Op) -> Value:
    return _as_one_op(_gather(op))


@EXPANSIONS("stablehlo.torch_index_select")
def _torch_index_select(op: Op) -> Value:
    x, indices = op.operands
    batch_dims = op.attrs["batch_dims"]
    return ops.gather(x, indices, op.attrs["dim"], batch_dims + indices.rank * (batch_dims < 0), "clamp")


@EXPANSIONS("stablehlo.scatter")
def _scatter(op: Op) -> Value:
    require(len(op.results) == 1, "it scatters into several tensors at once")
    access, updates = _Access.of(op, "scatter_dimension_numbers", SCATTER_FIELDS), op.operands[2]
    x = access.x
    require_combinable(bodies.combiner(op.regions[0]), x.dtype)
    require(x.dtype is op.result.dtype, "it combines in a wider type than its operand's")
    extents = dict(zip(access.labels, updates.shape))
    sizes = [extents.get(axis, 1) for axis in range(x.rank)]
    if 0 in updates.shape:
        return x
    if access.is_single:
        return _update_window(op, access, _relabel(updates, access.labels, range(x.rank)))
    partial = [i for i in range(x.rank) if sizes[i] != x.shape[i] and i not in (*access.indexed, *access.paired)]
    require(all_fixed(sizes[axis] for axis in access.indexed + partial), "it writes windows of a dynamic size")
    windowed = any(sizes[axis] != 1 for axis in access.indexed + partial)
    if windowed or access.paired:
        access.indices = _signed(access.indices)
    for axis, other in access.paired.items():
        count = ops.arange(access.indices.shape[other], access.indices.dtype)
        access.add_component(axis, ops.along(count, other, access.indices.rank))
    for axis in partial:
        access.add_component(axis, ops.constant(0, access.indices.dtype))
    indices, batches = access.indices, access.batches
    if windowed:
        # XLA skips the whole of a window that does not fit. These starts leave each of its elements outside.
        outside = -max(int(sizes[axis]) for axis in access.indexed)
        indices, batches = access.spread(ops.where(_fits(access, sizes), indices, outside), sizes)
    rest = [axis for axis in range(x.rank) if axis not in access.indexed]
    perm = access.indexed + rest
    updates = _relabel(updates, access.labels, [*batches, *rest])
    return ops.transpose(_combined(op, ops.transpose(x, perm), indices, updates), inverse_permutation(perm))


def _fits(access: _Access, sizes: Sequence[Dim]) -> Value:
    inside = ops.greater_equal(access.indices, 0) & ops.less_equal(access.indices, access.last_starts(sizes))
    return ops.reduce_min(inside, -1) if len(access.indexed) != 1 else inside


def _update_window(op: Op, access: _Access, update: Value) -> Value:
    access.indices = _signed(access.indices)
    fits = ops.reshape(_fits(access, update.shape), ()) if access.indexed else ops.constant(True, BOOL)
    starts = _on_each_axis(access.starts(), access.x.rank)
    old = ops.dynamic_slice(access.x, *starts, sizes=update.shape)
    new = ops.broadcast_to(bodies.apply(op.regions[0], old, update)[0], update.shape)
    return ops.dynamic_update_slice(access.x, ops.where(fits, new, old), *starts)


def _combined(op: Op, x: Value, indices: Value, updates: Value) -> Value:
    body = op.regions[0]
    if (combine := bodies.combiner(body)) or body.results == body.arguments[1:]:
        return ops.scatter_nd(x, indices, updates, combine, "drop")
    if (step := body.results[0].producer("stablehlo.subtract")) and step.operands == body.arguments:
        return ops.scatter_nd(x, indices, -updates, "add", "drop")
    require(op.attrs.get("unique_indices"), "its indices may repeat, and its body is no sum, product or extreme")
    (new,) = bodies.apply(body, ops.gather_nd(x, indices, bounds="clamp"), updates)
    return ops.scatter_nd(x, indices, ops.broadcast_like(new, updates), None, "drop")


@VIEWS("stablehlo.scatter")
def _plain_scatter(op: Op) -> Value:
    promised = op.attrs.get("unique_indices") or op.attrs.get("indices_are_sorted")
    require(not promised, "it promises something of its indices that a compiler can use")
    return _as_one_op(_scatter(op))
