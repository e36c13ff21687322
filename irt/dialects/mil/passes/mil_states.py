from __future__ import annotations

from irt import ops
from irt.analysis import Range
from irt.dialects.mil import form
from irt.ir import F16, Function, StateType, TensorType, Value
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.toolkit.interface import retype_state

_EXACT_IN_FP16 = 2048


def _obstacle(state: Value, held: TensorType, function: Function, context: Context) -> str | None:
    if form.opset(function) < 18:
        return "Core ML has states from iOS 18"
    if not held.is_static:
        return "a state of Core ML has a fixed shape, which --input-shape can give it"
    if any(user.name not in ("read_state", "write_state") for user in state.users):
        return "an op takes the state itself as a value"
    if held.dtype.is_float:
        return None
    written = [user.operands[1] for user in state.users if user.name == "write_state"]
    ranges: list[Range] = [context.ranges[x] for x in written if not held.dtype.is_complex]
    if held.dtype.is_complex or not all(each.within(-_EXACT_IN_FP16, _EXACT_IN_FP16) for each in ranges):
        return "a state of Core ML is fp16, which may not hold its values"
    return None


def _store_in_fp16(state: Value, held: TensorType, context: Context) -> None:
    stored = TensorType(held.shape or (1,), F16)
    retype_state(
        context,
        state,
        stored,
        store=lambda x: ops.reshape(ops.cast(x, F16), stored.shape),
        restore=lambda x: ops.cast(ops.reshape(x, held.shape), held.dtype),
    )


@define_pass(Promise.REASSOCIATING, dialect="mil")
def mil_states(context: Context) -> None:
    """Store each state as Core ML does: in fp16, with at least one axis. Floats that this rounds get a note."""
    for function in context.module.entry_points:
        for name, state in zip(function.input_names, function.inputs):
            if not isinstance(state.type, StateType):
                continue
            held = state.type.tensor
            if held.dtype is F16 and held.shape and held.is_static and form.opset(function) >= 18:
                continue
            if obstacle := _obstacle(state, held, function, context):
                context.refuse(function.op, f"'{name}' is a state of {held}, and {obstacle}")
            elif context.record(function.op, "mil-states"):
                if held.dtype.is_float and not F16.holds(held.dtype):
                    context.note(function.op, f"a state of Core ML is fp16, so '{name}' is rounded between calls")
                _store_in_fp16(state, held, context)
