"""Values, ops and blocks: MLIR's structure as plain Python objects.

A new op *floats*: it is in no block and is no user of its operands, so making one changes nothing.
`Block.place` puts it into the graph together with the floating ops that it depends on.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from irt.errors import Decline, unknown_name
from irt.ir.attributes import map_symbolic_sizes, symbolic_sizes
from irt.ir.definition import DEFINITIONS, OpDefinition, Traits, check_op_name
from irt.ir.types import DType, TensorType, Type, map_sizes, sizes_in
from irt.ir.weights import Weight
from irt.location import UNKNOWN_LOCATION, Location
from irt.shapes import Dim, Shape, SymDim

if TYPE_CHECKING:
    from irt.ir.module import Module


OPAQUE = Traits()
_serials = itertools.count()


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        from irt import ops

        result: Value = getattr(ops, name)(*((other, self) if reflected else (self, other)))
        return result

    return apply


class Value:
    """The result of an op, or the argument of a block. Values compare by identity."""

    __slots__ = ("name", "op", "type", "users")
    __array_ufunc__ = None  # Makes `np.float32(2) * value` come here, not to NumPy.

    def __init__(self, type: Type, op: Op | None = None, name: str | None = None) -> None:
        self.type = type
        self.op = op
        self.name = name
        self.users: dict[Op, tuple[int, ...]] = {}
        """The placed ops that read this value, each with the operand positions where it does."""

    @property
    def tensor(self) -> TensorType:
        if isinstance(self.type, TensorType):
            return self.type
        raise Decline(f"{self.type} is not a plain tensor type")

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def size(self) -> Dim:
        return self.tensor.size

    @property
    def weight(self) -> Weight | None:
        """What this value holds, if it is a vocabulary `constant`. It may be unknown."""
        return self.op.attrs["value"] if self.op and self.op.name == "constant" else None

    @property
    def scalar(self) -> Any:
        """The real Python number that every element is known to equal, or None."""
        weight = self.weight
        number = None if weight is None or weight.splat is None else weight.splat.item()
        if isinstance(number, complex):
            return None if number.imag else number.real
        return number

    @property
    def is_weight(self) -> bool:
        """Whether this is a constant, known or not, or a compressed weight."""
        return self.op is not None and self.op.traits.weight

    def producer(self, *names: str) -> Op | None:
        """The op that defines this value, if it has one of `names`. A misspelt name is an error."""
        if self.op and self.op.name in names:
            return self.op
        for name in names:
            if name not in DEFINITIONS:
                check_op_name(name)
        return None

    @property
    def only_user(self) -> Op | None:
        return next(iter(self.users)) if len(self.users) == 1 else None

    def replace_uses(self, new: Value) -> None:
        if new is self:
            return
        for user, positions in self.users.items():
            for position in positions:
                user.operands[position] = new
            new.users[user] = new.users.get(user, ()) + positions
        self.users = {}

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __matmul__ = _operator("power"), _operator("matmul")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")

    def __neg__(self) -> Value:
        from irt import ops

        return ops.negative(self)

    def __repr__(self) -> str:
        return f"<{self.op.name if self.op else 'argument'}: {self.type}>"


Operand: TypeAlias = Value | float | SymDim
"""A value, or a number or size that takes the element type of the values beside it."""


class Op:
    """An op of the vocabulary (`add`) or of a dialect (`stablehlo.add`)."""

    __slots__ = (
        *("name", "operands", "results", "attrs", "regions", "location", "traits", "hints"),
        *("block", "previous", "next", "serial"),
    )

    def __init__(
        self,
        name: str,
        operands: Iterable[Value] = (),
        types: Iterable[Type] = (),
        attrs: dict[str, Any] | None = None,
        regions: Sequence[Block] = (),
        location: Location = UNKNOWN_LOCATION,
        traits: Traits = OPAQUE,
    ) -> None:
        self.name: str = name
        self.operands: list[Value] = list(operands)
        self.results: list[Value] = []
        for type in types:
            self.results.append(Value(type, self))
        self.attrs: dict[str, Any] = {} if attrs is None else attrs
        self.regions: Sequence[Block] = regions
        self.location: Location = location
        self.traits: Traits = traits
        self.hints: Mapping[str, Any] | None = None
        """Dialect attributes with no bearing on the meaning, such as a dot's precision. Replacements inherit them."""
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None
        self.serial: int = next(_serials)
        for region in regions:
            region.owner = self

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def definition(self) -> OpDefinition:
        """What defines a vocabulary op. Calling it builds another such op."""
        if self.name not in DEFINITIONS:
            raise Decline(f"{self.name} is no op of the vocabulary")
        definition: OpDefinition = DEFINITIONS[self.name]
        return definition

    def operand(self, name: str) -> Value | None:
        """The operand that the op's definition calls `name`; None if it is optional and absent."""
        names = self.definition.operand_names
        if name not in names:
            raise unknown_name(f"operand of {self.name}", name, names)
        return dict(zip(names, self.operands)).get(name)

    @property
    def is_terminator(self) -> bool:
        return self.block is not None and self is self.block.last

    @property
    def is_dead(self) -> bool:
        for result in self.results:
            if result.users:
                return False
        return self.traits.pure

    @property
    def has_open_regions(self) -> bool:
        """Whether passes see into its regions, which then hold vocabulary ops while the module is viewed."""
        return self.traits.vocabulary or self.traits.isolated

    def inputs(self) -> list[Value]:
        """The operands, and the outer values that the regions read."""
        if not self.regions:
            return self.operands
        inner = list(self.walk())
        defined = {value for op in inner for value in op.results}
        defined.update(value for op in inner for region in op.regions for value in region.arguments)
        return [value for op in inner for value in op.operands if value not in defined]

    def walk(self) -> Iterator[Op]:
        """This op, then all that is nested in it."""
        yield self
        for region in self.regions:
            yield from region.walk()

    def set_operands(self, operands: Iterable[Value]) -> None:
        """Change what a placed op reads."""
        self._unuse()
        self.operands = list(operands)
        self._use()

    def erase(self) -> None:
        """Take a placed op out of the graph."""
        assert self.block is not None
        self.block._unlink(self)
        for op in self.walk() if self.regions else (self,):
            op._unuse()
            for region in op.regions:
                region.live = False

    def clone(self, mapping: dict[Value, Value]) -> Op:
        """A floating copy that reads `mapping`'s values where it has them. The new results join `mapping`."""
        regions = [region.clone(mapping) for region in self.regions]
        operands = [mapping.get(operand, operand) for operand in self.operands]
        types = [result.type for result in self.results]
        copy = Op(self.name, operands, types, dict(self.attrs), regions, self.location, self.traits)
        copy.hints = self.hints
        for old, new in zip(self.results, copy.results):
            new.name, mapping[old] = old.name, new
        return copy

    def sizes(self) -> list[SymDim]:
        """The symbolic sizes in the types of the results and in the attributes."""
        found = [size for result in self.results for size in sizes_in(result.type) if isinstance(size, SymDim)]
        return found + symbolic_sizes(self.attrs.values()) if self.attrs and self.traits.vocabulary else found

    def map_sizes(self, change: Callable[[Dim], Dim]) -> None:
        """Apply `change` to each size that the op and its regions state. The operands are left to their producers."""
        for op in self.walk():
            for value in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
                value.type = map_sizes(value.type, change)
            if op.traits.vocabulary:
                op.attrs = {name: map_symbolic_sizes(item, change) for name, item in op.attrs.items()}

    def _use(self) -> None:
        for position, operand in enumerate(self.operands):
            users = operand.users
            users[self] = (*users[self], position) if self in users else (position,)

    def _unuse(self) -> None:
        for operand in self.operands:
            operand.users.pop(self, None)

    def __repr__(self) -> str:
        return f"<{self.name} {self.attrs} at {self.location}>"


