"""Made-up inputs for a model, from a seed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from irt.dialects import expanded
from irt.formats.coreml.features import DEFAULT_SHAPE, IMAGE, SHAPE_RANGES, SHAPES
from irt.inputs import held_tensor
from irt.inputs.random_weights import RandomWeight, weight_range
from irt.inputs.roles import Role, role_of
from irt.ir import BOOL, DYNAMIC, Array, DType, Function, Module, Shape, TensorType
from irt.settings import Settings

Random = np.random.Generator

_FREE_SIZE = 4
"""The size of a dynamic axis of which the model says nothing."""
_MANY_INPUTS = 24
"""A function with more inputs than this takes its weights as arguments, so they get a weight's scale."""


def _with(special: float) -> Callable[[Random, Shape], Array]:
    def draw(random: Random, shape: Shape) -> Array:
        values = np.asarray(random.standard_normal(shape))
        if values.size and random.random() < 0.7:
            values.flat[random.integers(values.size)] = special * random.choice([-1, 1])
        return values

    return draw


STYLES: dict[str, Callable[[Random, Shape], Array]] = {
    "normal": lambda random, shape: random.standard_normal(shape, np.float32),
    "positive": lambda random, shape: random.uniform(0.05, 1, shape),
    "large": lambda random, shape: random.standard_normal(shape) * 4,
    "small": lambda random, shape: random.standard_normal(shape) / 32,
    "tied": lambda random, shape: random.integers(-4, 5, shape) / 2,
    "nan": _with(np.nan),
    "infinite": _with(np.inf),
}
"""How floats are drawn. `large` also takes integers that index nothing to the ends of the 16-bit types."""
_INTEGER_EDGES = (127, 128, 255, 256, 32767, 32768, 65535, 65536, 70000, -129, -32768, -32769)


def sample_inputs(module: Module, settings: Settings | None = None, seed: int = 0) -> dict[str, Array]:
    """Seeded inputs for the entry point of any module. A flexible input has its default shape."""
    return generate_inputs(expanded(module).main, settings, seed)


def generate_inputs(
    function: Function, settings: Settings | None = None, seed: int = 0, style: str = "normal"
) -> dict[str, Array]:
    """An array for each input of an expanded function.

    Floats are negative and fractional, masks are 0 and 1, and indices are valid and include both ends of their table.
    """
    assumed = settings.assume_range if settings and settings.assume_range and function == function.module.main else {}
    ranges = {function.input_index(name): bounds for name, bounds in assumed.items()}
    arrays = {}
    for position, (name, value, attrs) in enumerate(zip(function.input_names, function.inputs, function.input_attrs)):
        random, role = np.random.default_rng([abs(seed), position]), role_of(value)
        declared, dtype = held_tensor(value, name)
        shape, bounds = default_shape(declared, attrs), ranges.get(position, (0, 255) if IMAGE in attrs else None)
        if dtype.kind in ("bool", "int", "uint"):
            values = _integers(random, shape, dtype, role, bounds, style)
        elif not bounds and style == "normal" and math.prod(shape) > 1 and (role.is_mask or "mask" in name):
            values = _integers(random, shape, BOOL, Role(is_mask=True), None, style)
        elif not bounds and len(function.inputs) > _MANY_INPUTS and dtype.is_float:
            type = TensorType(shape, dtype)
            values = RandomWeight(type, seed, name, *weight_range(type, role)).array()
        elif bounds and np.isfinite(bounds).all():
            values = _with_ends(random, random.uniform(*bounds, shape), *bounds)
        elif bounds:
            values = np.clip(np.clip(0, *bounds) + STYLES["normal"](random, shape), *bounds)
        else:
            values = STYLES[style](random, shape)
            values = values + 1j * STYLES[style](random, shape) if dtype.kind == "complex" else values
            values = np.abs(values) if role.is_positive and style == "normal" else values
        arrays[name] = np.asarray(values).astype(dtype.numpy, copy=False)
    return arrays


def default_shape(declared: Shape, attrs: Mapping[str, Any]) -> Shape:
    """The shape that an input with these attributes has unless it is told otherwise."""
    stored = attrs.get(DEFAULT_SHAPE) or attrs.get(SHAPES, [None])[0]
    ranges = attrs.get(SHAPE_RANGES) or [(0, DYNAMIC)] * len(declared)
    free = stored or [max(low, _FREE_SIZE if high < 0 else min(high, _FREE_SIZE)) for low, high in ranges]
    return tuple([default if size == DYNAMIC else size for size, default in zip(declared, free)])


def _integers(
    random: Random, shape: Shape, dtype: DType, role: Role, bounds: tuple[float, float] | None, style: str
) -> Array:
    least, greatest = dtype.limits
    low, high = (0, role.table_size - 1) if role.table_size else (0, 1) if role.is_mask else (-8, 8)
    is_free = not (bounds or role.table_size)
    if is_free and style in ("large", "tied"):  # What looks like a mask may be any number.
        low, high = -8, 8
    if bounds:
        least, greatest = max(least, np.ceil(bounds[0])), min(greatest, np.floor(bounds[1]))
        low, high = (low, high) if role.table_size or np.isinf(bounds).any() else (least, greatest)
    low, high = (int(min(max(end, least), greatest)) for end in (low, high))
    values = _with_ends(random, random.integers(low, high, shape, endpoint=True), low, high)
    if role.is_mask and is_free and style == "normal" and shape and shape[-1] > 1:
        values[..., 0], values[..., -1] = high, low  # A causal row whose first token is masked would see nothing.
    if is_free and style == "large" and (edges := [edge for edge in _INTEGER_EDGES if least <= edge <= greatest]):
        values = np.where(random.random(shape) < 0.3, random.choice(edges, shape), values)
    return values


def _with_ends(random: Random, values: Any, low: float, high: float) -> Array:
    array = np.asarray(values)
    if array.size > 1:
        array.flat[random.choice(array.size, 2, replace=False)] = low, high
    elif random.random() < 0.5:
        array[...] = random.choice([low, high])
    return array
