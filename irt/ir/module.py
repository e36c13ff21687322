"""A model: its functions, their interface, and the dialect that it is written in."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from irt.errors import InputError, unknown_name
from irt.ir.graph import Block, Op, Value
from irt.ir.types import Type
from irt.location import UNKNOWN_LOCATION, Location

FUNCTION_OPS = ("func.func", "util.func")
NAME = "irt.name"
"""The argument or result attribute that holds its name in the model's interface."""
ENTRY = "irt.entry"
"""The module attribute that names the entry point, as a Core ML model with several functions does."""
STATE = "irt.state"
"""Marks an argument that was a state, and so is zero unless it is given."""


def plain_name(name: str) -> str:
    """`params['dense'][0]` as `params_dense_0`."""
    return name if name.isidentifier() else "_".join(re.findall(r"\w+", name))


@dataclass(frozen=True)
class Function:
    """A function op, read as a function. Its type is that of its body, so no attribute repeats it."""

    op: Op

    @staticmethod
    def create(name: str, body: Block, public: bool = True) -> Function:
        visibility = {} if public else {"sym_visibility": "private"}
        return Function(Op("func.func", attrs={"sym_name": name, **visibility}, regions=[body]))

    @staticmethod
    def around(op: Op) -> Function:
        """The function that a placed op is in."""
        while op.name not in FUNCTION_OPS:
            assert op.block is not None and op.block.owner is not None
            op = op.block.owner
        return Function(op)

    @property
    def module(self) -> Module:
        assert self.op.block is not None and self.op.block.module is not None
        return self.op.block.module

    @property
    def name(self) -> str:
        return str(self.op.attrs["sym_name"])

    @property
    def is_public(self) -> bool:
        return bool(self.op.attrs.get("sym_visibility", "public") == "public")

    @property
    def body(self) -> Block:
        return self.op.regions[0]

    @property
    def inputs(self) -> list[Value]:
        return self.body.arguments

    @property
    def outputs(self) -> list[Value]:
        return self.body.results

    @property
    def input_attrs(self) -> list[dict[str, Any]]:
        """One dict an input. Copies of the module share them, so change them through `set_input_attrs`."""
        return self.op.attrs.get("arg_attrs") or [{} for _ in self.inputs]

    @property
    def output_attrs(self) -> list[dict[str, Any]]:
        """One dict an output, from `op.attrs["res_attrs"]`."""
        return self.op.attrs.get("res_attrs") or [{} for _ in self.outputs]

    @property
    def input_names(self) -> list[str]:
        named = zip(self.input_attrs, self.inputs)
        return [attrs.get(NAME) or value.name or f"arg{i}" for i, (attrs, value) in enumerate(named)]

    @property
    def output_names(self) -> list[str]:
        return [attrs.get(NAME) or f"output{i}" for i, attrs in enumerate(self.output_attrs)]

    def input_index(self, name: str) -> int:
        """The position of the input that is called `name`, here or in a package, or `argN` by position."""
        positions = {f"arg{i}": i for i in range(len(self.inputs))}
        positions |= {plain_name(known): i for i, known in enumerate(self.input_names)}
        positions |= {known: i for i, known in enumerate(self.input_names)}
        if (position := positions.get(name, positions.get(plain_name(name)))) is None:
            raise unknown_name("input", name, self.input_names)
        return position

    def set_input_attrs(self, position: int, attrs: dict[str, Any]) -> None:
        self.op.attrs["arg_attrs"] = [attrs if index == position else old for index, old in enumerate(self.input_attrs)]

    def add_input(self, type: Type, name: str) -> Value:
        """A new last input, called `name` or, if that is taken, something like it."""
        while name in self.input_names:
            name += "_"
        self.op.attrs["arg_attrs"] = [*self.input_attrs, {NAME: name}]
        self.inputs.append(Value(type, name=name))
        return self.inputs[-1]

    def add_output(self, value: Value, name: str) -> None:
        attrs = [*self.output_attrs, {NAME: name}]
        self.body.set_results([*self.outputs, value])
        self.op.attrs["res_attrs"] = attrs

    def retype_input(self, position: int, type: Type, restore: Callable[[Value], Value]) -> list[Op]:
        """Give an input another type. `restore` makes the old value of the new. Returns the ops that read it."""
        old = self.inputs[position]
        self.inputs[position] = new = Value(type, name=old.name)
        if old in self.body.argument_locations:
            self.body.argument_locations[new] = self.body.argument_locations.pop(old)
        users, restored = list(old.users), restore(new)
        self.body.place([restored.op], before=self.body.first)
        old.replace_uses(restored)
        return users

    def name_inputs(self, names: Sequence[str]) -> None:
        self.op.attrs["arg_attrs"] = [attrs | {NAME: name} for attrs, name in zip(self.input_attrs, names, strict=True)]

    def name_outputs(self, names: Sequence[str]) -> None:
        named = zip(self.output_attrs, names, strict=True)
        self.op.attrs["res_attrs"] = [attrs | {NAME: name} for attrs, name in named]


