import math

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.ops.broadcasting import unbroadcast
from irt.shapes import at_most, permuted
from irt.toolkit import align_with_source, divides_by, is_fixed, replay, source_of, summed_padding


def _counts_own_elements(divisor: Value, total: Op) -> bool:
    """Whether `divisor` holds how many elements of each window of `total` are not padding."""
    x, attrs = total.operands[0], total.attrs
    divisor = unbroadcast(divisor)
    counting = source_of(divisor, "broadcast_to")[0].producer("reduce_window")
    if counting and counting.attrs == attrs and counting.result is divisor and not divisor.tensor.is_static:
        (ones,) = counting.operands
        windowed = ops.signature(total).mixed_axes
        same = permuted(ones.shape, windowed) == permuted(x.shape, windowed)
        return same and source_of(ones, "broadcast_to")[0].scalar == 1
    if not is_fixed(counting.operands[0] if counting else divisor):
        return False
    shape = [size if any(pads) else extent for size, extent, pads in zip(x.shape, attrs["window"], attrs["padding"])]
    counts = ops.rebuild(total, ops.full(shape, 1, x.dtype))
    return bool(np.all(ops.known_weight(divisor).array() == ops.known_weight(counts).array()))


@rule(on=(ops.divide, ops.multiply))
def average(op: Op) -> Value | None:
    source, moves = source_of(op.operands[0])
    if not (total := source.producer("reduce_window")) or total.attrs["combine"] != "add" or not source.dtype.is_float:
        return None
    window, strides, padding, dilation = (total.attrs[key] for key in ("window", "strides", "padding", "dilation"))
    require(max(dilation) == 1 and min(map(min, padding)) >= 0, "the window is dilated or crops")
    if not (count_padding := divides_by(op, math.prod(window))):
        divisor = align_with_source(moves, op.operands[1])
        comparable = op.name == "divide" and op.operands[0].shape == op.result.shape
        require(comparable and _counts_own_elements(divisor, total), "the sum is not divided by a count")
    return replay(moves, ops.average_pool(total.operands[0], window, strides, padding, count_padding))


@rule(on=ops.average_pool)
def global_average(op: Op) -> Value | None:
    (x,), window = op.operands, op.attrs["window"]
    axes = [axis for axis, size in enumerate(window) if size > 1]
    unpadded = not any(map(any, op.attrs["padding"]))
    whole = unpadded and all(window[axis] == x.shape[axis] for axis in axes)
    return mean if whole and (mean := ops.reduce_mean(x, axes)).type == op.result.type else None


def _ignores(op: Op, x: Value, fill: float | None, amounts: ops.Padding) -> bool:
    """Whether the pool `op` gives the same with its own padding in the place of `fill`."""
    if op.name == "average_pool":
        return fill == 0 and (op.attrs["count_padding"] or not any(map(any, op.attrs["padding"])))
    if fill == 0 and op.attrs["combine"] == "maximum" and x.producer("relu"):  # No element is less than the zeros.
        axes = zip(x.shape, amounts, op.attrs["window"])
        meets_an_element = all(at_most(1, size) and max(ends) < window for size, ends, window in axes if any(ends))
        return meets_an_element and max(op.attrs["dilation"]) == 1
    return bool(fill == ops.neutral(op.attrs["combine"], x.dtype))


@rule(on=(ops.reduce_window, ops.average_pool))
def padding(op: Op) -> Value | None:
    if not (pad := op.operands[0].producer("pad")):
        return None
    x, fill = pad.operands
    amounts = summed_padding(pad, range(x.rank), op.attrs["padding"])
    require(all(size > 1 or not any(ends) for ends, size in zip(amounts, op.attrs["window"])), "it pads other axes")
    require(_ignores(op, x, fill.scalar, amounts), "the padding value would count in the result")
    counted = {"count_padding": True} if op.name == "average_pool" else {}
    return ops.rebuild(op, x, padding=amounts, **counted)


@define_pass(Promise.REASSOCIATING)
def fuse_pooling(context: Context) -> None:
    """Fuse average pools, which may or may not count their padding, and fold pads into pools of any kind.

    An average over whole axes becomes a mean.
    """
    context.apply(padding, average, global_average)
