import functools

from irt import Context, Module, Op, Promise, Value, define_pass, ops, require, rule
from irt.analysis import is_permutable
from irt.shapes import Ints, Shape, estimate, exact_quotient, inverse_permutation, is_swap, padded_to
from irt.toolkit import attention_of_matmuls, choose_layouts, is_compressed, reshape_weight, transpose_weight

_MAX_WIDENING = 12
"""A layer that widens more, as a language model's head does, ends a region: its result costs too much to transpose."""


def _swapped(x: Value) -> Value:
    return ops.move_axis(x, -1, -2)


def _with_batch(perm: Ints) -> Ints:
    return (0, *(axis + 1 for axis in perm)) if len(perm) == 3 else perm


def _from_channels_first(perm: Ints) -> bool:
    """Whether heads laid out by `perm` are a reshape of channels-first tokens, at most with a matmul's flag."""
    return perm in ((0, 2, 1, 3), (0, 2, 3, 1))


def _heads_behind(rows: Value) -> Value | None:
    """The queries of each head, with their scale, if `rows` has several heads in one matrix."""
    scales = []
    while (scaling := rows.producer("multiply")) and (scale := scaling.operands[1].scalar) is not None:
        scales.append(scale)
        rows = scaling.operands[0]
    if not (fold := rows.producer("reshape")) or rows.rank != 4 or fold.operands[0].rank > 4:
        return None
    heads = ops.to_rank(fold.operands[0], 4)
    (batch, groups, _, size), (_, count, tokens, _) = rows.shape, heads.shape
    is_folded = heads.shape == (batch, count, tokens, size) and exact_quotient(count, groups) not in (None, 1)
    return functools.reduce(ops.multiply, reversed(scales), heads) if is_folded and tokens != 1 else None


@rule(on=ops.matmul)
def unfold_groups(op: Op) -> Value | None:
    """Heads that share their keys cannot be rows of one matrix when channels come first, so the keys broadcast."""
    found = attention_of_matmuls(op)
    if not found or found.is_flipped or found.scores.attrs["transpose_a"]:
        return None
    (rows, key), value = found.scores.operands, op.operands[1]
    if not (query := _heads_behind(rows)) or any(x.shape[:-2] != rows.shape[:2] for x in (key, value)):
        return None
    (batch, heads, tokens, size), groups = query.shape, rows.shape[1]

    def grouped(x: Value, shape: Shape) -> Value:
        """`x` as `shape`, with one more axis for the heads of a group, and none for a batch of 1."""
        split = (*shape[:2], -1, *shape[2:])
        return ops.reshape(x, split[1:] if batch == 1 else split)

    def grouped_term(x: Value) -> Value:
        *outer, queries, keys = padded_to(x.shape, 4)
        return grouped(x, (*outer, 1 if queries == 1 else tokens, keys)) if x.rank else x

    key = _swapped(key) if found.scores.attrs["transpose_b"] else key
    value = value if op.attrs["transpose_b"] else _swapped(value)
    query = grouped(_swapped(query), (batch, groups, size, tokens))
    weights = found.weights_from(ops.matmul(query, grouped(key, key.shape), transpose_a=True), grouped_term)
    result = ops.matmul(grouped(value, value.shape), weights, transpose_b=True)
    return ops.reshape(_swapped(ops.reshape(result, (batch, heads, -1, tokens))), op.result.shape)


@rule(on=ops.transpose)
def split_heads(op: Op) -> Value | None:
    """Transpose before the heads are split, so that the transpose is one that a region of layers can take away."""
    split, perm = op.operands[0].producer("reshape"), _with_batch(op.attrs["perm"])
    if not (split and split.result.only_user and _from_channels_first(perm)):
        return None
    (x,), (batch, tokens, heads, size) = split.operands, padded_to(split.result.shape, 4)
    if x.shape != (batch, tokens, heads * size):
        return None
    channels_first = ops.reshape(_swapped(x), (batch, heads, size, tokens)[-op.result.rank :])
    return _swapped(channels_first) if perm[-1] == 3 else channels_first


