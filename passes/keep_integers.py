import math

from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.fp16 import LARGEST
from irt.ir import I32, I64, is_float

_MAX_DEPTH = 32
_IDLE = (("maximum", -math.inf), ("minimum", math.inf))


def _steps(op: Op) -> list[tuple[str, float]] | None:
    """`op` as binary ops that each have a number on the right."""
    if op.name == "clip":
        return [step for step in (("maximum", op.attrs["low"]), ("minimum", op.attrs["high"])) if step not in _IDLE]
    if op.name in ("relu", "floor"):
        return [("maximum" if op.name == "relu" else "floor", 0)]
    if op.name not in ("add", "subtract", "maximum", "minimum", "multiply", "divide") or op.operands[1].scalar is None:
        return None
    number = op.operands[1].scalar
    return [("divide", 1 / number) if op.name == "multiply" and number else (op.name, number)]


def _is_modest_integer(number: float) -> bool:
    return abs(number) < LARGEST and number == int(number)


def _fraction(x: Value, depth: int = _MAX_DEPTH) -> tuple[Value, int] | None:
    """The floats `x` as integers over a denominator, if they are."""
    if not (depth and is_float(x) and (op := x.op)):
        return None
    if op.name == "cast":
        return (op.operands[0], 1) if op.operands[0].dtype in (I32, I64) else _fraction(op.operands[0], depth - 1)
    if (steps := _steps(op)) is None or not (found := _fraction(op.operands[0], depth - 1)):
        return None
    top, bottom = found
    for name, number in steps:
        if name == "multiply" or not _is_modest_integer(number * bottom):
            return None
        if name == "floor":
            top, bottom = (ops.floor_divide(top, bottom) if bottom > 1 else top), 1
        elif name != "divide":
            top = ops.as_values(ops.DEFINITIONS[name](top, int(number * bottom)))[0]
        elif number >= 1 and _is_modest_integer(number):
            bottom *= int(number)
        else:
            return None
    return top, bottom


@rule(on=ops.cast)
def integers_throughout(op: Op) -> Value | None:
    if op.result.dtype not in (I32, I64) or not (found := _fraction(op.operands[0])) or found[1] != 1:
        return None
    return ops.cast(found[0], op.result.dtype) if found[0].shape == op.result.shape else None


@define_pass(Promise.LOSSY)
def keep_integers(context: Context) -> None:
    """Do in integers the simple arithmetic that leads through floats from integers to integers.

    PyTorch computes the lengths of sequences so, and fp16 would round them. A result changes only where floats erred.
    """
    context.apply(integers_throughout)
