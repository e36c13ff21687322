"""The functions and the interface of a module that arrives from another dialect."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from irt import ops
from irt.dialects.mil import form, schema
from irt.dialects.mil.legal_ranks import is_too_high
from irt.dialects.mil.legal_types import interface_note
from irt.dialects.mil.names import Names
from irt.ir import DYNAMIC, ENTRY, F16, F32, I32, NAME, DType, Function, Module, Op, Shape, TensorType, Value

CONVERTED = "mil.converted"
"""Marks a module until it is first built, since its ops still promise what their own dialect did."""


def enter(module: Module) -> None:
    main = module.main
    kept = [function for function in module.functions if function.is_public or function == main]
    called = any(op.name.endswith(".call") for function in kept for op in function.body.walk())
    for op in module.body:
        if Function(op) not in kept and not called:
            op.erase()
    module.attrs = _own(module.attrs) | {CONVERTED: True}
    for function in kept:
        names = Names()
        inputs = [names.claim(_plain(name) or f"arg{i}") for i, name in enumerate(function.input_names)]
        outputs = [names.claim(_result_name(attrs) or f"output{i}") for i, attrs in enumerate(function.output_attrs)]
        attrs = {form.OPSET: form.DEFAULT_OPSET, "sym_name": function.name}
        attrs["arg_attrs"], attrs["res_attrs"] = (
            [_own(each) | {NAME: name} for each, name in zip(*pair)]
            for pair in ((function.input_attrs, inputs), (function.output_attrs, outputs))
        )
        function.op.name, function.op.attrs = "func.func", attrs | _own(function.op.attrs)
        for value, name in zip(function.inputs, inputs):
            value.name = name


def _own(attrs: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attrs.items() if name.startswith("mil.") or name == ENTRY}


def _plain(name: str) -> str:
    """`params['dense'][0]` as `params_dense_0`."""
    return name if name.isidentifier() else "_".join(re.findall(r"\w+", name))


def _result_name(attrs: dict[str, Any]) -> str | None:
    """JAX gives the path to each result, such as `result['logits']`. A path of positions alone is no name."""
    if NAME in attrs:
        return _plain(attrs[NAME])
    name = _plain(re.sub(r"^result\b", "", str(attrs.get("jax.result_info", ""))))
    return name if re.search(r"[^\d_]", name) else None


def _with_fewer_axes(shape: Shape) -> Shape:
    """`shape` within Core ML's rank: without its first axes of size 1, and then with its first axes merged."""
    sizes = list(shape)
    while len(sizes) > schema.MAX_RANK and 1 in sizes:
        sizes.remove(1)
    return ops.product(sizes[: 1 - schema.MAX_RANK]), *sizes[1 - schema.MAX_RANK :]


def _lower_ranks(function: Function) -> None:
    body = function.body
    assert body.last is not None

    def lowered(name: str, value: Value) -> Shape | None:
        if not is_too_high(value.type) or value.shape.count(DYNAMIC) > 1:
            return None
        shape = _with_fewer_axes(value.shape)
        function.module.notes.append(f"Core ML has no rank {value.rank}, so '{name}' has the shape {list(shape)}")
        return shape

    for position, (name, value) in enumerate(zip(function.input_names, function.inputs)):
        if shape := lowered(name, value):
            function.inputs[position] = low = Value(TensorType(shape, value.dtype), name=value.name)
            restored = ops.reshape(low, value.shape)
            body.place([restored.op], before=body.first)
            value.replace_uses(restored)
    named = zip(function.output_names, function.outputs)
    outputs = [ops.reshape(value, shape) if (shape := lowered(name, value)) else value for name, value in named]
    body.place([value.op for value in outputs], before=body.last)
    body.last.set_operands(outputs)


def fit_interface(function: Function) -> dict[Op, str]:
    """Note each input and output that a package passes in another form. Returns why, if it cannot pass one at all."""
    _lower_ranks(function)
    opset, reasons = form.opset(function), []
    changed: dict[DType, list[str]] = defaultdict(list)
    for name, value in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
        type = value.type
        if not isinstance(type, TensorType) or type.dtype not in schema.DTYPE_NAMES or is_too_high(type):
            reasons.append(f"'{name}' is a {type}, and Core ML has no such type")
        elif 0 in type.shape:
            reasons.append(f"'{name}' is a {type}, and Core ML has no empty tensors")
        elif type.dtype not in (F32, I32, F16 if opset >= 16 else F32):
            changed[type.dtype].append(name)
    notes = [interface_note(names, dtype, I32 if dtype.is_integer else F32) for dtype, names in changed.items()]
    function.module.notes += notes
    return {function.op: "; ".join(reasons[:3])} if reasons else {}
