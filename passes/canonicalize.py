import math
from itertools import pairwise

from irt import Context, Op, Promise, Rewrite, Value, define_pass, either, ops, rule
from irt.shapes import at_most, estimate, with_size
from irt.toolkit import add_zero, transpose_of_unit_axes

_MAX_PIECES = 64


@rule
def involution(x: Value) -> Rewrite:
    return Rewrite(either(ops.negative(-x), ops.bitwise_not(ops.bitwise_not(x))), to=x, shared=True)


@rule(on=(ops.bitwise_and, ops.bitwise_or, ops.maximum, ops.minimum))
def idempotent(op: Op) -> Value | None:
    x, y = op.operands
    return x if x is y else None


@rule(on=(ops.multiply, ops.bitwise_and))
def times_zero(op: Op) -> Value | None:
    """Not for floats, where it would hide a NaN."""
    result = op.result
    whole = result.dtype.kind in ("bool", "int", "uint")
    return ops.full(result.shape, 0, result.dtype) if whole and op.operands[1].scalar == 0 else None


@rule
def add_negative(x: Value, y: Value) -> Rewrite:
    return Rewrite(x + -y, to=x - y)


@rule
def where_not(condition: Value, x: Value, y: Value) -> Rewrite:
    return Rewrite(ops.where(ops.bitwise_not(condition), x, y), to=ops.where(condition, y, x), shared=True)


@rule(on=ops.tile)
def tile_of_unit_axes(op: Op) -> Value | None:
    (x,) = op.operands
    only_stretches = all(1 in pair for pair in zip(x.shape, op.attrs["repeats"]))
    return ops.broadcast_to(x, op.result.shape) if only_stretches else None


@rule(on=ops.reshape)
def tile_as_broadcast(op: Op) -> Value | None:
    """A tile whose copies then get an axis of their own, as in coremltools' `repeat_interleave`, is a broadcast."""
    if not (tile := op.operands[0].producer("tile")) or not tile.result.only_user or 0 in op.result.shape:
        return None
    (x,), repeats, shape = tile.operands, tile.attrs["repeats"], op.result.shape
    axis = repeats.index(copies := max(repeats, key=estimate))
    before = math.prod(x.shape[:axis])
    own = next((i for i, size in enumerate(shape) if size == copies and math.prod(shape[:i]) == before), None)
    if own is None or math.prod(repeats) != copies:
        return None
    return ops.broadcast_to(ops.reshape(x, with_size(shape, own, 1)), shape)


@rule(on=(*ops.REDUCTIONS.values(), ops.reduce_mean, ops.logsumexp))
def reduction_of_unit_axes(op: Op) -> Value | None:
    """Not every reduction gives one element back: its variance is 0."""
    (x,) = op.operands
    return x if x.shape == op.result.shape else None


@rule(on=ops.matmul)
def outer_product(op: Op) -> Value | None:
    a, b = op.operands
    if a.shape[-2 if op.attrs["transpose_a"] else -1] != 1 or b.is_weight:
        return None
    rows, columns = op.result.shape[-2:]
    return ops.reshape(a, (*a.shape[:-2], rows, 1)) * ops.reshape(b, (*b.shape[:-2], 1, columns))


@rule(on=ops.matmul)
def unmerge_batch(op: Op) -> Value | None:
    """PyTorch flattens the batch axes around each batched product."""
    shapes = [x.op.operands[0].shape for x in op.operands if x.op and x.op.name == "reshape"]
    shapes += [user.result.shape for user in op.result.users if user.name == "reshape"]
    a, b = op.operands
    if not (a.rank == b.rank == 3 and a.shape[0] == b.shape[0]):
        return None
    batches = [shape[:-2] for shape in shapes if 3 < len(shape) <= 5 and math.prod(shape[:-2]) == a.shape[0]]
    batch = max(batches, key=batches.count, default=())
    if batches.count(batch) < 2:
        return None
    product = ops.rebuild(op, *(ops.reshape(x, (*batch, *x.shape[1:])) for x in op.operands))
    return ops.reshape(product, op.result.shape)


@rule(on=ops.concat)
def flatten_concat(op: Op) -> Value | None:
    axis = op.attrs["axis"]

    def pieces(x: Value) -> list[Value]:
        inner = x.producer("concat")
        if inner and inner.attrs["axis"] == axis and x.only_user and len(inner.operands) < _MAX_PIECES:
            return inner.operands
        return [x]

    flat = [piece for operand in op.operands for piece in pieces(operand)]
    return ops.concat(*flat, axis=axis) if len(flat) > len(op.operands) else None


@rule(on=ops.concat)
def rejoin_slices(op: Op) -> Value | None:
    slices = [piece.op for piece in op.operands if piece.op and piece.op.name == "slice"]
    if len(slices) < len(op.operands) or any(step != 1 for each in slices for step in each.attrs["steps"]):
        return None
    axis, first = op.attrs["axis"], slices[0]
    for before, after in pairwise(slices):
        adjoining = with_size(before.attrs["starts"], axis, before.attrs["stops"][axis])
        if after.operands != first.operands or after.attrs["starts"] != adjoining:
            return None
    return ops.slice(first.operands[0], first.attrs["starts"], slices[-1].attrs["stops"])


@rule(on=ops.slice)
def slice_within_pad(op: Op) -> Value | None:
    if not (pad := op.operands[0].producer("pad")) or any(pad.attrs["interior"]):
        return None
    x = pad.operands[0]
    starts, stops = ([end - low for end, low in zip(op.attrs[key], pad.attrs["low"])] for key in ("starts", "stops"))
    inside = all(at_most(0, start) and at_most(stop, size) for start, stop, size in zip(starts, stops, x.shape))
    return ops.slice(x, starts, stops, op.attrs["steps"]) if inside else None


@define_pass(Promise.REASSOCIATING)
def canonicalize(context: Context) -> None:
    """Drop ops that do nothing, and give the rest their simplest spelling.

    Identities hold only for exact constants, and none hides a NaN.
    """
    context.apply(
        involution,
        add_zero,
        idempotent,
        times_zero,
        add_negative,
        where_not,
        transpose_of_unit_axes,
        tile_of_unit_axes,
        tile_as_broadcast,
        reduction_of_unit_axes,
        outer_product,
        unmerge_batch,
        flatten_concat,
        rejoin_slices,
        slice_within_pad,
    )
