"""What it takes for a module to leave MIL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from irt.dialects.mil import (  # noqa: F401 (each fills the table)
    expand_blocks,
    expand_recurrent,
    expand_resizing,
    expand_suppression,
    expand_weights,
    views,
)
from irt.dialects.mil.expand_lists import retype_lists
from irt.dialects.mil.view_binding import EXPANSIONS
from irt.dialects.viewing import view
from irt.ir import NAME, Function, Module, StateType, Value, erase_dead

__all__ = ["EXPANSIONS", "NEXT_STATE", "leave"]

NEXT_STATE = "{}_next"
"""The name of the output that holds a state's new value."""


def leave(module: Module) -> None:
    """Turn lists and states into tensors, and drop the attributes that only Core ML reads."""
    for function in module.functions:
        retype_lists(function)
    view(module, expand=True)  # What an op means depends on the opset, which is dropped below.
    module.attrs = _without_mil(module.attrs)
    for function in module.functions:
        for op in function.body.walk():
            if op.name == "mil.make_list" and not op.result.users:
                op.erase()
                erase_dead(op.operands)
        function.name_inputs(function.input_names)
        for state in function.inputs:
            _thread_state(function, state)
        function.op.attrs = _without_mil(function.op.attrs)
        function.op.attrs["arg_attrs"] = list(map(_without_mil, function.input_attrs))
        function.op.attrs["res_attrs"] = list(map(_without_mil, function.output_attrs))


def _without_mil(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attrs.items() if not name.startswith("mil.")}


def _thread_state(function: Function, state: Value) -> None:
    """Make a state an input, and its last value one more output. One that is written inside control flow stays."""
    if not isinstance(state.type, StateType):
        return
    uses = [op for op in function.body.walk() if op in state.users]
    if not all(op.name == "read_state" or (op.name == "write_state" and op.block is function.body) for op in uses):
        return
    state.type, current = state.type.tensor, state
    for op in uses:
        if op.name == "write_state":
            current = op.operands[1]
            op.erase()
        else:
            op.result.replace_uses(current)
            op.erase()
    name = NEXT_STATE.format(function.input_names[function.inputs.index(state)])
    while name in function.output_names:
        name += "_"
    function.op.attrs["res_attrs"] = [*function.output_attrs, {NAME: name}]
    assert function.body.last is not None
    function.body.last.set_operands([*function.outputs, current])
