"""Constants, and the ops that move elements about, written in MIL."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

from irt import ops
from irt.dialects.mil import schema
from irt.dialects.mil.build_elementwise import position
from irt.dialects.mil.build_reduction import REDUCTIONS, reduction
from irt.dialects.mil.build_writer import Writer, WrongType, builds, number, private, settled, static_size
from irt.errors import require
from irt.ir import DYNAMIC, I32, SMALL, Op, TensorType, Traits, Value

_CONSTANT = Traits(pure=True, weight=True)
_WHOLE = (0, DYNAMIC, 1)


def _must_be_stored(value: Value, mil: Writer) -> bool:
    """Whether a user takes `value` as a weight."""
    for user, positions in value.users.items():
        params = schema.params(user.name.removeprefix("mil."), mil.opset) or {}
        names = [user.attrs["params"][at] for at in positions] if params else []
        if any(name in ("weight", "bias") or name not in params or params[name].const for name in names):
            return True
    return False


@builds(ops.constant)
def constant(op: Op, mil: Writer) -> Value:
    weight, dtype = op.attrs["value"], op.result.dtype
    require(dtype in schema.DTYPE_NAMES, f"Core ML has no {dtype}")
    is_uniform = op.result.size > SMALL and weight.splat is not None and op.result.rank <= schema.MAX_RANK
    if is_uniform and schema.accepts("fill", "value", dtype, mil.opset) and not _must_be_stored(op.result, mil):
        return mil("fill", op, shape=op.result.shape, value=number(weight.splat, dtype))
    return Op("mil.const", (), [op.result.type], {"val": weight}, traits=_CONSTANT).result


@builds(ops.arange, ops.dynamic_arange)
def arange(op: Op, mil: Writer) -> Value:
    shape, dtype = op.result.tensor
    if 0 <= shape[0] <= SMALL:
        return ops.constant(ops.folded(op))
    end = op.operands[0] if op.operands else shape[0]
    return ops.cast(mil("range_1d", TensorType(shape, I32), start=0, end=end, step=1), dtype)


def _name_of(size: Value, x: Value) -> Hashable:
    """`size` as a number, as the first axis of `x` that is as long, or else as itself."""
    if size.scalar is not None:
        return int(size.scalar)
    return next((("axis", axis) for axis in range(x.rank) if ops.is_size_of(size, x, axis)), size)


def _named_sizes(x: Value) -> list[Hashable]:
    return [_name_of(size, x) for size in ops.sizes_of(x)]


@builds(ops.reshape, ops.dynamic_reshape)
def reshape(op: Op, mil: Writer) -> Value:
    """The op before it may be able to drop axes itself."""
    (x, *sizes), result = op.operands, op.result
    if x.weight and len(x.users) <= 1 and not sizes:
        return settled(result)
    old, new = (_named_sizes(x), [_name_of(size, x) for size in sizes]) if sizes else (x.shape, result.shape)
    dropped = ops.extra_ones(old, new)
    is_private = all(user is op or (user.name == "size_of" and user.result.only_user is op) for user in x.users)
    if dropped and is_private and (inner := x.producer(*REDUCTIONS, "argmax", "argmin", "slice")) and _is_native(inner):
        if inner.name == "slice":
            return slice(inner, mil, result, dropped)
        if ops.without_axes(old, inner.attrs.get("axes") or [inner.attrs.get("axis")]) == tuple(new):
            return (reduction if inner.name in REDUCTIONS else position)(inner, mil, result)
    if dropped or not new:
        return mil("squeeze", op, x=x, axes=dropped)
    if added := ops.extra_ones(new, old):
        return mil("expand_dims", op, x=x, axes=added)
    return mil("reshape", op, x=x, shape=ops.vector(sizes) if sizes else new)


def _is_native(op: Op) -> bool:
    """Whether `op` is written as one MIL op. Narrow integers are left only in the opsets that can slice them."""
    (x,) = op.operands
    fits = x.dtype.is_float or op.name == "slice" or (x.dtype is I32 and op.name not in ("reduce_mean", "logsumexp"))
    return fits and x.rank <= schema.MAX_RANK and 0 not in x.shape


def _shape_of(x: Value, mil: Writer) -> Value:
    return mil("shape", TensorType((x.rank,), I32), x=x)


@builds(ops.size_of)
def size_of(op: Op, mil: Writer) -> Value:
    axis = op.attrs["axis"]
    return ops.reshape(ops.slice_axis(_shape_of(op.operands[0], mil), 0, axis, axis + 1), ())


@builds(ops.transpose)
def transpose(op: Op, mil: Writer) -> Value:
    return mil("transpose", op, x=op.operands[0], perm=op.attrs["perm"])


@builds(ops.flip)
def flip(op: Op, mil: Writer) -> Value:
    return mil("reverse", op, x=op.operands[0], axes=op.attrs["axes"])


@builds(ops.tile)
def tile(op: Op, mil: Writer) -> Value:
    return mil("tile", op, x=op.operands[0], reps=op.attrs["repeats"])


@builds(ops.broadcast_to, ops.dynamic_broadcast)
def broadcast(op: Op, mil: Writer) -> Value:
    x, *sizes = op.operands
    sizes = sizes or [ops.constant(size, I32) for size in op.result.shape]
    if x.scalar is not None and x.size == 1:
        return mil("fill", op, shape=ops.vector(sizes), value=ops.reshape(x, ()))
    x = ops.to_rank(x, op.result.rank)
    repeats = [size if old == 1 else ops.constant(1, I32) for size, old in zip(sizes, x.shape)]
    return mil("tile", op, x=x, reps=ops.vector(repeats))


def _spans(op: Op) -> list[tuple[int, int, int]]:
    bounds = zip(op.attrs["starts"], op.attrs["stops"], op.attrs["steps"], op.operands[0].shape)
    return [(start, DYNAMIC if stop == size else stop, step) for start, stop, step, size in bounds]


@builds(ops.slice)
def slice(op: Op, mil: Writer, result: Value | None = None, dropped: Sequence[int] = ()) -> Value:
    """`result` is what takes the op's place, without the axes `dropped`."""
    x, spans = op.operands[0], _spans(op)
    # Slices of a tensor of flexible shape do not merge by themselves.
    while (inner := private(x, "slice")) and all(_WHOLE in pair for pair in zip(spans, _spans(inner))):
        x, spans = inner.operands[0], [a if b == _WHOLE else b for a, b in zip(spans, _spans(inner))]
    starts, stops, steps = zip(*spans)
    return mil(
        "slice_by_index",
        result or op,
        x=x,
        begin=starts,
        end=[max(size if stop == DYNAMIC else stop, 0) for stop, size in zip(stops, x.shape)],
        stride=steps if max(steps) > 1 else None,
        end_mask=[stop == DYNAMIC for stop in stops],
        squeeze_mask=[axis in dropped for axis in range(x.rank)] if dropped else None,
    )


