"""Indexing maps, as far as their results are sums of loops."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from irt.errors import Decline
from irt.ir import Verbatim

_MAP = re.compile(r"affine_map<\(.*\) -> \((.*)\)>")
_TERM = re.compile(r"(-?)d(\d+)(?: \* (\d+))?")


class Index(NamedTuple):
    """The position along one axis: `offset`, plus each loop's counter times its step."""

    steps: dict[int, int]
    offset: int = 0

    @property
    def loop(self) -> int | None:
        """The loop whose counter this is, unchanged."""
        return next(iter(self.steps)) if list(self.steps.values()) == [1] and not self.offset else None


Map = tuple[Index, ...]


def plain_map(loops: Sequence[int]) -> Map:
    return tuple([Index({loop: 1}) for loop in loops])


def loops_of(map: Map) -> list[int]:
    return [loop for index in map for loop in index.steps]


@functools.lru_cache(maxsize=1024)
def read_map(attribute: Verbatim) -> Map:
    if not (match := _MAP.fullmatch(attribute.text)):
        raise Decline("an indexing map has symbols")
    return tuple([_read_index(text) for text in match[1].split(", ") if text])


def _read_index(text: str) -> Index:
    steps, offset = {}, 0
    for term in text.split(" + "):
        if term.isdigit():
            offset += int(term)
        elif match := _TERM.fullmatch(term):
            steps[int(match[2])] = int(match[1] + (match[3] or "1"))
        else:
            raise Decline(f"the index {text} is not a sum of loops")
    return Index(steps, offset)


def spell_map(loops: int, indices: Sequence[str]) -> Verbatim:
    return Verbatim(f"affine_map<({', '.join(counters(loops))}) -> ({', '.join(indices)})>")


def counters(loops: int) -> tuple[str, ...]:
    return tuple([f"d{loop}" for loop in range(loops)])
