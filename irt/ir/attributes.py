"""Attributes of dialect ops are plain Python values.

| Python | MLIR |
|---|---|
| `bool`, `int`, `float`, `str` | `true`, `1 : i64`, `1.0 : f64`, `"text"` |
| `tuple` of `int` | `array<i64: ...>` |
| `list`, `dict` | `[...]`, `{...}` |
| `Weight` | `dense<...>`, `dense_resource<...>` |
| `Symbol` | `@name` |
| `Verbatim` | anything else, as MLIR prints it |
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from irt.ir.weights import Weight


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str

    def __repr__(self) -> str:
        return f"@{self.name}"


@dataclass(frozen=True, slots=True)
class Verbatim:
    text: str

    def __repr__(self) -> str:
        return self.text


def attribute_key(attribute: Any) -> Hashable:
    """A stand-in that is equal for attributes that mean the same."""
    if isinstance(attribute, Weight):
        return attribute.key
    if isinstance(attribute, dict):
        return frozenset([(name, attribute_key(item)) for name, item in attribute.items()])
    if isinstance(attribute, list):
        return tuple([attribute_key(item) for item in attribute])
    # As numbers, 0.0 and -0.0 would be equal.
    return attribute.hex() if isinstance(attribute, float) else attribute


def attribute_leaves(attribute: Any) -> Iterator[Any]:
    """All that is nested in lists and dicts."""
    if isinstance(attribute, dict | list):
        for item in attribute.values() if isinstance(attribute, dict) else attribute:
            yield from attribute_leaves(item)
    else:
        yield attribute