def _unexpanded(piece: Value, axis: int) -> Value | None:
    """`piece` without `axis`, if that takes no op."""
    if piece.shape[axis] != 1:
        return None
    if piece.weight:
        return ops.squeeze(piece, axis)
    inner = piece.producer("reshape")
    return inner.operands[0] if inner and ops.without_axes(piece.shape, [axis]) == inner.operands[0].shape else None


@builds(ops.concat)
def concat(op: Op, mil: Writer) -> Value:
    axis = op.attrs["axis"]
    if not schema.accepts("split", "x", op.result.dtype, mil.opset):  # The schema is silent on tuples.
        raise WrongType(f"Core ML cannot join {op.result.dtype}")
    bare = [_unexpanded(piece, axis) for piece in op.operands]
    if op.result.rank > 1:
        if all(bare) and not all(piece.weight for piece in op.operands):
            return mil("stack", op, values=bare, axis=axis)
        return mil("concat", op, values=op.operands, axis=axis, interleave=False)
    # MIL joins scalars as it does vectors of one element, but not with those.
    pieces = list(filter(None, bare)) if all(bare) else op.operands
    measured = next((measure.operands[0] for piece in pieces if (measure := piece.producer("size_of"))), None)
    if measured and _named_sizes(measured) == [None if piece.rank else _name_of(piece, measured) for piece in pieces]:
        return _shape_of(measured, mil)
    return mil("concat", op, values=pieces, axis=0, interleave=False)


def _spread(x: Value, value: Value, axis: int, gap: int) -> Value:
    """`x` with `gap` copies of `value` between its elements along `axis`."""
    size, none = static_size(x, axis), (0,) * (x.rank + 1)
    spaced = ops.pad(ops.expand_dims(x, axis + 1), value, none, ops.with_size(none, axis + 1, gap))
    joined = ops.reshape(spaced, ops.with_size(x.shape, axis, size * (gap + 1)))
    return ops.slice_axis(joined, axis, 0, size * (gap + 1) - gap)


def _edge(x: Value, value: Value, axis: int, size: int) -> list[Value]:
    sizes = ops.sizes_of(x)
    return [ops.dynamic_broadcast(value, *sizes[:axis], size, *sizes[axis + 1 :])] if size else []


@builds(ops.pad)
def pad(op: Op, mil: Writer) -> Value:
    x, value = op.operands
    low, high, interior = (op.attrs[name] for name in ("low", "high", "interior"))
    if any(interior):
        for axis, gap in enumerate(interior):
            x = _spread(x, value, axis, gap) if gap else x
        return ops.pad(x, value, low, high)
    if min(low + high) < 0:
        grown = ops.pad(x, value, [max(amount, 0) for amount in low], [max(amount, 0) for amount in high])
        stops = [static_size(grown, axis) + amount if amount < 0 else DYNAMIC for axis, amount in enumerate(high)]
        return ops.slice(grown, [max(-amount, 0) for amount in low], stops)
    if x.dtype.is_float and value.weight:
        amounts = list(itertools.chain(*zip(low, high)))
        return mil("pad", op, x=x, pad=amounts, mode="constant", constant_val=value)
    for axis, (before, after) in enumerate(zip(low, high)):
        x = ops.concat(*_edge(x, value, axis, before), x, *_edge(x, value, axis, after), axis=axis)
    return x
