"""The functions and the interface of a module that arrives from another dialect."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from irt.dialects.mil import form, schema
from irt.dialects.mil.legal_types import interface_note
from irt.dialects.mil.names import Names
from irt.ir import F16, F32, I32, NAME, DType, Function, Module, Op, TensorType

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
    return {name: item for name, item in attrs.items() if name.startswith("mil.")}


def _plain(name: str) -> str:
    """`params['dense'][0]` as `params_dense_0`."""
    return name if name.isidentifier() else "_".join(re.findall(r"\w+", name))


def _result_name(attrs: dict[str, Any]) -> str | None:
    """JAX gives the path to each result, such as `result['logits']`. A path of positions alone is no name."""
    if NAME in attrs:
        return _plain(attrs[NAME])
    name = _plain(re.sub(r"^result\b", "", str(attrs.get("jax.result_info", ""))))
    return name if re.search(r"[^\d_]", name) else None


def unfit_interface(function: Function) -> dict[Op, str]:
    """Note the types that a package passes as others, and say why, if it cannot pass a value at all."""
    opset, reasons = form.opset(function), []
    changed: dict[DType, list[str]] = defaultdict(list)
    for name, value in zip((*function.input_names, *function.output_names), (*function.inputs, *function.outputs)):
        type = value.type
        if not isinstance(type, TensorType) or type.dtype not in schema.DTYPE_NAMES:
            reasons.append(f"'{name}' is a {type}, and Core ML has no such type")
        elif len(type.shape) > schema.MAX_RANK or 0 in type.shape:
            reasons.append(f"'{name}' is a {type}, and Core ML has no tensors that are empty or above rank 5")
        elif type.dtype not in (F32, I32, F16 if opset >= 16 else F32):
            changed[type.dtype].append(name)
    notes = [interface_note(names, dtype, I32 if dtype.is_integer else F32) for dtype, names in changed.items()]
    function.module.notes += notes
    return {function.op: "; ".join(reasons[:3])} if reasons else {}
