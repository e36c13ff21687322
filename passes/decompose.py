from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.errors import require_known


@define_pass(Promise.REASSOCIATING)
def decompose(context: Context, *, kinds: tuple[str, ...]) -> None:
    """Spell out the fused ops that `kinds` lists, such as `attention` or `einsum`, in simpler ones."""
    known = [name for name, definition in ops.DEFINITIONS.items() if definition.decomposition]
    require_known("fused op", kinds, known)

    @rule(on=kinds)
    def spell_out(op: Op) -> list[Value]:
        return ops.decompose(op)

    context.apply(spell_out)
