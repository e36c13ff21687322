"""Telling the kinds of mask apart: those of ones and zeros, and those that may hold any numbers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from irt.analysis import Range, Ranges
from irt.fp16.graphs import float_operands, ops_behind
from irt.fp16.numbers import ABSORBING, GREATEST_SCORE, LEAST_MASK, MASK
from irt.ir import F16, Op, Value, is_float
from irt.shapes import estimate

_MAX_STEPS = 12


def is_switch(x: Value) -> bool:
    """Whether `x` is spelt as a mask of ones and zeros is: `cast(m)`, `1 - m` or `m - 1`."""
    while x.op and (x.op.traits.movement or (x.op.name == "cast" and is_float(x.op.operands[0]))):
        x = x.op.operands[0]
    shift = x.producer("add", "subtract")
    return bool(x.producer("cast") or (shift and {1, -1} & {y.scalar for y in shift.operands}))


def _is_whole(x: Value, steps: int = _MAX_STEPS) -> bool:
    """Whether each element of `x` is shown to be an integer."""
    if not is_float(x):
        return True
    if x.weight:
        return x.weight.known and all(np.array_equal(block, np.rint(block)) for block in x.weight.blocks())
    if not (steps and (op := x.op) and (op.traits.keeps_low_bits or op.traits.selects or op.name == "cast")):
        return False
    return all(_is_whole(y, steps - 1) for y in op.operands)


def is_soft_mask(x: Value) -> bool:
    """Whether `x` is like `(1 - m) * -1e9` for floats `m`. At 0.9999 they hide a score, but not with `MASK`."""
    if not (op := x.producer("multiply")):
        return False
    switch, factor = op.operands[0], op.operands[1].weight
    is_mask = factor and factor.known and is_switch(switch) and factor.magnitude >= LEAST_MASK
    return bool(is_mask) and not _is_whole(switch)


def _passes_on_a_mask(op: Op) -> bool:
    if op.name in ("multiply", "divide"):
        return op.operands[1].scalar is not None
    if op.name == "maximum":
        return (op.operands[1].scalar or 0) <= -ABSORBING
    return op.traits.linear or op.name == "cast"


def has_free_mask(x: Value, ranges: Ranges) -> bool:
    """Whether `x` is or adds a mask of any numbers: a soft one, or a wide input in which the caller may pass one."""

    def is_free(y: Value) -> bool:
        return is_soft_mask(y) if y.op else y.dtype is not F16 and ranges[y].magnitude > GREATEST_SCORE

    return is_free(x) or any(is_free(y) for op in ops_behind([x], _passes_on_a_mask) for y in float_operands(op))


def masked_operands(op: Op) -> list[Value]:
    """The operands through which a mask reaches a softmax that `op` computes."""
    return op.operands if op.name == "softmax" else op.operands[3:] if op.name == "attention" else []


def leading_from_free_masks(graph: Sequence[Op], ranges: Ranges) -> Iterator[Op]:
    """Each softmax that such a mask reaches untamed, and the ops on its way."""
    for op in graph:
        scores = masked_operands(op)
        if any(is_float(x) and has_free_mask(x, ranges) for x in scores):
            yield op
            yield from (step for step in ops_behind(scores, _passes_on_a_mask) if has_free_mask(step.result, ranges))


def with_mask_ranges(graph: Sequence[Op], ranges: Ranges) -> Ranges:
    """`ranges`, with unbounded integers taken for ones and zeros where they are used as a mask is."""
    assumed = {}
    for op in graph:
        for step in ops_behind(_applied_as_masks(op), lambda step: is_switch(step.result)):
            if step.name == "cast" and step.operands[0].dtype.is_integer and not ranges[step.result].fits(F16):
                assumed[step.result] = Range(0, 1)
    return ranges.assuming(assumed) if assumed else ranges


def _applied_as_masks(op: Op) -> list[Value]:
    """The operands that `op` sets beside a masking number, or with which it scales a larger tensor."""
    if op.name not in ("multiply", "where") or not is_float(op.result):
        return []
    if op.name == "where":
        return op.operands[1:] if any(map(_is_masking_number, op.operands)) else []
    pairs = itertools.permutations(op.operands)
    return [x for x, y in pairs if _is_masking_number(y) or (not y.is_weight and estimate(x.size) < estimate(y.size))]


def _is_masking_number(x: Value) -> bool:
    return bool(abs(x.scalar or 0) >= -MASK)
