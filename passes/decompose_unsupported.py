from irt import Context, Op, Promise, Value, define_pass, ops, rule


@rule(on=lambda op: op.traits.vocabulary and ops.DEFINITIONS[op.name].decomposition)
def spell_out(op: Op, context: Context) -> list[Value] | None:
    return ops.decompose(op) if context.why_unsupported(op.result, at=op) else None


@define_pass(Promise.REASSOCIATING)
def decompose_unsupported(context: Context) -> None:
    """Spell out each op that the dialect has no form for, so that its parts can fuse with their neighbours."""
    context.apply(spell_out)
