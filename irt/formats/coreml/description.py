"""A model's `ModelDescription` message: read into attributes, and written from them and the program's signature."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from irt.dialects.mil import form
from irt.dialects.mil.schema import DTYPE_NAMES
from irt.errors import InputError, UnsupportedError
from irt.formats.coreml.features import CHANNELS, completed
from irt.formats.coreml.messages import FEATURES
from irt.formats.coreml.syntax import Body, Feature, Func, Program, spell
from irt.ir import ENTRY, F16, F32, I8, I32, I64, STRING, OpaqueType, StateType, TensorType, Type, fits

_ARRAY, _COLORS = FEATURES.ArrayFeatureType, FEATURES.ImageFeatureType.ColorSpace
_ARRAY_TYPES = {F32: _ARRAY.FLOAT32, F16: _ARRAY.FLOAT16, I32: _ARRAY.INT32, I8: _ARRAY.INT8}
_CLASSIFIER = {form.PREDICTED_LABEL: "predictedFeatureName", form.PREDICTED_PROBABILITIES: "predictedProbabilitiesName"}
_LABEL_FIELDS: dict[Type, str] = {TensorType((), STRING): "string", TensorType((), I64): "int64"}
_DICT_FIELDS = {"dict<string, fp64>": "stringKeyType", "dict<int64, fp64>": "int64KeyType"}


def read(description: Any, program: Program) -> None:
    """Add what `description` says to `program`, whose functions, inputs and outputs take its order."""
    metadata = description.metadata
    fields = {field.name: value for field, value in metadata.ListFields() if isinstance(value, str)}
    found = {form.METADATA: fields, form.USER_METADATA: dict(sorted(metadata.userDefined.items()))}
    found[ENTRY] = description.defaultFunctionName
    program.described |= {name: value for name, value in found.items() if value}

    if len({function.name for function in program.functions}) < len(program.functions):
        raise InputError("two functions have one name")
    described = {function.name: function for function in description.functions} or {"main": description}
    if missing := described.keys() - {function.name for function in program.functions}:
        raise InputError(f"the description has the function '{min(missing)}', which the program lacks")
    functions = {function.name: function for function in program.functions}
    public = [_described(functions.pop(name), found) for name, found in described.items()]
    program.functions = [*public, *(replace(function, is_public=False) for function in functions.values())]


def _described(function: Func, description: Any) -> Func:
    types = dict(function.body.inputs)
    if len(types) < len(function.body.inputs):
        raise InputError("two inputs have one name", function.location)
    inputs = _read_features([*description.input, *description.state], types, "input")
    outputs = _read_features(list(description.output), _output_types(function), "output")
    # Apple's compiler sorts the inputs by name.
    plain = (name for name in inputs if not isinstance(types[name], StateType))
    states = (name for name in inputs if isinstance(types[name], StateType))
    names = [next(states if isinstance(type, StateType) else plain) for type in types.values()]
    body = Body([(name, types[name]) for name in names], function.body.statements, list(outputs))
    attrs = {name: value for name, field in _CLASSIFIER.items() if (value := getattr(description, field))}
    return replace(function, body=body, described=attrs, inputs=inputs, outputs=outputs)


def _output_types(function: Func) -> dict[str, Type]:
    types = dict(function.body.inputs)
    types.update(result for statement in function.body.statements for result in statement.results)
    if undefined := [name for name in function.body.outputs if name not in types]:
        raise InputError(f"'{undefined[0]}' is not defined", function.location)
    return {name: types[name] for name in function.body.outputs}


def _read_features(described: list[Any], types: dict[str, Type], role: str) -> dict[str, Feature]:
    if sorted(names := [feature.name for feature in described]) != sorted(types):
        raise InputError(f"the description has the {role}s {names}, but the program has {list(types)}")
    features = {}
    for feature in described:
        found = {form.DESCRIPTION: feature.shortDescription, form.OPTIONAL: feature.type.isOptional}
        found = {name: value for name, value in found.items() if value} | dict(_read_type(feature.type))
        if problem := _disagreement(feature.type, found, types[feature.name], role):
            type = spell(types[feature.name])
            raise InputError(f"the {role} '{feature.name}' is a {type}, but the description gives it {problem}")
        features[feature.name] = found
    return features


def _read_type(type: Any) -> Iterator[tuple[str, Any]]:
    if type.HasField("imageType"):
        image = type.imageType
        if (color := dict(map(reversed, _COLORS.items())).get(image.colorSpace)) not in CHANNELS:
            raise InputError(f"unknown colour space {image.colorSpace}")
        leading = [1, CHANNELS[color]]
        yield form.IMAGE, color
        yield form.DEFAULT_SHAPE, [*leading, image.height, image.width]
        shapes = [[*leading, size.height, size.width] for size in image.enumeratedSizes.sizes]
        ranges = []
        if image.HasField("imageSizeRange"):
            height, width = _bounds(image.imageSizeRange.heightRange), _bounds(image.imageSizeRange.widthRange)
            ranges = [*([size, size] for size in leading), height, width]
    else:
        array = type.stateType.arrayType if type.HasField("stateType") else type.multiArrayType
        if array.dataType == _ARRAY.DOUBLE:
            yield form.DOUBLE, True
        if field := array.WhichOneof("defaultOptionalValue"):
            yield form.DEFAULT_VALUE, getattr(array, field)
        if array.shape:
            yield form.DEFAULT_SHAPE, list(array.shape)
        shapes = [list(shape.shape) for shape in array.enumeratedShapes.shapes]
        ranges = [_bounds(bounds) for bounds in array.shapeRange.sizeRanges]
    if shapes or ranges:
        yield (form.SHAPES, shapes) if shapes else (form.SHAPE_RANGES, ranges)


def _bounds(size_range: Any) -> list[int]:
    return [size_range.lowerBound, size_range.upperBound]


def _disagreement(described: Any, feature: Feature, type: Type, role: str) -> str | None:
    kind = described.WhichOneof("Type")
    if (kind == "stateType") != isinstance(type, StateType):
        return "another kind"
    tensor = type.tensor if isinstance(type, StateType) else type
    if kind not in ("multiArrayType", "stateType", "imageType"):
        return None if role == "output" and (type in _LABEL_FIELDS or spell(type) in _DICT_FIELDS) else "another kind"
    if not isinstance(tensor, TensorType):
        return "another kind"
    if (shape := feature.get(form.DEFAULT_SHAPE)) and not fits(shape, tensor.shape or (1,)):
        return f"the shape {shape}"
    number = (described.stateType.arrayType if kind == "stateType" else described.multiArrayType).dataType
    dtype = next((dtype for dtype, known in _ARRAY_TYPES.items() if known == number), tensor.dtype)
    return None if dtype is tensor.dtype else f"the element type {DTYPE_NAMES[dtype]}"


def write(program: Program, description: Any) -> None:
    """Fill in `description`. A model's only function is renamed `main`, as Core ML demands."""
    if form.METADATA in program.described or form.USER_METADATA in program.described:
        metadata = {
            **program.described.get(form.METADATA, {}),
            "userDefined": program.described.get(form.USER_METADATA, {}),
        }
        description.metadata.CopyFrom(type(description.metadata)(**metadata))
    public = [function for function in program.functions if function.is_public]
    if not public:
        raise UnsupportedError("a Core ML model needs a public function", program.location)
    if len(public) == 1 and ENTRY not in program.described:
        for function in program.functions:
            if function.name == "main":
                function.name = public[0].name
        public[0].name = "main"
        _write_function(public[0], description)
        return
    if min(function.opset for function in public) < 18:
        raise UnsupportedError("a Core ML model with several functions needs the opset of iOS 18", program.location)
    names = [function.name for function in public]
    description.defaultFunctionName = program.described.get(ENTRY, "main" if "main" in names else names[0])
    for function in public:
        _write_function(function, description.functions.add(name=function.name))


