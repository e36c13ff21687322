"""Writing the vocabulary's elementwise ops on the scalars of a body.

The vocabulary defines what arith leaves undefined: a division by zero, a shift by the whole width, a float outside an
integer's range. Each gets a guard, unless a constant operand rules it out.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from irt.dialects.linalg import arithmetic, emit
from irt.dialects.linalg.arithmetic import CmpF
from irt.errors import Decline
from irt.ir import BOOL, DTYPES, F32, I64, INDEX, Block, DType, Op, Operand, Value, attribute_key

_ON_BITS = {"add": "bitwise_or", "maximum": "bitwise_or", "multiply": "bitwise_and", "minimum": "bitwise_and"}


class Body:
    def __init__(self) -> None:
        self.block = Block()
        self._constants: dict[tuple[Any, DType], Value] = {}
        self.numbers: dict[Value, Any] = {}
        """The value of each constant."""

    def argument(self, dtype: DType) -> Value:
        self.block.arguments.append(argument := Value(emit.scalar_type(dtype)))
        return argument

    def op(self, name: str, dtype: DType, *operands: Value, **attrs: Any) -> Value:
        return self.block.insert(Op(name, operands, [emit.scalar_type(dtype)], attrs, traits=emit.PURE)).result

    def close(self, *results: Value, terminator: str = "linalg.yield") -> Block:
        self.block.insert(Op(terminator, results))
        return self.block

    def value(self, operand: Operand, dtype: DType) -> Value:
        if isinstance(operand, Value):
            return operand
        literal = emit.literal(operand, dtype)
        if (key := (attribute_key(literal), dtype)) not in self._constants:
            self._constants[key] = self.op("arith.constant", dtype, value=literal)
            self.numbers[self._constants[key]] = operand
        return self._constants[key]

    def apply(self, name: str, dtype: DType, *operands: Operand) -> Value:
        """The vocabulary op `name` on operands of `dtype`."""
        values = [self.value(operand, dtype) for operand in operands]
        name = _ON_BITS.get(name, name) if dtype is BOOL else name
        if name in arithmetic.COMPARISONS:
            return self._compare(name, dtype, *values)
        if name in _SPELT_OUT and (result := _SPELT_OUT[name](self, dtype, *values)):
            return result
        return self.plain(name, dtype, *values)

    def plain(self, name: str, dtype: DType, *operands: Operand) -> Value:
        """The op of arith or math that bears the name, with no guard."""
        if dtype.is_float:
            spelling = arithmetic.FLOAT_OPS.get(name)
        else:
            by_sign = arithmetic.SIGNED_OPS if dtype.kind == "int" else arithmetic.UNSIGNED_OPS
            spelling = by_sign.get(name) or arithmetic.SIGNLESS_OPS.get(name)
        if spelling is None or dtype.kind == "complex":
            raise Decline(f"arith has no {name} of {dtype}")
        return self.op(spelling, dtype, *(self.value(operand, dtype) for operand in operands))

    def select(self, condition: Value, dtype: DType, x: Operand, y: Operand) -> Value:
        return self.op("arith.select", dtype, condition, self.value(x, dtype), self.value(y, dtype))

    def _compare(self, name: str, dtype: DType, *values: Value) -> Value:
        if dtype.is_float:
            return self.op("arith.cmpf", BOOL, *values, predicate=arithmetic.FLOAT_PREDICATES[name])
        predicates = arithmetic.SIGNED_PREDICATES if dtype.kind == "int" else arithmetic.UNSIGNED_PREDICATES
        return self.op("arith.cmpi", BOOL, *values, predicate=predicates[name])

    def compare_or_nan(self, order: str, dtype: DType, x: Value, y: Value, number: Value) -> Value:
        """Whether `x` is `less` or `greater` than `y`. That holds of a NaN too, unless the NaN is `number`."""
        if not dtype.is_float:
            return self.apply(order, dtype, x, y)
        or_nan = self.op("arith.cmpf", BOOL, x, y, predicate=CmpF.UGT if order == "greater" else CmpF.ULT)
        return self.apply("bitwise_and", BOOL, or_nan, self.apply("equal", dtype, number, number))

    def cast(self, x: Value, source: DType, target: DType) -> Value:
        sign = "si" if source.kind == "int" else "ui"
        if arithmetic.signless(source) is arithmetic.signless(target):
            return x
        if "complex" in (source.kind, target.kind):
            raise Decline("arith has no complex numbers")
        if target is BOOL:
            return self.apply("not_equal", source, x, 0)
        if INDEX in (source, target):
            if source.is_float or target.is_float:
                return self.cast(self.cast(x, source, I64), I64, target)
            return self.op("arith.index_cast" if sign == "si" else "arith.index_castui", target, x)
        if source.is_float and target.is_float:
            if source.bits == target.bits:
                return self.cast(self.cast(x, source, F32), F32, target)
            return self.op("arith.extf" if source.bits < target.bits else "arith.truncf", target, x)
        if source.is_float:
            return self._saturated(x, source, target)
        if target.is_float:
            return self.op(f"arith.{sign}tofp", target, x)
        return self.op(f"arith.ext{sign}" if source.bits < target.bits else "arith.trunci", target, x)

    def _saturated(self, x: Value, source: DType, target: DType) -> Value:
        low, high = target.limits
        result = self.op("arith.fptosi" if target.kind == "int" else "arith.fptoui", target, x)
        result = self.select(self.apply("greater_equal", source, x, float(high + 1)), target, high, result)
        result = self.select(self.apply("less_equal", source, x, float(low)), target, low, result)
        return self.select(self.apply("not_equal", source, x, x), target, 0, result)


class Floating(Body):
    """Makes the same ops outside any body."""

    def op(self, name: str, dtype: DType, *operands: Value, **attrs: Any) -> Value:
        return emit.make(name, operands, emit.scalar_type(dtype), **attrs)


def _all_ones(dtype: DType) -> int:
    return -1 if dtype.kind == "int" else int(dtype.limits[1])


def _divide(name: str, body: Body, dtype: DType, x: Value, y: Value) -> Value | None:
    if dtype.is_float or body.numbers.get(y, 0) > 0:
        return None
    by_zero = trap = body.apply("equal", dtype, y, 0)
    if dtype.kind == "int":
        overflow = body.apply("equal", dtype, x, dtype.limits[0]), body.apply("equal", dtype, y, -1)
        trap = body.apply("bitwise_or", BOOL, by_zero, body.apply("bitwise_and", BOOL, *overflow))
    result = body.plain(name, dtype, x, body.select(trap, dtype, 1, y))
    return body.select(by_zero, dtype, _all_ones(dtype) if name == "divide" else x, result)


def _shift(name: str, body: Body, dtype: DType, x: Value, y: Value) -> Value | None:
    if 0 <= body.numbers.get(y, -1) < dtype.bits:
        return None
    within = body.apply("less", DTYPES[f"ui{dtype.bits}"], y, body.value(dtype.bits, dtype))
    beyond = body.plain(name, dtype, x, dtype.bits - 1) if name == "shift_right_arithmetic" else 0
    return body.select(within, dtype, body.plain(name, dtype, x, y), beyond)


def _sign(body: Body, dtype: DType, x: Value) -> Value:
    below = body.select(body.apply("less", dtype, x, 0), dtype, -1, x) if dtype.kind != "uint" else x
    return body.select(body.apply("greater", dtype, x, 0), dtype, 1, below)


def _sigmoid(body: Body, dtype: DType, x: Value) -> Value:
    decay = body.apply("exp", dtype, body.apply("negative", dtype, x))
    return body.apply("divide", dtype, 1, body.apply("add", dtype, decay, 1))


_SPELT_OUT: dict[str, Callable[..., Value | None]] = {
    **{name: functools.partial(_divide, name) for name in ("divide", "fmod")},
    **{name: functools.partial(_shift, name) for name in arithmetic.SIGNLESS_OPS if name.startswith("shift")},
    "abs": lambda body, dtype, x: x if dtype.kind == "uint" else None,
    "bitwise_not": lambda body, dtype, x: body.plain("bitwise_xor", dtype, x, _all_ones(dtype)),
    "is_finite": lambda body, dtype, x: body.apply("less", dtype, body.apply("abs", dtype, x), np.inf),
    "negative": lambda body, dtype, x: None if dtype.is_float else body.plain("subtract", dtype, 0, x),
    "sigmoid": _sigmoid,
    "sign": _sign,
}
"""Each gives None where the plain op will do."""

NAMES = {
    *(*arithmetic.FLOAT_OPS, *arithmetic.SIGNLESS_OPS, *arithmetic.COMPARISONS, *_SPELT_OUT),
    *(*arithmetic.COMPLEX_OPS, "where", "cast", "bitcast"),
} - {"erfc"}  # IREE cannot compile math.erfc, so that is decomposed.


def compute(body: Body, op: Op, operands: list[Value]) -> Value:
    """One element of the elementwise `op`, from those of its operands."""
    source, target = op.operands[-1].dtype, op.result.dtype
    if op.name == "where":
        return body.select(operands[0], target, *operands[1:])
    if op.name == "cast" or (op.name == "bitcast" and source.is_integer and target.is_integer):
        return body.cast(operands[0], source, target)
    if op.name == "bitcast":
        return body.op("arith.bitcast", target, *operands)
    if op.name in arithmetic.COMPLEX_OPS:
        return body.op(arithmetic.COMPLEX_OPS[op.name], target, *operands)
    return body.apply(op.name, source, *operands)
