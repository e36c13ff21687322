"""Views that read like an op's schema: each parameter takes the argument of its name, as its annotation says.

| Annotation | The view gets |
|---|---|
| `Promoted` | a tensor or number as a tensor of the result's element type |
| `Axis`, `Axes` | axes of `self`, counted from the front; no axes mean all. A scalar `self` gets one axis |
| `Dim` | a size, which gets a name of its own if it depends on data |
| `int`, `float`, `bool` | a Python number; the op is declined if that is known only at run time |

A parameter called `result` gets the stated type of the first result, and one called `count` the number of results.
All results are cast to their stated types.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from types import NoneType
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from irt import ops
from irt.dialects.aten import form
from irt.errors import Decline, require
from irt.ir import BOOL, F32, I16, I32, I64, DType, Op, TensorType, Value
from irt.ops import Axis
from irt.shapes import Dim, Ints, SymDim, normal_axes, normal_axis

Scalar: TypeAlias = Value | complex | SymDim
"""A tensor, a Python number or a size."""
Promoted: TypeAlias = Annotated[Value, "in the result's element type"]
Axes: TypeAlias = Annotated[Ints, "of self"]
F = TypeVar("F", bound=Callable[..., Any])

TRAINING_MODE = "the model was exported in training mode; call .eval() on it first"
_OPTIONAL = frozenset(("dtype", "out_dtype", "out_int32", "half_to_float", form.OVERLOAD, form.IN_PLACE))
"""The arguments that a view need not take, since the result's type or the other arguments tell them."""
_CATEGORIES = {"bool": 0, "uint": 1, "int": 1, "float": 2, "complex": 3}


class Aliasing(Enum):
    """When the results of an op share memory with its first argument, or each with its own tensor of that list."""

    NEVER, ALWAYS = "never", "always"
    IF_UNCHANGED = "if its type and its strides stay as they are"
    IF_REGROUPED = "if the axes that it merges lie one after the other"


@dataclass(frozen=True)
class Meaning:
    """What an ATen op computes. Calling it with the op gives its results in the vocabulary."""

    function: Callable[..., Any]
    aliasing: Aliasing | Callable[[Op], Aliasing]

    @functools.cached_property
    def kinds(self) -> dict[str, Any]:
        hints = get_type_hints(self.function, include_extras=True)
        return {name: _without_none(hints.get(name, Any)) for name in self._parameters}

    @functools.cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @functools.cached_property
    def _required(self) -> set[str]:
        return {name for name, each in self._parameters.items() if each.default is each.empty} - {"result", "count"}

    def __call__(self, op: Op) -> list[Value]:
        types = [x.tensor for x in op.results]
        values = self.apply(form.arguments(op), types[0], len(types))
        require(len(values) >= len(types), "it does not have as many results as it should")
        return list(map(as_stated, values, types))

    def apply(self, given: dict[str, Any], result: TensorType, count: int) -> list[Value]:
        kinds, is_in_place = self.kinds, form.IN_PLACE in given
        if "self" in given and "self" not in kinds and "input" in kinds:  # Schemas of one op differ in this name.
            given = {"input" if name == "self" else name: item for name, item in given.items()}
        if unknown := given.keys() - kinds.keys() - _OPTIONAL:
            raise Decline(f"irt does not know its argument '{min(unknown)}'")
        given = {name: item for name, item in given.items() if name in kinds}
        if kinds.get("dim") in (Axis, Axes):
            given["self"] = ops.to_rank(given["self"], 1)
            given["dim"] = _axes(given.get("dim", self._parameters["dim"].default), kinds["dim"], given["self"].rank)
        if missing := self._required - given.keys():
            raise Decline(f"irt knows it only with the argument '{min(missing)}'")
        dtype = _working_type(
            result.dtype, [item for name, item in given.items() if kinds[name] == Promoted], is_in_place
        )
        bound = {name: _converted(item, kinds[name], dtype, name) for name, item in given.items()}
        stated = {name: item for name, item in (("result", result), ("count", count)) if name in kinds}
        return ops.as_values(self.function(**stated | bound))


MEANINGS: dict[str, Meaning] = {}


def aliasing_of(op: Op) -> Aliasing:
    aliasing = MEANINGS[op.name].aliasing if op.name in MEANINGS else Aliasing.NEVER
    return aliasing if isinstance(aliasing, Aliasing) else aliasing(op)


