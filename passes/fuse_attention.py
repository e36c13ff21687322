import math

from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import BOOL, Shape

from ._moves import moved, moved_back, regrouped, shortest, source_of
from ._parameters import is_fixed
from ._precision import computed_as
from ._scores import Scores, aligned_with, read_scores, require_unshared
from .fuse_masks import guarded_softmax, reduced_flags
from .fuse_softmax import softmax
from .inline import inline_helpers

_HIDING_FILL = -1e9
"""Beside any real score, one this low gets a weight of exactly zero. So does the lowest number of a narrow type."""


def _unrepeated(x: Value, axis: int) -> Value:
    """Aligned keys or values before any broadcast, except along the keys and the last axis."""
    if not (repeat := shortest(x).producer("broadcast_to")):
        return x
    core = ops.to_rank(repeat.operands[0], x.rank)
    return ops.broadcast_to(core, (*ops.with_size(core.shape, axis, x.shape[axis])[:-1], x.shape[-1]))


def _with_groups(key: Value, shape: Shape, axis: int) -> Shape:
    """`shape`, with the heads split into groups if the keys are repeated for each head of a group."""
    if repeat := source_of(key)[0].producer("broadcast_to"):
        copies = repeat.result.size // repeat.operands[0].size
        for heads, size in enumerate(shape[:axis]):
            if size > copies > 1 and size % copies == 0 and key.shape[heads] == size:
                split = (*shape[:heads], size // copies, copies, *shape[heads + 1 :])
                if _unrepeated(regrouped(key, shape, split), axis + 1).shape[heads + 1] == 1:
                    return split
    return shape


def _fused(query: Value, key: Value, value: Value, mask: Value | None, scores: Scores) -> Value:
    usual = query.shape[-1] ** -0.5
    scale = usual if math.isclose(scores.scale, usual, rel_tol=2 * query.dtype.epsilon) else scores.scale
    if mask is None or mask.dtype is not BOOL:
        operands = filter(None, (query, key, value, mask))
        return computed_as(value.dtype, lambda *operands: ops.attention(*operands, scale=scale), *operands)

    def where(shown: Value) -> Value:
        return computed_as(value.dtype, lambda q, k, v: ops.attention(q, k, v, shown, scale=scale), query, key, value)

    fill, any_shown = scores.fill, ops.reduce_max(mask, -1)
    require(fill <= max(_HIDING_FILL, query.dtype.limits[0]), f"scores that are filled with {fill} may get weight")
    if fill == -math.inf or (is_fixed(mask) and ops.known_weight(any_shown).array().all()):
        return where(mask)
    # A row that is all `fill` weighs every value alike. It is shown all keys so that it makes no NaN on the way.
    return ops.where(any_shown, where(mask | ops.bitwise_not(any_shown)), ops.reduce_mean(value, -2))


def _attend(scores: Scores, value: Value, shape: Shape, axis: int) -> Value:
    """The result, aligned with scores of `shape` whose keys run along `axis`."""
    query, key = (scores.a, scores.b) if scores.a.shape[axis] == 1 else (scores.b, scores.a)
    require(query.shape[axis] == 1 and key.shape[axis] == shape[axis], "the softmax does not run along the keys")
    if (split := _with_groups(key, shape, axis)) != shape:
        grouped = _attend(scores.reshaped(shape, split), regrouped(value, shape, split), split, axis + 1)
        return regrouped(grouped, split, shape)
    key, value = _unrepeated(key, axis), _unrepeated(value, axis)
    # Queries that share their keys and values, as the heads of a group do, are rows of one matrix.
    others = [each for each in range(len(shape)) if each != axis]
    rows = [i for i in others if key.shape[i] == value.shape[i] == 1 and (shape[i] != 1 or i == others[-1])]
    batch = [each for each in others if each not in rows]
    order = (*batch, *rows, axis, len(shape))

    def arranged(x: Value, whole: list[int], columns: int) -> Value:
        x = ops.broadcast_to(x, [shape[i] if i in whole else size for i, size in enumerate(x.shape)])
        return shortest(ops.reshape(ops.transpose(x, order), (*ops.permuted(x.shape, batch), -1, columns)))

    query, key, value = (arranged(x, batch, x.shape[-1]) for x in (query, key, value))
    if (mask := scores.mask) is not None:
        mask = arranged(mask, [axis, *rows] if any(mask.shape[i] != 1 for i in rows) else [axis], shape[axis])
    result = _fused(query, key, value, mask, scores)
    sizes = (*ops.with_size(shape, axis, 1), value.shape[-1])
    return ops.transpose(ops.reshape(result, ops.permuted(sizes, order)), ops.inverse(order))


def _softmax_behind(x: Value) -> tuple[Op, list[Op], Value | None] | None:
    """The softmax that `x` is a layout of, the moves since, and the rows that are set to zero."""
    source, moves = source_of(x)
    guard = source.producer("where")
    if guard and guard.operands[1].scalar == 0 and (op := guard.operands[2].producer("softmax")):
        hidden = ops.to_rank(guard.operands[0], source.rank)
        require(op.result.type == source.type and hidden.shape[op.attrs["axis"]] == 1, "single weights are set to zero")
        require_unshared(op.result, [guard, *moves])
        return op, moves, hidden
    if not (op := source.producer("softmax")):
        return None
    require_unshared(source, moves)
    return op, moves, None


@rule(on=(ops.matmul, ops.einsum), dynamic=True)
def attention(op: Op) -> Value | None:
    side = next((side for side, x in enumerate(op.operands) if source_of(x)[0].producer("softmax", "where")), None)
    if side is None or not (found := _softmax_behind(op.operands[side])) or not op.operands[side].size * op.result.size:
        return None
    static = all(x.tensor.is_static for x in (*op.operands, found[0].result))
    require(static, "it is fused only with static shapes")
    shared = op.name == "matmul" and side == 1 and op.operands[0].shape[-3:-2] == (1,) != op.result.shape[-3:-2]
    require(not shared, "its heads share their values channels first, and would have to be transposed")
    (weights, moves, hidden), (*operands, terms) = found, ops.as_einsum(op)
    shape, axis, letters, own = weights.result.shape, weights.attrs["axis"], terms[side], terms[1 - side]
    require(operands[side].shape == op.operands[side].shape, "one set of weights serves several sets of values")
    columns = "".join(letter for letter in own if letter not in letters)
    value = moved_back(moves, aligned_with(letters, operands[1 - side], own, columns))
    kept = [1 if letter in terms.contracted else size for letter, size in zip(letters, operands[side].shape)]
    summed = moved_back(moves, Value(value.tensor._replace(shape=tuple(kept)))).shape
    require(summed == ops.with_size(shape, axis, 1), "the product does not run along the softmax's axis")
    result = _attend(read_scores(weights.operands[0]), value, shape, axis)
    if hidden is not None:
        result = ops.where(hidden, 0, ops.reshape(ops.move_axis(result, -1, axis), ops.with_size(shape, axis, -1)))
        result = ops.expand_dims(ops.move_axis(result, axis, -1), axis)
    for move in reversed(moves):
        result = moved(result, move)
    order = "".join(letter for letter in letters if letter in terms.result) + columns
    result = ops.reshape(result, [op.result.shape[terms.result.index(letter)] for letter in order])
    return shortest(ops.aligned(result, order, terms.result))


@rule(on=(ops.reshape, ops.transpose))
def layout_of_result(op: Op) -> Value | None:
    """The layout that the second product had often undoes itself."""
    source, moves = source_of(op.result, casts=False)
    if len(moves) < 2 or not source.producer("attention"):
        return None
    result = shortest(op.result)
    return result if len(source_of(result, casts=False)[1]) < len(moves) else None


@define_pass(Promise.REASSOCIATING)
def fuse_attention(context: Context) -> None:
    """Fuse scaled dot-product attention in any layout, wherever its scale is, with an additive or a select mask.

    A select mask stays boolean, and a row that it hides whole keeps its result. Heads that share repeated keys and
    values become rows of one query matrix, so the repeat goes.
    """
    inline_helpers(context, "exp", "softmax", "where")
    context.apply(softmax, reduced_flags, guarded_softmax)
    context.apply(attention, layout_of_result)
