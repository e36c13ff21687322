"""The table of what Core ML rejects or gets wrong, although MIL can say it.

Builders and legalising passes avoid each entry, and no package is written in which one is found. Reading ignores them.
To add an entry, write a function that finds the construct among `mil.*` ops, put an example in test/data/limits, and
run `python docs/generate.py`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from irt.dialects.mil import form, schema
from irt.dialects.runtime_limits import Limit, LimitTable, Written
from irt.ir import DYNAMIC, F16, Function, Op, StateType, TensorType, Value, Weight
from irt.shapes import normal_axes, padded_to

LIMITS = LimitTable("Core ML")

MAX_HEAD = 256
"""The longest head with which fused attention is reported to work."""
STATE_WRITES = {"mil.write_state": ("input", "data"), "mil.coreml_update_state": ("state", "value")}
"""The ops that write a state, with the names of the state and of the value."""

_REJECTED = "Apple's validator rejects the model."
_VALIDATOR = "apple/coremltools, `mlmodel/src/Validation/InterfaceValidators.cpp`"


def _features(function: Function, *, states: bool) -> list[tuple[str, Value, dict[str, Any]]]:
    """The states or the other inputs in the model's description, which has none of a private function."""
    inputs = zip(function.input_names, function.inputs, function.input_attrs) if function.is_public else ()
    return [(f"'{name}'", x, attrs) for name, x, attrs in inputs if isinstance(x.type, StateType) == states]


@LIMITS.entry(
    failure=_REJECTED,
    remedy="It is rounded to fp16 and given an axis. `--input-shape` fixes a flexible one.",
    source=_VALIDATOR,
)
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


def _writes(written: Written) -> Iterator[tuple[Op, Value | Weight]]:
    """Each op that writes a state, with what it writes."""
    for op in written.ops(*STATE_WRITES):
        if (value := form.operand(op, STATE_WRITES[op.name][1])) is not None:
            yield op, value


def _tensor(op: Op, name: str) -> TensorType:
    argument = form.operand(op, name)
    assert argument is not None and isinstance(argument.type, TensorType)
    return argument.type


@LIMITS.entry(
    failure="Core ML crashes as it loads the model.",
    remedy="A `fill_like` of zeros is added to the constant.",
    source="kasper0406/stablehlo-coreml, `tests/test_stateful.py`",
)
def constant_state(written: Written) -> Iterator[Op]:
    """A constant is written to a state."""
    return (op for op, value in _writes(written) if form.is_fixed(value))


@LIMITS.entry(
    failure="On macOS 26, the state silently keeps only the last update.",
    remedy="A `fill_like` of zeros is added to what is written. An update that only the state takes, as in the caches "
    "that coremltools writes, is left alone.",
    source="kasper0406/gemma-coreml-chat, `gemma_chat/mil_passes/global_cache_states.py`",
)
def shared_state_update(written: Written) -> Iterator[Op]:
    """A `slice_update` is written straight to a state, and other ops read it too."""
    for op, value in _writes(written):
        if isinstance(value, Value) and value.op and value.op.name == "mil.slice_update" and len(value.users) > 1:
            yield op


def _as_a_whole(value: Value | Weight) -> list[Value | Weight | None]:
    """`value`, and the update if it is a `slice_update` of everything, which is how PyTorch's `x[:] = y` arrives."""
    update = value.op if isinstance(value, Value) else None
    is_whole = update and update.name == "mil.slice_update" and _tensor(update, "update") == value.type
    return [value, form.operand(update, "update")] if update and is_whole else [value]


def outputs_in_states(written: Written) -> list[Value]:
    stored = {source for _, value in _writes(written) for source in _as_a_whole(value) if isinstance(source, Value)}
    return [x for x in dict.fromkeys(written.function.outputs) if x in stored]


@LIMITS.entry(
    failure="Core ML crashes as it loads the model.",
    remedy="The output is a copy.",
    source="apple/coremltools, pull request 2713",
)
def output_in_state(written: Written) -> Iterator[str]:
    """An output is the very value that is written to a state."""
    stored, function = outputs_in_states(written), written.function
    return (f"'{name}'" for name, x in zip(function.output_names, function.outputs) if x in stored)


def unread_inputs(written: Written) -> dict[str, Value]:
    inputs = _features(written.function, states=False)
    return {name: x for name, x, _ in inputs if not x.users and isinstance(x.type, TensorType)}


@LIMITS.entry(
    failure="Prediction fails.",
    remedy="An `identity` reads it.",
    source="apple/coremltools, which runs its pass `handle_unused_inputs` on every ML program",
)
def unread_input(written: Written) -> Iterator[str]:
    """No op reads an input."""
    return iter(unread_inputs(written))


@LIMITS.entry(
    failure="Core ML may crash as it loads the model. The evidence is weak.",
    remedy="The body reads the value from outside the loop, or else returns an `identity` of it.",
    source="apple/coremltools, pull request 2804, and its pass `loop_invariant_elimination`",
)
def returned_loop_argument(written: Written) -> Iterator[Op]:
    """The body of a `while_loop` returns one of its own arguments."""
    return (op for op in written.ops("mil.while_loop") if set(op.regions[1].arguments) & set(op.regions[1].results))


def custom_padding(op: Op) -> list[tuple[int, int]]:
    """The amounts before and after each spatial axis, if a convolution states them."""
    pad = form.literal(op, "pad") if str(form.literal(op, "pad_type")).lower() == "custom" else None
    return list(zip(pad[::2], pad[1::2])) if isinstance(pad, list) else []


