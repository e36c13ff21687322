import math

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.toolkit import fold_to_constant


@rule(on=ops.matmul)
def transposed_weight(op: Op) -> Value | None:
    x, weight = op.operands
    has_one_row = math.prod(op.result.shape[:-1]) == 1
    if has_one_row or not (op.attrs["transpose_b"] and weight.weight and weight.weight.known):
        return None
    return ops.rebuild(op, x, fold_to_constant(ops.move_axis(weight, -1, -2)), transpose_b=False)


@define_pass(Promise.REASSOCIATING)
def fold_transposes(context: Context) -> None:
    """Store the weight of a product as (inputs, outputs), which XLA's CPU backend need not transpose in every run.

    A tied weight is then stored twice. A product with one row reads either layout as fast, and is left alone.
    """
    context.apply(transposed_weight)
