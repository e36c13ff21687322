"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Callable

from irt import ops
from irt.dialects.aten.binding import TRAINING_MODE, Aliasing, Promoted, Scalar, as_tensor, aten, aten_view, promoted
from irt.dialects.exact import log2
from irt.errors import require
from irt.ir import BOOL, TensorType, Value
from irt.ops import Axis

Unary = Callable[[Value], Value]
Binary = Callable[[Value, Value], Value]


def _unary(names: str, compute: Unary, promotes: bool = True) -> None:
    def in_result_type(self: Promoted) -> Value:
        return compute(self)

    aten(*names.split())(in_result_type if promotes else lambda self: compute(self))


def _binary(names: str, compute: Binary) -> None:
    @aten(*names.split())
    def view(self: Promoted, other: Promoted) -> Value:
        return compute(self, other)


def _comparison(names: str, compare: Binary) -> None:
    aten(*names.split())(lambda self, other: compare(*promoted(self, other)))


def _logical(name: str, combine: Binary) -> None:
    aten(name)(lambda self, other: combine(as_tensor(self, BOOL), as_tensor(other, BOOL)))


def _rounding(step: Unary) -> Unary:
    return lambda x: step(x) if x.dtype.is_float else x


def _truncated(x: Value) -> Value:
    return ops.where(ops.less(x, 0), ops.ceil(x), ops.floor(x))


def _is_nan(x: Value) -> Value:
    return ops.not_equal(x, x)


def _is_infinite(x: Value) -> Value:
    return ops.equal(ops.abs(x), math.inf) if x.dtype.as_real.is_float else ops.full(x.shape, False, BOOL)


def _sign(x: Value) -> Value:
    """That of NaN is 0."""
    return ops.cast(ops.greater(x, 0), x.dtype) - ops.cast(ops.less(x, 0), x.dtype) if x.dtype is not BOOL else x


def _log_of_sum(x: Value, y: Value) -> Value:
    require(x.dtype.is_float, "irt knows it only for real numbers")
    return ops.maximum(x, y) + ops.softplus(-ops.abs(x - y))


def _hard_sigmoid(x: Value) -> Value:
    return ops.hard_sigmoid(x, 1 / 6, 0.5)


for _name in "sqrt rsqrt exp expm1 log log1p erf erfc sigmoid relu silu".split():  # noqa: SIM905
    _unary(_name, getattr(ops, _name))
for _name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]:
    _unary(_name, getattr(ops, _name))
    _unary(f"a{_name} arc{_name}", getattr(ops, f"a{_name}"))
_unary("neg negative", ops.negative)
_unary("bitwise_not", ops.bitwise_not)
_unary("logical_not", lambda x: ops.bitwise_not(as_tensor(x, BOOL)), promotes=False)
_unary("sign", _sign)
_unary("floor", _rounding(ops.floor))
_unary("ceil", _rounding(ops.ceil))
_unary("trunc fix", _rounding(_truncated))
_unary("reciprocal", lambda x: 1 / x)
_unary("square", lambda x: x * x)
_unary("log2", log2)
_unary("log10", lambda x: ops.log(x) / math.log(10))
_unary("exp2", lambda x: ops.power(2, x))
_unary("frac", lambda x: x - _truncated(x))
_unary("deg2rad", lambda x: x * (math.pi / 180))
_unary("rad2deg", lambda x: x * (180 / math.pi))
_unary("sinc special_sinc", lambda x: ops.where(ops.equal(x, 0), 1, ops.sin(x * math.pi) / (x * math.pi)))
_unary("special_expit", ops.sigmoid)
_unary("relu6", lambda x: ops.clip(x, 0, 6))
_unary("hardsigmoid", _hard_sigmoid)
_unary("hardswish", lambda x: x * _hard_sigmoid(x))
_unary("mish", lambda x: x * ops.tanh(ops.softplus(x)))
_unary("log_sigmoid", lambda x: -ops.softplus(-x))
_unary("selu", lambda x: ops.elu(x, 1.6732632423543772) * 1.0507009873554805)
_unary("abs absolute", lambda x: x if x.dtype.kind == "uint" else ops.abs(x), promotes=False)
_unary("angle", lambda x: ops.atan2(ops.imag(x), ops.real(x)) if x.dtype.is_complex else _angle(x), promotes=False)
_unary("isnan", _is_nan, promotes=False)
_unary("isinf", _is_infinite, promotes=False)
_unary("isfinite", lambda x: ops.bitwise_not(_is_infinite(x) | _is_nan(x)), promotes=False)

