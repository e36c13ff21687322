"""Placement analysis: which ops of a MIL function are predicted not to be eligible for the Neural Engine, and why.

Core ML may still leave an eligible op on the CPU. docs/neural-engine.md gives the evidence for each rule.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from irt.analysis.chips import Chip
from irt.dialects.listing import bare_name, computed, is_constant, listed_ops
from irt.dialects.mil import form
from irt.dialects.mil.limits import STATE_WRITES
from irt.dialects.mil.schema import DTYPE_NAMES, first_opset
from irt.ir import BOOL, F16, F32, U16, DType, Function, Op, Shape, TensorType, Value, is_float

ABOUT_WIDTH = ("wide-float", "fp32-program")
"""The rules that fp16 satisfies. Ignoring them predicts for a model that is yet to be narrowed."""


class Obstacle(NamedTuple):
    """What keeps an op off the Neural Engine."""

    rule: str
    reason: str
    fix: str | None = None
    """The flags of irt-opt that were found to remove it from this model. `irt.inspect` looks for them."""


def predict(function: Function, chip: Chip, ignored: Collection[str] = ()) -> dict[Op, Obstacle | None]:
    """Each op of a function in MIL's dialect form, in execution order, with its obstacle or None if it is eligible.

    The rules that `ignored` names are not applied.
    """
    graph = _Graph(function, chip)
    return {op: next((each for each in _obstacles(op, graph) if each.rule not in ignored), None) for op in graph.ops}


def hand_overs(devices: Iterable[object]) -> int:
    """How often the device changes from one op to the next, given the device of each op in execution order."""
    return sum(a != b for a, b in itertools.pairwise(devices))


class _Graph:
    """What the rules need to know beyond the op at hand."""

    def __init__(self, function: Function, chip: Chip) -> None:
        self.function, self.chip = function, chip
        self.ops = list(listed_ops(function.body))
        self.flexible = [
            attrs
            for x, attrs in zip(function.inputs, function.input_attrs)
            if isinstance(x.type, TensorType) and not x.type.is_static
        ]

    @cached_property
    def dtypes(self) -> set[DType]:
        return {type.dtype for op in self.ops for type in _tensors(op)}

    @cached_property
    def sizing(self) -> set[Op]:
        """The ops that compute from nothing but shapes and constants."""
        found: set[Op] = set()
        for op in self.ops:
            if op.name == "mil.shape" or all(x.op in found or is_constant(x.op) for x in op.operands):
                found.add(op)
        return found

    @cached_property
    def indexing(self) -> set[Op]:
        """The ops whose results lead to nothing but the indices of gathers."""
        found: set[Op] = set()
        for op in reversed(self.ops):
            users = [(x, user) for x in op.results for user in x.users]
            if users and all(not is_float(x) and (user in found or _gathers_at(user, x)) for x, user in users):
                found.add(op)
        return found


_Rule = Callable[[Op, _Graph], str | None]
"""Gives the reason for which the op is not eligible."""
_RULES: list[tuple[_Rule, tuple[str, ...]]] = []
"""In order: an op is given the first obstacle that applies, so the most fundamental come first."""


def _rule(*names: str) -> Callable[[_Rule], _Rule]:
    """Add a rule for the ops with these names, or for all."""

    def add(rule: _Rule) -> _Rule:
        _RULES.append((rule, names))
        return rule

    return add


def _obstacles(op: Op, graph: _Graph) -> Iterator[Obstacle]:
    name = bare_name(op)
    for rule, names in _RULES:
        if (not names or name in names) and (reason := rule(op, graph)):
            yield Obstacle(rule.__name__.strip("_").replace("_", "-"), reason)


def _tensors(op: Op) -> list[TensorType]:
    return [x.type for x in computed(op) if isinstance(x.type, TensorType)]


def _shape(op: Op, name: str) -> Shape:
    found = form.operand(op, name)
    return found.type.shape if found and isinstance(found.type, TensorType) else ()


def _gathers_at(op: Op, x: Value) -> bool:
    return bare_name(op) in _GATHERS and form.operand(op, "indices") is x


def _newer_chip(what: str, chip: Chip, has: Callable[[Chip], bool]) -> str | None:
    if has(chip):
        return None
    first = next((each.name for each in chip.family if has(each)), None)
    return f"{what} needs an {first.upper()} or later" if first else f"{what} fits no chip"


_GATHERS = ("gather", "gather_along_axis", "gather_nd")
_CONVOLUTIONS = ("conv", "conv_transpose", "conv_quantized")
_POOLS = ("max_pool", "avg_pool", "l2_pool")
WITHOUT_FORM = (
    *("lstm", "gru", "rnn", "scatter", "scatter_along_axis", "scatter_nd"),
    *("mod", "reduce_prod", "one_hot", "band_part", "non_zero", "sliding_windows", "reverse_sequence"),
    *("tan", "asin", "acos", "sinh", "cosh", "atanh", "non_maximum_suppression", "classify"),
    *("random_bernoulli", "random_categorical", "random_normal"),
    *("make_list", "list_length", "list_read", "list_write", "list_gather", "list_scatter", "shape", "range_1d"),
)


@_rule()
def _control_flow(op: Op, graph: _Graph) -> str | None:
    if op.regions or op.block is not graph.function.body:
        return "loops and branches, and the ops in them, run on the CPU"
    return None


@_rule()
def _size_arithmetic(op: Op, graph: _Graph) -> str | None:
    if op in graph.sizing and (op.name == "mil.range_1d" or any(map(_is_wide_integer, _tensors(op)))):
        return "it is integer work on nothing but shapes and constants"
    return None


@_rule()
def _no_form(op: Op, graph: _Graph) -> str | None:
    name = bare_name(op)
    if first_opset(name) is None:
        return f"irt does not know {name}"
    return f"the Neural Engine has no {name}" if name in WITHOUT_FORM else None


@_rule("cumsum", "random_uniform")
def _special_path(op: Op, graph: _Graph) -> str | None:
    return f"Core ML is not known to use the special path by which the Neural Engine has {bare_name(op)}"


@_rule("topk", "argsort")
def _sorting(op: Op, graph: _Graph) -> str | None:
    if any(_is_wide_integer(x.tensor) for x in op.results) and graph.chip.has_sorting:
        return "it gives its positions in int32"
    return _newer_chip(bare_name(op), graph.chip, lambda chip: chip.has_sorting)


@_rule("reduce_argmax", "reduce_argmin")
def _arg_reduction(op: Op, graph: _Graph) -> str | None:
    return "it computes integer positions"


@_rule(*_GATHERS)
def _gather_indices(op: Op, graph: _Graph) -> str | None:
    indices = form.operand(op, "indices")
    assert indices is not None and isinstance(indices.type, TensorType)
    if indices.type.dtype is U16:
        return None
    return f"its indices are {DTYPE_NAMES[indices.type.dtype]}, not uint16"


def _is_wide_integer(type: TensorType) -> bool:
    return type.dtype.is_integer and type.dtype.bits > 16


def _interface_cast(op: Op, graph: _Graph) -> str | None:
    """The reason, if `op` is the cast of an input, or one that gives an output."""
    if op.name != "mil.cast":
        return None
    if isinstance(x := form.operand(op, "x"), Value) and x.op is None:
        return f"it converts an {DTYPE_NAMES[x.dtype]} input"
    return f"it gives an {DTYPE_NAMES[op.result.dtype]} output" if graph.function.body.last in op.result.users else None


@_rule()
def _dynamic_shape(op: Op, graph: _Graph) -> str | None:
    if all(type.is_static for type in _tensors(op)):
        return None
    if not graph.flexible:
        return "its shape depends on the values of a tensor"
    enumerated = all(form.SHAPES in attrs for attrs in graph.flexible)
    if enumerated and not any(x.op in graph.sizing and not is_float(x) for x in op.operands):
        return None
    return "its shape is not fixed"


@_rule()
def _integer(op: Op, graph: _Graph) -> str | None:
    if not (wide := next(filter(_is_wide_integer, _tensors(op)), None)):
        return None
    name = DTYPE_NAMES[wide.dtype]
    if reason := _interface_cast(op, graph):
        return reason
    if op in graph.indexing:
        return f"it prepares a gather's indices in {name}"
    return f"it works on {name} data"


@_rule()
def _wide_float(op: Op, graph: _Graph) -> str | None:
    dtypes = {type.dtype for type in _tensors(op) if type.dtype.is_float}
    if not dtypes - {F16}:
        return None
    name = max(DTYPE_NAMES[dtype] for dtype in dtypes - {F16})
    if F16 in dtypes and (reason := _interface_cast(op, graph)):
        return reason
    return f"it computes in {name}, not fp16"


@_rule("tile", "logical_and", "logical_or", "logical_xor")
def _boolean(op: Op, graph: _Graph) -> str | None:
    return f"the Neural Engine has no boolean {bare_name(op)}" if op.result.dtype is BOOL else None


@_rule("linear")
def _rank(op: Op, graph: _Graph) -> str | None:
    return "a linear takes a rank of at most 4" if op.result.rank > 4 else None


@_rule()
def _axis_size(op: Op, graph: _Graph) -> str | None:
    name = bare_name(op)
    for type in _tensors(op):
        limits = graph.chip.axis_limits(len(type.shape), channels_first=name in _CONVOLUTIONS + _POOLS)
        for size, limit in zip(type.shape, limits):
            if size > limit:
                return f"an axis of {size:,} is over the limit of {limit:,}"
    return None


@_rule(*_CONVOLUTIONS)
def _convolution(op: Op, graph: _Graph) -> str | None:
    kernel, weight = _shape(op, "weight")[2:], form.operand(op, "weight")
    if len(kernel) > 2:
        return "the Neural Engine has no 3-D convolution"
    if isinstance(weight, Value) and not is_constant(weight.op) and _shape(op, "x")[0] != 1:
        return "a computed kernel needs a batch of 1"
    return _newer_chip(
        f"a kernel of {'x'.join(map(str, kernel))}",
        graph.chip,
        lambda chip: all(size <= limit for size, limit in zip(kernel[::-1], chip.max_kernel[::-1])),
    )


@_rule("linear", "matmul", *_CONVOLUTIONS)
def _block_scales(op: Op, graph: _Graph) -> str | None:
    for x in op.operands:
        if source := x.producer("mil.constexpr_blockwise_shift_scale"):
            varying = [(count, size) for count, size in zip(_shape(source, "scale"), x.shape) if count > 1]
            if len(varying) > 1 or any(count != size for count, size in varying):
                return "its weight has a scale for each block, not for each channel"
    return None


@_rule(*_POOLS)
def _pooling(op: Op, graph: _Graph) -> str | None:
    window = max(form.literal(op, "kernel_sizes") or [1])
    return _newer_chip(f"a window of {window}", graph.chip, lambda chip: window <= chip.max_pool_window)


@_rule("pad")
def _padding(op: Op, graph: _Graph) -> str | None:
    if any((form.literal(op, "pad") or [])[:-4]):
        return "only the last two axes can be padded"
    reflects = form.literal(op, "mode") == "reflect"
    return _newer_chip("reflect padding", graph.chip, lambda chip: chip.has_reflect_padding or not reflects)


@_rule("sin", "cos")
def _trigonometry(op: Op, graph: _Graph) -> str | None:
    return _newer_chip(bare_name(op), graph.chip, lambda chip: chip.has_trigonometry)


@_rule("crop_resize", "resample", "affine", "gather_nd")
def _sampling(op: Op, graph: _Graph) -> str | None:
    return _newer_chip(bare_name(op), graph.chip, lambda chip: chip.has_sampler)


@_rule(*_GATHERS)
def _batched_gather(op: Op, graph: _Graph) -> str | None:
    """Without a sampler, a gather is emulated, and only for a batch and a depth of 1."""
    is_single = all(size == 1 for size in _shape(op, "x")[:-3])
    return _newer_chip("a gather from a batch", graph.chip, lambda chip: chip.has_sampler or is_single)


@_rule("slice_update")
def _slice_update(op: Op, graph: _Graph) -> str | None:
    x = form.operand(op, "x")
    reads = isinstance(x, Value) and x.producer("mil.read_state", "mil.coreml_update_state")
    writes = any(user.name in STATE_WRITES for user in op.result.users)
    return None if reads and writes else "a slice_update is eligible only between the read and the write of a state"


@_rule()
def _fp32_program(op: Op, graph: _Graph) -> str | None:
    all_wide = F32 in graph.dtypes and F16 not in graph.dtypes
    return "no op of an fp32 model is eligible" if all_wide else None
