from irt import Context, Promise, define_pass
from irt.ir.calls import erase_unused_functions


@define_pass(Promise.EXACT)
def dce(context: Context) -> None:
    """Erase the ops and private functions that no result depends on. Inputs and effects stay."""
    context.apply()
    erase_unused_functions(context.module)
