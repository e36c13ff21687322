import math

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require
from irt.ir import I32
from irt.shapes import at_most


def _stable_argsort(op: Op) -> Value | None:
    """Equal elements may come in any order. A second sort, by run and then by position, settles it."""
    (x,), axis = op.operands, op.attrs["axis"]
    size = x.shape[axis]
    if at_most(size, 1) or all(user.name == "gather_along_axis" and user.operands[0] is x for user in op.result.users):
        return None
    longest = math.isqrt(I32.limits[1])
    require(at_most(size, longest), f"a sort can be made stable only for a length that is bounded by {longest:,}")
    order = ops.rebuild(op)
    values = ops.gather_along_axis(x, order, axis)
    previous = ops.concat(ops.slice_axis(values, axis, 0, 1), ops.slice_axis(values, axis, 0, size - 1), axis=axis)
    differs = ops.not_equal(values, previous)
    if x.dtype.is_float:  # All NaNs are one run.
        differs &= ops.equal(values, values) | ops.equal(previous, previous)
    run = ops.cumsum(ops.cast(differs, I32), axis)
    return ops.gather_along_axis(order, ops.argsort(run * size + order, axis), axis)


def _round_to_even(op: Op) -> Value:
    """Which way a tie goes depends on the compute unit, but half of a tie is no tie."""
    (x,), nearest = op.operands, ops.rebuild(op)
    return ops.where(ops.equal(ops.abs(nearest - x), 0.5), ops.round_even(x * 0.5) * 2, nearest)


@define_pass(Promise.EXACT)
def stabilise_ties(context: Context) -> None:
    """Spell out what sorts and rounding promise of ties, for a model that is converted to a dialect that does not."""
    for op in list(context.module.ops()) if context.module.converted else ():
        try:
            if op.name == "argsort" and not context.limits(op).stable_sort and (stable := _stable_argsort(op)):
                context.replace(op, stable, "stable-argsort")
            elif op.name == "round_even" and not context.limits(op).rounds_ties_to_even:
                context.replace(op, _round_to_even(op), "round-to-even")
        except Decline as declined:
            context.refuse(op, declined.cause)
