"""Checks a module of the `mil` dialect against what Core ML accepts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irt.dialects.mil import form, schema
from irt.dialects.mil.names import check_names, is_identifier
from irt.dialects.mil.result_types import check_results, compatible
from irt.dialects.mil.schema import DTYPE_NAMES, MAX_RANK, Param
from irt.errors import InputError
from irt.ir import (
    BOOL,
    F32,
    NAME,
    Block,
    DType,
    Function,
    Module,
    Op,
    OpaqueType,
    StateType,
    TensorType,
    Type,
    Value,
    Weight,
)

MAX_BLOCK_NESTING = 32
_OPAQUE_KINDS = ("!mil.list<", "!mil.dict<", "!mil.tuple<")


def verify(module: Module, final_names: bool = False) -> None:
    """Raise `InputError` at the first fault. Names are wishes that a writer makes legal, unless `final_names`."""
    functions = module.functions
    if not functions:
        raise InputError("the program has no function", module.location)
    for op in module.body:
        if op.name != "func.func" or not op.regions[0].first:
            raise InputError(f"a MIL program holds only functions with a body, not '{op.name}'", op.location)
    seen = set()
    for function in functions:
        try:
            if function.name in seen:
                raise InputError("it is defined twice")
            seen.add(function.name)
            _Verifier(function, final_names).function()
        except InputError as error:
            if error.location is not None:
                raise
            location = function.op.location or module.location
            raise InputError(f"function '{function.name}': {error.cause}", location) from None


class _Verifier:
    def __init__(self, function: Function, names: bool) -> None:
        self.source, self.names = function, names
        self.opset = function.op.attrs.get(form.OPSET, form.DEFAULT_OPSET)
        self.constants: set[Value] = set()
        self.visible: set[Value] = set()
        self.depth = 0

    def function(self) -> None:
        if not isinstance(self.opset, int) or self.opset not in schema.OPSETS:
            raise InputError(f"{form.OPSET} is {self.opset}; choose from {', '.join(map(str, schema.OPSETS))}")
        source = self.source
        if self.opset < 18 and any(isinstance(value.type, StateType) for value in source.inputs):
            raise InputError("a state needs the opset of iOS 18")
        for attrs in (*source.input_attrs, *source.output_attrs):
            if not isinstance(attrs.get(NAME, ""), str):
                raise InputError(f"{NAME} must be a string")
        if self.names:
            check_names([source.name, *source.input_names, *source.output_names])
            if len(set(source.input_names)) < len(source.inputs):
                raise InputError("two inputs have one name")
        self.block(source.body, "func.return")

    def block(self, block: Block, terminator: str) -> None:
        if not block.last or block.last.name != terminator:
            raise InputError(f"a block must end in {terminator}")
        self.define(block.arguments)
        for op in block:
            try:
                if not self.visible.issuperset(op.operands):
                    raise InputError("an operand is not defined before it")
                if op is not block.last:
                    self.op(op)
            except InputError as error:
                if error.location is not None:
                    raise
                named = f" '{op.results[0].name}'" if op.results and op.results[0].name else ""
                location = op.location or self.source.op.location
                raise InputError(f"{op.name.removeprefix('mil.')}{named}: {error.cause}", location) from None
        if terminator == "mil.yield":
            self.visible.difference_update(block.arguments, *(op.results for op in block))

    def define(self, values: Sequence[Value]) -> None:
        for value in values:
            _check_type(value.type, value)
            if self.names and value.name is not None:
                check_names([value.name])
        self.visible.update(values)

    def op(self, op: Op) -> None:
        if op.name in form.CONSTANTS:
            self.constant(op)
            return
        type = op.name.removeprefix("mil.")
        if type == op.name or type == "yield" or not is_identifier(type):
            raise InputError("it is no MIL op, or is out of place")
        params = op.attrs.get("params", ())
        if not isinstance(params, list | tuple) or len(params) != len(op.operands):
            raise InputError(f"`params` must name each of the {len(op.operands)} operands")
        for name, item in op.attrs.items():
            if "." not in name and name != "params" and (not isinstance(item, Weight) or name in params):
                raise InputError(
                    f"'{name}' must be either an operand or a tensor attribute, such as dense<1> : tensor<i32>"
                )
        if not all(isinstance(name, str) for name in params):
            raise InputError("`params` must hold strings")
        arguments = form.arguments(op)
        for argument in arguments.values():
            if isinstance(argument, Weight):
                _check_type(argument.type, op)
        if op.regions and self.depth == MAX_BLOCK_NESTING:
            raise InputError(f"blocks nest deeper than the limit of {MAX_BLOCK_NESTING}")
        self.depth += 1
        for region in op.regions:
            self.block(region, "mil.yield")
        self.depth -= 1
        self.define(op.results)
        if (expected := schema.params(type, self.opset)) is not None:
            self.arguments(type, arguments, expected)
            _check_blocks(op)
            check_results(type, arguments, [result.type for result in op.results])
            if type == "cast" and op.result.dtype not in expected["x"].dtypes:
                raise InputError(f"iOS {self.opset} cannot cast to {DTYPE_NAMES[op.result.dtype]}")
        elif since := schema.first_opset(type):
            raise InputError(f"it needs the opset of iOS {since}, and the function has that of iOS {self.opset}")
        else:
            check_names(arguments)
        # As in coremltools, what is computed from constants alone counts as one.
        is_fixed = self.constants.issuperset(op.operands) or (type == "shape" and _is_static(op.operands[0].type))
        if is_fixed and not op.regions and not type.startswith("random_"):
            self.constants.update(op.results)

    def constant(self, op: Op) -> None:
        value = op.attrs.get("val")
        if op.operands or op.regions or len(op.results) != 1:
            raise InputError("a constant has one result and no operands")
        if not isinstance(value, Weight if op.name == "mil.const" else list):
            raise InputError("it needs the attribute `val`")
        if isinstance(value, Weight) and not compatible(value.type, op.result.type):
            raise InputError(f"its value is a {value.type}, but its result a {op.result.type}")
        if isinstance(value, list) and not isinstance(op.result.type, OpaqueType):
            raise InputError("its result must be a list, tuple or dictionary")
        self.define(op.results)
        self.constants.add(op.result)

    def arguments(self, op: str, arguments: Mapping[str, list[Value] | Weight], expected: Mapping[str, Param]) -> None:
        groups: dict[str, tuple[str, DType]] = {}
        for name, argument in arguments.items():
            if not (param := expected.get(name)):
                raise InputError(f"in iOS {self.opset} it has no parameter '{name}', only {', '.join(expected)}")
            if param.kind == "tuple":
                continue
            if isinstance(argument, Weight):
                type: Type = argument.type
            elif len(argument) != 1:
                raise InputError(f"'{name}' takes one value, not {len(argument)}")
            elif param.const and argument[0] not in self.constants:
                raise InputError(f"'{name}' must be a constant")
            else:
                type = argument[0].type
            if param.kind != "any" and _kind(type) != param.kind:
                raise InputError(f"'{name}' must be a {param.kind}, not a {type}")
            if param.kind == "tensor" and isinstance(type, TensorType):
                if type.dtype not in param.dtypes:
                    allowed = ", ".join(sorted(DTYPE_NAMES[dtype] for dtype in param.dtypes))
                    raise InputError(
                        f"'{name}' is {DTYPE_NAMES[type.dtype]}, but iOS {self.opset} allows only {allowed}"
                    )
                # coremltools writes a default such as an epsilon in fp32, and a batch norm's statistics as they come.
                if op == "batch_norm" or (type.dtype is F32 and isinstance(param.default, float)):
                    continue
                other, dtype = groups.setdefault(param.group or f"={name}", (name, type.dtype))
                if dtype is not type.dtype:
                    raise InputError(f"'{name}' is {DTYPE_NAMES[type.dtype]}, but '{other}' is {DTYPE_NAMES[dtype]}")
        for name, param in expected.items():
            if name not in arguments and not param.optional:
                raise InputError(f"the parameter '{name}' is missing")


def _is_static(type: Type) -> bool:
    return isinstance(type, TensorType) and type.is_static


def _kind(type: Type) -> str:
    if isinstance(type, OpaqueType):
        return type.text.removeprefix("!mil.").partition("<")[0]
    return "tensor" if isinstance(type, TensorType) else "state"


def _check_type(type: Type, holder: Value | Op) -> None:
    if isinstance(type, OpaqueType):
        if not type.text.startswith(_OPAQUE_KINDS):
            raise InputError(f"MIL has no type {type}")
        return
    tensor = type.tensor if isinstance(type, StateType) else type
    if tensor.dtype not in DTYPE_NAMES:
        raise InputError(f"MIL has no element type {tensor.dtype}")
    if len(tensor.shape) > MAX_RANK and not _is_palette(holder):
        raise InputError(f"{tensor} has rank {len(tensor.shape)}, and Core ML allows at most {MAX_RANK}")


def _is_palette(holder: Value | Op) -> bool:
    """Whether a value, or an op's literal, only goes into compressed weights. A palette has two more axes than they."""
    if isinstance(holder, Op):
        return form.is_compressed(holder)
    return holder.op is not None and form.is_constant(holder.op) and all(map(_is_palette, holder.users))


def _check_blocks(op: Op) -> None:
    if len(op.regions) != (count := 2 if op.name in ("mil.cond", "mil.while_loop") else 0):
        raise InputError(f"it takes {count} blocks, not {len(op.regions)}")
    if op.name == "mil.cond":
        for block in op.regions:
            _check_match("the inputs of a branch", block.arguments, [])
            _check_match("the results of a branch", block.results, op.results)
    elif op.name == "mil.while_loop":
        condition, body = op.regions
        if len(condition.results) != 1 or condition.results[0].type not in (((), BOOL), ((1,), BOOL)):
            raise InputError("the condition must give one bool")
        if op.operands:
            _check_match("the loop variables", op.operands, op.results)
        _check_match("the inputs of the condition", condition.arguments, op.results)
        _check_match("the inputs of the body", body.arguments, op.results)
        _check_match("the results of the body", body.results, op.results)


def _check_match(what: str, values: Sequence[Value], expected: Sequence[Value]) -> None:
    if len(values) != len(expected) or not all(compatible(a.type, b.type) for a, b in zip(values, expected)):
        found, wanted = (", ".join(str(value.type) for value in group) for group in (values, expected))
        raise InputError(f"{what} are ({found}), not ({wanted})")
