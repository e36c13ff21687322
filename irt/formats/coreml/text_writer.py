"""Prints a program as MIL text, in the syntax of `program(1.3)`."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

import numpy as np

from irt.formats.coreml import text_description
from irt.formats.coreml.blobs import CODES, MODEL_PATH, BlobWeight, BlobWriter, Reference, missing_blob
from irt.formats.coreml.literals import items_of, parts, weight_of
from irt.formats.coreml.syntax import Body, Composite, Literal, Program, Statement, Variable, located, spell
from irt.ir import F64, SMALL, Array, DType, TensorType, Type, UnknownWeight, Weight

_INDENT = "    "
_ESCAPES = {code: f"\\x{code:02x}" for code in range(32)} | str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)
_TRAILING_ZEROS = re.compile(r"\.?0*p")


def render(program: Program, blobs: BlobWriter | None) -> str:
    text_description.write(program)
    with located(program.location):
        return "".join(_Printer(blobs).program(program))


class _Printer:
    def __init__(self, blobs: BlobWriter | None) -> None:
        self.blobs = blobs
        self.printed: dict[Weight, str] = {}

    def program(self, program: Program) -> Iterator[str]:
        yield "program(1.3)\n"
        if program.attributes:
            yield f"{self.attributes(program.attributes)}\n"
        yield "{\n"
        for function in program.functions:
            yield f"{_INDENT}func {function.name}<ios{function.opset}>({_variables(function.body.inputs)})"
            if function.attributes:
                yield f" {self.attributes(function.attributes)}"
            yield from self.body(function.body, _INDENT)
            yield ";\n"
        yield "}\n"

    def body(self, body: Body, indent: str) -> Iterator[str]:
        yield " {\n"
        inner = indent + _INDENT
        for statement in body.statements:
            yield inner + self.statement(statement)
            for block in statement.blocks:
                yield f"\n{inner}{_INDENT}({_variables(block.inputs)})"
                yield from self.body(block, inner + _INDENT)
            yield ";\n"
        yield f"{indent}}} -> ({', '.join(body.outputs)})"

    def statement(self, statement: Statement) -> str:
        arguments = []
        for param, items in sorted(statement.arguments.items()):
            bound = ", ".join([item if isinstance(item, str) else self.literal(item) for item in items])
            arguments.append(f"{param} = {bound}" if len(items) == 1 else f"{param} = ({bound})")
        results = f"{_variables(statement.results)} = " if statement.results else ""
        return (
            f"{results}{statement.type}({', '.join(arguments)}){self.attributes(statement.attributes, statement.name)}"
        )

    def attributes(self, attributes: dict[str, Literal], name: str | None = None) -> str:
        entries = [f"{key} = {self.literal(literal)}" for key, literal in attributes.items()]
        if name:
            entries.append(f'name = string("{name}")')
        return f"[{', '.join(sorted(entries))}]" if entries else ""

    def literal(self, literal: Literal) -> str:
        if isinstance(literal, Composite):
            return f"{spell(literal.type)}({_plain(literal.value, literal.type)})"
        if literal not in self.printed:
            if reference := self.reference(literal):
                value = f"BLOBFILE(path = string({_quoted(reference.path)}), offset = uint64({reference.offset}))"
            else:
                value = _elements(literal.array(), literal.type.dtype)
            self.printed[literal] = f"{spell(literal.type)}({value})"
        return self.printed[literal]

    def reference(self, weight: Weight) -> Reference | None:
        """The blob that stands for `weight`, if it is not to be written inline."""
        if isinstance(weight, UnknownWeight):
            missing = missing_blob(weight)
            if missing and not (self.blobs and self.blobs.path == missing.path):
                return missing
            return Reference(f"{MODEL_PATH}unknown/{quote(weight.name, safe='')}.bin", 64)
        if not self.blobs:
            return weight.reference if isinstance(weight, BlobWeight) else None
        is_large = weight.type.dtype in CODES and not weight.is_small
        return self.blobs.store(weight) if is_large or isinstance(weight, BlobWeight) else None


def _variables(variables: Iterable[Variable]) -> str:
    return ", ".join([f"{spell(type)} {name}" for name, type in variables])


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _elements(values: Array, dtype: DType) -> str:
    words = _words(values.reshape(-1), dtype)
    before = after = ""
    for axis in reversed(range(values.ndim)):
        # The brackets of an axis of size 1 wait to become a part of the separator, which costs nothing per element.
        if (size := values.shape[axis]) != 1:
            separator, starts = f"{after}, {before}", range(math.prod(values.shape[:axis]))
            words = [f"{before}{separator.join(words[i * size : (i + 1) * size])}{after}" * bool(size) for i in starts]
            before = after = ""
        before, after = f"[{before}", f"{after}]"
    return before + words[0] + after


def _words(values: Array, dtype: DType) -> list[str]:
    if values.dtype == np.float16 and values.size > SMALL:
        spelt: list[str] = _fp16_words()[values.view(np.uint16)].tolist()
        return spelt
    if dtype.is_float:
        return _TRAILING_ZEROS.sub("p", " ".join(map(float.hex, values.tolist()))).split()
    return [_quoted(item) if dtype.kind == "string" else str(item).lower() for item in values.tolist()]


@functools.cache
def _fp16_words() -> Array:
    """By bit pattern: looking them up is far faster than spelling each element of a large weight."""
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.array(_words(np.array(every.tolist()), F64), object)


def _plain(value: Any, type: Type) -> str:
    if isinstance(type, TensorType):
        return _elements(weight_of(value, type).array(), type.dtype)
    items = [_plain(*item) for item in items_of(value, type)]
    if parts(type).kind == "dict":
        return f"{{{', '.join(f'{{{pair[1:-1]}}}' for pair in items)}}}"
    return f"({', '.join(items)})" if parts(type).kind == "tuple" else f"[{', '.join(items)}]"
