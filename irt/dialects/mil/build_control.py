"""Control flow and state, written in MIL."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil.build_writer import Writer, builds
from irt.dialects.respelling import boolean_cases
from irt.errors import require
from irt.ir import BOOL, Op, Value


def _with_blocks(name: str, op: Op, mil: Writer, **arguments: object) -> Op:
    blocks = [region.ending_in("mil.yield") for region in op.regions]
    return mil.effect(name, [result.type for result in op.results], blocks, **arguments)


@builds(ops.while_loop)
def while_loop(op: Op, mil: Writer) -> Op:
    require(op.operands, "Core ML's while_loop needs a loop variable")
    return _with_blocks("while_loop", op, mil, loop_vars=op.operands)


@builds(ops.case)
def case(op: Op, mil: Writer) -> Op | list[Value]:
    (selector,) = op.operands
    if selector.dtype is BOOL:
        return _with_blocks("cond", op, mil, pred=selector)
    return boolean_cases(op)


@builds(ops.read_state)
def read_state(op: Op, mil: Writer) -> Op:
    return mil.effect("read_state", [op.result.type], input=op.operands[0])


@builds(ops.write_state)
def write_state(op: Op, mil: Writer) -> Op:
    return mil.effect("write_state", [], input=op.operands[0], data=op.operands[1])
