import itertools
import math
from collections.abc import Callable, Hashable, Sequence

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import I32, sizes_in
from irt.ops import AxisKind
from irt.shapes import Dim, Shape, long_axes, padded_to, permuted, with_size
from irt.toolkit import fold_moves


def _runs(shape: Shape, kind: Callable[[int], Hashable]) -> list[list[int]]:
    """The runs of axes of one `kind`, without the axes of size 1."""
    axes = long_axes(shape)
    return [list(run) for _, run in itertools.groupby(axes, kind)]


def _sizes(shape: Shape, runs: Sequence[Sequence[int]]) -> list[Dim]:
    return [math.prod(permuted(shape, run)) for run in runs]


def _rank(values: Sequence[Value]) -> int:
    return max((len(sizes_in(x.type)) for x in values), default=0)


def _merged(op: Op, max_rank: int) -> list[Value]:
    """`op` with each run of axes that it treats alike merged into one, as its signature tells."""
    own, (anchor, labels) = ops.signature(op), ops.anchor_of(op)
    tensors = [dict(zip(each, x.shape)) for each, x in zip(own.operands + own.results, (*op.operands, *op.results))]

    def stands_alone(axis: int) -> bool:
        is_joint = own.kind(labels[axis]) is AxisKind.KEPT or ("axes" in op.attrs and not op.traits.movement)
        return not is_joint or (op.traits.contraction and axis >= anchor.rank - 2)

    def is_idle(axis: int) -> bool:
        return all(sizes.get(labels[axis], 1) == 1 for sizes in tensors) and not stands_alone(axis)

    def treatment(axis: int) -> Hashable:
        broadcasts = [sizes.get(labels[axis], 1) == 1 for sizes in tensors]
        return axis if stands_alone(axis) else (own.kind(labels[axis]), *broadcasts)

    shape: list[Dim] = []
    runs: list[tuple[range, range]] = []
    for _, axes in itertools.groupby(itertools.filterfalse(is_idle, range(anchor.rank)), treatment):
        run, start = list(axes), runs[-1][0].stop if runs else 0
        runs += [(range(idle, idle + 1), range(0)) for idle in range(start, run[0])]
        runs.append((range(run[0], run[-1] + 1), range(len(shape), len(shape) + 1)))
        shape.append(math.prod(permuted(anchor.shape, run)))
    runs += [(range(idle, idle + 1), range(0)) for idle in range(runs[-1][0].stop if runs else 0, anchor.rank)]
    require(len(shape) <= max_rank, "too few of its axes merge")
    return ops.regrouped(op, tuple(shape), runs)


def _axis_by_axis(op: Op, max_rank: int) -> Value:
    """For an op that treats each axis by itself, as a slice or a sum does."""
    definition, x = ops.DEFINITIONS[op.name], op.operands[0]
    starts = definition.starts(op)
    for axis in definition.worked_axes(op):
        attrs: dict[str, object] = {"axes": axis} if "axes" in op.attrs else {}
        for name, mark in definition.per_axis_attributes.items():
            attrs[name] = with_size([mark.idle_for(size) for size in x.shape], axis, op.attrs[name][axis])
        others = with_size([ops.constant(0, I32)] * x.rank, axis, starts[axis]) if starts else op.operands[1:]
        step = ops.rebuild(op, x, *others, **attrs)
        if step is not x and (alike := step.producer(op.name)):
            step = _restored(_merged(alike, max_rank)[0], step)
        x = step
    return x


def _broadcast(x: Value, shape: Shape, max_rank: int) -> Value:
    """The elements of `x` broadcast to `shape`, in a tensor of a low rank."""
    own = padded_to(x.shape, len(shape))
    runs = _runs(shape, lambda axis: own[axis] == 1)
    sizes, wanted = _sizes(own, runs), _sizes(shape, runs)
    if len(runs) <= max_rank:
        return ops.broadcast_to(ops.reshape(x, sizes), wanted)
    for axis, size in enumerate(wanted):
        around = math.prod(wanted[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])
        x = ops.broadcast_to(ops.reshape(x, around), with_size(around, 1, size))
    return x


def _on_whole_operands(op: Op, max_rank: int) -> Value:
    """An elementwise op or a matmul whose operands take turns to broadcast, once each is at its full size."""
    tail = 0 if op.traits.elementwise else 2
    batch = op.result.shape[: op.result.rank - tail]
    pairs = [(x, x.shape[x.rank - tail :]) for x in op.operands]
    return ops.rebuild(op, *(ops.reshape(_broadcast(x, batch + rest, max_rank), (-1, *rest)) for x, rest in pairs))


