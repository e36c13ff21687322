"""Seeded values for unknown weights, on a scale that keeps a deep model finite."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from irt.dialects import expand
from irt.dialects.mil.form import arguments
from irt.inputs.roles import Role, role_of
from irt.ir import (
    F32,
    Array,
    DerivedWeight,
    DType,
    Module,
    Op,
    TensorType,
    UnknownWeight,
    Value,
    Weight,
    attribute_leaves,
)

_SMALL = 0.1
"""The spread of a bias, or of anything else with no role."""


class RandomWeight(Weight):
    """Values that are drawn evenly from a range, each time that they are needed, from a seed and a name."""

    def __init__(self, type: TensorType, seed: int, name: str, low: float, high: float) -> None:
        super().__init__(type)
        self._seed, self._range = (seed, name), (low, high)

    def array(self) -> Array:
        random, (low, high), (shape, dtype) = _generator(*self._seed), self._range, self.type
        if dtype.kind in ("bool", "int", "uint"):
            return np.asarray(random.integers(int(low), int(high), shape, dtype.numpy, endpoint=True))
        return np.asarray(random.random(shape, np.float32) * (high - low) + low).astype(dtype.numpy, copy=False)

    def _identity(self) -> Hashable:
        return self.type, self._seed, self._range


def fill_unknown_weights(module: Module, seed: int) -> None:
    """Give each unknown weight values that depend only on `seed`, on its name, and on what it is used as."""
    if not _holders(module):
        return
    expanded = module.copy()
    expand(expanded)
    ranges: dict[str, tuple[float, float]] = {}
    masks: dict[str, int] = {}
    for op in module.body.walk():
        if op.name.startswith("mil.constexpr_"):
            _plan_compressed(op, ranges, masks)
    for op in expanded.ops():
        if op.name == "constant" and isinstance(weight := op.attrs["value"], UnknownWeight) and op.result.users:
            ranges.setdefault(weight.name, _sensible_range(op.result))

    def filled(weight: UnknownWeight) -> Weight:
        if weight.name in masks:
            return _random_mask(weight, seed, masks[weight.name])
        low, high = ranges.get(weight.name) or weight_range(weight.type, Role())
        return RandomWeight(weight.type, seed, weight.name, low, high)

    replace_unknown_weights(module, filled)


def replace_unknown_weights(module: Module, replacement: Callable[[UnknownWeight], Weight]) -> None:
    def replaced(item: Any) -> Any:
        if isinstance(item, UnknownWeight):
            return replacement(item)
        if isinstance(item, dict):
            return {name: replaced(each) for name, each in item.items()}
        return list(map(replaced, item)) if isinstance(item, list) else item

    for op in _holders(module):
        op.attrs = replaced(op.attrs)


def _holders(module: Module) -> list[Op]:
    ops = (op for op in module.body.walk() if op.attrs)
    return [op for op in ops if any(isinstance(item, UnknownWeight) for item in attribute_leaves(op.attrs))]


def weight_range(type: TensorType, role: Role) -> tuple[float, float]:
    """The least and the greatest value for a weight that is used as `role`."""
    if not type.dtype.is_float:
        low, high = type.dtype.limits
        if role.table_size:
            return 0, min(role.table_size - 1, high)
        return (low, high) if type.dtype.bits <= 8 else (0, 1)
    if role.is_positive or (role.is_factor and not role.fan_in):
        return 0.5, 1.5
    bound = math.sqrt(3 / role.fan_in) if role.fan_in else _SMALL
    return -bound, bound


def _stored(argument: Weight | Sequence[Value]) -> Weight | Value:
    """The weight that an argument of a MIL op is, in place or by way of a constant; or else its value."""
    if isinstance(argument, Weight):
        return argument
    x = argument[0]
    return x.op.attrs.get("val", x) if x.op else x


def _plan_compressed(op: Op, ranges: dict[str, tuple[float, float]], masks: dict[str, int]) -> None:
    """Choose the parts of one of MIL's compressed weights so that they fit, and give a weight of the usual scale."""
    parts = {name: _stored(argument) for name, argument in arguments(op).items()}
    types = {name: part.type for name, part in parts.items() if isinstance(part.type, TensorType)}
    shape, dtype = op.results[-1].tensor
    _, bound = weight_range(TensorType(shape, F32), Role(fan_in=int(math.prod(shape[1:])) if len(shape) > 1 else None))
    data = next((type for name, type in types.items() if name.endswith("data")), None)
    for name, part in parts.items():
        if not isinstance(part, UnknownWeight):
            continue
        if name == "scale" and data:
            scale = 1 if data.dtype.is_float else bound / 2 ** (data.dtype.bits - 1)
            ranges[part.name] = scale / 2, scale
        elif name in ("offset", "zero_point") and data:
            ranges[part.name] = (0, 0) if data.dtype.is_float else (_middle(data.dtype),) * 2
        elif name.endswith("mask") and data:
            masks[part.name] = int(data.size)
        elif part.type.dtype.is_float and dtype.is_float:
            ranges[part.name] = -bound, bound


def _random_mask(mask: UnknownWeight, seed: int, ones: int) -> Weight:
    """A mask with a one for each stored element. Before iOS 18 its bits are packed into bytes."""
    is_packed = mask.type.dtype.bits == 8

    def draw() -> Array:
        bits = np.zeros(mask.type.size * (8 if is_packed else 1), np.uint8)
        usable = max(bits.size - 7, ones) if is_packed else bits.size  # The last byte may not be full.
        bits[_generator(seed, mask.name).choice(usable, ones, replace=False)] = 1
        return (np.packbits(bits, bitorder="little") if is_packed else bits).reshape(mask.type.shape)

    return DerivedWeight(mask.type, draw, [], (seed, mask.name))


def _generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([abs(seed), zlib.crc32(name.encode())])


def _middle(dtype: DType) -> int:
    return int(sum(dtype.limits) + 1) // 2


def _sensible_range(value: Value) -> tuple[float, float]:
    """A quantised weight is `(integers - offset) * scale`, whose scale has to make up for the size of the integers."""
    role = role_of(value)
    if value.dtype.is_float and role.is_factor and (product := _scaled_integers(value)):
        result, bits = product
        scale = weight_range(result.tensor, Role(fan_in=role_of(result).fan_in))[1] / 2 ** (bits - 1)
        return scale / 2, scale
    if _is_narrow(value) and _is_offset(value):
        return _middle(value.dtype), _middle(value.dtype)
    return weight_range(value.tensor, role)


def _is_narrow(x: Value) -> bool:
    return x.dtype.is_integer and x.dtype.bits <= 8


def _first_use(value: Value) -> Value:
    """`value` as it reaches the first op that does more than to move or cast it."""
    while (op := next(iter(value.users), None)) and (op.traits.movement or op.name == "cast"):
        value = op.result
    return value


def _is_offset(value: Value) -> bool:
    return any(op.name == "subtract" and positions == (1,) for op, positions in _first_use(value).users.items())


def _scaled_integers(scale: Value) -> tuple[Value, int] | None:
    """The product of `scale` with a constant of narrow integers, and how many bits those have."""
    scale = _first_use(scale)
    for op in scale.users:
        if op.name == "multiply":
            other = op.operands[1] if op.operands[0] is scale else op.operands[0]
            while other.op and (other.op.traits.movement or other.op.name in ("cast", "subtract")):
                if other.op.name == "gather" and _is_narrow(other):
                    break
                other = other.op.operands[0]
            if _is_narrow(other):
                return op.result, other.dtype.bits
    return None
