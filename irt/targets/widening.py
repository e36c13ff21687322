"""Making a model compute in 32 bits where it is written in narrower floats."""

from __future__ import annotations

from irt import ops
from irt.dialects import convert, expand, unsupported, why_not_expanded
from irt.ir import F32, DType, Function, Module, Op, TensorType, Value, substitute


def in_precision(module: Module, wide: bool | None) -> Module:
    """`module`, or with `wide` a copy that computes in at least 32 bits. That is the default for a Core ML model."""
    if wide is None:
        wide = module.dialect == "mil"
    return widened(module) if wide else module


def widened(module: Module) -> Module:
    """A copy in which only the inputs and outputs are narrow. MIL becomes StableHLO."""
    module = module.copy()
    convert(module, "stablehlo") if module.dialect == "mil" else expand(module)
    inflexible = {
        op: why_not_expanded(op) if op.name != "bitcast" else "it depends on the width"
        for op in module.ops()
        if op.next and (op.name == "bitcast" or not op.traits.vocabulary)
        if any(map(_is_narrow, (*op.inputs(), *op.results)))
    }
    if inflexible:
        raise unsupported("cannot be computed in fp32", inflexible)
    for function in module.functions:
        _widen(function)
    return module


def _is_narrow(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.dtype.is_float and value.dtype.bits < 32


def _widen(function: Function) -> None:
    body, output_types = function.body, [value.type for value in function.outputs]
    for op in list(body.walk(opaque=False)):
        if op.name == "constant" and _is_narrow(op.result) and op.attrs["value"].known:
            op.attrs["value"] = ops.folded(_cast(op.result, F32))
        for value in filter(_is_narrow, (*op.results, *(each for region in op.regions for each in region.arguments))):
            value.type = TensorType(value.shape, F32)
        if op.traits.vocabulary and "dtype" in op.attrs:
            op.attrs["dtype"] = op.result.dtype
    for argument in filter(_is_narrow, function.inputs):
        wide = _cast(argument, F32)
        argument.replace_uses(wide.result)
        body.insert(wide, before=body.first)
    for op in list(body.walk(opaque=False)):
        if op.name == "cast" and op.result.type == op.operands[0].type:
            substitute(op, op.operands[:1], ())
    assert body.last is not None
    outputs = [
        body.insert(_cast(value, type.dtype), before=body.last).result
        if isinstance(type, TensorType) and value.type != type
        else value
        for value, type in zip(function.outputs, output_types)
    ]
    body.last.set_operands(outputs)


def _cast(x: Value, dtype: DType) -> Op:
    """The op itself, which no fold takes away."""
    return Op("cast", [x], [TensorType(x.shape, dtype)], {"dtype": dtype}, traits=ops.cast.traits)
