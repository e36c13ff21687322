"""Fixing a model's inputs and weights before any pass runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irt.dialects import DIALECTS
from irt.errors import Error, InputError, UsageError
from irt.inputs.matching import Arrays, find_inputs, fit_weight, held_tensor, name_list, named_weights
from irt.inputs.random_weights import fill_unknown_weights, replace_unknown_weights
from irt.inputs.shapes import Shapes, fix_shapes, give_shapes, spread_shapes
from irt.ir import (
    Array,
    Function,
    Module,
    ParameterWeight,
    TensorType,
    UnknownWeight,
    Value,
    Weight,
    attribute_leaves,
)


def specialise(
    module: Module,
    *,
    entry: str | None = None,
    weights: Arrays | None = None,
    keep_inputs: Sequence[str] = (),
    random_weights: int | None = None,
    input_shapes: Mapping[str, Shapes] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> None:
    """Change the entry point of a freshly loaded module in place.

    `entry` chooses another function. `weights` gives values to the inputs and unknown weights that it names, but
    for `keep_inputs`, and `input_names` then names the inputs that remain. `input_shapes` narrows flexible inputs,
    which views the module. `random_weights` is a seed from which the weights that are still unknown are filled.
    """
    if entry:
        module.entry = module.function(entry).name
    if weights is not None:
        _bind(module, named_weights(_flattened(weights, module.main.input_names)), keep_inputs)
    if input_names:
        module.main.name_inputs(_one_each(input_names, module.main.inputs, "input"))
    if output_names:
        module.main.name_outputs(_one_each(output_names, module.main.outputs, "output"))
    if random_weights is not None:
        fill_unknown_weights(module, random_weights)
    if input_shapes:
        give_shapes(module.main, input_shapes)


def with_shapes_of(module: Module, arrays: Mapping[str, Array]) -> Module:
    """`module`, or a copy of it whose flexible inputs have the shapes of these matched arrays."""
    types = {name: held_tensor(value, name) for name, value in zip(module.main.input_names, module.main.inputs)}
    if shapes := {name: arrays[name].shape for name, type in types.items() if not type.is_static}:
        module = module.copy()
        try:
            fix_shapes(module.main, shapes)
        except UsageError as error:
            raise InputError(error.cause) from None
    return module


def with_tensor_interface(module: Module) -> Module:
    """`module`, or a copy of it that takes and gives tensors where it has a calling convention, as IREE's dumps do."""
    if all(isinstance(value.type, TensorType) for value in (*module.main.inputs, *module.main.outputs)):
        return module
    return DIALECTS[module.dialect].with_tensor_interface(module)


def require_known_weights(module: Module, parameters: bool = True) -> None:
    """Raise the error of the first unknown weight. Without `parameters`, those that IREE loads later may be unknown."""
    for op in module.body.walk():
        for item in attribute_leaves(op.attrs):
            if isinstance(item, UnknownWeight) and (parameters or not isinstance(item, ParameterWeight)):
                try:
                    item.array()
                except Error as error:
                    error.location = op.location
                    raise


def _one_each(names: Sequence[str], values: Sequence[Value], kind: str) -> Sequence[str]:
    if len(names) != len(values) or len(set(names)) != len(names) or not all(names):
        raise UsageError(
            f"the model has {len(values)} {kind}s, and each needs a name of its own; got {', '.join(names)}"
        )
    return names


def _flattened(weights: Arrays, input_names: Sequence[str]) -> Arrays:
    """`weights` with each tree replaced by its leaves, which are named as JAX names them: `params['dense'][0]`.

    `weights` may also be the tree of one argument, if its keys tell which.
    """

    def begins_a_name(prefix: str) -> bool:
        return any(name.startswith(prefix) for name in input_names)

    def leaves(path: str, tree: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(tree, Mapping | list | tuple) or not begins_a_name(f"{path}["):
            yield path, tree
            return
        for key, branch in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from leaves(f"{path}[{key!r}]", branch)

    if not isinstance(weights, Mapping):
        return weights
    arguments = {name.partition("[")[0] for name in input_names}
    owners = [argument for argument in arguments if all(begins_a_name(f"{argument}[{key!r}]") for key in weights)]
    if len(owners) == 1 and arguments.isdisjoint(weights):
        weights = {owners[0]: weights}
    return {path: leaf for name, tree in weights.items() for path, leaf in leaves(name, tree)}


def _bind(module: Module, weights: Mapping[str, Weight], keep_inputs: Sequence[str]) -> None:
    found = find_inputs(module.main, weights)
    used = set(found.values())

    def given(weight: UnknownWeight) -> Weight:
        if weight.name not in weights:
            return weight
        used.add(weight.name)
        return fit_weight(weights[weight.name], weight.type, weight.name)

    replace_unknown_weights(module, given)
    if not used:
        raise InputError(
            f"the weights name no input of the model: they are {name_list(weights)}, and the inputs are "
            f"{name_list(module.main.input_names)}. Call each as its input is called, or arg0, arg1, ..."
        )
    if unused := [name for name in weights if name not in used]:
        module.notes.append(f"these weights name nothing in the model, and are left out: {name_list(unused)}")
    for name in keep_inputs:
        found.pop(module.main.input_index(name), None)
    if found and len(found) == len(names := module.main.input_names):
        module.notes.append(
            f"the weights name every input, so the model is left with none; --keep-inputs {names[-1]} keeps the last"
        )
    if found:
        _make_constant(module.main, found, weights)


def _make_constant(function: Function, found: Mapping[int, str], weights: Mapping[str, Weight]) -> None:
    names, body = function.input_names, function.body
    dialect = DIALECTS[function.module.dialect]
    first, fixes_shape = body.first, False
    for position, key in found.items():
        argument, name = function.inputs[position], names[position]
        if not isinstance(argument.type, TensorType):
            raise InputError(f"the input '{name}' is a {argument.type}, which cannot become a constant")
        weight = fit_weight(weights[key], argument.type, name)
        fixes_shape |= weight.type != argument.type
        constant = body.insert(dialect.constant(weight), before=first)
        constant.location = body.argument_locations.pop(argument, function.op.location)
        constant.result.name = argument.name
        argument.replace_uses(constant.result)
    kept = [position for position in range(len(names)) if position not in found]
    attrs = function.input_attrs
    body.arguments = [body.arguments[position] for position in kept]
    function.op.attrs["arg_attrs"] = [attrs[position] for position in kept]
    if function.input_names != (old_names := [names[position] for position in kept]):
        function.name_inputs(old_names)
    if fixes_shape:
        spread_shapes(function.module)