@LIMITS.entry(
    failure="The values are wrong on the GPU and the Neural Engine.",
    remedy="It pads evenly, and a slice takes off the rest.",
    source="microsoft/onnxruntime, `convtranspose_op_builder.cc`",
)
def uneven_conv_transpose(written: Written) -> Iterator[Op]:
    """A `conv_transpose` pads the two ends of an axis by different amounts."""
    return (op for op in written.ops("mil.conv_transpose") if any(low != high for low, high in custom_padding(op)))


def are_adjacent(axes: Sequence[int]) -> bool:
    return not axes or max(axes) - min(axes) < len(axes)


def _has_scattered_axes(op: Op) -> bool:
    axes = form.literal(op, "axes")
    return isinstance(axes, list) and not are_adjacent(normal_axes(axes, op.result.rank))


@LIMITS.entry(
    failure="Core ML crashes on the CPU.",
    remedy="Transposes bring the axes together.",
    source="Chromium, `services/webnn/coreml/graph_builder_coreml.cc` and bug 391423301",
)
def scattered_layer_norm(written: Written) -> Iterator[Op]:
    """A `layer_norm` runs over axes that are not adjacent."""
    return filter(_has_scattered_axes, written.ops("mil.layer_norm"))


def _is_of_volumes(op: Op) -> bool:
    return op.result.rank == 5


@LIMITS.entry(
    failure="Core ML crashes.",
    remedy="It runs at rank 4, between two reshapes.",
    source="apple/coremltools, issues 2276 and 2572",
)
def rank_5_batch_norm(written: Written) -> Iterator[Op]:
    """A `batch_norm` has rank 5."""
    return filter(_is_of_volumes, written.ops("mil.batch_norm"))


def _computes_3d_kernel(op: Op) -> bool:
    kernel = form.operand(op, "weight")
    return _is_of_volumes(op) and kernel is not None and not form.is_fixed(kernel)


@LIMITS.entry(
    failure="Core ML may crash. The evidence is weak: Apple tests such kernels in one and two dimensions only.",
    remedy="It is a convolution in two dimensions, of slices along the depth.",
    source="apple/coremltools, `converters/mil/mil/ops/tests/iOS14/test_conv.py`",
)
def computed_3d_kernel(written: Written) -> Iterator[Op]:
    """A `conv` in three dimensions has a kernel that is not a constant."""
    return filter(_computes_3d_kernel, written.ops("mil.conv"))


def is_large_head(query: TensorType) -> bool:
    head = query.shape[-1]
    return query.dtype is F16 and isinstance(head, int) and head > MAX_HEAD


def _has_large_heads(op: Op) -> bool:
    return is_large_head(_tensor(op, "query"))


@LIMITS.entry(
    failure="Core ML crashes on the CPU, and with two such ops the Neural Engine takes none of the model.",
    remedy="It is two products and a softmax.",
    source="kasper0406/stablehlo-coreml, pull request 89",
)
def large_attention_head(written: Written) -> Iterator[Op]:
    """A `scaled_dot_product_attention` in fp16 has heads of more than 256 elements."""
    return filter(_has_large_heads, written.ops("mil.scaled_dot_product_attention"))


def _stretches_to_flexible(select: Op) -> bool:
    shape = select.result.shape
    operands = (padded_to(_tensor(select, name).shape, len(shape)) for name in ("cond", "a", "b"))
    return any(size == DYNAMIC and own == 1 for operand in operands for own, size in zip(operand, shape))


@LIMITS.entry(
    failure="The model fails to load.",
    remedy="The operand is tiled first.",
    source="kasper0406/stablehlo-coreml, `passes/broadcast_select_operands.py` and `passes/remove_broadcast_tiles.py`",
)
def broadcast_select(written: Written) -> Iterator[Op]:
    """In a model with several functions, a `select` broadcasts an operand along a flexible axis."""
    selects = written.ops("mil.select") if len(written.function.module.entry_points) > 1 else []
    return filter(_stretches_to_flexible, selects)


# No look at the ops finds these. `--check` does, by the runs of departures.py and one at the default shape.
LIMITS.add(
    Limit(
        name="large-integer",
        construct="An int32 beyond ±2²⁴ is computed with.",
        failure="Some paths compute in fp32, which loses the low bits.",
        remedy="In a converted model, `split-integers` computes it in limbs of 16 bits, or refuses.",
        source="rustnn/rustnn, pull requests 183 and 235",
    )
)
LIMITS.add(
    Limit(
        name="negative-mod",
        construct="An operand of a `mod` is negative.",
        failure="The quotient is rounded towards zero, where coremltools rounds it down.",
        remedy="In a converted model, it is `x - floor_div(x, y) * y`.",
        source="kasper0406/stablehlo-coreml, pull request 70",
    )
)
LIMITS.add(
    Limit(
        name="unusable-range",
        construct="A flexible input has no upper bound, or a default shape at which the model does not run.",
        failure="coremltools refuses the first in an ML program, and the second fails at run time.",
        remedy="`bound-shapes` chooses bounds and a default as the package is written, with a note.",
        source="apple/coremltools, `converters/_converters_entry.py` and issue 2516",
    )
)


_MENDED_BY_BUILDERS = {
    "mil.layer_norm": _has_scattered_axes,
    "mil.batch_norm": _is_of_volumes,
    "mil.conv": _computes_3d_kernel,
    "mil.scaled_dot_product_attention": _has_large_heads,
}


def must_be_rebuilt(op: Op) -> bool:
    """Whether `op` breaks a limit that its builder obeys, so that it must not stay whole."""
    return op.name in _MENDED_BY_BUILDERS and _MENDED_BY_BUILDERS[op.name](op)
