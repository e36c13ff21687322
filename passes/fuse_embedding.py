import numpy as np

from irt import ANY, Const, Context, Op, Promise, Rewrite, Value, behind, bind, define_pass, ops, require, rule
from irt.shapes import at_most
from irt.toolkit import fold_to_constant, is_fixed


def _reshaped(pattern: Value) -> Value:
    def is_reshape(op: Op) -> bool:
        return op.name == "reshape" or (
            op.traits.reduction and op.traits.selects and op.result.size == op.operands[0].size
        )

    return behind(pattern, is_reshape)


@rule
def filled_lookup(indices: Value, last: Const, valid: Value, rows: Value, fill: Value) -> Rewrite:
    """`jnp.take` fills the rows of indices outside the table. Those are the ones that clamping changes."""
    in_table = _reshaped(ops.greater_equal(_reshaped(indices), 0)) & _reshaped(ops.less_equal(_reshaped(indices), last))
    lookup = ops.gather(ANY, _reshaped(indices), ANY, ANY, "clamp")

    def fused(indices: Value, last: Value, valid: Value, rows: Value, fill: Value) -> Value:
        gather = rows.op
        assert gather is not None
        table, positions = gather.operands
        is_last_row = last.scalar == table.shape[gather.attrs["axis"]] - 1
        require(is_last_row and valid.size == indices.size, "it tests another range")
        clamped = ops.bounded_indices(gather)
        unchanged = ops.reshape(ops.equal(clamped, ops.cast(positions, clamped.dtype)), valid.shape)
        return ops.where(unchanged, ops.rebuild(gather, table, clamped, bounds="assume"), fill)

    return Rewrite(ops.where(bind(valid, _reshaped(in_table)), bind(rows, lookup), fill), to=fused)


@rule(on=ops.gather)
def known_rows(op: Op) -> Value | None:
    """Position and segment embeddings read consecutive rows, or one row over and over."""
    (table, indices), axis = op.operands, op.attrs["axis"]
    if op.attrs["batch_dims"] or not is_fixed(indices) or not indices.size:
        return None
    rows = ops.known_weight(indices).array().astype(np.int64)
    for each in range(rows.ndim):
        rows = first if (rows == (first := rows.take([0], each))).all() else rows
    start, stop = int(rows.flat[0]), int(rows.flat[0]) + rows.size
    if start < 0 or not np.array_equal(rows.ravel(), np.arange(start, stop)):
        return None
    require(at_most(stop, table.shape[axis]), f"the table may have fewer than {stop} rows")
    shape = (*table.shape[:axis], *rows.shape, *table.shape[axis + 1 :])
    found = ops.reshape(ops.slice_axis(table, axis, start, stop), shape)
    return ops.broadcast_to(found, op.result.shape)


@rule
def summed_constants(x: Value, first: Const, second: Const) -> Rewrite:
    def fused(x: Value, first: Value, second: Value) -> Value | None:
        if not (is_fixed(first) and is_fixed(second)) or min(first.size, second.size) == 1:
            return None
        require((first + second).size <= max(first.size, second.size), "their sum would take more space")
        return x + fold_to_constant(first + second)

    return Rewrite(x + first + second, to=fused)


@define_pass(Promise.REASSOCIATING)
def fuse_embedding(context: Context) -> None:
    """Bring embedding lookups to the fewest ops that keep their meaning, also for indices outside the table.

    Wraps and bounds checks go where a range shows them idle, lookups at known consecutive rows become slices, and
    constant embeddings that are added one after another are summed.
    """
    context.run("fold-ranges")
    context.apply(known_rows, filled_lookup, summed_constants)
