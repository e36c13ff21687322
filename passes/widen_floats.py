from irt import Context, Function, Op, Promise, Value, define_pass, ops
from irt.ir import F32, Block, DType, StateType, TensorType


def _is_narrow(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.dtype.is_float and value.dtype.bits < 32


def _cast(x: Value, dtype: DType) -> Op:
    """The op itself, which no fold takes away."""
    return Op("cast", [x], [TensorType(x.shape, dtype)], {"dtype": dtype}, traits=ops.cast.traits)


def _widen_uses(x: Value, block: Block, before: Op | None) -> None:
    wide = _cast(x, F32)
    x.replace_uses(wide.result)
    block.insert(wide, before)


def _cast_at_state(access: Op) -> None:
    """A state keeps its type, as an input does."""
    state, *written = access.operands
    assert access.block and isinstance(state.type, StateType)
    for x in filter(_is_narrow, access.results):
        _widen_uses(x, access.block, before=access.next)
    for x in written:
        access.set_operands([state, access.block.insert(_cast(x, state.type.tensor.dtype), before=access).result])


def _widen(function: Function, context: Context) -> None:
    body, output_types = function.body, [value.type for value in function.outputs]
    for op in list(body.walk(opaque=False)):
        if op.name in ("read_state", "write_state"):
            _cast_at_state(op)
            continue
        if op.name == "constant" and _is_narrow(op.result) and op.attrs["value"].known:
            op.attrs["value"] = ops.folded(_cast(op.result, F32))
        for value in filter(_is_narrow, (*op.results, *(each for region in op.regions for each in region.arguments))):
            value.type = TensorType(value.shape, F32)
        if op.traits.vocabulary and "dtype" in op.attrs:
            op.attrs["dtype"] = op.result.dtype
    for argument in filter(_is_narrow, function.inputs):
        _widen_uses(argument, body, before=body.first)
    for op in list(body.walk(opaque=False)):
        if op.name == "cast" and op.result.type == op.operands[0].type:
            context.retype(op, op.operands)
    pairs = zip(function.outputs, output_types)
    body.set_results([x if x.type == type else _cast(x, type.dtype).result for x, type in pairs])


@define_pass(Promise.REASSOCIATING)
def widen_floats(context: Context) -> None:
    """Compute in fp32 wherever a float is narrower. Inputs, outputs and states keep their types.

    A bitcast, or an op outside the vocabulary, that touches a narrow float is refused.
    """
    for op in context.module.ops():
        is_rigid = not op.is_terminator and (op.name == "bitcast" or not op.traits.vocabulary)
        if is_rigid and any(map(_is_narrow, (*op.inputs(), *op.results))):
            context.refuse(op, "it cannot be computed in fp32, since it depends on the width or has no meaning in irt")
    for function in context.module.functions:
        if not context.refused and context.record(function.op, "widen-floats"):
            _widen(function, context)
