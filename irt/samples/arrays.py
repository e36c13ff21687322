"""The elements of made-up inputs, from a seed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irt.dialects import expanded
from irt.dialects.mil.form import IMAGE
from irt.inputs import held_tensor
from irt.inputs.random_weights import RandomWeight, weight_range
from irt.inputs.roles import Role, role_of
from irt.ir import BOOL, F32, Array, DType, Function, Module, TensorType, Weight
from irt.ir.halves import convert
from irt.samples.sizes import sample_sizes
from irt.settings import Settings
from irt.shapes import Assignment, Ints, fixed

Random = np.random.Generator

_SPECIAL_TOKENS = 7
_MANY_INPUTS = 24


def _with_one(special: float) -> Callable[[Random, Ints], Array]:
    def draw(random: Random, shape: Ints) -> Array:
        values = np.asarray(random.standard_normal(shape))
        if values.size > 1 or (values.size and random.random() < 0.7):
            values.flat[random.integers(values.size)] = special * random.choice([-1, 1])
        return values

    return draw


def _half_silent(random: Random, shape: Ints) -> Array:
    """Zeros in the first half, as padding or silence gives."""
    values = np.asarray(random.standard_normal(shape))
    values.reshape(-1)[: values.size - values.size // 2] = 0
    return values


STYLES: dict[str, Callable[[Random, Ints], Array]] = {
    "normal": lambda random, shape: random.standard_normal(shape, np.float32),
    "positive": lambda random, shape: random.uniform(0.05, 1, shape),
    "large": lambda random, shape: random.standard_normal(shape) * 4,
    "small": lambda random, shape: random.standard_normal(shape) / 32,
    "tiny": lambda random, shape: random.standard_normal(shape) / 8192,
    "huge": lambda random, shape: random.standard_normal(shape) * 64,
    "zero": lambda random, shape: np.zeros(shape),
    "silent": _half_silent,
    "tied": lambda random, shape: random.integers(-4, 5, shape) / 2,
    "nan": _with_one(np.nan),
    "infinite": _with_one(np.inf),
}
"""How floats are drawn. `large` also takes integers that index nothing to the ends of the 16-bit types."""
_INTEGER_EDGES = (127, 128, 255, 256, 32767, 32768, 65535, 65536, 70000, -129, -32768, -32769)


def sample_inputs(module: Module, settings: Settings | None = None, seed: int = 0) -> dict[str, Array]:
    """Seeded inputs for the entry point of any module. A flexible input has its default shape."""
    return generate_inputs(expanded(module).main, settings, seed)


def generate_inputs(
    function: Function,
    settings: Settings | None = None,
    seed: int = 0,
    style: str = "normal",
    variant: int = 0,
    sizes: Assignment | None = None,
) -> dict[str, Array]:
    """An array for each input of an expanded function.

    Floats are negative and fractional, masks are 0 and 1, and indices are valid and include both ends of their table.
    `sizes` are by default the `sample_sizes` of `variant`.
    """
    assumed = settings.assume_range if settings and function in function.module.main_and_copies else {}
    ranges = {function.input_index(name): bounds for name, bounds in assumed.items()}
    arrays, sizes = {}, sample_sizes(function, variant) if sizes is None else sizes
    for position, (name, value, attrs) in enumerate(zip(function.input_names, function.inputs, function.input_attrs)):
        random, role = np.random.default_rng([abs(seed), position]), role_of(value, sizes)
        declared, dtype = held_tensor(value, name)
        shape = fixed(map(sizes.resolve, declared))
        bounds = ranges.get(position, (0, 255) if IMAGE in attrs else None)
        looks_like_mask = role.is_mask or "mask" in name
        if dtype.kind in ("bool", "int", "uint"):
            values = _integers(random, shape, dtype, role, bounds, style)
        elif not bounds and (role.hides or (style == "normal" and math.prod(shape) > 1 and looks_like_mask)):
            values = _integers(random, shape, BOOL, Role(is_mask=True, hides=role.hides), None, style)
        elif not bounds and takes_weights(function) and dtype.is_float:
            type = TensorType(shape, dtype)
            values = RandomWeight(type, seed, name, *weight_range(type, role)).array()
        elif bounds and np.isfinite(bounds).all():
            values = _with_ends(random, random.uniform(*bounds, shape), *bounds)
            values = np.rint(values) if IMAGE in attrs and position not in ranges else values
        elif bounds:
            values = np.clip(np.clip(0, *bounds) + STYLES["normal"](random, shape), *bounds)
        else:
            values = STYLES[style](random, shape)
            values = values + 1j * STYLES[style](random, shape) if dtype.kind == "complex" else values
            values = np.abs(values) if role.is_positive and style == "normal" else values
            values = values * role.unit if 1 < role.unit < _fitting_unit(dtype) else values
        arrays[name] = np.asarray(values).astype(dtype.numpy, copy=False)
    return arrays


def _fitting_unit(dtype: DType) -> float:
    """The greatest unit in which every style of floats fits `dtype`."""
    return float(dtype.as_real.limits[1]) / 1024


def takes_weights(function: Function) -> bool:
    """Whether `function` has so many inputs that most must be weights."""
    return len(function.inputs) > _MANY_INPUTS


def _integers(
    random: Random, shape: Ints, dtype: DType, role: Role, bounds: tuple[float, float] | None, style: str
) -> Array:
    least, greatest = dtype.limits
    low, high = (0, role.table_size - 1) if role.table_size else (0, 1) if role.is_mask else (-8, 8)
    is_free = not (bounds or role.table_size or role.is_length)
    if is_free and style in ("large", "tied") and not role.hides:  # What looks like a mask may be any number.
        low, high = -8, 8
    if is_signal := role.is_signal and is_free and (dtype.bits <= 16 or role.unit > 1):
        low, high = (least, greatest) if dtype.bits <= 16 else (0, int(role.unit))
    if role.is_length and not bounds:
        low, high = 1, max(high, 1) if role.table_size else 8
    if bounds:
        least, greatest = max(least, np.ceil(bounds[0])), min(greatest, np.floor(bounds[1]))
        low, high = (low, high) if role.table_size or np.isinf(bounds).any() else (least, greatest)
    low, high = (int(min(max(end, least), greatest)) for end in (low, high))
    values = random.integers(low, high, shape, endpoint=True)
    if role.table and role.table.shape[0] == role.table_size and not bounds:
        values = _as_tokens(random, values, role.table)
    values = _with_ends(random, values, low, high)
    if role.is_mask and is_free and style == "zero":
        values[...] = 0
    if role.is_mask and is_free and not is_signal and style == "normal" and shape and shape[-1] > 1:
        values[..., : shape[-1] * 3 // 4], values[..., -1] = high, low  # Padding comes last.
    edges = [edge for edge in _INTEGER_EDGES if least <= edge <= greatest]
    if is_free and style == "large" and not role.hides and edges:
        values = np.where(random.random(shape) < 0.3, random.choice(edges, shape), values)
    return values


def _as_tokens(random: Random, ids: Array, table: Weight) -> Array:
    """`ids`, with the rows of an embedding that act unlike the rest: special and common tokens come first in it."""
    common = (table.shape[0] ** random.random(ids.shape)).astype(ids.dtype) - 1
    ids = np.where(random.random(ids.shape) < 0.5, common, ids)
    special = [_largest_row(table), *range(1, min(table.shape[0], _SPECIAL_TOKENS))][: (ids.size + 1) // 2]
    ids.flat[random.choice(ids.size * 3 // 4 or ids.size, len(special), replace=False)] = special
    return ids


def _largest_row(table: Weight) -> int:
    """The row of an embedding that is likeliest to overflow."""
    blocks = (np.abs(convert(block, F32.numpy)).reshape(len(block), -1).max(1) for block in table.blocks())
    return int(np.concatenate(list(blocks)).argmax())


def _with_ends(random: Random, values: Any, low: float, high: float) -> Array:
    array = np.asarray(values)
    if array.size > 1:
        array.flat[random.choice(array.size, 2, replace=False)] = low, high
    elif random.random() < 0.5:
        array[...] = random.choice([low, high])
    return array
