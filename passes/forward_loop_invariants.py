from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.ir import Block


def _reading_outside(region: Block, loop: Op, carried: list[int]) -> Block:
    """A copy of `region` that takes only the arguments at `carried`, and reads the loop's operands for the others."""
    copy = Block(region.arguments[position].type for position in carried)
    mapping = dict(zip(region.arguments, loop.operands))
    mapping |= {region.arguments[position]: argument for position, argument in zip(carried, copy.arguments)}
    for op in region:
        copy.insert(op.clone(mapping))
    return copy


@rule(on=ops.while_loop)
def invariant_operands(op: Op) -> list[Op | Value] | None:
    carried = [position for position in range(len(op.operands)) if not ops.is_invariant(op, position)]
    if len(carried) in (0, len(op.operands)):  # A loop in which nothing changes ends at once, or never.
        return None
    condition, body = (_reading_outside(region, op, carried) for region in op.regions)
    body.set_results([body.results[position] for position in carried])
    state, types = [op.operands[i] for i in carried], [op.results[i].type for i in carried]
    results = dict(zip(carried, Op(op.name, state, types, {}, [condition, body], traits=op.traits).results))
    return [results.get(position, first) for position, first in enumerate(op.operands)]


@define_pass(Promise.EXACT)
def forward_loop_invariants(context: Context) -> None:
    """Let a loop's body read the operands that never change straight from outside, and no longer carry them.

    JAX passes weights into a loop as such operands. Afterwards they are constants there too, so passes can fold them.
    """
    if context.apply(invariant_operands):
        context.touch(
            op for op in context.module.ops() if any(x.op and x.op.block is not op.block for x in op.operands)
        )
