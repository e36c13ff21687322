"""`--verify-diagnostics`: comparing what irt says with the `expected-error` and `expected-remark` comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_EXPECTED = re.compile(r"(\w+)-(error|remark)\s*(?:@(above|below|[+-]\d+))?\s*\{\{(.*?)\}\}")
_LINE = re.compile(r":(\d+)(?::\d+)?(?!\d)")


class Diagnostic(NamedTuple):
    kind: str
    line: int
    text: str

    @staticmethod
    def at(kind: str, location: object, text: str) -> Diagnostic:
        line = _LINE.search(str(location)) or _LINE.search(text)
        return Diagnostic(kind, int(line[1]) if line else 0, text)


def _expected(source: str, first_line: int, dialect: str | None) -> Iterator[Diagnostic]:
    lines = source.splitlines()
    for index, line in enumerate(lines):
        for prefix, kind, place, text in _EXPECTED.findall(line):
            if prefix not in ("expected", dialect):
                continue
            target = index
            if place in ("above", "below"):
                while 0 <= target < len(lines) and _EXPECTED.search(lines[target]):
                    target += 1 if place == "below" else -1
            elif place:
                target += int(place)
            yield Diagnostic(kind, first_line + target, text)


def mismatches(
    source: str, first_line: int, name: str, produced: Iterable[Diagnostic], dialect: str | None
) -> Iterator[str]:
    """A message for each diagnostic that was expected and not produced, or the reverse.

    A comment that has a dialect in the place of `expected`, as `mil-remark` does, counts only for that `dialect`.
    """
    unexpected = list(dict.fromkeys(produced))
    for wanted in _expected(source, first_line, dialect):
        found = next((each for each in unexpected if each[:2] == wanted[:2] and wanted.text in each.text), None)
        if found:
            unexpected.remove(found)
        else:
            yield f"{name}:{wanted.line}: error: expected {wanted.kind} '{wanted.text}' was not produced"
    for each in unexpected:
        yield f"{name}:{each.line}: error: unexpected {each.kind}: {each.text}"
