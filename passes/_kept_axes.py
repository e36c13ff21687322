"""Statistics that drop their reduced axes and get them back, around several sizes that are known only at run time."""

import functools

from irt import Op, Value, ops, rule
from irt.ir import DYNAMIC

_MAX_STEPS = 8


def _only_moves_ones(reshape: Op) -> bool:
    (x, *sizes), shape = reshape.operands, reshape.result.shape
    old = [axis for axis, size in enumerate(x.shape) if size == DYNAMIC]
    new = [size for size, declared in zip(sizes, shape) if declared == DYNAMIC]
    alike = ops.without_ones(x.shape) == ops.without_ones(shape)
    return alike and all(ops.is_size_of(size, x, axis) for size, axis in zip(new, old))


@rule(on=ops.dynamic_reshape, dynamic=True)
def kept_axes(op: Op) -> Value | None:
    """Compute on the tensors that still have the axes, as the folds of `reshape` do where it can state the shape."""
    source, *sizes = op.operands
    if source.rank >= op.result.rank or not _only_moves_ones(op):
        return None
    if (fill := source.producer("dynamic_broadcast")) and fill.operands[0].scalar is not None:
        return ops.dynamic_broadcast(fill.operands[0], *sizes)

    @functools.cache
    def with_axes(x: Value, steps: int) -> Value | None:
        if x.rank == 0:
            return x
        if not (steps and (step := x.op) and x.shape == source.shape):
            return None
        if step.name == "dynamic_reshape" and step.operands[0].shape == op.result.shape and _only_moves_ones(step):
            return step.operands[0]
        found = [with_axes(operand, steps - 1) for operand in step.operands] if step.traits.elementwise else [None]
        operands = [operand for operand in found if operand is not None]
        return ops.rebuild(step, *operands) if len(operands) == len(found) else None

    return with_axes(source, _MAX_STEPS)
