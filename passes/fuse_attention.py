import math

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import BOOL
from irt.shapes import Dim, Shape, at_most, exact_quotient, inverse_permutation, permuted, with_size
from irt.toolkit import (
    Attention,
    Scores,
    align_across_reshape,
    align_operand,
    align_with_result,
    align_with_source,
    attentions_ending_in,
    computed_as,
    inline_helpers,
    is_move,
    merge_moves,
    number_elements,
    numbering_after,
    read_scores,
    runs_by_axis,
    shows_each_row_a_key,
    source_of,
)

_HIDING_FILL = -1e9
"""Beside any real score, one this low gets a weight of exactly zero. So does the lowest number of a narrow type."""


def _unrepeated(x: Value, keys: int) -> Value:
    """Aligned keys or values before any broadcast, except along the axis `keys` and the last one."""
    if not (repeat := merge_moves(x).producer("broadcast_to")):
        return x
    core = ops.to_rank(repeat.operands[0], x.rank)
    return ops.broadcast_to(core, (*with_size(core.shape, keys, x.shape[keys])[:-1], x.shape[-1]))


def _with_groups(key: Value, shape: Shape, keys: int) -> Shape:
    """`shape`, with the heads split into groups if the keys are repeated for each head of a group."""
    if repeat := source_of(key)[0].producer("broadcast_to"):
        copies = repeat.result.size // repeat.operands[0].size
        for axis, heads in enumerate(shape[:keys]):
            groups = exact_quotient(heads, copies)
            if groups and 1 not in (groups, copies) and key.shape[axis] == heads:
                split = (*shape[:axis], groups, copies, *shape[axis + 1 :])
                if _unrepeated(align_across_reshape(key, shape, split), keys + 1).shape[axis + 1] == 1:
                    return split
    return shape


def _attention(query: Value, key: Value, value: Value, mask: Value | None, scores: Scores, keys: int) -> Value:
    """The fused op, on operands that have its layout. In `scores`, the keys lie along the axis `keys`."""
    depth, scale = query.shape[-1], scores.scale
    if isinstance(depth, int) and math.isclose(scale, depth**-0.5, rel_tol=2 * query.dtype.epsilon):
        scale = depth**-0.5
    if mask is None or mask.dtype is not BOOL:
        operands = filter(None, (query, key, value, mask))
        return computed_as(value.dtype, lambda *operands: ops.attention(*operands, scale=scale), *operands)

    def showing(shown: Value) -> Value:
        return computed_as(value.dtype, lambda q, k, v: ops.attention(q, k, v, shown, scale=scale), query, key, value)

    fill = scores.fill
    require(fill <= max(_HIDING_FILL, query.dtype.limits[0]), f"scores that are filled with {fill} may get weight")
    if fill == -math.inf or (scores.mask and shows_each_row_a_key(scores.mask, keys)):
        return showing(mask)
    # A row that is all `fill` weighs every value alike. It is shown all keys so that it makes no NaN on the way.
    require(at_most(1, value.shape[-2]), "there may be no keys, whose values then have no mean")
    any_shown = ops.reduce_max(mask, -1)
    return ops.where(any_shown, showing(mask | ops.bitwise_not(any_shown)), ops.reduce_mean(value, -2))


def _attend(scores: Scores, value: Value, shape: Shape, keys: int) -> Value:
    """The result of attention, aligned with scores of `shape` whose softmax runs along the axis `keys`."""
    query, key = (scores.a, scores.b) if scores.a.shape[keys] == 1 else (scores.b, scores.a)
    require(query.shape[keys] == 1 and key.shape[keys] == shape[keys], "the softmax does not run along the keys")
    if (split := _with_groups(key, shape, keys)) != shape:
        grouped = _attend(scores.reshaped(shape, split), align_across_reshape(value, shape, split), split, keys + 1)
        return align_across_reshape(grouped, split, shape)
    key, value = _unrepeated(key, keys), _unrepeated(value, keys)
    # Queries that share their keys and values, as the heads of a group do, are rows of one matrix.
    others = [axis for axis in range(len(shape)) if axis != keys]
    sharing = [axis for axis in others if key.shape[axis] == value.shape[axis] == 1]
    rows = [axis for axis in sharing if shape[axis] != 1 or axis == others[-1]]
    batch = [axis for axis in others if axis not in rows]
    order = (*batch, *rows, keys, len(shape))
    # Axes of size 1 beyond the usual two, as groups of one head make, would only raise the rank.
    needless = [axis for axis in batch if shape[axis] == 1][: max(len(batch) - 2, 0)]
    leading = [axis for axis in batch if axis not in needless]

    def as_matrices(x: Value, whole: list[int], columns: Dim) -> Value:
        """`x` with the batch axes and two more. Along the axes `whole`, it no longer broadcasts."""
        x = ops.broadcast_to(x, [shape[axis] if axis in whole else size for axis, size in enumerate(x.shape)])
        return merge_moves(ops.reshape(ops.transpose(x, order), (*permuted(x.shape, leading), -1, columns)))

    query, key, value = (as_matrices(x, batch, x.shape[-1]) for x in (query, key, value))
    if (mask := scores.mask) is not None:
        varies_by_row = any(mask.shape[axis] != 1 for axis in rows)
        mask = as_matrices(mask, [keys, *rows] if varies_by_row else [keys], shape[keys])
    result = _attention(query, key, value, mask, scores, keys)
    aligned = (*with_size(shape, keys, 1), value.shape[-1])
    return ops.transpose(ops.reshape(result, permuted(aligned, order)), inverse_permutation(order))


