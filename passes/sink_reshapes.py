import math
from collections import defaultdict
from typing import Literal

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule
from irt.shapes import Dim, Shape, exact_quotient, reshape_groups, without_axes, without_ones


def _lets_through(op: Op) -> bool:
    """Whether a reshape may sink past `op`: it works element by element, along whole axes, or row by row."""
    if op.traits.elementwise:
        return True
    if not (op.traits.vocabulary and op.traits.pure and op.operands and len(op.results) == 1):
        return False
    if op.traits.contraction:
        return op.name in ("linear", "matmul")
    return ops.DEFINITIONS[op.name].names_axes and _mixes_whole_axes(ops.signature(op))


def _mixes_whole_axes(signature: ops.AxisSignature) -> bool:
    return signature.is_aligned and all(kind <= ops.AxisKind.SCANNED for kind in signature.kinds.values())


def _on_source(op: Op, reshape: Op) -> Value:
    """The result of `op`, but for a reshape, computed from the operand of `reshape`."""
    source = reshape.operands[0]
    if op.traits.contraction:
        by_rows = op.operands[1].rank == 2 and not op.attrs.get("transpose_a")
        keeps_rows = source.shape[-1:] == reshape.result.shape[-1:] and 2 <= source.rank <= max(reshape.result.rank, 3)
        require(by_rows and keeps_rows, "the reshape does not keep the rows")
        return ops.rebuild(op, source, *op.operands[1:])
    return ops.regrouped(op, source.shape)[0]


def _slice_after_reshape(cut: Op, shape: Shape) -> tuple[Shape, list[Dim], list[Dim]] | None:
    """For a slice that is reshaped to `shape`: a shape for its operand, and the bounds of the same slice of that."""
    x, sizes = cut.operands[0], cut.result.shape
    if 0 in sizes or any(step != 1 for step in cut.attrs["steps"]):
        return None
    whole, starts = list(shape), list[Dim]([0] * len(shape))
    for before, after in reshape_groups(sizes, shape):
        for axis in (axis for axis in before if sizes[axis] != x.shape[axis]):
            if not after or axis != before[0]:
                return None
            inner, block = math.prod(sizes[axis + 1 : before.stop]), math.prod(shape[after[0] + 1 : after.stop])
            length, start = (exact_quotient(n * inner, block) for n in (x.shape[axis], cut.attrs["starts"][axis]))
            if length is None or start is None:
                return None
            whole[after[0]], starts[after[0]] = length, start
    return tuple(whole), starts, [start + size for start, size in zip(starts, shape)]


def _new_inputs(sunk: Value) -> list[Value]:
    return [x for x in (sunk.op.operands if sunk.op else ()) if x.op and x.op.block is None]


def _reshapes_of(x: Value) -> list[Value]:
    return [user.result for user in x.users if user.name == "reshape"]


def _drops_reduced_axes(op: Op, reshaped: Value) -> bool:
    """Such a reshape costs nothing, since every dialect's reductions can drop their axes."""
    reduced = () if op.traits.contraction else ops.signature(op).axes(ops.AxisKind.REDUCED)
    return bool(reduced) and reshaped.shape == without_axes(op.result.shape, reduced)


def _reshapes_saved(op: Op, sunk: Value) -> tuple[int, bool]:
    """How many fewer reshapes there are afterwards, and whether an operand had to gain one."""
    inputs = sunk.op.operands if sunk.op else []
    freed = sum(1 for x in set(op.operands) if x.producer("reshape") and x.only_user and x not in inputs)
    gained = [x for x in _new_inputs(sunk) if x.op and x.op.name == "reshape" and not ops.is_known(x.op.operands[0])]
    below = _reshapes_of(op.result)
    absorbed = len(below) == len(op.result.users)
    cancelled = sum(x.shape == sunk.shape and not _drops_reduced_axes(op, x) for x in below)
    return freed - len(gained) - (not absorbed) + cancelled, any(x.size == op.result.size for x in gained)


