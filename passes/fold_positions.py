from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.ir import BOOL
from irt.shapes import at_most, without_ones
from irt.toolkit import ramp_of, shows_each_row_a_key, weighted_sum


@rule(on=(ops.subtract, ops.add, ops.cumsum, ops.gather, ops.slice, ops.concat))
def level_ramp(op: Op) -> Value | None:
    """Counters cancel, as in the differences of neighbouring positions."""
    x = op.result
    if x.rank and x.size != 1 and (ramp := ramp_of(x)) and not any(ramp.slopes):
        return ops.broadcast_to(ops.constant(ramp.first, x.dtype), x.shape)
    return None


@rule(on=lambda op: op.traits.comparison)
def settled_comparison(op: Op) -> Value | None:
    a, b = map(ramp_of, op.operands)
    if not (a and b):
        return None
    low, high = weighted_sum(a, b, -1).extremes(op.result.shape)
    signs = [-1] * (not at_most(0, low)) + [0] * (not at_most(1, low) and not at_most(high, -1))
    signs += [1] * (not at_most(high, 0))
    answers = {ops.rebuild(op, ops.constant(sign), ops.constant(0)).scalar for sign in signs}
    return ops.full(op.result.shape, answers.pop(), BOOL) if len(answers) == 1 else None


@rule(on=ops.gather)
def counted_lookup(op: Op) -> Value | None:
    """A lookup at 0, 1, 2 and so on is a slice."""
    (x, indices), axis = op.operands, op.attrs["axis"]
    ramp = None if op.attrs["batch_dims"] else ramp_of(indices)
    if not ramp or len(without_ones(indices.shape)) != 1 or sum(ramp.slopes) != 1:
        return None
    stop = ramp.first + indices.size
    is_whole = (ramp.first, stop) == (0, x.shape[axis])
    if not (is_whole or (indices.rank == 1 and at_most(0, ramp.first) and at_most(stop, x.shape[axis]))):
        return None
    return ops.reshape(ops.slice_axis(x, axis, ramp.first, stop), op.result.shape)


@rule(on=ops.reduce_max)
def row_with_a_key(op: Op) -> Value | None:
    """Under a causal mask, each position sees itself."""
    (mask,), axes = op.operands, op.attrs["axes"]
    if mask.dtype is BOOL and len(axes) == 1 and not mask.tensor.is_static and shows_each_row_a_key(mask, axes[0]):
        return ops.full(op.result.shape, True, BOOL)
    return None


@define_pass(Promise.EXACT)
def fold_positions(context: Context) -> None:
    """Work out the arithmetic of positions at any length, as transformers do it to build their masks.

    Integers that rise evenly along each axis are followed through sums, slices, joins and lookups.
    """
    context.apply(level_ramp, settled_comparison, counted_lookup, row_with_a_key)
