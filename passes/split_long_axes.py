import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis.chips import Chip, chip_named
from irt.dialects import opening_for
from irt.fp16 import SQUARABLE
from irt.ir import F16, TensorType
from irt.ops import AxisKind
from irt.shapes import Dim, at_most, estimate, even_cuts, fixed, with_size
from irt.toolkit import scale_and_shift, source_of, weight_part

_MAX_PARTS = 128
_REACH = 32


class _LongAxis(NamedTuple):
    """An axis of an operand or a result that exceeds its `limit`, and its `factor` in the op's signature."""

    x: Value
    axis: int
    factor: Any
    limit: int

    @property
    def is_joined(self) -> bool:
        return bool(_cuts_of(self.x, self.axis))


def _reads_windows(op: Op) -> bool:
    return "strides" in op.attrs


def _limits(op: Op, x: Value, chip: Chip) -> Sequence[Dim]:
    axes = op.attrs.get("axes", ()) if op.traits.normalises else ()
    if any(later - earlier > 1 for earlier, later in itertools.pairwise(axes)):
        return (chip.max_extent,) * x.rank  # Core ML needs those axes moved together, to the end.
    return chip.axis_limits(x.rank, channels_first=_reads_windows(op) and x.rank > 2)


def _cuts_of(x: Value, axis: int) -> list[range]:
    """Where the pieces lie that `x` is joined from along `axis`; none if it is not."""
    if not (join := x.producer("concat")):
        return []
    if join.attrs["axis"] != axis:
        return _cuts_of(join.operands[0], axis)
    ends = itertools.accumulate(fixed([piece.shape[axis] for piece in join.operands]), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(ends)))


def _cuts(x: Value, axis: int, limit: int) -> list[range]:
    """Those that `x` was joined at, unless fewer will do. Even cuts are the same for all tensors of one length."""
    length = int(x.shape[axis])
    require(length <= _MAX_PARTS * limit, f"an axis of {length:,} would take more than {_MAX_PARTS} parts")
    even, own = even_cuts(length, limit), _cuts_of(x, axis)
    return own if len(own) == len(even) and max(map(len, own)) <= limit else even


def _part(x: Value, axis: int, cut: range) -> Value:
    """A slice that reads the pieces of a concatenation, so that the whole is no longer needed."""
    if x.is_weight:
        return weight_part(x, axis, cut.start, cut.stop)
    if not (x.op and (own := _cuts_of(x, axis))):
        return ops.slice_axis(x, axis, cut.start, cut.stop)
    if x.op.attrs["axis"] != axis:
        return ops.rebuild(x.op, *(_part(piece, axis, cut) for piece in x.op.operands))
    pieces = [
        _part(piece, axis, range(max(cut.start - at.start, 0), min(cut.stop, at.stop) - at.start))
        for piece, at in zip(x.op.operands, own)
        if at.start < cut.stop and cut.start < at.stop
    ]
    return ops.concat(*pieces, axis=axis)


def _operand_parts(op: Op, factor: object, cut: range) -> list[Value]:
    """The operands of `op` at `cut` along `factor`. One that broadcasts along it serves every cut."""
    return [
        _part(x, labels.index(factor), cut) if factor in labels and x.shape[labels.index(factor)] != 1 else x
        for x, labels in zip(op.operands, ops.signature(op).operands)
    ]


def _along_kept(op: Op, factor: object, cuts: list[range]) -> Value:
    axis, parts = ops.signature(op).results[0].index(factor), []
    for cut in cuts:
        operands = _operand_parts(op, factor, cut)
        shapes = [with_size(op.result.shape, axis, len(cut))]
        parts.append(ops.rebuild(op, *operands) if op.traits.contraction else ops.on_parts(op, operands, shapes)[0])
    return ops.concat(*parts, axis=axis)


