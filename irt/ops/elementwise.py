"""Elementwise ops. Operands broadcast as in NumPy and have one element type; a Python number takes that type."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from irt.errors import InvalidOp
from irt.ir import BOOL, DYNAMIC, F32, Array, DType, Operand, TensorType, Value
from irt.ops.definition import ELEMENTWISE, Definition, check, constant, full, fused, primitive
from irt.ops.shape import broadcast_shapes, broadcast_to, padded_to, with_reduced_axes, without_leading_ones

COMMUTATIVE = replace(ELEMENTWISE, commutative=True)
_FEWER_THAN_AN_IMPORT = 1 << 14
"""Up to this many elements, a Python loop takes far less time than importing SciPy."""


def lowest(dtype: DType) -> Any:
    """What `maximum` ignores."""
    return -np.inf if dtype.is_float else dtype.limits[0]


def highest(dtype: DType) -> Any:
    """What `minimum` ignores."""
    return np.inf if dtype.is_float else dtype.limits[1]


def _of_one_type(x: Operand, y: Operand) -> list[Value]:
    if isinstance(x, Value) and isinstance(y, Value) and x.dtype is y.dtype:
        return [x, y]
    dtypes = {operand.dtype for operand in (x, y) if isinstance(operand, Value)}
    if len(dtypes) != 1:
        raise InvalidOp(f"the operands must have one element type, not {sorted(map(str, dtypes))}")
    (dtype,) = dtypes
    return [operand if isinstance(operand, Value) else constant(operand, dtype) for operand in (x, y)]


def _unbroadcast(x: Value) -> Value:
    if (op := x.op) is None:
        return x
    if op.name in ("broadcast_to", "dynamic_broadcast"):
        return op.operands[0]
    if x.rank and (weight := x.weight) and weight.splat is not None:
        return full((), weight.splat, x.dtype)
    return x


def _as_broadcast(x: Value, rank: int) -> Value:
    """The one spelling of an operand that broadcasts: a reduction keeps its leading axes, and all else drops them."""
    x = without_leading_ones(x)
    # A scalar, such as a global norm, scales tensors of any rank, and so stays one unless it meets a vector.
    return (x.rank < rank and (x.rank or rank == 1) and with_reduced_axes(x, padded_to(x.shape, rank))) or x


def _create(definition: Definition[..., Value], operands: list[Value], result: DType, **attrs: Any) -> Value:
    """The op on its operands as they are before any explicit broadcast, which then follows it if it is still needed."""
    shapes = [operand.shape for operand in operands]
    shape, cores = broadcast_shapes(*shapes), list(map(_unbroadcast, operands))
    if cores == operands and shapes.count(shape) == len(shapes):
        return definition.create(cores, TensorType(shape, result), **attrs)
    if len(cores) > 1 and any(core.shape == shape for core in cores):
        cores = [core if core.shape == shape else _as_broadcast(core, len(shape)) for core in cores]
    natural = broadcast_shapes(*[core.shape for core in cores])
    if padded_to(natural, len(shape)) != shape and not all(operand.tensor.is_static for operand in operands):
        cores, natural = list(operands), shape
    return broadcast_to(definition.create(cores, TensorType(natural, result), **attrs), shape)


def _unary(
    name: str, kernel: Callable[..., Any], doc: str = "", result: DType | None = None
) -> Definition[[Value], Value]:
    def construct(x: Value) -> Value:
        return _create(definition, [x], result or x.dtype)

    construct.__doc__ = doc
    definition = Definition(name, construct, ELEMENTWISE, kernel)
    return definition


def _binary(
    name: str,
    kernel: Callable[..., Any],
    doc: str = "",
    *,
    commutative: bool = False,
    neutral: Callable[[DType], Any] | None = None,
    result: DType | None = None,
) -> Definition[[Operand, Operand], Value]:
    """`neutral` gives the right-hand operand that changes no bit of the left-hand one."""

    def construct(x: Operand, y: Operand) -> Value:
        a, b = _of_one_type(x, y)
        if a.shape == b.shape and DYNAMIC in a.shape:  # The folds below have to see a constant as one.
            a, b = (a, _unbroadcast(b)) if _unbroadcast(b).is_weight else (_unbroadcast(a), b)
        if commutative and a.is_weight and not b.is_weight:
            a, b = b, a
        if neutral and (scalar := b.scalar) is not None and _same_number(scalar, neutral(b.dtype)):
            shape = broadcast_shapes(a.shape, b.shape)
            if shape == a.shape or DYNAMIC not in a.shape:
                return broadcast_to(a, shape)
        if name == "power" and b.scalar == 2 and a.shape == broadcast_shapes(a.shape, b.shape):
            return multiply(a, a)
        return _create(definition, [a, b], result or a.dtype)

    construct.__doc__ = doc
    definition = Definition(name, construct, COMMUTATIVE if commutative else ELEMENTWISE, kernel)
    return definition


def _same_number(a: Any, b: Any) -> bool:
    return bool(a == b and not isinstance(a, complex) and math.copysign(1, a) == math.copysign(1, b))


def _special(name: str) -> Callable[[Array], Any]:
    def kernel(x: Array) -> Any:
        if x.size <= _FEWER_THAN_AN_IMPORT:
            return np.vectorize(getattr(math, name), otypes=[x.dtype])(x)
        from scipy import special

        return getattr(special, name)(x)

    return kernel


def _divide(x: Array, y: Array) -> Array:
    if x.dtype.kind in "fc":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)


def _fmod(x: Array, y: Array) -> Array:
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind != "i":
        return x**y
    return np.where((y >= 0) | (np.abs(x) == 1), x ** np.where(y < 0, y & 1, y), 0)


def _reinterpreted(kind: str, shift: Callable[..., Any]) -> Callable[[Array, Array], Array]:
    return lambda x, y: shift(x.view(f"{kind}{x.itemsize}"), y.view(f"{kind}{x.itemsize}")).view(x.dtype)


def _round_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


add = _binary("add", np.add, commutative=True, neutral=lambda dtype: -0.0 if dtype.is_float else 0)
subtract = _binary("subtract", np.subtract, neutral=lambda _: 0)
multiply = _binary("multiply", np.multiply, commutative=True, neutral=lambda _: 1)
divide = _binary("divide", _divide, "Integers round towards zero.", neutral=lambda _: 1)
fmod = _binary("fmod", _fmod, "The remainder with the sign of `x`.")
power = _binary("power", _power, "A square is built as `x * x`.", neutral=lambda _: 1)
atan2 = _binary("atan2", np.arctan2)
maximum = _binary("maximum", np.maximum, "NaN wins.", commutative=True, neutral=lowest)
minimum = _binary("minimum", np.minimum, "NaN wins.", commutative=True, neutral=highest)

bitwise_and = _binary(
    "bitwise_and",
    np.bitwise_and,
    "On booleans, the logical op.",
    commutative=True,
    neutral=lambda dtype: -1 if dtype.kind == "int" else dtype.limits[1],
)
bitwise_or = _binary("bitwise_or", np.bitwise_or, commutative=True, neutral=lambda _: 0)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor, commutative=True, neutral=lambda _: 0)
bitwise_not = _unary("bitwise_not", np.invert)
shift_left = _binary("shift_left", _reinterpreted("u", np.left_shift), neutral=lambda _: 0)
shift_right_logical = _binary("shift_right_logical", _reinterpreted("u", np.right_shift), neutral=lambda _: 0)
shift_right_arithmetic = _binary("shift_right_arithmetic", _reinterpreted("i", np.right_shift), neutral=lambda _: 0)

equal = _binary("equal", np.equal, commutative=True, result=BOOL)
not_equal = _binary("not_equal", np.not_equal, commutative=True, result=BOOL)
less = _binary("less", np.less, result=BOOL)
less_equal = _binary("less_equal", np.less_equal, result=BOOL)
greater = _binary("greater", np.greater, result=BOOL)
greater_equal = _binary("greater_equal", np.greater_equal, result=BOOL)
is_finite = _unary("is_finite", np.isfinite, result=BOOL)

negative = _unary("negative", np.negative)
abs = _unary("abs", np.abs)
sign = _unary("sign", lambda x: np.where(x == 0, x, np.sign(x)))
floor = _unary("floor", np.floor)
ceil = _unary("ceil", np.ceil)
round_even = _unary("round_even", np.rint, "To the nearest integer; a tie goes to the even one.")
round_away = _unary("round_away", _round_away, "To the nearest integer; a tie goes away from zero.")
sqrt = _unary("sqrt", np.sqrt)
rsqrt = _unary("rsqrt", lambda x: 1 / np.sqrt(x))
cbrt = _unary("cbrt", np.cbrt)
exp = _unary("exp", np.exp)
expm1 = _unary("expm1", np.expm1)
log = _unary("log", np.log)
log1p = _unary("log1p", np.log1p)
sin = _unary("sin", np.sin)
cos = _unary("cos", np.cos)
tan = _unary("tan", np.tan)
asin = _unary("asin", np.arcsin)
acos = _unary("acos", np.arccos)
atan = _unary("atan", np.arctan)
sinh = _unary("sinh", np.sinh)
cosh = _unary("cosh", np.cosh)
tanh = _unary("tanh", np.tanh)
asinh = _unary("asinh", np.arcsinh)
acosh = _unary("acosh", np.arccosh)
atanh = _unary("atanh", np.arctanh)
erf = _unary("erf", _special("erf"))
erfc = _unary("erfc", _special("erfc"))
sigmoid = _unary("sigmoid", lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))))


@erfc.decomposes
def _erfc_from_erf(x: Value) -> Value:
    """In the tail, where `1 - erf(x)` cancels, Laplace's continued fraction."""
    wide = widened(x)
    fraction = far = maximum(wide, 1.5)
    for term in range(16, 0, -1):
        fraction = far + (term / 2) / fraction
    tail = exp(-(far * far)) / (fraction * float(np.sqrt(np.pi)))
    return cast(where(less(wide, 1.5), 1 - erf(wide), tail), x.dtype)


