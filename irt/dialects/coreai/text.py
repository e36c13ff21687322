"""A module as the text that Apple's compiler parses.

irt holds `coreai.*` ops in plain functions with its own types, so that any MLIR tool can show them. Apple's text has
graphs for functions, signed integers, and handles for states.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from irt.errors import UnsupportedError
from irt.ir import STATE, Function, Module, Op, OpaqueType, TensorType, Type, Value, Verbatim, Weight
from irt.mlir.elements import spell_elements
from irt.mlir.exporter import GenericText
from irt.mlir.syntax import quote, spell_name

COMPOSITE = "coreai.composite"
"""The attribute of a function that is a composite: its `name` and its `attrs`."""

_TOKEN, _UNIT = OpaqueType("!coreai.token"), Verbatim("unit")


def spell_type(type: Type) -> str:
    if not isinstance(type, TensorType) or type.dtype.kind != "int":
        return str(type)
    return str(type).replace("i", "si")


def state_positions(function: Function) -> list[int]:
    """The inputs that are states. The last outputs are their next values, in the same order."""
    return [position for position, attrs in enumerate(function.input_attrs) if STATE in attrs]


def spell(module: Module, resource_of: Callable[[Op], str | None]) -> bytes:
    """`resource_of` gives the name of the resource that holds the elements of a constant, unless they are spelt out."""
    graphs = Module(module.dialect, location=module.location)
    for function in module.functions:
        graphs.add(copy := Function(function.op.clone({})))
        for old, op in zip(function.body.walk(), copy.body.walk()):
            if op.name == "coreai.constant":
                weight: Weight = op.attrs["value"]
                elements = f"dense_resource<{name}>" if (name := resource_of(old)) else spell_elements(weight)
                op.attrs["value"] = Verbatim(f"{elements} : {spell_type(weight.type)}")
            elif op.name == "coreai.invoke":
                op.attrs["callee"] = Verbatim(
                    f"#param.constant<@{spell_name(op.attrs['callee'].name)}> : !param.symbol"
                )
        _make_graph(copy)
    return GenericText(graphs, lambda weight: None, debug_info=False).text


def _make_graph(function: Function) -> None:
    for name, x in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
        if not isinstance(x.type, TensorType):
            raise UnsupportedError(f"'{name}' is a {x.type}, and Core AI has no such type", function.op.location)
    inputs: list[dict[str, Any]] = [{"coreai.name": name} for name in function.input_names]
    outputs, states = function.output_names, state_positions(function)
    for at, position in enumerate(states, len(outputs) - len(states)):
        outputs[at] = inputs[position]["MutableBuffers.buffer_mutation"] = function.input_names[position]
        _pass_by_handle(function, position, at)
    for names in (function.input_names, outputs):
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise UnsupportedError(
                    f"Core AI needs distinct names, and '{name}' is used twice", function.op.location
                )
    for op in function.op.walk():
        for x in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
            x.type = OpaqueType(spell_type(x.type))
    takes, gives = (", ".join(str(x.type) for x in values) for values in (function.inputs, function.outputs))
    attrs = {
        "sym_name": function.name,
        "function_type": Verbatim(f"({takes}) -> ({gives})"),
        "param_decls": Verbatim("#param.decl.array<[]>"),
        "arg_attrs": inputs,
        "res_attrs": [{"coreai.name": name} for name in outputs],
    }
    if composite := function.op.attrs.get(COMPOSITE):
        attrs |= {"priv": _UNIT, "no_inline": _UNIT, "composite_decl": _declaration(function, **composite)}
    function.op.name, function.op.attrs, function.body.terminator.name = "coreai.graph", attrs, "coreai.output"


def _pass_by_handle(function: Function, position: int, output: int) -> None:
    """Read a state first and write it last. In its place among the outputs stands the token that orders the two."""
    body, state = function.body, function.inputs[position]
    function.inputs[position] = handle = Value(OpaqueType(f"!coreai.handle<{spell_type(state.type)}>"))
    start = body.insert(Op("coreai.create_token", (), [_TOKEN]), before=body.first)
    held, token = body.insert(
        Op("coreai.read_handle", [handle, start.result], [state.type, _TOKEN]), start.next
    ).results
    state.replace_uses(held)
    results = list(body.results)
    is_written = results[output] is not held
    results[output] = (
        Op("coreai.write_handle", [handle, results[output], token], [_TOKEN]).result if is_written else token
    )
    body.set_results(results)


def _declaration(function: Function, name: str, attrs: dict[str, Any]) -> Verbatim:
    spelt = ", ".join(f"{key} = {_spell_attribute(item)}" for key, item in (attrs | {"version": 1}).items())
    names = f'input_names = [{", ".join(map(quote, function.input_names))}], output_names = ["output"]'
    return Verbatim(f"#coreai.composite_declaration<{quote(name)} = {{{names}, op_attrs = {{{spelt}}}}}>")


def _spell_attribute(item: Any) -> str:
    if isinstance(item, list):
        return f"[{', '.join(map(_spell_attribute, item))}]"
    if isinstance(item, bool):
        return str(item).lower()
    return f"{item} : si64" if isinstance(item, int) else f"{item:.9e} : f32"
