"""Elementwise ops and reductions, written in Core AI."""

from __future__ import annotations

import math

from irt import ops
from irt.analysis import Ranges
from irt.dialects.coreai import ELEMENT_TYPES
from irt.dialects.coreai.emit import broadcasting, builds, emit, option, plain_cast, signed, unsigned
from irt.dialects.respelling import RESPELLINGS, in_int32, is_narrow
from irt.errors import require
from irt.ir import BOOL, DTYPES, F32, I32, U32, DType, Op, Replacement, TensorType, Value, Verbatim
from irt.shapes import at_most
from irt.toolkit import emulate_bitcast, fold_moves

_UNARY = {
    name: name
    for name in (
        *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"),
        *("abs", "exp", "log", "sqrt", "rsqrt", "erf", "sigmoid", "silu", "relu"),
    )
} | {"round_even": "round", "real": "real_part", "imag": "imaginary_part"}
_BINARY = {name: name for name in ("add", "maximum", "minimum", "equal", "not_equal", "greater")}
_BINARY |= {"subtract": "sub", "multiply": "mul"}
_LOGICAL = {"add": ops.bitwise_or, "maximum": ops.bitwise_or, "multiply": ops.bitwise_and, "minimum": ops.bitwise_and}
_DIVISIONS = {"divide": "divide", "floor_divide": "floor_divide", "fmod": "modulo", "mod": "modulo"}
_REDUCTIONS = {name: name for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min")}
_REDUCTIONS |= {"reduce_prod": "reduce_product"}


@builds(*_UNARY)
def unary(op: Op, ranges: Ranges) -> Value:
    return emit(_UNARY[op.name], op, *op.operands)


@builds(*_BINARY)
def binary(op: Op, ranges: Ranges) -> Replacement:
    if op.operands[0].dtype is BOOL and "equal" not in op.name:
        return _LOGICAL[op.name](*op.operands) if op.name in _LOGICAL else in_int32(op, ranges)
    return broadcasting(_BINARY[op.name], op, *op.operands)


@builds(ops.less, ops.less_equal, ops.greater_equal)
def ordering(op: Op, ranges: Ranges) -> Value:
    x, y = op.operands[::-1] if op.name.startswith("less") else op.operands
    if op.name == "less":
        return ops.greater(x, y)
    may_be_nan = not (ranges[x].is_finite and ranges[y].is_finite)
    return ops.greater(x, y) | ops.equal(x, y) if may_be_nan else ops.bitwise_not(ops.greater(y, x))


@builds(ops.where)
def where(op: Op, ranges: Ranges) -> Value:
    return broadcasting("where", op, *op.operands)


@builds(ops.complex)
def complex_(op: Op, ranges: Ranges) -> Value:
    return emit("create_complex", op, *(ops.broadcast_like(part, op.result) for part in op.operands))


@builds(ops.gelu)
def gelu(op: Op, ranges: Ranges) -> Value:
    return emit("gelu", op, *op.operands, **option("approximate", "tanh" if op.attrs["approximate"] else "none"))


@builds(ops.negative)
def negative(op: Op, ranges: Ranges) -> Value:
    (x,) = op.operands
    if x.dtype.is_float:
        return broadcasting("mul", op, x, ops.constant(-1, x.dtype))
    return broadcasting("sub", op, ops.constant(0, x.dtype), x)


@builds(ops.sign)
def sign(op: Op, ranges: Ranges) -> Value:
    (x,) = op.operands
    return ops.where(ops.greater(x, 0), 1, x if x.dtype.kind == "uint" else ops.where(ops.less(x, 0), -1, x))


@builds(ops.floor, ops.ceil)
def floor(op: Op, ranges: Ranges) -> Value:
    """Core AI rounds down only in a division, which makes NaN of an infinity."""
    (x,) = op.operands
    if op.name == "ceil":
        return -ops.floor(-x)
    rounded = broadcasting("floor_divide", op, x, ops.constant(1, x.dtype))
    return rounded if ranges[x].is_finite else ops.where(ops.is_finite(x), rounded, x)


@builds(*_DIVISIONS)
def division(op: Op, ranges: Ranges) -> Value:
    """A machine traps on an integer division by 0, and on that of the least integer by -1."""
    x, y = op.operands
    require(x.dtype.is_integer or op.name != "floor_divide", "Core AI would make NaN of an infinite quotient")
    if op.name == "mod":
        require(ranges[x].low >= 0 and ranges[y].low > 0, "Core AI's remainder has the sign of the dividend")
    if x.dtype.is_float or not (ranges[y].low <= 0 and ranges[y].high >= -1):
        return _divided(op, y, ranges)
    require(op.name != "floor_divide", "the divisor may be 0")
    zero = ops.equal(y, 0)
    negates = ops.equal(y, -1) if ranges[y].low < 0 else ops.constant(False)
    result = _divided(op, ops.where(zero | negates, 1, y), ranges)
    if op.name == "fmod":
        return ops.where(zero, x, result)
    return ops.where(zero, -1 if x.dtype.kind == "int" else x.dtype.limits[1], ops.where(negates, -x, result))


def _divided(op: Op, divisor: Value, ranges: Ranges) -> Value:
    """Core AI's compiler takes `x * 3 / 5` for `x * (3 / 5)` on integers too. It leaves a floored quotient alone."""
    x, y = op.operands
    if op.name != "divide" or not x.dtype.is_integer:
        return broadcasting(_DIVISIONS[op.name], op, x, divisor)
    if min(ranges[x].low, ranges[y].low) < 0:
        x = broadcasting("sub", op, x, broadcasting("modulo", op, x, divisor))
    return broadcasting("floor_divide", op, x, divisor)


@builds(ops.power)
def power(op: Op, ranges: Ranges) -> Value:
    x, y = op.operands
    if x.dtype.is_float or ranges[y].low >= 0:
        return broadcasting("pow", op, x, y)
    inverted = ops.less(y, 0)
    result = broadcasting("pow", op, x, ops.where(inverted, y & 1, y))
    return ops.where(inverted & ops.not_equal(ops.abs(x), 1), 0, result)


@builds(ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor)
def bitwise(op: Op, ranges: Ranges) -> Value:
    return broadcasting(op.name.removeprefix("bitwise_") if op.result.dtype is BOOL else op.name, op, *op.operands)


@builds(ops.bitwise_not)
def bitwise_not(op: Op, ranges: Ranges) -> Value:
    (x,) = op.operands
    if x.dtype is BOOL:
        return emit("not", op, x)
    return ops.bitwise_xor(x, -1 if x.dtype.kind == "int" else x.dtype.limits[1])


@builds(ops.shift_left, ops.shift_right_arithmetic, ops.shift_right_logical)
def shift(op: Op, ranges: Ranges) -> Replacement:
    require(op.result.dtype.bits <= 32, "Core AI has no shifts, and irt spells them out in 32 bits")
    if op.result.dtype is U32:
        return ops.cast(ops.rebuild(op, *(ops.cast(x, I32) for x in op.operands)), U32)
    return in_int32(op, ranges) if is_narrow(op.result) else RESPELLINGS[op.name](op)


@builds(ops.bitcast)
def bitcast(op: Op, ranges: Ranges) -> Value:
    (x,), dtype = op.operands, op.result.dtype
    return ops.cast(x if x.dtype.is_integer and dtype.is_integer else emulate_bitcast(x, x.dtype, dtype, ranges), dtype)


@builds(ops.cast)
def cast(op: Op, ranges: Ranges) -> Value:
    """Core AI leaves open what becomes of a number that an integer type cannot hold."""
    (x,), dtype = op.operands, op.result.dtype
    require(dtype in ELEMENT_TYPES, f"Core AI cannot cast to {dtype}")
    if x.weight and x.weight.known:  # Apple's writer would fold it too, with all elements in memory.
        return fold_moves(op.result)
    if not dtype.is_integer or (ranges[x].is_finite and ranges[x].fits(dtype)):
        return plain_cast(x, dtype)
    return _saturated(ops.cast(x, F32), dtype) if x.dtype.is_float else _wrapped(x, dtype)


def _saturated(x: Value, dtype: DType) -> Value:
    low, high = dtype.limits
    too_high = ops.greater(x, high) if F32.holds(dtype) else ops.greater_equal(x, high + 1)
    held = ops.where(too_high | ops.not_equal(x, x), 0, ops.maximum(x, low))
    return ops.where(too_high, high, plain_cast(held, dtype))


def _wrapped(x: Value, dtype: DType) -> Value:
    """The low bits of `x`. The highest of them is the only one that the two types may read differently."""
    if x.dtype.bits < dtype.bits:
        x = plain_cast(x, DTYPES[f"i{dtype.bits}"])
    top = 1 << dtype.bits - 1
    is_set = ops.less(x, 0) if top > x.dtype.limits[1] else ops.not_equal(x & top, 0)
    top_bit = ops.where(is_set, ops.constant(-top if dtype.kind == "int" else top, dtype), 0)
    return plain_cast(x & top - 1, dtype) + top_bit


@builds(*_REDUCTIONS)
def reduction(op: Op, ranges: Ranges) -> Value:
    (x,), name = op.operands, _REDUCTIONS[op.name]
    require(x.dtype.is_float or name != "reduce_mean", "Core AI takes the mean of floats")
    if x.dtype is BOOL:
        name = "any" if name in ("reduce_max", "reduce_sum") else "all"
    result = emit(name, op, x, signed(axes)) if (axes := op.attrs["axes"]) else x
    if at_most(1, count := math.prod(x.shape[axis] for axis in axes)):
        return result
    # Along an axis that turns out to be empty, the runtime leaves in the result what its memory held.
    combine = ops.combiner_of(op)
    return ops.where(ops.equal(ops.to_value(count), 0), ops.neutral(combine, x.dtype) if combine else math.nan, result)


@builds(ops.cumsum)
def cumsum(op: Op, ranges: Ranges) -> Replacement:
    if is_narrow(op.result):  # An overflow would stop the runtime.
        return in_int32(op, ranges)
    axis, reverse = unsigned(op.attrs["axis"]), ops.constant(op.attrs["reverse"])
    return emit("scan", op, *op.operands, axis, reverse, scan_op=Verbatim("0 : i32"))


@builds(ops.softmax)
def softmax(op: Op, ranges: Ranges) -> Value:
    return emit("softmax", op, *op.operands, signed(op.attrs["axis"]))


@builds(ops.argmax, ops.argmin)
def position(op: Op, ranges: Ranges) -> Value:
    """Core AI's argmax passes over NaN."""
    (x,), axis = op.operands, op.attrs["axis"]

    def argmax(y: Value) -> Value:
        y = ops.cast(y, I32) if y.dtype is BOOL else y
        return plain_cast(emit("argmax", TensorType(op.result.shape, U32), y, signed(axis)), I32)

    found = argmax(x if op.name == "argmax" else -x if x.dtype.is_float else ops.bitwise_not(x))
    if ranges[x].is_finite:
        return found
    is_nan = ops.not_equal(x, x)
    return ops.where(ops.reduce_max(is_nan, axis), argmax(is_nan), found)


@builds(ops.argsort)
def argsort(op: Op, ranges: Ranges) -> Value:
    """Core AI sorts NaN to the end in either order."""
    (x,), axis, descending = op.operands, op.attrs["axis"], op.attrs["descending"]
    x = ops.cast(x, I32) if x.dtype is BOOL else x
    if descending and not ranges[x].is_finite:
        return ops.flip(ops.to_value(x.shape[axis] - 1) - ops.argsort(ops.flip(x, axis), axis), axis)
    return emit("argsort", op, x, signed(axis), ops.constant(descending), ops.constant(True))
