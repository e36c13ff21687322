import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from irt import Context, Decline, Op, Promise, Value, define_pass, fp16, ops, require
from irt.fp16 import ABSORBING, GREATEST_SCORE, LEAST_MASK, MASK
from irt.ir import F16, Block, is_float
from irt.shapes import estimate
from irt.toolkit import fold_to_constant, is_fixed

_SCORE_HEADROOM = 4
_LEAST_FACTOR = 0.01
"""A `MASK` that is scaled by less no longer hides anything."""
_MAX_STEPS = 24


class _Term(NamedTuple):
    """A part of the scores, with `MASK` in the place of each masking number."""

    value: Value
    levels: tuple[float, ...] = ()
    """The size of each masking number that was in it."""
    beside: tuple[Value, ...] = ()
    """What stands beside those numbers, and has to be small for them to hide."""


def _tame_constant(x: Value, is_factor: bool = False) -> _Term:
    if not ((weight := x.weight) and weight.known and is_float(x) and weight.size):
        return _Term(x, beside=(x,))
    values = (weight.array() if weight.splat is None else weight.splat).astype(np.float64)
    # Minus infinity stays, since a row that it hides whole has no softmax. As a factor, it only makes NaN.
    masking = np.abs(values) >= LEAST_MASK if is_factor else (values <= -LEAST_MASK) & np.isfinite(values)
    levels, others = np.unique(np.abs(values[masking])), values[~masking & (values != -np.inf)]
    if (len(levels) > 1 and levels[0] < ABSORBING) or np.abs(others).max(initial=0) > GREATEST_SCORE:
        return _Term(x, beside=(x,))
    if levels.size and levels[0] != -MASK:
        tamed = np.where(masking, np.copysign(MASK, values), values).astype(x.dtype.numpy)
        x = ops.constant(np.broadcast_to(tamed, weight.shape))
    return _Term(x, tuple(levels[:1]))


def _keeps_hidden(op: Op) -> bool:
    """Whether what `MASK` hides in the first operand of `op` is hidden in its result too."""
    if op.name in ("multiply", "divide") and (number := op.operands[1].scalar):
        return bool(_LEAST_FACTOR <= (number if op.name == "multiply" else 1 / number) <= 1)
    return op.name == "cast" and is_float(op.operands[0])


def _fill(op: Op) -> float:
    """The size of the masking number that `op` puts in the place of some scores, or else 0."""
    fills = [x.scalar for x in op.operands[1:]] if op.name in ("where", "maximum") else []
    return next((-fill for fill in fills if fill and fill <= -LEAST_MASK), 0)


def _require_far_below_the_mask(peak: float) -> None:
    require(peak * _SCORE_HEADROOM <= GREATEST_SCORE, "its scores are not shown to be far smaller than the mask")


def _tests_for_nan(context: Context) -> bool:
    """Whether a float is compared with itself, or tested for being finite, anywhere in the module."""
    tests = (op for op in context.module.ops() if op.traits.comparison or op.name == "is_finite")
    return any(is_float(op.operands[0]) and op.operands[0] is op.operands[-1] for op in tests)


