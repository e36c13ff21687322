"""What passes may ask of the dialect that a module will be written in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from irt.ir import DType, Function, Op


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a dialect cannot express. Legalising passes read this table. By default there is no limit."""

    title: str = "the target"
    """What messages call it."""
    max_rank: int | None = None
    element_types: frozenset[DType] | None = None
    """The types that it computes in."""
    slow_types: frozenset[DType] = frozenset()
    """Others that it has too, but that a function keeps only if one of its values may need them."""
    exact_integers: int | None = None
    """The magnitude up to which it computes integers exactly, if that is less than their types hold."""
    index_bounds: frozenset[str] = frozenset(["assume", "check", "wrap", "clamp", "drop"])
    """The meanings of an index outside the table that its gathers and scatters have by themselves."""
    stable_sort: bool = True
    rounds_ties_to_even: bool = True
    risky_fusions: frozenset[str] = frozenset()
    """Fused ops that it has but is reported to get wrong, so that a model may do without them on purpose."""


class Target(Protocol):
    def limits(self, function: Function) -> Limits: ...

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        """Why the vocabulary op, which may be floating, has no direct form in `function`; None if it has one."""


class Unlimited:
    """The target of a module that is not going to be written."""

    def limits(self, function: Function) -> Limits:
        return Limits()

    def why_unsupported(self, op: Op, function: Function) -> str | None:
        return None
