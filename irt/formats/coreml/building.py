"""Makes the graph of a program that was read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from irt.dialects.mil import form, schema
from irt.dialects.mil.names import check_names
from irt.dialects.mil.verifier import verify
from irt.errors import InputError
from irt.formats.coreml import features
from irt.formats.coreml.syntax import STRING_DICT, Body, Func, Literal, Program, Statement, located, spell
from irt.ir import NAME, Block, Function, Location, Module, Op, Type, Value, Weight


def build(program: Program) -> Module:
    with located(program.location):
        module = Module("mil", features.checked(program.described) | _kept(program.attributes), program.location)
    module.notes += program.notes
    for function in program.functions:
        with located(function.location):
            module.add(_function(function))
    verify(module, final_names=True)
    return module


def _function(source: Func) -> Function:
    body = _Builder(source.opset).block(source.body, "func.return", source.location)
    function = Function.create(source.name, body, source.is_public)
    function.op.location = source.location
    function.op.attrs |= {form.OPSET: source.opset, **features.checked(source.described), **_kept(source.attributes)}
    for key, names, values, described in (
        ("arg_attrs", [name for name, _ in source.body.inputs], body.arguments, source.inputs),
        ("res_attrs", source.body.outputs, body.results, source.outputs),
    ):
        checked = {name: features.checked(feature) for name, feature in described.items()}
        fitted = features.fitted(checked, {name: value.type for name, value in zip(names, values)})
        if names:
            function.op.attrs[key] = [{NAME: name, **fitted[name]} for name in names]
    return function


def _kept(attributes: dict[str, Literal]) -> dict[str, Any]:
    """The graph attribute that carries MIL attributes which mean nothing to irt."""
    if not attributes:
        return {}
    check_names(attributes)
    return {form.ATTRIBUTES: {name: _plain(attributes[name]) for name in sorted(attributes)}}


def _plain(literal: Literal) -> Any:
    if isinstance(literal, Weight):
        return literal
    return dict(literal.value) if literal.type == STRING_DICT else [spell(literal.type), literal.value]


class _Builder:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.visible: dict[str, Value] = {}

    def block(self, body: Body, terminator: str, location: Location) -> Block:
        block = Block(type for _, type in body.inputs)
        hidden: dict[str, Value | None] = {}

        def define(names: Iterable[tuple[str, object]], values: list[Value], where: Location) -> None:
            for (name, _), value in zip(names, values):
                if name in hidden:
                    raise InputError(f"'{name}' is defined twice", where)
                hidden[name] = self.visible.get(name)
                self.visible[name], value.name = value, name

        define(body.inputs, block.arguments, location)
        for statement in body.statements:
            try:
                op = block.insert(self.op(statement, block))
            except InputError as error:
                raise InputError(error.cause, error.location or statement.location) from None
            define(statement.results, op.results, statement.location)
        block.insert(Op(terminator, [self.value(name, location) for name in body.outputs], location=location))
        for name, outer in hidden.items():
            if outer is None:
                del self.visible[name]
            else:
                self.visible[name] = outer
        return block

    def value(self, name: str, location: Location) -> Value:
        if name not in self.visible:
            raise InputError(f"'{name}' is not defined", location)
        return self.visible[name]

    def op(self, statement: Statement, block: Block) -> Op:
        type, results, bound, attributes, bodies, name, location = statement
        types = [type for _, type in results]
        if type == "const" and "val" in attributes and not bound and not bodies:
            op = _constant(attributes.pop("val"), types)
        else:
            if type.startswith("constexpr_"):  # Before iOS 18, their arguments are written as attributes.
                while attributes:
                    param, literal = attributes.popitem()
                    bound.setdefault(param, [literal])
            order = schema.params(type, self.opset) or {}
            arguments: dict[str, form.Argument] = {}
            for param in [*filter(bound.__contains__, order), *sorted(bound.keys() - order.keys())]:
                items = bound[param]
                if len(items) == 1 and isinstance(items[0], Weight) and param != "params" and "." not in param:
                    arguments[param] = items[0]
                else:
                    arguments[param] = [self.operand(item, block, location) for item in items]
            op = form.create(type, arguments, types, [self.block(body, "mil.yield", location) for body in bodies])
        if name is not None and (not results or name != results[0][0]):
            op.attrs[form.OP_NAME] = name
        if attributes:
            op.attrs |= _kept(attributes)
        op.location = location
        return op

    def operand(self, item: str | Literal, block: Block, location: Location) -> Value:
        if isinstance(item, str):
            return self.value(item, location)
        constant = block.insert(_constant(item, [item.type]))
        constant.location = location
        return constant.result


def _constant(literal: Literal, types: list[Type]) -> Op:
    if isinstance(literal, Weight):
        return Op("mil.const", (), types, {"val": literal})
    if types != [literal.type]:
        raise InputError(f"the value of the constant is a {spell(literal.type)}, which its result is not")
    return Op(form.COMPOSITE, (), types, {"val": literal.value})
