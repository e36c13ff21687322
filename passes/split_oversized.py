import math

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis.chips import chip_named
from irt.shapes import estimate
from irt.toolkit import block_size, is_compressed, slice_weight

_ALIGNMENT = 64
_MAX_LINEAR_RANK = 4


def _rows(weight: Value, axis: int, start: int, stop: int) -> Value:
    """Part of a weight, as a weight of its own: the Neural Engine cannot slice what it cannot hold."""
    if is_compressed(weight):
        return slice_weight(weight, axis, start, stop)
    part = ops.slice_axis(weight, axis, start, stop)
    return ops.constant(ops.known_weight(part)) if ops.is_known(weight) else part


@rule(on=(ops.linear, ops.matmul, ops.conv))
def split_outputs(op: Op, context: Context) -> Value | None:
    (x, weight, *bias), rank, is_conv = op.operands, op.result.rank, op.name == "conv"
    axis = op.attrs["layout"].output[1] if is_conv else rank - 1
    outputs = op.result.shape[axis]
    limit = chip_named(context.settings.chip).axis_limits(rank, channels_first=is_conv)[1 if is_conv else -1]
    if estimate(outputs) <= limit:
        return None
    outputs = int(outputs)
    require(not is_conv or op.attrs["groups"] == 1, "the convolution has groups")
    require(weight.is_weight, "its right-hand operand is computed, so it is just as oversized")
    if is_conv:
        weight_axis = op.attrs["layout"].kernel[0]
    else:
        weight_axis = weight.rank - 2 if op.attrs.get("transpose_b", True) else weight.rank - 1
    unit = math.lcm(_ALIGNMENT, block_size(weight, weight_axis))
    require(unit <= limit, "its weight is compressed in blocks that are oversized themselves")
    step = math.ceil(outputs / math.ceil(outputs / (limit // unit * unit)) / unit) * unit
    cuts = [(start, min(start + step, outputs)) for start in range(0, outputs, step)]
    parts = [ops.rebuild(op, x, _rows(weight, weight_axis, *cut), *(_rows(b, 0, *cut) for b in bias)) for cut in cuts]
    if len(weight.users) > 1:
        context.note(op, f"splitting {op.name} stores its shared weight of {weight.size:,} elements once more")
    return ops.concat(*parts, axis=axis)


@rule(on=ops.linear)
def lower_rank(op: Op) -> Value | None:
    x, *parameters = op.operands
    if x.rank <= _MAX_LINEAR_RANK:
        return None
    return ops.reshape(ops.linear(ops.reshape(x, (-1, *x.shape[1 - _MAX_LINEAR_RANK :])), *parameters), op.result.shape)


@define_pass(Promise.REASSOCIATING)
def split_oversized(context: Context) -> None:
    """Split a linear layer or convolution whose outputs exceed the limit of `--chip` into parts that do not.

    Only the concatenation of the parts is then oversized. A compressed weight stays compressed. A weight that
    something else reads too, as a tied embedding is, is stored again. A linear layer of too high a rank has its
    leading axes merged.
    """
    context.apply(lower_rank, split_outputs)
