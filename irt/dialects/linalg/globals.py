"""The globals of util and ml_program: weights if they never change, and otherwise states."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress

from irt import ops
from irt.errors import Decline, require
from irt.ir import (
    BOOL,
    Function,
    Module,
    Op,
    ParameterWeight,
    StateType,
    Symbol,
    TensorType,
    Value,
    Weight,
    attribute_leaves,
    replacement_parts,
    substitute,
)

LOADS = ("util.global.load", "ml_program.global_load", "ml_program.global_load_const")
_STORES = ("util.global.store", "ml_program.global_store")
_VALUE = {"util.global": "initial_value", "ml_program.global": "value"}


def _definition(load: Op) -> Op | None:
    symbol = load.attrs["global"]
    return Function.around(load).module.symbol(symbol.name) if isinstance(symbol, Symbol) else None


def is_immutable(load: Op) -> bool:
    definition = _definition(load)
    return definition is not None and "is_mutable" not in definition.attrs


def loaded_weight(load: Op, leaving: bool = False) -> Value:
    definition = _definition(load)
    if definition is None or "is_mutable" in definition.attrs:
        raise Decline("its global is mutable")
    weight = definition.attrs.get(_VALUE.get(definition.name, ""))
    require(isinstance(weight, Weight), "the file does not hold the value of its global")
    if isinstance(weight, ParameterWeight):
        require(leaving, "its global is a parameter that IREE loads at run time")
        weight = weight.plain
    return ops.constant(weight)


def inline_weights(module: Module) -> None:
    """Make a constant of each load of a weight, parameters included."""
    for load in [op for op in module.body.walk() if op.name in LOADS]:
        with suppress(Decline):
            substitute(load, *replacement_parts(loaded_weight(load, leaving=True)))


def erase_unused_globals(module: Module) -> None:
    private = [op for op in module.body if op.name in _VALUE and op.attrs.get("sym_visibility") == "private"]
    if private:
        leaves = (leaf for op in module.body.walk() for leaf in attribute_leaves(op.attrs))
        used = {leaf.name for leaf in leaves if isinstance(leaf, Symbol)}
        for op in private:
            if op.attrs["sym_name"] not in used:
                op.erase()


def make_states(module: Module) -> None:
    """Make each mutable tensor a state of every entry point, or a constant if nothing is ever stored in it."""
    uses: dict[str, list[Op]] = defaultdict(list)
    for op in module.body.walk():
        for leaf in attribute_leaves(op.attrs):
            if isinstance(leaf, Symbol):
                uses[leaf.name].append(op)
    reached = {op: function for function in module.entry_points for op in function.body.walk(opaque=False)}
    for definition in [op for op in module.body if op.name in _VALUE and "is_mutable" in op.attrs]:
        name, initial = definition.attrs["sym_name"], definition.attrs.get(_VALUE[definition.name])
        accesses = uses[name]
        # An initializer, or an op that takes its address, may put anything there.
        if not all(op in reached and op.name in (*LOADS, *_STORES) for op in accesses):
            continue
        type, *others = {(op.results or op.operands)[0].type for op in accesses} or [None]
        if others or not (isinstance(type, TensorType) and type.is_static and isinstance(initial, Weight | None)):
            continue
        if initial and not any(op.name in _STORES for op in accesses):
            for load in accesses:
                substitute(load, *replacement_parts(ops.constant(_plain(initial))))
        else:
            for function in module.entry_points:
                _make_state(function, name, type, initial, [op for op in accesses if reached[op] == function])
        definition.erase()


def _plain(weight: Weight) -> Weight:
    return weight.plain if isinstance(weight, ParameterWeight) else weight


def _make_state(function: Function, name: str, type: TensorType, initial: Weight | None, accesses: list[Op]) -> None:
    """A state starts as zeros. For any other `initial` value, a second state tells whether the first was written."""
    state = function.add_input(StateType(type), name)
    starts_as_zeros = initial is None or (initial.known and not any(block.any() for block in initial.blocks()))
    written = None if starts_as_zeros else function.add_input(StateType(TensorType((1,), BOOL)), f"{name}_written")
    for op in accesses:
        if op.name in _STORES:
            marks = [ops.write_state(written, ops.constant([True], BOOL))] if written else []
            substitute(op, [], [ops.write_state(state, op.operands[0]), *marks])
        elif written and initial:
            is_written = ops.reshape(ops.read_state(written), ())
            value = ops.where(is_written, ops.read_state(state), ops.constant(_plain(initial)))
            substitute(op, [value], [value.op])
        else:
            substitute(op, *replacement_parts(ops.read_state(state)))
