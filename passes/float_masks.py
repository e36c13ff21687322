from collections.abc import Callable

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.ir import BOOL, F16

_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "bitwise_and": ops.multiply,
    "bitwise_or": ops.maximum,
    "bitwise_xor": lambda a, b: ops.abs(a - b),
    "bitwise_not": lambda a: 1 - a,
}
_MOVES = ("reshape", "transpose", "slice", "flip", "concat", "pad", "tile", "broadcast_to", "reduce_max", "reduce_min")
_WITHOUT_BOOLEAN_FORM = ("bitwise_and", "bitwise_or", "bitwise_xor", "tile", "broadcast_to", "reduce_max", "reduce_min")


def _is_boolean_work(op: Op) -> bool:
    return (op.name in _ARITHMETIC or op.name in _MOVES) and op.result.dtype is BOOL and op.result.tensor.is_static


def _number_behind(flag: Value, numbers: set[Value]) -> Value | None:
    """The ones and zeros that `flag` tests, if this pass made it."""
    test = flag.producer("greater")
    return test.operands[0] if test and test.operands[0] in numbers else None


@define_pass(Promise.EXACT)
def float_masks(context: Context) -> None:
    """Do boolean logic, tiling and reduction as fp16 arithmetic on ones and zeros, which the Neural Engine has."""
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
