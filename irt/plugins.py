"""Finding dialects, formats and backends by name: the built-in ones, installed plug-ins and loaded files alike."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from irt.errors import RuleError, describe, unknown_name

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Named(Protocol):
    name: str


T = TypeVar("T", bound=Named)


@functools.cache
def _installed() -> list[EntryPoint]:
    """Read once for all groups, since looking through the installed packages takes time."""
    from importlib import metadata

    entries = (entry for package in metadata.distributions() for entry in package.entry_points)
    return [entry for entry in entries if entry.group.startswith("irt.")]


def entry_points(group: str) -> list[EntryPoint]:
    """What the installed packages offer under `group`."""
    return [entry for entry in _installed() if entry.group == group]


class Registry(Generic[T]):
    """The plug-ins of one kind. One that is installed is imported only when it is asked for."""

    def __init__(self, kind: str, group: str) -> None:
        self._kind, self._group = kind, group
        self._loaded: dict[str, T] = {}

    def add(self, plugin: T) -> T:
        """Make `plugin` known under its name, in the place of any other of that name."""
        self._loaded[plugin.name] = plugin
        return plugin

    @functools.cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(self._group)}

    @property
    def names(self) -> list[str]:
        return list(self._entries | self._loaded)

    def __contains__(self, name: str) -> bool:
        return name in self._loaded or name in self._entries

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, self.names)

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            if name not in self._entries:
                raise unknown_name(self._kind, name, self.names)
            try:
                self._loaded[name] = self._entries[name].load()
            except Exception as error:
                raise RuleError(f"the {self._kind} '{name}' cannot be loaded: {describe(error)}") from error
        return self._loaded[name]
