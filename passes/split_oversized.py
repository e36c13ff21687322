import math
from collections import defaultdict
from collections.abc import Hashable

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis.chips import chip_named
from irt.ir import I32, ParameterWeight, attribute_key
from irt.shapes import estimate
from irt.toolkit import block_size, fold_moves, fold_to_constant, is_compressed, slice_weight, without_int16_detours

_ALIGNMENT = 64
_MAX_LINEAR_RANK = 4


def _rows(weight: Value, axis: int, start: int, stop: int) -> Value:
    """Part of a weight, as a weight of its own: the Neural Engine cannot slice what it cannot hold.

    Rows beyond its end are zeros.
    """
    if (missing := stop - int(weight.shape[axis])) > 0:
        rest = _rows(weight, axis, start, stop - missing)
        return fold_to_constant(ops.pad_axis(rest, 0, axis, 0, missing))
    if is_compressed(weight):
        return slice_weight(weight, axis, start, stop)
    part = ops.slice_axis(weight, axis, start, stop)
    if ops.is_known(weight):
        return ops.constant(ops.known_weight(part))
    return part if isinstance(weight.weight, ParameterWeight) else fold_moves(part)  # Only IREE can load a parameter.


def _identity(weight: Value) -> Hashable:
    """Equal for the values that hold one weight, compressed or not, in any function."""
    if weight.weight or not weight.op:
        return weight.weight.key if weight.weight else weight
    return weight.op.name, attribute_key(weight.op.attrs), *map(_identity, weight.op.operands)


def _cuts_made(context: Context) -> dict[tuple[Hashable, int], list[tuple[int, int]]]:
    """Where each weight that has been split was cut, by its identity and the axis."""
    return {}


def _lookups(context: Context) -> dict[Hashable, list[Op]]:
    """The gathers of each weight, by its identity."""
    found = defaultdict(list)
    for op in context.module.ops():
        if op.name == "gather" and op.operands[0].is_weight:
            found[_identity(op.operands[0])].append(op)
    return found


def _gains_from_equal_parts(weight: Value, context: Context) -> bool:
    """One row number serves the lookups in parts of one size. A shorter part takes two more ops on the CPU."""
    lookups = context.analysis(_lookups)[_identity(weight)]
    return bool(lookups) and ops.is_known(weight) and all(op.attrs["bounds"] != "check" for op in lookups)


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
    cuts = [(start, start + step) for start in range(0, outputs, step)]
    last = cuts[-1][0]
    if not _gains_from_equal_parts(weight, context):
        cuts[-1] = last, outputs
    parts = [ops.rebuild(op, x, _rows(weight, weight_axis, *cut), *(_rows(b, 0, *cut) for b in bias)) for cut in cuts]
    parts[-1] = ops.slice_axis(parts[-1], axis, 0, outputs - last)
    # A lookup may read the integers of a quantised weight, and scale only the rows that it finds.
    for whole in (weight, *(quantised.operands[:1] if (quantised := weight.producer("dequantize")) else ())):
        context.analysis(_cuts_made)[_identity(whole), weight_axis] = cuts
    if not all(user.name == op.name or _looks_up(user, weight, weight_axis) for user in weight.users):
        context.note(op, f"splitting {op.name} stores its shared weight of {weight.size:,} elements once more")
    return ops.concat(*parts, axis=axis)


def _looks_up(op: Op, table: Value, axis: int) -> bool:
    return op.name == "gather" and op.operands[0] is table and (op.attrs["axis"], op.attrs["batch_dims"]) == (axis, 0)


@rule(on=ops.gather)
def look_up_in_parts(op: Op, context: Context) -> Value | None:
    """An embedding reads the parts of the head that it is tied to, so that the whole need not be stored too."""
    table, axis = op.operands[0], op.attrs["axis"]
    if not (table.is_weight and _looks_up(op, table, axis)):
        return None
    if not (cuts := context.analysis(_cuts_made).get((_identity(table), axis))):
        return None
    indices = context.ranges.valid_indices(op)
    if op.attrs["bounds"] == "assume":
        indices = without_int16_detours(indices, int(table.shape[axis]))
    indices = ops.cast(indices, I32) if I32.holds(indices.dtype) else indices
    # The Neural Engine has no int32, so all parts share one row and one part number, which fp16 can compare.
    step, is_checked = cuts[0][1], op.attrs["bounds"] == "check"
    number, row = ops.floor_divide(indices, step), ops.mod(indices, step)
    beside_rows = *indices.shape, *[1] * (table.rank - axis - 1)

    def look_up(start: int, stop: int) -> Value:
        if is_checked and (start == 0 or stop == table.shape[axis]):  # An index beyond an end stays beyond it.
            rows = ops.maximum(indices - start, 0) if start else ops.minimum(indices, step - 1)
        else:
            rows = row if stop - start == step else ops.minimum(row, stop - start - 1)
        return ops.rebuild(op, _rows(table, axis, start, stop), rows, bounds="check" if is_checked else "assume")

    result = look_up(*cuts[0])
    for place, cut in enumerate(cuts[1:], 1):
        result = ops.where(ops.reshape(ops.less(number, place), beside_rows), result, look_up(*cut))
    return result


@rule(on=ops.linear)
def lower_rank(op: Op) -> Value | None:
    x, *parameters = op.operands
    if x.rank <= _MAX_LINEAR_RANK:
        return None
    return ops.reshape(ops.linear(ops.reshape(x, (-1, *x.shape[1 - _MAX_LINEAR_RANK :])), *parameters), op.result.shape)


@define_pass(Promise.REASSOCIATING)
def split_oversized(context: Context) -> None:
    """Split a linear layer or convolution whose outputs exceed the limit of `--chip` into parts that do not.

    Only the concatenation of the parts is then oversized. A compressed weight stays compressed. A tied
    embedding, in any function, is looked up in the same parts. A linear layer of too high a rank has its
    leading axes merged.
    """
    context.apply(lower_rank, split_outputs)
    context.apply(look_up_in_parts)
    context.run("cse")