def _along_reduced(op: Op, factor: object, cuts: list[range]) -> Value:
    parts = [_operand_parts(op, factor, cut) for cut in cuts]
    if op.traits.contraction:
        without_bias = (ops.rebuild(op, *operands[:2]) for operands in parts[1:])
        return functools.reduce(ops.add, without_bias, ops.rebuild(op, *parts[0]))
    require(op.name != "reduce_prod", "the product of one part may overflow where that of another is 0")
    terms = [ops.rebuild(op, *operands) for operands in parts]
    if op.name == "reduce_mean":
        return functools.reduce(ops.add, (term * (len(cut) / cuts[-1].stop) for term, cut in zip(terms, cuts)))
    require(combiner := ops.combiner_of(op), f"the parts of {op.name} cannot be combined")
    combine: Callable[[Value, Value], Value] = ops.DEFINITIONS[str(combiner)]
    return functools.reduce(combine, terms)


def _along_windows(op: Op, axis: int, limit: int) -> Value:
    """Each part of the result is computed from the span that its windows read, so the spans overlap."""
    (x, *others), is_conv = op.operands, op.name == "conv"
    require(not is_conv or op.attrs["layout"] == ops.Layout.channels_first(x.rank), "its channels are not first")
    require(not is_conv or axis > 1, "the convolution has groups")
    at, length = axis - 2 if is_conv else axis, int(x.shape[axis])
    size = int(others[0].shape[axis] if is_conv else op.attrs["window"][at])
    stride, gap, spread = (op.attrs.get(name, [1] * x.rank)[at] for name in ("strides", "dilation", "input_dilation"))
    span, low = (size - 1) * gap + 1, op.attrs["padding"][at][0]
    require(span <= limit, "its window is too long itself")
    most = ((limit - 1) * spread + 1 - span) // stride + 1
    cuts = [part for cut in _cuts(op.result, axis, limit) for part in even_cuts(len(cut), most, cut.start)]
    require(len(cuts) <= _MAX_PARTS, f"an axis of {length:,} would take more than {_MAX_PARTS} parts")
    parts = []
    for cut in cuts:
        first, last = cut.start * stride - low, (cut.stop - 1) * stride + span - 1 - low
        read = range(max(math.ceil(first / spread), 0), min(last // spread + 1, length))
        require(read, "a part would read nothing but padding")
        padding = list(op.attrs["padding"])
        padding[at] = read[0] * spread - first, last - read[-1] * spread
        parts.append(ops.rebuild(op, _part(x, axis, read), *others, padding=padding))
    return ops.concat(*parts, axis=axis)


def _standardised(parts: list[Value], axis: int, axes: ops.Axes, epsilon: float, is_centred: bool) -> list[Value]:
    """The parts of a norm along `axis`. They are scaled by their peak, so that no square overflows or vanishes."""
    length = sum(fixed([part.shape[axis] for part in parts]))

    def mean(values: list[Value]) -> Value:
        return functools.reduce(ops.add, (ops.reduce_mean(x, axes) * (int(x.shape[axis]) / length) for x in values))

    if is_centred:
        centre = mean(parts)
        parts = [part - centre for part in parts]
    floor = math.sqrt(epsilon)
    peaks = [ops.reduce_max(ops.abs(part), axes) for part in parts]
    peak = ops.maximum(functools.reduce(ops.maximum, peaks), max(floor, F16.smallest_normal))
    # The clip changes nothing, but shows `to-fp16` that the squares are bounded.
    parts = [ops.clip(part / peak, -1, 1) * SQUARABLE for part in parts]
    scaled_floor = floor * SQUARABLE / peak
    factor = ops.rsqrt(mean([part * part for part in parts]) + scaled_floor * scaled_floor)
    return [part * factor for part in parts]


def _along_norm(op: Op, axis: int, cuts: list[range]) -> Value:
    x, *affine = op.operands
    parts, epsilon = [_part(x, axis, cut) for cut in cuts], op.attrs["epsilon"]
    if op.name == "group_norm":
        require(axis > 1, "its channels are oversized")
        groups = [ops.reshape(part, (x.shape[0], op.attrs["groups"], -1, *part.shape[2:])) for part in parts]
        normal = _standardised(groups, axis + 1, range(2, x.rank + 1), epsilon, is_centred=True)
        terms = [ops.along(term, 1, x.rank) for term in affine]
        parts = [_affine(ops.reshape(each, part.shape), terms) for each, part in zip(normal, parts)]
        return ops.concat(*parts, axis=axis)
    normal = _standardised(parts, axis, op.attrs["axes"], epsilon, is_centred=op.name == "layer_norm")
    terms = [ops.spread_over(term, op.attrs["axes"], x) for term in affine]
    return _affine(ops.concat(*normal, axis=axis), terms)


def _affine(x: Value, terms: Sequence[Value]) -> Value:
    return scale_and_shift(x, *terms) if terms else x


def _leads_to_heavy_work(op: Op, chip: Chip) -> bool:
    """Whether `op` is a product, a norm or a pool, or gives one an oversized tensor, perhaps by way of others."""
    reached = [op]
    for each in itertools.islice(reached, _REACH):
        if each.traits.contraction or each.traits.normalises or _reads_windows(each) or each.name == "softmax":
            return True
        if _may_split(each) and not _fits(each.result, chip):
            reached += [user for user in each.result.users if user not in reached]
    return False


def _is_worth_splitting(op: Op, long: list[_LongAxis], chip: Chip) -> bool:
    """Light work gains nothing if the CPU has to cut its operand and to join its result."""
    if op.name == "cast" and all(user.is_terminator for user in op.result.users):
        return False  # That of an output is on the CPU anyway, and the narrow parts are the cheaper to join.
    of_operands = [each for each in long if each.x is not op.result]
    if any(each.is_joined for each in of_operands):
        return True
    only_defers_the_cut = op.traits.movement and of_operands
    return not only_defers_the_cut and _leads_to_heavy_work(op, chip)


def _may_split(op: Op) -> bool:
    return op.traits.vocabulary and op.traits.pure and op.name not in ("concat", "constant")


@rule(on=_may_split)
def long_axis(op: Op, context: Context) -> Value | None:
    chip, values = chip_named(context.settings.chip), [*op.operands, *op.results]
    if len(op.results) > 1 or op.traits.weight or not all(isinstance(x.type, TensorType) for x in values):
        return None
    if all(estimate(size) <= chip.max_extent for x in values for size in x.shape) or not op.result.dtype.is_float:
        return None
    signature = ops.signature(op)
    long = [
        _LongAxis(x, axis, factor, int(limit))
        for x, labels in zip(values, signature.operands + signature.results)
        for axis, (factor, limit) in enumerate(zip(labels, _limits(op, x, chip)))
        if estimate(x.shape[axis]) > limit and not source_of(x)[0].is_weight
    ]
    if not long or not _is_worth_splitting(op, long, chip):
        return None
    x, axis, factor, limit = max(long, key=lambda each: each.is_joined)
    require(isinstance(x.shape[axis], int), "its length is known only at run time; --input-shape fixes it")
    kind = signature.kind(factor)
    if _reads_windows(op) and kind is AxisKind.WINDOWED:
        return _along_windows(op, axis, limit)
    for weight, labels in zip(op.operands, signature.operands):
        if op.traits.contraction and factor in labels and (stored := source_of(weight)[0]).is_weight:
            require(kind is AxisKind.REDUCED, "its outputs are oversized, which is for split-oversized")
            require(stored.only_user and weight.is_weight, "its weight would be stored again")
    cuts = _cuts(x, axis, limit)
    if kind is AxisKind.KEPT and factor in signature.results[0]:
        return _along_kept(op, factor, cuts)
    if op.traits.normalises:
        return _along_norm(op, axis, cuts)
    if op.name in ("softmax", "log_softmax") and op.result.shape[axis] == x.shape[axis]:
        return _along_softmax(op, axis, cuts)
    if op.name == "slice" and _cuts_of(x, axis) and op.attrs["steps"][axis] == 1:
        return _slice_of_pieces(op, axis)
    if op.name == "pad" and not any(op.attrs["interior"]):
        return _pad_of_pieces(op, axis, cuts)
    require(kind is AxisKind.REDUCED, f"{op.name} cannot be computed in parts along that axis")
    return _along_reduced(op, factor, cuts)


def _along_softmax(op: Op, axis: int, cuts: list[range]) -> Value:
    parts = [_part(op.operands[0], axis, cut) for cut in cuts]
    peak = functools.reduce(ops.maximum, (ops.reduce_max(part, axis) for part in parts))
    # Neither bound changes anything, but they show `to-fp16` that the powers are small and their sum is not.
    parts = [ops.minimum(part - peak, 0) for part in parts]
    powers = list(map(ops.exp, parts))
    total = ops.maximum(functools.reduce(ops.add, (ops.reduce_sum(power, axis) for power in powers)), 1)
    if op.name == "softmax":
        return ops.concat(*(power / total for power in powers), axis=axis)
    logarithm = ops.log(total)
    return ops.concat(*(part - logarithm for part in parts), axis=axis)


def _slice_of_pieces(op: Op, axis: int) -> Value:
    starts, stops = op.attrs["starts"], op.attrs["stops"]
    part = _part(op.operands[0], axis, range(int(starts[axis]), int(stops[axis])))
    return ops.rebuild(op, part, starts=with_size(starts, axis, 0), stops=with_size(stops, axis, part.shape[axis]))


def _pad_of_pieces(op: Op, axis: int, cuts: list[range]) -> Value:
    """The ends of the axis are pieces of their own, so that no piece outgrows the limit."""
    (x, fill), low, high = op.operands, op.attrs["low"], op.attrs["high"]
    require(at_most(0, low[axis]) and at_most(0, high[axis]), "the pad crops")
    ends = [ops.broadcast_to(fill, with_size(x.shape, axis, amounts[axis])) for amounts in (low, high)]
    joined = ops.concat(ends[0], *(_part(x, axis, cut) for cut in cuts), ends[1], axis=axis)
    return ops.rebuild(op, joined, fill, low=with_size(low, axis, 0), high=with_size(high, axis, 0))


def _plane(size: Dim, width: Dim, limit: int) -> tuple[int, int] | None:
    """A height and a width for `size` elements, with the present `width` if that will do."""
    if not (isinstance(size, int) and isinstance(width, int)):
        return None
    widths = (each for each in (width, *range(limit, 1, -1)) if each <= limit and size % each == 0)
    return next(((size // each, each) for each in widths if size // each <= limit), None)


def _fits(x: Value, chip: Chip) -> bool:
    return all(estimate(size) <= limit for size, limit in zip(x.shape, chip.axis_limits(x.rank)))


@rule(on=ops.group_norm)
def large_groups(op: Op, context: Context) -> Value | None:
    """Core ML has no group norm. As a layer norm of rows, each group would lie along one axis."""
    (x, *affine), groups, chip = op.operands, op.attrs["groups"], chip_named(context.settings.chip)
    size = math.prod(x.shape[1:]) // groups
    if estimate(size) <= chip.max_extent or not _fits(x, chip) or (groups == x.shape[1] and x.rank <= 4):
        return None
    plane = _plane(size, x.shape[-1], chip.max_extent) or (x.shape[1] // groups, *x.shape[2:])
    grouped = ops.reshape(x, (x.shape[0], groups, *plane))
    normal = ops.layer_norm(grouped, axes=range(2, grouped.rank), epsilon=op.attrs["epsilon"])
    return _affine(ops.reshape(normal, x.shape), [ops.along(term, 1, x.rank) for term in affine])


@rule(on=lambda op: op.traits.normalises or op.traits.reduction)
def flattened_operand(op: Op, context: Context) -> Value | None:
    """An axis that a reshape has made too long is folded into two, which takes no more ops than a reshape."""
    x, chip = op.operands[0], chip_named(context.settings.chip)
    if _fits(x, chip) or not (reshape := x.producer("reshape")) or not _fits(source := reshape.operands[0], chip):
        return None
    axis = next(axis for axis in range(x.rank - 1, -1, -1) if estimate(x.shape[axis]) > chip.max_extent)
    if x.rank >= 4 or not (plane := _plane(x.shape[axis], source.shape[-1], chip.max_extent)):
        return None
    return ops.reshape(ops.regrouped(op, (*x.shape[:axis], *plane, *x.shape[axis + 1 :]))[0], op.result.shape)


@define_pass(Promise.REASSOCIATING)
def split_long_axes(context: Context) -> None:
    """Compute products, norms and pools along an axis that exceeds the limit of `--chip` in parts that do not.

    The ops that follow work on the same parts, so long audio is joined only where it has become short enough. Windows
    read overlapping parts, and a norm shares its statistics between them. A group norm whose tensor fits is not cut:
    each group is laid out as a plane.
    """
    context.apply(large_groups, flattened_operand, long_axis, opening_for(long_axis))
