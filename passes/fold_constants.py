from irt import Context, Op, Promise, Value, define_pass, ops
from irt.errors import require_known
from irt.ir import Weight

_MAX_ELEMENTS_ON_THE_WAY = 1 << 28
_MAX_SHARERS = 64
_MAX_TABLE_BYTES = 1 << 24
_FREE_OPERATIONS = 1 << 28
_OPERATIONS_PER_STORED_ELEMENT = 4096
"""So two weights may be multiplied, but a few lines with no data in them cannot keep the pass busy for hours."""


class _Folder:
    """Folds in one sweep. A result too large to store stays *computable*, so that a slice of it can still be folded."""

    def __init__(self, context: Context, growth: int, tables: tuple[str, ...]) -> None:
        self.context, self.growth, self.tables = context, growth, tables
        self.computable: dict[Value, Weight] = {}
        self.stored_bytes: dict[Value, float] = {}
        """The weights that only this value needs."""
        self.operations: dict[Value, int] = {}
        """What it takes to compute a value that is not stored, less what the weights behind it allow for."""
        self.declined: dict[Op, str] = {}

    def visit(self, op: Op) -> None:
        if op.name == "constant":
            self._note_stored(op.result)
        elif all(x in self.computable for x in op.operands) and self._is_computable(op):
            is_formula = op.name in ("broadcast_to", "arange")
            operations = (0 if is_formula else ops.operations(op)) + sum(self.operations[x] for x in set(op.operands))
            if operations > _FREE_OPERATIONS:
                self.declined[op] = f"computing the result of {op.name} would take over {operations:,} operations"
                return
            weight = ops.derived(op, [self.computable[x] for x in op.operands])
            freed = sum(self._share(x, op) for x in set(op.operands))
            added = weight.type.nbytes - freed
            if not is_formula:
                if added > self.growth and not (op.name in self.tables and added <= _MAX_TABLE_BYTES):
                    self.declined[op] = f"storing the result of {op.name} would add {added:,.0f} bytes"
                elif self.context.replace(op, constant := ops.constant(ops.computed_if_small(weight))):
                    self._note_stored(constant)
                    return
            self.computable[op.result], self.stored_bytes[op.result] = weight, freed
            self.operations[op.result] = operations

    def _note_stored(self, x: Value) -> None:
        if (weight := x.weight) and weight.known:
            self.computable[x] = weight
            self.stored_bytes[x] = weight.type.nbytes if weight.splat is None else 0
            self.operations[x] = -_OPERATIONS_PER_STORED_ELEMENT * (weight.size if weight.splat is None else 0)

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
def fold_constants(context: Context, *, growth: int = 4096, tables: tuple[str, ...] = ()) -> None:
    """Compute the ops whose operands are all known, unless that makes the file more than `growth` bytes larger.

    So broadcasts stay broadcasts, a tied weight stays one weight, and a narrow or compressed one stays as it is. A
    fold may take 2^28 operations, and 4,096 more for each stored element that it reads. The results of the ops that
    `tables` lists, such as `sin`, may add up to 16 MiB each.
    """
    require_known("op", tables, ops.DEFINITIONS)
    folder = _Folder(context, growth, tables)
    for op in list(context.module.ops()):
        if op.block:
            folder.visit(op)
    for op, reason in folder.declined.items():
        if op.block:
            context.remark(op, reason)
