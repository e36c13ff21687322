"""Questions about the float values of a graph that the analyses share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

from irt import ops
from irt.analysis import Range, Ranges, degree
from irt.fp16.numbers import COARSE
from irt.ir import Op, Value, is_float
from irt.ops import AxisKind, ErrorFlow
from irt.rewrite.driver import Context
from irt.shapes import Dim, at_most, estimate

_MAX_COORDINATES = 4
_LARGE_WEIGHT = 1 << 16


def float_operands(op: Op) -> list[Value]:
    """The float operands of `op` that are computed, and so no weights."""
    return [x for x in op.operands if is_float(x) and not x.is_weight]


def is_product(op: Op) -> bool:
    """Whether `op` is a sum of products. A transform of a few coordinates, to pixels or to angles, is not."""
    if op.name in ("linear", "matmul") and at_most(ops.terms_summed(op), _MAX_COORDINATES):
        return not (any(map(_is_in_pixels, op.operands)) or _leads_to_an_angle(op.result))
    return op.traits.contraction


def _is_in_pixels(x: Value) -> bool:
    """Whether `x` is a small matrix of large numbers, as a camera's is."""
    weight = x.weight if is_float(x) else None
    return bool(weight and weight.known and 0 < weight.size <= _MAX_COORDINATES**2 and weight.magnitude > COARSE)


def _leads_to_an_angle(x: Value, steps: int = 4) -> bool:
    light = [user for user in x.users if user.traits.elementwise or user.traits.movement] if steps else []
    is_angle = any(user.traits.elementwise and ops.error_flow(user) is ErrorFlow.PERIODIC for user in light)
    return is_angle or any(_leads_to_an_angle(user.result, steps - 1) for user in light)


def terms_summed(op: Op) -> Dim:
    """How many numbers add up to each element of the result of `op`. A mean or the like counts as one."""
    if not (op.traits.vocabulary and op.traits.pure):
        return 1
    if op.traits.contraction:
        return ops.terms_summed(op)
    if op.traits.elementwise or op.traits.wide_inside or ops.error_flow(op) is not ErrorFlow.SUMMED:
        return 1
    axes = ops.signature(op).axes(AxisKind.REDUCED, AxisKind.SCANNED)
    return math.prod(op.operands[0].shape[axis] for axis in axes)


def is_steep(op: Op) -> bool:
    """Whether `op` makes much of an operand near 0 or of a large one, as a quotient, a logarithm or `exp` does."""
    if not (is_light(op) and op.traits.elementwise and (operands := float_operands(op))):
        return False
    if ops.DEFINITIONS[op.name].kernel is None:  # Activations are made to be tame.
        return False
    is_amplifying = ops.error_flow(op) is ErrorFlow.AMPLIFIED and not Ranges({})[_on_any_operands(op)].is_bounded
    return is_amplifying or divides_by(op, operands[-1])


def _on_any_operands(op: Op) -> Value:
    return op.clone({x: Value(x.type) for x in op.operands}).result


def divides_by(op: Op, x: Value) -> bool:
    """Whether the result of `op` is proportional to a negative power of its operand `x`."""
    return degree(op, {x: 1}) < 0


def is_light(op: Op) -> bool:
    return op.traits.vocabulary and op.traits.pure and not op.traits.weight and not is_product(op)


def is_layer(op: Op) -> bool:
    """Whether `op` computes floats in a way that only its dialect has."""
    return op.traits.any_float and not op.traits.weight


def is_anchor(op: Op) -> bool:
    """Whether `op` is work that fp16 is made for: a product, a norm or a layer."""
    return (is_product(op) or op.traits.normalises or is_layer(op)) and any(map(is_float, op.operands))


def ops_behind(values: Iterable[Value], passes: Callable[[Op], object]) -> Iterator[Op]:
    """The ops that lead to the floats among `values`, as far back as each `passes`."""
    pending, seen = [x for x in values if is_float(x)], set[Op]()
    while pending:
        if (op := pending.pop().op) and op not in seen and not op.traits.weight and passes(op):
            seen.add(op)
            pending += float_operands(op)
            yield op


def quick_ranges(context: Context) -> Ranges:
    """For `context.analysis`: ranges that start anew after each large weight, since reading all takes long."""
    return skipping_large_weights(context.module.ops(), context.ranges)


def skipping_large_weights(graph: Iterable[Op], ranges: Ranges) -> Ranges:
    products = (op for op in graph if op.traits.contraction)
    large = (op for op in products if any(x.is_weight and estimate(x.size) > _LARGE_WEIGHT for x in op.operands))
    return ranges.assuming({op.result: Range(-math.inf, math.inf) for op in large})
