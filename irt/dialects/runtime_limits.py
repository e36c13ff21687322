"""What a dialect can say but its runtime rejects or gets wrong, and finding that in a module that has been built."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from irt.errors import UnsupportedError
from irt.ir import Function, Module, Op

_BREACHES_SHOWN = 3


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
