"""MIL's elementwise ops, activations and quantisation."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil import form
from irt.dialects.mil.op_names import BINARY, DEFAULT_EPSILONS, UNARY
from irt.dialects.mil.schema import MIL_DTYPES
from irt.dialects.mil.view_binding import Site, choose, expands, views
from irt.ir import BOOL, F32, Value


@views(*UNARY)
def unary(site: Site, x: Value) -> Value:
    through_float = x.dtype.is_integer and site.name not in ("abs", "sign")
    site.keep_whole(through_float)
    return ops.cast(ops.DEFINITIONS[UNARY[site.name]](ops.cast(x, F32) if through_float else x), x.dtype)


@views(*BINARY)
def binary(site: Site, x: Value, y: Value) -> Value:
    site.keep_whole(site.name == "real_div" and x.dtype.is_integer)
    result: Value = ops.DEFINITIONS[BINARY[site.name]](x, y)
    return result


@views(*DEFAULT_EPSILONS)
def after_epsilon(site: Site, x: Value, epsilon: float | None = None) -> Value:
    default = DEFAULT_EPSILONS[site.name]
    epsilon = default if epsilon is None else epsilon
    # A default is meant to vanish in fp16. A larger epsilon that fp16 cannot hold is added in fp32.
    too_fine = epsilon > 2 * default and abs(ops.constant(epsilon, x.dtype).scalar - epsilon) > epsilon * 2**-10
    site.keep_whole(too_fine)
    wide = ops.cast(x, F32) if too_fine else x
    shifted = wide + epsilon if ops.constant(epsilon, wide.dtype).scalar else wide
    return ops.cast(1 / shifted if site.name == "inverse" else ops.DEFINITIONS[site.name](shifted), x.dtype)


@views("identity")
def identity(x: Value) -> Value:
    return x


@views("cast")
def cast(x: Value, dtype: str) -> Value:
    return ops.cast(x, choose(MIL_DTYPES, dtype))


@views("select")
def select(site: Site, cond: Value, a: Value, b: Value) -> Value:
    """A tile before a select may be there because Core ML can fail to broadcast, so a hint has it written again."""
    result = ops.where(ops.cast(cond, BOOL), a, b)
    tiled = [at for at, x in enumerate((cond, a, b)) if x.producer("broadcast_to") and x.shape == result.shape]
    if tiled and not site.leaving and result.op and result.op.block is None:
        result.op.hints = {form.TILED: tuple(tiled)}
    return result


@views("square")
def square(x: Value) -> Value:
    return x * x


@views("clip")
def clip(x: Value, alpha: float, beta: float) -> Value:
    return ops.clip(x, alpha, beta)


@views("threshold")
def threshold(x: Value, alpha: float) -> Value:
    return ops.maximum(x, alpha)


@views("relu6")
def relu6(x: Value) -> Value:
    return ops.clip(x, 0, 6)


@views("leaky_relu")
def leaky_relu(x: Value, alpha: float = 0.01) -> Value:
    return ops.leaky_relu(x, alpha)


@views("elu")
def elu(x: Value, alpha: float = 1.0) -> Value:
    return ops.elu(x, alpha)


@views("sigmoid_hard")
def sigmoid_hard(x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return ops.hard_sigmoid(x, alpha, beta)


@views("gelu")
def gelu(site: Site, x: Value, mode: str = "EXACT") -> Value:
    by_tanh = choose({"EXACT": False, "TANH_APPROXIMATION": True, "SIGMOID_APPROXIMATION": None}, mode)
    site.keep_whole(by_tanh is None)
    return x * ops.sigmoid(x * 1.702) if by_tanh is None else ops.gelu(x, by_tanh)


@expands("exp2")
def exp2(x: Value) -> Value:
    return ops.cast(ops.power(2, ops.cast(x, F32)), x.dtype)


@expands("softsign")
def softsign(x: Value) -> Value:
    return x / (ops.abs(x) + 1)


@expands("linear_activation")
def linear_activation(x: Value, alpha: float, beta: float = 0.0) -> Value:
    return x * alpha + beta


@expands("scaled_tanh")
def scaled_tanh(x: Value, alpha: float = 1.0, beta: float = 1.0) -> Value:
    return ops.tanh(x * beta) * alpha


@expands("thresholded_relu")
def thresholded_relu(x: Value, alpha: float = 1.0) -> Value:
    return ops.where(ops.less(x, alpha), 0, x)


@expands("clamped_relu")
def clamped_relu(x: Value, alpha: float, beta: float) -> Value:
    return ops.minimum(ops.leaky_relu(x, alpha), beta)


@expands("prelu", mixed=True)
def prelu(x: Value, alpha: Value) -> Value:
    return ops.where(ops.greater(x, 0), x, x * ops.along(alpha, 1, x.rank))


@expands("softplus_parametric", mixed=True)
def softplus_parametric(x: Value, alpha: Value, beta: Value) -> Value:
    return ops.softplus(x * ops.along(beta, 1, x.rank)) * ops.along(alpha, 1, x.rank)
