"""MIL's control flow and states."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.dialects.mil.expand_lists import filled, is_blank
from irt.dialects.mil.view_binding import Site, views
from irt.dialects.viewing import view_block
from irt.errors import Decline, require
from irt.ir import BOOL, DYNAMIC, Block, Op, OpaqueType, StateType, TensorType, Type, Value, sizes_in
from irt.shapes.dims import variables_of


def _truth(x: Value) -> Value:
    return ops.cast(ops.reshape(x, ()), BOOL)


def _joined(a: Type, b: Type) -> Type:
    """What is known of a value that has either type."""
    if a == b:
        return a
    if not (
        isinstance(a, TensorType) and isinstance(b, TensorType) and (len(a.shape), a.dtype) == (len(b.shape), b.dtype)
    ):
        raise Decline(f"one of its values is both a {a} and a {b}")
    return TensorType(tuple([x if x == y else DYNAMIC for x, y in zip(a.shape, b.shape)]), a.dtype)


def _viewed(site: Site, region: Block, types: Sequence[Type] = ()) -> Block:
    """A copy of `region`, viewed with arguments of `types`. Viewing needs it in the graph for a moment."""
    site.keep_whole(any("list" in op.name for op in site.op.walk()))
    require(len(types) == len(region.arguments), "its blocks do not take its values")
    copy = region.ending_in("return")
    for argument, type in zip(copy.arguments, types):
        argument.type = type
    assert site.op.block is not None
    holder = site.op.block.insert(Op(site.op.name, regions=[copy]), before=site.op)
    try:
        view_block(copy, expand=site.leaving)
    finally:
        holder.erase()
    return copy.clone({})


@views("cond")
def cond(site: Site, pred: Value) -> list[Value]:
    require(len(site.op.regions) == 2 and site.op.results, "it needs two blocks and a result")
    first, second = (_viewed(site, region) for region in site.op.regions)
    for a, b in zip(first.results, second.results):
        _joined(a.type, b.type)
    return ops.case(_truth(pred), branches=[first, second])


@views("while_loop")
def while_loop(site: Site, loop_vars: list[Value]) -> list[Value]:
    """The loop carries the sizes of its initial values, as far as its body keeps them."""
    require(len(site.op.regions) == 2, "it needs two blocks")
    site.keep_whole(any(isinstance(value.type, OpaqueType) for value in loop_vars))
    types, settled = [value.type for value in loop_vars], None
    if any(map(is_blank, loop_vars)):  # What the body writes tells the size of a list's elements.
        outer = variables_of(size for x in site.op.inputs() if not is_blank(x) for size in sizes_in(x.type))
        for position, written in enumerate(_viewed(site, site.op.regions[1], types).results):
            if is_blank(loop_vars[position]):
                element = [size if variables_of([size]) <= outer else DYNAMIC for size in written.shape[1:]]
                loop_vars[position] = ls = filled(loop_vars[position], element)
                types[position] = _joined(ls.type, TensorType((ls.shape[0], *written.shape[1:]), ls.dtype))
    while types != settled:
        body = _viewed(site, site.op.regions[1], types)
        require(len(body.results) == len(types), "its body does not give a value for each that it takes")
        settled, types = types, [_joined(type, result.type) for type, result in zip(types, body.results)]
    condition = _viewed(site, site.op.regions[0], types)
    require(len(condition.results) == 1, "its condition must be one value")
    condition.set_results([_truth(condition.results[0])])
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