def _after_softmax(found: Attention) -> tuple[Value | None, list[Op]]:
    """The rows of weights that are set to zero, if any, and the moves that follow, the last first."""
    softmax, hidden = found.softmax, None
    steps = found.steps[found.steps.index(softmax) + 1 :]
    if steps and steps[0].name == "where" and steps[0].operands[1].scalar == 0:
        hidden = ops.to_rank(steps.pop(0).operands[0], softmax.result.rank)
        require(hidden.shape[softmax.attrs["axis"]] == 1, "single weights are set to zero")
    for step in steps:
        require(is_move(step), f"the weights pass through {step.name} after the softmax")
    return hidden, steps[::-1]


def _zeroed(hidden: Value, result: Value, keys: int) -> Value:
    """The aligned `result` with zeros in the `hidden` rows. The select sees its columns where the keys were."""
    by_columns = ops.squeeze(ops.move_axis(result, -1, keys), keys + 1)
    return ops.expand_dims(ops.move_axis(ops.where(hidden, 0, by_columns), keys, -1), keys)


def _needs_transposed_values(found: Attention) -> bool:
    """Whether values that come first in a matmul serve several heads, as in the channels-first form of groups."""
    if found.product.name != "matmul" or not found.is_flipped or found.values.rank < 3:
        return False
    return found.values.shape[-3] == 1 and found.product.result.shape[-3] != 1


def _sums_rows(softmax: Op, moves: list[Op], axes: list[int]) -> bool:
    """Whether, after `moves`, the elements of each row of the softmax are just those that lie along `axes`."""
    rows = numbering_after(moves, number_elements(softmax.result.shape, together=[softmax.attrs["axis"]]))
    by_axis = runs_by_axis(rows, (moves[0] if moves else softmax).result.shape)
    return all((run.stride == 0) == (axis in axes) for axis, runs in enumerate(by_axis) for run in runs)


def _fuse(found: Attention) -> Value:
    found.require_unshared()
    require(not _needs_transposed_values(found), "its heads share their values channels first")
    hidden, moves = _after_softmax(found)
    shape, keys = found.softmax.result.shape, found.softmax.attrs["axis"]

    # The second product as an einsum of the weights and the values.
    weights, values, terms = ops.as_einsum(found.product)
    if found.is_flipped:
        weights, values, terms = values, weights, ops.Equation(terms.b, terms.a, terms.result)
    require(weights.shape == found.weights.shape, "one set of weights serves several sets of values")
    summed = [terms.a.index(letter) for letter in terms.contracted]
    require(_sums_rows(found.softmax, moves, summed), "the product does not run along the softmax's axis")

    columns = "".join(letter for letter in terms.b if letter not in terms.a)
    values = align_with_source(moves, align_operand(values, terms.b, terms.a, columns))
    result = _attend(read_scores(found), values, shape, keys)
    result = align_with_result(moves, result if hidden is None else _zeroed(hidden, result, keys))

    order = "".join(letter for letter in terms.a if letter in terms.result) + columns
    sizes = dict(zip(terms.result, found.product.result.shape))
    return merge_moves(ops.align_axes(ops.reshape(result, [sizes[letter] for letter in order]), order, terms.result))


def _fused_product(op: Op) -> Value | None:
    if any(0 in x.shape for x in (*op.operands, op.result)):
        return None
    reason = None
    for found in attentions_ending_in(op):
        try:
            return _fuse(found)
        except Decline as declined:
            reason = declined
    if reason:
        raise reason
    require(not any(source_of(x)[0].producer("softmax") for x in op.operands), "the scores do not come from a product")
    return None


@rule(on=(ops.reshape, ops.transpose))
def layout_of_result(op: Op) -> Value | None:
    """The layout that the second product had often undoes itself."""
    source, moves = source_of(op.result, casts=False)
    if len(moves) < 2 or not source.producer("attention"):
        return None
    result = merge_moves(op.result)
    return result if len(source_of(result, casts=False)[1]) < len(moves) else None


@define_pass(Promise.REASSOCIATING)
def fuse_attention(context: Context, *, cautious: bool = False) -> None:
    """Fuse scaled dot-product attention in any layout, wherever its scale is, with an additive or a select mask.

    A select mask stays boolean, and a row that it hides whole keeps its result. Heads that share repeated keys and
    values become rows of one query matrix, so the repeat goes.

    With `cautious`, attention stays unfused in a model that was written for a runtime whose fused op is reported to
    fail, as Core ML's is.
    """

    @rule(on=(ops.matmul, ops.einsum))
    def attention(op: Op) -> Value | None:
        fused = _fused_product(op)
        if fused and cautious and not context.module.converted:
            limits = context.limits(op)
            reason = f"{limits.title} can get it wrong, and the model came without it; `attention=true` fuses it"
            require("attention" not in limits.risky_fusions, reason)
        return fused

    inline_helpers(context, "exp", "softmax", "where")
    context.run("fuse-softmax")
    context.run("fuse-masks")
    context.apply(attention, layout_of_result)
