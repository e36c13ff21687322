"""Each op on complex numbers becomes the `complex` of ops on reals, which its users' `real` and `imag` fold away."""

import functools
from collections.abc import Callable
from typing import Any

from irt import Context, Decline, Op, Promise, Rule, Value, define_pass, ops, rule
from irt.errors import require_known
from irt.ir import DType, TensorType, UnknownWeight
from irt.ops.broadcasting import unbroadcast
from irt.toolkit import is_complex, sign_bit, touches_complex


def _parts(z: Value) -> tuple[Value, Value]:
    return _stored(ops.real(z)), _stored(ops.imag(z))


def _stored(part: Value) -> Value:
    """`part` as a constant of its own, if it is the `real` or `imag` of one."""
    if not (op := part.producer("real", "imag")) or not (whole := op.operands[0].weight):
        return part
    if isinstance(whole, UnknownWeight):
        return ops.constant(whole.derived(part.tensor, op.name))
    weight = ops.derived(op, [whole])
    is_zero = not any(block.any() for block in weight.blocks())
    return ops.full(part.shape, 0, part.dtype) if is_zero else ops.constant(weight)


# Real arithmetic that leaves out what is known to be zero. The results may lack axes that only a zero had.


def _is_zero(x: Value) -> bool:
    return bool(unbroadcast(x).scalar == 0)


def _plus(x: Value, y: Value) -> Value:
    return x if _is_zero(y) else y if _is_zero(x) else x + y


def _minus(x: Value, y: Value) -> Value:
    return x if _is_zero(y) else -y if _is_zero(x) else x - y


def _times(x: Value, y: Value, product: Callable[[Value, Value], Value] = ops.multiply) -> Value:
    return ops.constant(0, x.dtype) if _is_zero(x) or _is_zero(y) else product(x, y)


def _over(x: Value, y: Value) -> Value:
    return x if _is_zero(x) else x / y


def _hypot(x: Value, y: Value) -> Value:
    """With no square that could overflow or vanish."""
    if _is_zero(x) or _is_zero(y):
        return ops.abs(_plus(x, y))
    x, y = ops.abs(x), ops.abs(y)
    greater = ops.maximum(x, y)
    ratio = ops.where(ops.equal(x, y), 1, ops.minimum(x, y) / greater)
    return greater * ops.sqrt(ratio * ratio + 1)


# The formulas. One may be written in other ops on complex numbers, which are lowered in their turn.


def _partwise(combine: Callable[..., Value], *operands: Value) -> Value:
    re, im = map(combine, *map(_parts, operands))
    return ops.complex(re, im)


def _multiply(z: Value, w: Value, product: Callable[[Value, Value], Value] = ops.multiply) -> Value:
    (a, b), (c, d), times = _parts(z), _parts(w), functools.partial(_times, product=product)
    return ops.complex(_minus(times(a, c), times(b, d)), _plus(times(a, d), times(b, c)))


def _divide(z: Value, w: Value) -> Value:
    c, d = _parts(w)
    if _is_zero(d):
        return _partwise(lambda part: _over(part, c), z)
    # Both are multiplied by the conjugate of `w`, scaled down so that nothing is squared.
    scale = ops.maximum(ops.abs(c), ops.abs(d))
    p, q = _over(c, scale), d / scale
    norm = _plus(_times(c, p), d * q)
    return _partwise(lambda part: _over(part, norm), _multiply(z, ops.complex(p, -q)))


def _polar(magnitude: Value, angle: Value) -> Value:
    return ops.complex(_times(magnitude, ops.cos(angle)), _times(magnitude, ops.sin(angle)))


def _angle(z: Value) -> Value:
    a, b = _parts(z)
    return ops.atan2(b, a)


def _times_i(z: Value) -> Value:
    a, b = _parts(z)
    return ops.complex(-b, a)


def _over_i(z: Value) -> Value:
    a, b = _parts(z)
    return ops.complex(b, -a)


def _exp(z: Value) -> Value:
    a, b = _parts(z)
    return _polar(ops.exp(a), b)


def _expm1(z: Value) -> Value:
    a, b = _parts(z)
    return ops.complex(ops.expm1(a) * ops.cos(b) - ops.sin(b / 2) ** 2 * 2, _times(ops.exp(a), ops.sin(b)))


def _log1p(z: Value) -> Value:
    a, b = _parts(z)
    near_zero, elsewhere = ops.log1p(a * (a + 2) + b * b) / 2, ops.log(_hypot(a + 1, b))
    is_small = ops.less(ops.abs(a) + ops.abs(b), 0.5)
    return ops.complex(ops.where(is_small, near_zero, elsewhere), ops.atan2(b, a + 1))


