import functools
from collections import defaultdict
from collections.abc import Hashable

from irt import Context, Module, Op, Promise, Value, define_pass, ops, require, rule
from irt.ir import attribute_key

_MAX_DEPTH = 16
_COMBINERS = {name: combine for combine, reduction in ops.REDUCTIONS.items() for name in (combine, reduction.name)}


def _parts(x: Value, combine: str) -> list[Value] | None:
    """The single numbers that `x` only gathers or combines."""
    op = x.op
    if op and (op.name in ("reshape", "concat") or _COMBINERS.get(op.name) == combine):
        inner = op.operands[0].producer("concat") if op.traits.reduction and op.operands[0].only_user else None
        parts = (inner or op).operands
        return parts if all(part.size == 1 for part in parts) else None
    return None


def _is_part(op: Op, combine: str) -> bool:
    """Whether a larger total takes in the result of `op`."""
    user = op.result.only_user
    user = user.result.only_user if user and user.name == "reshape" else user
    return bool(user and user.name == combine and user.result.size == 1 and user.block is op.block)


def _terms(root: Op, combine: str) -> list[Value]:
    terms, pending = [], list(_parts(root.result, combine) or ())
    while pending:
        x = pending.pop()
        used_once = (user := x.only_user) and len(x.users[user]) == 1
        if used_once and x.op and x.op.block is root.block and (parts := _parts(x, combine)):
            pending += parts
        else:
            terms.append(x)
    return terms[::-1]


class _Chain:
    """The ops on small tensors that only `term` needs, from last to first."""

    def __init__(self, term: Value, root: Op, max_size: int) -> None:
        self.ops: list[Op] = []
        self.term, pending = term, [term]
        while pending and len(self.ops) < _MAX_DEPTH:
            op = (x := pending.pop()).op
            if not op or op in self.ops or op.block is not root.block or not _can_stack(op, max_size):
                continue
            if x.only_user if x is term else all(user in self.ops for user in x.users):
                self.ops.append(op)
                pending += op.operands

    def key(self) -> Hashable:
        """Equal for chains that do the same to different tensors."""
        places = {op.result: place for place, op in enumerate(self.ops)}
        return tuple(
            (op.name, attribute_key(op.attrs), *(places.get(x, x.type) for x in op.operands)) for op in self.ops
        )


def _can_stack(op: Op, max_size: int) -> bool:
    plain = op.traits.elementwise or op.traits.reduction or op.name == "reshape"
    return plain and all(x.tensor.is_static and 0 < x.size <= max_size for x in (*op.operands, op.result))


def _stack(xs: tuple[Value, ...]) -> Value:
    """With a new first axis, of size 1 if all are the same."""
    shape = xs[0].shape
    if len({x.weight.key if x.weight else x for x in xs}) == 1:
        return ops.reshape(xs[0], (1, *shape))
    return ops.reshape(ops.concat(*(ops.to_rank(x, 1) for x in xs), axis=0), (len(xs), *shape))


def _batched(chains: list[_Chain]) -> Value:
    """The terms of `chains` along a new first axis."""
    stacks: dict[tuple[Value, ...], Value] = {}
    for alike in reversed(list(zip(*(chain.ops for chain in chains)))):
        op, operands = alike[0], []
        for xs in zip(*(each.operands for each in alike)):
            stack = stacks[xs] = stacks.get(xs) or _stack(xs)
            operands.append(stack)
        (result,) = ops.batched(op, operands)
        stacks[tuple(each.result for each in alike)] = result
    return ops.broadcast_to(ops.reshape(result, [-1]), [len(chains)])


def _is_partitioned(module: Module) -> bool:
    """Only StableHLO has shardings. Files from before `num_partitions` tell it by those of the arguments."""
    if count := module.attrs.get("mhlo.num_partitions"):
        return bool(count != 1)
    arguments = (attrs for function in module.functions for attrs in function.input_attrs)
    return any("sdy.sharding" in attrs or "devices=" in attrs.get("mhlo.sharding", "") for attrs in arguments)


@define_pass(Promise.REASSOCIATING)
def batch_reductions(context: Context, *, max_size: int = 8192, min_count: int = 8) -> None:
    """Reduce small tensors together where only the total of their results is used, as in a global norm.

    It takes `min_count` tensors of one shape and at most `max_size` elements, to which the same is done.
    """
    partitioned = _is_partitioned(context.module)

    @rule(on=_COMBINERS)
    def batch(op: Op) -> Value | None:
        combine = _COMBINERS[op.name]
        if op.result.size != 1 or _is_part(op, combine) or len(terms := _terms(op, combine)) < min_count:
            return None
        require(not partitioned, "stacking tensors could change how they are sharded")
        alike = defaultdict(list)
        for term in terms:
            chain = _Chain(term, op, max_size)
            alike[chain.key()].append(chain)
        totals = []
        for chains in alike.values():
            if len(chains) >= min_count and any(step.traits.reduction for step in chains[0].ops):
                totals.append(ops.REDUCTIONS[combine](_batched(chains), 0))
            else:
                totals += [chain.term for chain in chains]
        require(len(totals) < len(terms), f"no {min_count} of its terms reduce small tensors of fixed sizes alike")
        total = functools.reduce(ops.DEFINITIONS[combine], (ops.reshape(x, ()) for x in totals))
        return ops.reshape(total, op.result.shape)

    context.apply(batch)
