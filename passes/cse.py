from collections.abc import Callable

from irt import Context, Op, Promise, define_pass
from irt.ir import equal_ops


def merge_repeats(context: Context, eligible: Callable[[Op], bool]) -> None:
    for function in context.module.functions:
        for op, earlier in equal_ops(function.body, eligible):
            context.replace(op, earlier.results, "cse")


@define_pass(Promise.EXACT)
def cse(context: Context) -> None:
    """Compute once what is computed twice from the same operands.

    Reads of a state are never merged, and neither are unknown weights.
    """
    merge_repeats(context, lambda op: op.traits.pure)
