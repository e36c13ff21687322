from irt import Context, Op, Promise, Value, define_pass, ops, require, rule

from ._affine import replayed, source_of


def divides_by(op: Op, count: int) -> bool:
    """Whether `op` divides its first operand by `count`, or multiplies it by the reciprocal, as its type rounds them."""
    number, dtype = op.operands[1].scalar, op.result.dtype
    if not number or count <= 0 or not dtype.is_float or op.operands[0].shape != op.result.shape:
        return False
    return bool(number == ops.constant(count if op.name == "divide" else 1 / count, dtype).scalar)


@rule(on=(ops.divide, ops.multiply), dynamic=True)
def mean(op: Op) -> Value | None:
    if op.operands[1].scalar is None:
        return None
    total, moves = source_of(op.operands[0])
    if not (reduction := total.producer("reduce_sum")):
        return None
    x, axes = reduction.operands[0], reduction.attrs["axes"]
    count = ops.product(ops.permuted(x.shape, axes))
    require(divides_by(op, count), f"the sum of {count} elements is scaled by {op.operands[1].scalar}")
    return replayed(moves, ops.reduce_mean(x, axes))


@define_pass(Promise.REASSOCIATING)
def fuse_reductions(context: Context) -> None:
    """Fuse means."""
    context.apply(mean)
