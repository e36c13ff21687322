"""What a dialect supplies: tables that read its ops as the vocabulary, and write the vocabulary as its ops."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from irt.ir import Function, Module, Op, Replacement, Traits
from irt.ops import Definition
from irt.plugins import Registry
from irt.rewrite.target import Limits

Translation: TypeAlias = Callable[[Op], Replacement]
"""Gives floating ops that compute what the op does, or raises `Decline`."""
T = TypeVar("T", bound=Translation)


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
    namespaces: tuple[str, ...]
    """What stands before the dot in the names of its ops."""
    lends_ops = False
    """Whether modules of other dialects hold some of its ops, so that these do not decide a module's dialect."""
    harmless_attributes: tuple[str, ...] = ()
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

    def limits(self, function: Function) -> Limits:
        """The table that legalising passes obey in `function`."""
        return Limits(title=self.name)

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        """Why the vocabulary op, which may be floating, has no direct form in `function`; None if it has one."""
        return None if op.name in self.builders else f"{self.name} has no {op.name} op"

    def accepts(self, op: Op) -> bool:
        """Whether an op that has no view may stay in a module of this dialect."""
        return owner(op) is self or op.name.startswith(("func.", "builtin."))

    def marks(self, module: Module) -> bool:
        """Whether something besides its ops shows that a module from MLIR is of this dialect."""
        return False

    def verify(self, module: Module) -> None:
        """Raise an `InputError` for what MLIR's own verifier cannot know to be wrong."""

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


DIALECTS = Registry[Dialect]("dialect", "irt.dialects")
_DEFAULT = "stablehlo"


def define_dialect(dialect: Dialect) -> Dialect:
    """Make `dialect` known under its name."""
    _owner.cache_clear()
    return DIALECTS.add(dialect)


def owner(op: Op) -> Dialect | None:
    """The dialect whose tables cover `op`."""
    return _owner(op.name)


@functools.cache
def _owner(op_name: str) -> Dialect | None:
    namespace = op_name.partition(".")[0]
    # A dialect that is named after the namespace is asked first, so that the others need not be imported.
    candidates = itertools.chain([DIALECTS[namespace]] if namespace in DIALECTS else [], DIALECTS)
    return next((dialect for dialect in candidates if namespace in dialect.namespaces), None)


def dialect_of(module: Module) -> str:
    """The dialect of a module from MLIR. StableHLO, which carries foreign ops as they are, unless another is in it."""
    owners = {dialect for name in {op.name for op in module.body.walk()} if (dialect := _owner(name))}
    owners = owners or {dialect for dialect in DIALECTS if dialect.marks(module)}
    if not owners:
        return _DEFAULT
    return min(owners, key=lambda dialect: (dialect.lends_ops, dialect.name)).name
