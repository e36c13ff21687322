"""Elementwise ops. Operands broadcast as in NumPy and have one element type; a Python number takes that type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from irt.ir import BOOL, DEFINITIONS, F32, DType, Operand, Traits, Value
from irt.ops import arithmetic_bounds as rules
from irt.ops import kernels
from irt.ops.bounds import UNBOUNDED, Range, RangeRule, always, magnitudes, monotonic
from irt.ops.broadcasting import binary, create_elementwise, of_one_type, unary, unbroadcast
from irt.ops.definition import ELEMENTWISE, Definition, ErrorFlow, expect, fused, primitive
from irt.ops.shape import broadcast_to
from irt.shapes import Dim, broadcast_shapes, dims, may_equal

ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "negative": operator.neg, "power": operator.pow,
}  # fmt: skip
"""What the ops behind Python's operators come to in a pattern or a listing, where every operand is a plain number."""


def lowest(dtype: DType) -> Any:
    """What `maximum` ignores."""
    return -np.inf if dtype.as_real.is_float else dtype.limits[0]


def highest(dtype: DType) -> Any:
    """What `minimum` ignores."""
    return np.inf if dtype.as_real.is_float else dtype.limits[1]


_SUM = replace(ELEMENTWISE, keeps_low_bits=True, rising=True, linear=True)
_MODULAR = replace(ELEMENTWISE, keeps_low_bits=True)
_BITWISE = replace(_MODULAR, bitwise=True)
_CHOICE = replace(ELEMENTWISE, selects=True, rising=True, commutative=True)
_COMPARISON = replace(ELEMENTWISE, comparison=True)
_RISING = replace(ELEMENTWISE, rising=True)


def _commutative(traits: Traits) -> Traits:
    return replace(traits, commutative=True)


add = binary(
    "add", np.add, _commutative(_SUM), neutral=lambda dtype: -0.0 if dtype.is_float else 0,
    bounds=rules.add, error_flow=ErrorFlow.SUMMED, on_sizes=operator.add,
)  # fmt: skip
subtract = binary(
    "subtract", np.subtract, _SUM, neutral=lambda _: 0,
    bounds=rules.subtract, error_flow=ErrorFlow.SUMMED, on_sizes=operator.sub,
)  # fmt: skip
multiply = binary(
    "multiply", np.multiply, _commutative(_MODULAR), neutral=lambda _: 1,
    bounds=rules.multiply, error_flow=ErrorFlow.RELATIVE, on_sizes=operator.mul,
)  # fmt: skip
divide = binary(
    "divide", kernels.divide, doc="Integers round towards zero.", neutral=lambda _: 1,
    bounds=rules.divide, error_flow=ErrorFlow.RELATIVE, on_sizes=lambda a, b: a // b if a >= 0 and b > 0 else None,
)  # fmt: skip
fmod = binary(
    "fmod", kernels.fmod, doc="The remainder with the sign of `x`.",
    bounds=rules.remainder, error_flow=ErrorFlow.DISCRETE, on_sizes=lambda a, b: a % b if a >= 0 and b > 0 else None,
)  # fmt: skip
power = binary(
    "power", kernels.power, doc="A square is built as `x * x`.", neutral=lambda _: 1, error_flow=ErrorFlow.AMPLIFIED
)
atan2 = binary("atan2", np.arctan2, bounds=always(-3.15, 3.15), error_flow=ErrorFlow.AMPLIFIED)
maximum = binary(
    "maximum", np.maximum, _CHOICE, doc="NaN wins.", neutral=lowest, bounds=rules.at_corners(max), on_sizes=dims.maximum
)
minimum = binary(
    "minimum", np.minimum, _CHOICE, doc="NaN wins.", neutral=highest,
    bounds=rules.at_corners(min), on_sizes=dims.minimum,
)  # fmt: skip


def _both(a: Dim | bool | None, b: Dim | bool | None) -> bool | None:
    if a is False or b is False:
        return False
    return True if a is True and b is True else None


