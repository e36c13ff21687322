"""What a dialect supplies: tables that read its ops as the vocabulary, and write the vocabulary as its ops."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from irt.errors import unknown_name
from irt.ir import Function, Module, Op, Replacement, Traits
from irt.ops import Definition

Translation: TypeAlias = Callable[[Op], Replacement]
"""Gives floating ops that compute what the op does, or raises `Decline`."""
T = TypeVar("T", bound=Translation)

DIALECT_NAMES = ("stablehlo", "mil", "linalg")
_OWNERS = {
    **dict.fromkeys(("stablehlo", "chlo", "mhlo", "sdy", "shape"), "stablehlo"),
    **dict.fromkeys(("linalg", "tensor", "arith", "math", "scf", "cf", "util", "flow", "hal", "ml_program"), "linalg"),
    **dict.fromkeys(("iree_linalg_ext", "iree_tensor_ext"), "linalg"),
    "mil": "mil",
}


class Table(dict[str, Translation]):
    """Translations by op name. Calling it with names gives a decorator that adds one."""

    def __call__(self, *names: str | Definition[..., Any]) -> Callable[[T], T]:
        def add(translation: T) -> T:
            self.update({name if isinstance(name, str) else name.name: translation for name in names})
            return translation

        return add


class Dialect:
    """A subclass lives in `irt.dialects.NAME`, as its `DIALECT`. Each table is loaded when it is first needed."""

    name: str
    harmless_attributes: tuple[str, ...] = ("mil.name",)
    """Attributes that look like annotations, but need not keep an op from being viewed."""

    @property
    def views(self) -> Table:
        """How to read an op as the vocabulary. Its operands are already viewed, so constants can be looked at.

        A view infers its result from its operands, since they may know sizes that the op's own type does not.
        """
        raise NotImplementedError

    @property
    def expansions(self) -> Table:
        """Views for when the module leaves the dialect, of ops that are better kept whole while it stays."""
        raise NotImplementedError

    @property
    def builders(self) -> Table:
        """How to write a vocabulary op. Ops are built last to first, so a builder can look through its operands.

        It may also return simpler vocabulary ops, which are built next. If it declines, the op is decomposed.
        """
        raise NotImplementedError

    def traits(self, op: Op) -> Traits:
        """What holds of an op of this dialect that is not viewed."""
        return Traits()

    def is_annotated(self, op: Op) -> bool:
        """Whether the op carries an attribute, such as a sharding, that is no part of its definition."""
        return any("." in name and name not in self.harmless_attributes for name in op.attrs)

    def is_scaffolding(self, op: Op) -> bool:
        """Whether builders write this op afresh for each user, as with constants, so that repeats should merge."""
        return False

    def lacks(self, op: Op, function: Function) -> str | None:
        """Why the vocabulary op, which may be floating, has no direct form in `function`; None if it has one."""
        return None if op.name in self.builders else f"{self.name} has no {op.name} op"

    def accepts(self, op: Op) -> bool:
        """Whether an op that has no view may stay in a module of this dialect."""
        return owner(op) is self or op.name.startswith(("func.", "builtin."))

    def tidy(self, module: Module) -> None:
        """Drop what a module that has just been viewed no longer needs."""

    def leave(self, module: Module) -> None:
        """Take what only this dialect has out of the interface of a module that is about to be converted."""

    def enter(self, module: Module) -> None:
        """Fit the interface and the functions of a viewed module, which comes from another dialect, to this one."""

    def prepare(self, module: Module) -> dict[Op, str] | None:
        """Bring a viewed module within the dialect's limits before it is built. May return ops that it refuses."""
        return None

    def finish(self, module: Module) -> None:
        """Complete a module whose ops have all been built."""


@functools.cache
def dialect_named(name: str) -> Dialect:
    if name not in DIALECT_NAMES:
        raise unknown_name("dialect", name, DIALECT_NAMES)
    dialect: Dialect = importlib.import_module(f"irt.dialects.{name}").DIALECT
    return dialect


def owner(op: Op) -> Dialect | None:
    """The dialect whose tables cover `op`."""
    return _owner(op.name)


@functools.cache
def _owner(op_name: str) -> Dialect | None:
    name = _OWNERS.get(op_name.partition(".")[0])
    return dialect_named(name) if name else None
