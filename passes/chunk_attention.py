from irt import Context, Op, Promise, Value, define_pass, ops, require, rule

_HEADS, _QUERIES = -3, -2
_MAX_STEPS = 8


def _part(x: Value, axis: int, cut: range) -> Value:
    """What broadcasts along the axis is the same for every part."""
    return x if x.rank < -axis or x.shape[axis] == 1 else ops.slice_axis(x, axis, cut.start, cut.stop)


def _chain(x: Value) -> list[Op]:
    """The ops from the product of queries and keys to the weights `x`, last first; none if `x` is not that."""
    chain: list[Op] = []
    while len(chain) < _MAX_STEPS and (op := x.op) and x.only_user:
        chain.append(op)
        if op.name == "matmul":
            return chain if any(each.name == "softmax" for each in chain) else []
        if op.name == "softmax" and op.attrs["axis"] == x.rank - 1:
            x = op.operands[0]
        elif op.traits.elementwise and (whole := [each for each in op.operands if each.shape == x.shape]):
            x = max(
                whole, key=lambda each: bool(each.op and each.only_user and each.dtype.is_float and not each.is_weight)
            )
        else:
            break
    return []


def _in_parts(op: Op, chain: list[Op], axis: int, size: int) -> Value:
    """`op` multiplies the weights by the values, in either order. Each part of its result is computed on its own."""
    flipped = op.operands[1].op is chain[0]
    length, parts = chain[0].result.shape[axis], []
    for start in range(0, length, size):
        cut, done = range(start, min(start + size, length)), {}
        for step in (*reversed(chain), op):
            if step.name == "matmul" and axis == _QUERIES:
                a, b = step.operands
                rows = -1 if step.attrs["transpose_a"] else -2
                operands = [done.get(a, a), done.get(b, b)] if step is op else [_part(a, rows, cut), b]
            else:
                operands = [done.get(x) or _part(x, axis, cut) for x in step.operands]
            done[step.result] = ops.rebuild(step, *operands)
        parts.append(done[op.result])
    return ops.concat(*parts, axis=-1 if flipped and axis == _QUERIES else axis)


@define_pass(Promise.REASSOCIATING)
def chunk_attention(context: Context, *, queries: int = 512, per_head: bool = False) -> None:
    """Compute decomposed attention for at most `queries` queries at a time, and with `per-head` one head at a time.

    Keys and values stay whole. `queries=0` leaves the queries together.
    """

    @rule(on=ops.matmul)
    def chunk(op: Op) -> Value | None:
        (a, b), transposed = op.operands, (op.attrs["transpose_a"], op.attrs["transpose_b"])
        chain = _chain(a) or _chain(b)
        if not chain or a is b:
            return None
        weights = chain[0].result
        require(not transposed[0] if weights is a else transposed[1], "the product does not run over the keys")
        if per_head and weights.rank > 2 and weights.shape[_HEADS] > 1:
            return _in_parts(op, chain, _HEADS, 1)
        return _in_parts(op, chain, _QUERIES, queries) if 0 < queries < weights.shape[_QUERIES] else None

    context.apply(chunk)
