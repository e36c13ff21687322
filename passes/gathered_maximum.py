import math

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.shapes import without_ones


def _argmax_behind(indices: Value, context: Context) -> Op | None:
    """The argmax that `indices` is, but for axes of size 1 and casts that hold its range."""
    while (op := indices.op) and op.name in ("reshape", "cast"):
        indices = op.operands[0]
        if without_ones(indices.shape) != without_ones(op.result.shape):
            return None
        if op.name == "cast" and not context.ranges[indices].fits(op.result.dtype):
            return None
    return indices.producer("argmax")


def _rises_with(x: Value, axis: int) -> Value | None:
    """The operand that `x` never falls against along `axis`, if its op is known to keep the order."""
    if (op := x.op) is None or not op.operands or op.operands[0].shape != x.shape:
        return None
    first, numbers = op.operands[0], [other.scalar for other in op.operands[1:]]
    if not (x.dtype.is_float and first.dtype.is_float) or not all(n is not None and math.isfinite(n) for n in numbers):
        return None
    if op.traits.rising:
        return first if ops.signature(op).mixed_axes in ((), (axis,)) else None
    return first if op.name == "cast" or (op.name in ("multiply", "divide") and numbers[0] > 0) else None


@rule(on=(ops.gather_along_axis, ops.gather))
def value_at_argmax(op: Op, context: Context) -> Value | None:
    (table, indices), axis = op.operands, op.attrs["axis"]
    if not (argmax := _argmax_behind(indices, context)):
        return None
    require(argmax.attrs["axis"] == axis and op.result.size == argmax.result.size, "the argmax runs another way")
    require(op.name == "gather" or indices.shape == argmax.result.shape, "the indices have another layout")
    require(op.name != "gather" or op.attrs["batch_dims"] == axis or indices.size == 1, "the rows do not go in step")
    x: Value | None = table
    while x is not None and x is not argmax.operands[0]:
        x = _rises_with(x, axis)
    require(x is not None, "what is gathered is not known to rise with the argmax's input")
    return ops.reshape(ops.reduce_max(table, axis), op.result.shape)


@define_pass(Promise.REASSOCIATING)
def gathered_maximum(context: Context) -> None:
    """Replace a value gathered at an argmax by a maximum, which needs no integers.

    What is gathered must be the argmax's input or rise with it along that axis, as a softmax does.
    """
    context.apply(value_at_argmax)
