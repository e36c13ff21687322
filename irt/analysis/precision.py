"""Precision analysis: the float ops that fp16 would get wrong, each with the reason."""

from __future__ import annotations

from collections.abc import Sequence

from irt import ops
from irt.analysis.ranges import Ranges
from irt.ir import F16, Op, TensorType, Value, Weight

LARGEST: float = F16.limits[1]
SMALLEST_ACCURATE = 1e-5
"""Below this, fp16 rounds a number by more than 0.3%."""
MASK = -1e4
"""What hides a score from a softmax in fp16: six of these can be summed, and the exponential of one is 0."""
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
CONTRACTIONS = ("matmul", "einsum", "linear", "conv", "attention")

_SCALING = ("multiply", "divide")
_ARITHMETIC = (*_SCALING, "add", "subtract", "power", "fmod", "mod", "floor_divide", *CONTRACTIONS)
_NORMALISING = ("softmax", "layer_norm", "rms_norm", "group_norm")
_BOUNDED = (*_NORMALISING, "sin", "cos", "tanh", "sigmoid", "erf", "atan", "sign", "log", "sqrt", "rsqrt")
_SAFE_INSIDE = (*_NORMALISING, "log_softmax", "logsumexp", "gelu", "silu", "softplus", "reduce_mean", "average_pool")
_EXACTING = ("sin", "cos", "tan", "floor", "ceil", "round_even", "round_away", "fmod", "mod")
_PASS_SCORES_ON = ("add", "subtract", "multiply", "where", "maximum", "minimum", "cast")
_QUANTISING = ("mil.quantize", "mil.dequantize")
_LEAST_SCORE_FACTOR = 0.01
"""A `MASK` that is scaled by less no longer hides anything."""
_EXACT_INTEGERS = 2 / F16.epsilon
_MAX_COORDINATES = 4
_SQUARABLE = 128
_SQUARES = "a sum of squares overflows fp16 once an element passes 255"
_WIDENED = "the model widens it on purpose"


