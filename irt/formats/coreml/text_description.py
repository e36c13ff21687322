"""What MIL text holds of a model's description.

Flexible shapes are the function attribute `FlexibleShapeInformation`, as Apple's compiler writes it. MIL has no place
for the rest (metadata, images, classifiers), so that it goes into one entry of `buildInfo`, as JSON.
"""

from __future__ import annotations

import json
from typing import Any

from irt.dialects.mil.form import DEFAULT_SHAPE, SHAPE_RANGES, SHAPES
from irt.errors import InputError
from irt.formats.coreml.literals import parse_type
from irt.formats.coreml.syntax import STRING_DICT, Composite, Func, Literal, Program

_FLEXIBLE, _BUILD_INFO, _ENTRY = "FlexibleShapeInformation", "buildInfo", "irt-description"
_SHAPE_DICT = "dict<string, tensor<int32, [?]>>"
_SECTIONS = {
    "DefaultShapes": _SHAPE_DICT,
    "EnumeratedShapes": f"dict<string, {_SHAPE_DICT}>",
    "RangeDims": "dict<string, list<tensor<int32, [2]>, ?>>",
}
_KEYS = {"DefaultShapes": DEFAULT_SHAPE, "RangeDims": SHAPE_RANGES}


def read(program: Program) -> None:
    """Move the description out of the program's attributes."""
    info = program.attributes.get(_BUILD_INFO)
    if isinstance(info, Composite) and info.type == STRING_DICT and _ENTRY in (entries := dict(info.value)):
        try:
            stored = json.loads(entries.pop(_ENTRY))
            program.described |= stored.get("model", {})
            for function in program.functions:
                found = stored.get("functions", {}).get(function.name, {})
                function.described, function.is_public = dict(found.get("attrs", {})), not found.get("private")
                function.inputs = {name: dict(feature) for name, feature in found.get("inputs", {}).items()}
                function.outputs = {name: dict(feature) for name, feature in found.get("outputs", {}).items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise InputError(f"the entry '{_ENTRY}' of {_BUILD_INFO} is damaged", program.location) from None
        program.attributes[_BUILD_INFO] = Composite(STRING_DICT, [list(entry) for entry in entries.items()])
        if not entries:
            del program.attributes[_BUILD_INFO]
    for function in program.functions:
        if flexible := function.attributes.pop(_FLEXIBLE, None):
            _read_shapes(function, flexible)


def _read_shapes(function: Func, flexible: Literal) -> None:
    try:
        for section, entries in flexible.value:  # type: ignore[union-attr]
            for name, value in entries:
                if section in _KEYS:
                    function.inputs.setdefault(name, {})[_KEYS[section]] = value
                elif section == "EnumeratedShapes":
                    for input, shape in value:
                        function.inputs.setdefault(input, {}).setdefault(SHAPES, []).append(shape)
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{_FLEXIBLE} does not have the form that Core ML gives it", function.location) from None


def write(program: Program) -> None:
    """Move the description into the program's attributes."""
    functions = {}
    for function in program.functions:
        _write_shapes(function)
        inputs, outputs = _filled(function.inputs), _filled(function.outputs)
        found = {"attrs": function.described, "inputs": inputs, "outputs": outputs, "private": not function.is_public}
        functions[function.name] = _filled(found)
    if stored := _filled({"model": program.described, "functions": _filled(functions)}):
        info = program.attributes.get(_BUILD_INFO)
        entries = info.value if isinstance(info, Composite) and info.type == STRING_DICT else []
        entry = [_ENTRY, json.dumps(stored, ensure_ascii=False, sort_keys=True)]
        program.attributes[_BUILD_INFO] = Composite(STRING_DICT, [*entries, entry])


def _write_shapes(function: Func) -> None:
    def taken(key: str) -> list[list[Any]]:
        return [[name, feature.pop(key)] for name, feature in function.inputs.items() if key in feature]

    choices = taken(SHAPES)
    sections = {section: taken(key) for section, key in _KEYS.items()}
    sections["EnumeratedShapes"] = [
        [f"{index:08x}", [[name, shapes[index]] for name, shapes in choices if index < len(shapes)]]
        for index in range(max((len(shapes) for _, shapes in choices), default=0))
    ]
    if used := [section for section in _SECTIONS if sections[section]]:
        type = parse_type(f"tuple<{', '.join(f'tuple<string, {_SECTIONS[section]}>' for section in used)}>")
        function.attributes[_FLEXIBLE] = Composite(type, [[section, sections[section]] for section in used])


def _filled(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: entry for name, entry in entries.items() if entry}
