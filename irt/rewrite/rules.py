"""Rules: each looks at one op, and gives a replacement, a reason, or nothing."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, get_type_hints, overload

from irt.errors import Decline, RuleError, require
from irt.ir import Op, Replacement, Value, sizes_in
from irt.ir.definition import check_op_name
from irt.ops import Definition
from irt.ops.placeholders import Call
from irt.rewrite.matcher import Bindings, Matcher, could_match, instantiate, root_names
from irt.rewrite.pattern import Capture, Rewrite, parts
from irt.shapes import all_fixed

if TYPE_CHECKING:
    from irt.rewrite.driver import Context

Roots: TypeAlias = "Definition[..., Any] | str | Iterable[Definition[..., Any] | str] | Callable[[Op], object]"
"""Vocabulary ops, names of dialect ops, or a test of an op."""

_NEAR_MISS, _NEAR_MISS_IF_SMALL = 5, 3
"""How many ops and captures must have matched for a failure to be worth explaining."""


class Rule(ABC):
    def __init__(self, function: Callable[..., Any], dynamic: bool) -> None:
        self.function, self.dynamic = function, dynamic
        self.name = function.__name__.strip("_").replace("_", "-")

    @property
    @abstractmethod
    def roots(self) -> set[str] | None:
        """The names of the ops that the rule is for, or None if it has to look at each op."""

    def roots_on(self, op: Op) -> bool:
        return self.roots is None or op.name in self.roots

    @abstractmethod
    def apply(self, op: Op, context: Context) -> Replacement | None:
        """The replacement for `op`, or None if the rule has no bearing on it. A near miss raises `Decline`."""

    def require_shapes(self, op: Op) -> None:
        """Decline `op` if it has a symbolic size and the rule asks for fixed ones."""
        for value in () if self.dynamic else op.operands + op.results:
            require(all_fixed(sizes_in(value.type)), "it needs fixed sizes, which --input-shape gives")


class OpRule(Rule):
    """A function of the op, and of the context if it takes a second parameter."""

    def __init__(self, function: Callable[..., Replacement | None], on: Roots, dynamic: bool) -> None:
        super().__init__(function, dynamic)
        listed = [on] if isinstance(on, Definition | str) else on
        self._test = listed if callable(listed) else None
        self._names = None if callable(listed) else set(map(_op_name, listed))
        self._takes_context = len(_parameters(function)) > 1

    @property
    def roots(self) -> set[str] | None:
        return self._names

    def apply(self, op: Op, context: Context) -> Replacement | None:
        if self._test and not self._test(op):
            return None
        self.require_shapes(op)
        replacement: Replacement | None = self.function(op, context) if self._takes_context else self.function(op)
        return replacement


def _op_name(root: Definition[..., Any] | str) -> str:
    return check_op_name(root) if isinstance(root, str) else root.name


class PatternRule(Rule):
    """A function that is run once, on placeholders for its parameters, and returns a `Rewrite`."""

    @functools.cached_property
    def captures(self) -> dict[str, Capture]:
        kinds = get_type_hints(self.function, include_extras=True)
        return {name: Capture(name, kinds.get(name, Value)) for name in inspect.signature(self.function).parameters}

    @functools.cached_property
    def rewrite(self) -> Rewrite:
        takes_an_op = any(capture.kind is Op for capture in self.captures.values())
        if takes_an_op or not isinstance(rewrite := self.function(**self.captures), Rewrite):
            raise RuleError("it must return a Rewrite, or name its ops with @rule(on=...)")
        used = _parameters(rewrite.to) if callable(rewrite.to) else _labels(rewrite.to)
        if missing := sorted({*used} - {*_labels(rewrite.pattern), "root", "context"}):
            raise RuleError(f"`to` needs '{missing[0]}', which the pattern does not capture")
        return rewrite

    @functools.cached_property
    def _near_miss(self) -> int:
        size = sum(isinstance(part, Call | Capture) for part in parts(self.rewrite.pattern))
        return _NEAR_MISS if size > _NEAR_MISS else _NEAR_MISS_IF_SMALL

    @functools.cached_property
    def roots(self) -> set[str]:
        return root_names(self.rewrite.pattern)

    def apply(self, op: Op, context: Context) -> Replacement | None:
        if not (context.explains or could_match(self.rewrite.pattern, op.result)):
            return None
        matcher, declined = Matcher(), None
        for bound in matcher.match(self.rewrite.pattern, op.result, {}):
            try:
                if (replacement := self._replacement(op, bound, context)) is not None:
                    return replacement
            except Decline as reason:
                declined = declined or reason
        if declined:
            raise declined
        if context.explains and matcher.progress >= self._near_miss:
            raise Decline(matcher.describe_miss())
        return None

    def _replacement(self, root: Op, bound: Bindings, context: Context) -> Value | None:
        covered = [key for key in bound if isinstance(key, Op)]
        for op in covered:
            self.require_shapes(op)
        to = self.rewrite.to
        if callable(to):
            known = {name: bound.get(capture) for name, capture in self.captures.items()}
            known |= {"root": root.result, "context": context}
            replacement = to(**{name: known[name] for name in _parameters(to)})
        else:
            replacement = instantiate(to, bound)
        if replacement is not None and not self.rewrite.shared:
            for op in covered:
                if op is not root and not (op.traits.movement or op.name == "cast"):
                    outsider = next((user for user in op.result.users if user not in bound), None)
                    if outsider is not None:
                        raise Decline(f"the {op.name} inside the match is also used by {outsider.name}")
        return replacement


def _labels(expression: object) -> list[str]:
    return [part.label for part in parts(expression) if isinstance(part, Capture)]


@functools.cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


@overload
def rule(function: Callable[..., Rewrite], /) -> Rule: ...
@overload
def rule(*, on: Roots | None = None, dynamic: bool = True) -> Callable[[Callable[..., Any]], Rule]: ...
def rule(function: Callable[..., Any] | None = None, /, *, on: Roots | None = None, dynamic: bool = True) -> Any:
    """Make a rule of a function that returns a `Rewrite` or, with `on`, of one that is called on each such op.

    With `dynamic=False`, it declines every op that has a symbolic size.
    """

    def define(function: Callable[..., Any]) -> Rule:
        return PatternRule(function, dynamic) if on is None else OpRule(function, on, dynamic)

    return define(function) if function else define


def is_elementwise(op: Op) -> bool:
    return op.traits.elementwise


def is_reduction(op: Op) -> bool:
    return op.traits.reduction
