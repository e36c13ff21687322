"""State as plain inputs and outputs, for the dialects that have no state."""

from __future__ import annotations

from irt.errors import UnsupportedError
from irt.ir import NAME, STATE, Block, Function, Module, Op, StateType, Value


def states_to_outputs(module: Module) -> None:
    """Make each state argument a tensor, whose final value is a trailing output called `NAME_next`."""
    for function in module.functions:
        if states := [value for value in function.inputs if isinstance(value.type, StateType)]:
            _convert(function, states)


def _convert(function: Function, states: list[Value]) -> None:
    names = dict(zip(function.inputs, function.input_names))
    marked = zip(function.inputs, function.input_attrs)
    function.op.attrs["arg_attrs"] = [attrs | {STATE: True} if value in states else attrs for value, attrs in marked]
    for state in states:
        assert isinstance(state.type, StateType)
        for user in state.users:
            if user.name not in ("read_state", "write_state"):
                raise UnsupportedError(f"{user.name} takes the state '{names[state]}' as a value", user.location)
        state.type = state.type.tensor
    attrs, taken = list(function.output_attrs), {*names.values(), *function.output_names}
    for state in states:
        name = f"{names[state]}_next"
        while name in taken:
            name += "_"
        taken.add(name)
        attrs.append({NAME: name})
    _thread(function.body, {state: state for state in states}, states)
    function.op.attrs["res_attrs"] = attrs


def _thread(block: Block, held: dict[Value, Value], returned: list[Value]) -> None:
    """Replace the reads and writes in `block`, where each state starts as `held`, and return those in `returned`."""
    for op in block:
        if op.name == "read_state":
            op.result.replace_uses(held[op.operands[0]])
            op.erase()
        elif op.name == "write_state":
            held[op.operands[0]] = op.operands[1]
            op.erase()
        elif op.name in ("while_loop", "case"):
            _thread_regions(op, held)
    assert block.last is not None
    block.last.set_operands([*block.results, *(held[state] for state in returned)])


def _written(block: Block) -> list[Value]:
    return [op.operands[0] for op in block.walk() if op.name == "write_state"]


def _thread_regions(op: Op, held: dict[Value, Value]) -> None:
    written = list(dict.fromkeys(state for region in op.regions for state in _written(region)))
    if op.name == "case":
        for branch in op.regions:
            _thread(branch, dict(held), written)
    else:
        if _written(op.regions[0]):
            raise UnsupportedError("the condition of a loop writes a state", op.location)
        op.set_operands([*op.operands, *(held[state] for state in written)])
        for region, returned in zip(op.regions, ([], written)):
            carried = {state: Value(state.type) for state in written}
            region.arguments += carried.values()
            _thread(region, held | carried, returned)
    for state in written:
        held[state] = Value(state.type, op)
        op.results.append(held[state])
