"""The table of what Core ML rejects or gets wrong, although MIL can say it.

Builders and legalising passes avoid each entry, and no package is written that breaks one. Reading ignores the table.
To add an entry, write a function that finds the construct among `mil.*` ops, and run `python docs/generate.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from irt.dialects.mil import form, schema
from irt.ir import F16, Function, StateType, Value
from irt.rewrite.target import LimitTable, Written

LIMITS = LimitTable("Core ML")

_REJECTED = "Apple's validator rejects the model."
_VALIDATOR = "apple/coremltools, `mlmodel/src/Validation/InterfaceValidators.cpp`"


def _features(function: Function, *, states: bool) -> list[tuple[str, Value, dict[str, Any]]]:
    """The states or the other inputs in the model's description, which has none of a private function."""
    inputs = zip(function.input_names, function.inputs, function.input_attrs) if function.is_public else ()
    return [(f"'{name}'", x, attrs) for name, x, attrs in inputs if isinstance(x.type, StateType) == states]


@LIMITS.entry(failure=_REJECTED, remedy="Give the state such a type, or pass it in and out.", source=_VALIDATOR)
def state_type(written: Written) -> Iterator[str]:
    """A state is not of fp16, is a scalar, or has a flexible shape."""
    for name, x, _ in _features(written.function, states=True):
        assert isinstance(x.type, StateType)
        if not (x.type.tensor.dtype is F16 and x.type.tensor.shape and x.type.tensor.is_static):
            yield name


@LIMITS.entry(failure=_REJECTED, remedy="Return a value.", source=_VALIDATOR)
def no_output(written: Written) -> Iterator[str]:
    """A function has no output."""
    if written.function.is_public and not written.function.outputs:
        yield "the outputs"


@LIMITS.entry(failure=_REJECTED, remedy="Give `--deployment-target=ios18`.", source=_VALIDATOR)
def no_input(written: Written) -> Iterator[str]:
    """A function for iOS 17 or earlier has no input."""
    if written.function.is_public and not written.function.inputs and form.opset(written.function) < 18:
        yield "the inputs"


@LIMITS.entry(failure=_REJECTED, remedy=f"Take `{form.OPTIONAL}` off one of them.", source=_VALIDATOR)
def all_inputs_optional(written: Written) -> Iterator[str]:
    """Every input is optional."""
    inputs = _features(written.function, states=False)
    if inputs and all(attrs.get(form.OPTIONAL) for _, _, attrs in inputs):
        yield "the inputs"


@LIMITS.entry(failure=_REJECTED, remedy=f"Take `{form.OPTIONAL}` off it.", source=_VALIDATOR)
def optional_output(written: Written) -> Iterator[str]:
    """An output or a state is optional."""
    function = written.function
    outputs = zip(function.output_names, function.output_attrs) if function.is_public else ()
    yield from (f"'{name}'" for name, attrs in outputs if attrs.get(form.OPTIONAL))
    yield from (name for name, _, attrs in _features(function, states=True) if attrs.get(form.OPTIONAL))


@LIMITS.entry(failure=_REJECTED, remedy="Give another range with `--input-shape`.", source=_VALIDATOR)
def inverted_range(written: Written) -> Iterator[str]:
    """The range of a flexible size ends below its start."""
    for name, _, attrs in _features(written.function, states=False):
        if any(0 <= high < low for low, high in attrs.get(form.SHAPE_RANGES, ())):
            yield name


@LIMITS.entry(
    failure=_REJECTED,
    remedy=f"Take `{form.SPECIFICATION}` off the module.",
    source="apple/coremltools, `mlmodel/src/Model.cpp`",
)
def unknown_specification(written: Written) -> Iterator[str]:
    """The specification version is newer than that of iOS 26."""
    module = written.function.module
    if written.function == module.main and module.attrs.get(form.SPECIFICATION, 0) > max(schema.OPSETS.values()):
        yield "the model"
