import math
from importlib import metadata

from irt import Context, Op, Promise, define_pass, ops


def _is_reduction(op: Op) -> bool:
    if op.name == "reduce_window":
        return bool(op.attrs["window"] == op.attrs["strides"])  # XLA's library takes no overlapping windows.
    return op.traits.reduction


def _installed_jaxlib() -> tuple[int, ...]:
    return tuple(map(int, metadata.version("jaxlib").split(".")[:2]))


@define_pass(Promise.EXACT)
def fence_reductions(context: Context, *, if_needed: bool = False) -> None:
    """Keep XLA's CPU backend from pulling convolutions into a reduction's kernel, where they run several times slower.

    That kernel takes in each op that only it reads: a global average pool takes in most of a ResNet. It is formed
    after barriers are gone, so the fence is an op that it lacks: a select that replaces NaN with NaN. With
    `if-needed`, nothing is done where jaxlib 0.12 or later is installed, whose kernel is the faster for taking them in.
    """
    if if_needed and _installed_jaxlib() >= (0, 12):
        return
    kernels: dict[Op, Op] = {}
    """The reduction whose kernel an op would be in."""
    fenced: dict[Op, None] = {}
    for op in reversed(list(context.module.ops())):
        readers = {kernels.get(user) for result in op.results for user in result.users}
        if len(readers) == 1 and (reduction := readers.pop()):
            if op.name == "conv":
                fenced[reduction] = None
            elif (op.traits.elementwise or op.traits.movement or op.traits.contraction) and op.name != "where":
                kernels[op] = reduction
        if _is_reduction(op) and op.result.dtype.is_float:
            kernels[op] = op
    for op in fenced:
        (x,) = op.operands
        context.replace(op, ops.rebuild(op, ops.where(ops.equal(x, x), x, math.nan)))
