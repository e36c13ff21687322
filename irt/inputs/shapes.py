"""The shapes that a user gives flexible inputs: one, a range, or several."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from irt.dialects import DIALECTS
from irt.dialects.building import stated_ranges
from irt.dialects.mil.form import DEFAULT_SHAPE, SHAPES
from irt.dialects.viewing import view_for_fixed_shapes
from irt.errors import InputError, UsageError
from irt.inputs.matching import held_tensor
from irt.ir import DYNAMIC, Function, Module, StateType, TensorType, checked_type, fits, sizes_in
from irt.rewrite.calls import inline_calls
from irt.rewrite.sizes import change_sizes, unify_sizes
from irt.shapes import Assignment, Dim, Ints, all_fixed, bounds_of, dims, fixed, symbolic
from irt.shapes.equations import solve_for_variable


class RangeDim(NamedTuple):
    """The size of an axis that may lie anywhere between two bounds. coremltools' class of this name serves too."""

    lower_bound: int
    upper_bound: int
    default: int | None = None
    """The size that Core ML prepares for. It is the lower bound if none is given."""


Sizes: TypeAlias = tuple[int | RangeDim, ...]
Shapes: TypeAlias = Sequence[int | RangeDim] | Sequence[Sequence[int]] | str
"""A shape, whose sizes may be ranges, or a list of shapes; or either as the text `1x16:512` or `1x32,1x64`."""


def read_shapes(name: str, given: Any) -> list[Sizes]:
    """`Shapes` as a list, of which there is only one if it has a range."""
    try:
        if isinstance(given, str):
            shapes = [tuple(map(_read_size, shape.split("x"))) for shape in given.split(",")]
        else:
            is_list = any(isinstance(item, Sequence) and not isinstance(item, RangeDim) for item in given)
            shapes = [tuple(map(_size, shape)) for shape in (given if is_list else [given])]
    except (TypeError, ValueError):
        raise UsageError(f"{given!r} is no shape for '{name}', as 1x128, 1x16:512 and 1x32,1x64 are") from None
    ranges = [size for shape in shapes for size in shape if isinstance(size, RangeDim)]
    if ranges and len(shapes) > 1:
        raise UsageError(f"the input '{name}' can have a range or several shapes, but not both")
    for low, high, default in ranges:
        if not 1 <= low <= (low if default is None else default) <= high:
            rule = "must go up from at least 1 and hold its default"
            raise UsageError(f"a range of '{name}' {rule}; {low}:{high} does not")
    return shapes


def _read_size(text: str) -> int | RangeDim:
    return RangeDim(*map(int, text.split(":", 1))) if ":" in text else int(text)


def _size(size: Any) -> int | RangeDim:
    if hasattr(size, "upper_bound"):
        return RangeDim(operator.index(size.lower_bound), operator.index(size.upper_bound), size.default)
    return operator.index(size)


def give_shapes(function: Function, given: Mapping[str, Shapes]) -> None:
    """Hold flexible inputs to these shapes, and view the module so that the sizes spread through it."""
    read = {name: read_shapes(name, each) for name, each in given.items()}
    listed: dict[str, Any] = {name: shapes for name, shapes in read.items() if len(shapes) > 1}
    ranged = {name: shapes[0] for name, shapes in read.items() if any(isinstance(x, RangeDim) for x in shapes[0])}
    single: dict[str, Any] = {name: shapes[0] for name, shapes in read.items() if name not in listed | ranged}
    for name, shapes in listed.items():
        for shape in shapes:
            DIALECTS[function.module.dialect].require_shape(function, function.input_index(name), shape)
    fix_shapes(function, _with_followers(function, single))
    for name, sizes in ranged.items():
        _narrow(function, name, sizes)
    if listed:
        _enumerate(function, listed)
    if ranged or listed:
        _note_the_others(function, [function.input_index(name) for name in given])


def _with_followers(function: Function, shapes: dict[str, Ints]) -> dict[str, Ints]:
    """`shapes`, and those that other inputs then have. Only a view shows which sizes they share."""
    given = {function.input_index(name) for name in shapes}
    others = [i for i, x in enumerate(function.inputs) if i not in given and DYNAMIC in sizes_in(x.type)]
    if not (shapes and others):
        return shapes
    spread_shapes(module := function.module.copy())
    fix_shapes(copy := module.function(function.name), shapes)
    found = {function.input_names[i]: sizes_in(copy.inputs[i].type) for i in others}
    return shapes | {name: fixed(shape) for name, shape in found.items() if all_fixed(shape)}


def _note_the_others(function: Function, given: list[int]) -> None:
    """A package's ids and mask have sizes of their own, though the user may expect one to follow the other."""
    settled = dims.variables_of(size for position in given for size in sizes_in(function.inputs[position].type))
    for name, x in zip(function.input_names, function.inputs):
        if dims.variables_of(sizes_in(x.type)) - settled:
            function.module.notes.append(f"'{name}' has flexible sizes of its own, which --input-shape has not changed")


def fix_shapes(function: Function, shapes: Mapping[str, Sequence[int]]) -> None:
    """`give_shapes`, for one fixed shape each."""
    module, sizes = function.module, Assignment()
    allowed = DIALECTS[module.dialect].input_sizes(function)
    for name, shape in shapes.items():
        position = function.input_index(name)
        value, attrs = function.inputs[position], function.input_attrs[position]
        _require_allowed(name, tuple(shape), TensorType(allowed[position], held_tensor(value, name).dtype), attrs)
        DIALECTS[module.dialect].require_shape(function, position, tuple(shape))
        if module.viewed:
            sizes.learn(allowed[position], shape)
        else:
            type = TensorType(tuple(shape), held_tensor(value, name).dtype)
            value.type = StateType(type) if isinstance(value.type, StateType) else type
        state_flexibility(function, position, {})
    spread_shapes(module)
    if sizes:
        change_sizes(function, sizes.resolve)
        unify_sizes(function)


