from irt import Context, Op, Promise, Value, define_pass, ops, require, rule

_MAX_SHARERS = 64


def _bytes_freed(value: Value, op: Op) -> float:
    """The part of a stored weight that folding `op` makes needless: none, unless all its users can be folded."""
    weight = value.weight
    if weight is None or weight.splat is not None or len(value.users) > _MAX_SHARERS:
        return 0
    if not all(ops.is_foldable(user) and user.name != "broadcast_to" for user in value.users):
        return 0
    return weight.type.nbytes * op.result.size / max(sum(user.result.size for user in value.users), 1)


@define_pass(Promise.EXACT)
def fold_constants(context: Context, *, growth: int = 4096) -> None:
    """Compute the ops whose operands are all known, unless that makes the file more than `growth` bytes larger.

    So broadcasts stay broadcasts, a tied weight stays one weight, and a narrow or compressed one stays as it is.
    """

    @rule(on=lambda op: op.traits.vocabulary and op.name not in ("constant", "broadcast_to", "arange"))
    def fold(op: Op) -> Value | None:
        if not ops.is_foldable(op):
            return None
        added = op.result.tensor.nbytes - sum(_bytes_freed(operand, op) for operand in set(op.operands))
        require(added <= growth, f"storing the result of {op.name} would add {added:,.0f} bytes")
        return ops.constant(ops.folded(op))

    context.apply(fold)
