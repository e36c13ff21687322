"""The light work before a model's first product or norm and after its last.

It stands beside the casts of the interface, which run on the CPU anyway. So fp32 costs no hand-over there, and fp16 has
to be shown safe.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from irt import ops
from irt.analysis import Range, Ranges
from irt.fp16.graphs import float_operands, is_anchor, is_light
from irt.fp16.numbers import LARGEST
from irt.ir import F16, SMALL, Op, Value, is_float
from irt.ops import ErrorFlow
from irt.shapes import estimate

_HELD = Range(-LARGEST / 4, LARGEST / 4)
"""What a value in fp16 is taken to lie in, since runs check that it has room to spare."""


def unproved_edges(graph: Sequence[Op], ranges: Ranges, wide: Container[Op]) -> list[Op]:
    """The ops at the edges of `graph` for which fp16 is not shown to be safe, given those that are `wide` already."""
    holders = {op for op in graph if any(map(is_anchor, op.walk()))}
    after, before = _downstream(graph, holders), _upstream(graph, holders)
    edges = [op for op in graph if is_light(op) and not is_anchor(op) and not (op in after and op in before)]
    edges = [op for op in edges if any(is_float(x) and x.dtype is not F16 for x in (*op.operands, *op.results))]
    unproved: dict[Op, None] = {}
    raw: set[Value] = set()

    def is_held(x: Value) -> bool:
        is_narrow = x.op is not None and x.op.traits.pure and x.op not in wide and x.op not in unproved and x not in raw
        return x.dtype is F16 or is_narrow or ranges[x].within(-LARGEST, LARGEST)

    for op in edges:
        if all(map(is_held, float_operands(op))):
            is_safe = _stays_in_range(op, ranges)
        else:  # Copying an input commutes with rounding it, which a product after the copy would do anyway.
            is_safe = op in before and ops.error_flow(op) is ErrorFlow.COPIED
            raw.update(op.results)
        if not is_safe:
            unproved[op] = None
    for op in reversed(edges):
        serves_wide_op = any(user in wide or user in unproved for x in op.results if is_float(x) for user in x.users)
        if serves_wide_op and not any(x.is_weight and estimate(x.size) > SMALL for x in op.operands):
            unproved[op] = None
    return list(unproved)


def _downstream(graph: Sequence[Op], holders: set[Op]) -> set[Op]:
    """The ops that depend on one of `holders`, or that are inside one."""
    found = {step for op in holders for step in op.walk()}
    for op in graph:
        if any(x.op in found for x in op.operands):
            found.add(op)
    return found


def _upstream(graph: Sequence[Op], holders: set[Op]) -> set[Op]:
    """The ops whose floats one of `holders` depends on, or that are inside one."""
    found = {step for op in holders for step in op.walk()}
    for op in reversed(graph):
        if any(user in found for x in op.results for user in x.users):
            found.add(op)
    return found


def _stays_in_range(op: Op, ranges: Ranges) -> bool:
    """Whether `op` neither overflows nor decides anything, on operands that fp16 holds."""
    if not any(map(is_float, op.operands)):
        return ranges[op.result].fits(F16)
    flow = ops.error_flow(op)
    if flow is ErrorFlow.COPIED or flow >= ErrorFlow.PERIODIC:
        return flow is ErrorFlow.COPIED
    stand_ins = {x: Value(x.type) for x in float_operands(op)}
    known = {new: ranges[x] if ranges[x].within(-LARGEST, LARGEST) else _HELD for x, new in stand_ins.items()}
    return Ranges(known)[op.clone(stand_ins).result].within(-LARGEST, LARGEST)
