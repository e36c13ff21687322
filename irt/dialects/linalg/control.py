"""scf's loops and branches. They are viewed only when the module leaves, as their scalars then become tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from irt import ops
from irt.dialects.dialect import Table, owner
from irt.dialects.linalg import arithmetic, emit
from irt.dialects.linalg.scalars import as_tensor
from irt.errors import require
from irt.ir import BOOL, I32, Block, Op, TensorType, Type, Value

EXPANSIONS = Table()
BUILDERS = Table()


def _as_declared(x: Value, type: Type) -> Value:
    """The tensor `x` as the value of `type` that it stands for, which may be a scalar."""
    return x if isinstance(type, TensorType) else Op("tensor.extract", [x], [type], traits=emit.PURE).result


def _held(x: Value) -> Value:
    """A tensor for `x`. A scalar's is viewed later, once the ops that give the scalar are."""
    if isinstance(x.type, TensorType):
        return x
    return Op("tensor.from_elements", [x], [TensorType((), arithmetic.element_type(x.type))]).result


def _copied(block: Block, arguments: Sequence[Value]) -> list[Value]:
    """What `block` returns, as tensors, computed by floating copies of its ops."""
    require(all(_survives(op) for op in block if op is not block.last), "it has an effect besides its results")
    mapping = {old: _as_declared(new, old.type) for old, new in zip(block.arguments, arguments)}
    for op in block:
        op.clone(mapping)
    return [_held(mapping.get(value, value)) for value in block.results]


def _survives(op: Op) -> bool:
    """Whether nothing is lost if `op` is copied only where its results are needed."""
    dialect = owner(op)
    return any(result.users for result in op.results) or bool(dialect and dialect.traits(op).pure)


def _results(op: Op, values: Sequence[Value]) -> list[Value]:
    return [_as_declared(value, result.type) for value, result in zip(values, op.results)]


def _loop(state: list[Value], declared: list[Value], **regions: Callable[..., list[Value]]) -> list[Value]:
    """A loop that carries the types of `declared`: a size that is `?` there may change from turn to turn."""
    types = [_held(x).type for x in declared]
    return ops.while_loop(*state, **{name: Block.trace(types, region) for name, region in regions.items()})


@EXPANSIONS("scf.if", "scf.index_switch")
def _branch(op: Op) -> list[Value]:
    require(op.results, "it has no results")
    selector, regions = _held(op.operands[0]), list(op.regions)
    if op.name == "scf.index_switch":
        position = ops.constant(-1, I32)
        for branch, case in enumerate(op.attrs["cases"]):
            position = ops.where(ops.equal(selector, case), branch, position)
        selector, regions = position, regions[1:] + regions[:1]
    return _results(op, ops.case(selector, branches=[functools.partial(_copied, region, []) for region in regions]))


@EXPANSIONS("scf.for")
def _for(op: Op) -> list[Value]:
    require(op.results and "unsignedCmp" not in op.attrs, "it has no results, or counts without a sign")
    start, stop, step = map(as_tensor, op.operands[:3])
    _, *results = _loop(
        [start, *map(_held, op.operands[3:])],
        [start, *op.results],
        condition=lambda counter, *_: [ops.less(counter, stop)],
        body=lambda counter, *carried: [counter + step, *_copied(op.regions[0], [counter, *carried])],
    )
    return _results(op, results)


@EXPANSIONS("scf.while")
def _while(op: Op) -> list[Value]:
    require(op.results, "it has no results")
    (before, after), state = op.regions, list(map(_held, op.operands))
    if before.results[1:] == before.arguments:
        results = _loop(
            state,
            op.results,
            condition=lambda *carried: _copied(before, carried)[:1],
            body=lambda *x: _copied(after, x),
        )
    else:  # The condition, and what it passes on, are computed ahead of each turn and carried.
        _, *results = _loop(
            _copied(before, state),
            before.results,
            condition=lambda goes_on, *_: [goes_on],
            body=lambda _, *carried: _copied(before, _copied(after, carried)),
        )
    return _results(op, results)


@BUILDERS(ops.while_loop)
def _while_loop(op: Op) -> Op:
    before, after = op.regions[0].ending_in("scf.condition"), op.regions[1].ending_in("scf.yield")
    assert before.last is not None
    before.last.operands = [emit.element(before.results[0]), *before.arguments]
    before.place([before.results[0].op], before=before.last)
    return Op("scf.while", op.operands, [result.type for result in op.results], {}, [before, after])


@BUILDERS(ops.case)
def _case(op: Op) -> Op:
    """A chain of `scf.if`: IREE cannot compile an `scf.index_switch` of tensors."""
    (selector,), types = op.operands, [result.type for result in op.results]
    *firsts, last = (region.ending_in("scf.yield") for region in op.regions)
    tests = [ops.equal(selector, case) if selector.dtype is I32 else selector for case in range(len(firsts))]
    chain = list(zip(map(emit.element, tests), firsts)) or [(emit.scalar(True, BOOL), last.clone({}))]
    for test, branch in reversed(chain[1:]):
        nested, last = Op("scf.if", [test], types, {}, [branch, last]), Block()
        last.insert(Op("scf.yield", last.insert(nested).results))
    return Op("scf.if", [chain[0][0]], types, {}, [chain[0][1], last])
