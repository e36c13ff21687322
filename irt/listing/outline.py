"""The lines of a listing, as a tree by their indentation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from irt.errors import Error, InputError, describe
from irt.location import FileLocation


@dataclass
class Line:
    text: str
    location: FileLocation
    children: list[Line] = field(default_factory=list)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Whatever goes wrong here is this line's fault: an op may raise anything on arguments of the wrong kind."""
        try:
            yield
        except Exception as error:
            cause = error.msg if isinstance(error, SyntaxError) else describe(error)
            raise InputError(cause, (isinstance(error, Error) and error.location) or self.location) from None


def outline(text: str, file: str, first_line: int) -> list[Line]:
    """The outermost lines, without comments. A line goes on while a bracket is open."""
    enclosing, depth = [Line("", FileLocation(file))], 0
    for number, text_line in enumerate(re.sub(r"//.*", "", text).split("\n"), first_line):
        if depth:
            enclosing[-1].text += f" {text_line.strip()}"
        elif text_line.strip():
            line = Line(text_line.strip(), FileLocation(file, number, len(text_line) - len(text_line.lstrip()) + 1))
            while enclosing[-1].location.column >= line.location.column:
                enclosing.pop()
            enclosing[-1].children.append(line)
            enclosing.append(line)
        depth = max(depth + sum(map(text_line.count, "([")) - sum(map(text_line.count, ")]")), 0)
    if depth:
        raise InputError("a bracket is never closed", enclosing[-1].location)
    return enclosing[0].children
