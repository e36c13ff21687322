import math

from irt import Axis, Context, Op, Promise, Rewrite, Value, bind, define_pass, either, maybe_cast, ops, require, rule
from irt.ir import BOOL, F16
from irt.shapes import at_most
from irt.toolkit import is_fixed, source_of


def _flag_behind(x: Value) -> tuple[Value, Value] | None:
    """If one boolean decides between two numbers to give `x`: the boolean, and those numbers as (if true, if false)."""
    if (op := x.producer("cast")) and op.operands[0].dtype is BOOL:
        return op.operands[0], ops.constant([1, 0], x.dtype)
    if (op := x.producer("where")) and op.operands[0].shape == x.shape:
        numbers = [branch.scalar for branch in op.operands[1:]]
        return None if None in numbers else (op.operands[0], ops.constant(numbers, x.dtype))
    return None


@rule(on=lambda op: op.traits.elementwise and op.name != "bitcast")
def two_valued(op: Op) -> Value | None:
    """Arithmetic and comparisons on a mask of two values come down to one choice, or to the boolean itself."""
    varying = [x for x in op.operands if x.scalar is None]
    if len(varying) != 1 or varying[0].shape != op.result.shape or not (found := _flag_behind(varying[0])):
        return None
    flag, numbers = found
    pair = ops.rebuild(op, *(numbers if x is varying[0] else ops.constant(x.scalar, x.dtype) for x in op.operands))
    if_true, if_false = ops.known_weight(pair).array()
    if pair.dtype is BOOL and if_true != if_false:
        return flag if if_true else ops.bitwise_not(flag)
    if (if_true, if_false) == (1, 0):
        return ops.cast(flag, pair.dtype)
    if if_true == if_false:
        return None
    return ops.where(flag, ops.constant(if_true, pair.dtype), ops.constant(if_false, pair.dtype))


@rule(on=ops.cast)
def reduced_flags(op: Op) -> Value | None:
    """MIL takes the `any` or `all` of booleans as numbers."""
    reduction = op.operands[0].producer("reduce_max", "reduce_min")
    widening = reduction and reduction.operands[0].producer("cast")
    if not (reduction and widening and widening.operands[0].dtype is op.result.dtype is BOOL):
        return None
    require(at_most(1, widening.result.size), "it may reduce nothing, which gives another answer")
    return ops.rebuild(reduction, widening.operands[0])


def _is_product(x: Value) -> bool:
    op = source_of(x)[0].op
    if op and op.name in ("multiply", "divide") and op.operands[1].scalar is not None:
        op = source_of(op.operands[0])[0].op
    return bool(op and op.name in ("matmul", "einsum"))


def _hidden_rows(scores: Value, axis: int, context: Context) -> Value | None:
    """Where the mask in `scores` is minus infinity all along `axis`; None if that is nowhere."""
    if _is_product(scores):
        return None
    source, moves = source_of(scores)
    terms = source.op.operands if source.op and source.op.name == "add" else []
    masks = [term for term in terms if not _is_product(term)]
    require(len(masks) == 1, "the guarded scores are not a product and a mask")
    (mask,) = masks
    if (found := context.ranges[mask]).is_finite:
        require(mask.dtype is not F16 or found.low > F16.limits[0] / 2, "the masked scores may overflow in fp16")
        return None
    require(all(move.name == "cast" for move in moves), "the mask has another layout")
    hidden = ops.reduce_min(ops.equal(ops.to_rank(mask, scores.rank), -math.inf), axis)
    return None if is_fixed(mask) and not ops.known_weight(hidden).array().any() else hidden


@rule
def guarded_softmax(x: Value, axis: Axis, weights: Value) -> Rewrite:
    """PyTorch gives zeros for a row of scores that are all minus infinity. With finite products, the mask decides."""
    softmax = bind(weights, maybe_cast(ops.softmax(maybe_cast(x), axis)))
    hidden = ops.equal(maybe_cast(x), -math.inf)
    any_shown = ops.reduce_max(either(ops.bitwise_not(hidden), ops.not_equal(maybe_cast(x), -math.inf)), axis)
    none_shown = either(ops.reduce_min(hidden, axis), ops.bitwise_not(any_shown))

    def simpler(x: Value, axis: int, weights: Value, context: Context) -> Value:
        rows = _hidden_rows(x, axis, context)
        return weights if rows is None else ops.where(rows, 0, weights)

    return Rewrite(either(ops.where(none_shown, 0, softmax), ops.where(any_shown, softmax, 0)), to=simpler, shared=True)


@define_pass(Promise.REASSOCIATING)
def fuse_masks(context: Context) -> None:
    """Simplify the arithmetic that makes attention masks, and PyTorch's guard around a softmax of masked scores.

    The guard goes where the mask hides no whole row, and otherwise tests the mask instead of every score.
    """
    context.apply(two_valued, reduced_flags, guarded_softmax)
