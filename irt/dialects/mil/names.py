"""The names that Core ML accepts for variables, ops and functions."""

from __future__ import annotations

import re
from collections.abc import Iterable

from irt.dialects.mil.form import DEFAULT_OPSET
from irt.dialects.mil.schema import MIL_DTYPES
from irt.errors import InputError
from irt.ir import Module

_WORDS = {"any", "dict", "false", "func", "list", "program", "tensor", "true", "tuple", *MIL_DTYPES}


def is_identifier(name: str) -> bool:
    return name.isascii() and name.replace("@", "_").isidentifier() and name[0] != "@"


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if not is_identifier(name):
            raise InputError(f"the name {name!r} is illegal: use ASCII letters, digits and '_', and no digit first")


def is_legal(name: str, opset: int) -> bool:
    return is_identifier(name) and name not in _WORDS and (name != "state" or opset < 18)


def note_renamed(module: Module, wishes: Iterable[str], names: Iterable[str]) -> None:
    """Tell the user which inputs, outputs or functions do not have the names that they had."""
    if changes := [f"'{wish}' is called '{name}'" for wish, name in zip(wishes, names) if wish != name]:
        listed = ", ".join(changes[:3]) + (f", and {len(changes) - 3} more are renamed" if changes[3:] else "")
        note = f"Core ML needs distinct names of ASCII letters, digits and '_' that are no keywords, so {listed}"
        if note not in module.notes:
            module.notes.append(note)


class Names:
    """Hands out legal names, each once."""

    def __init__(self, opset: int = DEFAULT_OPSET) -> None:
        self._opset = opset
        self._suffixes: dict[str, int] = {}

    def claim(self, wish: str) -> str:
        """`wish` if it is legal and free, or else a name like it."""
        if not is_legal(wish, self._opset):
            wish = re.sub(r"\W", "_", wish, flags=re.ASCII)
            wish = wish if is_legal(wish, self._opset) else f"var_{wish}"
        name = wish
        while name in self._suffixes:
            self._suffixes[wish] += 1
            name = f"{wish}_{self._suffixes[wish]}"
        self._suffixes[name] = 0
        return name
