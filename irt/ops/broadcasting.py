"""Defining elementwise ops, and the folds that give their broadcasts one spelling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Unpack

from irt.errors import Decline, InvalidOp
from irt.ir import DType, Operand, TensorType, Traits, Value
from irt.ops.definition import ELEMENTWISE, Definition, Facts, constant, full, stretched_together
from irt.ops.shape import broadcast_to, with_reduced_axes, without_leading_ones
from irt.shapes import broadcast_shapes, padded_to


def of_one_type(x: Operand, y: Operand) -> list[Value]:
    if isinstance(x, Value) and isinstance(y, Value) and x.dtype is y.dtype:
        return [x, y]
    dtypes = {operand.dtype for operand in (x, y) if isinstance(operand, Value)}
    if len(dtypes) != 1:
        raise InvalidOp(f"the operands must have one element type, not {sorted(map(str, dtypes))}")
    (dtype,) = dtypes
    return [operand if isinstance(operand, Value) else constant(operand, dtype) for operand in (x, y)]


def unbroadcast(x: Value) -> Value:
    """`x` before a broadcast. A constant of one number becomes a scalar."""
    if (op := x.op) is None:
        return x
    if op.name == "broadcast_to":
        return op.operands[0]
    if x.rank and (weight := x.weight) and weight.splat is not None:
        return full((), weight.splat, x.dtype)
    return x


def _as_broadcast(x: Value, rank: int) -> Value:
    """The one spelling of an operand that broadcasts: a reduction keeps its leading axes, and all else drops them."""
    x = without_leading_ones(x)
    # A scalar, such as a global norm, scales tensors of any rank, and so stays one unless it meets a vector.
    if x.rank >= rank or (x.rank == 0 and rank > 1):
        return x
    return with_reduced_axes(x, padded_to(x.shape, rank)) or x


def create_elementwise(definition: Definition[..., Value], operands: list[Value], result: DType, **attrs: Any) -> Value:
    """The op on its operands as they are before any explicit broadcast, which then follows it if it is still needed."""
    shapes = [operand.shape for operand in operands]
    shape = broadcast_shapes(*shapes)
    if shapes.count(shape) < len(shapes):
        operands = stretched_together(operands)
    cores = list(map(unbroadcast, operands))
    if cores == operands and shapes.count(shape) == len(shapes):
        return definition.create(cores, TensorType(shape, result), **attrs)
    if len(cores) > 1 and any(core.shape == shape for core in cores):
        cores = [core if core.shape == shape else _as_broadcast(core, len(shape)) for core in cores]
    natural = broadcast_shapes(*[core.shape for core in cores])
    return broadcast_to(definition.create(cores, TensorType(natural, result), **attrs), shape)


def unary(
    name: str,
    kernel: Callable[..., Any],
    traits: Traits = ELEMENTWISE,
    *,
    doc: str = "",
    result: DType | None = None,
    **facts: Unpack[Facts],
) -> Definition[[Value], Value]:
    def construct(x: Value) -> Value:
        return create_elementwise(definition, [x], result or x.dtype)

    construct.__doc__ = doc
    definition = Definition(name, construct, traits, kernel, **facts)
    return definition


def binary(
    name: str,
    kernel: Callable[..., Any],
    traits: Traits = ELEMENTWISE,
    *,
    doc: str = "",
    neutral: Callable[[DType], Any] | None = None,
    result: DType | None = None,
    **facts: Unpack[Facts],
) -> Definition[[Operand, Operand], Value]:
    """`neutral` gives the right-hand operand that changes no bit of the left-hand one."""

    def construct(x: Operand, y: Operand) -> Value:
        a, b = of_one_type(x, y)
        for given in (x, y):
            if isinstance(given, float) and a.dtype.is_integer and not given.is_integer():
                raise Decline(f"the number {given} stands beside {a.dtype}, which cannot hold it")
        if traits.commutative and _is_constant(a) and not _is_constant(b):
            a, b = b, a
        scalar = unbroadcast(b).scalar if b.producer("broadcast_to") else b.scalar
        if neutral and scalar is not None and _same_number(scalar, neutral(b.dtype)):
            return broadcast_to(a, broadcast_shapes(a.shape, b.shape))
        if name == "power" and scalar == 2 and a.shape == broadcast_shapes(a.shape, b.shape):
            return a * a
        return create_elementwise(definition, [a, b], result or a.dtype)

    construct.__doc__ = doc
    definition = Definition(name, construct, traits, kernel, **facts)
    return definition


def _is_constant(x: Value) -> bool:
    """Whether `x` is a weight, or what stands for one with a symbolic shape."""
    return x.is_weight or (x.op is not None and x.op.name == "broadcast_to" and x.op.operands[0].is_weight)


def _same_number(a: Any, b: Any) -> bool:
    return bool(a == b and math.copysign(1, a) == math.copysign(1, b))