def define_torch_op(*names: str, aliasing: Aliasing | Callable[[Op], Aliasing] = Aliasing.NEVER) -> Callable[[F], F]:
    """Give PyTorch's ops of these names, such as `"library::op"`, the meaning of the decorated function.

    It takes the op's arguments by their names in its schema, and computes the results with `irt.ops`.
    """

    def define(function: F) -> F:
        MEANINGS.update(dict.fromkeys(map(form.op_name, names), Meaning(function, aliasing)))
        return function

    return define


aten = define_torch_op
aten_view = functools.partial(aten, aliasing=Aliasing.ALWAYS)


def _without_none(kind: Any) -> Any:
    choices = get_args(kind)
    return functools.reduce(operator.or_, (c for c in choices if c is not NoneType)) if NoneType in choices else kind


def _axes(dim: Any, kind: Any, rank: int) -> int | Ints:
    if kind == Axis:
        require(isinstance(dim, int), "it needs an axis")
        return normal_axis(dim, rank)
    return normal_axes(dim if isinstance(dim, int) or (isinstance(dim, list) and dim) else range(rank), rank)


def _converted(item: Any, kind: Any, dtype: DType, name: str) -> Any:
    if item is None or kind is Value:
        return item
    if kind == Promoted:
        return as_tensor(item, dtype)
    if get_origin(kind) is list:
        return [_converted(each, get_args(kind)[0], dtype, name) for each in (item if type(item) is list else [item])]
    if kind in (int, float, bool):
        require(not isinstance(item, Value | SymDim), f"its '{name}' is known only at run time")
        require(not isinstance(item, list | complex), f"irt knows it only with a real number as '{name}'")
    return ops.to_dim(item) if kind == Dim else item


def _working_type(dtype: DType, operands: list[Any], is_in_place: bool) -> DType:
    """Beside a narrow float, PyTorch keeps a Python number in 32 bits. That matters if it is out of range."""
    if is_in_place:
        dtype = functools.reduce(_wider, [x.dtype for x in operands if isinstance(x, Value) and x.rank], dtype)
    if dtype.is_float and dtype.bits < 32:
        sizes = (abs(x) for x in operands if isinstance(x, int | float) and x and np.isfinite(float(x)))
        if any(not dtype.smallest_normal <= size <= dtype.limits[1] for size in sizes):
            return F32
    return dtype


def as_stated(x: Value, stated: TensorType) -> Value:
    x = as_tensor(x, stated.dtype)
    return ops.reshape(x, ()) if x.shape == (1,) and not stated.shape else x


def as_tensor(x: Scalar, dtype: DType) -> Value:
    """`x` in `dtype`, converted as PyTorch does it."""
    if isinstance(x, SymDim):
        return ops.cast(ops.size_value(x), dtype)
    if not isinstance(x, Value):
        with np.errstate(all="ignore"):
            return ops.full(
                (), np.asarray(x if dtype.is_complex or dtype is BOOL else x.real).astype(dtype.numpy), dtype
            )
    if dtype is BOOL and x.dtype.is_complex:
        return ops.not_equal(ops.abs(x), 0)
    if x.dtype.is_float and dtype.is_integer and dtype.bits < 32:  # It wraps, where the vocabulary's cast saturates.
        x = ops.cast(x, I32)
    return ops.cast(x, dtype)


def _wider(a: DType, b: DType) -> DType:
    if _CATEGORIES[a.kind] != _CATEGORIES[b.kind]:
        low, high = sorted((a, b), key=lambda dtype: _CATEGORIES[dtype.kind])
        return _wider(low.as_complex, high) if low.is_float else high
    if a.is_complex:
        return max(a, b, key=lambda dtype: dtype.bits)
    return a if a.holds(b) else b if b.holds(a) else F32 if a.is_float else I16


def promoted(*operands: Scalar) -> list[Value]:
    """`operands` in their common type, for an op whose result does not tell it.

    Tensors with axes decide it. Those of rank 0, and then Python's numbers, count only if they are of a higher kind.
    """
    numbers = {bool: BOOL, float: F32, complex: F32.as_complex}
    tiers = (
        [x.dtype for x in operands if isinstance(x, Value) and x.rank],
        [x.dtype for x in operands if isinstance(x, Value) and not x.rank],
        [numbers.get(type(x), I64) for x in operands if not isinstance(x, Value)],
    )
    dtype, *weaker = (functools.reduce(_wider, tier) for tier in tiers if tier)
    for other in weaker:
        if _CATEGORIES[other.kind] > _CATEGORIES[dtype.kind]:
            dtype = dtype.as_complex if dtype.is_float else other
    return [as_tensor(x, dtype) for x in operands]
