"""Taking IREE's calling convention, and the assertions that no other dialect can hold, out of a module."""

from __future__ import annotations

from irt.ir import NAME, Function, Module, Op, OpaqueType, substitute
from irt.rewrite.calls import erase_unused_functions, inline_calls

_PLAIN = {"util.func": "func.func", "util.call": "func.call", "util.return": "func.return"}
_ABI = ("iree.abi.", "iree.reflection", "tied_operands", "inlining_policy")
_FENCE = OpaqueType("!hal.fence")
_SETUP = ("hal.fence.await", "hal.fence.signal", "hal.fence.create", "hal.devices.get", "util.null")


def drop_assertions(module: Module) -> None:
    for op in list(module.body.walk()):
        if op.name == "cf.assert":
            substitute(op, [], [])
        elif op.traits.vocabulary and op.attrs.get("bounds") == "check":
            op.attrs["bounds"] = "assume"


def drop_placement(module: Module) -> None:
    """Forget which of IREE's devices each thing is for."""
    holders: list[Module | Op] = [module, *(function.op for function in module.functions)]
    for holder in holders:
        holder.attrs = {name: item for name, item in holder.attrs.items() if not name.startswith(("stream.", "hal."))}


def drop_calling_convention(module: Module) -> None:
    """Make each function a `func.func` that takes and returns tensors, and waits for nothing."""
    wrapped = {op.attrs["callee"].name for op in module.body.walk() if op.name == "util.call"}
    for function in module.functions:
        if function.name in wrapped and "iree.abi.model" in function.op.attrs:
            function.op.attrs["sym_visibility"] = "private"
    inline_calls(module, lambda call, callee: call.name == "util.call")
    erase_unused_functions(module)
    for function in module.functions:
        _drop_fences(function)
        _take_tensors(function)
        _return_tensors(function)
    for op in module.body.walk():
        if op.name in _PLAIN or op.name == "func.func":
            op.name = _PLAIN.get(op.name, op.name)
            op.attrs = {name: item for name, item in op.attrs.items() if not name.startswith(_ABI)}


def _drop_fences(function: Function) -> None:
    for op in reversed(list(function.body)):
        if op.name == "hal.tensor.barrier":
            substitute(op, op.operands[:-1], [])
        elif op.name == "hal.tensor.import":
            op.set_operands([operand for operand in op.operands if operand.type != _FENCE])
        elif op.name in _SETUP and op.block and not any(result.users for result in op.results):
            substitute(op, [], [])
    kept = [value.type != _FENCE or bool(value.users) for value in function.inputs]
    if not all(kept):
        function.op.attrs["arg_attrs"] = [attrs for attrs, keep in zip(function.input_attrs, kept) if keep]
        function.body.arguments = [value for value, keep in zip(function.inputs, kept) if keep]


def _named(attrs: dict[str, object], boundary: Op) -> dict[str, object]:
    return {NAME: boundary.attrs["name"], **attrs} if "name" in boundary.attrs else attrs


def _take_tensors(function: Function) -> None:
    for position, argument in enumerate(function.inputs):
        imports = [user for user in argument.users if user.name == "hal.tensor.import"]
        sizes = [user for user in argument.users if user.name == "hal.buffer_view.dim"]
        if len({op.result.type for op in imports}) != 1 or len(imports) + len(sizes) != len(argument.users):
            continue
        argument.type = imports[0].result.type
        attrs = list(function.input_attrs)
        attrs[position] = _named(attrs[position], imports[0])
        function.op.attrs["arg_attrs"] = attrs
        for op in sizes:
            axis = Op("arith.constant", (), [op.result.type], {"value": op.attrs["index"]})
            size = Op("tensor.dim", [argument, axis.result], [op.result.type])
            substitute(op, size.results, [size])
        for op in imports:
            substitute(op, [argument], [])


def _return_tensors(function: Function) -> None:
    exports = [value.producer("hal.tensor.export") for value in function.outputs]
    if any(exports):
        named = zip(function.output_attrs, exports)
        function.op.attrs["res_attrs"] = [_named(attrs, op) if op else attrs for attrs, op in named]
        for op in dict.fromkeys(filter(None, exports)):
            substitute(op, op.operands[:1], [])
