from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.ir import I32


def _with_spare_row(op: Op) -> Value:
    """A scatter that skips updates out of bounds, by sending them to a row that is cut off afterwards."""
    x, indices, updates = op.operands
    indices = ops.cast(indices, I32) if I32.holds(indices.dtype) else indices
    sizes = x.shape[: indices.shape[-1]]
    outside = ops.less(indices, 0) | ops.greater_equal(indices, ops.cast(ops.vector(sizes), indices.dtype))
    outside = ops.reduce_max(outside, -1) if len(sizes) > 1 else outside
    spare = ops.cast(ops.vector([sizes[0], *[0] * (len(sizes) - 1)]), indices.dtype)
    grown = ops.pad_axis(x, 0, axis=0, low=0, high=1)
    written = ops.scatter_nd(grown, ops.where(outside, spare, indices), updates, op.attrs["combine"])
    return ops.slice_axis(written, 0, 0, sizes[0])


@rule(on=(*ops.GATHERS, ops.scatter_nd))
def spell_out_bounds(op: Op, context: Context) -> Value | None:
    x, _, *updates = op.operands
    if op.attrs["bounds"] in context.limits(op).index_bounds:
        return None
    if op.attrs["bounds"] == "drop" and not context.ranges.are_valid(op):
        return _with_spare_row(op)
    return ops.rebuild(op, x, context.ranges.valid_indices(op), *updates, bounds="assume")


@define_pass(Promise.EXACT)
def bound_indices(context: Context) -> None:
    """Clamp, wrap or drop indices outside their table with ops of their own, where the dialect's gathers do not.

    Indices whose range shows them to be valid need none of that.
    """
    context.apply(spell_out_bounds)
