"""Element types that Core ML lacks, carried in those that it has."""

from __future__ import annotations

import functools

from irt import ops
from irt.analysis import Ranges
from irt.dialects.mil import form, schema
from irt.dialects.mil.build_integers import in_int32, reinterpreted, wrapped
from irt.dialects.mil.build_writer import settled
from irt.dialects.mil.legal_unsigned import respell_unsigned
from irt.dialects.mil.legal_widths import LARGEST_ID, Widths
from irt.ir import F16, F32, I32, DType, Function, Op, TensorType, Value, substitute


@functools.cache
def carrier(dtype: DType, opset: int) -> DType:
    """The type that stands for `dtype`."""
    if dtype.kind in ("complex", "string") or schema.accepts("cast", "x", dtype, opset):
        return dtype
    return F32 if dtype.is_float else I32


def _is_lacked(value: Value, opset: int) -> bool:
    """What a MIL op gives, such as a classifier's label, is right as it is."""
    if not isinstance(value.type, TensorType) or carrier(value.type.dtype, opset) is value.type.dtype:
        return False
    return not (value.op and value.op.name.startswith("mil."))


def narrow_types(function: Function) -> dict[Op, str]:
    """Put each value in its carrier, and return the ops whose meaning that changes, with the reasons."""
    opset = form.opset(function)

    is_lacked = functools.partial(_is_lacked, opset=opset)

    def carried(value: Value) -> Value:
        if not is_lacked(value):
            return value
        dtype = carrier(value.dtype, opset)
        if value.weight:
            return settled(ops.cast(value, dtype))
        value.type = TensorType(value.shape, dtype)
        return value

    # Constants are carried where they are used: a compressed weight takes its own as they are.
    touched = [
        op
        for op in function.body.walk(opaque=False)
        if (op.traits.vocabulary or op.next is None)
        and op.name != "constant"
        and any(map(is_lacked, (*op.operands, *op.results)))
    ]
    inputs = [value for value in function.inputs if is_lacked(value) and not _is_read_by_mil(value)]
    if not touched and not inputs:
        return {}
    widths = Widths(function)
    refused = widths.refusals(touched)
    if respell_unsigned(refused):
        return narrow_types(function)
    _note(function, touched, opset)
    if widths.takes_ids:
        function.module.notes.append(
            f"wide integers are computed in i32, which is exact for ids, positions and masks up to {LARGEST_ID:,}"
        )
    data_types = {op: op.operands[-1].dtype for op in touched if op.operands}
    ranges = Ranges()
    for value in inputs:
        carried(value)
    for op in touched:
        assert op.block is not None
        operands = [carried(value) for value in op.operands]
        if op.regions or op.next is None:
            op.block.place([value.op for value in operands], before=op)
            op.set_operands(operands)
            for value in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
                carried(value)
        else:
            values = _rebuilt(op, operands, data_types.get(op, I32), opset, ranges)
            substitute(op, values, [value.op for value in values])
    return refused


def _is_read_by_mil(value: Value) -> bool:
    return any(user.name.startswith("mil.") for user in value.users)


def _rebuilt(op: Op, operands: list[Value], data_type: DType, opset: int, ranges: Ranges) -> list[Value]:
    dtype = op.result.dtype
    if op.name == "bitcast" and {data_type, dtype} & {F16, F32} and (dtype.is_integer or data_type.is_integer):
        return [reinterpreted(operands[0], data_type, dtype, ranges)]
    if op.name in ("cast", "bitcast"):
        results = [ops.cast(operands[0], carrier(dtype, opset))]
    elif "arange" in op.name:
        results = [ops.rebuild(op, *operands, dtype=carrier(dtype, opset))]
    else:
        results = in_int32(op, operands, data_type, ranges)
    if op.traits.movement or op.name in ("where", "top_k"):
        return results
    return [wrapped(new, old.dtype, ranges) if new.dtype is I32 else new for new, old in zip(results, op.results)]


def _note(function: Function, touched: list[Op], opset: int) -> None:
    computed = {value.dtype for op in touched for value in op.results if isinstance(value.type, TensorType)}
    notes = [
        f"Core ML has no {dtype}, so it is computed in f32" for dtype in computed if dtype.is_float and dtype.bits > 32
    ]
    named = zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs))
    changed: dict[DType, list[str]] = {}
    for name, value in named:
        if _is_lacked(value, opset):
            changed.setdefault(value.dtype, []).append(name)
    notes += [interface_note(names, dtype, carrier(dtype, opset)) for dtype, names in changed.items()]
    function.module.notes += [note for note in notes if note not in function.module.notes]


def interface_note(names: list[str], dtype: DType, passed_as: DType) -> str:
    listed = ", ".join(f"'{name}'" for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    return f"a Core ML model takes and returns no {dtype}, so it has {passed_as} for {listed}"
