"""Between sizes and the integer values that hold them at run time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from irt.errors import Decline, require
from irt.ir import BOOL, DEFINITIONS, DYNAMIC, I32, Array, DType, Op, TensorType, Value
from irt.ops.bounds import Range
from irt.ops.definition import EFFECT, PURE, ErrorFlow, constant, primitive, rebuild, size_value
from irt.ops.elementwise import cast
from irt.ops.shape import arange, broadcast_to, concat, reshape, slice_axis
from irt.ops.signatures import unrelated
from irt.shapes import Dim, SymDim, at_most, fixed, normal_axis, symbolic

Size: TypeAlias = Dim | Value
"""A size or position: a `Dim` where it follows from shapes, and else an int32 scalar that the model computes."""

_LONGEST_VECTOR = 64
_bindings: ContextVar[dict[Value, Op] | None] = ContextVar("bindings", default=None)


def size_of(x: Value, axis: int) -> Value:
    """The length of `axis`, as an int32 scalar."""
    return size_value(x.shape[normal_axis(axis, x.rank)])


@primitive(
    lambda x, axis: x.shape[axis],
    replace(PURE, locates=True),
    axes=unrelated,
    bounds=lambda op, ranges: Range(0, I32.limits[1]),
    error_flow=ErrorFlow.COPIED,
)
def measure(x: Value, axis: int) -> Value:
    """The length of `axis`, read from `x` at run time. Unlike `size_of`, it takes nothing for granted."""
    axis = normal_axis(axis, x.rank)
    if isinstance(x.shape[axis], SymDim) or x.shape[axis] == DYNAMIC:
        return measure.create([x], TensorType((), I32), axis=axis)
    return constant(x.shape[axis], I32)


@primitive(None, EFFECT, axes=unrelated)
def bind_size(value: Value, size: Dim) -> Op:
    """Say that from here on, `size` is what the int32 scalar `value` holds."""
    return Op("bind_size", [value], (), {"size": size}, traits=EFFECT)


@contextmanager
def binding_sizes() -> Iterator[dict[Value, Op]]:
    """Let `to_dim` name sizes that depend on data. The caller must place the `bind_size` ops that this collects."""
    bindings: dict[Value, Op] = {}
    token = _bindings.set(bindings)
    try:
        yield bindings
    finally:
        _bindings.reset(token)


def to_dim(size: Size) -> Dim:
    """`size` as a `Dim`. While a dialect is viewed, one that depends on data gets a new name; elsewhere it declines."""
    if not isinstance(size, Value):
        return size
    if (known := as_dim(size)) is not None:
        return known
    if (bindings := _bindings.get()) is None:
        raise Decline("a size depends on the values of a tensor")
    if size not in bindings:
        bindings[size] = bind_size(cast(size, I32), symbolic())
    named: Dim = bindings[size].attrs["size"]
    return named


def as_dim(x: Value) -> Dim | None:
    """The size that the one element of `x` is, if it is computed from shapes and constants alone."""
    if x.size != 1 or not x.dtype.is_integer or not (x.weight or _reads_a_shape(x)):
        return None
    found: Dim | None = _symbolic_elements(x).item()
    return found


def elements(x: Value) -> list[Size]:
    """Each integer in a small tensor."""
    if (weight := x.weight) is not None:
        return [int(item) for item in weight.array().flat]
    require(x.tensor.is_static, "its length is known only at run time")
    return [cast(_element(x, i), I32) if size is None else size for i, size in enumerate(_symbolic_elements(x).flat)]


def _element(x: Value, index: int, depth: int = 8) -> Value:
    """One element, from the scalars that `x` was put together from where they can be found."""
    if (op := x.op) and x.size > 1 and depth:
        if op.name == "reshape" and op.operands[0].tensor.is_static:
            return _element(op.operands[0], index, depth - 1)
        if op.traits.elementwise and all(operand.size in (1, x.size) for operand in op.operands):
            return rebuild(op, *(_element(operand, index % int(operand.size), depth - 1) for operand in op.operands))
    return reshape(slice_axis(reshape(x, [-1]), 0, index, index + 1), ())


def _holds_sizes(x: Value) -> bool:
    if not (isinstance(x.type, TensorType) and x.type.is_static and x.size <= _LONGEST_VECTOR):
        return False
    return x.dtype is BOOL or x.dtype.is_integer


def _symbolic_elements(x: Value) -> Array:
    """Each element as a `Dim` or a truth value, or as None where it depends on data or cannot be told."""
    known: dict[Value, Array] = {}
    pending = [x]
    while pending:
        value = pending.pop()
        operands = _followed(value)
        if missing := [operand for operand in operands if operand not in known]:
            pending += [value, *missing]
        elif value not in known:
            found, shape = _step(value.op, known) if value.op and operands else _leaf(value), fixed(value.shape)
            known[value] = found if found.shape == shape else np.broadcast_to(found, shape)
    return known[x]


def _followed(x: Value) -> list[Value]:
    """The operands that the elements of `x` are worked out from."""
    if (op := x.op) and (op.traits.movement or op.traits.elementwise) and all(map(_holds_sizes, (x, *op.operands))):
        return op.operands
    return []


def _reads_a_shape(x: Value) -> bool:
    pending, seen = [x], {x}
    while pending:
        if (value := pending.pop()).producer("measure", "size_value"):
            return True
        new = [operand for operand in _followed(value) if operand not in seen]
        seen.update(new)
        pending += new
    return False


def _boxed(item: object) -> Array:
    box = np.empty((), object)
    box[()] = item
    return box


def _leaf(x: Value) -> Array:
    if (weight := x.weight) and weight.is_small:
        return weight.array().astype(object)
    if op := x.producer("measure"):
        return _boxed(op.operands[0].shape[op.attrs["axis"]])
    return _boxed(op.attrs["size"] if (op := x.producer("size_value")) else None)


def _step(op: Op, known: dict[Value, Array]) -> Array:
    definition, arrays = DEFINITIONS[op.name], [known[x] for x in op.operands]
    if op.traits.movement and definition.kernel and not definition.positions(op) and not op.sizes():
        return np.asarray(definition.kernel(*arrays, **op.attrs))
    if division := _as_floor_division(op):
        definition, arrays = DEFINITIONS["floor_divide"], [known[x] for x in division]
    if definition.on_sizes is None:
        return _boxed(None)

    def apply(*sizes: Any) -> Any:
        if None in sizes and definition.name not in _NEED_NOT_KNOW_ALL:
            return None
        try:
            size = definition.on_sizes(*sizes, **op.attrs)
            return size if size is None or _is_held(size, op.result.dtype) else None
        except Decline:
            return None

    result = np.empty(op.result.shape, object)
    for index in np.ndindex(*result.shape):
        result[index] = apply(*(np.broadcast_to(array, result.shape)[index] for array in arrays))
    return result


def _is_held(size: Dim, dtype: DType) -> bool:
    """Sizes are taken to fit 32 bits. A narrower type may wrap them around, as an unsigned one does below 0."""
    if dtype is BOOL or (dtype.kind == "int" and dtype.bits >= 32):
        return True
    low, high = dtype.limits
    return at_most(low, size) and (dtype.bits >= 32 or at_most(size, high))


_NEED_NOT_KNOW_ALL = ("where", "bitwise_and")
"""Their result may be known though an operand is not."""


def _as_floor_division(op: Op) -> list[Value] | None:
    """`a` and `b`, if `op` is JAX's `a // b`: `a / b`, less 1 if the signs differ and something is left over."""
    if op.name != "where" or not (quotient := op.operands[2].producer("divide")):
        return None
    a, b = quotient.operands
    test, lowered = op.operands[0].producer("bitwise_and"), op.operands[1].producer("subtract")
    if not (lowered and test and lowered.operands[0] is quotient.result and lowered.operands[1].scalar == 1):
        return None

    def is_unequal(x: Value, name: str, operands: list[Value], number: int) -> bool:
        compared = x.producer("not_equal")
        inner = compared and compared.operands[0].producer(name)
        return bool(compared and inner and inner.operands == operands and compared.operands[1].scalar == number)

    signs_differ, is_inexact = test.operands
    matches = is_unequal(signs_differ, "sign", [a], 1) and is_unequal(is_inexact, "fmod", [a, b], 0)
    return [a, b] if matches and (b.scalar or 0) > 0 else None


