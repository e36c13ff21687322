import math

from irt import Axes, Context, Op, Promise, Rewrite, Scalar, Value, behind, define_pass, ops, require, rule
from irt.shapes import Dim, exact_quotient, padded_to, without_axes
from irt.toolkit import (
    Numbering,
    absorbing,
    align_with_result,
    align_with_source,
    broadcast_numbering,
    build_norm,
    is_move,
    is_parameter,
    merge_moves,
    needless_widening,
    norm_as_affine,
    number_elements,
    numbering_after,
    replay,
    runs_by_axis,
    scale_and_shift,
    source_of,
    standardised,
)


def _groups_read(x: Value, known: dict[Value, Numbering | None]) -> Numbering | None:
    """Which group's statistics each element of `x` is made of; None for a value that reads none."""
    if x in known or (op := x.op) is None:
        return known.get(x)
    if op.name == "reduce_mean":
        return number_elements(x.shape)
    read = [(operand, groups) for operand in op.operands if (groups := _groups_read(operand, known)) is not None]
    if op.traits.elementwise:
        found = {broadcast_numbering(groups, operand.shape, x.shape) for operand, groups in read}
    else:
        found = {numbering_after([op], groups) for _, groups in read}
    require(len(found) <= 1, "it mixes the statistics of different groups")
    return known.setdefault(x, next(iter(found), None))


def _spread(pattern: Value) -> Value:
    return behind(pattern, lambda op: is_move(op) or op.name == "broadcast_to")


@rule(on=(ops.reshape, ops.transpose))
def scale_last(op: Op) -> Value | None:
    """Sinking layouts takes the scale in among the statistics. It belongs after them."""
    if (product := op.operands[0].producer("multiply")) and product.result.only_user:
        for inverse, scale in (product.operands, product.operands[::-1]):
            source = source_of(inverse, "broadcast_to")[0]
            if source.producer("rsqrt") and source.size != op.result.size and is_parameter(scale):
                return ops.rebuild(op, ops.broadcast_to(inverse, product.result.shape)) * align_with_result([op], scale)
    return None


@rule
def repeated_statistics(x: Value, grouped: Value, axes: Axes, epsilon: Scalar, scale: Value, bias: Value) -> Rewrite:
    """Flax takes the statistics of a reshaped copy, and repeats them for each channel."""

    def fused(x: Value, grouped: Value, axes: tuple[int, ...], epsilon: float | None, scale: Value | None,
              bias: Value | None, root: Value) -> Value:  # fmt: skip
        (base, to_x), (other, to_grouped) = source_of(x), source_of(grouped)
        require(base is other and x.shape == root.shape, "the statistics are those of another value")
        result = build_norm(ops.layer_norm, grouped, axes, epsilon, root)
        result = replay([move for move in to_x if move.name != "cast"], align_with_source(to_grouped, result))
        groups = numbering_after(source_of(result, casts=False)[1], number_elements(grouped.shape, together=axes))
        leaves: dict[Value, Numbering | None] = dict.fromkeys(filter(None, (x, base, scale, bias)))
        require(_groups_read(root, leaves) == groups, "it is standardised by the statistics of other groups")
        return scale_and_shift(merge_moves(result), scale, bias)

    return Rewrite(standardised(x, grouped, axes, epsilon, scale, bias, _spread), to=fused, shared=True)


def _sets(norm: Op) -> Dim:
    """How many sets of elements a layer norm standardises."""
    return math.prod(without_axes(norm.result.shape, norm.attrs["axes"]))


def _by_groups(z: Value, channels: int) -> Value | None:
    """`z`, a layout of a layer norm, as a group norm whose channels lie along the axis `channels`, if it is one."""
    normal, moves = source_of(z)
    assert normal.op is not None
    groups = exact_quotient(_sets(normal.op), z.shape[0])
    if not isinstance(groups, int) or groups < 2 or z.size == z.shape[0] * z.shape[channels]:
        return None
    if (members := exact_quotient(z.shape[channels], groups)) is None:
        return None
    # With the channels split into groups and their members, the set may change along the batch and the groups alone.
    sets = numbering_after(moves, number_elements(normal.shape, together=normal.op.attrs["axes"]))
    by_axis = runs_by_axis(sets, (*z.shape[:channels], groups, members, *z.shape[channels + 1 :]))
    if any(run.stride != 0 for runs in without_axes(by_axis, (0, channels)) for run in runs):
        return None
    x = replay([move for move in moves if move.name != "cast"], normal.op.operands[0])
    result = ops.group_norm(
        merge_moves(ops.move_axis(x, channels, 1)), groups=groups, epsilon=normal.op.attrs["epsilon"]
    )
    return ops.cast(ops.move_axis(result, 1, channels), z.dtype)


def _is_bare_norm(z: Value) -> bool:
    normal, moves = source_of(z)
    norm = normal.producer("layer_norm")
    return bool(norm and len(norm.operands) == 1 and all(op.operands[0].only_user for op in moves) and z.rank > 2)


@rule(on=(ops.multiply, ops.add))
def scaled_by_channel(op: Op) -> Value | None:
    """The scale or bias shows which axis holds the channels. With one channel in each group, it is an instance norm."""
    for z, term in (op.operands, op.operands[::-1]):
        if _is_bare_norm(z) and is_parameter(term) and z.shape == op.result.shape:
            varying = [axis for axis, size in enumerate(padded_to(term.shape, z.rank)) if size != 1]
            if len(varying) == 1 and varying[0] and (result := _by_groups(z, varying[0])):
                return ops.rebuild(op, result, term)
    return None


@rule(on=ops.reshape)
def between_reshapes(op: Op) -> Value | None:
    z = op.result
    if not _is_bare_norm(z) or not (norm := source_of(z)[0].op):
        return None
    if not (split := norm.operands[0].producer("reshape")) or split.operands[0].shape != z.shape:
        return None
    results = (_by_groups(z, axis) for axis in (1, z.rank - 1) if z.shape[axis] * z.shape[0] != _sets(norm))
    return next(filter(None, results), None)


@define_pass(Promise.REASSOCIATING)
def fuse_group_norm(context: Context) -> None:
    """Fuse group norm and instance norm, with the channels along any axis.

    `group_norm` takes its channels first, so another layout gets transposes, which cancel in a network made so.
    """
    context.run("fuse-layer-norm")
    context.apply(scale_last, repeated_statistics)
    context.apply(scaled_by_channel, between_reshapes, absorbing(ops.group_norm, norm_as_affine), needless_widening)