@rule(on=ops.reshape)
def join_heads(op: Op) -> Value | None:
    """The same for the way back."""
    move = op.operands[0].producer("transpose")
    if not (move and move.result.only_user and _from_channels_first(inverse_permutation(move.attrs["perm"]))):
        return None
    (x,), (batch, tokens, heads, size) = move.operands, move.result.shape
    if op.result.shape != (batch, tokens, heads * size):
        return None
    channels_first = _swapped(x) if move.attrs["perm"][-1] == 3 else x
    return _swapped(ops.reshape(channels_first, (batch, heads * size, tokens)))


@rule(on=ops.reshape)
def swap_after_reshape(op: Op) -> Value | None:
    """A reshape of the leading axes, as a single head has, would keep a transpose from becoming a matmul's flag."""
    move, shape = op.operands[0].producer("transpose"), op.result.shape
    if not (move and is_swap(move.attrs["perm"]) and move.result.shape[-2:] == shape[-2:]):
        return None
    return _swapped(ops.reshape(move.operands[0], (*shape[:-2], shape[-1], shape[-2])))


def _reads_channels_first(op: Op) -> bool:
    return op.name == "matmul" and op.attrs["transpose_a"] and op.result.rank == 3 and op.operands[1].is_weight


@rule(on=ops.matmul)
def transposed_layer(op: Op) -> Value | None:
    """A layer that has taken the transpose of its input as a flag gives it back, for a region to take away."""
    x, weight = op.operands
    if not _reads_channels_first(op) or weight.rank != 2:
        return None
    if not op.attrs["transpose_b"]:
        require(weight.only_user, "its weight would be stored again")
        weight = transpose_weight(weight, (1, 0))
    return ops.linear(_swapped(x), weight)


def _is_permutable(op: Op) -> bool:
    if op.name != "linear":
        return is_permutable(op)
    weight = op.operands[1]
    # A shared weight could not take a kernel's shape without being stored again.
    is_own = weight.is_weight and all(user.name == "linear" for user in weight.users)
    return is_own and op.result.rank in (3, 4) and weight.shape[0] <= _MAX_WIDENING * weight.shape[1]


def _in_layout(op: Op, perm: Ints) -> list[Value]:
    if op.name != "linear":
        return ops.transposed(op, perm)
    x, weight, *bias = op.operands
    x = ops.transpose(x, perm)
    if perm[-1] == x.rank - 1:
        return [ops.linear(x, weight, *bias)]
    require(perm[1] == x.rank - 1, "a convolution needs its channels on axis 1")
    reshape = reshape_weight if is_compressed(weight) else ops.reshape
    return [ops.conv(x, reshape(weight, (*weight.shape, *[1] * (x.rank - 2))), *bias)]


def _through_heads(context: Context) -> None:
    context.apply(transposed_layer, unfold_groups)
    context.apply(split_heads, join_heads)
    choose_layouts(context)
    choose_layouts(context, _is_permutable, _in_layout)
    context.apply(swap_after_reshape)
    context.run("sink-transposes")


def _hides_a_region(op: Op) -> bool:
    return _from_channels_first(_with_batch(op.attrs["perm"])) if op.name == "transpose" else _reads_channels_first(op)


def _elements_transposed(module: Module) -> int:
    return sum(estimate(op.result.size) for op in module.ops() if op.name == "transpose")


@define_pass(Promise.REASSOCIATING)
def linear_to_conv(context: Context) -> None:
    """Run regions of linear layers channels first, as 1x1 convolutions with norms along the channels.

    A region changes as a whole, and only if fewer elements are then transposed. In that layout attention's heads are a
    mere reshape away. A compressed weight stays compressed.
    """
    choose_layouts(context, _is_permutable, _in_layout)
    if not any(map(_hides_a_region, context.module.ops())):
        return
    if _elements_transposed(context.trial(_through_heads)) < _elements_transposed(context.module):
        _through_heads(context)
    else:
        context.remark(context.module.main.op, "with channels first throughout, no fewer elements would be transposed")
