"""Reading the scores of attention as a product, a scale and a mask, in any layout.

Operands are held *aligned*: they have an axis for each axis of the scores, of size 1 where they do not vary along it,
and one more at the end. So whatever reshapes or transposes the scores can be done to them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from irt import ops
from irt.errors import Decline, require
from irt.ir import BOOL, Op, Value
from irt.shapes import Shape
from irt.toolkit.attention import Attention
from irt.toolkit.moves import align_across_reshape, align_with_result, is_move, replay, source_of


class Scores(NamedTuple):
    """`scale * sum(a * b, -1)`, plus `mask`; or, for a boolean mask, that where it holds and `fill` elsewhere."""

    a: Value
    b: Value
    scale: float
    mask: Value | None = None
    fill: float = -math.inf

    def reshaped(self, old: Shape, new: Shape) -> Scores:
        a, b = (align_across_reshape(x, old, new) for x in (self.a, self.b))
        return self._replace(a=a, b=b, mask=self.mask and align_across_reshape(self.mask, old, new, repeat=True))


def read_scores(attention: Attention) -> Scores:
    """What the operand of the softmax is made of, aligned with it."""
    scores, x = _of_product(attention.scores), attention.scores.result
    for step in attention.steps[: attention.steps.index(attention.softmax)]:
        scores, x = _after(step, x, scores), step.result
    return scores


def align_operand(x: Value, own: str, letters: str, last: str) -> Value:
    """The operand of an einsum whose axes are `own`, aligned with `letters`. The axes `last` become the last one."""
    x = ops.align_axes(x, own, letters + last)
    return ops.reshape(x, (*x.shape[: len(letters)], math.prod(x.shape[len(letters) :])))


def _factor(op: Op | None) -> float | None:
    """The positive number by which `op` scales its first operand."""
    if not (op and op.name in ("multiply", "divide")) or op.operands[0].shape != op.result.shape:
        return None
    number: float | None = op.operands[1].scalar
    if number is None or not 0 < number < math.inf:
        return None
    return number if op.name == "multiply" else 1 / number


def _unscaled(x: Value) -> tuple[Value, float]:
    source, moves = source_of(x, "broadcast_to")
    factor = _factor(source.op)
    return (replay(moves, source.op.operands[0]), factor) if source.op and factor else (x, 1)


def _of_product(op: Op) -> Scores:
    a, b, terms = ops.as_einsum(op)
    (a, first), (b, second) = _unscaled(a), _unscaled(b)
    a, b = (align_operand(x, own, terms.result, terms.contracted) for x, own in ((a, terms.a), (b, terms.b)))
    return Scores(a, b, first * second)


def _after(step: Op, x: Value, scores: Scores) -> Scores:
    """What `step` makes of its operand `x`, which is `scores`."""
    if is_move(step):
        a, b = (align_with_result([step], each) for each in (scores.a, scores.b))
        return scores._replace(a=a, b=b, mask=scores.mask and align_with_result([step], scores.mask, repeat=True))
    others = [operand for operand in step.operands if operand is not x]
    if len(others) == len(step.operands) - 1:
        if factor := _factor(step):
            return _scaled(scores, factor)
        if step.name == "add" or (step.name == "subtract" and step.operands[0] is x):
            return _with_term(scores, others[0] if step.name == "add" else -others[0])
        if step.name == "where":
            condition, fill = others
            return _with_choice(scores, condition if step.operands[1] is x else ops.bitwise_not(condition), fill)
    raise Decline(f"the scores come from {step.name}, not from a scaled and masked product")


def _scaled(scores: Scores, factor: float) -> Scores:
    mask = scores.mask
    if mask is not None and mask.dtype is not BOOL:
        require(factor <= 1, "scaling the mask up could make it overflow")
        mask = mask * factor
    return scores._replace(scale=scores.scale * factor, mask=mask, fill=scores.fill * factor)


def _as_mask(x: Value, scores: Scores) -> Value:
    return ops.to_rank(ops.expand_dims(x, -1), scores.a.rank)


def _with_term(scores: Scores, term: Value) -> Scores:
    mask = _as_mask(term, scores)
    require(scores.mask is None or scores.mask.dtype is mask.dtype, "its two masks are of different kinds")
    return scores._replace(mask=mask if scores.mask is None else scores.mask + mask)


def _with_choice(scores: Scores, shown: Value, fill: Value) -> Scores:
    require(fill.scalar is not None, "the masked scores are not filled with one number")
    mask = _as_mask(shown, scores)
    if scores.mask is not None:
        require(scores.mask.dtype is BOOL and scores.fill == fill.scalar, "its two masks are of different kinds")
        mask &= scores.mask
    return scores._replace(mask=mask, fill=fill.scalar)
