"""Makes a program of a graph: every variable gets a legal name, and every literal the place that Core ML wants."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any

from irt.dialects.mil import form, schema
from irt.dialects.mil.names import Names, check_names, note_renamed
from irt.dialects.mil.schema import DTYPE_NAMES, Param
from irt.dialects.mil.verifier import verify
from irt.errors import InputError, UnsupportedError
from irt.formats.coreml import features
from irt.formats.coreml.literals import parse_type
from irt.formats.coreml.syntax import (
    STRING_DICT,
    Body,
    Composite,
    Feature,
    Func,
    Literal,
    Program,
    Statement,
    Variable,
    located,
    string,
)
from irt.ir import (
    BOOL,
    ENTRY,
    F16,
    F32,
    I8,
    I32,
    STRING,
    U8,
    ArrayWeight,
    Block,
    Function,
    Location,
    Module,
    Op,
    TensorType,
    Type,
    Value,
    Weight,
)

_INLINE = {"mil.classify": {"classes"}, "mil.reshape_like": {"begins", "ends", "end_masks"}}
"""The parameters, besides those of `constexpr` ops, that Core ML takes as literals only."""
_FEATURE_DTYPES = {F32: 15, I32: 15, F16: 16, I8: 26}
"""The element types of a model's inputs and outputs, with the opset that brought each."""


def flatten(module: Module, packaged: bool) -> Program:
    """A `packaged` program has the interface that Core ML demands, and is laid out as coremltools would."""
    verify(module)
    kinds = {op.name.removeprefix("mil."): op for op in module.body.walk() if op.results}
    for kind, op in kinds.items():
        if not schema.first_opset(kind) and op.name not in form.CONSTANTS:
            module.notes.append(f"{op.location}: no opset that irt knows has the op '{kind}'; it is written as it is")
    names = Names()
    with located(module.location):
        program = Program([], _attributes(module.attrs), module.location, features.checked(module.attrs))
    default = program.described.pop(ENTRY, None)
    for function in module.functions:
        with located(function.op.location or module.location):
            program.functions.append(_Flattener(function, packaged).function(names.claim(function.name)))
        if function.name == default and function.is_public:
            program.described[ENTRY] = program.functions[-1].name
    return program


def _attributes(attrs: Mapping[str, Any]) -> dict[str, Literal]:
    kept = attrs.get(form.ATTRIBUTES, {})
    if not isinstance(kept, dict):
        raise InputError(f"{form.ATTRIBUTES} must be a dictionary")
    check_names(kept)
    return {name: _literal(name, value) for name, value in kept.items()}


def _literal(name: str, value: Any) -> Literal:
    match value:
        case Weight():
            return value
        case dict():
            return Composite(STRING_DICT, [list(entry) for entry in value.items()])
        case [str(type), list(items)]:
            return Composite(parse_type(type), items)
    raise InputError(f"the MIL attribute '{name}' must be a tensor, a dictionary of strings, or [type, value]")


def _value_of(constant: Op) -> Literal:
    value = constant.attrs["val"]
    return value if isinstance(value, Weight) else Composite(constant.result.type, value)


def _with_defaults(op: str, given: dict[str, list[Value] | Weight], opset: int) -> dict[str, list[Value] | Weight]:
    """The arguments in the schema's order, with those that coremltools always writes: Core ML demands some of them."""
    params, arguments = schema.params(op, opset) or {}, {}
    for name, param in params.items():
        if name in given or param.default is not None:
            arguments[name] = given.get(name) or _default(param, params, given)
    return arguments or given


def _default(param: Param, params: Mapping[str, Param], given: dict[str, list[Value] | Weight]) -> Weight:
    types = {name: item.type if isinstance(item, Weight) else item[0].type for name, item in given.items()}
    tensors = {name: type for name, type in types.items() if isinstance(type, TensorType)}
    if isinstance(param.default, list):
        return ArrayWeight(param.default * (len(tensors["x"].shape) - 2), I32)
    grouped = [type.dtype for name, type in tensors.items() if param.group and params[name].group == param.group]
    natural = {bool: BOOL, int: I32, float: F32, str: STRING}[param.default.__class__]
    dtype = next(dtype for dtype in (*grouped, natural, F32, *param.dtypes) if dtype in param.dtypes)
    return ArrayWeight(param.default, dtype)


