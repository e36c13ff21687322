"""Questions about the float values of a graph that the analyses share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

from irt import ops
from irt.analysis import Range, Ranges
from irt.ir import Op, Value, is_float
from irt.rewrite.driver import Context
from irt.shapes import at_most, estimate

_MAX_COORDINATES = 4
_LARGE_WEIGHT = 1 << 16


def float_operands(op: Op) -> list[Value]:
    """The float operands of `op` that are computed, and so no weights."""
    return [x for x in op.operands if is_float(x) and not x.is_weight]


def is_product(op: Op) -> bool:
    """Whether `op` is a sum of products. A few coordinates times their frequencies, on their way to angles, are not."""
    if op.name in ("linear", "matmul") and at_most(ops.terms_summed(op), _MAX_COORDINATES):
        return not _leads_to_an_angle(op.result)
    return op.traits.contraction


def _leads_to_an_angle(x: Value, steps: int = 4) -> bool:
    light = [user for user in x.users if user.traits.elementwise or user.traits.movement] if steps else []
    is_angle = any(user.traits.elementwise and ops.error_flow(user) is ops.ErrorFlow.PERIODIC for user in light)
    return is_angle or any(_leads_to_an_angle(user.result, steps - 1) for user in light)


def is_light(op: Op) -> bool:
    return op.traits.vocabulary and op.traits.pure and not op.traits.weight and not is_product(op)


def is_layer(op: Op) -> bool:
    """Whether `op` computes floats in a way that only its dialect has."""
    return op.traits.any_float and not op.traits.weight


def is_anchor(op: Op) -> bool:
    """Whether `op` is work that fp16 is made for: a product, a norm or a layer."""
    return (is_product(op) or op.traits.normalises or is_layer(op)) and any(map(is_float, op.operands))


def is_switch(x: Value) -> bool:
    """Whether `x` is spelt as a mask of ones and zeros is: `cast(m)`, `1 - m` or `m - 1`."""
    while x.op and (x.op.traits.movement or (x.op.name == "cast" and is_float(x.op.operands[0]))):
        x = x.op.operands[0]
    shift = x.producer("add", "subtract")
    return bool(x.producer("cast") or (shift and {1, -1} & {y.scalar for y in shift.operands}))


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
