"""Cutting and rearranging a weight into another weight. A compressed one stays compressed, or the function declines."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from irt import ops
from irt.errors import Decline, require
from irt.ir import Array, DerivedWeight, Op, UnknownWeight, Value, attribute_key
from irt.ops.quantization import block_counts
from irt.rewrite.rules import rule
from irt.shapes import Dim, Ints, fixed, normal_axis, permuted, reshape_groups

_EXPANDED_AT_ONCE = 1 << 18
"""About this many elements stay in the processor's cache on their way through a decomposition."""


def is_compressed(x: Value) -> bool:
    """Whether `x` is a weight that is stored in other parts than its elements."""
    return x.is_weight and x.weight is None


def _compression(x: Value) -> Op:
    if not (x.op and x.is_weight):
        raise Decline("it is no weight")
    require(x.op.traits.vocabulary, f"the elements of {x.op.name} are packed together")
    return x.op


def _stored(x: Value) -> Value:
    """A constant, or one move of a constant, as a constant."""
    if x.weight:
        return x
    require(x.op and all(map(ops.is_known, x.op.operands)), "the values of the weight are missing")
    return ops.constant(ops.known_weight(x))


def _parts(op: Op) -> Iterator[tuple[Value, Ints, Ints]]:
    """Each operand, with its count of blocks along each axis, and the axes of a palette's entries if it has those."""
    for position, (part, counts) in enumerate(zip(op.operands, block_counts(op))):
        yield part, fixed(counts), fixed(part.shape[-2:]) if op.name == "palette_lookup" and position else ()


def _with_parts(op: Op, change: Callable[[Value, Ints], Value], **attrs: int) -> Value:
    """`op` on what `change` makes of each operand and its block counts. One that serves the whole stays as it is."""
    parts = []
    for part, counts, entries in _parts(op):
        serves_all = part.shape == entries and part is not op.operands[0]
        parts.append(part if serves_all else change(reshape_weight(part, counts + entries), counts))
    return ops.rebuild(op, *parts, **attrs)


def _vector_axis(op: Op) -> int | None:
    is_wide = op.name == "palette_lookup" and op.operands[1].shape[-1] != 1
    return normal_axis(op.attrs["vector_axis"], op.result.rank) if is_wide else None