def is_float(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.type.dtype.is_float


def float_operands(op: Op) -> list[Value]:
    """Those that are computed, not weights."""
    return [x for x in op.operands if is_float(x) and not x.is_weight]


def overflows(weight: Weight | None) -> bool:
    if weight is None or not weight.known or not weight.type.dtype.is_float or weight.type.dtype is F16:
        return False
    return weight.magnitude > LARGEST


def scaled_down(x: Value, axes: ops.Axes) -> Value:
    """`x`, with each row along `axes` that passes `_SQUARABLE` scaled down to that."""
    return x * (_SQUARABLE / ops.maximum(ops.reduce_max(ops.abs(x), axes), _SQUARABLE))


def is_scaled_down(x: Value) -> bool:
    """Whether `x` is what `scaled_down` gives, so that fp16 holds its square."""
    if not (product := x.producer("multiply")):
        return False
    row, factor = product.operands
    for name, position in (("divide", 1), ("maximum", 0), ("reduce_max", 0), ("abs", 0)):
        if not (op := factor.producer(name)) or any(
            y.scalar != _SQUARABLE for y in op.operands if y is not op.operands[position]
        ):
            return False
        factor = op.operands[position]
    return factor is row


def is_switch(x: Value) -> bool:
    """Whether `x` is spelt as a mask of ones and zeros is: `cast(m)`, `1 - m` or `m - 1`."""
    while x.op and (x.op.traits.movement or (x.op.name == "cast" and is_float(x.op.operands[0]))):
        x = x.op.operands[0]
    shift = x.producer("add", "subtract")
    return bool(x.producer("cast") or (shift and {1, -1} & {y.scalar for y in shift.operands}))


def score_ops(graph: Sequence[Op]) -> set[Op]:
    """The ops whose results end up nowhere but in the scores of a softmax, where `MASK` hides as much as less does."""
    found: set[Op] = set()

    def takes_scores(user: Op, x: Value) -> bool:
        if user.name == "multiply" and user in found:
            factor = user.operands[user.operands[0] is x]
            return is_switch(factor) or abs(factor.scalar or 0) >= _LEAST_SCORE_FACTOR
        return user in found or user.name == "softmax" or (user.name == "attention" and x not in user.operands[:3])

    for op in reversed(graph):
        passes_on = (op.traits.movement or op.name in _PASS_SCORES_ON) and is_float(op.result)
        if (passes_on or op.name in _QUANTISING) and all(takes_scores(user, op.result) for user in op.result.users):
            found.add(op)
    return found


def wide_ops(graph: Sequence[Op], ranges: Ranges) -> dict[Op, str]:
    """The ops of `graph`, given in execution order, that can be seen to need more than fp16 without running it."""
    wide: dict[Op, str] = {}
    ending, scores = _ending_in_outputs(graph), score_ops(graph)
    for op in graph:
        if reason := _source(op, ranges, op in ending) or _inherited(op, wide, op in ending, op in scores):
            wide[op] = reason
    return wide | dict.fromkeys(_exacting_chains(graph), "it leads to an angle or an integer, which fp16 would blur")


def _source(op: Op, ranges: Ranges, ending: bool) -> str | None:
    """Why the values that `op` itself brings in do not fit."""
    if not (op.traits.vocabulary and op.results and is_float(result := op.result)) or result.dtype is F16:
        return None
    if op.name == "cast" and op.operands[0].dtype is F16:
        return _WIDENED
    if reason := _unheld_integers(op, ranges):
        return reason
    if (op.name in _ARITHMETIC or ending) and any(overflows(x.weight) for x in op.operands):
        return "a constant is too large for fp16"
    if op.name in _SCALING and any(0 < abs(x.scalar or 0) < SMALLEST_ACCURATE for x in op.operands):
        return "a factor is too small for fp16"
    is_square = op.name == "multiply" and op.operands[0] is op.operands[1] and not is_scaled_down(op.operands[0])
    if is_square and any(user.traits.reduction or user.name in ("add", "subtract") for user in result.users):
        return _SQUARES
    return None


def _unheld_integers(op: Op, ranges: Ranges) -> str | None:
    if op.name != "arange" and not (op.name == "cast" and op.operands[0].dtype.is_integer):
        return None
    found = ranges[op.operands[0] if op.operands else op.result]
    return None if found.fits(F16) else f"fp16 cannot hold every integer in {found}"


def _hands_on(op: Op, reason: str, user: Op) -> bool:
    """Whether the result of a wide op needs its width still. A filter bank's powers do, up to their logarithm."""
    if op.name not in CONTRACTIONS:
        return op.name not in _BOUNDED
    floors = user.name == "clip" or (user.name in ("add", "maximum") and user.operands[1].scalar is not None)
    return reason == _SQUARES and (floors or user.name in ("log", "log1p", "sqrt"))


def _inherited(op: Op, wide: dict[Op, str], ending: bool, is_score: bool) -> str | None:
    """A wide value stays wide until it is bounded again, or until it spreads over a larger tensor of activations."""
    operands = float_operands(op)
    carriers = [x.op for x in operands if x.op in wide and x.op and _hands_on(x.op, wide[x.op], op)]
    if not carriers or not op.results or not op.traits.pure:
        return None
    reason = wide[carriers[0]]
    if op.name in _SAFE_INSIDE and all(each.name == "cast" and wide[each] == _WIDENED for each in carriers):
        return None
    if op.name in CONTRACTIONS:
        narrowed_again = all(user.name == "cast" for user in op.result.users)
        return reason if len(carriers) == len(operands) and (reason != _WIDENED or narrowed_again) else None
    if is_score and op.name == "multiply" and op.operands[1].scalar in (MASK, -MASK):
        return None
    grows = op.result.size > max(each.result.size for each in carriers)
    spreads = len(carriers) < len(operands) and (grows or is_score)
    return reason if ending or not spreads else None


def _ending_in_outputs(graph: Sequence[Op]) -> set[Op]:
    """The ops from which only light work leads to the results, so that keeping them wide costs little."""
    ending: set[Op] = set()
    for op in reversed(graph):
        heavy = op.name in (*CONTRACTIONS, *_BOUNDED) or not (op.traits.vocabulary or op.next is None)
        if not heavy and all(user in ending for x in op.results for user in x.users):
            ending.add(op)
    return ending


def _is_light(op: Op) -> bool:
    if op.name in ("linear", "matmul"):
        # A few coordinates times their frequencies, as in Fourier features.
        return 0 < op.operands[0].shape[-2 if op.attrs.get("transpose_a") else -1] <= _MAX_COORDINATES
    return op.traits.elementwise or op.traits.movement or op.traits.reduction or op.name == "cumsum"


def _is_exacting(op: Op) -> bool:
    """Whether the absolute error of its operands counts, and not the relative."""
    if op.name in COMPARISONS:
        limits = [x.weight for x in op.operands if is_float(x) and x.weight and x.weight.known]
        return any(limit.magnitude > _EXACT_INTEGERS for limit in limits)
    return op.name in _EXACTING or (op.name == "cast" and op.result.dtype.is_integer)


def _leading_to_exacting(members: Sequence[Op]) -> list[Op]:
    """The exacting ops among `members`, and those whose floats lead to one."""
    found: dict[Op, None] = {}
    for op in reversed(members):
        if _is_exacting(op) or (is_float(op.result) and any(user in found for user in op.result.users)):
            found[op] = None
    return list(found)


def _exacting_chains(graph: Sequence[Op]) -> list[Op]:
    """Angles and floats that become integers, where light work on wide floats gives them straight from the inputs."""
    shallow: dict[Op, None] = {}
    for op in filter(_is_light, graph):
        wide = any(is_float(x) and x.dtype is not F16 for x in (*op.operands, *op.results))
        if wide and all(x.op is None or (x.op in shallow and x.dtype is not F16) for x in float_operands(op)):
            shallow[op] = None
    return _leading_to_exacting(list(shallow))


def rounding_ops(graph: Sequence[Op], ranges: Ranges) -> dict[Op, str]:
    """The fp16 ops by which integers that it may not hold become angles, or integers again."""
    reasons: dict[Op, str] = {}
    for op in filter(_is_light, graph):
        sources = [x.op for x in float_operands(op) if x.op in reasons and x.op and x.op.name not in _BOUNDED]
        if op.result.dtype is F16 and (reason := _unheld_integers(op, ranges)):
            reasons[op] = reason
        elif sources and len(sources) == len(float_operands(op)) and sources[0].result.dtype is F16:
            reasons[op] = reasons[sources[0]]
    return {op: reasons[op] for op in _leading_to_exacting(list(reasons))}
