"""Control flow and state, written in MIL."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil.build_writer import Writer, builds
from irt.errors import require
from irt.ir import BOOL, Block, Op, Value


def _with_blocks(name: str, op: Op, mil: Writer, **arguments: object) -> Op:
    blocks = [region.ending_in("mil.yield") for region in op.regions]
    return mil.op(name, [result.type for result in op.results], blocks, False, **arguments)


@builds(ops.while_loop)
def while_loop(op: Op, mil: Writer) -> Op:
    require(op.operands, "Core ML's while_loop needs a loop variable")
    return _with_blocks("while_loop", op, mil, loop_vars=op.operands)


def _inlined(branch: Block) -> list[Value]:
    """The results of a floating copy of `branch`."""
    require(all(op.name != "mil.write_state" for op in branch.walk()), "a state is written in one of many branches")
    mapping: dict[Value, Value] = {}
    for op in branch:
        op.clone(mapping)
    return [mapping.get(value, value) for value in branch.results]


def _bisected(position: Value, branches: Sequence[Block], first: int) -> list[Value]:
    """`branches`, numbered from `first`, as a tree of choices between two."""
    if len(branches) == 1:
        return _inlined(branches[0])
    middle = len(branches) // 2
    halves = [
        lambda: _bisected(position, branches[:middle], first),
        lambda: _bisected(position, branches[middle:], first + middle),
    ]
    return ops.case(ops.less(position, first + middle), branches=halves)


@builds(ops.case)
def case(op: Op, mil: Writer) -> Op | list[Value]:
    (selector,) = op.operands
    if selector.dtype is BOOL:
        return _with_blocks("cond", op, mil, pred=selector)
    if len(op.regions) != 2:
        return _bisected(ops.where(ops.less(selector, 0), len(op.regions), selector), op.regions, 0)
    flag = selector.producer("cast")
    if flag and flag.operands[0].dtype is BOOL:
        return ops.case(flag.operands[0], branches=op.regions[::-1])
    return ops.case(ops.equal(selector, 0), branches=op.regions)


@builds(ops.read_state)
def read_state(op: Op, mil: Writer) -> Op:
    return mil.op("read_state", [op.result.type], (), False, input=op.operands[0])


@builds(ops.write_state)
def write_state(op: Op, mil: Writer) -> Op:
    return mil.op("write_state", [], (), False, input=op.operands[0], data=op.operands[1])


@builds(ops.barrier)
def barrier(op: Op, mil: Writer) -> list[Value]:
    return op.operands