class Block:
    """Ops in execution order, the last of which returns the block's results. A region is one block.

    Ops register as users only once the block is *live*, that is, once the op that owns it is placed in a live block.
    """

    __slots__ = ("argument_locations", "arguments", "first", "last", "live", "module", "owner")

    def __init__(self, types: Iterable[Type] = (), live: bool = False) -> None:
        self.arguments = [Value(type) for type in types]
        self.argument_locations: dict[Value, Location] = {}
        self.live = live
        self.owner: Op | None = None
        self.module: Module | None = None
        """The module whose top level this is."""
        self.first: Op | None = None
        self.last: Op | None = None

    @classmethod
    def trace(cls, types: Iterable[Type], body: Callable[..., Sequence[Value]], terminator: str = "return") -> Block:
        """The block that computes `body(*arguments)`. Values made before the call stay outside it."""
        block, start = cls(types), next(_serials)
        block.place([Op(terminator, body(*block.arguments))], made_after=start)
        return block

    @property
    def results(self) -> list[Value]:
        """What the terminator returns."""
        return self.last.operands if self.last else []

    @property
    def terminator(self) -> Op:
        assert self.last is not None
        return self.last

    def set_results(self, values: Sequence[Value]) -> None:
        """Return `values`, placing those that float."""
        self.place([value.op for value in values], before=self.terminator)
        if self.live:
            self.terminator.set_operands(values)
        else:
            self.terminator.operands = list(values)

    def __iter__(self) -> Iterator[Op]:
        """The ops in order. The current op may be replaced or erased on the way."""
        op = self.first
        while op is not None:
            following = op.next
            yield op
            op = following

    def walk(self, opaque: bool = True) -> Iterator[Op]:
        """Every op, each before those nested in it. Without `opaque`, only open regions are entered."""
        for op in self:
            yield op
            if op.regions and (opaque or op.has_open_regions):
                for region in op.regions:
                    yield from region.walk(opaque)

    def insert(self, op: Op, before: Op | None = None) -> Op:
        """Put in one op whose operands are already placed; at the end by default."""
        self._link(op, before)
        if self.live:
            op._use()
            for region in op.regions:
                region._go_live()
        return op

    def take(self, op: Op, before: Op | None = None) -> None:
        """Move a placed op here."""
        assert op.block is not None
        op.block._unlink(op)
        self._link(op, before)

    def _link(self, op: Op, before: Op | None) -> None:
        previous = before.previous if before else self.last
        op.block, op.previous, op.next = self, previous, before
        if previous:
            previous.next = op
        else:
            self.first = op
        if before:
            before.previous = op
        else:
            self.last = op

    def place(self, roots: Iterable[Op | None], before: Op | None = None, made_after: int = -1) -> list[Op]:
        """Insert the floating ops that `roots` need, and return them in order."""
        placed = floating_ops(roots, made_after)
        for op in placed:
            self.insert(op, before)
        return placed

    def clone(self, mapping: dict[Value, Value]) -> Block:
        copy = Block(argument.type for argument in self.arguments)
        for old, new in zip(self.arguments, copy.arguments):
            new.name, mapping[old] = old.name, new
        copy.argument_locations = {mapping[old]: at for old, at in self.argument_locations.items() if old in mapping}
        for op in self:
            copy.insert(op.clone(mapping))
        return copy

    def ending_in(self, terminator: str) -> Block:
        """A copy with another terminator, as an op of another dialect needs."""
        copy = self.clone({})
        assert copy.last is not None
        copy.last.name, copy.last.attrs = terminator, {}
        return copy

    def _go_live(self) -> None:
        if not self.live:
            self.live = True
            for op in self:
                op._use()
                for region in op.regions:
                    region._go_live()

    def _unlink(self, op: Op) -> None:
        if op.previous:
            op.previous.next = op.next
        else:
            self.first = op.next
        if op.next:
            op.next.previous = op.previous
        else:
            self.last = op.previous
        op.block = None


def floating_ops(roots: Iterable[Op | None], made_after: int = -1) -> list[Op]:
    """The floating ops among `roots` and behind them, in the order that they were made: operands first."""
    found: set[Op] = set()
    pending = list(roots)
    while pending:
        op = pending.pop()
        if op is not None and op.block is None and op.serial > made_after and op not in found:
            found.add(op)
            for value in op.inputs():
                pending.append(value.op)
    return sorted(found, key=attrgetter("serial")) if len(found) > 1 else list(found)


def is_float(x: Value) -> bool:
    """Whether `x` is a tensor of floats."""
    return isinstance(x.type, TensorType) and x.type.dtype.is_float
