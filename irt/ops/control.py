"""Control flow and state. A region is given as a `Block`, which is copied, or as a function to trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from irt.ir import BOOL, DYNAMIC, I32, Block, Op, StateType, TensorType, Type, Value
from irt.ops.definition import EFFECT, expect, primitive
from irt.ops.signatures import unrelated
from irt.shapes import symbolic

Region: TypeAlias = Block | Callable[..., Sequence[Value]]


def _block(region: Region, types: Sequence[Type]) -> Block:
    return region.ending_in("return") if isinstance(region, Block) else Block.trace(types, region)


@primitive(None, EFFECT, axes=unrelated)
def while_loop(*state: Value, condition: Region, body: Region) -> list[Value]:
    """`state` after `body` has replaced it for as long as `condition`, a boolean scalar, holds of it."""
    types = [value.type for value in state]
    regions = [_block(condition, types), _block(body, types)]
    expect([value.type for value in regions[0].results] == [TensorType((), BOOL)], "the condition must be one boolean")
    carried = [_common_type(*pair) for pair in zip(regions[1].arguments, state)]
    return Op("while_loop", state, carried, {}, regions, traits=EFFECT).results


def is_invariant(loop: Op, position: int) -> bool:
    """Whether what a `while_loop` carries at `position` is its operand in every turn."""
    first, (condition, body) = loop.operands[position], loop.regions
    carried = condition.arguments[position], body.arguments[position], loop.results[position]
    return body.results[position] in (first, body.arguments[position]) and all(x.type == first.type for x in carried)


def before_loops(x: Value) -> Value:
    """`x`, or the outer value that it stands for if loops carry it unchanged, as they do JAX's weights."""
    inner = next(iter(x.users), None) if x.op is None else None
    while inner and (block := inner.block) and (inner := block.owner):
        if inner.name == "while_loop" and x in block.arguments:
            position = block.arguments.index(x)
            return before_loops(inner.operands[position]) if is_invariant(inner, position) else x
    return x


@primitive(None, EFFECT, axes=unrelated)
def case(selector: Value, *, branches: Sequence[Region]) -> list[Value]:
    """The results of one of `branches`, which take no arguments.

    An int32 `selector` is a position, and out of range means the last. A boolean one means the first if it is true.
    """
    expect(selector.rank == 0 and selector.dtype in (BOOL, I32), "the selector must be a boolean or int32 scalar")
    regions = [_block(branch, []) for branch in branches]
    types = [_common_type(*values) for values in zip(*(region.results for region in regions))]
    return Op("case", [selector], types, {}, regions, traits=EFFECT).results


def _common_type(first: Value, *others: Value) -> Type:
    """The type of what may be any of these values. A size on which they differ gets a name of its own."""
    if not isinstance(first.type, TensorType):
        return first.type
    sizes = zip(first.shape, *(other.shape for other in others))
    shape = [each[0] if len(set(each)) == 1 and each[0] != DYNAMIC else symbolic() for each in sizes]
    return TensorType(tuple(shape), first.dtype)


@primitive(None, EFFECT, axes=unrelated)
def read_state(state: Value) -> Value:
    """What `state` holds now."""
    assert isinstance(state.type, StateType)
    return Op("read_state", [state], [state.type.tensor], traits=EFFECT).result


@primitive(None, EFFECT, axes=unrelated)
def write_state(state: Value, x: Value) -> Op:
    """Store `x` in `state`. With no result to stand for it, this gives the op itself."""
    return Op("write_state", [state, x], traits=EFFECT)


@primitive(None, EFFECT, axes=unrelated)
def barrier(*values: Value) -> list[Value]:
    """`values`, which a compiler must finish computing before it starts on their users."""
    return Op("barrier", values, [value.type for value in values], traits=EFFECT).results
