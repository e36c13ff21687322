"""The vocabulary written in Core AI: the table of all builders."""

from __future__ import annotations

from contextlib import suppress

from irt import ops
from irt.analysis import Ranges
from irt.dialects.coreai import (  # noqa: F401 (each fills the table)
    build_elementwise,
    build_moves,
    build_neural,
    build_weights,
)
from irt.dialects.coreai.composites import COMPOSITES
from irt.dialects.coreai.emit import BUILDERS, PURE, builds, emit
from irt.dialects.respelling import RESPELLINGS, boolean_cases, without_elements
from irt.errors import Decline, InvalidOp, require
from irt.ir import BOOL, Op, Replacement, TensorType, Value


def _copy(x: Value) -> Value:
    return emit("or" if x.dtype is BOOL else "maximum", x.tensor, x, x)


@builds(ops.while_loop)
def while_loop(op: Op, ranges: Ranges) -> Op:
    """The condition hands the loop's variables on to the body."""
    before, after = op.regions[0].ending_in("coreai.condition"), op.regions[1].ending_in("coreai.yield")
    before.set_results([*before.results, *before.arguments])
    # The runtime assigns the variables one after another, so one that moves to another's place is copied first.
    moved = [x in after.arguments and x is not old for x, old in zip(after.results, after.arguments)]
    after.set_results([_copy(x) if is_moved else x for x, is_moved in zip(after.results, moved)])
    return Op("coreai.while", op.operands, [x.type for x in op.results], regions=[before, after], traits=PURE)


@builds(ops.case)
def case(op: Op, ranges: Ranges) -> Replacement:
    if op.operands[0].dtype is not BOOL:
        return boolean_cases(op)
    branches = [region.ending_in("coreai.yield") for region in op.regions]
    # The runtime cannot compile a choice between two values that both come from outside.
    is_inner = {x for branch in branches for inner in branch for x in inner.results}.__contains__
    pairs = zip(*(branch.results for branch in branches))
    branches[0].set_results([x if is_inner(x) or is_inner(y) else _copy(x) for x, y in pairs])
    return Op("coreai.if", op.operands, [x.type for x in op.results], regions=branches, traits=PURE)


def build(op: Op, ranges: Ranges) -> Replacement:
    if empty := [x for x in (*op.operands, *op.results) if isinstance(x.type, TensorType) and 0 in x.shape]:
        require(not any(x.dtype.is_complex for x in empty), "Core AI has no empty tensors of complex numbers")
        with suppress(Decline):
            return without_elements(op, "Core AI")
    if op.name in BUILDERS:
        return BUILDERS[op.name](op, ranges)
    require(op.name in RESPELLINGS, f"Core AI has no {op.name}")
    return RESPELLINGS[op.name](op)


def why_unsupported(op: Op) -> str | None:
    """Why `op` would be decomposed; None if Core AI has an op or a composite for it."""
    try:
        COMPOSITES[op.name](op) if op.name in COMPOSITES else build(op, Ranges())
    except (Decline, InvalidOp) as declined:
        return declined.cause
    return None
