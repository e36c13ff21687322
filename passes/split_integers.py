from irt import Context, Decline, Function, Op, Promise, Value, define_pass, ops, require
from irt.ir import BOOL, I32, I64, TensorType, erase_dead
from irt.location import UNKNOWN_LOCATION
from irt.shapes import bounds_of
from irt.toolkit import LimbArithmetic, Limbs, Magnitudes, handovers, position_operands

_LONGEST_TABLE = (1 << 24) - (1 << 16)
"""A position that saturates lies beyond this."""


def _both_nonzero(op: Op, magnitudes: Magnitudes) -> Value | None:
    """A product of two masks as a boolean needs no limbs: two factors of 32 bits cannot wrap around to 0 in 64."""
    product = op.operands[0].producer("multiply") if op.name == "cast" and op.result.dtype is BOOL else None
    if not (product and product.result.dtype is I64 and magnitudes.large.intersection(product.results)):
        return None
    a, b = product.operands
    return None if magnitudes.large & {a, b} else ops.cast(a, BOOL) & ops.cast(b, BOOL)


class _Splitting:
    """Plans all new ops while they float, so that a function is either split as a whole or left as it is."""

    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context, self.limits = function, context, context.limits(function.op)
        self.magnitudes = Magnitudes(function, context.ranges, self.limits)
        self.arithmetic = LimbArithmetic(self.magnitudes.ranges)
        self.limbs: dict[Value, Limbs] = {}
        self.plain: dict[Value, Value] = {}
        """What takes the place of each result that is computed in limbs, but is not large."""
        self.carriers: dict[Value, list[Value]] = {}
        """What takes the place of each large argument or result of control flow."""
        self.new_values: list[tuple[Op, list[Value]]] = []
        """What has to be computed before each op."""
        self.new_operands: dict[Op, list[Value]] = {}
        self.replaced: list[Op] = []

    def run(self) -> None:
        if self.limits.slow_types and self.magnitudes.first_excess():
            return  # The function keeps those types, which costs less than limbs.
        refused = False
        for op in self.function.body.walk(opaque=False):
            try:
                self.plan(op)
            except Decline as declined:
                self.context.refuse(op, f"{self.shortfall()}, and {declined.cause}; --assume-range may show less")
                self.limbs |= {x: self.arithmetic.split(x) for x in op.results if x in self.magnitudes.large}
                refused = True
        if self.magnitudes.presumed() or self.reads_inputs():
            self.note()
        if self.new_values and not refused and self.context.record(self.function.op, "split-integers"):
            self.commit()

    def reads_inputs(self) -> bool:
        sources = (x for op in self.replaced for x in op.operands if x not in self.limbs)
        return not all(map(self.magnitudes.is_small, sources))

    def note(self) -> None:
        module, limit = self.function.module, self.limits.exact_integers or I32.limits[1]
        note = f"integer inputs, and sums of them, are exact in {self.limits.title} only up to ±{limit:,}"
        if note not in module.notes:
            module.notes.append(note)

    def shortfall(self) -> str:
        title, limit = self.limits.title, self.limits.exact_integers
        return f"{title} computes integers exactly only up to {limit or I32.limits[1]:,}, a value here may be larger"

    def plan(self, op: Op) -> None:
        if self.magnitudes.needs_limbs(op):
            self.compute(op)
        elif handed_on := self.handed_on(op):
            operands = [new for x, is_large in zip(op.operands, handed_on) for new in self.operand(op, x, is_large)]
            self.set_operands(op, operands)
        elif any(x in self.limbs and x in self.magnitudes.large for x in op.operands):
            self.set_operands(op, [self.operand(op, x, False)[0] for x in op.operands])
        for _, followers in handovers(op):
            for x in followers if followers[0] in self.magnitudes.large else ():
                self.carry(op, x)

    def handed_on(self, op: Op) -> list[bool]:
        """Whether each operand goes on in limbs to a region or a result. Empty if none does."""
        owner = op.block.owner if op.block and op.is_terminator else None
        if op.name in ("while_loop", "barrier"):
            owner = op
        elif not (owner and (owner.name == "case" or (owner.name == "while_loop" and op.block is owner.regions[1]))):
            return []
        found = [x in self.magnitudes.large for x in owner.results]
        return found if any(found) else []

    def operand(self, op: Op, x: Value, in_limbs: bool) -> list[Value]:
        if in_limbs:
            return self.arithmetic.split(self.limbs.get(x, x)).whole()
        if x not in self.limbs or x in self.plain:
            return [self.plain.get(x, x)]
        reason = "it would leave the model" if op.is_terminator else f"{op.name} needs it whole"
        require(x in position_operands(op), reason)
        longest = max((bounds_of(size)[0] for size in op.operands[0].shape), default=0)
        require(longest <= _LONGEST_TABLE, "the table is too long for a position in limbs")
        return [self.arithmetic.saturated(self.limbs[x])]

    def compute(self, op: Op) -> None:
        is_position = ops.DEFINITIONS[op.name].is_position
        operands = [
            self.operand(op, x, False)[0] if is_position(index) else self.limbs.get(x) or self.plain.get(x, x)
            for index, x in enumerate(op.operands)
        ]
        new = []
        for x, result in zip(op.results, self.arithmetic.compute(op, operands)):
            if isinstance(result, Limbs):
                self.limbs[x] = result
                new += result.digits
            if x not in self.magnitudes.large or isinstance(result, Value):
                self.plain[x] = self.arithmetic.join(result) if isinstance(result, Limbs) else result
                new.append(self.plain[x])
        self.new_values.append((op, new))
        self.replaced.append(op)

    def set_operands(self, op: Op, operands: list[Value]) -> None:
        self.new_values.append((op, operands))
        self.new_operands[op] = operands

    def carry(self, op: Op, x: Value) -> None:
        self.carriers[x] = [Value(TensorType(x.shape, I32), x.op) for _ in range(x.dtype.bits // 16)]
        self.limbs[x] = Limbs(list(map(self.arithmetic.digit, self.carriers[x])), x.dtype, x.shape)
        first = op.next if x.op else next(region.first for region in op.regions if x in region.arguments)
        assert first is not None
        self.new_values.insert(0, (first, self.limbs[x].digits))

    def carried(self, values: list[Value]) -> list[Value]:
        return [new for x in values for new in self.carriers.get(x, [x])]

    def commit(self) -> None:
        placed = []
        for op, values in self.new_values:
            assert op.block is not None
            for new in op.block.place([x.op for x in values], before=op):
                new.location = op.location if new.location is UNKNOWN_LOCATION else new.location
                placed.append(new)
        for op, operands in self.new_operands.items():
            op.set_operands(operands)
        for op in self.function.body.walk(opaque=False):
            op.results = self.carried(op.results)
            for region in op.regions:
                region.arguments = self.carried(region.arguments)
        for old, plain in self.plain.items():
            plain.name = plain.name or (old.name if plain.op else None)
            old.replace_uses(plain)
        erase_dead([x for op in (*placed, *self.replaced) for x in op.results])


@define_pass(Promise.REASSOCIATING)
def split_integers(context: Context) -> None:
    """Compute in limbs of 16 bits the integers that may be larger than the dialect of a converted model keeps exact.

    Those are hashes, random bits, the bits of floats, and 64-bit products that no range bounds. Inputs are taken for
    ids, positions and masks, and so are their sums. A large value that would be returned is refused.
    """
    for function in context.module.functions if context.module.converted else ():
        splitting = _Splitting(function, context)
        forms = [(op, _both_nonzero(op, splitting.magnitudes)) for op in function.body.walk(opaque=False)]
        replaced = [context.replace(op, form, "both-nonzero") for op, form in forms if form]
        if any(replaced):
            splitting = _Splitting(function, context)
        splitting.run()