_binary("mul multiply", lambda x, y: x & y if x.dtype is BOOL else x * y)
_binary("true_divide", ops.divide)
_binary("remainder", ops.mod)
_binary("fmod", ops.fmod)
_binary("atan2 arctan2", ops.atan2)
_binary("hypot", lambda x, y: ops.abs(ops.complex(x, y)))
_binary("logaddexp", lambda x, y: ops.where(ops.equal(x, y), x + math.log(2), _log_of_sum(x, y)))
_binary("ldexp", lambda x, y: x * ops.power(2, y))
_binary("maximum", ops.maximum)
_binary("fmax", lambda x, y: ops.where(_is_nan(x), y, ops.where(_is_nan(y), x, ops.maximum(x, y))))
_binary("fmin", lambda x, y: ops.where(_is_nan(x), y, ops.where(_is_nan(y), x, ops.minimum(x, y))))
_binary("minimum", ops.minimum)
for _name in ("and", "or", "xor"):
    _binary(f"bitwise_{_name} __{_name}__", getattr(ops, f"bitwise_{_name}"))
    _logical(f"logical_{_name}", getattr(ops, f"bitwise_{_name}"))
_binary("bitwise_left_shift __lshift__", ops.shift_left)
_binary(
    "bitwise_right_shift __rshift__",
    lambda x, y: (ops.shift_right_logical if x.dtype.kind == "uint" else ops.shift_right_arithmetic)(x, y),
)

_comparison("eq", ops.equal)
_comparison("ne not_equal", ops.not_equal)
_comparison("lt less", ops.less)
_comparison("le less_equal", ops.less_equal)
_comparison("gt greater", ops.greater)
_comparison("ge greater_equal", ops.greater_equal)

aten_view("real")(lambda self: ops.real(self))
aten_view("imag")(lambda self: ops.imag(self))
aten_view("conj", "_conj")(lambda self: ops.conj(self))
aten_view("view_as_real")(lambda self: ops.to_pairs(self))
aten_view("view_as_complex")(lambda self: ops.from_pairs(self))
aten("_conj_physical")(lambda self: ops.conj(self))
aten("prims::convert_element_type")(lambda a: a)
aten("complex")(lambda real, imag: ops.complex(real, imag))
aten("polar")(lambda abs, angle: ops.complex(abs * ops.cos(angle), abs * ops.sin(angle)))


@aten("conj_physical", aliasing=lambda op: Aliasing.NEVER if op.result.dtype.is_complex else Aliasing.ALWAYS)
def conjugate(self: Value) -> Value:
    return ops.conj(self)


def _angle(x: Value) -> Value:
    require(x.dtype.is_float, "irt knows it only for floats and complex numbers")
    return ops.where(ops.less(x, 0), math.pi, ops.where(_is_nan(x), x, 0))


@aten("add")
def add(self: Promoted, other: Promoted, alpha: Promoted | None = None) -> Value:
    if self.dtype is BOOL:
        return self | (other & alpha if alpha else other)
    return self + (other * alpha if alpha else other)


@aten("sub", "subtract")
def subtract(self: Promoted, other: Promoted, alpha: Promoted | None = None) -> Value:
    return self - (other * alpha if alpha else other)


@aten("rsub")
def subtract_from(self: Promoted, other: Promoted, alpha: Promoted | None = None) -> Value:
    return subtract(other, self, alpha)