@primitive(np.where, ELEMENTWISE)
def where(condition: Value, x: Operand, y: Operand) -> Value:
    """`x` where `condition` holds, else `y`."""
    check(condition.dtype is BOOL, "the condition must be boolean")
    a, b = _of_one_type(x, y)
    if a is b or condition.scalar is not None:
        chosen, shape = a if condition.scalar else b, broadcast_shapes(condition.shape, a.shape, b.shape)
        if shape == chosen.shape or (DYNAMIC not in shape and chosen.tensor.is_static):
            return broadcast_to(chosen, shape)
    return _create(where, [condition, a, b], a.dtype)


def _cast(x: Array, dtype: DType) -> Any:
    if not (dtype.is_integer and DType.of(x.dtype).is_float):
        return x
    low, high = dtype.limits
    x = np.nan_to_num(x.astype(np.float64))
    return np.where(x >= high, dtype.numpy.type(high), np.maximum(x, low).astype(dtype.numpy))


@primitive(_cast, ELEMENTWISE)
def cast(x: Value, dtype: DType) -> Value:
    """`x` as `dtype`. Integers wrap; a float becomes an integer by rounding towards zero, and saturates."""
    if x.dtype is dtype:
        return x
    if (spread := x.producer("broadcast_to")) and spread.operands[0].producer("cast"):
        return broadcast_to(cast(spread.operands[0], dtype), x.shape)
    if (inner := x.producer("cast")) and x.dtype.holds((source := inner.operands[0]).dtype):
        saturates_an_integer = x.dtype.is_float and dtype.is_integer and not source.dtype.is_float
        if not saturates_an_integer or dtype.holds(source.dtype):
            return cast(source, dtype)
    return _create(cast, [x], dtype, dtype=dtype)


