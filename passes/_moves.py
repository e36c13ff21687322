"""Chains of reshapes, transposes and float casts, which fusions look through."""

from collections.abc import Sequence
from typing import NamedTuple

from irt import Op, Value, is_float_cast, ops, require
from irt.ir import DYNAMIC, Shape, floating_ops

_MAX_MOVES = 12


def source_of(x: Value, *others: str, casts: bool = True) -> tuple[Value, list[Op]]:
    """What `x` is made of by reshapes, transposes, float casts and ops named in `others`; and those, the last first."""
    moves: list[Op] = []
    while (op := x.op) and len(moves) < _MAX_MOVES:
        if not (op.name in ("reshape", "transpose", *others) or (casts and is_float_cast(op))):
            break
        moves.append(op)
        x = op.operands[0]
    return x, moves


def replayed(moves: Sequence[Op], x: Value) -> Value:
    """What the chain `moves` makes of `x`."""
    for move in reversed(moves):
        x = ops.rebuild(move, x)
    return x


def regrouped(x: Value, old: Shape, new: Shape, repeat: bool = False) -> Value:
    """`x`, whose leading axes broadcast against the shape `old`, made to do so against `new`.

    Where axes merge and it varies along only some of them, it has to grow, which only `repeat` allows.
    """
    before, after = list(x.shape), [1] * len(new)
    for old_axes, new_axes in ops.reshape_groups(old, new):
        if any(x.shape[axis] != 1 for axis in old_axes):
            before[old_axes.start : old_axes.stop] = old[old_axes.start : old_axes.stop]
            after[new_axes.start : new_axes.stop] = new[new_axes.start : new_axes.stop]
    require(repeat or tuple(before) == x.shape, f"the reshape from {old} to {new} mixes axes that must stay apart")
    return ops.reshape(ops.broadcast_to(x, before), (*after, *x.shape[len(old) :]))


def moved(x: Value, move: Op, back: bool = False) -> Value:
    """`x`, whose leading axes broadcast against the operand of `move`, made to fit its result; or `back` again."""
    old, new = (move.operands[0].shape, move.result.shape)[:: -1 if back else 1]
    if move.name == "cast":
        return x
    x = ops.to_rank(x, len(old))
    if move.name == "reshape":
        require(DYNAMIC not in old + new, "a reshape of dynamic size is in the way")
        return regrouped(x, old, new)
    perm = ops.inverse(move.attrs["perm"]) if back else move.attrs["perm"]
    return ops.transpose(x, (*perm, *range(len(perm), x.rank)))


def moved_back(moves: Sequence[Op], x: Value) -> Value:
    """`x`, which fits the end of the chain `moves`, made to fit its source."""
    for move in moves:
        x = moved(x, move, back=True)
    return x


class _Run(NamedTuple):
    """Elements of the source at equal distances. A list of runs, outermost first, is an order of all its elements."""

    stride: int
    size: int


def _by_axis(order: list[_Run], shape: Shape) -> list[list[_Run]] | None:
    """The runs that make up each axis of `shape`; None if an axis ends within a run and does not divide it."""
    pending, axes = order[::-1], []
    for wanted in shape:
        runs = []
        while wanted > 1:
            stride, size = pending.pop()
            taken = min(size, wanted)
            if max(size, wanted) % taken:
                return None
            runs.append(_Run(stride * size // taken, taken))
            pending += [_Run(stride, size // taken)] if taken < size else []
            wanted //= taken
        axes.append(runs)
    return axes


def _joined(runs: list[_Run]) -> list[_Run]:
    order: list[_Run] = []
    for run in runs:
        adjoins = order and order[-1].stride == run.stride * run.size
        order.append(_Run(run.stride, run.size * order.pop().size) if adjoins else run)
    return order


def _in_order(source: Value, runs: list[_Run], ones_as_in: Shape) -> Value:
    """`source` with an axis for each of `runs`, and axes of size 1 where `ones_as_in` has them."""
    stored = sorted(runs, reverse=True)
    shape = [*ones_as_in] if len(ops.without_ones(ones_as_in)) == len(runs) else [0] * len(runs)
    perm, slots = [*range(len(shape))], [axis for axis, size in enumerate(shape) if size != 1]
    for slot, old, new in zip(slots, stored, runs):
        shape[slot], perm[slot] = old.size, slots[stored.index(new)]
    return ops.transpose(ops.reshape(source, shape), perm)


def shortest(x: Value) -> Value:
    """`x`, with the reshapes and transposes that end in it brought down to at most one transpose between reshapes."""
    source, moves = source_of(x, casts=False)
    if x.size <= 1 or not source.tensor.is_static:
        return x
    order = [_Run(1, x.size)]
    for move in reversed(moves):
        if move.name == "transpose":
            if (axes := _by_axis(order, move.operands[0].shape)) is None:
                return x
            order = _joined([run for axis in move.attrs["perm"] for run in axes[axis]])
    if len(order) == 1:
        return ops.reshape(source, x.shape)
    # Transposing the axes of the result, or those of the source, saves a reshape.
    options = [_in_order(source, order, ())]
    if axes := _by_axis(order, x.shape):
        options.append(_in_order(source, [run for runs in axes for run in runs], x.shape))
    own = [run for runs in _by_axis([_Run(1, x.size)], source.shape) or () for run in runs]
    if {run.stride for run in order} <= {run.stride for run in own}:
        runs = [run for whole in order for run in own if whole.stride <= run.stride < whole.stride * whole.size]
        options.append(_in_order(source, runs, source.shape))
    return min((ops.reshape(each, x.shape) for each in options[::-1]), key=lambda each: len(floating_ops([each.op])))
