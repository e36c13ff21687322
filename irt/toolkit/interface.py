"""A model's inputs, outputs and states: their names, and the types in which a target passes what it lacks."""

from __future__ import annotations

from collections.abc import Callable

from irt import ops
from irt.ir import F32, I32, DType, Module, StateType, TensorType, Value, erase_dead
from irt.rewrite.driver import Context
from irt.rewrite.target import Limits


def carrier(dtype: DType, limits: Limits) -> DType:
    """The type that stands for `dtype` within `limits`."""
    if limits.element_types is None or dtype in limits.element_types or dtype.kind == "string":
        return dtype
    if dtype.is_complex:
        return F32.as_complex if F32.as_complex in limits.element_types else dtype
    return F32 if dtype.is_float else I32


def note_passed_as(module: Module, target: str, names: list[str], dtype: DType, passed_as: DType) -> None:
    """Tell the user that the inputs and outputs `names` have another type."""
    listed = ", ".join(f"'{name}'" for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    note = f"a {target} model takes and returns no {dtype}, so it has {passed_as} for {listed}"
    if note not in module.notes:
        module.notes.append(note)


def retype_state(
    context: Context, state: Value, type: TensorType, store: Callable[[Value], Value], restore: Callable[[Value], Value]
) -> None:
    """Make `state` hold a tensor of `type`. `store` makes that of each value written, and `restore` undoes it."""
    state.type = StateType(type)
    for op in list(state.users):
        assert op.block is not None
        if op.name == "read_state":
            context.touch(op.result.users)
            context.retype(op, [restore(ops.read_state(state))])
        else:
            written = op.operands[1]
            stored = store(written)
            op.block.place([stored.op], before=op)
            op.set_operands([state, stored])
            erase_dead([written])
