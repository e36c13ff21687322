"""Rules: each looks at one op, and gives a replacement, a reason, or nothing."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, get_type_hints, overload

from irt.errors import Decline, RuleError, require
from irt.ir import DYNAMIC, Op, Replacement, TensorType, Value
from irt.ops import Definition
from irt.rewrite.matcher import Bindings, Matcher, instantiate, may_match, root_names
from irt.rewrite.pattern import Capture, Rewrite

if TYPE_CHECKING:
    from irt.rewrite.driver import Context

Roots: TypeAlias = "Definition[..., Any] | str | Iterable[Definition[..., Any] | str] | Callable[[Op], object]"
"""Vocabulary ops, names of dialect ops, or a test that depends only on which op it is given."""

_NEAR_MISS = 5
"""How many ops and captures must have matched for a failure to be worth explaining."""


class Rule(ABC):
    def __init__(self, function: Callable[..., Any], dynamic: bool) -> None:
        self.function, self.dynamic = function, dynamic
        self.name = function.__name__.strip("_").replace("_", "-")

    @abstractmethod
    def roots_on(self, op: Op) -> bool:
        """Whether to try this rule on ops of that name. The driver asks once for each name."""

    @abstractmethod
    def apply(self, op: Op, context: Context) -> Replacement | None:
        """The replacement for `op`, or None if the rule has no bearing on it. A near miss raises `Decline`."""

    def handles_shapes(self, op: Op) -> bool:
        for value in () if self.dynamic else op.operands + op.results:
            if isinstance(value.type, TensorType) and DYNAMIC in value.type.shape:
                return False
        return True


class OpRule(Rule):
    """A function of the op, and of the context if it takes a second parameter."""

    def __init__(self, function: Callable[..., Replacement | None], on: Roots, dynamic: bool) -> None:
        super().__init__(function, dynamic)
        self.on = [on] if isinstance(on, Definition | str) else on
        self.takes_context = len(inspect.signature(function).parameters) > 1

    def roots_on(self, op: Op) -> bool:
        if callable(self.on):
            return bool(self.on(op))
        return any(op.name == (root if isinstance(root, str) else root.name) for root in self.on)

    def apply(self, op: Op, context: Context) -> Replacement | None:
        if not self.handles_shapes(op):
            return None
        replacement: Replacement | None = self.function(op, context) if self.takes_context else self.function(op)
        return replacement


class PatternRule(Rule):
    """A function that is run once, on placeholders for its parameters, and returns a `Rewrite`."""

    @functools.cached_property
    def captures(self) -> dict[str, Capture]:
        kinds = get_type_hints(self.function, include_extras=True)
        return {name: Capture(name, kinds.get(name, Value)) for name in inspect.signature(self.function).parameters}

    @functools.cached_property
    def rewrite(self) -> Rewrite:
        rewrite = self.function(**self.captures)
        if not isinstance(rewrite, Rewrite):
            raise RuleError(f"rule '{self.name}' must return a Rewrite, or name its ops with @rule(on=...)")
        return rewrite

    @functools.cached_property
    def _roots(self) -> set[str]:
        return root_names(self.rewrite.pattern)

    def roots_on(self, op: Op) -> bool:
        return op.name in self._roots

    def apply(self, op: Op, context: Context) -> Replacement | None:
        if not (context.explains or may_match(self.rewrite.pattern, op.result)):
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
        if matcher.progress >= _NEAR_MISS and context.explains:
            raise Decline(matcher.describe_miss())
        return None

    def _replacement(self, root: Op, bound: Bindings, context: Context) -> Value | None:
        covered = [key for key in bound if isinstance(key, Op)]
        require(all(map(self.handles_shapes, covered)), "the rule is not written for dynamic shapes")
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


@functools.cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


@overload
def rule(function: Callable[..., Rewrite], /) -> Rule: ...
@overload
def rule(*, on: Roots | None = None, dynamic: bool = False) -> Callable[[Callable[..., Any]], Rule]: ...
def rule(function: Callable[..., Any] | None = None, /, *, on: Roots | None = None, dynamic: bool = False) -> Any:
    """Make a rule of a function that returns a `Rewrite` or, with `on`, of one that is called on each such op.

    A rule is not given ops with dynamic shapes unless `dynamic` says that it is written for them.
    """

    def define(function: Callable[..., Any]) -> Rule:
        return PatternRule(function, dynamic) if on is None else OpRule(function, on, dynamic)

    return define(function) if function else define


def is_elementwise(op: Op) -> bool:
    return op.traits.elementwise


def is_reduction(op: Op) -> bool:
    return op.traits.reduction
