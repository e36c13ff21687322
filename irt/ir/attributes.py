"""Attributes of dialect ops are plain Python values.

| Python | MLIR |
|---|---|
| `bool`, `int`, `float`, `str` | `true`, `1 : i64`, `1.0 : f64`, `"text"` |
| `tuple` of `int` | `array<i64: ...>` |
| `list`, `dict` | `[...]`, `{...}` |
| `Weight` | `dense<...>`, `dense_resource<...>` |
| `Symbol` | `@name` |
| `Verbatim` | anything else, as MLIR prints it; `float` and `int` read one such as `0.5 : f32` |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt.errors import require
from irt.ir.types import DTYPES
from irt.ir.weights import Weight
from irt.shapes import Dim, SymDim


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

    @property
    def number(self) -> int | float:
        """3, from `3 : i32`. Declines if it is no number."""
        literal, _, type = self.text.partition(" : ")
        require(type in DTYPES, f"irt cannot read the number {self}")
        dtype = DTYPES[type]
        if literal.startswith("0x"):  # A float that has no exact decimal is printed as its bits.
            return float(np.array(int(literal, 16), f"u{dtype.bits // 8}").view(dtype.numpy))
        return float(literal) if dtype.is_float else int(literal)

    def __float__(self) -> float:
        return float(self.number)

    def __int__(self) -> int:
        return int(self.number)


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


def symbolic_sizes(attributes: Iterable[Any]) -> list[SymDim]:
    """Those among the attributes of a vocabulary op, which may stand in tuples."""
    found = []
    for attribute in attributes:
        if isinstance(attribute, SymDim):
            found.append(attribute)
        elif type(attribute) is tuple:
            found += symbolic_sizes(attribute)
    return found


def map_symbolic_sizes(attribute: Any, change: Callable[[Dim], Dim]) -> Any:
    if type(attribute) is tuple:
        return tuple([map_symbolic_sizes(item, change) for item in attribute])
    return change(attribute) if isinstance(attribute, SymDim) else attribute