def _takes_literal(op: Op, param: str) -> bool:
    return form.is_compressed(op) or param in _INLINE.get(op.name, ())


class _Flattener:
    def __init__(self, function: Function, packaged: bool) -> None:
        self.source, self.packaged, self.opset = function, packaged, form.opset(function)
        self.variables, self.op_names = Names(self.opset), Names(self.opset)
        self.names: dict[Value, str] = {}
        self.statements: list[Statement] = []
        self.hoisted: dict[Hashable, str] = {}

    def function(self, name: str) -> Func:
        source, location = self.source, self.source.op.location
        inputs = [self.variables.claim(name) for name in source.input_names]
        # An input that is returned under its own name is the one output that shares a name.
        passed = dict(zip(zip(source.input_names, source.inputs), inputs))
        wishes = zip(source.output_names, source.outputs)
        outputs = [passed.pop(wish, "") or self.variables.claim(wish[0]) for wish in wishes]
        if source.is_public:
            old_names = source.name, *source.input_names, *source.output_names
            note_renamed(source.module, old_names, (name, *inputs, *outputs))
        input_features = [features.checked(attrs) for attrs in source.input_attrs]
        output_features = [features.checked(attrs) for attrs in source.output_attrs]

        signature = [self.enter(*input) for input in zip(source.inputs, inputs, input_features)]
        results = list(map(self.boundary_type, source.outputs, output_features))
        for value, output, type in zip(source.outputs, outputs, results):
            if type == value.type and not (self.packaged and value.op and form.is_constant(value.op)):
                self.names.setdefault(value, output)
        self.ops(source.body)
        for value, output, type in zip(source.outputs, outputs, results):
            if self.names[value] != output and output not in inputs:
                self.convert(self.names[value], value.type, (output, type), location)

        attrs = features.checked(source.op.attrs)
        renamed = dict(zip(source.output_names, outputs))
        return Func(
            name,
            self.opset,
            Body(signature, self.statements, outputs),
            _attributes(source.op.attrs),
            location,
            {key: renamed[output] for key, output in attrs.items() if output in renamed},
            features.fitted(dict(zip(inputs, input_features)), dict(signature)),
            features.fitted(dict(zip(outputs, output_features)), dict(zip(outputs, results))),
            source.is_public,
        )

    def boundary_type(self, value: Value, feature: Feature) -> Type:
        """The type in which Core ML can pass `value` in or out."""
        type = value.type
        if not (self.packaged and self.source.is_public and isinstance(type, TensorType)):
            return type
        is_label = value.op is not None and value.op.name == "mil.classify"
        is_pixels = type.dtype is U8 and form.IMAGE in feature
        if is_label or is_pixels or self.opset >= _FEATURE_DTYPES.get(type.dtype, self.opset + 1):
            return type
        return TensorType(type.shape, I32 if type.dtype.is_integer else F32)

    def enter(self, value: Value, name: str, feature: Feature) -> Variable:
        """The input that stands for `value`, with the ops that make the one of the other."""
        outer = type = self.boundary_type(value, feature)
        self.names[value], location = name, self.source.op.location
        if self.packaged and self.source.is_public and isinstance(type, TensorType) and not type.shape:
            outer, self.names[value] = TensorType((1,), type.dtype), self.variables.claim(f"{name}_scalar")
            axes = self.hoist(ArrayWeight([0], I32), f"{name}_axes", location)
            self.emit("squeeze", (self.names[value], type), {"x": name, "axes": axes}, location)
        if type != value.type and value.users:
            cast = self.variables.claim(f"{name}_cast")
            self.convert(self.names[value], type, (cast, value.type), location)
            self.names[value] = cast
        return name, outer

    def convert(self, source: str, type: Type, result: Variable, location: Location) -> None:
        """Define `result` as `source`, cast if its type is another."""
        name, target = result
        if isinstance(target, TensorType) and isinstance(type, TensorType) and target != type:
            for end in (type, target):
                if not schema.accepts("cast", "x", end.dtype, self.opset):
                    cause = f"a model for iOS {self.opset} can neither take nor return {DTYPE_NAMES[end.dtype]}"
                    raise UnsupportedError(cause, location)
            dtype = self.hoist(string(DTYPE_NAMES[target.dtype]), f"{name}_dtype", location)
            self.emit("cast", result, {"x": source, "dtype": dtype}, location)
        else:
            self.emit("identity", result, {"x": source}, location)

    def emit(self, type: str, result: Variable, arguments: dict[str, str], location: Location) -> None:
        bound: dict[str, list[str | Literal]] = {param: [name] for param, name in arguments.items()}
        self.statements.append(Statement(type, [result], bound, {}, (), self.op_names.claim(result[0]), location))

    def hoist(self, weight: Weight, wish: str, location: Location) -> str:
        """The name of a `const` that holds `weight`."""
        if weight.key not in self.hoisted:
            name = self.hoisted[weight.key] = self.variables.claim(wish)
            self.emit("const", (name, weight.type), {}, location)
            self.statements[-1].attributes["val"] = weight
        return self.hoisted[weight.key]

    def define(self, value: Value, fallback: str) -> Variable:
        if value not in self.names:
            self.names[value] = self.variables.claim(value.name or fallback)
        return self.names[value], value.type

    def ops(self, block: Block) -> None:
        for op in block:
            if op is not block.last and not self.is_inlined(op):
                self.statements.append(self.statement(op))

    def is_inlined(self, op: Op) -> bool:
        """Whether `op` is a constant whose users all hold its value."""
        if op.name not in form.CONSTANTS or not op.result.users:
            return False
        uses = op.result.users.items()
        return all(
            "params" in user.attrs and _takes_literal(user, user.attrs["params"][i]) for user, at in uses for i in at
        )

    def statement(self, op: Op) -> Statement:
        type = "const" if op.name in form.CONSTANTS else op.name.removeprefix("mil.")
        results = [self.define(result, type) for result in op.results]
        attributes = _attributes(op.attrs) if form.ATTRIBUTES in op.attrs else {}
        bound: dict[str, list[str | Literal]] = {}
        if type == "const":
            attributes["val"] = _value_of(op)
        else:
            stem = results[0][0] if results else type
            arguments = _with_defaults(type, form.arguments(op), self.opset) if self.packaged else form.arguments(op)
            bound = {param: self.bind(op, param, argument, stem) for param, argument in arguments.items()}
        if form.is_compressed(op) and (self.opset < 18 or type.endswith(("_affine_dequantize", "_cast"))):
            # The ops that iOS 16 brought take their arguments as attributes.
            attributes |= {param: item for param, (item, *_) in bound.items() if not isinstance(item, str)}
            bound = {param: items for param, items in bound.items() if param not in attributes}
        wish = op.attrs.get(form.OP_NAME) or (results[0][0] if results else type if self.packaged else None)
        name = wish and self.op_names.claim(str(wish))
        for first, second in pairwise(op.regions):  # The two blocks of a loop may call their inputs the same.
            for earlier, later in zip(first.arguments, second.arguments):
                if earlier.name == later.name:
                    self.names[later] = self.define(earlier, "argument")[0]
        return Statement(
            type, results, bound, attributes, [self.nested(block) for block in op.regions], name, op.location
        )

    def bind(self, op: Op, param: str, argument: list[Value] | Weight, stem: str) -> list[str | Literal]:
        inline = _takes_literal(op, param)
        if isinstance(argument, Weight):
            hoist = self.packaged and not inline
            return [self.hoist(argument, f"{stem}_{param}", op.location) if hoist else argument]
        return [
            _value_of(value.op) if inline and value.op and value.op.name in form.CONSTANTS else self.names[value]
            for value in argument
        ]

    def nested(self, block: Block) -> Body:
        outer, known = self.statements, len(self.hoisted)
        body = Body([self.define(argument, "argument") for argument in block.arguments], [], [])
        self.statements = body.statements
        self.ops(block)
        for value in block.results:
            name, is_own = self.names[value], value in block.arguments or (value.op and value.op.block is block)
            if self.packaged and block.last and (name in body.outputs or not is_own):
                name = self.variables.claim(name)
                self.emit("identity", (name, value.type), {"x": self.names[value]}, block.last.location)
            body.outputs.append(name)
        while len(self.hoisted) > known:
            self.hoisted.popitem()
        self.statements = outer
        return body
