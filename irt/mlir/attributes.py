"""MLIR's attributes as the Python values of `irt.ir.attributes`, and back."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from irt.errors import InputError
from irt.ir import (
    DTYPES,
    ArrayWeight,
    ParameterWeight,
    Symbol,
    TensorType,
    Type,
    TypedNumber,
    UnknownWeight,
    Verbatim,
    Weight,
)
from irt.mlir.bindings import Bindings, Handle
from irt.mlir.elements import ELIDED, read_elements, read_raw
from irt.mlir.syntax import STRING, dictionary_entries, quote, read_name, read_type, spell_name

Restore = Callable[[Weight], Weight]
"""Gives the weight that a stand-in stands for, and any other weight as it is."""

_DENSE = re.compile(r"dense<(.*)> : (tensor<.*>)")
_NUMBER = re.compile(r"(-?\d[-+.\w]*) : (\w+)")
_RESOURCE = re.compile(r"dense_resource<(.*)> : (.*)")
_PARAMETER = re.compile(rf"#(?:flow|stream)\.parameter\.named<(?:{STRING}::)?({STRING}).*> : (tensor<.*>)")
_BLOB = re.compile(r': "0x[0-9A-F]{8}([0-9A-F]*)"')  # The first word is the alignment.


class AttributeReader:
    """Reads each distinct attribute of one context once."""

    def __init__(self, ir: Bindings, context: Handle, restore: Restore) -> None:
        self._ir, self._context, self._restore = ir, context, restore
        self._read: dict[Handle, Any] = {}
        self._elided = 0

    def read(self, attribute: Handle) -> Any:
        value = self._read.get(attribute)
        if value is None:
            elided = self._elided
            value = self._convert(attribute)
            if isinstance(value, Weight):
                value = self._restore(value)
            if elided == self._elided:  # To MLIR, all elided constants of a type are one attribute.
                self._read[attribute] = value
        return value

    def read_printed(self, operation: Handle) -> dict[str, Any]:
        """An op's attributes, from its text: the bindings hide complex constants and an unknown op's properties."""
        text = operation.get_asm(print_generic_op_form=True, use_local_scope=True, skip_regions=True)
        attrs: dict[str, Any] = {}
        for opening in re.finditer(r"(?:\) <|\) |\}> )\{", re.sub(STRING, lambda text: "_" * len(text[0]), text)):
            for name, item in dictionary_entries(text, opening.end() - 1):
                try:
                    held = operation.attributes.get(name)
                    attrs[name] = self.read(self._ir.Attribute.parse(item, self._context) if held is None else held)
                except TypeError:
                    attrs[name] = self._from_text(item)
        return attrs

    def _convert(self, attribute: Handle) -> Any:
        ir = self._ir
        match attribute:
            case ir.BoolAttr():
                return attribute.value
            case ir.IntegerAttr() | ir.FloatAttr() if str(attribute.type) in ("i64", "f64"):
                return attribute.value
            case ir.StringAttr():
                return attribute.value_bytes.decode(errors="surrogateescape")
            case ir.DenseI64ArrayAttr():
                return tuple(attribute)
            case ir.ArrayAttr():
                return [self.read(item) for item in attribute]
            case ir.DictAttr() if re.search(r'\\[89A-F]\w[^"]*"(?: =|[,}])', text := str(attribute)):
                # A name may be no UTF-8, on which the bindings abort.
                entries = dictionary_entries(text, 0)
                return {name: self.read(ir.Attribute.parse(item, self._context)) for name, item in entries}
            case ir.DictAttr():
                return {item.name: self.read(item.attr) for item in map(attribute.__getitem__, range(len(attribute)))}
            case ir.FlatSymbolRefAttr():
                return Symbol(attribute.value)
            case ir.DenseElementsAttr() if isinstance(type := read_type(str(attribute.type)), TensorType):
                try:
                    return ArrayWeight(np.asarray(memoryview(attribute)), type.dtype)
                except (BufferError, ValueError):
                    pass  # bf16, fp8 and sub-byte elements can only be printed.
        text = str(attribute)
        if resource := _RESOURCE.fullmatch(text):
            return self._resource(attribute, read_name(resource[1]), read_type(resource[2]))
        return self._from_text(text)

    def _from_text(self, text: str) -> Any:
        if (dense := _DENSE.fullmatch(text)) and isinstance(type := read_type(dense[2]), TensorType):
            return self._restore(read_elements(dense[1], type))
        if (parameter := _PARAMETER.fullmatch(text)) and isinstance(type := read_type(parameter[2]), TensorType):
            return ParameterWeight(type, read_name(parameter[1]), text)
        if (number := _NUMBER.fullmatch(text)) and number[2] in DTYPES:
            return TypedNumber.parse(number[1], DTYPES[number[2]])
        return Verbatim(text)

    def _resource(self, attribute: Handle, name: str, type: Type) -> Any:
        # The bindings cannot read a resource, but print it after a top-level op that holds it.
        nowhere = self._ir.Location.unknown(self._context)
        holder = self._ir.Operation.create("builtin.module", attributes={"a": attribute}, loc=nowhere, ip=False)
        blob = _BLOB.search(holder.get_asm(print_generic_op_form=True))
        why = f"the file has no data for the resource '{name}'"
        if name.startswith(ELIDED):
            self._elided += 1
            name, why = f"{ELIDED}{self._elided}", "the file's constants are elided"
        if not isinstance(type, TensorType):
            return Verbatim(
                f'dense<"0x{blob[1]}"> : {type}' if blob else f"dense_resource<{spell_name(name)}> : {type}"
            )
        if not blob:
            return UnknownWeight(type, name, why)
        data = bytes.fromhex(blob[1])
        if len(data) != (needed := type.size * type.dtype.numpy.itemsize):
            raise InputError(f"the resource '{name}' has {len(data)} bytes, but {type} takes {needed}")
        return read_raw(data, type)


class AttributeWriter:
    """Spells attributes. `spell_weight` gives the literal of a weight, without its type."""

    def __init__(self, spell_weight: Callable[[Weight], str]) -> None:
        self._spell_weight = spell_weight
        self._names: dict[str, str] = {}
        self._weights: dict[Weight, str] = {}

    def spell(self, attribute: Any) -> str:
        match attribute:
            case Verbatim() | TypedNumber() | ParameterWeight():
                return attribute.text
            case tuple():
                return f"array<i64: {', '.join(map(str, attribute))}>" if attribute else "array<i64>"
            case Weight():
                if attribute not in self._weights:
                    self._weights[attribute] = f"{self._spell_weight(attribute)} : {attribute.type}"
                return self._weights[attribute]
            case str():
                return quote(attribute)
            case bool() | np.bool_():
                return "true" if attribute else "false"
            case int() | np.integer():
                return str(attribute)
            case float() | np.floating():
                return f"0x{struct.pack('>d', attribute).hex()} : f64"
            case Symbol():
                return f"@{spell_name(attribute.name)}"
            case list():
                return f"[{', '.join(map(self.spell, attribute))}]"
            case dict():
                return f"{{{', '.join(itertools.starmap(self._entry, attribute.items()))}}}"
        raise TypeError(f"{attribute!r} is not an attribute")

    def _entry(self, name: str, attribute: Any) -> str:
        if name not in self._names:
            self._names[name] = spell_name(name)
        return f"{self._names[name]} = {self.spell(attribute)}"
