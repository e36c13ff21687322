"""Writes a program as a `Model` message."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from irt.dialects.mil import form
from irt.dialects.mil.bits import pack
from irt.dialects.mil.schema import MIL_DTYPES, OPSET_NAMES, OPSETS
from irt.errors import InputError, UnsupportedError
from irt.formats.coreml import description
from irt.formats.coreml.blobs import CODES, BlobWeight, BlobWriter
from irt.formats.coreml.literals import items_of, parts, weight_of
from irt.formats.coreml.messages import DATA_TYPES, MIL, MODEL
from irt.formats.coreml.syntax import Body, Composite, Literal, Program, Variable, located, spell
from irt.ir import DYNAMIC, STRING, TensorType, Type, Weight

_FIELD_TYPES = {
    "bools": "bool",
    "strings": "string",
    "floats": "fp32",
    "doubles": "fp64",
    "ints": "int16 uint16 int32",
    "longInts": "int64 uint64",
}
_FIELDS = {MIL_DTYPES[name]: field for field, names in _FIELD_TYPES.items() for name in names.split()}
"""The field of `TensorValue` that Core ML reads each element type from. The others are packed into `bytes`."""
_BLOB_FROM_18 = {MIL_DTYPES[name] for name in ("int16", "uint16", "int32", "uint32")}
_LEAST_BLOB = 10
_MAX_INLINE = 1 << 28


def render(program: Program, blobs: BlobWriter) -> Any:
    model = MODEL.Model()
    with located(program.location):
        try:
            description.write(program, model.description)
        except (ValueError, OverflowError) as error:
            raise InputError(f"the model's description holds a value that Core ML cannot: {error}") from None
        versions = [OPSETS[function.opset] for function in program.functions]
        model.specificationVersion = max(program.described.get(form.SPECIFICATION, 0), *versions)
        writer = _Writer(blobs)
        model.mlProgram.version = 1
        writer.attributes(program.attributes, model.mlProgram.attributes)
        for function in program.functions:
            target, writer.opset = model.mlProgram.functions[function.name], function.opset
            target.opset = OPSET_NAMES[function.opset]
            writer.variables(function.body.inputs, target.inputs)
            writer.attributes(function.attributes, target.attributes)
            writer.body(function.body, target.block_specializations[target.opset])
    return model


class _Writer:
    """Each method fills in the message that it is given last."""

    def __init__(self, blobs: BlobWriter) -> None:
        self.blobs, self.opset = blobs, 0
        self.types: dict[Type, Any] = {}
        self.values: dict[tuple[Weight, int], Any] = {}

    def body(self, body: Body, block: Any) -> None:
        block.outputs.extend(body.outputs)
        name_type = self.type(TensorType((), STRING))
        for statement in body.statements:
            op = block.operations.add(type=statement.type)
            for param, items in statement.arguments.items():
                bindings = op.inputs[param].arguments
                for item in items:
                    if isinstance(item, str):
                        bindings.add(name=item)
                    else:
                        bindings.add(value=self.literal(item))
            self.variables(statement.results, op.outputs)
            self.attributes(statement.attributes, op.attributes)
            name = op.attributes["name"]
            name.type.CopyFrom(name_type)
            name.immediateValue.tensor.strings.values.append(statement.name)
            for nested in statement.blocks:
                self.body(nested, target := op.blocks.add())
                self.variables(nested.inputs, target.inputs)

    def variables(self, variables: Iterable[Variable], target: Any) -> None:
        for name, type in variables:
            target.add(name=name, type=self.type(type))

    def attributes(self, attributes: dict[str, Literal], target: Any) -> None:
        for name, literal in attributes.items():
            target[name].CopyFrom(self.literal(literal))

    def type(self, type: Type) -> Any:
        if type not in self.types:
            self.types[type] = MIL.ValueType(**self._type_fields(type))
        return self.types[type]

    def _type_fields(self, type: Type) -> dict[str, Any]:
        if isinstance(type, TensorType):
            sizes = [_dimension(int(size)) for size in type.shape]
            return {"tensorType": {"dataType": DATA_TYPES[type.dtype], "rank": len(sizes), "dimensions": sizes}}
        kind, items, length = parts(type)
        types = [self.type(item) for item in items]
        if kind == "list":
            return {"listType": {"type": types[0], "length": _dimension(length)}}
        if kind == "dict":
            return {"dictionaryType": {"keyType": types[0], "valueType": types[1]}}
        return {"stateType": {"wrappedType": types[0]}} if kind == "state" else {"tupleType": {"types": types}}

    def literal(self, literal: Literal) -> Any:
        if isinstance(literal, Composite):
            return self._plain(literal.value, literal.type)
        if (key := (literal, self.opset)) not in self.values:
            self.values[key] = self._blob(literal) if self._is_blob(literal) else self._immediate(literal)
        return self.values[key]

    def _is_blob(self, weight: Weight) -> bool:
        dtype = weight.type.dtype
        storable = dtype in CODES and (self.opset >= 18 or dtype not in _BLOB_FROM_18)
        return isinstance(weight, BlobWeight) or (storable and weight.type.size >= _LEAST_BLOB)

    def _blob(self, weight: Weight) -> Any:
        path, offset = self.blobs.store(weight)
        return MIL.Value(type=self.type(weight.type), blobFileValue={"fileName": path, "offset": offset})

    def _immediate(self, weight: Weight) -> Any:
        type = weight.type
        if type.size > _MAX_INLINE:
            raise UnsupportedError(f"a {spell(type)} cannot go into a weight file, and is too large to go inline")
        values, field = weight.array().reshape(-1), _FIELDS.get(type.dtype, "bytes")
        if field == "longInts":
            values = values.astype("int64")
        data = pack(values, type.dtype).tobytes() if field == "bytes" else values.tolist()
        return MIL.Value(type=self.type(type), immediateValue={"tensor": {field: {"values": data}}})

    def _plain(self, value: Any, type: Type) -> Any:
        if isinstance(type, TensorType):
            return self._immediate(weight_of(value, type))
        kind, items = parts(type).kind, [self._plain(*item) for item in items_of(value, type)]
        if kind == "dict":
            pairs = [dict(zip(("key", "value"), pair.immediateValue.tuple.values)) for pair in items]
            return MIL.Value(type=self.type(type), immediateValue={"dictionary": {"values": pairs}})
        return MIL.Value(type=self.type(type), immediateValue={kind: {"values": items}})


def _dimension(size: int) -> dict[str, Any]:
    return {"unknown": {}} if size == DYNAMIC else {"constant": {"size": size}}