def _write_function(function: Func, description: Any) -> None:
    for name, field in _CLASSIFIER.items():
        setattr(description, field, function.described.get(name, ""))
    try:
        for name, type in function.body.inputs:
            if isinstance(type, OpaqueType):
                raise UnsupportedError(f"'{name}' is a {spell(type)}, which a Core ML model cannot take")
            feature = completed(function.inputs[name], type.shape if isinstance(type, TensorType) else ())
            group = description.state if isinstance(type, StateType) else description.input
            group.add(**_feature(name, type, feature))
        for name, type in _output_types(function).items():
            description.output.add(**_feature(name, type, function.outputs[name]))
    except UnsupportedError as error:
        raise UnsupportedError(error.cause, function.location) from None
    # MIL text does not say which outputs make a model a classifier, but its `classify` op does.
    for statement in function.body.statements:
        names = [name for name, _ in statement.results]
        if statement.type == "classify" and not function.described and set(names) <= set(function.body.outputs):
            description.predictedFeatureName, description.predictedProbabilitiesName = names


def _feature(name: str, type: Type, feature: Feature) -> dict[str, Any]:
    fields: dict[str, Any]
    if type in _LABEL_FIELDS:
        fields = {f"{_LABEL_FIELDS[type]}Type": {}}
    elif spell(type) in _DICT_FIELDS:
        fields = {"dictionaryType": {_DICT_FIELDS[spell(type)]: {}}}
    elif isinstance(type, StateType) and type.tensor.is_static and type.tensor.dtype in _ARRAY_TYPES:
        fields = {"stateType": {"arrayType": _array(type.tensor, feature)}}
    elif isinstance(type, TensorType):
        fields = (
            {"imageType": _image(type, feature)} if form.IMAGE in feature else {"multiArrayType": _array(type, feature)}
        )
    else:
        raise UnsupportedError(f"'{name}' is a {spell(type)}, which a Core ML model cannot take or return")
    fields["isOptional"] = feature.get(form.OPTIONAL, False)
    return {"name": name, "shortDescription": feature.get(form.DESCRIPTION, ""), "type": fields}


