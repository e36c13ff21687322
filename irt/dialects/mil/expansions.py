"""What it takes for a module to leave MIL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

from irt import ops
from irt.dialects.mil import (  # noqa: F401 (each fills the table)
    expand_blocks,
    expand_suppression,
    form,
    views,
)
from irt.dialects.mil.expand_lists import retype_lists
from irt.dialects.mil.view_binding import EXPANSIONS, expands
from irt.dialects.viewing import view
from irt.errors import Decline
from irt.ir import I32, Module, Op, TensorType, Value, erase_dead

__all__ = ["EXPANSIONS", "UNSUPPORTED", "leave"]


UNSUPPORTED = {
    **dict.fromkeys(
        ("random_bernoulli", "random_categorical", "random_normal", "random_uniform"),
        "Core ML's random generator is not documented, so no other target can give its values",
    ),
    "conv_quantized": "it is experimental, and only the old neural-network format can hold it",
}
"""The ops that cannot leave MIL, and why."""


@EXPANSIONS(*(f"mil.{name}" for name in UNSUPPORTED))
def _refuse(op: Op) -> NoReturn:
    raise Decline(UNSUPPORTED[op.name.removeprefix("mil.")])


@expands("classify")
def classify(probabilities: Value, classes: list[Value]) -> list[Value]:
    """The position of the best class and the probabilities, since no other target has labels or dictionaries."""
    return [ops.reshape(ops.argmax(ops.reshape(probabilities, [-1]), 0), ()), probabilities]


def leave(module: Module) -> None:
    """Turn lists and labels into tensors, and drop the attributes that only Core ML reads."""
    for function in module.functions:
        retype_lists(function)
        for op in function.body:
            if op.name == "mil.classify":
                op.results[0].type, op.results[1].type = TensorType((), I32), op.operands[0].type
    view(module, expand=True)  # What an op means depends on the opset, which is dropped below.
    module.attrs = _without_mil(module.attrs)
    for function in module.functions:
        for op in function.body.walk():
            if op.name in ("mil.make_list", form.COMPOSITE) and not op.result.users:
                op.erase()
                erase_dead(op.operands)
        function.name_inputs(function.input_names)
        function.op.attrs = _without_mil(function.op.attrs)
        function.op.attrs["arg_attrs"] = list(map(_without_mil, function.input_attrs))
        function.op.attrs["res_attrs"] = list(map(_without_mil, function.output_attrs))


def _without_mil(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in attrs.items() if not name.startswith("mil.")}
