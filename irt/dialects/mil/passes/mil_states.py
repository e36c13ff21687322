from __future__ import annotations

from irt import ops
from irt.dialects.mil import form
from irt.ir import F16, I32, Function, StateType, TensorType, Value
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.toolkit.interface import retype_state


def _obstacle(state: Value, held: TensorType, function: Function) -> str | None:
    if form.opset(function) < 18:
        return "Core ML has states from iOS 18"
    if not held.is_static:
        return "a state of Core ML has a fixed shape, which --input-shape can give it"
    if any(user.name not in ("read_state", "write_state") for user in state.users):
        return "an op takes the state itself as a value"
    # Wide unsigned integers are bits, such as a generator's key, and use the whole of their range.
    if held.dtype.is_complex or (held.dtype.kind == "uint" and held.dtype.bits > 16):
        return "a state of Core ML is fp16, which cannot hold its values"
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


def _store_as_digits(state: Value, held: TensorType, context: Context) -> None:
    """Along a new last axis. Zeros still stand for 0."""
    base = form.STATE_BASE

    def store(x: Value) -> Value:
        x = ops.reshape(ops.cast(x, I32), (*held.shape, 1))
        high = ops.floor_divide(x, base)
        return ops.cast(ops.concat(high, x - high * base, axis=-1), F16)

    def restore(digits: Value) -> Value:
        digits = ops.cast(ops.clip(digits, -base, base), I32)  # The clip lets range analysis see that the sum fits.
        high, low = (ops.slice_axis(digits, -1, place, place + 1) for place in (0, 1))
        return ops.cast(ops.reshape(high * base + low, held.shape), held.dtype)

    retype_state(context, state, TensorType((*held.shape, 2), F16), store, restore)


@define_pass(Promise.REASSOCIATING, dialect="mil")
def mil_states(context: Context) -> None:
    """Store each state as Core ML does: in fp16, with at least one axis. Floats that this rounds get a note.

    Integers that fp16 may not hold, as a counter's, are stored as two digits of base 2,048, along a new last axis.
    """
    for function in context.module.entry_points:
        for name, state in zip(function.input_names, function.inputs):
            if not isinstance(state.type, StateType):
                continue
            held = state.type.tensor
            if held.dtype is F16 and held.shape and held.is_static and form.opset(function) >= 18:
                continue
            if obstacle := _obstacle(state, held, function):
                context.refuse(function.op, f"'{name}' is a state of {held}, and {obstacle}")
            elif not context.record(function.op, "mil-states"):
                continue
            elif held.dtype.is_integer and not F16.holds(held.dtype):
                digits = f"two digits of base {form.STATE_BASE:,}, which is exact within ±{form.STATE_BASE**2:,}"
                context.note(function.op, f"a state of Core ML is fp16, so '{name}' holds each integer as {digits}")
                _store_as_digits(state, held, context)
            else:
                if not F16.holds(held.dtype):
                    context.note(function.op, f"a state of Core ML is fp16, so '{name}' is rounded between calls")
                _store_in_fp16(state, held, context)
