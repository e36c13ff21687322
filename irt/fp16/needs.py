"""The ops for which the graph alone shows that fp16 is not enough. Each kind of need has a function that finds it."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence

import numpy as np

from irt import ops
from irt.analysis import Ranges, degrees
from irt.fp16.graphs import float_operands, is_light, is_product, ops_behind
from irt.fp16.masks import leading_from_free_masks, masked_operands
from irt.fp16.numbers import COARSE, HEADROOM, LARGEST, LEAST_MASK, SMALLEST, is_lost
from irt.fp16.witnesses import Witnesses, has_fine_bound, is_filter_bank
from irt.ir import BOOL, F16, Op, Value, is_float
from irt.ops import ErrorFlow
from irt.shapes import all_fixed

_LEAST_LOGARITHM = 1e-4
"""An operand that is known to be at least this needs no finer resolution than fp16's."""
_EXACT_INTEGERS = 2048
_LARGEST_BIAS = 4 * COARSE
_FEW_FEATURE_WEIGHTS = 1 << 16
_FRONT_END_PRODUCTS = 4
"""How many products in a row a spectrogram or the like may have."""


class Need(enum.Enum):
    """Why an op needs more than fp16, in words for the user."""

    REQUESTED = "the model asks for a higher precision"
    WIDENED = "the model widens it on purpose"
    ABSOLUTE = "it leads from large numbers to an angle or an integer, which fp16 would blur"
    LARGE = "it works on a constant, an integer or a sum that may pass 65,504"
    SMALL = "it works on a floor, an epsilon or a factor that fp16 would round away"
    RESOLUTION = "it leads to a floor, a logarithm or a spectrum, which tells apart values that fp16 would not"
    MASKED = "it meets a mask that may hold any numbers, and that could not be tamed"
    OFFSET = "it adds to scores a bias that grows with the key's position, beside which fp16 would blur them"
    GROWING = "it grows with a flexible length, and would overflow on long inputs"
    ACCUMULATED = "a loop accumulates it, or tests it"
    EDGE = "it stands beside the interface, and fp16 is not shown to be safe there"
    OVERFLOW = "runs show that it overflows, or nearly does"
    ERROR = "runs show that it spoils an output"
    KEPT = "`keep` lists it"


def needs(graph: Sequence[Op], ranges: Ranges) -> dict[Op, Need]:
    """The ops of `graph`, given in execution order, that can be seen to need more than fp16 without running it."""
    witnesses = Witnesses(graph, ranges)
    kinds = {
        Need.REQUESTED: filter(_asks_for_precision, graph),
        Need.WIDENED: _widened_on_purpose(graph),
        Need.ABSOLUTE: _leading_to_angles(graph, witnesses),
        Need.LARGE: (op for op in graph if any(size > LARGEST for size in _sizes_met(op, witnesses))),
        Need.SMALL: (op for op in graph if any(size < SMALLEST for size in _sizes_met(op, witnesses))),
        Need.RESOLUTION: _leading_to_floors(graph, ranges, witnesses),
        Need.MASKED: leading_from_free_masks(graph, ranges),
        Need.OFFSET: _leading_from_large_biases(graph, witnesses),
        Need.ACCUMULATED: (step for op in graph if op.name == "while_loop" for step in _accumulating(op)),
    }
    found: dict[Op, Need] = {}
    for need, members in kinds.items():
        found = dict.fromkeys(members, need) | found
    return found


def _asks_for_precision(op: Op) -> bool:
    """StableHLO's `precision_config` is a hint only where it is above the default."""
    return op.traits.contraction and "precision_config" in (op.hints or {})


def _sizes_met(op: Op, witnesses: Witnesses) -> list[float]:
    """A product is worth its width only for its weights, or for integers: other operands are left to runs."""
    if op.traits.weight or not op.traits.pure:
        return []
    if is_product(op) and not witnesses.weights_integers(op):
        return [witnesses[x].size for x in op.operands if x.is_weight] + _sizes_of_raw_features(op)
    return [each.size for each in (*witnesses.of_operands(op), *(witnesses[x] for x in op.results))]


def _sizes_of_raw_features(op: Op) -> list[float]:
    """How large the columns of an input are meant to be, by a first layer into whose weight their scales are folded."""
    if op.name != "linear" or op.operands[0].op is not None or op.result.dtype is F16:
        return []
    weight = op.operands[1].weight
    if not (weight and weight.known and is_float(op.result) and 0 < weight.size <= _FEW_FEATURE_WEIGHTS):
        return []
    columns = np.abs(weight.array()).max(0)
    return [HEADROOM / float(columns.min(initial=np.inf, where=columns > 0)) or 1]


def _widened_on_purpose(graph: Sequence[Op]) -> Iterator[Op]:
    """What follows a cast up from fp16, up to an op that is wide inside anyway or a product that is not cast back."""
    widened: set[Value] = set()
    for op in graph:
        operands = float_operands(op)
        if op.name == "cast":
            stays = is_float(op.result) and op.operands[0].dtype is F16
        elif is_product(op):
            stays = bool(operands) and widened.issuperset(operands) and all(x.name == "cast" for x in op.result.users)
        else:
            stays = is_light(op) and not op.traits.wide_inside and not widened.isdisjoint(operands)
        if stays:
            widened.update(op.results)
            yield op


