"""A MIL program as its files hold it: statements that refer to variables by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from irt.dialects.mil.schema import DTYPE_NAMES
from irt.errors import InputError
from irt.ir import DYNAMIC, STRING, ArrayWeight, Location, OpaqueType, StateType, TensorType, Type, Weight
from irt.shapes import Dim

MAX_NESTING = 64
"""How deep brackets may nest in text."""
MAX_TYPE_NESTING = 8
"""With the limit on blocks, this keeps a package within the 100 levels that protobuf reads."""


class Composite(NamedTuple):
    """A list, tuple or dictionary. Its value is nested lists of Python scalars; a dictionary is a list of pairs."""

    type: Type
    value: list[Any]


Literal: TypeAlias = Weight | Composite
Variable: TypeAlias = tuple[str, Type]


class Statement(NamedTuple):
    type: str
    results: Sequence[Variable]
    arguments: dict[str, list[str | Literal]]
    attributes: dict[str, Literal]
    blocks: Sequence[Body]
    name: str | None
    location: Location


class Body(NamedTuple):
    inputs: list[Variable]
    statements: list[Statement]
    outputs: list[str]


Feature: TypeAlias = dict[str, Any]
"""What a model's description says of an input or output beyond its type, as the attributes that the graph holds."""


@dataclass
class Func:
    name: str
    opset: int
    body: Body
    attributes: dict[str, Literal]
    location: Location
    described: dict[str, Any] = field(default_factory=dict)
    """What the description says of the function, as the attributes that the graph holds."""
    inputs: dict[str, Feature] = field(default_factory=dict)
    outputs: dict[str, Feature] = field(default_factory=dict)
    is_public: bool = True


@dataclass
class Program:
    functions: list[Func]
    attributes: dict[str, Literal]
    location: Location
    described: dict[str, Any] = field(default_factory=dict)
    """What the description says of the model, as the attributes that the graph holds."""
    notes: list[str] = field(default_factory=list)


def spell(type: Type) -> str:
    """A type as MIL text writes it."""
    if isinstance(type, StateType):
        return f"state<{spell(type.tensor)}>"
    if isinstance(type, OpaqueType):
        return type.text.removeprefix("!mil.")
    if not type.shape:
        return DTYPE_NAMES[type.dtype]
    return f"tensor<{DTYPE_NAMES[type.dtype]}, [{', '.join(map(_spell_size, type.shape))}]>"


def _spell_size(size: Dim) -> str:
    return "?" if size == DYNAMIC else str(size)


def compound_type(kind: str, items: Sequence[Type], length: int = DYNAMIC) -> Type:
    """A `state`, `list`, `tuple` or `dict` type. Only a list has a length."""
    if kind == "state":
        if len(items) != 1 or not isinstance(items[0], TensorType):
            raise InputError("a state holds one tensor")
        return StateType(items[0])
    if len(items) != (count := {"list": 1, "dict": 2}.get(kind, len(items))):
        raise InputError(f"a {kind} type is made of {count} types, not {len(items)}")
    parts = [*map(spell, items), *([_spell_size(length)] if kind == "list" else [])]
    text = f"{kind}<{', '.join(parts)}>"
    if max(accumulate(1 if bracket == "<" else -1 for bracket in re.findall("[<>]", text))) > MAX_TYPE_NESTING:
        raise InputError(f"a type nests deeper than the limit of {MAX_TYPE_NESTING}")
    return OpaqueType(f"!mil.{text}")


STRING_DICT = compound_type("dict", [TensorType((), STRING)] * 2)


def string(text: str) -> Weight:
    return ArrayWeight(text, STRING)


def take_name(attributes: dict[str, Literal]) -> str | None:
    """Remove an op's name from its attributes."""
    name = attributes.pop("name", None)
    if name is not None and (not isinstance(name, Weight) or name.type != ((), STRING)):
        raise InputError("the name of an op must be a string")
    return None if name is None else str(name.array())


@contextmanager
def located(location: Location | str) -> Iterator[None]:
    """Give `location` to the input errors that have none."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.location or location) from None


def legacy_model(kind: str) -> InputError:
    """The error for a Core ML model of a `kind` other than an ML program."""
    if kind.startswith("pipeline"):
        advice = "save each ML program in it as a package of its own (its stages are in `spec.pipeline.models`)"
    else:
        advice = 'convert the original model again, with coremltools.convert(..., convert_to="mlprogram")'
    name = "legacy neuralnetwork" if kind.startswith("neuralNetwork") else kind
    return InputError(f"this is a {name} Core ML model, and irt reads only ML programs: {advice}")
