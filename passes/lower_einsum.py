from irt import Context, Op, Promise, Value, define_pass, ops, rule


@rule(on=ops.einsum, dynamic=True)
def as_matmul(op: Op) -> list[Value]:
    return ops.decompose(op)


@define_pass(Promise.REASSOCIATING)
def lower_einsum(context: Context) -> None:
    """Write each general product as a matmul between transposes and reshapes, for other passes to fuse and cancel."""
    context.apply(as_matmul)