def _sqrt(z: Value) -> Value:
    """The greater part comes from a sum that does not cancel, and the lesser from that."""
    a, b = _parts(z)
    greater = ops.sqrt(ops.abs(a) / 2 + _hypot(a, b) / 2)
    lesser = ops.where(ops.equal(greater, 0), 0, ops.abs(b) / greater / 2)
    re, im = ops.where(ops.less(a, 0), lesser, greater), ops.where(ops.less(a, 0), greater, lesser)
    return ops.complex(re, ops.where(sign_bit(b), -im, im))


def _power(z: Value, w: Value) -> Value:
    vanishes = ops.equal(z, 0) & ops.greater(ops.real(w), 0)
    return ops.where(ops.equal(w, 0), 1, ops.where(vanishes, 0, ops.exp(w * ops.log(z))))


def _sigmoid(z: Value) -> Value:
    is_left = ops.less(ops.real(z), 0)
    small = ops.exp(ops.where(is_left, z, -z))
    return ops.where(is_left, small, 1) / (small + 1)


def _sinh(z: Value) -> Value:
    a, b = _parts(z)
    return ops.complex(_times(ops.sinh(a), ops.cos(b)), _times(ops.cosh(a), ops.sin(b)))


def _cosh(z: Value) -> Value:
    a, b = _parts(z)
    return ops.complex(_times(ops.cosh(a), ops.cos(b)), _times(ops.sinh(a), ops.sin(b)))


def _tanh(z: Value) -> Value:
    a, b = _parts(z)
    tanh, tan = ops.tanh(a), ops.tan(b)
    return ops.complex(tanh, tan) / ops.complex(1, _times(tanh, tan))


def _asin(z: Value) -> Value:
    """This and the next two are Kahan's, from "Branch cuts for complex elementary functions"."""
    (a, b), (c, d) = _parts(_sqrt(1 - z)), _parts(_sqrt(z + 1))
    return ops.complex(ops.atan2(ops.real(z), a * c - b * d), ops.asinh(a * d - b * c))


def _acos(z: Value) -> Value:
    (a, b), (c, d) = _parts(_sqrt(1 - z)), _parts(_sqrt(z + 1))
    return ops.complex(ops.atan2(a, c) * 2, ops.asinh(b * c - a * d))


def _acosh(z: Value) -> Value:
    (a, b), (c, d) = _parts(_sqrt(z - 1)), _parts(_sqrt(z + 1))
    return ops.complex(ops.asinh(a * c + b * d), ops.atan2(b, c) * 2)


def _equal(z: Value, w: Value) -> Value:
    return ops.bitwise_and(*map(ops.equal, _parts(z), _parts(w)))


def _cast(x: Value, dtype: DType) -> Value:
    return _partwise(lambda part: ops.cast(part, dtype.as_real), x)


_FORMULAS: dict[ops.Definition[..., Any], Callable[..., Value]] = {
    ops.add: functools.partial(_partwise, _plus),
    ops.subtract: functools.partial(_partwise, _minus),
    ops.multiply: _multiply,
    ops.divide: _divide,
    ops.abs: lambda z: _hypot(*_parts(z)),
    ops.sign: lambda z: ops.where(ops.equal(z, 0), 0, z / ops.cast(ops.abs(z), z.dtype)),
    ops.exp: _exp,
    ops.expm1: _expm1,
    ops.log: lambda z: ops.complex(ops.log(ops.abs(z)), _angle(z)),
    ops.log1p: _log1p,
    ops.sqrt: _sqrt,
    ops.rsqrt: lambda z: 1 / ops.sqrt(z),
    ops.cbrt: lambda z: z ** (1 / 3),
    ops.power: _power,
    ops.sigmoid: _sigmoid,
    ops.sinh: _sinh,
    ops.cosh: _cosh,
    ops.tanh: _tanh,
    ops.sin: lambda z: _over_i(_sinh(_times_i(z))),
    ops.cos: lambda z: _cosh(_times_i(z)),
    ops.tan: lambda z: _over_i(_tanh(_times_i(z))),
    ops.asin: _asin,
    ops.acos: _acos,
    ops.acosh: _acosh,
    ops.asinh: lambda z: _over_i(_asin(_times_i(z))),
    ops.atanh: lambda z: (ops.log1p(z) - ops.log1p(-z)) / 2,
    ops.atan: lambda z: _over_i(ops.atanh(_times_i(z))),
    ops.atan2: lambda y, x: _over_i(ops.log((x + _times_i(y)) / ops.sqrt(x * x + y * y))),
    ops.equal: _equal,
    ops.not_equal: lambda z, w: ops.bitwise_not(_equal(z, w)),
    ops.is_finite: lambda z: ops.bitwise_and(*map(ops.is_finite, _parts(z))),
    ops.cast: _cast,
    ops.measure: lambda z, axis: ops.measure(ops.real(z), axis),
    ops.arange: lambda size, dtype: _cast(ops.arange(size, dtype.as_real), dtype),
}


def _on_each(op: Op, part_of: Callable[[Value], Value], **changes: Any) -> Value:
    """`op` with one real tensor in the place of each complex operand."""
    return ops.rebuild(op, *(part_of(x) if is_complex(x) else x for x in op.operands), **changes)


