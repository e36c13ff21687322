"""Parses MIL text. docs/coreml-formats.md gives the grammar."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from irt.dialects.mil.names import is_identifier
from irt.dialects.mil.schema import OPSET_NAMES, OPSETS
from irt.errors import InputError, UnknownWeightError
from irt.formats.coreml import text_description
from irt.formats.coreml.blobs import BlobReader
from irt.formats.coreml.literals import LiteralParser
from irt.formats.coreml.syntax import Body, Func, Literal, Program, Statement, Variable, take_name
from irt.ir import FileLocation

T = TypeVar("T")
_OPSETS = {f"ios{opset}": opset for opset in OPSETS} | {name: opset for opset, name in OPSET_NAMES.items()}
_OPSETS["ios19"] = 26  # Its name before Apple renumbered its systems.


def parse(text: str, file: str, blobs: BlobReader, first_line: int = 1) -> Program:
    parser = _ProgramParser(text, file, blobs, first_line)
    try:
        program = parser.program()
    except (InputError, UnknownWeightError) as error:
        raise InputError(error.cause, error.location or parser.location(parser.previous)) from None
    text_description.read(program)
    return program


class _ProgramParser(LiteralParser):
    def __init__(self, text: str, file: str, blobs: BlobReader, first_line: int) -> None:
        super().__init__(text, blobs)
        self.text, self.file = text, file
        self._counted, self._line, self._line_start = 0, first_line, 0

    def location(self, match: re.Match[str]) -> FileLocation:
        """Where a token starts. Lines are counted on from the last call."""
        position = max(match.start(1), self._counted)
        if lines := self.text.count("\n", self._counted, position):
            self._line += lines
            self._line_start = self.text.rfind("\n", self._counted, position) + 1
        self._counted = position
        return FileLocation(self.file, self._line, position - self._line_start + 1)

    def program(self) -> Program:
        location = self.location(self.match)
        self.expect("program")
        self.expect("(")
        if not re.fullmatch(r"1\.\d+", self.token):
            raise self.unexpected("a version such as 1.0 or 1.3")
        self.take()
        self.expect(")")
        program = Program([], self.attributes(), location)
        self.expect("{")
        while not self.accept("}"):
            program.functions.append(self.function())
        if self.token:
            raise self.unexpected("the end of the file")
        return program

    def function(self) -> Func:
        location = self.location(self.match)
        self.expect("func")
        name = self.identifier()
        self.expect("<")
        if self.token not in _OPSETS:
            raise self.unexpected(f"an opset ({', '.join(f'ios{opset}' for opset in OPSETS)})")
        opset = _OPSETS[self.take()]
        self.expect(">")
        inputs, attributes = self.sequence("(", self.variable, ")"), self.attributes()
        body = self.body(inputs)
        self.accept(";")
        return Func(name, opset, body, attributes, location)

    def body(self, inputs: list[Variable]) -> Body:
        self.expect("{")
        self.descend()
        statements = []
        while not self.accept("}"):
            statements.append(self.statement())
        self.depth -= 1
        self.expect("->")
        return Body(inputs, statements, self.sequence("(", self.identifier, ")"))

    def variable(self) -> Variable:
        type = self.type()
        return self.identifier(), type

    def statement(self) -> Statement:
        location = self.location(self.match)
        results = []
        if self.at_type() or not is_identifier(self.token):
            results.append(self.variable())
            while self.accept(","):
                results.append(self.variable())
            self.expect("=")
        type = self.identifier()
        arguments = self.named("(", self.argument, ")")
        attributes = self.attributes()
        blocks = []
        while self.token == "(" or (self.token.startswith("block") and self.take()):
            blocks.append(self.body(self.sequence("(", self.variable, ")")))
            self.accept(",")
        self.expect(";")
        return Statement(type, results, arguments, attributes, blocks, take_name(attributes), location)

    def argument(self) -> list[str | Literal]:
        return self.sequence("(", self.binding, ")") if self.token == "(" else [self.binding()]

    def binding(self) -> str | Literal:
        return self.literal() if self.at_type() else self.identifier()

    def attributes(self) -> dict[str, Literal]:
        return self.named("[", self.literal, "]") if self.token == "[" else {}

    def named(self, opening: str, item: Callable[[], T], closing: str) -> dict[str, T]:
        """Items of the form `name = item`, between brackets."""
        items: dict[str, T] = {}

        def entry() -> None:
            if (name := self.identifier()) in items:
                raise InputError(f"'{name}' is given twice")
            self.expect("=")
            items[name] = item()

        self.sequence(opening, entry, closing)
        return items
