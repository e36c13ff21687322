from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.errors import require_known
from irt.toolkit import expand_weight


@define_pass(Promise.REASSOCIATING)
def decompose_unsupported(context: Context, *, kinds: tuple[str, ...] = ()) -> None:
    """Spell out each op that the dialect has no form for, so that its parts can fuse with their neighbours.

    With `kinds`, only the ops that it lists are looked at. A compressed weight becomes a dense one, with a note.
    """
    known = [name for name, definition in ops.DEFINITIONS.items() if definition.decomposition]
    require_known("fused op", kinds, known)

    @rule(on=kinds or tuple(known))
    def spell_out(op: Op) -> list[Value] | None:
        if not (reason := context.why_unsupported(op.result, at=op)):
            return None
        if not op.traits.weight:
            return ops.decompose(op)
        dense = expand_weight(op.result)
        context.note(op, f"a compressed weight of {dense.size:,} elements is stored dense: {reason}")
        return [dense]

    if not kinds or any(op.name in kinds for op in context.module.ops()):
        context.apply(spell_out)