def _linear(op: Op) -> Value:
    def applied(part: Callable[[Value], Value]) -> Value:
        parts = {z: _stored(part(z)) for z in op.operands if is_complex(z)}
        if all(map(_is_zero, parts.values())):
            return ops.constant(0, op.result.dtype.as_real)
        return _on_each(op, parts.__getitem__)

    return ops.complex(applied(ops.real), applied(ops.imag))


def _running_product(op: Op) -> Value:
    """Magnitudes multiply, and angles add up."""
    if op.traits.reduction:
        return _polar(_on_each(op, ops.abs), ops.reduce_sum(_angle(op.operands[0]), op.attrs["axes"]))
    return _polar(_on_each(op, ops.abs), _on_each(op, _angle, combine="add"))


def _lowered(op: Op) -> list[Value]:
    definition, combine = ops.DEFINITIONS[op.name], ops.combiner_of(op)
    if definition in _FORMULAS:
        return [_FORMULAS[definition](*op.operands, **op.attrs)]
    if definition.kernel and (op.traits.linear or combine == "add" or (definition is ops.scatter_nd and not combine)):
        return [_linear(op)]
    if definition.kernel and combine == "multiply":
        return [_running_product(op)]
    if definition.kernel and op.traits.contraction and len(op.operands) == 2:
        z, w = op.operands
        return [_multiply(z, w, product=functools.partial(ops.rebuild, op))]
    if definition.decomposition is None:
        raise Decline(f"irt has no formula for the {op.name} of complex numbers")
    return ops.decompose(op)


# What stays until it is dead, or where it borders on the interface or an op of a dialect. The folds of `real` and
# `imag` look through a broadcast.
_CARRIERS = ("complex", "real", "imag", "constant", "broadcast_to")


def _lowering(keep: tuple[str, ...]) -> Rule:
    @rule(on=lambda op: op.traits.vocabulary and op.traits.pure and op.name not in (*_CARRIERS, *keep))
    def complex_op(op: Op, context: Context) -> list[Value] | None:
        try:
            return list(map(ops.broadcast_like, _lowered(op), op.results)) if touches_complex(op) else None
        except Decline as declined:
            context.refuse(op, declined.cause)
            return None

    return complex_op


@rule(on=(ops.real, ops.imag))
def part_of_constant(op: Op) -> Value:
    return _stored(op.result)


@rule(on=ops.multiply)
def squared_magnitude(op: Op) -> Value | None:
    """A power spectrum needs no root."""
    x, y = op.operands
    if x is not y or not (magnitude := x.producer("abs")) or not is_complex(z := magnitude.operands[0]):
        return None
    a, b = _parts(z)
    return ops.broadcast_like(_plus(_times(a, a), _times(b, b)), op.result)


def _split(values: list[Value]) -> list[Value]:
    return [part for x in values for part in (_parts(x) if is_complex(x) else [x])]


def _as_two_each(defined: list[Value], before: Op, context: Context) -> None:
    """Make two real arguments or results of each complex one in `defined`, and join them again before an op."""
    assert before.block is not None
    for z in [*filter(is_complex, defined)]:
        re, im = (Value(TensorType(z.shape, z.dtype.as_real), z.op) for _ in range(2))
        position = defined.index(z)
        defined[position : position + 1] = re, im
        joined = ops.complex(re, im)
        before.block.place([joined.op], before=before)
        context.touch(z.users)
        z.replace_uses(joined)


def _carry_parts(op: Op, context: Context) -> None:
    """Have a loop, a choice of branches or a barrier hand on the parts of each complex value."""
    assert op.block is not None and op.next is not None
    for region in op.regions:
        assert region.first is not None
        _as_two_each(region.arguments, region.first, context)
        region.set_results(_split(region.results))
    operands = _split(op.operands)
    op.block.place([x.op for x in operands], before=op)
    op.set_operands(operands)
    _as_two_each(op.results, op.next, context)


@define_pass(Promise.REASSOCIATING)
def lower_complex(context: Context, *, keep: tuple[str, ...] = ()) -> None:
    """Compute with complex numbers as pairs of reals, and Fourier transforms as products with tables.

    A part that is known to be zero costs nothing. Inputs and outputs stay complex, as do ops outside the vocabulary and
    the kinds of op that `keep` lists: `real`, `imag` and `complex` are left around them. An op that has no formula,
    such as `erf`, is refused. It runs before a module is written in MIL or linalg.
    """
    require_known("op", keep, ops.DEFINITIONS)
    if not any(map(touches_complex, context.module.ops())):
        return
    context.run("cse")
    context.apply(squared_magnitude)
    for op in list(filter(touches_complex, context.module.ops())):
        hands_on = op.traits.vocabulary and (op.regions or op.name == "barrier")
        if hands_on and context.record(op, "carry-parts"):
            _carry_parts(op, context)
    context.apply(_lowering(keep), part_of_constant)
    context.run("cse")
