"""Precision analysis: the float ops that fp16 would get wrong, each with the reason."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from irt import ops
from irt.analysis.ranges import Ranges
from irt.ir import F16, Op, TensorType, Value, Weight
from irt.shapes import at_most, estimate

LARGEST: float = F16.limits[1]
SMALLEST_ACCURATE = 1e-5
"""Below this, fp16 rounds a number by more than 0.3%."""
MASK = -1e4
"""What hides a score from a softmax in fp16: six of these can be summed, and the exponential of one is 0."""
MASKING = -3e4
"""A number this low is meant as a mask. Two of them overflow when they are summed."""
EPSILON = 1e-7
"""About the least that does not round to 0."""
VANISHING = EPSILON / 2
"""An epsilon below this rounds to 0, or nearly so."""

_COMPRESSING = ("softmax", "layer_norm", "rms_norm", "group_norm", "log", "sqrt", "rsqrt")
"""Their results are modest however large their operands are, though no range shows it."""
_PASS_SCORES_ON = ("add", "subtract", "multiply", "where", "maximum", "minimum", "cast")
_QUANTISING = ("quantize", "dequantize")
_LEAST_SCORE_FACTOR = 0.01
"""A `MASK` that is scaled by less no longer hides anything."""
_EXACT_INTEGERS = 2 / F16.epsilon
_MAX_COORDINATES = 4
_SQUARABLE = 128


class Need(enum.Enum):
    """Why a value needs more than fp16. Each is worded for `--explain`."""

    WIDENED = "the model widens it on purpose"
    INTEGERS = "fp16 cannot hold every integer that it may be"
    LARGE_CONSTANT = "a constant is too large for fp16"
    SMALL_FACTOR = "a factor is too small for fp16"
    SQUARES = "a sum of squares overflows fp16 once an element passes 255"
    ABSOLUTE_PRECISION = "it leads to an angle or an integer, which fp16 would blur"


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
            factor = user.operands[1 if user.operands[0] is x else 0]
            return is_switch(factor) or abs(factor.scalar or 0) >= _LEAST_SCORE_FACTOR
        return user in found or user.name == "softmax" or (user.name == "attention" and x not in user.operands[:3])

    for op in reversed(graph):
        passes_on = (op.traits.movement or op.name in _PASS_SCORES_ON) and is_float(op.result)
        if (passes_on or op.name in _QUANTISING) and all(takes_scores(user, op.result) for user in op.result.users):
            found.add(op)
    return found


def wide_ops(graph: Sequence[Op], ranges: Ranges) -> dict[Op, Need]:
    """The ops of `graph`, given in execution order, that can be seen to need more than fp16 without running it."""
    wide: dict[Op, Need] = {}
    ending, scores = _ending_in_outputs(graph), score_ops(graph)
    for op in graph:
        if need := _own_need(op, ranges, op in ending) or _inherited_need(op, wide, op in ending, op in scores):
            wide[op] = need
    return wide | dict.fromkeys(_exacting_chains(graph), Need.ABSOLUTE_PRECISION)


def _own_need(op: Op, ranges: Ranges, ending: bool) -> Need | None:
    """Why the values that `op` itself brings in do not fit."""
    if not (op.traits.vocabulary and op.results and is_float(result := op.result)) or result.dtype is F16:
        return None
    if op.name == "cast" and op.operands[0].dtype is F16:
        return Need.WIDENED
    if _has_unheld_integers(op, ranges):
        return Need.INTEGERS
    computes = op.traits.contraction or (op.traits.elementwise and not op.traits.selects and len(op.operands) == 2)
    if (computes or ending) and any(overflows(x.weight) for x in op.operands):
        return Need.LARGE_CONSTANT
    if result.producer("multiply", "divide") and any(0 < abs(x.scalar or 0) < SMALLEST_ACCURATE for x in op.operands):
        return Need.SMALL_FACTOR
    is_square = op.name == "multiply" and op.operands[0] is op.operands[1] and not is_scaled_down(op.operands[0])
    if is_square and any(user.traits.reduction or user.name in ("add", "subtract") for user in result.users):
        return Need.SQUARES
    return None


def _has_unheld_integers(op: Op, ranges: Ranges) -> bool:
    if op.name != "arange" and not (op.name == "cast" and op.operands[0].dtype.is_integer):
        return False
    return not ranges[op.operands[0] if op.operands else op.result].fits(F16)


def _bounds_its_result(op: Op) -> bool:
    """Whether the result of `op` is modest however large its operand is."""
    if op.name in _COMPRESSING or not (op.traits.elementwise and len(op.operands) == 1 and is_float(op.result)):
        return op.name in _COMPRESSING
    anything = Value(op.operands[0].type)
    return not op.attrs and Ranges()[op.clone({op.operands[0]: anything}).result].magnitude <= _SQUARABLE


def _hands_on(op: Op, need: Need, user: Op) -> bool:
    """Whether the result of a wide op needs its width still. A filter bank's powers do, up to their logarithm."""
    if not op.traits.contraction:
        return not _bounds_its_result(op)
    floors = user.name == "clip" or (user.name in ("add", "maximum") and user.operands[1].scalar is not None)
    return need is Need.SQUARES and (floors or user.name in ("log", "log1p", "sqrt"))


