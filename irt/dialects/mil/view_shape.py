"""MIL's ops that make, reshape, join and repeat tensors."""

from __future__ import annotations

import math

from irt import ops
from irt.dialects.mil.positions import are_numbers, counting, is_length, positions, quotient, with_declared
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.errors import require
from irt.ir import DYNAMIC, I32, Op, Value
from irt.ops import Size
from irt.shapes import Dim, dims, normal_axes, normal_axis, with_size


@views("const")
def const(val: Value) -> Value:
    return val


@views("shape")
def shape_of(x: Value) -> Value:
    return ops.vector(x.shape) if x.rank else ops.constant((), I32)


@views("reshape")
def reshape(site: Site, x: Value, shape: list[Size]) -> Value:
    """A 0 copies the size that it lines up with, counting from the right. A -1 is what the others leave."""
    copied = ([1] * len(shape) + [*x.shape])[x.rank :]
    shape = [old if new == 0 else new for new, old in zip(shape, copied)]
    if not x.tensor.is_static or not are_numbers(*shape):
        declared = zip(with_declared(shape, site.shape), site.shape)
        shape = [known if size == -1 else size for size, known in declared]
    unknown = [size for size in shape if not is_length(size)]
    if len(unknown) > 1:
        site.keep_whole(True)
        shape = _worked_out(x, shape, copied)
    return ops.dynamic_reshape(x, *(size if is_length(size) or len(unknown) > 1 else -1 for size in shape))


def _worked_out(x: Value, shape: list[Size], copied: list[Dim]) -> list[Size]:
    """`shape` without the 0s and the -1 that it may hold at run time."""
    shape = [
        new
        if isinstance(new, int) or is_length(new)
        else ops.where(ops.equal(ops.to_value(new), 0), old, ops.to_value(new))
        for new, old in zip(shape, copied)
    ]
    rest = ops.to_value(quotient(math.prod(x.shape), ops.abs(ops.to_value(math.prod(shape)))))
    return [size if is_length(size) else ops.where(ops.less(ops.to_value(size), 0), rest, size) for size in shape]


@views("reshape_like")
def reshape_like(
    x: Value, ref_tensors: list[Value], begins: list[int], ends: list[int], end_masks: list[bool]
) -> Value:
    spans = zip(ref_tensors, begins, ends, end_masks)
    shape = [size for ref, begin, end, whole in spans for size in ref.shape[begin : None if whole else end]]
    return ops.dynamic_reshape(x, *shape)


