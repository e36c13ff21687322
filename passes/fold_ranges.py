from irt import Context, Op, Promise, Value, define_pass, ops, rule


@rule(on=lambda op: op.traits.elementwise or op.traits.reduction)
def only_one_value(op: Op, context: Context) -> Value | None:
    # A float's range does not tell the sign of a zero.
    if op.result.dtype.is_float:
        return None
    low, high = context.ranges[op.result]
    return ops.full(op.result.shape, low, op.result.dtype) if low == high else None


@rule(on=(ops.maximum, ops.minimum))
def idle_limit(op: Op, context: Context) -> Value | None:
    if not op.result.dtype.is_integer:
        return None
    for x, limit in (op.operands, op.operands[::-1]):
        lesser, greater = (limit, x) if op.name == "maximum" else (x, limit)
        if x.type == op.result.type and context.ranges[lesser].high <= context.ranges[greater].low:
            return x
    return None


@rule(on=ops.cast)
def idle_cast(op: Op, context: Context) -> Value | None:
    """An integer that passes through a type that holds its whole range comes out as it went in."""
    if not (inner := op.operands[0].producer("cast")) or not (x := inner.operands[0]).dtype.is_integer:
        return None
    found = context.ranges[x]
    return ops.cast(x, op.result.dtype) if found.fits(inner.result.dtype) and found.fits(op.result.dtype) else None


@rule(on=ops.where)
def decided_choice(op: Op, context: Context) -> Value | None:
    low, high = context.ranges[op.operands[0]]
    chosen = op.operands[1 if low else 2]
    return chosen if low == high and chosen.type == op.result.type else None


@define_pass(Promise.EXACT)
def fold_ranges(context: Context) -> None:
    """Drop the comparisons, clamps, wraps and casts that the range of their operands makes idle.

    Ranges come from constants, from types and from `--assume-range`.
    """
    context.apply(only_one_value, idle_limit, idle_cast, decided_choice)
