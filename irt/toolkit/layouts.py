"""Giving regions of ops the order of axes in which the fewest elements are transposed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from irt import ops
from irt.analysis import layout
from irt.errors import Decline
from irt.ir import Op, Value
from irt.rewrite.driver import Context
from irt.rewrite.rules import rule
from irt.shapes import Ints, inverse_permutation, is_swap, long_axes, moves_elements
from irt.toolkit.repeats import merge_repeats

InLayout: TypeAlias = Callable[[Op, Ints], list[Value]]
"""Gives the results of an op transposed by a permutation, as `ops.transposed` does."""

_MAX_ROUNDS = 8
"""Each round merges neighbouring regions, so real models settle in two or three."""


@rule(on=ops.transpose)
def transpose_of_unit_axes(op: Op) -> Value | None:
    """Make a reshape of a transpose that keeps the longer axes in order."""
    (x,) = op.operands
    return None if moves_elements(x.shape, op.attrs["perm"]) else ops.reshape(x, op.result.shape)


@rule(on=ops.transpose)
def into_matmul(op: Op) -> Value | None:
    """The transpose of a product is the product of the transposes, which are only flags."""
    (x,) = op.operands
    if not (x.op and x.only_user and layout.is_swappable(x) and is_swap(op.attrs["perm"])):
        return None
    a, b = x.op.operands
    return ops.matmul(b, a, not x.op.attrs["transpose_b"], not x.op.attrs["transpose_a"])


@rule(on=ops.transpose)
def into_formula(op: Op) -> Value | None:
    """Folding cannot take a transpose of a symbolic shape away, so it rises to the constants, where folding can."""
    (x,), perm = op.operands, op.attrs["perm"]
    if not (x.op and x.only_user and moves_elements(x.shape, perm) and layout.is_size_formula(x)):
        return None
    if not layout.only_moves_ones(x.op):
        return ops.transposed(x.op, perm)[0]
    long = long_axes(x.shape)
    source = x.op.operands[0]
    own = long_axes(source.shape)
    order = iter([own[long.index(axis)] for axis in perm if axis in long])
    moved = ops.transpose(source, [next(order) if axis in own else axis for axis in range(source.rank)])
    return ops.reshape(moved, op.result.shape)


def choose_layouts(
    context: Context,
    permutable: Callable[[Op], bool] = layout.is_permutable,
    in_layout: InLayout = ops.transposed,
) -> None:
    """Give each region of `permutable` ops the layout that saves most, until none saves anything."""
    if not any(op.name == "transpose" for op in context.module.ops()):
        return

    def keeps_size(op: Op) -> bool:
        return permutable(op) and not op.traits.movement

    for _ in range(_MAX_ROUNDS):
        merge_repeats(context, lambda op: op.traits.rearranges)
        context.apply(into_matmul, into_formula)
        # A region that does not gain as a whole may gain without what is concatenated to it, such as a cache.
        if not (_one_round(context, permutable, in_layout) or _one_round(context, keeps_size, in_layout)):
            return


def _one_round(context: Context, permutable: Callable[[Op], bool], in_layout: InLayout) -> bool:
    changed = False
    for region in layout.regions(context.module.ops(), permutable):
        if all(op.block for op in region.members):
            saving, perm = max(((region.saving(perm), perm) for perm in region.candidates()), default=(0, ()))
            if saving > 0:
                changed |= _permute(context, region, perm, in_layout)
    return changed


def _permute(context: Context, region: layout.Region, perm: Ints, in_layout: InLayout) -> bool:
    for op in region.members:
        try:
            in_layout(op, perm)
        except Decline as declined:
            context.remark(op, declined.cause)
            return False
    done = [
        context.replace(op, ops.transpose(in_layout(op, perm)[0], inverse_permutation(perm)), "layout")
        for op in region.members
    ]
    context.settle()
    return None not in done
