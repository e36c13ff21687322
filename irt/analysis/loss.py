"""What compression has cost an output, and whether that ruins it."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np

from irt.analysis.closeness import as_wide, differs, is_inexact
from irt.ir import Array, Value, is_float
from irt.shapes import estimate

_MOST_ERROR = 0.5
"""Compression may move an output by this share of how much it varies, or change this share of its integers."""
_MOST_DIVERGENCE = 1.0
"""For a vocabulary, in nats. With it, the perplexity nearly triples."""
_FEWEST_WORDS = 256
_FEWEST_TO_CENTRE = 16
_ELEMENTS_AT_ONCE = 1 << 19
_HIGHEST_RANK = 3
_FURTHEST_PRODUCT = 12


def gives_logits(x: Value) -> bool:
    """Whether `x` looks like scores for classes on its last axis: a layer's result, with no norm or skip after it."""
    return is_float(x) and 0 < x.rank <= _HIGHEST_RANK and _comes_from_a_layer(x, _FURTHEST_PRODUCT)


def _comes_from_a_layer(x: Value, reach: int) -> bool:
    if not ((op := x.op) and op.traits.vocabulary and reach):
        return False
    computed = [each for each in op.operands if is_float(each) and not _is_stored(each)]
    if op.traits.contraction:
        # A convolution of an image gives a picture, and one of a few tokens or of a single pixel gives scores.
        return len(computed) == 1 and (op.name != "conv" or estimate(x.size) <= estimate(op.operands[1].size))
    scales_or_shifts = op.name in ("add", "multiply", "divide", "cast", "log_softmax") or _is_soft_cap(x)
    passes_on = bool(computed) if op.traits.movement else scales_or_shifts and len(computed) == 1
    return passes_on and all(_comes_from_a_layer(each, reach - 1) for each in computed)


def _is_stored(x: Value) -> bool:
    while x.op and len(x.op.operands) == 1 and (x.op.traits.movement or x.op.name == "cast"):
        x = x.op.operands[0]
    return x.is_weight


def _is_soft_cap(x: Value) -> bool:
    return bool(x.producer("tanh") and x.only_user and x.only_user.name == "multiply")


@dataclass(frozen=True)
class Loss:
    """Sums over the elements of an output. Those of several samples add up."""

    elements: int = 0
    error: float = 0
    """Squared, like the two that follow. For integers, how many differ."""
    size: float = 0
    variation: float = 0
    """Around the mean, which says nothing of a model's work. For logits, around that of each row."""
    varying_error: float = 0
    """The part of the error that is no shift of a whole row of logits."""
    integers: int = 0
    rows: int = 0
    """Of logits."""
    divergence: float = 0
    agreements: int = 0

    def __add__(self, other: Loss) -> Loss:
        return Loss(*(own + others for own, others in zip(astuple(self), astuple(other))))

    @property
    def relative_l2(self) -> float:
        return self.of_variation if self.integers else _ratio(self.error, self.size)

    @property
    def of_variation(self) -> float:
        """The error beside how much the output varies; or the share of integers that differ."""
        return self.error / self.integers if self.integers else _ratio(self.varying_error, self.variation)

    @property
    def damage(self) -> float:
        """A measure in which the effects of independent errors add up."""
        return min(self.divergence / self.rows if self.rows else self.of_variation**2, 1e6)

    @property
    def ruin(self) -> str | None:
        """Why the output is of no use any more."""
        if self.error == math.inf:
            return "it differs in its shape, or in being finite"
        if self.integers:
            return f"{self.of_variation:.0%} of its elements differ" if self.of_variation > _MOST_ERROR else None
        if self.elements >= _FEWEST_WORDS * self.rows > 0 and self.divergence > _MOST_DIVERGENCE * self.rows:
            return f"its KL divergence is {self.divergence / self.rows:.2g}, where {_MOST_DIVERGENCE:g} is allowed"
        if self.of_variation > _MOST_ERROR:
            return f"its error is {self.of_variation:.2g} of its variation, where {_MOST_ERROR:g} is allowed"
        return None

    def __str__(self) -> str:
        if self.integers:
            return f"{1 - self.of_variation:.1%} agreement"
        error = f"a relative L2 error of {self.relative_l2:.2g}"
        if not self.rows:
            return error
        divergence, agreement = self.divergence / self.rows, self.agreements / self.rows
        return f"a KL divergence of {divergence:.2g}, {agreement:.1%} top-1 agreement and {error}"


_BEYOND_MEASURE = Loss(1, math.inf, varying_error=math.inf)


def _ratio(squared: float, other: float) -> float:
    return math.sqrt(squared / other) if other else math.inf if squared else 0


def loss_of(found: Array, expected: Array, is_logits: bool = False) -> Loss:
    """Elements for which `expected` is not finite do not count."""
    if found.shape != expected.shape:
        return _BEYOND_MEASURE
    if not is_inexact(expected):
        return Loss(expected.size, float(differs(found, expected).sum()), integers=expected.size)
    if not (counted := np.isfinite(expected)).all():
        found, expected, is_logits = found[counted], expected[counted], False
    if not np.isfinite(found).all():
        return _BEYOND_MEASURE
    if is_logits and expected.size and expected.shape[-1] > 1:
        rows, right = (each.reshape(-1, each.shape[-1]) for each in (found, expected))
        step = _ELEMENTS_AT_ONCE // rows.shape[1] + 1
        parts = (_of_logits(rows[at : at + step], right[at : at + step]) for at in range(0, len(rows), step))
        return sum(parts, Loss())
    expected = as_wide(expected)
    error, mean = _squares(as_wide(found) - expected), expected.sum() / max(expected.size, 1)
    size = _squares(expected)
    variation = _squares(expected - mean) if expected.size >= _FEWEST_TO_CENTRE else size
    return Loss(expected.size, error, size, variation or size, error)


def _squares(values: Array) -> float:
    return float(np.vdot(values, values).real)


def _of_logits(found: Array, expected: Array) -> Loss:
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    gap, right = found - expected, _log_softmax(expected)
    error, size = _squares(gap), _squares(expected)
    varying_error, variation = (_squares(each - each.mean(1, keepdims=True)) for each in (gap, expected))
    if expected.shape[1] < _FEWEST_TO_CENTRE:
        varying_error, variation = error, size
    divergence = max(float(np.vdot(np.exp(right), right - _log_softmax(found))), 0)
    agreements = int((found.argmax(1) == expected.argmax(1)).sum())
    return Loss(found.size, error, size, variation or size, varying_error, 0, len(found), divergence, agreements)


def _log_softmax(rows: Array) -> Array:
    shifted = rows - rows.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))
