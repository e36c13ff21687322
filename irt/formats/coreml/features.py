"""The attributes that hold a model's description in the graph, and how they are kept true to its signature."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from irt.dialects.mil import form
from irt.errors import InputError
from irt.formats.coreml.syntax import Feature
from irt.ir import DYNAMIC, ENTRY, Shape, TensorType, Type, fits

CHANNELS = {"GRAYSCALE": 1, "GRAYSCALE_FLOAT16": 1, "RGB": 3, "BGR": 3}
UNBOUNDED = -1


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


def _each(holds: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list | tuple) and all(map(holds, value))


def _is_text_dict(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


_is_shape = _each(lambda size: isinstance(size, int) and 0 <= size < 2**63)
_is_bounds = _each(lambda size: isinstance(size, int) and abs(size) < 2**63)
_METADATA_FIELDS = {"shortDescription", "versionString", "author", "license"}
_TEXT, _FLAG = (_is(str), "a string"), (_is(bool), "true or false")
_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    form.METADATA: (
        lambda value: _is_text_dict(value) and value.keys() <= _METADATA_FIELDS,
        f"a dictionary of strings, with keys among {', '.join(sorted(_METADATA_FIELDS))}",
    ),
    form.USER_METADATA: (_is_text_dict, "a dictionary of strings"),
    form.SPECIFICATION: (lambda value: isinstance(value, int) and 0 < value < 1000, "a version number"),
    **dict.fromkeys([ENTRY, form.PREDICTED_LABEL, form.PREDICTED_PROBABILITIES, form.DESCRIPTION], _TEXT),
    **dict.fromkeys([form.OPTIONAL, form.DOUBLE], _FLAG),
    form.DEFAULT_VALUE: (_is(int, float), "a number"),
    form.IMAGE: (lambda value: isinstance(value, str) and value in CHANNELS, f"one of {', '.join(CHANNELS)}"),
    form.DEFAULT_SHAPE: (_is_shape, "a list of sizes"),
    form.SHAPES: (_each(_is_shape), "a list of shapes"),
    form.SHAPE_RANGES: (
        _each(lambda pair: _is_bounds(pair) and len(pair) == 2 and pair[0] >= 0),
        "a list of [low, high]",
    ),
}


def checked(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `attrs` that belong to the description. People edit them, so each is checked."""
    found = {name: value for name, value in attrs.items() if name in _FORMS}
    for name, value in found.items():
        holds, wanted = _FORMS[name]
        if not holds(value):
            raise InputError(f"the attribute {name} must be {wanted}")
    return found


def fitted(features: Mapping[str, Feature], types: Mapping[str, Type]) -> dict[str, Feature]:
    """`features` without what no longer holds for `types`: a pass may have fixed a shape or changed an element type."""
    shapes = {name: type.shape for name, type in types.items() if isinstance(type, TensorType)}
    choices = {
        name: feature[form.SHAPES] for name, feature in features.items() if form.SHAPES in feature and name in shapes
    }
    # The enumerated shapes of several inputs go together by position.
    ruled_out = {
        (len(listed), index)
        for name, listed in choices.items()
        for index, shape in enumerate(listed)
        if not fits(shape, shapes[name])
    }
    result = {}
    for name in types:
        feature = result[name] = dict(features.get(name, {}))
        default, listed, ranges = (feature.pop(key, ()) for key in (form.DEFAULT_SHAPE, form.SHAPES, form.SHAPE_RANGES))
        shape = shapes.get(name, ())
        if form.IMAGE in feature and not (len(shape) == 4 and fits((1, CHANNELS[feature[form.IMAGE]]), shape[:2])):
            raise InputError(
                f"'{name}' is a {types[name]}, but an image is 1 x {CHANNELS[feature[form.IMAGE]]} x height x width; "
                f"take {form.IMAGE} off it and give --image-input or --image-output, which move the channels"
            )
        if DYNAMIC not in shape:
            continue
        if listed := [list(choice) for index, choice in enumerate(listed) if (len(listed), index) not in ruled_out]:
            feature[form.SHAPES] = listed
            default = default if list(default) in listed else listed[0]
        elif len(ranges) == len(shape):
            feature[form.SHAPE_RANGES] = [
                list(pair) if size == DYNAMIC else [size, size] for pair, size in zip(ranges, shape)
            ]
        if len(default) == len(shape):
            feature[form.DEFAULT_SHAPE] = [stored if size == DYNAMIC else size for stored, size in zip(default, shape)]
    return result


def completed(feature: Feature, shape: Shape) -> Feature:
    """A fitted input with the default shape and the flexibility that Core ML demands of a dynamic one."""
    if DYNAMIC not in shape or form.SHAPES in feature:
        return feature
    ranges = feature.get(form.SHAPE_RANGES) or [[1, UNBOUNDED] if size == DYNAMIC else [size, size] for size in shape]
    wishes = feature.get(form.DEFAULT_SHAPE) or [1] * len(shape)
    default = [max(low, wish if high < 0 else min(wish, high)) for wish, (low, high) in zip(wishes, ranges)]
    return feature | {form.SHAPE_RANGES: ranges, form.DEFAULT_SHAPE: default}
