from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from typing import Any

from irt import ops
from irt.dialects.mil import form, schema
from irt.dialects.mil.names import Names, note_renamed
from irt.ir import (
    ENTRY,
    F16,
    F32,
    I32,
    NAME,
    DType,
    Function,
    Shape,
    StateType,
    TensorType,
    Value,
    erase_dead,
    plain_name,
)
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass
from irt.toolkit.complex_numbers import is_complex
from irt.toolkit.features import result_name
from irt.toolkit.interface import carrier, note_passed_as


def _rename(function: Function) -> None:
    """Keep only MIL's attributes, and give each input and output a legal name."""
    names = Names()
    inputs = [names.claim(plain_name(name) or f"arg{i}") for i, name in enumerate(function.input_names)]
    outputs = [names.claim(result_name(attrs) or f"output{i}") for i, attrs in enumerate(function.output_attrs)]
    stated = [attrs.get(NAME) or result_name(attrs) or name for attrs, name in zip(function.output_attrs, outputs)]
    # A path into a tree, such as `params['dense']`, was never a name, so spelling it as one needs no note.
    wishes = [plain_name(name) if "[" in name else name for name in (*function.input_names, *stated)]
    note_renamed(function.module, wishes, [*inputs, *outputs])
    function.op.name = "func.func"
    function.op.attrs = {
        form.OPSET: form.DEFAULT_OPSET,
        "sym_name": function.name,
        "arg_attrs": [_own(attrs) | {NAME: name} for attrs, name in zip(function.input_attrs, inputs)],
        "res_attrs": [_own(attrs) | {NAME: name} for attrs, name in zip(function.output_attrs, outputs)],
    } | _own(function.op.attrs)
    for value, name in zip(function.inputs, inputs):
        value.name = name


def _own(attrs: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attrs.items() if name.startswith("mil.") or name == ENTRY}


def _pass_complex_as_pairs(function: Function, context: Context) -> None:
    for name, x in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
        if is_complex(x):
            note = f"Core ML has no complex numbers, so '{name}' has a last axis of 2: the real and the imaginary part"
            function.module.notes.append(note)
    for position, x in enumerate(function.inputs):
        if is_complex(x):
            context.touch(function.retype_input(position, TensorType((*x.shape, 2), x.dtype.as_real), ops.from_pairs))
    outputs = list(function.outputs)
    function.body.set_results([ops.to_pairs(x) if is_complex(x) else x for x in outputs])
    erase_dead(outputs)


def _with_fewer_axes(shape: Shape) -> Shape:
    """`shape` within Core ML's rank: without its first axes of size 1, and then with its first axes merged."""
    sizes = list(shape)
    while len(sizes) > schema.MAX_RANK and 1 in sizes:
        sizes.remove(1)
    return math.prod(sizes[: 1 - schema.MAX_RANK]), *sizes[1 - schema.MAX_RANK :]


def _lower_ranks(function: Function, context: Context) -> None:
    def lowered(name: str, value: Value) -> Shape:
        shape = _with_fewer_axes(value.shape)
        function.module.notes.append(f"Core ML has no rank {value.rank}, so '{name}' has the shape {list(shape)}")
        return shape

    for position, (name, value) in enumerate(zip(function.input_names, function.inputs)):
        # The sizes of an input must stay such that each can be read from it.
        if schema.is_too_high(value.type) and sum(not isinstance(size, int) for size in value.shape) <= 1:
            type = TensorType(lowered(name, value), value.dtype)
            context.touch(function.retype_input(position, type, partial(ops.reshape, shape=value.shape)))
    named = zip(function.output_names, function.outputs)
    function.body.set_results(
        [ops.reshape(x, lowered(name, x)) if schema.is_too_high(x.type) else x for name, x in named]
    )


def _give_scalars_an_axis(function: Function, context: Context) -> None:
    for position, value in enumerate(function.inputs):
        if isinstance(value.type, TensorType) and not value.rank:
            context.touch(
                function.retype_input(position, TensorType((1,), value.dtype), partial(ops.reshape, shape=()))
            )


def _check_types(function: Function, context: Context) -> None:
    """Note each input and output that a package passes in another type, and refuse those that it cannot pass."""
    opset, reasons = form.opset(function), []
    changed: dict[DType, list[str]] = defaultdict(list)
    for name, value in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
        if value.op and value.op.name == "mil.classify":
            continue
        type = value.type.tensor if isinstance(value.type, StateType) else value.type
        dtype = carrier(type.dtype, schema.limits(opset)) if isinstance(type, TensorType) else None
        if dtype is None or dtype not in schema.DTYPE_NAMES or schema.is_too_high(type):
            reasons.append(f"'{name}' is a {type}, and Core ML has no such type")
        elif 0 in type.shape:
            reasons.append(f"'{name}' is a {type}, and Core ML has no empty tensors")
        elif dtype not in (F32, I32, F16 if opset >= 16 else F32):
            changed[dtype].append(name)
    for dtype, names in changed.items():
        note_passed_as(function.module, "Core ML", names, dtype, I32 if dtype.is_integer else F32)
    if reasons:
        context.refuse(function.op, "; ".join(reasons[:3]))


@define_pass(Promise.EXACT, dialect="mil")
def mil_interface(context: Context) -> None:
    """Fit the functions of a model from another dialect to Core ML: their names, attributes and ranks.

    A complex input or output becomes a real one with a last axis of 2, and a scalar input gets the shape `[1]`.
    """
    module = context.module
    if not module.converted:
        return
    main = module.main
    kept = [function for function in module.functions if function.is_public or function == main]
    called = any(op.name.endswith(".call") for function in kept for op in function.body.walk())
    for op in module.body:
        if Function(op) not in kept and not called:
            op.erase()
    module.attrs = _own(module.attrs)
    for function in kept:
        if context.record(function.op, "mil-interface"):
            _rename(function)
            _pass_complex_as_pairs(function, context)
            _lower_ranks(function, context)
            _give_scalars_an_axis(function, context)
            _check_types(function, context)