def _size_range(bounds: list[int]) -> dict[str, int]:
    return {"lowerBound": bounds[0], "upperBound": bounds[1]}


def _array(type: TensorType, feature: Feature) -> dict[str, Any]:
    is_double = feature.get(form.DOUBLE) and type.dtype is F32
    fields = {"dataType": _ARRAY.DOUBLE if is_double else _ARRAY_TYPES[type.dtype]}
    fields["shape"] = type.shape if type.is_static else feature.get(form.DEFAULT_SHAPE, ())
    if form.SHAPES in feature:
        fields["enumeratedShapes"] = {"shapes": [{"shape": shape} for shape in feature[form.SHAPES]]}
    elif form.SHAPE_RANGES in feature:
        fields["shapeRange"] = {"sizeRanges": [_size_range(bounds) for bounds in feature[form.SHAPE_RANGES]]}
    if form.DEFAULT_VALUE in feature and type.dtype.is_integer:
        fields["intDefaultValue"] = int(feature[form.DEFAULT_VALUE])
    elif form.DEFAULT_VALUE in feature:
        fields["doubleDefaultValue" if is_double else "floatDefaultValue"] = feature[form.DEFAULT_VALUE]
    return fields


def _image(type: TensorType, feature: Feature) -> dict[str, Any]:
    feature = completed(feature, type.shape)
    color = feature[form.IMAGE]
    if CHANNELS[color] == 1:
        color = "GRAYSCALE_FLOAT16" if color == "GRAYSCALE_FLOAT16" and type.dtype is F16 else "GRAYSCALE"
    height, width = feature.get(form.DEFAULT_SHAPE, type.shape)[2:]
    fields = {"colorSpace": _COLORS.Value(color), "height": height, "width": width}
    if form.SHAPES in feature:
        fields["enumeratedSizes"] = {
            "sizes": [{"height": shape[2], "width": shape[3]} for shape in feature[form.SHAPES]]
        }
    elif form.SHAPE_RANGES in feature:
        fields["imageSizeRange"] = dict(
            zip(("heightRange", "widthRange"), map(_size_range, feature[form.SHAPE_RANGES][2:]))
        )
    return fields
