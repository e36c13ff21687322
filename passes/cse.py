from irt import Context, Promise, define_pass
from irt.toolkit import merge_repeats


@define_pass(Promise.EXACT)
def cse(context: Context) -> None:
    """Compute once what is computed twice from the same operands.

    Reads of a state are never merged, and neither are unknown weights.
    """
    merge_repeats(context, lambda op: op.traits.pure)