class _Tamer:
    def __init__(self, context: Context) -> None:
        self._context, self._ranges = context, context.analysis(fp16.quick_ranges)
        self._terms: dict[Value, _Term] = {}
        self._masks: dict[tuple[tuple[Value, ...], int], tuple[Value, Value | None]] = {}

    def _term(self, x: Value, steps: int = _MAX_STEPS) -> _Term:
        if x not in self._terms:
            op = x.op if steps and not x.weight else None
            is_followed = op and op.traits.vocabulary and op.traits.pure and len(op.results) == 1
            self._terms[x] = self._tamed(op, steps - 1) if op and is_followed else _tame_constant(x)
        return self._terms[x]

    def _tamed(self, op: Op, steps: int) -> _Term:
        plain = _Term(op.result, beside=(op.result,))
        if fp16.is_soft_mask(op.result):
            return plain
        if op.name == "multiply" and op.operands[1].weight and fp16.is_switch(op.operands[0]):
            parts = [_Term(op.operands[0]), _tame_constant(op.operands[1], is_factor=True)]
        elif op.traits.selects or op.name == "add" or _keeps_hidden(op):
            parts = [self._term(x, steps) if is_float(x) else _Term(x) for x in op.operands]
        else:
            return plain
        operands, levels, beside = zip(*parts)
        if not any(levels):
            return plain
        value = op.result if [*operands] == op.operands else ops.rebuild(op, *operands)
        return _Term(value, sum(levels, ()), sum(beside, ()))

    def _is_free(self, x: Value) -> bool:
        return fp16.has_free_mask(x, self._ranges)

    def _is_masked(self, x: Value) -> bool:
        return bool(self._term(x).levels) or self._is_free(x) or (is_fixed(x) and self._ranges[x].low == -math.inf)

    def _require_small(self, *scores: Value) -> None:
        """Bounds show it, or else runs. The scores of a model that cannot be run are taken to be small."""
        for x in (x for x in scores if self._ranges[x].magnitude > GREATEST_SCORE):
            survey = self._context.analysis(fp16.survey)
            require(not self._is_free(x), "its scores come from an input, and may be as large as the mask")
            unseen = math.inf if survey.trials or not x.op else 0
            _require_far_below_the_mask(survey.spreads[x].peak if x in survey.spreads else unseen)

    def _mask(self, terms: tuple[Value, ...], axis: int) -> tuple[Value, Value | None]:
        """What to add to scores in the place of `terms`, and a factor that is 0 for rows whose scores do not count."""
        if (terms, axis) not in self._masks:
            given = functools.reduce(ops.add, terms)
            given = ops.to_rank(given, max(given.rank, -axis))
            is_any_number = is_fixed(given) or any(map(self._is_free, terms))
            self._masks[terms, axis] = _shifted(given, axis) if is_any_number else self._counted(terms, given, axis)
        return self._masks[terms, axis]

    def _counted(self, terms: tuple[Value, ...], given: Value, axis: int) -> tuple[Value, Value | None]:
        """For a mask that is made of constants: each counts as one `MASK`, so all of the work can be in fp16."""
        values, *lists = zip(*map(self._term, terms))
        levels, beside = (sum(each, ()) for each in lists)
        require(levels, "its mask is made of minus infinity, which fp16 holds")
        require(len(set(levels)) == 1 or min(levels) >= ABSORBING, "its mask has several levels")
        self._require_small(*beside)
        total = ops.reshape(functools.reduce(ops.add, values), given.shape)
        peak = ops.reduce_max(total, axis)
        if min(levels) < ABSORBING or math.inf in levels:
            return total - peak, None
        shown = ops.hard_sigmoid(peak, 1 / 2048, 3)  # 1 where the row has a key, and 0 where its peak is a mask.
        return (total * shown if len(levels) == 1 else total - peak), shown

    def _split(self, x: Value) -> tuple[Value, tuple[Value, ...]]:
        """Masked scores as plain ones and what is added to them."""
        if not (self._is_masked(x) and (op := x.op)):
            return x, ()
        if op.name in ("add", "subtract"):
            summands = op.operands if op.name == "add" else [op.operands[0], -op.operands[1]]
            scores, term = sorted(summands, key=lambda y: (-estimate(y.size), len(y.users), self._is_masked(y)))
            plain, terms = self._split(scores)
            return plain, (term, *terms)
        shown = [y for y in fp16.float_operands(op) if y.scalar is None] if _fill(op) >= ABSORBING else []
        if len(shown) != 1:
            return x, ()
        # The fill absorbs the scores, so it need only take the place of what is added to them.
        plain, terms = self._split(shown[0])
        added = functools.reduce(ops.add, terms) if terms else ops.constant(0, x.dtype)
        return plain, (ops.rebuild(op, *(added if y is shown[0] else y for y in op.operands)),)

    def _scores(self, x: Value, axis: int) -> Value:
        """`x` with tame masks, for a softmax along `axis`, which counts from the end."""
        op = x.op
        if op and op.name == "where" and _fill(op) == math.inf and not self._is_free(x):
            return self._finite(op)
        if op and op.name == "linear" and (bias := op.operand("bias")) and math.inf in self._term(bias).levels:
            return self._scores(ops.linear(*op.operands[:2]) + bias, axis)  # The mask was taken for a bias.
        if not (op and self._is_masked(x)):
            return x
        if _keeps_hidden(op) or (op.name == "reshape" and op.operands[0].shape[axis:] == x.shape[axis:]):
            return ops.rebuild(op, self._scores(op.operands[0], axis), *op.operands[1:])
        if op.name == "transpose":
            return ops.rebuild(op, self._scores(op.operands[0], op.attrs["perm"][axis] - x.rank))
        if 0 < _fill(op) < math.inf and not self._is_free(x) and len((filled := self._term(x)).levels) == 1:
            self._require_small(*filled.beside)
            return filled.value
        plain, terms = self._split(x)
        require(terms, f"its mask passes through {op.name}")
        if math.inf not in self._term(x).levels:  # Or the original gives nothing but NaN.
            self._require_small(plain)
        mask, shown = self._mask(terms, axis)
        return ops.broadcast_to((plain if shown is None else plain * shown) + mask, x.shape)

    def _finite(self, select: Op) -> Value:
        """Apple advises against infinities. A row that they hide whole is NaN, so nothing may be looking for that."""
        require(not self._context.analysis(_tests_for_nan), "a row that its mask hides whole is NaN, which is tested")
        condition, *choices = select.operands
        shown = [y for y in choices if y.scalar != -math.inf]
        require(not any(map(self._is_masked, shown)), "its scores are masked twice, once with minus infinity")
        self._require_small(*shown)
        return ops.rebuild(select, condition, *(y if y in shown else ops.constant(MASK, y.dtype) for y in choices))

    def softmax(self, op: Op) -> Value:
        (x,) = op.operands
        tamed = self._scores(x, op.attrs["axis"] - x.rank)
        return op.result if tamed is x else ops.rebuild(op, tamed)

    def attention(self, op: Op) -> Value:
        query, key, value, *masks = op.operands
        if not (masks and is_float(masks[0]) and self._is_masked(masks[0])):
            return op.result
        survey = self._context.analysis(fp16.survey)
        _require_far_below_the_mask(survey.scores.get(op.result, math.inf if survey.trials else 0))
        mask, shown = self._mask((masks[0],), -1)
        return ops.rebuild(op, query if shown is None else query * shown, key, value, mask)