@aten("div", "divide")
def divide(self: Promoted, other: Promoted, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return floor_divide(self, other)
    return _rounding(_truncated)(self / other) if rounding_mode else self / other


@aten("floor_divide")
def floor_divide(self: Promoted, other: Promoted) -> Value:
    """As in Python, where `1 // 0.1` is 9: the rounded quotient would give 10."""
    if not self.dtype.is_float or math.frexp(other.scalar or 0)[0] == 0.5:
        return ops.floor_divide(self, other)
    x, y = ops.widen(self), ops.widen(other)
    rest = ops.fmod(x, y)
    overshoots = ops.not_equal(rest, 0) & ops.not_equal(ops.less(rest, 0), ops.less(y, 0))
    return ops.where(ops.equal(y, 0), x / y, ops.round_even((x - rest) / y) - ops.cast(overshoots, x.dtype))


@aten("pow")
def power(self: Promoted, exponent: Promoted) -> Value:
    roots: dict[float, Unary] = {0.5: ops.sqrt, -0.5: ops.rsqrt, -1: lambda x: 1 / x}
    if self.dtype.is_float and not exponent.rank and exponent.scalar in roots:
        return roots[exponent.scalar](self)
    require(self.dtype is not BOOL, "irt knows no power of booleans")
    return self**exponent


@aten("addcmul")
def add_product(self: Promoted, tensor1: Promoted, tensor2: Promoted, value: Promoted | None = None) -> Value:
    return add(self, tensor1 * tensor2, value)


@aten("addcdiv")
def add_quotient(self: Promoted, tensor1: Promoted, tensor2: Promoted, value: Promoted | None = None) -> Value:
    return add(self, tensor1 / tensor2, value)


@aten("logit", "special_logit")
def logit(self: Promoted, eps: float | None = None) -> Value:
    x = self if eps is None else ops.where(ops.less(self, eps), eps, ops.minimum(self, 1 - eps))
    return ops.log(x / (1 - x))


@aten("lerp")
def interpolate(self: Promoted, end: Promoted, weight: Promoted) -> Value:
    return self + weight * (end - self)


@aten("round")
def round_to(self: Value, decimals: int = 0) -> Value:
    if not self.dtype.is_float or not decimals:
        return _rounding(ops.round_even)(self)
    x, unit = ops.widen(self), 10.0 ** abs(decimals)
    return ops.round_even(x * unit) / unit if decimals > 0 else ops.round_even(x / unit) * unit


@aten("masked_fill")
def masked_fill(self: Value, mask: Value, value: Scalar) -> Value:
    return ops.where(mask, as_tensor(value, self.dtype), self)


@aten("clamp", "clip", "clamp_min", "clamp_max")
def clamp(self: Promoted, min: Promoted | None = None, max: Promoted | None = None) -> Value:
    low, high = (x.scalar if x and not x.rank else None for x in (min, max))
    if self.dtype.is_float and low is not None and high is not None and low <= high:
        return ops.clip(self, low, high)
    raised = ops.maximum(self, min) if min else self
    return ops.minimum(raised, max) if max else raised


@aten("hardtanh")
def hard_tanh(self: Value, min_val: float = -1, max_val: float = 1) -> Value:
    if self.dtype.is_integer:
        min_val = max(min_val, self.dtype.limits[0])
    return clamp(self, as_tensor(min_val, self.dtype), as_tensor(max_val, self.dtype))


@aten("nan_to_num")
def nan_to_number(
    self: Value, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Value:
    if not self.dtype.as_real.is_float:
        return self
    require(self.dtype.is_float, "irt knows it only for real numbers")
    low, high = self.dtype.limits
    x = ops.where(ops.equal(self, math.inf), high if posinf is None else posinf, self)
    x = ops.where(ops.equal(self, -math.inf), low if neginf is None else neginf, x)
    return ops.where(_is_nan(self), nan or 0, x)


@aten("gelu")
def gelu(self: Value, approximate: str = "none") -> Value:
    return ops.gelu(self, approximate == "tanh")


@aten("leaky_relu")
def leaky_relu(self: Value, negative_slope: float = 0.01) -> Value:
    return ops.leaky_relu(self, float(negative_slope))


@aten("rrelu")
def randomized_leaky_relu(self: Value, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Value:
    require(not training, TRAINING_MODE)
    return leaky_relu(self, (lower + upper) / 2)


@aten("prelu")
def parametric_relu(self: Value, weight: Promoted) -> Value:
    slope = ops.along(weight, 1, self.rank) if weight.size != 1 else ops.reshape(weight, ())
    return ops.where(ops.greater(self, 0), self, self * slope)


@aten("elu")
def elu(self: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale == 1:
        return ops.elu(self, float(alpha)) * scale
    return ops.where(ops.greater(self, 0), self, ops.expm1(self * input_scale) * alpha) * scale


@aten("celu")
def continuous_elu(self: Value, alpha: float = 1) -> Value:
    return elu(self, alpha, 1, 1 / alpha)


@aten("softplus")
def softplus(self: Value, beta: float = 1, threshold: float = 20) -> Value:
    smooth = ops.softplus(self * beta) / beta
    is_idle = threshold >= -math.log(self.dtype.epsilon)  # From there on, the curve rounds to the line.
    return smooth if is_idle else ops.where(ops.greater(self * beta, threshold), self, smooth)


@aten("threshold")
def thresholded(self: Promoted, threshold: Promoted, value: Promoted) -> Value:
    return ops.where(ops.less_equal(self, threshold), value, self)


@aten("glu")
def gated_linear_unit(self: Value, dim: Axis = -1) -> Value:
    half = self.shape[dim] // 2
    return ops.slice_axis(self, dim, 0, half) * ops.sigmoid(ops.slice_axis(self, dim, half, 2 * half))


@aten("_to_copy", "clone", "lift_fresh_copy")
def copy_of(self: Value) -> Value:
    return self


@aten("copy")
def overwritten(self: Value, src: Promoted) -> Value:
    return ops.broadcast_to(ops.reshape(src, src.shape[max(src.rank - self.rank, 0) :]), self.shape)


@aten("fill")
def filled(self: Value, value: Scalar, result: TensorType) -> Value:
    return ops.broadcast_to(as_tensor(value, result.dtype), self.shape)
