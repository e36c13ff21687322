"""Layout analysis: regions of ops that work in any order of axes, and the order that moves the fewest elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from irt import ops
from irt.ir import Op, Shape, Value
from irt.shapes import Ints, estimate, inverse_permutation, is_swap, moves_elements, permuted, without_ones

_MAX_FORMULA = 12
_OP_COST = 16
"""What any op costs, in elements moved: of two layouts that move as much, the one with fewer ops wins."""


def takes_any_layout(op: Op) -> bool:
    """Whether `op` has the axes of its operand, and either treats all alike or is told which to work along."""
    if op.traits.elementwise or not (op.traits.vocabulary and op.traits.pure):
        return op.traits.elementwise
    definition = ops.DEFINITIONS[op.name]
    if len(op.results) > 1 or not definition.names_axes or definition.positions(op):
        return False
    signature = ops.signature(op)
    return signature.is_aligned and {*signature.mixed_axes} <= {*definition.worked_axes(op)}


def is_permutable(op: Op) -> bool:
    """Whether `op` takes any layout at the same cost. One that computes over windows does not."""
    if op.traits.elementwise or not takes_any_layout(op):
        return op.traits.elementwise
    return op.traits.movement or not ops.signature(op).axes(ops.AxisKind.WINDOWED)


@dataclass(frozen=True)
class Region:
    """Connected ops of one rank, in execution order, that change layout together."""

    members: dict[Op, None]

    @property
    def inputs(self) -> list[Value]:
        return list(
            dict.fromkeys(x for op in self.members for x in ops.layout_operands(op) if x.op not in self.members)
        )

    def exits(self) -> Iterator[tuple[Value, list[Op]]]:
        """Each result that is read outside, or not as data, with those users."""
        for op in self.members:
            x = op.result
            if users := [user for user in x.users if user not in self.members or x not in ops.layout_operands(user)]:
                yield x, users

    def candidates(self) -> list[Ints]:
        """The layouts that would cancel a transpose at the border."""
        rank = next(iter(self.members)).result.rank
        above = [inverse_permutation(x.op.attrs["perm"]) for x in self.inputs if x.op and x.op.name == "transpose"]
        below = [user.attrs["perm"] for _, users in self.exits() for user in users if user.name == "transpose"]
        return [perm for perm in dict.fromkeys(above + below) if len(perm) == rank]

    def saving(self, perm: Ints) -> int:
        """How many fewer elements are moved at the border if the region works on values transposed by `perm`."""
        saved, back = 0, inverse_permutation(perm)
        for x in self.inputs:
            source, entering = ops.to_rank(x, len(perm)), perm
            if (op := x.producer("transpose")) and x.rank == len(perm):
                source, entering = op.operands[0], permuted(op.attrs["perm"], perm)
                if all(user in self.members for user in x.users):
                    saved += _cost(source.shape, op.attrs["perm"])
            is_free = ops.is_known(source) or is_size_formula(source) or (is_swappable(source) and is_swap(entering))
            if not (is_free and all(user in self.members or user is op for user in source.users)):
                saved -= _cost(source.shape, entering)
        for x, users in self.exits():
            shape = permuted(x.shape, perm)
            for user in users:
                if user.name == "transpose":
                    saved += _cost(x.shape, user.attrs["perm"]) - _cost(shape, permuted(back, user.attrs["perm"]))
            if not all(user.name == "transpose" or _absorbs(user, shape, back) for user in users):
                saved -= _cost(shape, back)
        return saved


def regions(candidates: Iterable[Op], permutable: Callable[[Op], bool] = is_permutable) -> list[Region]:
    """The largest regions that the `permutable` ops among `candidates` form."""
    order = {op: position for position, op in enumerate(candidates) if permutable(op)}
    unseen, found = dict(order), []
    read: set[Value] = set()
    while unseen:
        members = [unseen.popitem()[0]]
        for op in members:
            # Ops that read the same large value are joined too, since one transpose of it serves them all.
            shared = [
                x
                for x in ops.layout_operands(op)
                if estimate(x.size) >= estimate(op.result.size) and not x.is_weight and x not in read
            ]
            read.update(shared)
            readers = [
                user
                for x in (op.result, *shared)
                for user in x.users
                if user in unseen and x in ops.layout_operands(user)
            ]
            for other in (*(x.op for x in ops.layout_operands(op)), *readers):
                if other in unseen and other.result.rank == op.result.rank:
                    del unseen[other]
                    members.append(other)
        found.append(Region(dict.fromkeys(sorted(members, key=order.__getitem__))))
    return found[::-1]


def _cost(shape: Shape, perm: Ints) -> int:
    if perm == tuple(range(len(perm))):
        return 0
    return _OP_COST + estimate(math.prod(shape)) if moves_elements(shape, perm) else 1


def is_size_formula(x: Value) -> bool:
    """Whether `x`, like a mask or a slice of a table, has a symbolic shape and can be made in any layout for free.

    That is so if it is a formula of constants, and of tensors with one long axis that do not depend on the inputs.
    """
    return not x.tensor.is_static and _is_free_formula(x, _MAX_FORMULA)


def _is_free_formula(x: Value, steps: int) -> bool:
    if ops.is_known(x):
        return True
    if (op := x.op) is None or not steps or not op.traits.pure:
        return False
    if len(without_ones(x.shape)) <= 1:
        return all(_is_free_formula(operand, steps - 1) for operand in op.operands)
    if not (is_permutable(op) or op.name == "broadcast_to" or only_moves_ones(op)):
        return False
    is_own = (len(operand.users) <= 1 or len(without_ones(operand.shape)) <= 1 for operand in op.operands)
    return all(is_own) and all(_is_free_formula(operand, steps - 1) for operand in op.operands)


def only_moves_ones(op: Op) -> bool:
    """Whether `op` is a reshape that adds or drops axes of size 1, and does nothing else."""
    return op.name == "reshape" and without_ones(op.operands[0].shape) == without_ones(op.result.shape)


def is_swappable(x: Value) -> bool:
    """Whether `x` is a product that can as well be computed transposed. A layer's weight stays on the right."""
    op = x.producer("matmul")
    return op is not None and not (op.operands[1].is_weight and op.operands[1].rank == 2)


def _absorbs(user: Op, shape: Shape, perm: Ints) -> bool:
    if user.name == "matmul":
        return is_swap(perm)
    return user.name == "reshape" and not moves_elements(shape, perm)
