from typing import Literal

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import precision
from irt.analysis.precision import is_float, magnitude
from irt.ir import F16

RmsNormForm = Literal["doubled", "scaled"]

MASK = -1e4
"""Six of these can be summed in fp16, and the exponential of one is 0."""
EPSILON = 1e-7
"""About the least that does not round to 0."""
_MASKING = -3e4
_PASS_SCORES_ON = ("add", "subtract", "multiply", "where", "maximum", "minimum", "cast")


def _scores(graph: list[Op]) -> set[Op]:
    """The ops whose results end up nowhere but in the scores of a softmax."""
    found: set[Op] = set()
    for op in reversed(graph):
        passes_on = (op.traits.movement or op.name in _PASS_SCORES_ON) and is_float(op.result)
        if passes_on and all(user in found or _takes_scores(user, op.result) for user in op.result.users):
            found.add(op)
    return found


def _takes_scores(op: Op, x: Value) -> bool:
    return op.name == "softmax" or (op.name == "attention" and x not in op.operands[:3])


def _is_switch(x: Value) -> bool:
    """Whether `x` is spelt as a mask of ones and zeros is: `cast(m)`, `1 - m` or `m - 1`."""
    while x.op and (x.op.traits.movement or (x.op.name == "cast" and is_float(x.op.operands[0]))):
        x = x.op.operands[0]
    return bool(
        x.producer("cast")
        or (x.op and x.op.name in ("add", "subtract") and {1, -1} & {y.scalar for y in x.op.operands})
    )


def _summable(x: Value, factor: bool) -> Value:
    """A constant with its masking entries at `MASK`, if they all stand for the same thing."""
    if not is_float(x) or not (weight := x.weight) or not weight.known:
        return x
    values = (weight.array() if weight.splat is None else weight.splat).astype(np.float64)
    masking = -np.abs(values) <= _MASKING if factor else values <= _MASKING
    # Minus infinity stays where it could hide a whole row, which then has no softmax.
    if not values.ndim or factor or masking.all(axis=-1).any():
        masking &= np.isfinite(values)
    levels = np.unique(np.abs(values[masking]))
    if not (len(levels) == 1 or (len(levels) and levels[0] >= 1e8)) or magnitude(values[~masking]) > -MASK / 4:
        return x
    return ops.constant(
        np.broadcast_to(np.where(masking, np.copysign(MASK, values), values).astype(x.dtype.numpy), x.shape)
    )


def _tame_masks(context: Context) -> None:
    graph = list(context.module.ops())
    scores = _scores(graph)
    for op in graph:
        if (
            op in scores
            and op.name not in ("subtract", "cast")
            and (op.name != "multiply" or _is_switch(op.operands[0]))
        ):
            operands = [_summable(x, op.name == "multiply") for x in op.operands]
        elif op.name == "attention":
            operands = [*op.operands[:3], *(_summable(x, False) for x in op.operands[3:])]
        else:
            continue
        if operands != op.operands:
            context.replace(op, ops.rebuild(op, *operands), "summable-mask")


@rule(on=(ops.layer_norm, ops.rms_norm, ops.group_norm, ops.batch_norm), dynamic=True)
def vanished_epsilon(op: Op) -> Value | None:
    return ops.rebuild(op, epsilon=EPSILON) if op.result.dtype is F16 and op.attrs["epsilon"] < EPSILON / 2 else None


@rule(on=ops.rms_norm, dynamic=True)
def rms_norm_doubled(op: Op, context: Context) -> Value | None:
    """`x` beside `-x` has mean 0, so its layer norm is the RMS norm, and no square is ever stored."""
    (x, *scale), axis = op.operands, op.attrs["axes"][-1]
    if not context.lacks(op.result, at=op) or x.shape[axis] < 0 or precision.is_scaled_down(x):
        return None
    inside = [ops.concat(each, each, axis=-1) for each in scale if ops.is_known(each)]
    doubled = ops.layer_norm(ops.concat(x, -x, axis=axis), *inside, **op.attrs)
    normal = ops.slice_axis(doubled, axis, 0, x.shape[axis])
    return normal if inside or not scale else normal * ops.spread_over(scale[0], op.attrs["axes"], x)


@rule(on=ops.rms_norm, dynamic=True)
def rms_norm_scaled(op: Op, context: Context) -> Value | None:
    """The norm ignores the scale of a row, so a row whose squares could overflow is scaled down first."""
    x, *scale = op.operands
    if not context.lacks(op.result, at=op):
        return None
    x = x if precision.is_scaled_down(x) else precision.scaled_down(x, op.attrs["axes"])
    return _without_widening(op, [x, *scale])


@rule(on=(ops.softplus, ops.logsumexp, ops.log_softmax), dynamic=True)
def stable_form(op: Op) -> Value:
    """The decomposition shifts before it exponentiates; Core ML's own ops do not."""
    return _without_widening(op, op.operands)


def _without_widening(op: Op, operands: list[Value]) -> Value:
    """The decomposition of `op`, all in the op's own float type."""
    body = ops.decomposed(op)
    values = dict(zip(body.arguments, operands))
    for step in list(body)[:-1]:
        result = ops.rebuild(step, *(values[x] for x in step.operands))
        values[step.result] = ops.cast(result, op.result.dtype) if is_float(result) else result
    return values[body.results[0]]


@define_pass(Promise.LOSSY)
def safe_fp16(context: Context, *, rms_norm: RmsNormForm = "doubled") -> None:
    """Give fp16 arithmetic forms that do not overflow or vanish, without changing any type.

    Softmax masks become -1e4, so that they can be summed, and an fp16 norm's epsilon at least 1e-7. Softplus,
    logsumexp and log-softmax are spelt out in their stable forms. Where the dialect has no RMS norm, it becomes the layer norm of `x`
    beside `-x`, which takes the fewest ops; with `rms-norm=scaled`, which copies nothing, large rows are scaled down.
    """
    _tame_masks(context)
    doubling = [rms_norm_doubled] if rms_norm == "doubled" else []
    context.apply(vanished_epsilon, *doubling, rms_norm_scaled, stable_form)