class Module:
    """A model in one dialect, such as `stablehlo`, `mil` or `linalg`.

    It is in one of two forms. Files are read into and written from the *dialect form*, whose ops are all the dialect's.
    Passes work on the *viewed* form, in which each op that has a view is a vocabulary op. `irt.dialects` goes between.
    """

    def __init__(
        self, dialect: str, attrs: dict[str, Any] | None = None, location: Location = UNKNOWN_LOCATION
    ) -> None:
        self.dialect = dialect
        self.attrs = attrs or {}
        self.location = location
        self.body = Block(live=True)
        self.body.module = self
        self._symbols: dict[str, Op] = {}
        self.viewed = False
        self.viewed_away: frozenset[str] = frozenset()
        """The names of the dialect's ops that it held, and of which viewing it left none."""
        self.converted = False
        """Whether it comes from another dialect, and has not been built in this one yet."""
        self.entry: str | None = None
        """The function that was chosen to work on. Unlike `ENTRY`, the choice is not written to any file."""
        self.entry_copies: tuple[str, ...] = ()
        """The functions that are the entry point at other shapes. What is promised of its inputs holds for theirs."""
        self.format: str | None = None
        """The file format that it was read from."""
        self.notes: list[str] = []
        """What the reader has to tell the user, such as an old spelling that it updated."""

    def symbol(self, name: str) -> Op | None:
        """The top-level op that defines `name`, such as a function or a global."""
        op = self._symbols.get(name)
        if op is None or op.block is None or op.attrs["sym_name"] != name:
            self._symbols = {op.attrs["sym_name"]: op for op in self.body if "sym_name" in op.attrs}
        return self._symbols.get(name)

    @property
    def functions(self) -> list[Function]:
        """The functions that have a body."""
        return [Function(op) for op in self.body if op.name in FUNCTION_OPS and op.regions[0].first]

    @property
    def entry_points(self) -> list[Function]:
        """The functions that can be called from outside."""
        main = self.main
        return [function for function in self.functions if function.is_public or function == main]

    @property
    def main(self) -> Function:
        """The entry point: the function that `entry` or `ENTRY` names, or `main`, or else the first public one."""
        if not (functions := self.functions):
            raise InputError("the module has no function", self.location)
        entry = self.entry or self.attrs.get(ENTRY, "main")
        return min(functions, key=lambda function: (function.name != entry, not function.is_public))

    @property
    def main_and_copies(self) -> list[Function]:
        return [self.main, *(function for function in self.functions if function.name in self.entry_copies)]

    def function(self, name: str) -> Function:
        functions = {function.name: function for function in self.functions}
        if name not in functions:
            raise unknown_name("function", name, functions)
        return functions[name]

    def add(self, function: Function) -> Function:
        self.body.insert(function.op)
        return function

    def ops(self) -> Iterator[Op]:
        """The ops that passes see: those of each function, and of the vocabulary's control flow in it."""
        for function in self.functions:
            yield from function.body.walk(opaque=False)

    def copy(self) -> Module:
        """An independent module. Weights are immutable, so they are shared."""
        copy = Module(self.dialect, dict(self.attrs), self.location)
        copy.viewed, copy.converted, copy.viewed_away = self.viewed, self.converted, self.viewed_away
        copy.entry, copy.entry_copies = self.entry, self.entry_copies
        copy.format, copy.notes = self.format, list(self.notes)
        mapping: dict[Value, Value] = {}
        for op in self.body:
            copy.body.insert(op.clone(mapping))
        return copy

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write the module, whole or not at all, in `format` or else the one that the suffix names."""
        from irt.formats import save

        save(self, path, format)

    def __str__(self) -> str:
        """The module as MLIR text."""
        from irt.formats import dumps

        return dumps(self, "mlir").decode()