def _inherited_need(op: Op, wide: dict[Op, Need], ending: bool, is_score: bool) -> Need | None:
    """The need that `op` takes over from its operands, unless it is where that need ends."""
    operands = float_operands(op)
    sources = [x.op for x in operands if x.op and x.op in wide and _hands_on(x.op, wide[x.op], op)]
    if not sources or not op.results or not op.traits.pure:
        return None
    need, meets_narrow = wide[sources[0]], len(sources) < len(operands)
    if op.traits.wide_inside and all(each.name == "cast" and wide[each] is Need.WIDENED for each in sources):
        return None  # The op widens by itself.
    if op.traits.contraction:
        # A product is worth its width only if all its factors need it, or if the model widened just this one.
        is_cast_back = all(user.name == "cast" for user in op.result.users)
        return None if meets_narrow or (need is Need.WIDENED and not is_cast_back) else need
    if is_score and op.name == "multiply" and op.operands[1].scalar in (MASK, -MASK):
        return None  # It has become a mask that fp16 holds.
    # A statistic or a mask ends where it is applied to activations.
    is_applied = is_score or estimate(op.result.size) > max(estimate(each.result.size) for each in sources)
    return None if meets_narrow and is_applied and not ending else need


def _ending_in_outputs(graph: Sequence[Op]) -> set[Op]:
    """The ops from which only light work leads to the results, so that keeping them wide costs little."""
    ending: set[Op] = set()
    for op in reversed(graph):
        heavy = op.traits.contraction or _bounds_its_result(op) or not (op.traits.vocabulary or op.is_terminator)
        if not heavy and all(user in ending for x in op.results for user in x.users):
            ending.add(op)
    return ending


def _is_light(op: Op) -> bool:
    if op.name in ("linear", "matmul"):
        # A few coordinates times their frequencies, as in Fourier features.
        return at_most(ops.terms_summed(op), _MAX_COORDINATES)
    return op.traits.elementwise or op.traits.movement or op.traits.reduction or op.name == "cumsum"


def _is_exacting(op: Op) -> bool:
    """Whether the absolute error of its operands counts, and not the relative."""
    if op.traits.comparison:
        limits = [x.weight for x in op.operands if is_float(x) and x.weight and x.weight.known]
        return any(limit.magnitude > _EXACT_INTEGERS for limit in limits)
    if op.name == "cast":
        return op.result.dtype.is_integer
    return op.traits.elementwise and op.name not in ("sign", "bitcast") and ops.error_flow(op) >= ops.ErrorFlow.PERIODIC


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


def rounding_ops(graph: Sequence[Op], ranges: Ranges) -> dict[Op, Need]:
    """The fp16 ops by which integers that it may not hold become angles, or integers again."""
    rounded: dict[Op, None] = {}
    for op in filter(_is_light, graph):
        operands = float_operands(op)
        carries = all(x.op and x.op in rounded and not _bounds_its_result(x.op) for x in operands)
        if (op.result.dtype is F16 and _has_unheld_integers(op, ranges)) or (
            operands and carries and operands[0].dtype is F16
        ):
            rounded[op] = None
    return dict.fromkeys(_leading_to_exacting(list(rounded)), Need.INTEGERS)
