"""An op's cost, and how it passes on errors: as its definition states them, or else as its decomposition shows."""

from __future__ import annotations

from collections.abc import Callable

from irt.ir import DEFINITIONS, Op, is_float
from irt.ops.definition import ErrorFlow
from irt.shapes import estimate


def _steps(op: Op) -> list[Op]:
    steps = DEFINITIONS[op.name].traced(op).block.walk()
    return [step for step in steps if step.traits.pure]


def error_flow(op: Op) -> ErrorFlow:
    """How `op` passes on a small error in its float operands. Of an op outside the vocabulary, the worst is assumed."""
    if not (op.traits.vocabulary and op.traits.pure):
        return ErrorFlow.DISCRETE
    if not any(x.dtype.kind in ("float", "complex") for x in op.operands):
        return ErrorFlow.COPIED
    definition = DEFINITIONS[op.name]
    if definition.kernel is None and (definition.error_flow is None or len(op.results) > 1):
        return max(map(error_flow, _steps(op)), default=ErrorFlow.COPIED)
    if (stated := definition.error_flow) is None:
        return ErrorFlow.DISCRETE
    return ErrorFlow(stated(op) if callable(stated) else stated)


def flops(op: Op) -> int:
    """The float operations of a vocabulary op: 2 for a multiply-add, and 1 for each element of other arithmetic.

    A symbolic size counts as its `estimate`.
    """
    has_floats = any(map(is_float, (*op.operands, *op.results)))
    return _count(op, flops) if has_floats and not (op.traits.movement or op.traits.weight) else 0


def operations(op: Op) -> int:
    """What it takes to compute `op`: like `flops`, but elements of every type count, and so does moving them."""
    return _count(op, operations)


def _count(op: Op, of_step: Callable[[Op], int]) -> int:
    if not (op.traits.vocabulary and op.traits.pure):
        return 0
    definition = DEFINITIONS[op.name]
    if definition.flops:
        return estimate(definition.flops(op))
    if definition.kernel is None:
        return sum(map(of_step, _steps(op)))
    return max(estimate(x.size) for x in (*op.operands, *op.results))
