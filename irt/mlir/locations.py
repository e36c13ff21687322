"""MLIR's locations as irt's, and back."""

from __future__ import annotations

import re

from irt.ir import FileLocation, Location
from irt.mlir.bindings import Handle
from irt.mlir.syntax import STRING, quote, unquote

PARSED_TEXT = "-"
"""What MLIR calls the file when it parses a string."""

_PLACE = re.compile(rf"({STRING})(?::(\d+)(?::(\d+))?)?")


class MlirLocation(Location):
    """A location of any kind, kept whole. It costs nothing until it is shown or written."""

    __slots__ = ("file", "handle")

    def __init__(self, handle: Handle, file: str) -> None:
        self.handle, self.file = handle, file

    @property
    def place(self) -> FileLocation:
        """The innermost line of source, or else the file that was read and the op's name."""
        parts = _PLACE.findall(str(self.handle))
        for file, line, column in parts:
            if line:
                file = unquote(file)
                return FileLocation(self.file if file == PARSED_TEXT else file, int(line), int(column or 0))
        return FileLocation(self.file, name=unquote(parts[0][0]) if parts else "")

    @property
    def name(self) -> str | None:
        """The name that a `NameLoc` gives."""
        return self.handle.name_str if type(self.handle).__name__ == "NameLoc" else None

    def __str__(self) -> str:
        return str(self.place)


def spell_location(location: Location) -> str:
    if isinstance(location, MlirLocation):
        return str(location.handle).replace(f'"{PARSED_TEXT}":', f"{quote(location.file)}:")
    if isinstance(location, FileLocation) and location.line:
        return f"loc({quote(location.file)}:{location.line}:{location.column})"
    return f"loc({quote(str(location))})" if location else "loc(unknown)"
