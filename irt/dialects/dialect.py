"""What a dialect supplies: tables that read its ops as the vocabulary, and write the vocabulary as its ops."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from irt import ops
from irt.errors import InputError, require
from irt.ir import DYNAMIC, Array, Function, Module, Op, Replacement, Traits, Value, Weight, sizes_in
from irt.ops import Definition
from irt.plugins import Registry
from irt.rewrite.target import Limits
from irt.settings import Settings
from irt.shapes import Ints, Shape, symbolic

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


class Departure(NamedTuple):
    """Another meaning that some vocabulary ops may have at run time. `--check` holds a result to both."""

    name: str
    """How messages go on after "changed", such as "with a truncating mod"."""
    affects: Callable[[Op], bool]
    evaluate: Callable[[Op, Sequence[Array]], list[Array]]
    """The results of an op that it affects."""


class Dialect:
    """A family of ops. `define_dialect`, or an entry point in the group `irt.dialects`, makes one known.

    One that has only views is input-only, and one that has only builders is output-only. Its methods are called in
    this order:

    | When | Called |
    |---|---|
    | a module is read from MLIR | `marks`, `verify` |
    | it is viewed | `input_sizes`; for each op `is_annotated`, `views`, and `traits` if it stays; `tidy` |
    | it is converted from this dialect | `leave`; `expansions` of ops that the new one lacks; `tidy`; `lift_globals` |
    | it is converted to this dialect | `accepts` for each op that has no view; `configure` |
    | it is written | the passes in `legalizers`, which read `limits`; for each op `builder`; `simplify`; `finishers` |
    """

    name: str
    namespaces: tuple[str, ...]
    """What stands before the dot in the names of its ops. With none, a module stays viewed until it is written."""
    lends_ops = False
    """Whether modules of other dialects hold some of its ops, so that these do not decide a module's dialect."""
    refines_sizes = True
    """Whether an op that has no view stays valid when a `?` in its result's type becomes a number."""
    keeps_compressed_weights = False
    """Whether a module that is converted to it keeps its compressed weights. If not, they become lazy constants."""
    harmless_attributes: tuple[str, ...] = ()
    """Attributes that look like annotations, but need not keep an op from being viewed."""

    backend: str | None = None
    """The backend that runs the dialect without irt's views. Where it is at hand, `--check` runs models on it too."""

    legalizers: tuple[str, ...] = ()
    """The passes that bring a viewed module within `limits` before it is built, written as for `-p`."""
    repeated_legalizers: tuple[str, ...] = ()
    """Those that run again if a builder has spelt an op in others that are beyond the limits."""
    finishers: tuple[str, ...] = ()
    """The passes that run on the built module. They add what a runtime needs and the vocabulary would fold away."""
    written_as: str | None = None
    """For an input-only dialect: the one that a module is converted to once a pass has touched it."""
    shape_ranges = "irt.shape_ranges"
    """The attribute of an input that holds the least and greatest size of each axis. -1 stands for no limit."""

    @functools.cached_property
    def views(self) -> Table:
        """How to read an op as the vocabulary. Its operands are already viewed, so constants can be looked at.

        A view infers its result from its operands, since they may know sizes that the op's own type does not.
        """
        return Table()

    @functools.cached_property
    def expansions(self) -> Table:
        """Views for when the module leaves the dialect, of ops that are better kept whole while it stays."""
        return Table()

    @functools.cached_property
    def builders(self) -> Table:
        """How to write a vocabulary op. Ops are built last to first, so a builder can look through its operands.

        It may also return simpler vocabulary ops, which are built next. If it declines, the op is decomposed.
        """
        return Table()

    def builder(self, function: Function) -> Translation:
        """What writes each op of `function`. A dialect whose builders share something makes that here."""

        def build(op: Op) -> Replacement:
            require(op.name in self.builders, f"{self.name} has no such op")
            return self.builders[op.name](op)

        return build

    def departures(self) -> Sequence[Departure]:
        """The ways in which the dialect's runtime is reported to compute otherwise than its ops are defined."""
        return ()

    def input_sizes(self, function: Function) -> list[Shape]:
        """The shape of each input, with a named and bounded size for each `?`."""
        return [
            named_sizes(name, sizes_in(x.type), attrs.get(self.shape_ranges))
            for name, x, attrs in zip(function.input_names, function.inputs, function.input_attrs)
        ]

    def require_shape(self, function: Function, position: int, shape: Ints) -> None:
        """Raise an error if an input cannot have this shape, for a reason that its bounds do not tell."""

    def constant(self, weight: Weight) -> Op:
        """An op that gives `weight`."""
        return Op("constant", (), [weight.type], {"value": weight}, traits=ops.constant.traits)

    def with_tensor_interface(self, module: Module) -> Module:
        """`module`, or a copy of it that takes and gives tensors where it has a calling convention of its own."""
        return module

    def simplify(self, op: Op) -> Sequence[Value] | None:
        """The earlier values that a built op only repeats, if any."""
        return None

    def traits(self, op: Op) -> Traits:
        """What holds of an op of this dialect that is not viewed."""
        return Traits()

    def is_annotated(self, op: Op) -> bool:
        """Whether the op carries an attribute, such as a sharding, that is no part of its definition."""
        return any("." in name and name not in self.harmless_attributes for name in op.attrs)

    def may_stretch(self, op: Op) -> bool:
        """Whether the op broadcasts along an axis that has size 1 only at run time. If not, the sizes are equal."""
        return True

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

    def configure(self, module: Module, settings: Settings) -> None:
        """Take from `settings` what a module that is to be written in this dialect has to state, such as a version."""

    def leave(self, module: Module) -> None:
        """Take what only this dialect has out of the interface of a module that is about to be converted."""

    def lift_globals(self, module: Module) -> None:
        """Make states of this dialect's mutable globals, in a module of any dialect that is being converted."""


def named_sizes(name: str, shape: Shape, ranges: Any = None, default: Sequence[int] = ()) -> Shape:
    """The `shape` of the input `name`, with a variable for each `?`. `ranges` is as in `Dialect.shape_ranges`."""
    if DYNAMIC not in shape:
        return shape
    pairs = ranges if isinstance(ranges, list | tuple) and len(ranges) == len(shape) else [(0, -1)] * len(shape)
    if not all(isinstance(pair, list | tuple) and [*map(type, pair)] == [int, int] for pair in pairs):
        raise InputError(f"the ranges of the input '{name}' must be a list of [low, high]")
    word, defaults = re.sub(r"\W+", "_", name).strip("_"), dict(enumerate(default))
    return tuple(
        symbolic(f"{word}_{axis}", max(low, 0), high if high >= low else math.inf, defaults.get(axis))
        if size == DYNAMIC
        else size
        for axis, (size, (low, high)) in enumerate(zip(shape, pairs))
    )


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
