"""Pipeline text, as in `cleanup,fuse-softmax,convert{to=mil}`, and the flat list of steps that it stands for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from irt.errors import Error, RuleError, UsageError, describe, unknown_name
from irt.rewrite.passes import Guard, Pass, Pipeline, Promise
from irt.rewrite.registry import available, find
from irt.settings import Settings

NATIVE_PREFIX = "mlir."
"""Asks for MLIR's own pass where irt has one of the same name, as in `mlir.cse`."""
_MAX_NESTING = 32
_ITEM = re.compile(r"\s*(?:(?P<close>\))|(?P<name>[\w.-]+)\s*(?:(?P<open>\()|\{(?P<options>[^{}]*)\})?)\s*,?")


@dataclass(frozen=True)
class Step:
    """One of irt's passes with its options."""

    definition: Pass
    options: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    guards: tuple[Guard, ...] = ()

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def promise(self) -> Promise:
        return self.definition.promise

    def __str__(self) -> str:
        return _nested([guard.name for guard in self.guards], self.text or self.name)


@dataclass(frozen=True)
class NativeStep:
    """One of MLIR's or IREE's passes, within the ops that `anchors` names from the outside in."""

    name: str
    options: str
    anchors: tuple[str, ...]
    promise = Promise.REASSOCIATING

    def spelt(self, prefix: str = "") -> str:
        return _nested(self.anchors, prefix + self.name + (f"{{{self.options}}}" if self.options else ""))

    def __str__(self) -> str:
        return self.spelt(NATIVE_PREFIX)


def _nested(outer: Sequence[str], text: str) -> str:
    return "".join(f"{name}(" for name in outer) + text + ")" * len(outer)


def parse_pipeline(pipeline: str | Iterable[str], settings: Settings | None = None) -> list[Step | NativeStep]:
    """The steps of `pipeline`, with the pipelines that it names expanded."""
    return list(_steps(pipeline, settings or Settings(), depth=0))


def weakest_promise(steps: Iterable[Step | NativeStep]) -> Promise:
    return max((step.promise for step in steps), default=Promise.EXACT)


def _steps(
    pipeline: str | Iterable[str], settings: Settings, depth: int, outer: tuple[Guard, ...] = ()
) -> Iterator[Step | NativeStep]:
    if depth > _MAX_NESTING:
        raise UsageError("a pipeline includes itself")
    for name, options, anchors in _items(pipeline if isinstance(pipeline, str) else ",".join(pipeline)):
        defined = None if name.startswith(NATIVE_PREFIX) else find(name)
        guards = tuple(dict.fromkeys([*outer, *_guards_among(anchors)]))
        if isinstance(defined, Pass):
            text = name + (f"{{{options}}}" if options else "")
            yield Step(defined, defined.parse_options(_options(options)), text, guards)
        elif isinstance(defined, Pipeline):
            yield from _steps(_expanded(defined, options, settings), settings, depth + 1, guards)
        elif isinstance(defined, Guard):
            raise UsageError(f"{name} goes around other passes, as in -p '{name}(fuse,canonicalize)'")
        elif is_pass(name):
            if guards:
                raise UsageError(f"{guards[0].name} cannot see the rewrites of {name}, which is one of MLIR's passes")
            yield NativeStep(name.removeprefix(NATIVE_PREFIX), options, anchors)
        else:
            raise unknown_name("pass or pipeline", name, available())


def _guards_among(anchors: Sequence[str]) -> list[Guard]:
    """The others name ops, such as `func.func`."""
    return [found for anchor in anchors if "." not in anchor and isinstance(found := find(anchor), Guard)]


def is_pass(name: str) -> bool:
    """Whether `name` is a pass or pipeline of irt's, of a plug-in's or of MLIR's."""
    if find(name):
        return True
    from irt.mlir.native import is_native_pass

    return is_native_pass(name.removeprefix(NATIVE_PREFIX))


def _expanded(pipeline: Pipeline, options: str, settings: Settings) -> str:
    try:
        steps = pipeline.function(settings, **pipeline.parse_options(_options(options)))
        return steps if isinstance(steps, str) else ",".join(steps)
    except Error:
        raise
    except Exception as error:
        raise RuleError(f"pipeline '{pipeline.name}' failed: {describe(error)}") from error


def _items(text: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each name with its options. It may be nested in guards and, as mlir-opt wants it, in ops."""
    anchors: list[str] = []
    position, text = 0, text.strip()
    while position < len(text):
        if not (item := _ITEM.match(text, position)) or (item["close"] and not anchors):
            raise UsageError(f"cannot read the pipeline at '{text[position:]}'; write it as 'a,b{{option=value}}'")
        position = item.end()
        if item["close"]:
            anchors.pop()
        elif item["open"]:
            anchors.append(item["name"])
        else:
            inner = anchors[1:] if anchors[:1] == ["builtin.module"] else anchors
            yield item["name"], (item["options"] or "").strip(), tuple(inner)
    if anchors:
        raise UsageError(f"the pipeline does not close '{anchors[-1]}('")


def _options(text: str) -> dict[str, str]:
    """Options are set apart by spaces, or by a comma before the next `name=`. A bare name means `name=true`."""
    try:
        words = [word for spaced in shlex.split(text) for word in re.split(r",(?=[\w-]+=)", spaced.rstrip(","))]
    except ValueError as error:
        raise UsageError(f"cannot read the options '{text}': {error}") from None
    return {name: value if equals else "true" for name, equals, value in (word.partition("=") for word in words)}