@primitive(lambda x, dtype, source: x.astype(source.numpy).view(dtype.numpy), ELEMENTWISE)
def bitcast(x: Value, dtype: DType, source: DType | None = None) -> Value:
    """The bits of `x` read as `dtype`, which is as wide. `source` records the type that they come from."""
    check(x.dtype.bits == dtype.bits, f"{x.dtype} and {dtype} differ in width")
    return x if x.dtype is dtype else _create(bitcast, [x], dtype, dtype=dtype, source=x.dtype)


@fused(ELEMENTWISE)
def clip(x: Value, low: float, high: float) -> Value:
    """`x` held between two numbers."""
    return minimum(maximum(x, low), high)


@fused(ELEMENTWISE)
def mod(x: Value, y: Operand) -> Value:
    """The remainder with the sign of `y`."""
    rest, (_, y) = fmod(x, y), _of_one_type(x, y)
    return where(not_equal(rest, 0) & not_equal(less(rest, 0), less(y, 0)), rest + y, rest)


@fused(ELEMENTWISE)
def floor_divide(x: Value, y: Operand) -> Value:
    """The quotient, rounded down."""
    if x.dtype.is_float:
        return floor(x / y)
    return x / y - cast(not_equal(mod(x, y), fmod(x, y)), x.dtype)


def widened(x: Value) -> Value:
    """`x` in at least 32 bits, for a computation whose intermediate values outgrow a narrow float."""
    return cast(x, F32) if x.dtype.is_float and x.dtype.bits < 32 else x