bitwise_and = binary(
    "bitwise_and", np.bitwise_and, _commutative(_BITWISE), doc="On booleans, the logical op.",
    neutral=lambda dtype: -1 if dtype.kind == "int" else dtype.limits[1], bounds=rules.bitwise_and, on_sizes=_both,
)  # fmt: skip
bitwise_or = binary("bitwise_or", np.bitwise_or, _commutative(_BITWISE), neutral=lambda _: 0, bounds=rules.bitwise_or)
bitwise_xor = binary(
    "bitwise_xor", np.bitwise_xor, _commutative(_BITWISE), neutral=lambda _: 0, bounds=rules.bitwise_xor
)
bitwise_not = unary("bitwise_not", np.invert, _BITWISE, bounds=rules.bitwise_not)
shift_left, shift_right_logical, shift_right_arithmetic = (
    binary(name, kernels.reinterpreted(kind, shift), neutral=lambda _: 0, bounds=rules.shift)
    for name, kind, shift in (
        ("shift_left", "u", np.left_shift),
        ("shift_right_logical", "u", np.right_shift),
        ("shift_right_arithmetic", "i", np.right_shift),
    )
)


def _comparison(
    name: str, traits: Traits, bounds: RangeRule, on_sizes: Callable[..., Any]
) -> Definition[[Operand, Operand], Value]:
    return binary(
        name, getattr(np, name), traits, result=BOOL, bounds=bounds, error_flow=ErrorFlow.DISCRETE, on_sizes=on_sizes
    )


def _ordering(name: str, compare: Callable[[Any, Any], bool]) -> Definition[[Operand, Operand], Value]:
    return _comparison(name, _COMPARISON, rules.ordering(compare), compare)


def _agree(a: Dim, b: Dim) -> bool | None:
    return True if a == b else None if may_equal(a, b) else False


def _differ(a: Dim, b: Dim) -> bool | None:
    return False if a == b else None if may_equal(a, b) else True


equal = _comparison("equal", _commutative(_COMPARISON), rules.equal, _agree)
not_equal = _comparison("not_equal", _commutative(_COMPARISON), rules.not_equal, _differ)
less, less_equal = _ordering("less", operator.lt), _ordering("less_equal", operator.le)
greater, greater_equal = _ordering("greater", operator.gt), _ordering("greater_equal", operator.ge)
is_finite = unary(
    "is_finite", np.isfinite, result=BOOL,
    bounds=lambda op, ranges: Range(ranges[op.operands[0]].is_finite, True), error_flow=ErrorFlow.RELATIVE,
)  # fmt: skip

negative = unary(
    "negative", np.negative, replace(_MODULAR, linear=True), on_sizes=operator.neg,
    bounds=lambda op, ranges: Range(*(-end for end in reversed(ranges[op.operands[0]]))), error_flow=ErrorFlow.COPIED,
)  # fmt: skip


@primitive(
    np.abs,
    ELEMENTWISE,
    bounds=lambda op, ranges: magnitudes(ranges[op.operands[0]]),
    error_flow=ErrorFlow.COPIED,
    on_sizes=lambda a: dims.maximum(a, -a),
)
def abs(x: Value) -> Value:
    """The magnitude, which is real for a complex number too."""
    return create_elementwise(abs, [x], x.dtype.as_real)


def _rising(
    name: str,
    kernel: Callable[..., Any],
    error_flow: ErrorFlow,
    low: float = -math.inf,
    high: float = math.inf,
    doc: str = "",
) -> Definition[[Value], Value]:
    """A function that never falls, is defined everywhere, and has all its values between `low` and `high`."""
    return unary(name, kernel, _RISING, doc=doc, bounds=monotonic(Range(low, high)), error_flow=error_flow)


def _monotonic(
    name: str, kernel: Callable[..., Any], error_flow: ErrorFlow, image: Range
) -> Definition[[Value], Value]:
    """A monotonic function that falls, or gives NaN for some numbers."""
    return unary(name, kernel, bounds=monotonic(image), error_flow=error_flow)