def _leading_to_angles(graph: Sequence[Op], witnesses: Witnesses) -> Iterator[Op]:
    """The ops whose result depends on the absolute error of a large number, and those that compute that number."""

    def is_large(op: Op) -> bool:
        return is_light(op) and witnesses[op.result].size > COARSE

    def is_amplified(op: Op) -> bool:
        return is_large(op) or (is_light(op) and op.traits.elementwise and len(float_operands(op)) == 1)

    def operands_above(op: Op, limit: float) -> int:
        return sum(each.size > limit for each in witnesses.of_operands(op))

    for op in graph:
        if is_light(op) and operands_above(op, COARSE) and ops.error_flow(op) >= ErrorFlow.PERIODIC:
            chain = [op, *ops_behind(op.operands, is_large if op.result.dtype is BOOL else is_amplified)]
            # A test can go wrong only where two numbers meet that are too large to be exact.
            if op.result.dtype is not BOOL or any(operands_above(step, _EXACT_INTEGERS) > 1 for step in chain):
                yield from chain


def _leading_from_large_biases(graph: Sequence[Op], witnesses: Witnesses) -> Iterator[Op]:
    """Each softmax whose scores get a large bias for each key, as ALiBi's may be spelt, and the ops on its way.

    Runs miss this, since they seldom reach the greatest length. A bias that depends on the query too is taken to be
    small wherever a key counts.
    """

    def is_large_bias(x: Value) -> bool:
        is_large = _LARGEST_BIAS < witnesses[x].size < LEAST_MASK
        return is_large and not all_fixed(x.shape[-1:]) and x.shape.count(x.shape[-1]) == 1

    def carries(step: Op) -> bool:
        is_distance = step.name == "subtract" and all(map(is_large_bias, step.operands))
        passes_on = step.traits.linear or step.traits.selects or step.name in ("cast", "multiply")
        return passes_on and not is_distance and witnesses[step.results[0]].size > _LARGEST_BIAS

    biased: set[Value] = set()
    for op in graph:
        if op.results and (is_large_bias(op.results[0]) or (carries(op) and not biased.isdisjoint(op.operands))):
            biased.add(op.results[0])
        if scores := biased.intersection(masked_operands(op)):
            yield from (op, *ops_behind(scores, lambda step: step.results[0] in biased))


def _is_floor(op: Op) -> bool:
    compares = op.traits.comparison or op.name in ("add", "subtract")
    return has_fine_bound(op) or (compares and any(is_lost(x.scalar) for x in op.operands))


def _has_fine_epsilon(op: Op) -> bool:
    """An epsilon of 0 counts, since fp16 would need a larger one."""
    return op.traits.normalises and (not op.attrs["epsilon"] or is_lost(op.attrs["epsilon"]))


def _leading_to_floors(graph: Sequence[Op], ranges: Ranges, witnesses: Witnesses) -> Iterator[Op]:
    """Floors, logarithms, spectra and norms whose operand would have underflowed, and the ops where that would happen.

    A value may be arbitrarily small if it is a square, a probability or the like, or if it scales with the inputs.
    """
    scaling = _scaling_with_inputs(graph)

    def is_magnitude(op: Op) -> bool:
        return is_light(op) and not op.traits.normalises and ranges[op.result].low >= 0

    def leads_to_logarithm(op: Op) -> bool:
        has_constant = op.traits.elementwise and len(float_operands(op)) == 1 and len(op.operands) + len(op.attrs) > 1
        filters = is_product(op) and any(x in scaling or witnesses[x].is_statistic for x in float_operands(op))
        return op.result in scaling or filters or has_constant or is_magnitude(op)

    def magnifies_small_values(op: Op) -> bool:
        if op.name == "log":
            return bool(ranges[op.operands[0]].low < _LEAST_LOGARITHM)
        is_phase = op.name == "atan2" and scaling.issuperset(op.operands)
        return is_phase or (op.traits.contraction and op.result in scaling and is_filter_bank(op, ranges))

    for op in graph:
        if magnifies_small_values(op):
            yield from (op, *ops_behind(op.operands, leads_to_logarithm))
        elif op.traits.vocabulary and _is_floor(op) and any(ranges[x].low < SMALLEST for x in float_operands(op)):
            yield from (op, *ops_behind(op.operands, is_magnitude))
        elif _has_fine_epsilon(op) and op.operands[0] in scaling:
            yield op


def _scaling_with_inputs(graph: Sequence[Op]) -> set[Value]:
    """The values that shrink when the float inputs do, and that only a few products part from them."""
    inputs = {x: 1.0 for op in graph for x in op.operands if x.op is None and is_float(x)}
    found, products = degrees(graph, inputs), dict.fromkeys(inputs, 0)
    for op in graph:
        if op.results and found.get(op.result, 0) > 0:
            products[op.result] = max(products.get(x, 0) for x in op.operands) + is_product(op)
    return {x for x, count in products.items() if count <= _FRONT_END_PRODUCTS}


def _accumulating(loop: Op) -> Iterator[Op]:
    """The light ops that lead from what a loop carries to what it carries next, or to its condition."""
    for region in loop.regions:
        carried = set(filter(is_float, region.arguments))
        steps = [op for op in region.walk() if is_light(op) and not op.traits.normalises]
        for op in steps:
            if not carried.isdisjoint(op.operands):
                carried.update(op.results)
        needed = set(region.results)
        for op in reversed(steps):
            if not needed.isdisjoint(op.results) and not carried.isdisjoint(op.results):
                needed.update(op.operands)
                yield op