def spread_shapes(module: Module) -> None:
    inline_calls(module, lambda call, callee: True)
    view_for_fixed_shapes(module)


def state_flexibility(function: Function, position: int, flexibility: dict[str, Any]) -> None:
    """Replace what the attributes of an input say of its shapes by `flexibility`."""
    flexible = DEFAULT_SHAPE, SHAPES, DIALECTS[function.module.dialect].shape_ranges
    kept = {key: item for key, item in function.input_attrs[position].items() if key not in flexible}
    function.set_input_attrs(position, kept | flexibility)


def _narrow(function: Function, name: str, sizes: Sizes) -> None:
    """Narrow the bounds of the input's variables, which other inputs may share."""
    position = function.input_index(name)
    ranges = [size if isinstance(size, RangeDim) else RangeDim(size, size) for size in sizes]
    lows, highs, _ = zip(*ranges)
    for ends in (lows, highs):
        _require_allowed(name, ends, held_tensor(function.inputs[position], name), {})
    before = [sizes_in(x.type) for x in function.inputs]
    for axis, wanted in enumerate(ranges):
        if not isinstance(size := sizes_in(function.inputs[position].type)[axis], int):
            narrowed = _narrowed(size, wanted, f"axis {axis} of the input '{name}'")
            change_sizes(function, partial(dims.substitute, values=narrowed))
    unify_sizes(function)
    attribute = DIALECTS[function.module.dialect].shape_ranges
    for other, (x, old) in enumerate(zip(function.inputs, before)):
        if (shape := sizes_in(x.type)) != old:
            usual = Assignment({each: each.default or max(each.low, 1) for each in dims.variables_of(shape)})
            stated: dict[str, Any] = {attribute: stated_ranges(shape)}
            if (default := list(map(usual.resolve, shape))) != [low for low, _ in stated[attribute]]:
                stated[DEFAULT_SHAPE] = default
            state_flexibility(function, other, {} if all_fixed(shape) else stated)


def _narrowed(size: Dim, wanted: RangeDim, what: str) -> dict[dims.Variable, Dim]:
    """What the variable of `size` becomes if that is to lie in the range."""
    variable, factor, rest = solve_for_variable(size, {}) or (None, 0, 0)
    if variable is None or factor <= 0 or not isinstance(rest, int):
        raise UsageError(f"{what} has the size {size}; give the inputs that this depends on their shapes instead")
    low, high = -((rest - wanted.lower_bound) // factor), (wanted.upper_bound - rest) // factor
    if low > high:
        raise UsageError(
            f"{what} has the size {size}, which is never from {wanted.lower_bound} to {wanted.upper_bound}"
        )
    default = wanted.default and max((wanted.default - rest) // factor, low)
    return {variable: low if low == high else symbolic(variable.name, low, high, default)}


def _enumerate(function: Function, listed: Mapping[str, Sequence[Ints]]) -> None:
    """The lists go together by position. An input whose sizes follow from theirs gets one too."""
    if len({len(shapes) for shapes in listed.values()}) > 1:
        raise UsageError("lists of shapes go together by position, so each input that has one needs as many")
    for name, shapes in listed.items():
        position = function.input_index(name)
        for shape in shapes:
            _require_allowed(name, shape, held_tensor(function.inputs[position], name), function.input_attrs[position])
    for name, shapes in listed.items():
        _narrow(function, name, tuple(RangeDim(min(sizes), max(sizes), sizes[0]) for sizes in zip(*shapes)))
    choices = [Assignment() for _ in next(iter(listed.values()))]
    for name, shapes in listed.items():
        for sizes, shape in zip(choices, shapes):
            try:
                sizes.learn(sizes_in(function.inputs[function.input_index(name)].type), shape)
            except InputError as error:
                raise UsageError(f"the input '{name}' cannot have the shape {_spelt(shape)}: {error.cause}") from None
    for position, x in enumerate(function.inputs):
        resolved = [list(map(sizes.resolve, sizes_in(x.type))) for sizes in choices]
        if not all_fixed(sizes_in(x.type)) and all_fixed(resolved[0]):
            stated = {SHAPES: resolved, DEFAULT_SHAPE: resolved[0]}
            function.set_input_attrs(position, function.input_attrs[position] | stated)


def _require_allowed(name: str, shape: Ints, declared: TensorType, attrs: Mapping[str, Any]) -> None:
    checked_type(shape, declared.dtype)
    if min(shape, default=0) < 0 or not fits(shape, declared.shape):
        raise UsageError(f"the input '{name}' is a {declared}, so it cannot have the shape {_spelt(shape)}")
    if SHAPES in attrs and list(shape) not in map(list, attrs[SHAPES]):
        listed = ", ".join(map(_spelt, attrs[SHAPES]))
        raise UsageError(f"the input '{name}' has one of the shapes {listed}, not {_spelt(shape)}")
    for axis, (size, (low, high)) in enumerate(zip(shape, map(bounds_of, declared.shape))):
        if not low <= size <= high:
            allowed = f"from {low} to {high}" if math.isfinite(high) else f"at least {low}"
            raise UsageError(f"axis {axis} of the input '{name}' has a size {allowed}, not {size}")


def _spelt(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))
