"""An irt module in dialect form as an MLIR module.

The graph is spelt in MLIR's generic form and parsed, which checks every attribute and works alike in all bindings.
Large weights stay out of that text: each caller puts in the stand-in that suits it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np

from irt.errors import Error
from irt.ir import (
    FUNCTION_OPS,
    NAME,
    UNKNOWN_LOCATION,
    Block,
    Function,
    Location,
    Module,
    Op,
    Type,
    UnknownWeight,
    Value,
    Verbatim,
    Weight,
)
from irt.mlir.attributes import AttributeWriter
from irt.mlir.bindings import Bindings, Handle, bindings_for, diagnosis, new_context, operations
from irt.mlir.elements import ELIDED, is_large, raw_bytes, spell_elements
from irt.mlir.importer import MIL_NAMES, named_values
from irt.mlir.locations import MlirLocation, spell_location
from irt.mlir.syntax import quote, spell_name

StandIn = Callable[[Weight], str | None]
"""Gives the literal that takes the place of a weight, or None to have it spelt out."""


def export_module(module: Module, bindings: Bindings, context: Handle | None = None) -> Handle:
    """A verified module of `bindings`, with locations and all known weights in it."""
    ops = list(module.body.walk())
    held = {
        weight: None
        for op in ops
        if op.name.endswith((".constant", ".const"))
        for weight in op.attrs.values()
        if isinstance(weight, Weight) and is_large(weight) and weight.type.dtype.bits >= 8
    }
    text = GenericText(module, lambda weight: "dense_resource<irt_pending>" if weight in held else None, True)
    exported = text.parse(bindings, context)
    if held:
        for op, operation in zip(ops, operations(exported, bindings)[1:]):
            for name, weight in op.attrs.items():
                if isinstance(weight, Weight) and weight in held:
                    operation.attributes[name] = _dense(weight, bindings, exported.context)
    return exported


def _dense(weight: Weight, ir: Bindings, context: Handle) -> Handle:
    data = np.asarray(raw_bytes(weight.array(), weight.type.dtype))
    return ir.DenseElementsAttr.get(data, type=ir.Type.parse(str(weight.type), context), context=context)


def _stated_names(function: Function) -> dict[str, object]:
    """The attributes that keep the names which inputs have only from their locations."""
    named = zip(function.inputs, function.input_attrs)
    stated = [{NAME: value.name} | attrs if value.name else attrs for value, attrs in named]
    return {"arg_attrs": stated} if any(stated) else {}


class _Spellings(dict[Type, str]):
    def __missing__(self, type: Type) -> str:
        return self.setdefault(type, str(type))


class GenericText:
    """A module in MLIR's generic form, one op a line."""

    def __init__(self, module: Module, stand_in: StandIn, debug_info: bool) -> None:
        self._stand_in, self._debug_info, self._is_mil = stand_in, debug_info, module.dialect == "mil"
        self._attributes = AttributeWriter(self._weight)
        self._types = _Spellings()
        self._values: dict[Value, str] = {}
        self._aliases: dict[Hashable, str] = {}
        self._definitions: list[str] = []
        self._resources: set[str] = set()
        self._lines = ['"builtin.module"() ({ ^bb0:']
        self._origins = [module.location]
        self._ops(module.body)
        self._lines.append(f"}}) {self._attributes.spell(module.attrs)} : () -> (){self._location(module.location)}")
        self.text = "\n".join(self._lines + self._definitions).encode(errors="surrogateescape")

    def parse(self, ir: Bindings | None = None, context: Handle | None = None) -> Handle:
        """The verified module, in the bindings that know its dialects unless `ir` is given."""
        ir = ir or bindings_for(self.text)
        try:
            return ir.Module.parse(self.text, context or new_context(ir))
        except ir.MLIRError as error:
            cause, handle = diagnosis(error)
            place = MlirLocation(handle, "").place
            origin = place if place.file else self._origins[min(place.line, len(self._origins)) - 1]
            raise Error(f"the module is not valid MLIR: {cause}", origin) from None

    def _ops(self, block: Block) -> None:
        values, types, lines, origins = self._values, self._types, self._lines, self._origins
        for op in block:
            attrs = self._attrs(op) if op.regions or self._is_mil else op.attrs
            try:
                operands = ", ".join([values[operand] for operand in op.operands])
            except KeyError:
                raise Error(f"'{op.name}' reads a value that is not defined before it", op.location) from None
            for result in op.results:
                values[result] = f"%{len(values)}"
            line = f'"{op.name}"({operands})'
            if op.results:
                line = f"{','.join([values[result] for result in op.results])} = {line}"
            for index, region in enumerate(op.regions):
                lines.append(f"{line}{', ' if index else '('}{{{self._label(op, region)}")
                origins.append(op.location)
                self._ops(region)
                line = "}"
            lines.append(
                f"{line}{')' if op.regions else ''}{self._attributes.spell(attrs) if attrs else ''}"
                f":({','.join([types[operand.type] for operand in op.operands])})"
                f"->({','.join([types[result.type] for result in op.results])})"
                f"{self._location(op.location) if self._debug_info else ''}"
            )
            origins.append(op.location)

    def _attrs(self, op: Op) -> dict[str, object]:
        attrs = op.attrs
        if op.name in FUNCTION_OPS and (body := op.regions[0]).first:
            inputs, outputs = (
                ",".join([self._types[v.type] for v in values]) for values in (body.arguments, body.results)
            )
            attrs = attrs | {"function_type": Verbatim(f"({inputs}) -> ({outputs})")}
            if not self._debug_info and Function(op).is_public:
                attrs |= _stated_names(Function(op))
        if self._is_mil and any(names := [value.name or "" for value in named_values(op)]):
            attrs = attrs | {MIL_NAMES: names}
        return attrs

    def _label(self, op: Op, block: Block) -> str:
        arguments = []
        for argument in block.arguments:
            self._values[argument] = f"%{len(self._values)}"
            location = self._location(block.argument_locations.get(argument, UNKNOWN_LOCATION), argument.name)
            arguments.append(f"{self._values[argument]}: {self._types[argument.type]}{location}")
        return f"^bb0({', '.join(arguments)}):" if arguments or op.name == "builtin.module" else ""

    def _location(self, location: Location, name: str | None = None) -> str:
        if not self._debug_info:
            return ""
        if name and not (isinstance(location, MlirLocation) and location.name == name):
            return f" loc({quote(name)})"
        key = location.handle if isinstance(location, MlirLocation) else location
        if key not in self._aliases:
            self._definitions.append(f"#loc{len(self._aliases)} = {spell_location(location)}")
            self._aliases[key] = f" loc(#loc{len(self._aliases)})"
        return self._aliases[key]

    def _weight(self, weight: Weight) -> str:
        if literal := self._stand_in(weight):
            return literal
        if weight.known:
            return spell_elements(weight)
        # A name says that two weights are the same, so only one may have it.
        if not isinstance(weight, UnknownWeight) or weight.name.startswith(ELIDED) or weight.name in self._resources:
            return f"dense_resource<{ELIDED}>"
        self._resources.add(weight.name)
        return f"dense_resource<{spell_name(weight.name)}>"