def _shifted(mask: Value, axis: int) -> tuple[Value, Value | None]:
    """For a mask of any numbers, in its own precision: a softmax ignores what is added to a whole row."""
    peak = ops.reduce_max(mask, axis)
    tamed = ops.maximum(mask - peak, MASK)
    shown = None if mask.dtype is F16 else ops.cast(ops.greater(peak, -ABSORBING), mask.dtype)
    if not is_fixed(mask):
        return tamed, shown
    peaks = ops.known_weight(peak).array().astype(np.float64)
    require(np.isfinite(peaks).all(), "its mask hides a whole row with minus infinity")
    if np.abs(peaks).max(initial=0) <= GREATEST_SCORE / 2:
        return fold_to_constant(ops.maximum(mask, MASK)), None
    return fold_to_constant(tamed), fold_to_constant(shown) if shown and (peaks <= -ABSORBING).any() else None


@define_pass(Promise.LOSSY)
def tame_masks(context: Context) -> None:
    """Hide scores from a softmax with -1e4, which fp16 can hold and sum, in the place of numbers such as -1e9.

    Bounds or runs have to show that the scores are far smaller. A row that is hidden whole keeps its weights.
    """
    tamers = defaultdict[Block | None, _Tamer](lambda: _Tamer(context))
    for op in [op for op in context.module.ops() if op.name in ("attention", "softmax") and 0 not in op.result.shape]:
        try:
            tamer = tamers[op.block]
            result = tamer.attention(op) if op.name == "attention" else tamer.softmax(op)
        except Decline as declined:
            context.remark(op, declined.cause)
        else:
            if result is not op.result:
                context.analysis(fp16.survey).carry_over(op.result, result)
                context.replace(op, result)
