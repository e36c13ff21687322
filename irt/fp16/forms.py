"""Forms of ops that neither overflow nor vanish in fp16, where the plain op would."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from irt import ops
from irt.fp16.graphs import quick_ranges
from irt.fp16.numbers import LEAST, SQUARABLE, is_lost
from irt.fp16.survey import survey
from irt.ir import Op, Value, is_float
from irt.rewrite.driver import Context

RmsNormForm: TypeAlias = Literal["doubled", "scaled"]
"""How an RMS norm is spelt in a dialect that lacks it."""

_INDIFFERENT = 2e-3
"""An epsilon may be rounded by this share of the least mean square that it is added to."""
_UNSTABLE_IN_CORE_ML = ("softplus", "logsumexp", "log_softmax")
"""Core ML's own ops do not shift before they exponentiate, as the decompositions do."""
WITH_STABLE_FORM = ("rms_norm", *_UNSTABLE_IN_CORE_ML)
"""The ops that `stable_form` may rewrite."""


def stable_form(op: Op, context: Context, rms_norm: RmsNormForm) -> Value | None:
    """The result of `op` in a form that suits fp16, if it has one and needs it."""
    if op.name == "softplus" and context.why_unsupported(ops.log1p(Value(op.result.type)), at=op):
        return _softplus_by_series(*op.operands)
    if op.name in _UNSTABLE_IN_CORE_ML:
        return _without_widening(op, op.operands)
    if op.name != "rms_norm" or not context.why_unsupported(op.result, at=op):
        return None
    x, *scale = op.operands
    is_squarable = context.analysis(quick_ranges)[x].within(-2 * SQUARABLE, 2 * SQUARABLE)
    if rms_norm == "doubled" and not (is_squarable and x.producer("multiply")):
        return _doubled(op)
    if is_lost(epsilon := op.attrs["epsilon"]):
        held = max(float(np.float16(epsilon)), LEAST)
        if abs(held - epsilon) <= _INDIFFERENT * (context.analysis(survey).least_row(x) ** 2 + epsilon):
            op = ops.rebuild(op, epsilon=held).op or op
    return _without_widening(op, [x if is_squarable else _scaled_down(x, op.attrs["axes"]), *scale])


def _softplus_by_series(x: Value) -> Value:
    """A target that lacks `log1p` would compute it in fp32. Up to 1, four terms of its series are enough for fp16."""
    tail = ops.exp(-ops.abs(x))
    ratio = tail / (tail + 2)
    square = ratio * ratio
    return ops.maximum(x, 0) + ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


def _doubled(op: Op) -> Value:
    """`x` beside `-x` has mean 0, so its layer norm is the RMS norm, and no square is ever stored."""
    (x, *scale), axis = op.operands, op.attrs["axes"][-1]
    inside = [ops.concat(each, each, axis=-1) for each in scale if ops.is_known(each)]
    doubled = ops.layer_norm(ops.concat(x, -x, axis=axis), *inside, **op.attrs)
    normal = ops.slice_axis(doubled, axis, 0, x.shape[axis])
    return normal if inside or not scale else normal * ops.spread_over(scale[0], op.attrs["axes"], x)


def _scaled_down(x: Value, axes: ops.Axes) -> Value:
    """`x`, with each row along `axes` that passes `SQUARABLE` scaled down to that. A norm ignores the scale."""
    return x * (SQUARABLE / ops.maximum(ops.reduce_max(ops.abs(x), axes), SQUARABLE))


def _without_widening(op: Op, operands: list[Value]) -> Value:
    """The decomposition of `op`, all in the op's own float type."""
    body = ops.decomposition_block(op)
    values = dict(zip(body.arguments, operands))
    for step in list(body)[:-1]:
        result = ops.rebuild(step, *(values[x] for x in step.operands))
        values[step.result] = ops.cast(result, op.result.dtype) if is_float(result) else result
    return values[body.results[0]]