def to_value(size: Size) -> Value:
    """`size` as an int32 scalar."""
    return size if isinstance(size, Value) else size_value(size)


def vector(items: Sequence[Size]) -> Value:
    """Scalars side by side. A number or size is an int32."""
    return concat(*(reshape(to_value(item), [1]) for item in items), axis=0)


def known_numbers(sizes: Sequence[Size], what: str = "sizes") -> list[int]:
    """`sizes` as integers. Declines unless they are constants."""
    numbers = [to_value(size).scalar for size in sizes]
    require(None not in numbers, f"its {what} are known only at run time")
    return numbers


def dynamic_reshape(x: Value, *sizes: Size) -> Value:
    """`reshape` to sizes that may be values. One that depends on data is what the others leave, if it is alone."""
    known = [as_dim(size) if isinstance(size, Value) else size for size in sizes]
    if known.count(None) == 1 and -1 not in known and 0 not in known:
        return reshape(x, [-1 if size is None else size for size in known])
    return reshape(x, list(map(to_dim, sizes)))


def dynamic_broadcast(x: Value, *sizes: Size) -> Value:
    """`broadcast_to` sizes that may be values."""
    return broadcast_to(x, list(map(to_dim, sizes)))


def dynamic_arange(size: Size, dtype: DType) -> Value:
    """`arange` up to a size that may be a value."""
    return arange(to_dim(size), dtype)
