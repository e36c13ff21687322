import numpy as np

from irt import Context, Function, Op, Promise, UnsupportedError, Value, define_pass
from irt.ir import STATE, Block, StateType


def _make_plain(function: Function, states: list[Value]) -> None:
    names = dict(zip(function.inputs, function.input_names))
    for state in states:
        assert isinstance(state.type, StateType)
        for user in state.users:
            if user.name not in ("read_state", "write_state"):
                raise UnsupportedError(f"{user.name} takes the state '{names[state]}' as a value", user.location)
        position = function.inputs.index(state)
        function.set_input_attrs(position, function.input_attrs[position] | {STATE: True})
        state.type = state.type.tensor
    held = {state: state for state in states}
    _thread(function.body, held, [])
    for state in states:
        name = f"{names[state]}_next"
        while name in (*names.values(), *function.output_names):
            name += "_"
        function.add_output(held[state], name)
        if function.module.dialect == "stablehlo":  # As JAX marks a donated argument, so that XLA updates it in place.
            position = function.inputs.index(state)
            donated = {"tf.aliasing_output": np.int32(len(function.outputs) - 1)}
            function.set_input_attrs(position, function.input_attrs[position] | donated)


def _thread(block: Block, held: dict[Value, Value], returned: list[Value]) -> None:
    """Replace the reads and writes in `block`, where each state starts as `held`, and return those in `returned`."""
    for op in block:
        if op.name == "read_state":
            op.result.replace_uses(held[op.operands[0]])
            op.erase()
        elif op.name == "write_state":
            held[op.operands[0]] = op.operands[1]
            op.erase()
        elif op.regions and op.traits.vocabulary:
            _thread_regions(op, held)
    block.set_results([*block.results, *(held[state] for state in returned)])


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


@define_pass(Promise.EXACT)
def states_to_outputs(context: Context) -> None:
    """Make each state an input, whose final value is a trailing output called `NAME_next`.

    It runs before a module is written in a dialect that has no state.
    """
    for function in context.module.functions:
        states = [value for value in function.inputs if isinstance(value.type, StateType)]
        if states and context.record(function.op, "states-to-outputs"):
            _make_plain(function, states)
