from irt import Context, Promise, Rewrite, Value, define_pass, either, ops, rule


@rule
def hard_swish(x: Value) -> Rewrite:
    relu6 = either(ops.minimum(ops.maximum(x + 3, 0), 6), ops.clip(x + 3, 0, 6))
    return Rewrite(x * (relu6 / 6), to=x * ops.hard_sigmoid(x, 1 / 6, 0.5))


@define_pass(Promise.REASSOCIATING)
def fuse_hard_swish(context: Context) -> None:
    """Compute hard swish with a hard sigmoid, which is one op in Core ML."""
    context.apply(hard_swish)