def _transpose(op: Op, max_rank: int) -> Value:
    (x,), perm = op.operands, op.attrs["perm"]
    order = [axis for axis in perm if x.shape[axis] != 1]
    groups = _runs(x.shape, lambda axis: order.index(axis) - sorted(order).index(axis))
    wanted = sorted(range(len(groups)), key=lambda group: order.index(groups[group][0]))
    sizes, held = _sizes(x.shape, groups), list(range(len(groups)))
    # Groups are brought to the front until the rest can be put in order at once.
    done = 0
    while len(groups) - done + bool(done) > max_rank:
        at = held.index(wanted[done])
        parts = held[:done], held[done:at], held[at : at + 1], held[at + 1 :]
        x = ops.transpose(ops.reshape(x, _sizes(tuple(sizes), parts)), (0, 2, 1, 3))
        held.insert(done, held.pop(at))
        done += 1
    front = [held[:done]] if done else []
    x = ops.reshape(x, _sizes(tuple(sizes), front + [[group] for group in held[done:]]))
    return ops.transpose(x, [0] * len(front) + [held.index(group) - done + len(front) for group in wanted[done:]])


def _gather(op: Op, max_rank: int) -> Value:
    (x, indices), axis, batch_dims = op.operands, op.attrs["axis"], op.attrs["batch_dims"]
    batch = [math.prod(x.shape[:batch_dims])] if batch_dims else []
    x = ops.reshape(x, (*batch, math.prod(x.shape[batch_dims:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])))
    indices = ops.reshape(indices, (*batch, math.prod(indices.shape[batch_dims:])))
    return ops.rebuild(op, x, indices, axis=len(batch) + 1, batch_dims=len(batch))


def _indexed_nd(op: Op, max_rank: int) -> Value:
    (x, indices, *updates), axes = op.operands, ops.indexed_axes(op)
    batch = [math.prod(x.shape[: axes[0]])] if axes[0] else []
    count, rest = math.prod(indices.shape[axes[0] : -1]), math.prod(x.shape[axes[-1] + 1 :])
    require(len(batch) + len(axes) < max_rank, "it indexes too many axes")
    x = ops.reshape(x, (*batch, *x.shape[axes[0] : axes[-1] + 1], rest))
    indices = ops.reshape(indices, (*batch, count, len(axes)))
    if updates:
        return ops.rebuild(op, x, indices, ops.reshape(updates[0], (count, rest)))
    return ops.rebuild(op, x, indices, batch_dims=len(batch))


_IRREGULAR: dict[str, Callable[[Op, int], Value]] = {
    "broadcast_to": lambda op, max_rank: _broadcast(op.operands[0], op.result.shape, max_rank),
    "transpose": _transpose,
    "gather": _gather,
    "gather_nd": _indexed_nd,
    "scatter_nd": _indexed_nd,
}
"""The ops whose attributes say more about axes than their types tell."""


def _lowered(op: Op, max_rank: int) -> list[Value]:
    if op.name in _IRREGULAR:
        return [_IRREGULAR[op.name](op, max_rank)]
    if op.name == "barrier":
        return op.operands
    try:
        return _merged(op, max_rank)
    except Decline:
        definition = ops.DEFINITIONS[op.name]
        if op.traits.elementwise or op.name == "matmul":
            return [_on_whole_operands(op, max_rank)]
        if definition.kernel and len(definition.worked_axes(op)) > 1:
            return [_axis_by_axis(op, max_rank)]
        return ops.decompose(op)


def _restored(new: Value, old: Value) -> Value:
    """Without the folds of a reshape, which could bring the op back."""
    return new if new.type == old.type else ops.reshape.create([new], old.tensor, shape=old.shape)


@define_pass(Promise.REASSOCIATING)
def limit_rank(context: Context) -> None:
    """Compute each op whose rank is above the dialect's limit on merged axes, or else one axis at a time.

    Each becomes ops of a low rank between reshapes, which then merge with those of its neighbours.
    """
    max_rank = context.limits(context.module.main.op).max_rank
    if max_rank is None or all(_rank(op.operands) <= max_rank for op in context.module.ops()):
        return

    @rule(on=lambda op: op.traits.vocabulary and op.operands and not (op.regions or op.traits.weight))
    def merge_axes(op: Op) -> list[Value] | None:
        if _rank([*op.operands, *op.results]) <= max_rank:
            return None
        if op.name == "reshape":
            return [fold_moves(op.result)] if op.operands[0].weight else None
        return list(map(_restored, _lowered(op, max_rank), op.results))

    context.apply(merge_axes)
