"""Reading attention scores as a product, a scale and a mask, in any layout.

Operands are held *aligned*: they have an axis for each axis of the scores, of size 1 where they do not vary along it,
and one more at the end. So whatever reshapes or transposes the scores can be done to them.
"""

import math
from typing import NamedTuple

from irt import Decline, Op, Value, ops, require
from irt.ir import BOOL, Shape

from ._moves import moved, regrouped, replayed, source_of

_MAX_STEPS = 6


class Scores(NamedTuple):
    """`scale * sum(a * b, -1)`, plus `mask`; or, for a boolean mask, that where it holds and `fill` elsewhere."""

    a: Value
    b: Value
    scale: float
    mask: Value | None = None
    fill: float = -math.inf

    def reshaped(self, old: Shape, new: Shape) -> "Scores":
        mask = self.mask and regrouped(self.mask, old, new, repeat=True)
        return self._replace(a=regrouped(self.a, old, new), b=regrouped(self.b, old, new), mask=mask)

    def after(self, move: Op) -> "Scores":
        if move.name == "reshape":
            return self.reshaped(move.operands[0].shape, move.result.shape)
        return self._replace(a=moved(self.a, move), b=moved(self.b, move), mask=self.mask and moved(self.mask, move))


def aligned_with(letters: str, x: Value, own: str, last: str) -> Value:
    """`x`, whose axes are `own`, aligned with scores whose axes are `letters`. The axes `last` become the last one."""
    x = ops.aligned(x, own, letters + last)
    return ops.reshape(x, (*x.shape[: len(letters)], -1))


def require_unshared(x: Value, moves: list[Op]) -> None:
    shared = next((each for each in (x, *(move.result for move in moves)) if not each.only_user), None)
    require(shared is None, f"the {x.op.name if x.op else 'input'} inside the attention is also used elsewhere")


def _factor(op: Op | None) -> float | None:
    """The positive number by which `op` scales its first operand."""
    if not (op and op.name in ("multiply", "divide")) or op.operands[0].shape != op.result.shape:
        return None
    number = op.operands[1].scalar
    return None if number is None or not 0 < number < math.inf else number if op.name == "multiply" else 1 / number


def _unscaled(x: Value) -> tuple[Value, float]:
    source, moves = source_of(x, "broadcast_to")
    factor = _factor(source.op)
    return (replayed(moves, source.op.operands[0]), factor) if source.op and factor else (x, 1)


def _of_product(op: Op) -> Scores:
    a, b, terms = ops.as_einsum(op)
    (a, first), (b, second) = _unscaled(a), _unscaled(b)
    a, b = (aligned_with(terms.result, x, own, terms.contracted) for x, own in ((a, terms.a), (b, terms.b)))
    return Scores(a, b, first * second)


def _as_mask(x: Value, rank: int) -> Value:
    return ops.expand_dims(ops.to_rank(x, rank), -1)


def _scaled(scores: Scores, factor: float) -> Scores:
    mask = scores.mask
    if mask is not None and mask.dtype is not BOOL:
        require(factor <= 1, "scaling the mask up could make it overflow")
        mask = mask * factor
    return scores._replace(scale=scores.scale * factor, mask=mask, fill=scores.fill * factor)


def _of_sum(op: Op, steps: int) -> Scores:
    reason = Decline("the mask adds axes to the scores")
    a, b = op.operands
    for x, term in ((a, b), (b, a)) if op.name == "add" else ((a, -b),):
        if x.shape == op.result.shape:
            try:
                scores, mask = read_scores(x, steps), _as_mask(term, x.rank)
            except Decline as declined:
                reason = declined
                continue
            require(scores.mask is None or scores.mask.dtype is mask.dtype, "its two masks are of different kinds")
            return scores._replace(mask=mask if scores.mask is None else scores.mask + mask)
    raise reason


def _of_choice(op: Op, steps: int) -> Scores:
    shown, x, fill = op.operands
    if x.scalar is not None:
        shown, x, fill = ops.bitwise_not(shown), fill, x
    require(fill.scalar is not None and x.shape == op.result.shape, "the masked scores are not filled with one number")
    scores, mask = read_scores(x, steps), _as_mask(shown, x.rank)
    if scores.mask is not None:
        require(scores.mask.dtype is BOOL and scores.fill == fill.scalar, "its two masks are of different kinds")
        mask &= scores.mask
    return scores._replace(mask=mask, fill=fill.scalar)


_MASKINGS = {"add": _of_sum, "subtract": _of_sum, "where": _of_choice}


def read_scores(x: Value, steps: int = _MAX_STEPS) -> Scores:
    """What `x` is made of, aligned with it."""
    source, moves = source_of(x)
    op = source.op
    if not (op and steps and (op.name in ("matmul", "einsum", *_MASKINGS) or _factor(op))):
        raise Decline(f"the scores come from {op.name if op else 'an input'}, not from a scaled and masked product")
    require_unshared(source, moves)
    require(all(each.tensor.is_static for each in op.operands), "it is fused only with static shapes")
    if factor := _factor(op):
        scores = _scaled(read_scores(op.operands[0], steps - 1), factor)
    elif op.name in _MASKINGS:
        scores = _MASKINGS[op.name](op, steps - 1)
    else:
        scores = _of_product(op)
    for move in reversed(moves):
        scores = scores.after(move)
    return scores
