"""Writing control flow."""

from __future__ import annotations

from irt import ops
from irt.dialects.stablehlo.spelling import BUILDERS, RETURN
from irt.ir import BOOL, Op


def _renamed(op: Op, name: str) -> Op:
    regions = [region.ending_in(RETURN) for region in op.regions]
    return Op(f"stablehlo.{name}", op.operands, [result.type for result in op.results], regions=regions)


@BUILDERS(ops.while_loop)
def _while(op: Op) -> Op:
    return _renamed(op, "while")


@BUILDERS(ops.case)
def _case(op: Op) -> Op:
    return _renamed(op, "if" if op.operands[0].dtype is BOOL else "case")


@BUILDERS(ops.barrier)
def _barrier(op: Op) -> Op:
    return _renamed(op, "optimization_barrier")
