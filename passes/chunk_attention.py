from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.shapes import padded_to
from irt.toolkit import Attention, attention_of_matmuls

_GROUPS, _HEADS, _QUERIES = -4, -3, -2


def _part(x: Value, axis: int, cut: range) -> Value:
    """What broadcasts along the axis is the same for every part."""
    return x if x.rank < -axis or x.shape[axis] == 1 else ops.slice_axis(x, axis, cut.start, cut.stop)


def _one_part(found: Attention, axis: int, cut: range) -> Value:
    (query, key), values = found.scores.operands, found.values
    if axis == _QUERIES:
        query = _part(query, -1 if found.scores.attrs["transpose_a"] else -2, cut)
    else:
        query, key, values = (_part(x, axis, cut) for x in (query, key, values))
    weights = found.weights_from(ops.rebuild(found.scores, query, key), lambda x: _part(x, axis, cut))
    return ops.rebuild(found.product, *((values, weights) if found.is_flipped else (weights, values)))


def _in_parts(found: Attention, axis: int, size: int) -> Value:
    length = int(found.weights.shape[axis])
    parts = [_one_part(found, axis, range(start, min(start + size, length))) for start in range(0, length, size)]
    return ops.concat(*parts, axis=-1 if found.is_flipped and axis == _QUERIES else axis)


@define_pass(Promise.REASSOCIATING)
def chunk_attention(context: Context, *, queries: int = 512, per_head: bool = False) -> None:
    """Compute decomposed attention for at most `queries` queries at a time, and with `per-head` one head at a time.

    Keys and values stay whole. `queries=0` leaves the queries together.
    """

    @rule(on=ops.matmul)
    def chunk(op: Op) -> Value | None:
        if not (found := attention_of_matmuls(op)):
            return None
        shape, keys = (padded_to(x.shape, max(x.rank, 4)) for x in (found.weights, found.scores.operands[1]))
        if per_head and shape[_HEADS] != 1:
            # Heads that share their keys have the axis of their groups before their own.
            return _in_parts(found, _GROUPS if keys[_HEADS] == 1 and shape[_GROUPS] != 1 else _HEADS, 1)
        return _in_parts(found, _QUERIES, queries) if 0 < queries < shape[_QUERIES] else None

    context.apply(chunk)
