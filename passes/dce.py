from irt import Context, Op, Promise, define_pass
from irt.ir import erase_dead
from irt.ir.calls import erase_unused_functions

_HARMLESS = ("while_loop", "case", "read_state")
"""Ops that may not be merged or moved, but have no effect of their own."""


def _is_needless(op: Op) -> bool:
    if any(result.users for result in op.results):
        return False
    return all(step.traits.pure or step.name in _HARMLESS or _is_terminator(step) for step in op.walk())


def _is_terminator(op: Op) -> bool:
    return op.block is not None and op is op.block.last


@define_pass(Promise.EXACT)
def dce(context: Context) -> None:
    """Erase the ops, loops, branches and private functions that no result depends on. Inputs and effects stay."""
    for op in reversed(list(context.module.ops())):
        if op.block and (op.is_dead or (op.name in _HARMLESS and _is_needless(op))) and context.record(op, "dce"):
            inputs = op.inputs()
            op.erase()
            erase_dead(inputs)
    erase_unused_functions(context.module)
