from irt import ops
from irt.dialects.stablehlo import DIALECT
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass


@define_pass(Promise.EXACT, dialect="stablehlo")
def stablehlo_reductions(context: Context) -> None:
    """Write reductions ahead of the other ops, so that the reshapes that restore their axes merge with those below."""
    reducing = {ops.argmax, ops.argmin, *ops.REDUCTIONS.values()}
    for op in list(context.module.ops()):
        if op.traits.vocabulary and op.block and op.definition in reducing:
            context.replace(op, DIALECT.builders[op.name](op))
