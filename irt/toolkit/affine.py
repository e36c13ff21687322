"""Folding a scale or a shift of each channel into the op that precedes it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.errors import require
from irt.ir import BF16, SMALL, DType, Op, Value
from irt.rewrite.rules import Rule, rule
from irt.shapes import Ints, fixed, padded_to, permuted
from irt.toolkit.moves import align_with_source, replay, source_of
from irt.toolkit.weights import fold_to_constant, is_fixed, is_own_weight, is_parameter

_SAFE_FACTOR = 1024
"""A weight that is scaled by more than this, up or down, may leave the range of fp16 where the result would not."""


class Affine(NamedTuple):
    """An op seen as `f(x, weight) + bias`, where `f` is linear in `weight`."""

    axes: Ints
    """The axes of the result that the bias runs along."""
    weight: Value | None
    """None stands for ones."""
    weight_axis: int
    """Where `axes` start among the axes of the weight."""
    bias: Value | None

    @staticmethod
    def of(op: Op, axes: Ints, weight_axis: int = 0) -> Affine:
        """For an op whose operands are `x`, then perhaps the weight, then perhaps the bias."""
        weight, bias = (*op.operands[1:], None, None)[:2]
        return Affine(axes, weight, weight_axis, bias)

    def applied(self, op: Op) -> Value:
        """`op` with this weight and bias."""
        if self.bias is None:
            return ops.rebuild(op, *filter(None, (op.operands[0], self.weight)))
        require("bias" in op.definition.operand_names, f"{op.name} has no bias")
        return ops.rebuild(op, op.operands[0], self.weight or ops.full(self.bias.shape, 1, self.bias.dtype), self.bias)


def _by_channel(term: Value, producer: Op, axes: Ints) -> Value:
    """`term`, which broadcasts against the result of `producer`, with just the sizes of `axes`."""
    result = producer.result
    shape = padded_to(term.shape, result.rank)
    along_axes = all(size == 1 for axis, size in enumerate(shape) if axis not in axes)
    require(along_axes, f"the term of shape {term.shape} does not run along axes {axes} of the {producer.name}")
    sizes = fixed(permuted(result.shape, axes))
    require(term.size in (1, math.prod(sizes)) or math.prod(sizes) <= SMALL, "the term would have to be repeated")
    return fold_to_constant(ops.broadcast_to(ops.reshape(ops.cast(term, result.dtype), permuted(shape, axes)), sizes))


def _is_rounded_to(dtype: DType, op: Op, reach: int = 4) -> bool:
    """Whether the result of `op` is soon cast to `dtype`, so that its own precision is of no use."""
    user = op.result.only_user
    if not (user and user.traits.elementwise and reach):
        return False
    return user.result.dtype is dtype or _is_rounded_to(dtype, user, reach - 1)


def _stored_as(dtype: DType, x: Value, scales: bool = False) -> Value:
    """The known formula `x` as a constant. It must fit, and keep its precision if it `scales` what may be large."""
    if dtype.is_float and dtype.limits[1] < BF16.limits[1]:
        peak = np.abs(ops.known_weight(fold_to_constant(x)).array()).max(initial=0)
        require(peak <= dtype.limits[1], f"the folded weight would overflow {dtype}")
        require(not (scales and 0 < peak < dtype.smallest_normal), f"the folded weight would underflow {dtype}")
    return fold_to_constant(ops.cast(x, dtype))


def _times(x: Value, factor: Value, scales: bool = False) -> Value:
    return _stored_as(x.dtype, ops.widen(x) * ops.widen(factor), scales)


def _scaled(affine: Affine, factor: Value) -> Affine:
    unscaled = affine.weight is None or (affine.weight.scalar == 1 and affine.weight.shape == factor.shape)
    if unscaled and affine.bias is None:
        return affine._replace(weight=factor)
    weight, bias = affine.weight, affine.bias
    if weight is not None and weight.is_weight and weight.only_user and (quantised := weight.producer("dequantize")):
        return _scaled_steps(affine, quantised, factor)
    known = all(is_fixed(each) for each in (factor, weight, bias) if each is not None)
    require(known, "a scale folds only where it and the weights are known")
    values = np.abs(ops.known_weight(factor).array().astype(np.float64))
    require(values.max() == 0 or 1 / _SAFE_FACTOR <= values.max() <= _SAFE_FACTOR, "the scale is too far from 1")
    if weight is not None:
        require(weight.shape == factor.shape or is_own_weight(weight), "the weight is shared, or stored in less space")
        beside = (1,) * (weight.rank - affine.weight_axis - factor.rank)
        weight = _times(weight, ops.reshape(factor, factor.shape + beside), scales=True)
    return affine._replace(weight=weight or factor, bias=bias and _times(bias, factor))


def _scaled_steps(affine: Affine, quantised: Op, factor: Value) -> Affine:
    """A quantised weight takes the factor into its own scale, and its integers stay as they are."""
    (integers, scale, *zero_point), bias = quantised.operands, affine.bias
    require(all(map(is_fixed, filter(None, (factor, scale, bias)))), "a scale folds only where the weights are known")
    beside = ops.reshape(factor, factor.shape + (1,) * (integers.rank - affine.weight_axis - factor.rank))
    counts = zip(scale.shape[::-1], beside.shape[::-1])
    require(all(1 in pair or pair[0] == pair[1] for pair in counts), "the weight has one scale for several channels")
    scale, (low, high) = _times(scale, beside, scales=True), integers.dtype.limits
    furthest = high - low if zero_point else max(high, -low)
    peak = ops.known_weight(scale).magnitude * furthest
    require(peak <= scale.dtype.limits[1], f"the folded weight could overflow {scale.dtype}")
    weight = ops.dequantize(integers, scale, *zero_point)
    return affine._replace(weight=weight, bias=bias and _times(bias, factor))


def _shifted(affine: Affine, shift: Value) -> Affine:
    if shift.scalar == 0:
        return affine
    if affine.bias is None:
        return affine._replace(bias=shift)
    require(is_fixed(shift) and is_fixed(affine.bias), "two biases are summed only where both are known")
    return affine._replace(bias=_stored_as(shift.dtype, ops.widen(affine.bias) + ops.widen(shift)))


def _as_scale_and_shift(op: Op, x: Value) -> tuple[Value | None, Value | None]:
    """`op` as `x * scale + shift`."""
    if op.name == "batch_norm":
        require(all(map(is_fixed, op.operands[1:])), "its statistics are not known")
        mean, variance, scale, bias = map(ops.widen, op.operands[1:])
        scale = fold_to_constant(scale * ops.rsqrt(variance + op.attrs["epsilon"]))
        scale, bias = _stored_as(x.dtype, scale, scales=True), _stored_as(x.dtype, bias - mean * scale)
        return ops.along(scale, 1, x.rank), ops.along(bias, 1, x.rank)
    x_is_first = x is op.operands[0]
    term = op.operands[1 if x_is_first else 0]
    if op.name in ("add", "multiply"):
        return (None, term) if op.name == "add" else (term, None)
    require(is_fixed(term) and x.dtype.is_float, f"only a known float folds as the other operand of a {op.name}")
    if op.name == "subtract":
        return (None, fold_to_constant(-term)) if x_is_first else (ops.constant(-1, x.dtype), term)
    require(x_is_first, "dividing by the result is no scaling of it")
    return _stored_as(term.dtype, 1 / ops.widen(term), scales=True), None


def absorbing(definition: ops.Definition[..., Value], view: Callable[[Op], Affine]) -> Rule:
    """The rule that folds scales, shifts and batch norms into each op of `definition`, across moves."""
    name = definition.name

    @rule(on=(ops.add, ops.subtract, ops.multiply, ops.divide, ops.batch_norm))
    def scale_or_bias(op: Op) -> Value | None:
        for x in op.operands[: 1 if op.name == "batch_norm" else 2]:
            source, moves = source_of(x)
            others = [other for other in op.operands if other is not x]
            if (producer := source.producer(name)) and others and all(map(is_parameter, others)):
                break
        else:
            return None
        if x.shape != op.result.shape or 0 in x.shape:
            return None
        if not source.dtype.holds(x.dtype):
            narrowed = all(map(is_fixed, others)) and _is_rounded_to(source.dtype, op)
            require(narrowed, f"the {op.name} is in {x.dtype}, wider than the {name}")
        affine = view(producer)
        for absorb, term in zip((_scaled, _shifted), _as_scale_and_shift(op, x)):
            if term is not None:
                affine = absorb(affine, _by_channel(align_with_source(moves, term), producer, affine.axes))
        require(all(each.result.only_user for each in (producer, *moves)), f"the {name} has other users")
        return replay(moves, affine.applied(producer))

    return scale_or_bias