def block_size(x: Value, axis: int) -> int:
    """How many neighbours along `axis` share a scale or a palette, unless all do. `slice_weight` cannot part them."""
    if not is_compressed(x):
        return 1
    op, axis, sizes = _compression(x), normal_axis(axis, x.rank), []
    for part, counts, entries in _parts(op):
        if counts[axis] != 1 or part is op.operands[0]:
            sizes.append(int(x.shape[axis]) // counts[axis] * block_size(part, axis - x.rank - len(entries)))
    return math.lcm(*sizes)


def slice_weight(x: Value, axis: int, start: int, stop: int) -> Value:
    """The weight `x` from `start` to `stop` along `axis`."""
    if x.weight:
        return _stored(ops.slice_axis(x, axis, start, stop))
    axis, block = normal_axis(axis, x.rank), block_size(x, axis)
    require(start % block == stop % block == 0, f"that would cut a block of {block} elements")

    def cut(part: Value, counts: Ints) -> Value:
        ends = (end * counts[axis] // int(x.shape[axis]) for end in (start, stop))
        return part if counts[axis] == 1 else slice_weight(part, axis, *ends)

    return _with_parts(_compression(x), cut)


def weight_part(x: Value, axis: int, start: int, stop: int) -> Value:
    """A slice of any value. That of a weight is a weight of its own, unless its values are missing."""
    if is_compressed(x) or (x.weight and x.weight.known):
        return x if (start, stop) == (0, x.shape[axis]) else slice_weight(x, axis, start, stop)
    return ops.slice_axis(x, axis, start, stop)


def transpose_weight(x: Value, perm: Sequence[int]) -> Value:
    """The weight `x`, transposed."""
    if x.weight:
        return _stored(ops.transpose(x, perm))
    op, perm = _compression(x), [normal_axis(axis, x.rank) for axis in perm]
    attrs = {} if (axis := _vector_axis(op)) is None else {"vector_axis": perm.index(axis)}
    return _with_parts(op, lambda part, _: transpose_weight(part, (*perm, *range(x.rank, part.rank))), **attrs)


def flip_weight(x: Value, axes: Sequence[int]) -> Value:
    """The weight `x`, reversed along `axes`, which are counted from the front."""
    if x.weight:
        return _stored(ops.flip(x, axes))
    require(_vector_axis(op := _compression(x)) not in axes, "that would reverse the vectors of its palette")
    return _with_parts(op, lambda part, _: flip_weight(part, axes))


def _blocks_by_axis(count: int, sizes: Ints) -> Ints | None:
    """The blocks along each axis, if axes of `sizes` are cut into `count` runs of neighbouring elements."""
    counts = []
    for size in sizes:
        counts.append(min(size, count))
        if max(size, count) % counts[-1]:
            return None
        count //= counts[-1]
    return tuple(counts)


def _reshaped_counts(counts: Ints, old: Ints, new: Ints) -> Ints:
    reshaped: list[int] = []
    for before, after in reshape_groups(old, new):
        own = permuted(counts, before)
        found = _blocks_by_axis(math.prod(own), permuted(new, after))
        if found is None or _blocks_by_axis(math.prod(own), permuted(old, before)) != own:
            raise Decline(f"the blocks of a weight of {old} are no blocks in the shape {new}")
        reshaped += found
    return tuple(reshaped)


def reshape_weight(x: Value, shape: Sequence[Dim]) -> Value:
    """The weight `x`, reshaped. Its values need not be known."""
    reshaped = ops.reshape(x, shape)
    if reshaped is x:
        return x
    if isinstance(missing := x.weight, UnknownWeight):
        return ops.constant(UnknownWeight(reshaped.tensor, missing.name, missing.why))  # The bytes are the same.
    if x.weight:
        return _stored(reshaped)
    op, old, new = _compression(x), fixed(x.shape), fixed(reshaped.shape)
    require(0 not in old, "the weight is empty")
    attrs = {}
    if _vector_axis(op) is not None:
        vectors = _reshaped_counts(fixed(op.operands[0].shape), old, new)
        attrs["vector_axis"], *others = (axis for axis, size in enumerate(new) if vectors[axis] != size)
        require(not others, "that would lay the vectors of its palette along several axes")

    def reshape_part(part: Value, counts: Ints) -> Value:
        return reshape_weight(part, (*_reshaped_counts(counts, old, new), *part.shape[x.rank :]))

    return _with_parts(op, reshape_part, **attrs)


@rule(on=(ops.reshape, ops.transpose, ops.slice))
def compressed_moves(op: Op) -> Value | None:
    """Apply a reshape, a transpose or a slice of a compressed weight to its parts, where that stores nothing more."""
    (x,) = op.operands
    if not is_compressed(x):
        return None
    stored = _compression(x).operands[0]
    needed = sum(int(user.result.size) if user.name == "slice" else int(x.size) for user in x.users)
    require(needed <= x.size and len(stored.users) <= 1, "the weight would be stored again")
    if op.name != "slice":
        return reshape_weight(x, op.result.shape) if op.name == "reshape" else transpose_weight(x, op.attrs["perm"])
    require(max(op.attrs["steps"]) == 1, "the slice skips elements")
    for axis, (start, stop) in enumerate(zip(fixed(op.attrs["starts"]), fixed(op.attrs["stops"]))):
        x = weight_part(x, axis, start, stop)
    return x


def expand_weight(x: Value) -> Value:
    """The weight `x` as a constant, whose elements are computed when they are needed."""
    if x.weight:
        return x
    op, type = _compression(x), x.tensor
    parts = [weight for part in op.operands if (weight := expand_weight(part).weight)]
    if missing := next((part for part in parts if isinstance(part, UnknownWeight)), None):
        return ops.constant(UnknownWeight(type, f"{missing.name}.{op.serial}", missing.why))
    definition, attrs = op.definition, op.attrs  # The recipe must not keep the graph alive.

    def expand(*arrays: Array) -> Array:
        whole = definition(*(ops.constant(array, part.type.dtype) for array, part in zip(arrays, parts)), **attrs)
        if whole.size <= _EXPANDED_AT_ONCE:
            return ops.evaluate(whole.op, arrays)[0]
        values, block = np.empty(whole.shape, type.dtype.numpy), block_size(whole, 0)
        step = block * math.ceil(_EXPANDED_AT_ONCE / values[:block].size)
        for start in range(0, len(values), step):
            rows = _compression(slice_weight(whole, 0, start, min(start + step, len(values))))
            values[start : start + step] = ops.evaluate(rows, [ops.known_weight(p).array() for p in rows.operands])[0]
        return values

    return ops.constant(DerivedWeight(type, expand, parts, (op.name, attribute_key(attrs))))
