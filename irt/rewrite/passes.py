"""Passes and pipelines: functions whose keyword-only parameters are their typed options."""

from __future__ import annotations

import enum
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from irt.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from irt.ir import Op, Value
    from irt.rewrite.driver import Context


class Promise(enum.IntEnum):
    """How far a pass may change results. `--check` takes its tolerance from the weakest promise of a run."""

    EXACT = 0
    """The same bits."""
    REASSOCIATING = 1
    """Equal over the reals: finite results stay close, and an overflow may go away."""
    LOSSY = 2
    """As close as fp16 allows."""
    COMPRESSED = 3
    """Visibly changed, as weights of a few bits leave a model, but not ruined."""


@dataclass(frozen=True, eq=False)
class Configurable:
    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        """The default of each option, by the name that users write."""
        parameters = inspect.signature(self.function).parameters.values()
        return {each.name.replace("_", "-"): each.default for each in parameters if each.kind is each.KEYWORD_ONLY}

    @property
    def usage(self) -> list[str]:
        """Each option as it is written: with its default, then the values that it takes."""
        hints, lines = get_type_hints(self.function), []
        for name, default in self.defaults.items():
            kind = hints.get(name.replace("-", "_"), str)
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
            shown = shown.lower() if isinstance(default, bool) else shown
            choices = f" ({', '.join(map(str, get_args(kind)))})" if get_origin(kind) is Literal else ""
            lines.append(f"{name}={'' if default in (inspect.Parameter.empty, None) else shown}{choices}")
        return lines

    def parse_options(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """Keyword arguments for the function, from options as users write them."""
        options = {}
        for name, text in texts.items():
            if name.replace("_", "-") not in self.defaults:
                raise unknown_name(f"{self.name} option", name, self.defaults)
            key = name.replace("-", "_")
            options[key] = _parse(text, get_type_hints(self.function).get(key, str), f"{self.name} option '{name}'")
        for name, default in self.defaults.items():
            if default is inspect.Parameter.empty and name.replace("-", "_") not in options:
                raise UsageError(f"{self.name} needs the option '{name}'")
        return options


_TRUTH_VALUES = {"true": True, "false": False, "1": True, "0": False}


def _parse(text: str, kind: Any, what: str) -> Any:
    if get_origin(kind) in (Union, types.UnionType):
        return _parse(text, get_args(kind)[0], what)
    if get_origin(kind) is tuple:
        return tuple(_parse(item, get_args(kind)[0], what) for item in text.split(",") if item)
    if kind is bool or get_origin(kind) is Literal:
        choices = _TRUTH_VALUES if kind is bool else {str(choice): choice for choice in get_args(kind)}
        if text not in choices:
            raise unknown_name(f"value of {what}:", text, choices)
        return choices[text]
    try:
        return _quotient(text) if kind is float and "/" in text else kind(text)
    except (ValueError, ZeroDivisionError):
        raise UsageError(f"{what} takes {kind.__name__} values, not '{text}'") from None


def _quotient(text: str) -> float:
    dividend, divisor = text.split("/")
    return float(dividend) / float(divisor)


Form: TypeAlias = Literal["viewed", "dialect", "any"]
"""What a pass works on: the vocabulary, the ops of the module's dialect, or whichever the module holds."""


@dataclass(frozen=True, eq=False)
class Pass(Configurable):
    promise: Promise
    form: Form = "viewed"
    dialect: str | None = None
    """The one dialect that it serves, if it does not serve all."""
    defines_interface: bool = False
    """Whether it gives the model another interface that the user has asked for. A check gives the original that too."""

    def __call__(self, context: Context, **options: Any) -> None:
        """Run this pass as a part of another, to which its rewrites count."""
        self.function(context, **options)


@dataclass(frozen=True, eq=False)
class Pipeline(Configurable):
    """A function of the settings that gives passes and pipelines."""


@dataclass(frozen=True, eq=False)
class Guard(Configurable):
    """A veto on each rewrite of the passes that it is written around, as in `keep-eligible(fuse,canonicalize)`."""


Defined: TypeAlias = Pass | Pipeline | Guard
DEFINED: dict[str, Defined] = {}
"""Every pass, pipeline and guard whose module has been run, by name."""


_D = TypeVar("_D", Pass, Pipeline, Guard)


def _registered(defined: _D) -> _D:
    DEFINED[defined.name] = defined
    return defined


def define_pass(
    promise: Promise, *, form: Form = "viewed", dialect: str | None = None, defines_interface: bool = False
) -> Callable[[Callable[..., object]], Pass]:
    """Make a pass of a function that takes a `Context`. Its name, with dashes, is the pass's."""
    if not isinstance(promise, Promise):
        raise UsageError("a pass must declare what it promises, as in @define_pass(Promise.EXACT)")

    return lambda function: _registered(Pass(function, promise, form, dialect, defines_interface))


def define_pipeline(function: Callable[..., Iterable[str]]) -> Pipeline:
    """Make a pipeline of a function that takes the `Settings` and gives passes and pipelines, written as for `-p`."""
    return _registered(Pipeline(function))


def define_guard(function: Callable[[Context, Op, list[Value]], None]) -> Guard:
    """Make a guard of a function that takes the context, an op and what is to replace its results, and may decline."""
    return _registered(Guard(function))
