"""MIL's control flow and states."""

from __future__ import annotations

from irt import ops
from irt.dialects.mil.view_binding import Site, views
from irt.errors import require
from irt.ir import BOOL, Op, StateType, Value


def _truth(x: Value) -> Value:
    return ops.cast(ops.reshape(x, ()), BOOL)


@views("cond")
def cond(site: Site, pred: Value) -> Op:
    require(len(site.op.regions) == 2 and site.op.results, "it needs two blocks and a result")
    results = ops.case(_truth(pred), branches=site.op.regions)
    for new, old in zip(results, site.op.results):
        new.type = old.type  # The branches may differ in their sizes.
    assert results[0].op is not None
    return results[0].op


@views("while_loop")
def while_loop(site: Site, loop_vars: list[Value]) -> list[Value]:
    require(len(site.op.regions) == 2, "it needs two blocks")
    condition, body = site.op.regions[0].clone({}), site.op.regions[1]
    assert condition.last is not None
    require(len(condition.results) == 1, "its condition must be one value")
    truth = _truth(condition.results[0])
    condition.place([truth.op], before=condition.last)
    condition.last.operands = [truth]
    return ops.while_loop(*loop_vars, condition=condition, body=body)


def _state(value: Value) -> Value:
    require(isinstance(value.type, StateType), f"{value.type} is not a state")
    return value


@views("read_state")
def read_state(input: Value) -> Value:
    return ops.read_state(_state(input))


@views("write_state")
def write_state(input: Value, data: Value) -> Op:
    return ops.write_state(_state(input), data)


@views("coreml_update_state")
def update_state(state: Value, value: Value) -> list[Op | Value]:
    return [write_state(state, value), ops.read_state(state)]
