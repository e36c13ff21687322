"""Layout analysis: regions of ops that work in any order of axes, and the order that moves the fewest elements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from irt import ops
from irt.errors import require
from irt.ir import Op, Shape, TensorType, Value

_PER_AXIS = {"starts", "stops", "steps", "low", "high", "interior", "repeats"}
_PER_AXIS |= {"window", "strides", "padding", "dilation"}
_NORMS = ("layer_norm", "rms_norm")
_ALONG_AXES = (*_NORMS, "softmax", "log_softmax", "argmax", "argmin", "cumsum", "flip", "concat")
_ANY_LAYOUT = (*_ALONG_AXES, "slice", "pad", "tile")
_OP_COST = 16
"""What any op costs, in elements moved: of two layouts that move as much, the one with fewer ops wins."""


def is_permutable(op: Op) -> bool:
    """Whether `op` costs the same in any layout. `in_layout` also serves windows, which do not."""
    return op.traits.elementwise or op.traits.reduction or op.name in _ANY_LAYOUT


def data_operands(op: Op) -> list[Value]:
    """The operands whose axes are those of the result, and so are permuted with it."""
    return [x for x in op.operands if x.rank] if op.traits.elementwise or op.name == "concat" else op.operands[:1]


def in_layout(op: Op, perm: Shape) -> Value:
    """`transpose(op.result, perm)`, computed by the same op on transposed operands."""
    data, moved = data_operands(op), ops.inverse(perm)
    operands = [ops.transpose(ops.to_rank(x, len(perm)), perm) if x in data else x for x in op.operands]
    if op.traits.elementwise:  # Whatever its attributes are called, they are not about axes.
        return ops.rebuild(op, *operands)
    changes = {key: ops.permuted(item, perm) for key, item in op.attrs.items() if key in _PER_AXIS}
    if "axes" in op.attrs:
        changes["axes"] = axes = tuple([moved[axis] for axis in op.attrs["axes"]])
        require(op.name not in _NORMS or len(operands) == 1 or axes == tuple(sorted(axes)), "its scale would not fit")
    return ops.rebuild(op, *operands, **changes, **({"axis": moved[op.attrs["axis"]]} if "axis" in op.attrs else {}))


@dataclass(frozen=True)
class Region:
    """Connected ops of one rank, in execution order, that change layout together."""

    members: dict[Op, None]

    @property
    def inputs(self) -> list[Value]:
        return list(dict.fromkeys(x for op in self.members for x in data_operands(op) if x.op not in self.members))

    def exits(self) -> Iterator[tuple[Value, list[Op]]]:
        """Each result that is read outside, or not as data, with those users."""
        for op in self.members:
            x = op.result
            if users := [user for user in x.users if user not in self.members or x not in data_operands(user)]:
                yield x, users

    def candidates(self) -> list[Shape]:
        """The layouts that would cancel a transpose at the border."""
        rank = next(iter(self.members)).result.rank
        above = [ops.inverse(x.op.attrs["perm"]) for x in self.inputs if x.op and x.op.name == "transpose"]
        below = [user.attrs["perm"] for _, users in self.exits() for user in users if user.name == "transpose"]
        return [perm for perm in dict.fromkeys(above + below) if len(perm) == rank]

    def saving(self, perm: Shape) -> int:
        """How many fewer elements are moved at the border if the region works on values transposed by `perm`."""
        saved, back = 0, ops.inverse(perm)
        for x in self.inputs:
            source, entering = ops.to_rank(x, len(perm)), perm
            if (op := x.producer("transpose")) and x.rank == len(perm):
                source, entering = op.operands[0], ops.permuted(op.attrs["perm"], perm)
                if all(user in self.members for user in x.users):
                    saved += _cost(source.shape, op.attrs["perm"])
            is_free = ops.is_known(source) or (is_swappable(source) and is_swap(entering))
            if not (is_free and all(user in self.members or user is op for user in source.users)):
                saved -= _cost(source.shape, entering)
        for x, users in self.exits():
            shape = ops.permuted(x.shape, perm)
            for user in users:
                if user.name == "transpose":
                    saved += _cost(x.shape, user.attrs["perm"]) - _cost(shape, ops.permuted(back, user.attrs["perm"]))
            if not all(user.name == "transpose" or _absorbs(user, shape, back) for user in users):
                saved -= _cost(shape, back)
        return saved


def regions(candidates: Iterable[Op], permutable: Callable[[Op], bool] = is_permutable) -> list[Region]:
    """The largest regions that the `permutable` ops among `candidates` form."""
    order = {op: position for position, op in enumerate(candidates) if permutable(op) and _is_static(op)}
    unseen, found = dict(order), []
    read: set[Value] = set()
    while unseen:
        members = [unseen.popitem()[0]]
        for op in members:
            # Ops that read the same large value are joined too, since one transpose of it serves them all.
            shared = [x for x in data_operands(op) if x.size >= op.result.size and not x.is_weight and x not in read]
            read.update(shared)
            readers = [
                user for x in (op.result, *shared) for user in x.users if user in unseen and x in data_operands(user)
            ]
            for other in (*(x.op for x in data_operands(op)), *readers):
                if other in unseen and other.result.rank == op.result.rank:
                    del unseen[other]
                    members.append(other)
        found.append(Region(dict.fromkeys(sorted(members, key=order.__getitem__))))
    return found[::-1]


def _is_static(op: Op) -> bool:
    return all(isinstance(x.type, TensorType) and x.type.is_static for x in (*op.operands, *op.results))


def moves_elements(shape: Shape, perm: Shape) -> bool:
    """Whether a transpose is more than a reshape."""
    order = [axis for axis in perm if shape[axis] != 1]
    return order != sorted(order)


def _cost(shape: Shape, perm: Shape) -> int:
    if perm == tuple(range(len(perm))):
        return 0
    return _OP_COST + ops.product(shape) if moves_elements(shape, perm) else 1


def is_swap(perm: Shape) -> bool:
    return perm == (*range(len(perm) - 2), len(perm) - 1, len(perm) - 2)


def is_swappable(x: Value) -> bool:
    """Whether `x` is a product that can as well be computed transposed. A layer's weight stays on the right."""
    op = x.producer("matmul")
    return op is not None and not (op.operands[1].is_weight and op.operands[1].rank == 2)


def _absorbs(user: Op, shape: Shape, perm: Shape) -> bool:
    if user.name == "matmul":
        return is_swap(perm)
    return user.name == "reshape" and not moves_elements(shape, perm)