def _require_profit(op: Op, reshape: Op, sunk: Value, goal: str, for_iree: bool) -> None:
    saved, swaps = _reshapes_saved(op, sunk)
    if for_iree:
        require(not any(map(_splits_kernel, _new_inputs(sunk))), "that would part an op from one that can fuse with it")
        if _widens(op) and saved <= 0:
            require(_meets_reshape(op), "a reshape after a widening cast would keep it out of its users' kernels")
        if goal == "sink" and _splits_kernel(reshape.result) and reshape.result.only_user and _joins(op, reshape):
            return
    require(saved >= swaps, "that would leave no fewer reshapes")
    if goal == "cancel" and not saved and sunk.rank >= op.result.rank:
        require(_meets_reshape(op), "no reshape below would cancel it, and the rank would not fall")


def _widens(op: Op) -> bool:
    return op.name == "cast" and op.result.dtype.bits > op.operands[0].dtype.bits


def _starts_kernel(x: Value) -> bool:
    """Whether `x` is computed for one user, which IREE could then put in the same kernel."""
    computed = x.op and not (x.op.traits.movement or x.is_weight or _widens(x.op) or x.op.name.startswith("hal."))
    return bool(computed and x.only_user)


def _splits_kernel(x: Value) -> bool:
    """Whether `x` expands what starts a kernel. Axes of size 1 split nothing: they go into indexing maps."""
    reshape = x.producer("reshape")
    source = reshape.operands[0] if reshape else x
    return _starts_kernel(source) and len(without_ones(source.shape)) < len(without_ones(x.shape))


def _joins(op: Op, reshape: Op) -> bool:
    """Whether `op` is better off in the kernel before `reshape` than in that of another operand."""
    rivals = [x for x in op.operands if x is not reshape.result and _starts_kernel(x)]
    return op.traits.elementwise and all(x.op and x.op.traits.elementwise for x in rivals)


def _meets_reshape(op: Op, reach: int = 24) -> bool:
    """Whether the reshape, sinking on from `op`, soon comes to another."""
    for _ in range(reach):
        if not (user := op.result.only_user) or len(user.results) != 1:
            return False
        if user.name == "reshape" or any(x is not op.result and x.producer("reshape") for x in user.operands):
            return True
        if not _lets_through(op := user):
            return False
    return False


def _merge_sliced(context: Context) -> None:
    """Reshape a tensor once where several slices of it are reshaped alike, as queries, keys and values are."""
    alike = defaultdict(list)
    for op in context.module.ops():
        cut = op.operands[0].producer("slice") if op.name == "reshape" else None
        if cut and cut.result.only_user and (moved := _slice_after_reshape(cut, op.result.shape)):
            alike[cut.operands[0], op.block, moved[0]].append((op, cut, *moved[1:]))
    for (_, _, shape), members in alike.items():
        if len(members) > 1:
            whole = ops.reshape(members[0][1].operands[0], shape)
            for op, _, starts, stops in members:
                context.replace(op, ops.slice(whole, starts, stops), "merge-sliced")


@define_pass(Promise.REASSOCIATING)
def sink_reshapes(context: Context, *, goal: Literal["sink", "cancel"] = "sink", for_iree: bool | None = None) -> None:
    """Move reshapes below elementwise ops, ops along whole axes and linear layers, merging those that meet.

    By default a reshape sinks as far as it can without their number growing, which leaves a producer next to the ops
    that can fuse with it. With `goal=cancel`, as suits Core ML, it moves only to meet another or to lower the rank.
    With `for-iree`, which is the default in linalg, an expansion also sinks to bring two ops into one of IREE's
    kernels, and stops before a widening cast.
    """
    shapes_kernels = context.module.dialect == "linalg" if for_iree is None else for_iree

    @rule(on=lambda op: op.traits.vocabulary and op.traits.pure)
    def sink(op: Op) -> Value | None:
        if not any(x.producer("reshape") for x in op.operands) or not _lets_through(op):
            return None
        if any(_reshapes_of(x) for x in _reshapes_of(op.result)):
            return None  # Until those two have merged, the count of reshapes saved would be wrong.
        whole = [x for x in op.operands if x.shape == op.result.shape] if op.traits.elementwise else op.operands[:1]
        declined = None
        for reshape in (x.op for x in whole if x.op and x.op.name == "reshape" and x.size):
            if ops.is_known(reshape.operands[0]):
                continue  # Folding takes that one away.
            try:
                sunk = _on_source(op, reshape)
                _require_profit(op, reshape, sunk, goal, shapes_kernels)
                return ops.reshape(sunk, op.result.shape)
            except Decline as reason:
                declined = reason
        if declined:
            raise declined
        return None

    _merge_sliced(context)
    context.apply(sink)
