"""What passes may ask of the dialect that a module will be written in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from irt.errors import UnsupportedError
from irt.ir import DType, Function, Module, Op

_BREACHES_SHOWN = 3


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


class Written:
    """A function in its dialect form, as a `Limit` looks at it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._ops: dict[str, list[Op]] = defaultdict(list)
        for op in function.body.walk():
            self._ops[op.name].append(op)

    def ops(self, *names: str) -> list[Op]:
        """Its ops of these names, nested ones included."""
        return [op for name in names for op in self._ops.get(name, ())]


Finder: TypeAlias = Callable[[Written], Iterable[Op | str]]
"""Gives each op that breaks a limit. For a fault of the interface it gives words, such as the name of an input."""


@dataclass(frozen=True, kw_only=True)
class Limit:
    """Something that a dialect can say, but that the runtime behind it rejects or gets wrong."""

    name: str
    construct: str
    """What a program must not hold."""
    failure: str
    """What the runtime does with it."""
    remedy: str
    """What irt writes instead, or else what the user can do."""
    source: str
    """Where the failure is stated."""
    find: Finder | None = None
    """None if only a run can tell a breach, since that depends on values or sizes."""

    def culprits(self, written: Written) -> list[Op | str]:
        return list(self.find(written)) if self.find else []


class Breach(NamedTuple):
    limit: Limit
    function: Function
    culprit: Op | str

    def __str__(self) -> str:
        if isinstance(self.culprit, Op):
            return f"{self.culprit.name} at {self.culprit.location}"
        return f"{self.culprit} of the function '{self.function.name}'"


class LimitTable(dict[str, Limit]):
    """The limits of one runtime, by name."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def entry(self, *, failure: str, remedy: str, source: str) -> Callable[[Finder], Limit]:
        """Add a limit that is named after its `Finder`, whose docstring says what a program must not hold."""

        def add_found(find: Finder) -> Limit:
            name, construct = find.__name__.replace("_", "-"), " ".join((find.__doc__ or "").split())
            limit = Limit(name=name, construct=construct, failure=failure, remedy=remedy, source=source, find=find)
            return self.add(limit)

        return add_found

    def add(self, limit: Limit) -> Limit:
        self[limit.name] = limit
        return limit

    def breaches(self, module: Module) -> Iterator[Breach]:
        """Every place where `module`, which is in its dialect form, breaks a limit."""
        for written in map(Written, module.functions):
            for limit in self.values():
                yield from (Breach(limit, written.function, culprit) for culprit in limit.culprits(written))

    def verify(self, module: Module) -> None:
        """Raise one error that lists every limit that `module` breaks."""
        found: dict[Limit, list[Breach]] = defaultdict(list)
        for breach in self.breaches(module):
            found[breach.limit].append(breach)
        lines = [f"the model breaks {len(found)} of {self.title}'s limits:"]
        for limit, breaches in found.items():
            more = f" and {len(breaches) - _BREACHES_SHOWN} more" if len(breaches) > _BREACHES_SHOWN else ""
            places = ", ".join(map(str, breaches[:_BREACHES_SHOWN])) + more
            lines += [f"  {limit.name}: {places}", f"    {limit.construct} {limit.failure} {limit.remedy}"]
        if found:
            raise UnsupportedError("\n".join(lines), module.location)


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
