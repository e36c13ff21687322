"""Where an op came from."""

from __future__ import annotations

from dataclasses import dataclass


class Location:
    """An origin that is not known. A file format subclasses this to keep richer ones."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return type(self) is not Location

    def __str__(self) -> str:
        return "<unknown>"


@dataclass(frozen=True, slots=True)
class FileLocation(Location):
    """A place in a file. A binary file has no lines, so there the op's name stands for the place."""

    file: str
    line: int = 0
    column: int = 0
    name: str = ""

    def __str__(self) -> str:
        if self.line:
            return f"{self.file}:{self.line}:{self.column}"
        return f"{self.file}:{self.name}" if self.name else self.file


UNKNOWN_LOCATION = Location()
