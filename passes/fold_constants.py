from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import Weight

_MAX_ELEMENTS_ON_THE_WAY = 1 << 28
_MAX_SHARERS = 64


class _Folder:
    """Folds in one sweep. A result too large to store stays *computable*, so that a slice of it can still be folded."""

    def __init__(self, context: Context, growth: int) -> None:
        self.context, self.growth = context, growth
        self.computable: dict[Value, Weight] = {}
        self.stored_bytes: dict[Value, float] = {}
        """The weights that only this value needs."""
        self.too_large: dict[Op, float] = {}
        """The bytes that folding each op would have added."""

    def visit(self, op: Op) -> None:
        if op.name == "constant":
            self._note_stored(op.result)
        elif all(x in self.computable for x in op.operands) and self._is_computable(op):
            weight = ops.derived(op, [self.computable[x] for x in op.operands])
            freed = sum(self._share(x, op) for x in set(op.operands))
            added = weight.type.nbytes - freed
            if op.name not in ("broadcast_to", "arange"):
                if added > self.growth:
                    self.too_large[op] = added
                elif self.context.replace(op, constant := ops.constant(ops.computed_if_small(weight))):
                    return self._note_stored(constant)
            self.computable[op.result], self.stored_bytes[op.result] = weight, freed
        return None

    def _note_stored(self, x: Value) -> None:
        if (weight := x.weight) and weight.known:
            self.computable[x] = weight
            self.stored_bytes[x] = weight.type.nbytes if weight.splat is None else 0

    def _is_computable(self, op: Op) -> bool:
        if not (op.traits.vocabulary and op.traits.pure and len(op.results) == 1):
            return False
        if op.operands and op.definition.traits.weight:
            return False  # On known operands, it is a compressed weight.
        if not all(x in self.computable or ops.is_known(x) for x in op.operands) or op.sizes():
            return False
        return op.result.size <= max([_MAX_ELEMENTS_ON_THE_WAY, *(x.size for x in op.operands)])

    def _share(self, x: Value, op: Op) -> float:
        """The part of what `x` stores that folding `op` makes needless: none, unless all its users can be folded."""
        if len(x.users) > _MAX_SHARERS or not all(map(self._is_computable, x.users)):
            return 0
        return self.stored_bytes[x] * int(op.result.size) / max(sum(int(user.result.size) for user in x.users), 1)


@define_pass(Promise.EXACT)
def fold_constants(context: Context, *, growth: int = 4096) -> None:
    """Compute the ops whose operands are all known, unless that makes the file more than `growth` bytes larger.

    So broadcasts stay broadcasts, a tied weight stays one weight, and a narrow or compressed one stays as it is.
    """
    folder = _Folder(context, growth)
    for op in list(context.module.ops()):
        if op.block:
            folder.visit(op)
    for op, added in folder.too_large.items():
        if op.block:
            context.remark(op, f"storing the result of {op.name} would add {added:,.0f} bytes")
