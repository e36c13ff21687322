"""Chains of reshapes, transposes and float casts, which fusions look through."""

from collections.abc import Sequence
from typing import NamedTuple

from irt import Op, Value, is_float_cast, ops, require
from irt.ir import Shape, floating_ops

from .sink_reshapes import beside_source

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


def before(move: Op, term: Value) -> Value:
    """A term that broadcast against the result of `move`, made to broadcast against its operand."""
    if move.name == "transpose":
        return ops.transpose(ops.to_rank(term, move.result.rank), ops.inverse(move.attrs["perm"]))
    if move.name == "reshape":
        require(move.result.tensor.is_static, "it follows a reshape of dynamic size")
        return beside_source(move, term)
    return term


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
