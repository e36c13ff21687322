"""Reads a vocabulary listing: its functions, blocks and statements."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from irt.errors import InputError, unknown_name
from irt.ir import (
    Block,
    Function,
    Op,
    Symbol,
    TensorType,
    Type,
    Value,
    checked_type,
    floating_ops,
    map_sizes,
    sizes_in,
    spell_type,
)
from irt.listing.expressions import TYPE, Scope, as_operands
from irt.listing.outline import Line, outline
from irt.location import FileLocation
from irt.ops.definition import expect
from irt.shapes import SymDim, may_match, symbolic

_BINDING = rf"([^\W\d]\w*)\s*(?::\s*({TYPE})\s*)?"
_BINDINGS = rf"(?:{_BINDING},\s*)*{_BINDING}"
_HEADER = re.compile(r"(?P<private>private )?(?P<name>[^\s(]+)\((?P<arguments>.*)\)(?:\s+where (?P<bounds>.+))?:")
_BOUNDS = re.compile(r"(?:(\d+) *<= *)?([^\W\d]\w*)(?: *<= *(\d+))?(?: *~ *(\d+))?")


def parse_listing(text: str, file: str, first_line: int = 1) -> list[Function]:
    """The functions of a listing, in its order."""
    headers: dict[str, Line] = {}
    for line in outline(text, file, first_line):
        with line.blamed():
            name = _header(line)["name"]
            expect(headers.setdefault(name, line) is line, f"there is a function called '{name}' already")
    if not headers:
        raise InputError("the listing has no function", FileLocation(file, first_line, 1))
    return list(map(_Functions(headers).get, headers))


def _header(line: Line) -> re.Match[str]:
    if not (header := _HEADER.fullmatch(line.text)):
        raise InputError("expected a header such as `main(x: <2x3xf32>):`")
    return header


def _bindings(text: str) -> list[tuple[str, str]]:
    """The names and the types in `a: <2xf32>, b`. A type that is left out is empty."""
    expect(re.fullmatch(rf"\s*(?:{_BINDINGS},?\s*)?", text), f"expected names such as `x: <2x3xf32>`, not `{text}`")
    return re.findall(_BINDING, text)


def _may_be(a: Type, b: Type) -> bool:
    both_tensors = isinstance(a, TensorType) and isinstance(b, TensorType)
    return a == b or (both_tensors and a.dtype is b.dtype and may_match(a.shape, b.shape))


class _Functions:
    """Each is read when it is first needed, so that a call may come before its callee."""

    def __init__(self, headers: dict[str, Line]) -> None:
        self._headers, self._weight_numbers = headers, itertools.count()
        self._read: dict[str, Function | None] = {}

    def get(self, name: str) -> Function:
        if name not in self._headers:
            raise unknown_name("function", name, self._headers)
        if name not in self._read:
            self._read[name] = None
            with self._headers[name].blamed():
                self._read[name] = _Reader(Scope(self._call, self._weight_numbers)).function(self._headers[name])
        if (function := self._read[name]) is None:
            raise InputError(f"the function '{name}' calls itself")
        return function

    def _call(self, name: str, *args: Any) -> Any:
        callee, operands = self.get(name), as_operands(args)
        expect(_all_may_be(operands, callee.inputs), f"'{name}' takes ({_spelt(callee.inputs)})")
        pairs = zip(callee.inputs, operands)
        sizes = {own: size for a, b in pairs for own, size in zip(sizes_in(a.type), sizes_in(b.type))}

        def outside(size: Any) -> Any:
            return sizes.setdefault(size, symbolic()) if isinstance(size, SymDim) else size

        op = Op("func.call", operands, [map_sizes(x.type, outside) for x in callee.outputs], {"callee": Symbol(name)})
        return op.result if len(op.results) == 1 else op


class _Reader:
    """Reads one function. Its ops float until their block ends, so that what a fold made needless is never placed."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def function(self, line: Line) -> Function:
        header = _header(line)
        for text in header["bounds"].split(",") if header["bounds"] else ():
            if not (stated := _BOUNDS.fullmatch(text.strip())):
                raise InputError(f"expected bounds such as `1 <= n <= 8`, not `{text.strip()}`")
            low, name, high = int(stated[1] or 1), stated[2], int(stated[3]) if stated[3] else math.inf
            expect(low <= high, f"no size lies between {low} and {high}")
            self._scope.sizes[name] = symbolic(name, low, high, int(stated[4]) if stated[4] else None)
        function = Function.create(header["name"], self._block(line, (), "func.return"), not header["private"])
        function.name_inputs(function.input_names)
        function.op.location = line.location
        return function

    def _block(self, header: Line, inferred: Sequence[Value], terminator: str) -> Block:
        scope, block, end = self._scope, Block(), Op(terminator)
        scope.values = scope.values.new_child()
        for position, (name, text) in enumerate(_bindings(_header(header)["arguments"])):
            expect(text or position < len(inferred), f"the argument '{name}' needs a type")
            expect(name not in scope.values.maps[0], f"there are two arguments called '{name}'")
            block.arguments.append(Value(scope.type(text) if text else inferred[position].type, name=name))
            self._define(name, block.arguments[-1])
        *lines, last = header.children or [header]
        stated = [op for line in lines for op in self._statement(line)]
        with last.blamed():
            expect(re.match(r"return\b", last.text) and not last.children, "a block must end with `return`")
            start, scope.declared, end.location = Op("start"), None, last.location
            end.operands = as_operands(scope.evaluate(f"[{last.text.removeprefix('return')}]"))
        returned = _located([x.op for x in end.operands], start, last)
        roots = [op for op in stated if not op.traits.pure or scope.used.isdisjoint(op.results)]
        block.place([*roots, *returned, *(x.op for x in end.operands)], made_after=end.serial)
        block.insert(end)
        scope.values = scope.values.parents
        return block

    def _statement(self, line: Line) -> list[Op]:
        """The ops that give the results of the line, and any others in it that have an effect."""
        with line.blamed():
            expect(not re.match(r"return\b", line.text), "`return` must be the last line of its block")
            targets = re.match(rf"{_BINDINGS}=(?!=)", line.text)
            bindings = _bindings(targets[0][:-1]) if targets else []
            text = line.text[targets.end() if targets else 0 :].strip()
            if line.children and not re.fullmatch(r"(while_loop|case)\(.*\)", text):
                raise InputError("this line is indented more than the one before", line.children[0].location)
            types = [self._scope.type(type) if type else None for _, type in bindings]
            start, self._scope.declared = Op("start"), types[0] if len(types) == 1 else None
            result = self._scope.evaluate(text, partial(self._regions, line.children) if line.children else None)
            if not isinstance(result, Op):
                is_several = isinstance(result, list | tuple) and any(isinstance(item, Value) for item in result)
                result = as_operands(result if is_several else [result])
            values = result.results if isinstance(result, Op) else result
            expect(len(bindings) in (0, len(values)), f"there are {len(bindings)} names for {len(values)} values")
            for (name, _), type, value in zip(bindings, types, values):
                if type and value.op and not value.op.traits.pure and _may_be(value.type, type):
                    value.type = type  # It names the sizes that a loop, a branch or a call brings in.
                if type and type != value.type:
                    raise InputError(f"'{name}' is a {spell_type(value.type)}, not a {spell_type(type)}")
                self._define(name, value)
            roots = [result] if isinstance(result, Op) else [value.op for value in values if value.op]
            return roots + [op for op in _located(roots, start, line) if not op.traits.pure]

    def _define(self, name: str, value: Value) -> None:
        expect(name not in self._scope.sizes, f"'{name}' is a size, and so cannot be a value")
        self._scope.values[name] = value

    def _regions(self, headers: Sequence[Line], op_name: str, operands: Sequence[Value]) -> dict[str, Any]:
        is_loop, blocks = op_name == "while_loop", []
        expect(not is_loop or len(headers) == 2, "a while_loop has two regions: its condition and its body")
        carried = operands if is_loop else []
        for header in headers:
            with header.blamed():
                blocks.append(block := self._block(header, carried, "return"))
                expect(_all_may_be(block.arguments, carried), f"its arguments must be ({_spelt(carried)})")
                if len(blocks) > 1:
                    wanted = carried if is_loop else blocks[0].results
                    expect(_ranks_agree(block.results, wanted), f"it must return ({_spelt(wanted)})")
        return dict(zip(("condition", "body"), blocks)) if is_loop else {"branches": blocks}


def _all_may_be(values: Sequence[Value], others: Sequence[Value]) -> bool:
    return len(values) == len(others) and all(_may_be(a.type, b.type) for a, b in zip(values, others))


def _ranks_agree(values: Sequence[Value], others: Sequence[Value]) -> bool:
    """A loop or a branch may change sizes, but no rank and no element type."""
    ours, theirs = ([map_sizes(x.type, lambda size: 1) for x in each] for each in (values, others))
    return ours == theirs


def _spelt(values: Sequence[Value]) -> str:
    return ", ".join(spell_type(x.type) for x in values)


def _located(roots: Sequence[Op | None], start: Op, line: Line) -> list[Op]:
    """The ops behind `roots` that were made since `start`, which now have the location of `line`."""
    made = floating_ops(roots, made_after=start.serial)
    for op in made:
        op.location = line.location
        with line.blamed():
            for x in op.results:
                if isinstance(x.type, TensorType):
                    checked_type(*x.type)
    return made
