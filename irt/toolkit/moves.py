"""Chains of reshapes, transposes and float casts, which fusions look through. They are called *moves*."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from irt import ops
from irt.errors import Decline, require
from irt.ir import Op, Value, floating_ops
from irt.rewrite.pattern import is_float_cast
from irt.shapes import Dim, Shape, exact_quotient, inverse_permutation, long_axes, reshape_groups, without_ones
from irt.toolkit.strides import Run, number_elements, numbering_after, runs_by_axis

_MAX_MOVES = 12


def is_move(op: Op) -> bool:
    """Whether `op` is a reshape, a transpose or a cast between floats."""
    return op.traits.rearranges or is_float_cast(op)


def source_of(x: Value, *others: str, casts: bool = True) -> tuple[Value, list[Op]]:
    """What `x` is made of by moves and by the ops named in `others`; and those ops, the last first."""
    moves: list[Op] = []
    while (op := x.op) and len(moves) < _MAX_MOVES:
        if not (x.producer(*others) or (is_move(op) and (casts or op.name != "cast"))):
            break
        moves.append(op)
        x = op.operands[0]
    return x, moves


def replay(moves: Sequence[Op], x: Value) -> Value:
    """What the chain `moves` makes of `x`."""
    for move in reversed(moves):
        x = ops.rebuild(move, x)
    return x


def align_across_reshape(x: Value, old: Shape, new: Shape, repeat: bool = False) -> Value:
    """`x`, whose leading axes broadcast against the shape `old`, made to do so against `new`.

    Where axes merge and it varies along only some of them, it has to grow, which only `repeat` allows.
    """
    before, after = list(x.shape), list[Dim]([1] * len(new))
    for old_axes, new_axes in reshape_groups(old, new):
        if any(x.shape[axis] != 1 for axis in old_axes):
            before[old_axes.start : old_axes.stop] = old[old_axes.start : old_axes.stop]
            after[new_axes.start : new_axes.stop] = new[new_axes.start : new_axes.stop]
    require(repeat or tuple(before) == x.shape, f"the reshape from {old} to {new} mixes axes that must stay apart")
    return ops.reshape(ops.broadcast_to(x, before), (*after, *x.shape[len(old) :]))


def _align(x: Value, move: Op, back: bool, repeat: bool) -> Value:
    old, new = (move.result.shape, move.operands[0].shape) if back else (move.operands[0].shape, move.result.shape)
    if move.name == "cast":
        return x
    x = ops.to_rank(x, len(old))
    if move.name == "reshape":
        return align_across_reshape(x, old, new, repeat)
    perm = inverse_permutation(move.attrs["perm"]) if back else move.attrs["perm"]
    return ops.transpose(x, (*perm, *range(len(perm), x.rank)))


def align_with_result(moves: Sequence[Op], x: Value, repeat: bool = False) -> Value:
    """`x`, whose leading axes broadcast against the source of `moves`, made to do so against their result."""
    for move in reversed(moves):
        x = _align(x, move, back=False, repeat=repeat)
    return x


def align_with_source(moves: Sequence[Op], x: Value) -> Value:
    """`x`, whose leading axes broadcast against the result of `moves`, made to do so against their source."""
    for move in moves:
        x = _align(x, move, back=True, repeat=False)
    return x


def _lies_within(part: Run, whole: Run) -> bool:
    starts_within = exact_quotient(part.stride, whole.stride) is not None
    return starts_within and exact_quotient(whole.stride * whole.size, part.stride * part.size) is not None


def _in_order(source: Value, runs: Sequence[Run], ones_as_in: Shape) -> Value:
    """`source` with an axis for each of `runs`, and axes of size 1 where `ones_as_in` has them."""
    # An outer run's stride is a multiple of that of each run inside it.
    stored = sorted(runs, key=lambda run: sum(exact_quotient(other.stride, run.stride) is not None for other in runs))
    shape: list[Dim] = [*ones_as_in] if len(without_ones(ones_as_in)) == len(runs) else [0] * len(runs)
    perm, slots = [*range(len(shape))], long_axes(shape)
    for slot, old, new in zip(slots, stored, runs):
        shape[slot], perm[slot] = old.size, slots[stored.index(new)]
    return ops.transpose(ops.reshape(source, shape), perm)


def merge_moves(x: Value) -> Value:
    """`x`, with the reshapes and transposes that end in it brought down to at most one transpose between reshapes."""
    source, moves = source_of(x, casts=False)
    if x.size in (0, 1):
        return x
    stored = number_elements(source.shape)
    try:
        order = numbering_after(moves, stored)
    except Decline:
        return x
    if len(order) == 1:
        return ops.reshape(source, x.shape)
    # Transposing the axes of the source, or those of the result, saves a reshape.
    options = []
    axes = [run for runs in runs_by_axis(stored, source.shape) for run in runs]
    if len(runs := [axis for whole in order for axis in axes if _lies_within(axis, whole)]) == len(axes):
        options.append(_in_order(source, runs, source.shape))
    with suppress(Decline):
        options.append(_in_order(source, [run for runs in runs_by_axis(order, x.shape) for run in runs], x.shape))
    options.append(_in_order(source, order, ()))
    return min((ops.reshape(each, x.shape) for each in options), key=lambda each: len(floating_ops([each.op])))