@views("flatten2d")
def flatten2d(x: Value, axis: int = 1) -> Value:
    return ops.dynamic_reshape(x, math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@views("expand_dims")
def expand_dims(x: Value, axes: list[int]) -> Value:
    return ops.expand_dims(x, axes)


@views("squeeze")
def squeeze(site: Site, x: Value, axes: list[int] | None = None) -> Value:
    """An axis that is longer than 1 stays. So does one that was dynamic when the op's rank was settled."""
    named = range(x.rank) if axes is None else normal_axes(axes, x.rank)
    ones = [axis for axis in named if x.shape[axis] == 1]
    surplus = len(site.shape) - (x.rank - len(ones))
    if surplus > 0 and site.shape.count(DYNAMIC) == 1:
        return ops.reshape(x, site.shape)
    if surplus < 0:
        ones = [axis for axis in named if x.shape[axis] == 1 or not isinstance(x.shape[axis], int)]
    return ops.squeeze(x, ones)


@views("transpose")
def transpose(x: Value, perm: list[int]) -> Value:
    return ops.transpose(x, perm)


@views("reverse")
def reverse(x: Value, axes: list[int] | None = None) -> Value:
    return ops.flip(x, range(x.rank) if axes is None else axes)


@views("concat")
def concat(site: Site, values: list[Value], axis: int, interleave: bool = False) -> Value:
    site.keep_whole(interleave)
    values = [ops.to_rank(value, 1) for value in values]
    if not interleave:
        return ops.concat(*values, axis=axis)
    axis = normal_axis(axis, values[0].rank)
    shape = with_size(values[0].shape, axis, values[0].shape[axis] * len(values))
    return ops.dynamic_reshape(stack(values, axis + 1), *shape)


@views("stack")
def stack(values: list[Value], axis: int) -> Value:
    return ops.concat(*(ops.expand_dims(value, axis) for value in values), axis=axis)


@views("tile")
def tile(site: Site, x: Value, reps: list[Size]) -> Value:
    require(len(reps) == x.rank, "it needs a count for each axis")
    site.keep_whole(not all(map(is_length, reps)))
    counts = list(map(ops.to_dim, reps))
    if all(count == 1 or size == 1 for count, size in zip(counts, x.shape)):
        return ops.broadcast_to(x, [count * size for count, size in zip(counts, x.shape)])
    return ops.tile(x, counts)


@views("fill")
def fill(site: Site, shape: list[Size], value: Value | None = None) -> Value:
    shape = with_declared(shape, site.shape)
    site.keep_whole(any(isinstance(size, Value) for size in shape))
    return ops.dynamic_broadcast(_filler(site, value), *shape)


def _guards_a_state(fill: Op) -> bool:
    """Whether `fill` is added to what a state is given. That keeps Core ML from writing in place, or a constant."""

    def users(values: list[Value], *names: str) -> list[Op]:  # These ops have the same names once they are viewed.
        return [user for value in values for user in value.users if user.name.removeprefix("mil.") in names]

    sums = [add.result for add in users(fill.results, "add")]
    sums += [step.result for step in users(sums, "cast", "identity")]
    return bool(users(sums, "write_state", "coreml_update_state"))


@views("fill_like")
def fill_like(site: Site, ref_tensor: Value, value: Value | None = None) -> Value:
    site.keep_whole(not ref_tensor.tensor.is_static or _guards_a_state(site.op))
    return ops.broadcast_like(_filler(site, value), ref_tensor)


def _filler(site: Site, value: Value | None) -> Value:
    return ops.constant(0, site.op.result.dtype) if value is None else ops.reshape(value, ())


@views("range_1d")
def range_1d(site: Site, start: Value, end: Value, step: Value) -> Value:
    start, end, step = (ops.reshape(value, ()) for value in (start, end, step))
    require(step.scalar != 0, "its step is 0")
    count: Size
    if None not in (start.scalar, end.scalar, step.scalar):
        count = max(math.ceil((end.scalar - start.scalar) / step.scalar), 0)
    elif (start.scalar, step.scalar) == (0, 1) and (last := ops.as_dim(end)) is not None:
        count = dims.maximum(last, 0)
    else:
        site.keep_whole(True)
        if end.dtype.is_float:
            count = ops.cast(ops.ceil((ops.widen(end) - ops.widen(start)) / ops.widen(step)), I32)
        else:
            count = -ops.floor_divide(start - end, step)
        count = ops.maximum(count, 0)
    (count,) = with_declared([count], site.shape)
    first, gap = ops.widen(start), ops.widen(step)
    steps = counting(count)
    site.keep_whole(steps.weight is None and (start.dtype, start.scalar, step.scalar) != (I32, 0, 1))
    return ops.cast(ops.cast(steps, first.dtype) * gap + first, start.dtype)


@views("pad")
def pad(site: Site, x: Value, pad: list[Size], mode: str = "constant", constant_val: float = 0) -> Value:
    """`pad` holds two amounts for each of the last axes."""
    require(len(pad) % 2 == 0 and len(pad) <= 2 * x.rank, "it needs two amounts for each axis that it pads")
    mode = choose({mode: mode for mode in ("constant", "reflect", "replicate")}, mode)
    amounts = [0] * (2 * x.rank - len(pad)) + pad
    if mode == "constant" and len(static := [item for item in amounts if isinstance(item, int)]) == len(amounts):
        return ops.pad(x, constant_val, static[::2], static[1::2])
    site.keep_whole(True)
    for axis, (low, high) in enumerate(zip(amounts[::2], amounts[1::2])):
        if low != 0 or high != 0:
            x = _padded(x, axis, low, high, mode, constant_val)
    return x


def _padded(x: Value, axis: int, low: Size, high: Size, mode: str, value: float) -> Value:
    size = x.shape[axis]
    if isinstance(low, int) and isinstance(high, int) and isinstance(size, int) and mode == "reflect":
        require(0 <= low < size and 0 <= high < size, "it reflects more than there is")
        before, after = ops.slice_axis(x, axis, 1, low + 1), ops.slice_axis(x, axis, size - 1 - high, size - 1)
        return ops.concat(ops.flip(before, axis), x, ops.flip(after, axis), axis=axis)
    source, last = counting(low + size + high) - low, size - 1
    if mode == "reflect":
        return ops.gather(x, last - ops.abs(last - ops.abs(source)), axis)
    nearest = ops.minimum(ops.maximum(source, 0), last)
    edged = ops.gather(x, nearest, axis)
    if mode == "replicate":
        return edged
    return ops.where(ops.along(ops.equal(source, nearest), axis, x.rank), edged, value)


@expands("band_part")
def band_part(x: Value, lower: int = -1, upper: int = -1) -> Value:
    below = positions(x, x.rank - 2) - positions(x, x.rank - 1)
    x = x if lower < 0 else ops.where(ops.less_equal(below, lower), x, 0)
    return x if upper < 0 else ops.where(ops.greater_equal(below, -upper), x, 0)


@expands("one_hot")
def one_hot(
    site: Site, indices: Value, one_hot_vector_size: Size, axis: int = -1, on_value: float = 1, off_value: float = 0
) -> Value:
    classes = ops.along(counting(one_hot_vector_size), axis, indices.rank + 1)
    hot = ops.equal(ops.expand_dims(ops.cast(indices, I32), axis), classes)
    return ops.where(hot, ops.constant(on_value, site.op.result.dtype), off_value)
