from irt import Context, Promise, define_pass
from irt.ir import equal_ops


@define_pass(Promise.EXACT)
def cse(context: Context) -> None:
    """Compute once what is computed twice from the same operands.

    Reads of a state are never merged, and neither are unknown weights.
    """
    for function in context.module.functions:
        for op, earlier in equal_ops(function.body, lambda op: op.traits.pure):
            context.replace(op, earlier.results)
