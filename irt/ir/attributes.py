"""Attributes of dialect ops are plain Python values.

| Python | MLIR |
|---|---|
| `bool`, `int`, `float`, `str` | `true`, `1 : i64`, `1.0 : f64`, `"text"` |
| `TypedNumber`, which is an `int` or a `float` | `3 : i32`, `0.5 : f32` |
| `tuple` of `int` | `array<i64: ...>` |
| `list`, `dict` | `[...]`, `{...}` |
| `Weight` | `dense<...>`, `dense_resource<...>` |
| `Symbol` | `@name` |
| `Verbatim` | anything else, as MLIR prints it |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt.ir.types import DType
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


class TypedNumber:
    """An `int` or a `float` that keeps its spelling in MLIR, and so a type other than `i64` or `f64`."""

    text: str

    @staticmethod
    def of(number: Any, dtype: DType) -> int | float:
        """`number` rounded to `dtype`."""
        if not dtype.is_float:
            return TypedNumber.parse(str(int(number)), dtype)
        with np.errstate(over="ignore"):
            return TypedNumber.parse(hex(np.asarray(number, dtype.numpy).view(f"u{dtype.numpy.itemsize}")), dtype)

    @staticmethod
    def parse(literal: str, dtype: DType) -> int | float:
        """A float may be given as its bits, in hexadecimal."""
        number: _TypedInt | _TypedFloat
        if not dtype.is_float:
            number = _TypedInt(literal)
        elif literal.startswith("0x"):
            number = _TypedFloat(np.array(int(literal, 16), f"u{dtype.numpy.itemsize}").view(dtype.numpy).item())
        else:
            number = _TypedFloat(literal)
        number.text = f"{literal} : {dtype}"
        return number


class _TypedInt(TypedNumber, int):
    pass


class _TypedFloat(TypedNumber, float):
    pass


def attribute_key(attribute: Any) -> Hashable:
    """A stand-in that is equal for attributes that mean the same."""
    if isinstance(attribute, Weight):
        return attribute.key
    if isinstance(attribute, dict):
        return frozenset([(name, attribute_key(item)) for name, item in attribute.items()])
    if isinstance(attribute, list):
        return tuple([attribute_key(item) for item in attribute])
    if isinstance(attribute, TypedNumber):
        return Verbatim(attribute.text)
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