_POSITIVE, _RIGHT_ANGLE = Range(0, math.inf), 1.58
sign = _rising("sign", kernels.sign, ErrorFlow.DISCRETE, -1, 1)
floor = _rising("floor", np.floor, ErrorFlow.DISCRETE)
ceil = _rising("ceil", np.ceil, ErrorFlow.DISCRETE)
round_even = _rising(
    "round_even", np.rint, ErrorFlow.DISCRETE, doc="To the nearest integer; a tie goes to the even one."
)
round_away = _rising(
    "round_away", kernels.round_away, ErrorFlow.DISCRETE, doc="To the nearest integer; a tie goes away from zero."
)
sqrt = _monotonic("sqrt", np.sqrt, ErrorFlow.RELATIVE, _POSITIVE)
rsqrt = unary("rsqrt", lambda x: 1 / np.sqrt(x), bounds=rules.rsqrt, error_flow=ErrorFlow.RELATIVE)
cbrt = _rising("cbrt", np.cbrt, ErrorFlow.RELATIVE)
exp = _rising("exp", np.exp, ErrorFlow.AMPLIFIED, 0)
expm1 = _rising("expm1", np.expm1, ErrorFlow.AMPLIFIED, -1)
log = _monotonic("log", np.log, ErrorFlow.AMPLIFIED, UNBOUNDED)
log1p = _monotonic("log1p", np.log1p, ErrorFlow.AMPLIFIED, UNBOUNDED)
sin = unary("sin", np.sin, bounds=always(-1, 1), error_flow=ErrorFlow.PERIODIC)
cos = unary("cos", np.cos, bounds=always(-1, 1), error_flow=ErrorFlow.PERIODIC)
tan = unary("tan", np.tan, error_flow=ErrorFlow.PERIODIC)
asin = _monotonic("asin", np.arcsin, ErrorFlow.AMPLIFIED, Range(-_RIGHT_ANGLE, _RIGHT_ANGLE))
acos = _monotonic("acos", np.arccos, ErrorFlow.AMPLIFIED, Range(0, 2 * _RIGHT_ANGLE))
atan = _rising("atan", np.arctan, ErrorFlow.RELATIVE, -_RIGHT_ANGLE, _RIGHT_ANGLE)
sinh = _rising("sinh", np.sinh, ErrorFlow.AMPLIFIED)
cosh = unary("cosh", np.cosh, bounds=monotonic(Range(1, math.inf), even=True), error_flow=ErrorFlow.AMPLIFIED)
tanh = _rising("tanh", np.tanh, ErrorFlow.RELATIVE, -1, 1)
asinh = _rising("asinh", np.arcsinh, ErrorFlow.RELATIVE)
acosh = _monotonic("acosh", np.arccosh, ErrorFlow.AMPLIFIED, _POSITIVE)
atanh = _monotonic("atanh", np.arctanh, ErrorFlow.AMPLIFIED, UNBOUNDED)
erf = _rising("erf", kernels.special("erf"), ErrorFlow.RELATIVE, -1, 1)
erfc = _monotonic("erfc", kernels.special("erfc"), ErrorFlow.AMPLIFIED, Range(0, 2))
sigmoid = _rising("sigmoid", kernels.sigmoid, ErrorFlow.AMPLIFIED, 0, 1)


@erfc.decomposes
def _erfc_from_erf(x: Value) -> Value:
    """In the tail, where `1 - erf(x)` cancels, Laplace's continued fraction."""
    wide = widen(x)
    fraction = far = maximum(wide, 1.5)
    for term in range(16, 0, -1):
        fraction = far + (term / 2) / fraction
    tail = exp(-(far * far)) / (fraction * float(np.sqrt(np.pi)))
    return cast(where(less(wide, 1.5), 1 - erf(wide), tail), x.dtype)


