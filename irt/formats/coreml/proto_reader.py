"""Reads the program of a `Model` message."""

from __future__ import annotations

from typing import Any

import numpy as np

from irt.dialects.mil import form
from irt.dialects.mil.bits import unpack
from irt.dialects.mil.schema import OPSET_NAMES, OPSETS
from irt.errors import InputError
from irt.formats.coreml import description
from irt.formats.coreml.blobs import BlobReader, Reference
from irt.formats.coreml.literals import items_of, parts, plain_value, weight_of
from irt.formats.coreml.messages import DATA_TYPES
from irt.formats.coreml.syntax import (
    Body,
    Composite,
    Func,
    Literal,
    Program,
    Statement,
    Variable,
    compound_type,
    legacy_model,
    located,
    spell,
    take_name,
)
from irt.ir import DYNAMIC, STRING, U64, ArrayWeight, FileLocation, TensorType, Type, Weight, checked_type

_DTYPES = {number: dtype for dtype, number in DATA_TYPES.items()}
_OPSETS = {name: opset for opset, name in OPSET_NAMES.items()}


def parse(model: Any, file: str, blobs: BlobReader) -> Program:
    with located(file):
        if (kind := model.WhichOneof("Type")) != "mlProgram":
            raise legacy_model(kind) if kind else InputError("the file holds no model; is it truncated?")
        reader, source = _Reader(file, blobs), model.mlProgram
        functions = [reader.function(name, source.functions[name]) for name in sorted(source.functions)]
        program = Program(functions, reader.attributes(source.attributes), FileLocation(file))
        if model.specificationVersion > max((OPSETS[function.opset] for function in functions), default=0):
            program.described[form.SPECIFICATION] = model.specificationVersion
        if model.HasField("description"):
            description.read(model.description, program)
    unused = {
        "the program's docString": source.docString,
        "the training inputs": model.description.trainingInput,
        "the bodies for other opsets": any(len(f.block_specializations) > 1 for f in source.functions.values()),
    }
    program.notes += [f"irt leaves out {what}" for what, present in unused.items() if present]
    return program


class _Reader:
    def __init__(self, file: str, blobs: BlobReader) -> None:
        self.file, self.blobs = file, blobs
        # A model repeats a few types and small values, and looking one up by its bytes is much faster than reading it.
        self.types: dict[bytes, Type] = {}
        self.literals: dict[bytes, Literal] = {}

    def function(self, name: str, function: Any) -> Func:
        if function.opset not in _OPSETS:
            raise InputError(f"function '{name}' has the opset {function.opset!r}; irt knows {', '.join(_OPSETS)}")
        if function.opset not in function.block_specializations:
            raise InputError(f"function '{name}' has no body for its opset {function.opset}")
        body = self.body(function.block_specializations[function.opset], function.inputs)
        location = FileLocation(self.file, name=name)
        return Func(name, _OPSETS[function.opset], body, self.attributes(function.attributes), location)

    def body(self, block: Any, inputs: Any) -> Body:
        return Body(self.variables(inputs), [self.statement(op) for op in block.operations], list(block.outputs))

    def variables(self, variables: Any) -> list[Variable]:
        return [(variable.name, self.type(variable.type)) for variable in variables]

    def statement(self, op: Any) -> Statement:
        outputs, inputs = op.outputs, op.inputs
        location = FileLocation(self.file, name=outputs[0].name if outputs else op.type)
        try:
            arguments: dict[str, list[str | Literal]] = {
                param: [binding.name or self.literal(binding.value) for binding in inputs[param].arguments]
                for param in inputs
            }
            attributes = self.attributes(op.attributes)
            blocks = [self.body(block, block.inputs) for block in op.blocks]
            return Statement(
                op.type, self.variables(outputs), arguments, attributes, blocks, take_name(attributes), location
            )
        except InputError as error:
            raise InputError(error.cause, error.location or location) from None

    def attributes(self, attributes: Any) -> dict[str, Literal]:
        return {name: self.literal(attributes[name]) for name in attributes}

    def type(self, type: Any) -> Type:
        if (key := type.SerializeToString()) not in self.types:
            self.types[key] = self._type(type)
        return self.types[key]

    def _type(self, type: Any) -> Type:
        match type.WhichOneof("type"):
            case "tensorType":
                tensor = type.tensorType
                if tensor.dataType not in _DTYPES:
                    raise InputError(f"unknown element type {tensor.dataType}")
                if tensor.rank != len(tensor.dimensions) or any(size.unknown.variadic for size in tensor.dimensions):
                    raise InputError("a tensor of unknown rank is not supported")
                return checked_type([_size(size) for size in tensor.dimensions], _DTYPES[tensor.dataType])
            case "listType":
                return compound_type("list", [self.type(type.listType.type)], _size(type.listType.length))
            case "tupleType":
                return compound_type("tuple", [self.type(item) for item in type.tupleType.types])
            case "dictionaryType":
                entry = type.dictionaryType
                return compound_type("dict", [self.type(entry.keyType), self.type(entry.valueType)])
            case "stateType":
                return compound_type("state", [self.type(type.stateType.wrappedType)])
        raise InputError("a value has no type")

    def literal(self, value: Any) -> Literal:
        if (key := value.SerializeToString()) not in self.literals:
            type = self.type(value.type)
            is_tensor = isinstance(type, TensorType)
            self.literals[key] = self._tensor(value, type) if is_tensor else Composite(type, self._items(value, type))
        return self.literals[key]

    def _tensor(self, value: Any, type: Any) -> Weight:
        if value.HasField("blobFileValue"):
            return self.blobs.weight(Reference(value.blobFileValue.fileName, value.blobFileValue.offset), type)
        tensor = value.immediateValue.tensor
        field = tensor.WhichOneof("value")
        values: Any = getattr(tensor, field).values if field else []
        if field and (field == "strings") != (type.dtype is STRING):
            raise InputError(f"a {spell(type)} cannot be made of {field}")
        if field == "strings" and not type.shape and len(values) == 1:
            return ArrayWeight(values[0], STRING)
        if field != "bytes":
            return weight_of(np.array(values, "int64").view("uint64") if type.dtype is U64 else list(values), type)
        if not type.is_static or len(values) != type.nbytes or type.dtype.kind == "bool":
            raise InputError(f"{len(values)} bytes do not make up a {spell(type)}")
        return ArrayWeight(unpack(np.frombuffer(values, np.uint8), type), type.dtype)

    def _items(self, value: Any, type: Type) -> list[Any]:
        immediate, kind = value.immediateValue, parts(type).kind
        if kind == "dict":
            pairs = [(pair.key, pair.value) for pair in immediate.dictionary.values]
            return [list(map(self._plain, pair, parts(type).items)) for pair in pairs]
        items = (immediate.list if kind == "list" else immediate.tuple).values
        return [self._plain(*item) for item in items_of(list(items), type)]

    def _plain(self, value: Any, type: Type) -> Any:
        return plain_value(self.literal(value), type)


def _size(dimension: Any) -> int:
    return dimension.constant.size if dimension.HasField("constant") else DYNAMIC
