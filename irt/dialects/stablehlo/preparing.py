"""The part of building that has to go from first op to last."""

from __future__ import annotations

from collections.abc import Callable

from irt import ops
from irt.dialects.dialect import Table
from irt.dialects.stablehlo.build_reduction import KEEPING_AXES
from irt.dialects.stablehlo.composites import Composites, is_composite
from irt.ir import Block, Module, Op, Replacement, replacement_parts, substitute


def prepare(module: Module, builders: Table) -> None:
    """Write fused ops and reductions, so that the reshapes that they end in can merge with those that follow."""
    composites = Composites(module)

    def early(op: Op) -> Replacement | None:
        if op.name in KEEPING_AXES:
            return builders[op.name](op)
        if op.name in ("reshape", "dynamic_reshape") and op.operands[0].producer(op.name):
            return ops.rebuild(op)
        if op.name in builders or ops.DEFINITIONS[op.name].decomposition is None:
            return None
        return composites.wrap(op) if is_composite(op) else ops.decompose(op)

    for function in module.functions:
        _sweep(function.body, early)
    for function in composites.added:  # It grows on the way: attention holds a softmax.
        _sweep(function.body, early)


def _sweep(block: Block, rewrite: Callable[[Op], Replacement | None]) -> None:
    op = block.first
    while op is not None:
        following = op.next
        if op.has_open_regions and not op.is_dead:
            for region in op.regions:
                _sweep(region, rewrite)
            if op.traits.vocabulary and (replacement := rewrite(op)) is not None:
                placed = substitute(op, *replacement_parts(replacement))
                following = next((new for new in placed if new.block), following)
        op = following
