import math

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require
from irt.ir import I32
from irt.shapes import at_most, bounds_of

_MOST_KINDS = 1024


def _runs(values: Value, axis: int) -> Value:
    """For each of the sorted `values`, how many different ones come before it."""
    previous = ops.concat(*(ops.slice_axis(values, axis, 0, stop) for stop in (1, values.shape[axis] - 1)), axis=axis)
    differs = ops.not_equal(values, previous)
    if values.dtype.is_float:  # All NaNs are one run.
        differs &= ops.equal(values, values) | ops.equal(previous, previous)
    return ops.cumsum(ops.cast(differs, I32), axis)


def _by_counting(x: Value, axis: int, low: int, high: int, descending: bool) -> Value:
    """For integers of a few kinds, each element's place is the count of those before it, kind after kind."""
    kinds = ops.arange(high - low + 1, x.dtype)
    rows = ops.expand_dims(ops.move_axis(x, axis, -1), -2)
    is_kind = ops.cast(ops.equal(rows, ops.expand_dims(high - kinds if descending else kinds + low, 1)), I32)
    counts = ops.cumsum(ops.reshape(is_kind, (*rows.shape[:-2], kinds.size * x.shape[axis])), -1)
    places = ops.squeeze(ops.reduce_sum(ops.reshape(counts, is_kind.shape) * is_kind, -2), -2)
    return ops.argsort(ops.move_axis(places, -1, axis), axis)


def _stable_argsort(op: Op, greatest_key: int, context: Context) -> Value | None:
    """Equal elements may come in any order. Further sorts, by run and then by a digit of the position, settle it."""
    (x,), axis = op.operands, op.attrs["axis"]
    size = x.shape[axis]
    if at_most(size, 1) or all(user.name == "gather_along_axis" and user.operands[0] is x for user in op.result.users):
        return None
    longest = bounds_of(size)[1]
    if longest == math.inf and x.dtype is I32 and (held := context.ranges[x]).high - held.low < _MOST_KINDS:
        return _by_counting(x, axis, int(held.low), int(held.high), op.attrs["descending"])
    require(
        longest <= greatest_key // 2,
        f"a sort can be made stable only for a length that is bounded by {greatest_key // 2:,}",
    )
    base = int(min(greatest_key // longest, longest))
    units = [base**power for power in range(math.ceil(math.log2(longest))) if base**power < longest]
    order = ops.rebuild(op)
    keys = ops.gather_along_axis(x, order, axis)
    for unit in reversed(units):
        digit = ops.floor_divide(order, unit) if unit > 1 else order
        keys = _runs(keys, axis) * base + (digit if unit == units[-1] else ops.mod(digit, base))
        settled = ops.argsort(keys, axis)
        order, keys = (ops.gather_along_axis(each, settled, axis) for each in (order, keys))
    return order


def _round_to_even(op: Op) -> Value:
    """Which way a tie goes depends on the compute unit, but half of a tie is no tie."""
    (x,), nearest = op.operands, ops.rebuild(op)
    return ops.where(ops.equal(ops.abs(nearest - x), 0.5), ops.round_even(x * 0.5) * 2, nearest)


@define_pass(Promise.EXACT)
def stabilise_ties(context: Context) -> None:
    """Spell out what sorts and rounding promise of ties, for a model that is converted to a dialect that does not."""
    for op in list(context.module.ops()) if context.module.converted else ():
        try:
            if op.name == "argsort" and not (limits := context.limits(op)).stable_sort:
                if stable := _stable_argsort(op, limits.exact_integers or I32.limits[1], context):
                    context.replace(op, stable, "stable-argsort")
            elif op.name == "round_even" and not context.limits(op).rounds_ties_to_even:
                context.replace(op, _round_to_even(op), "round-to-even")
        except Decline as declined:
            context.refuse(op, declined.cause)