def _chosen(condition: bool | None, x: Dim | None, y: Dim | None) -> Dim | None:
    return None if condition is None and x != y else x if condition else y


@primitive(np.where, replace(_MODULAR, selects=True, linear=True), bounds=rules.where, on_sizes=_chosen)
def where(condition: Value, x: Operand, y: Operand) -> Value:
    """`x` where `condition` holds, else `y`."""
    expect(condition.dtype is BOOL, "the condition must be boolean")
    a, b = of_one_type(x, y)
    if a is b or condition.scalar is not None:
        return broadcast_to(a if condition.scalar else b, broadcast_shapes(condition.shape, a.shape, b.shape))
    if a.dtype is BOOL and (unbroadcast(a).scalar, unbroadcast(b).scalar) == (True, False):
        return broadcast_to(condition, broadcast_shapes(condition.shape, a.shape, b.shape))
    return create_elementwise(where, [condition, a, b], a.dtype)


@primitive(
    kernels.cast,
    ELEMENTWISE,
    bounds=rules.cast,
    error_flow=lambda op: ErrorFlow.COPIED if op.result.dtype.is_float else ErrorFlow.DISCRETE,
    flops=lambda op: 0,
    on_sizes=lambda size, dtype: size + 0 if dtype.kind == "int" or (dtype.kind == "uint" and size >= 0) else None,
)
def cast(x: Value, dtype: DType) -> Value:
    """`x` as `dtype`. Integers wrap; a float becomes an integer by rounding towards zero, and saturates.

    A complex number loses its imaginary part on the way to any other kind.
    """
    if x.dtype is dtype:
        return x
    if x.dtype.is_complex and not dtype.is_complex:
        return cast(DEFINITIONS["real"](x), dtype)
    if (spread := x.producer("broadcast_to")) and spread.operands[0].producer("cast"):
        return broadcast_to(cast(spread.operands[0], dtype), x.shape)
    if (inner := x.producer("cast")) and x.dtype.holds((source := inner.operands[0]).dtype):
        saturates_an_integer = x.dtype.is_float and dtype.is_integer and not source.dtype.is_float
        if not saturates_an_integer or dtype.holds(source.dtype):
            return cast(source, dtype)
    return create_elementwise(cast, [x], dtype, dtype=dtype)


@primitive(kernels.bitcast, _MODULAR, error_flow=ErrorFlow.DISCRETE)
def bitcast(x: Value, dtype: DType, source: DType | None = None) -> Value:
    """The bits of `x` read as `dtype`, which is as wide. `source` records the type that they come from."""
    expect(x.dtype.bits == dtype.bits, f"{x.dtype} and {dtype} differ in width")
    return x if x.dtype is dtype else create_elementwise(bitcast, [x], dtype, dtype=dtype, source=x.dtype)


@fused(ELEMENTWISE)
def clip(x: Value, low: float, high: float) -> Value:
    """`x` held between two numbers."""
    return minimum(maximum(x, low), high)


@fused(ELEMENTWISE, bounds=rules.remainder, on_sizes=lambda a, b: a % b if b > 0 else None)
def mod(x: Value, y: Operand) -> Value:
    """The remainder with the sign of `y`."""
    rest, (_, y) = fmod(x, y), of_one_type(x, y)
    return where(not_equal(rest, 0) & not_equal(less(rest, 0), less(y, 0)), rest + y, rest)


@fused(ELEMENTWISE, bounds=rules.floor_divide, on_sizes=lambda a, b: a // b if b > 0 else None)
def floor_divide(x: Value, y: Operand) -> Value:
    """The quotient, rounded down."""
    if x.dtype.is_float:
        return floor(x / y)
    return x / y - cast(not_equal(mod(x, y), fmod(x, y)), x.dtype)


def widen(x: Value) -> Value:
    """`x` in at least 32 bits, for a computation whose intermediate values outgrow a narrow float."""
    return cast(x, F32) if x.dtype.is_float and x.dtype.bits < 32 else x
