from irt import Context, Op, Promise, define_pass
from irt.ir import erase_dead, sizes_in
from irt.shapes import variables_of
from irt.toolkit import erase_unused_functions


def _has_effect(op: Op) -> bool:
    """Of the vocabulary's ops that may not be merged or moved, only a write of state has an effect of its own."""
    return not (op.traits.pure or op.is_terminator or (op.traits.vocabulary and op.name != "write_state"))


def _gives_a_needed_size(op: Op) -> bool:
    """Whether a later op needs a size that only running `op` tells."""
    new = variables_of(op.sizes()) - variables_of(size for x in op.inputs() for size in sizes_in(x.type))
    later = op.next
    while new and later:
        if any(new & variables_of(step.sizes()) for step in later.walk()):
            return True
        later = later.next
    return False


def _is_needless(op: Op) -> bool:
    if op.traits.pure or op.is_terminator or any(result.users for result in op.results):
        return op.is_dead
    return not any(map(_has_effect, op.walk())) and not _gives_a_needed_size(op)


@define_pass(Promise.EXACT)
def dce(context: Context) -> None:
    """Erase the ops, loops, branches and private functions that no result depends on. Inputs and effects stay."""
    for op in reversed(list(context.module.ops())):
        if op.block and _is_needless(op) and context.record(op, "dce"):
            inputs = op.inputs()
            op.erase()
            erase_dead(inputs)
    erase_unused_functions(context.module)
