from typing import Literal

import numpy as np

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import precision
from irt.analysis.precision import EPSILON, MASK, MASKING, VANISHING, is_float
from irt.ir import F16
from irt.ir.weights import magnitude


def _summable(x: Value, factor: bool) -> Value:
    """A constant with its masking entries at `MASK`, if they all stand for the same thing."""
    if not is_float(x) or not (weight := x.weight) or not weight.known:
        return x
    values = (weight.array() if weight.splat is None else weight.splat).astype(np.float64)
    masking = -np.abs(values) <= MASKING if factor else values <= MASKING
    # Minus infinity stays where it could hide a whole row, which then has no softmax. As a factor, it only makes NaN.
    if not factor and (not values.ndim or masking.all(axis=-1).any()):
        masking &= np.isfinite(values)
    levels = np.unique(np.abs(values[masking]))
    if not (len(levels) == 1 or (len(levels) and levels[0] >= 1e8)) or magnitude(values[~masking]) > -MASK / 4:
        return x
    return ops.constant(
        np.broadcast_to(np.where(masking, np.copysign(MASK, values), values).astype(x.dtype.numpy), weight.shape)
    )


def _is_wide_input(x: Value) -> bool:
    while x.op and x.op.traits.movement:
        x = x.op.operands[0]
    return x.op is None and is_float(x) and x.dtype is not F16


def _added_mask(x: Value) -> Value:
    """Callers hide scores with numbers that fp16 makes infinite, and a row of those would have no softmax."""
    return ops.maximum(x, MASK) if _is_wide_input(x) else _summable(x, False)


def _with_tame_masks(op: Op) -> list[Value]:
    """The operands of attention, or of an op that gives scores."""
    if op.name == "attention":
        return [*op.operands[:3], *map(_added_mask, op.operands[3:])]
    if op.name == "add" and not all(_is_wide_input(x) or x.is_weight for x in op.operands):
        return [_added_mask(x) for x in op.operands]
    if op.name in ("subtract", "cast") or (op.name == "multiply" and not precision.is_switch(op.operands[0])):
        return op.operands
    return [_summable(x, op.name == "multiply") for x in op.operands]


def _tame_masks(context: Context) -> None:
    graph = list(context.module.ops())
    scores = precision.score_ops(graph)
    for op in graph:
        if (op in scores or op.name == "attention") and (operands := _with_tame_masks(op)) != op.operands:
            context.replace(op, ops.rebuild(op, *operands), "summable-mask")


@rule(on=(ops.layer_norm, ops.rms_norm, ops.group_norm, ops.batch_norm))
def vanished_epsilon(op: Op) -> Value | None:
    return ops.rebuild(op, epsilon=EPSILON) if op.result.dtype is F16 and op.attrs["epsilon"] < VANISHING else None


@rule(on=ops.rms_norm)
def rms_norm_doubled(op: Op, context: Context) -> Value | None:
    """`x` beside `-x` has mean 0, so its layer norm is the RMS norm, and no square is ever stored."""
    (x, *scale), axis = op.operands, op.attrs["axes"][-1]
    if not context.why_unsupported(op.result, at=op) or precision.is_scaled_down(x):
        return None
    inside = [ops.concat(each, each, axis=-1) for each in scale if ops.is_known(each)]
    doubled = ops.layer_norm(ops.concat(x, -x, axis=axis), *inside, **op.attrs)
    normal = ops.slice_axis(doubled, axis, 0, x.shape[axis])
    return normal if inside or not scale else normal * ops.spread_over(scale[0], op.attrs["axes"], x)


@rule(on=ops.rms_norm)
def rms_norm_scaled(op: Op, context: Context) -> Value | None:
    """The norm ignores the scale of a row, so a row whose squares could overflow is scaled down first."""
    x, *scale = op.operands
    if not context.why_unsupported(op.result, at=op):
        return None
    x = x if precision.is_scaled_down(x) else precision.scaled_down(x, op.attrs["axes"])
    return _without_widening(op, [x, *scale])


@rule(on=(ops.softplus, ops.logsumexp, ops.log_softmax))
def stable_form(op: Op) -> Value:
    """The decomposition shifts before it exponentiates; Core ML's own ops do not."""
    return _without_widening(op, op.operands)


def _without_widening(op: Op, operands: list[Value]) -> Value:
    """The decomposition of `op`, all in the op's own float type."""
    body = ops.decomposition_block(op)
    values = dict(zip(body.arguments, operands))
    for step in list(body)[:-1]:
        result = ops.rebuild(step, *(values[x] for x in step.operands))
        values[step.result] = ops.cast(result, op.result.dtype) if is_float(result) else result
    return values[body.results[0]]


@define_pass(Promise.LOSSY)
def safe_fp16(context: Context, *, rms_norm: Literal["doubled", "scaled"] = "doubled") -> None:
    """Give fp16 arithmetic forms that do not overflow or vanish, without changing the type of any result.

    Softmax masks become -1e4, so that they can be summed, and an fp16 norm's epsilon at least 1e-7. Softplus,
    logsumexp and log-softmax are spelt out in their stable forms. Where the dialect has no RMS norm, it becomes the
    layer norm of `x` beside `-x`, which takes the fewest ops; with `rms-norm=scaled`, which copies nothing, large rows
    are scaled down. Simple arithmetic from integers to integers is done in integers.
    """
    _tame_masks(context)
    doubling = [rms_norm_doubled] if rms_norm == "doubled" else []
    context.apply(vanished_epsilon, *doubling, rms_norm_scaled, stable_form)
    context.run("keep-integers")
