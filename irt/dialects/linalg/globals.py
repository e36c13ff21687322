"""Weights that are held in the immutable globals of util and ml_program."""

from __future__ import annotations

from contextlib import suppress

from irt import ops
from irt.errors import Decline, require
from irt.ir import (
    Function,
    Module,
    Op,
    ParameterWeight,
    Symbol,
    Value,
    Weight,
    attribute_leaves,
    replacement_parts,
    substitute,
)

LOADS = ("util.global.load", "ml_program.global_load", "ml_program.global_load_const")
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
