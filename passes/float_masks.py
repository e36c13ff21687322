from collections.abc import Callable

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.analysis import Ranges
from irt.ir import BOOL, F16, TensorType

_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "bitwise_and": ops.multiply,
    "bitwise_or": ops.maximum,
    "bitwise_xor": lambda a, b: ops.abs(a - b),
    "bitwise_not": lambda a: 1 - a,
}
_WITHOUT_BOOLEAN_FORM = ("bitwise_and", "bitwise_or", "bitwise_xor", "tile", "broadcast_to", "reduce_max", "reduce_min")
_EXACT_ON_INTEGERS = ("add", "subtract", "maximum", "minimum", "abs")
_COMPARABLE = 2047
"""fp16 rounds no other integer to or past one of at most this size."""
_MAX_DEPTH = 8


def _only_moves(op: Op) -> bool:
    """Whether `op` picks among elements by their place or their order, and so does the same in any type."""
    if not (op.traits.selects and len(op.results) == 1) or op.traits.elementwise:
        return False
    return not ops.DEFINITIONS[op.name].positions(op)


def _in_fp16(x: Value, ranges: Ranges, depth: int = _MAX_DEPTH) -> Value:
    """The integers `x` cast to fp16, with the cast before as much of their work as gives the same."""
    if depth and x.dtype.is_integer and (op := x.op) and op.operands and len(set(x.users)) == 1:
        if op.name == "cast" and op.operands[0].dtype is BOOL:
            return ops.cast(op.operands[0], F16)
        exact = op.name in _EXACT_ON_INTEGERS and all(ranges[y].fits(F16) for y in (x, *op.operands))
        if exact or _only_moves(op):
            return ops.rebuild(op, *(_in_fp16(y, ranges, depth - 1) for y in op.operands))
    return ops.cast(x, F16)


def _feeding_integers(graph: list[Op]) -> set[Op]:
    """The ops whose booleans go into integer work, which is on the CPU whatever they are."""
    found: set[Op] = set()
    for op in reversed(graph):
        types = [x.type.dtype for x in op.results if isinstance(x.type, TensorType)]
        feeds = BOOL in types and any(user in found for x in op.results for user in x.users)
        if feeds or any(dtype.is_integer for dtype in types):
            found.add(op)
    return found


def _compare_in_fp16(context: Context) -> None:
    graph = list(context.module.ops())
    integer_work, ranges = _feeding_integers(graph), context.ranges
    for op in graph:
        if not (op.block and op.traits.comparison and op.operands[0].dtype.is_integer) or op in integer_work:
            continue
        # A comparison of an input, element by element, costs the CPU no more than its cast would.
        if all(x.is_weight or (x.op is None and x.size == op.result.size) for x in op.operands):
            continue
        if any(ranges[x].within(-_COMPARABLE, _COMPARABLE) for x in op.operands):
            context.replace(op, ops.rebuild(op, *(_in_fp16(x, ranges) for x in op.operands)), "compare-in-fp16")
        else:
            context.remark(op, f"neither side is known to lie within {_COMPARABLE} of 0; --assume-range may show it")


def _is_boolean_work(op: Op) -> bool:
    return (op.name in _ARITHMETIC or _only_moves(op)) and op.result.dtype is BOOL


def _number_behind(flag: Value, numbers: set[Value]) -> Value | None:
    """The ones and zeros that `flag` tests, if this pass made it."""
    test = flag.producer("greater")
    return test.operands[0] if test and test.operands[0] in numbers else None


@define_pass(Promise.EXACT)
def float_masks(context: Context) -> None:
    """Do boolean logic, tiling and reduction as fp16 arithmetic on ones and zeros, which the Neural Engine has.

    Integers are compared in fp16 where the range of one side shows that to give the same.
    """
    _compare_in_fp16(context)
    numbers: set[Value] = set()
    for op in list(context.module.ops()):
        if not op.block or not (op.name == "cast" or _is_boolean_work(op)) or all(map(ops.is_known, op.operands)):
            continue
        behind = [_number_behind(x, numbers) for x in op.operands]
        if op.name == "cast":
            if behind[0] and op.result.dtype.is_float:
                context.replace(op, ops.cast(behind[0], op.result.dtype), "mask-as-number")
        elif any(behind) or op.name in _WITHOUT_BOOLEAN_FORM:
            operands = [number or ops.cast(x, F16) for number, x in zip(behind, op.operands)]
            number = _ARITHMETIC[op.name](*operands) if op.name in _ARITHMETIC else ops.rebuild(op, *operands)
            if number.op and number.op.name == "broadcast_to":
                # The test goes after a `tile`; it would slip in front of a broadcast, which would be boolean again.
                core = ops.to_rank(number.op.operands[0], number.rank)
                number = ops.tile(core, [size // each for size, each in zip(number.shape, core.shape)])
            numbers.add(number)
            context.replace(op, ops.greater(number, 0), "mask-as-number")
