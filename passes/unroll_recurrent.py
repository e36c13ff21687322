from irt import Context, Op, Promise, Value, define_pass, ops, require, rule
from irt.dialects import opening_for
from irt.shapes import at_most

_MAX_OPS_IN_A_STEP = 64


@define_pass(Promise.REASSOCIATING)
def unroll_recurrent(context: Context, *, max_steps: int = 64) -> None:
    """Write out each step of a recurrent layer of at most `max-steps` steps, as products and activations.

    The Neural Engine has those, but no recurrent layer. Other loops that are as short are unrolled along with it.
    """

    @rule(on=(ops.lstm, ops.gru, ops.rnn))
    def as_loop(op: Op) -> list[Value]:
        steps = op.operands[0].shape[0]
        require(isinstance(steps, int), "its length is known only at run time; --input-shape fixes it")
        require(at_most(steps, max_steps), f"it has more than {max_steps} steps")
        return ops.decompose(op)

    if context.apply(as_loop, opening_for(as_loop)):
        context.run("unroll-loops", max_ops=max_steps * _MAX_OPS_IN_A_STEP)
