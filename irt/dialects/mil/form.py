"""How a MIL op is held in the graph.

MIL passes arguments by name. A `mil.*` op lists in `params` the name of each operand, repeated for a tuple such as
`concat`'s `values`. An argument that is a literal is no operand but an attribute of that name, holding a `Weight`:

    %y = "mil.transpose"(%x) {params = ["x"], perm = dense<[1, 0]> : tensor<2xi32>}

A constant is `mil.const` with the attribute `val`, and a nested block ends in `mil.yield`. The name of a MIL variable
is `Value.name`: only a wish, which writers make legal and unique. Any other MIL attribute has a dot in its name.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from irt.ir import Block, Function, Op, Type, Value, Weight

Argument: TypeAlias = Value | Weight | Sequence[Value]

OPSET = "mil.opset"
"""The function attribute that holds the iOS version whose ops it uses."""
DEFAULT_OPSET = 18
OP_NAME = "mil.name"
"""The attribute that holds an op's own name, where that is not the name of its first result."""
ATTRIBUTES = "mil.attributes"
"""The dictionary of those MIL attributes of a program, function or op that mean nothing to irt."""
DEFAULT_SHAPE, SHAPES, SHAPE_RANGES = "mil.default_shape", "mil.shapes", "mil.shape_ranges"
"""The attributes of a flexible input: its usual shape, and the shapes or the range of each axis that it may have."""
METADATA, USER_METADATA = "mil.metadata", "mil.user_metadata"
"""The module attributes that hold the author and the like, and the user's own keys."""
DESCRIPTION, IMAGE = "mil.description", "mil.image"
"""The attributes of an input or output that hold its description, and the colour layout if it is an image."""
CLASS_LABELS = "mil.class_labels"
"""The labels, on the output that is the position of the best one, until it and the next output become a `classify`."""
PREDICTED_LABEL, PREDICTED_PROBABILITIES = "mil.predicted_label", "mil.predicted_probabilities"
"""The function attributes that name a classifier's outputs."""
STATE_BASE = 2048
"""A state holds a wide integer as two digits of this base, the high one first: fp16 has every integer up to it."""
OPTIONAL = "mil.optional"
"""Marks an input that a caller may leave out."""
DEFAULT_VALUE, DOUBLE = "mil.default_value", "mil.double"
"""What fills an optional input that is left out, and the mark of an fp32 array that an app passes in fp64."""
SPECIFICATION = "mil.specification_version"
"""The module attribute that holds the version of the model's format, where that is newer than its ops need."""
TILED = "mil.tiled"
"""The hint on a viewed `select` that lists the positions of the operands that its author tiled to the full shape."""
COMPOSITE = "mil.composite"
"""A constant list, tuple or dictionary, such as a classifier's labels. Its `val` is nested lists."""
CONSTANTS = ("mil.const", COMPOSITE)


def opset(function: Function) -> int:
    return int(function.op.attrs.get(OPSET, DEFAULT_OPSET))


def is_compressed(op: Op) -> bool:
    return op.name.startswith("mil.constexpr_")


def is_constant(op: Op) -> bool:
    """Whether `op` is a constant or a compressed weight."""
    return op.name in CONSTANTS or is_compressed(op)


def create(type: str, arguments: Mapping[str, Argument], types: Sequence[Type], blocks: Sequence[Block] = ()) -> Op:
    """A floating MIL op."""
    operands: list[Value] = []
    params: list[str] = []
    attrs: dict[str, Any] = {}
    for name, argument in arguments.items():
        if isinstance(argument, Weight):
            attrs[name] = argument
        else:
            values = [argument] if isinstance(argument, Value) else argument
            operands += values
            params += [name] * len(values)
    if params:
        attrs["params"] = params
    return Op(f"mil.{type}", operands, types, attrs, blocks)


def arguments(op: Op) -> dict[str, list[Value] | Weight]:
    """The arguments of a MIL op by name: a literal, or the operands bound to that name."""
    operands: dict[str, list[Value]] = {}
    for name, operand in zip(op.attrs.get("params", ()), op.operands):
        operands.setdefault(name, []).append(operand)
    literals = {name: item for name, item in op.attrs.items() if isinstance(item, Weight) and "." not in name}
    return {**operands, **literals}


def operand(op: Op, name: str) -> Value | Weight | None:
    """The one value or literal that a MIL op has for the parameter `name`."""
    argument = arguments(op).get(name)
    return argument[0] if isinstance(argument, list) else argument


def literal(op: Op, name: str) -> Any:
    """The argument `name` as plain Python, if it is a known constant, viewed or not; otherwise None."""
    argument = operand(op, name)
    if isinstance(argument, Value):
        argument = argument.op.attrs["val"] if argument.op and argument.op.name == "mil.const" else argument.weight
    return argument.array().tolist() if argument is not None and argument.known else None


def is_fixed(argument: Value | Weight) -> bool:
    """Whether `argument` is computed from constants alone, so that Core ML can fold it."""
    found = [argument] if isinstance(argument, Value) else []
    seen = set(found)
    for value in found:  # Breadth first, since an input is seldom far.
        if value.op is None or value.op.regions or value.op.name.startswith("mil.random_"):
            return False
        found += set(value.op.operands) - seen
        seen.update(value.op.operands)
    return True


def spell_ranges(ranges: Sequence[Sequence[int]]) -> str:
    """As `--input-shape` takes them: `1x16:512`."""
    return "x".join(str(low) if low == high else f"{low}:{high}" for low, high in ranges)
