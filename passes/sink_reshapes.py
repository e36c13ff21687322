from collections import defaultdict
from typing import Literal

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, require, rule

from ._past_reshapes import lets_through, on_source, slice_after_reshape


def _new_inputs(sunk: Value) -> list[Value]:
    return [x for x in (sunk.op.operands if sunk.op else ()) if x.op and x.op.block is None]


def _reshapes_of(x: Value) -> list[Value]:
    return [user.result for user in x.users if user.name == "reshape"]


def _reshapes_saved(op: Op, sunk: Value) -> tuple[int, bool]:
    """How many fewer reshapes there are afterwards, and whether an operand had to gain one."""
    inputs = sunk.op.operands if sunk.op else []
    freed = sum(1 for x in set(op.operands) if x.producer("reshape") and x.only_user and x not in inputs)
    gained = [x for x in _new_inputs(sunk) if x.op and x.op.name == "reshape" and not ops.is_known(x.op.operands[0])]
    below = _reshapes_of(op.result)
    absorbed, cancelled = len(below) == len(op.result.users), sum(x.shape == sunk.shape for x in below)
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
    return _starts_kernel(source) and len(ops.without_ones(source.shape)) < len(ops.without_ones(x.shape))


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
        if not lets_through(op := user):
            return False
    return False


def _merge_sliced(context: Context) -> None:
    """Reshape a tensor once where several slices of it are reshaped alike, as queries, keys and values are."""
    alike = defaultdict(list)
    for op in context.module.ops():
        cut = op.operands[0].producer("slice") if op.name == "reshape" else None
        if cut and cut.result.only_user and (moved := slice_after_reshape(cut, op.result.shape)):
            alike[cut.operands[0], op.block, moved[0]].append((op, cut, *moved[1:]))
    for (_, _, shape), members in alike.items():
        if len(members) > 1:
            whole = ops.reshape(members[0][1].operands[0], shape)
            for op, _, starts, stops in members:
                context.replace(op, ops.slice(whole, starts, stops), "merge-sliced")


@define_pass(Promise.REASSOCIATING)
def sink_reshapes(context: Context, *, goal: Literal["sink", "cancel"] = "sink") -> None:
    """Move reshapes below elementwise ops, casts, reductions, norms and linear layers, merging those that meet.

    By default a reshape sinks as far as it can without their number growing, which leaves a producer next to the ops
    that can fuse with it. With `goal=cancel`, as suits Core ML, it moves only to meet another or to lower the rank.
    In linalg, an expansion also sinks to bring two ops into one of IREE's kernels, and stops before a widening cast.
    """
    for_iree = context.module.dialect == "linalg"  # Only there do reshapes decide what shares a kernel.

    @rule(on=lets_through)
    def sink(op: Op) -> Value | None:
        if any(_reshapes_of(x) for x in _reshapes_of(op.result)):
            return None  # Until those two have merged, the count of reshapes saved would be wrong.
        whole = [x for x in op.operands if x.shape == op.result.shape] if op.traits.elementwise else op.operands[:1]
        declined = None
        for reshape in (x.op for x in whole if x.op and x.op.name == "reshape" and x.size):
            if ops.is_known(reshape.operands[0]):
                continue  # Folding takes that one away.
            try:
                require(reshape.operands[0].tensor.is_static, "the operand of the reshape has a dynamic size")
                sunk = on_source(op, reshape)
                _require_profit(op, reshape, sunk, goal, for_iree)
                return ops.reshape(sunk, op.result.shape)
            except Decline as reason:
                declined = reason
        if declined:
            raise declined
        return None

    _merge_sliced(context)
    context.apply(sink)
