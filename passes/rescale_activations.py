import functools
import math
from collections.abc import Iterator

from irt import Context, Op, Promise, Value, define_pass, fp16, ops
from irt.analysis import degree
from irt.ir import is_float
from irt.toolkit import fold_to_constant, is_own_weight

_LEAST_TYPICAL = 2.0**-11
"""A value whose typical elements were scaled below this would lose bits to fp16's subnormal range."""
_MASSIVE = 2.0**13
"""A norm lets single tokens grow this far beyond the others in a residual stream, and no run need have met one."""


def _keeps_scale(op: Op) -> bool:
    """Whether scaling all the float operands of `op` scales its result alike, as with a sum or a maximum."""
    floats = dict.fromkeys(filter(is_float, op.operands), 1)
    return len(op.results) == 1 and is_float(op.result) and degree(op, floats) == 1 and not op.traits.normalises


def _bias(op: Op) -> Value | None:
    return op.operand("bias") if "bias" in op.definition.operand_names else None


def _factors(op: Op) -> list[int]:
    """The positions of the operands each of which, together with any bias, scales the result of `op`."""
    if not (op.traits.vocabulary and op.traits.pure and len(op.results) == 1):
        return []
    stand_ins = [Value(x.type) for x in op.operands]
    twin = Op(op.name, stand_ins, [op.result.type], op.attrs, traits=op.traits)
    shift = dict.fromkeys(filter(None, [_bias(twin)]), 1)
    return [i for i, x in enumerate(stand_ins) if is_float(x) and x not in shift and degree(twin, shift | {x: 1}) == 1]


def _family(start: Value) -> list[Value]:
    """The values that must share the scale of `start`, such as all of a residual stream."""
    family = {start: None}
    pending = [start]
    while pending:
        x = pending.pop()
        for op in filter(_keeps_scale, filter(None, (x.op, *x.users))):
            new = [y for y in (*fp16.float_operands(op), op.result) if y not in family]
            family |= dict.fromkeys(new)
            pending += new
    return list(family)


def _excess(x: Value, context: Context) -> float:
    """How many times its limit `x` is expected to reach."""
    if not ((spread := context.analysis(fp16.survey).spreads.get(x)) and x.op):
        return 0
    expected = spread.peak * fp16.HEADROOM
    if spread.typical < math.inf and any(user.traits.normalises for user in x.users):
        expected = max(expected, spread.typical * _MASSIVE)
    if expected > fp16.limit_of(x.op):
        expected = min(expected, context.analysis(fp16.quick_ranges)[x].magnitude)
    return expected / fp16.limit_of(x.op)


def _exponents(context: Context) -> Iterator[tuple[Value, int]]:
    """The power of 2 for each value that comes near to overflowing, and for its family."""
    spreads, seen = context.analysis(fp16.survey).spreads, set[Value]()
    for start in spreads:
        # Not at once, so that a second run, whose inputs may differ a little, finds nothing to do.
        if start in seen or not (start.op and start.op.block) or _excess(start, context) <= 1.5:
            continue
        seen.update(family := _family(start))
        exponent = -math.ceil(math.log2(max(_excess(x, context) for x in family)))
        neighbours = [op for x in family for op in (x.op, *x.users) if op]
        is_mask = not {x for op in neighbours for x in fp16.masked_operands(op)}.isdisjoint(family)
        if is_mask or not any(map(fp16.is_anchor, neighbours)):
            continue  # Light work is cheap in fp32, and a mask is not meant to fit.
        if min(spreads[x].typical for x in family if x in spreads) * 2.0**exponent < _LEAST_TYPICAL:
            context.remark(start.op, "its values span more than fp16 holds at any scale")
            continue
        yield from ((x, exponent) for x in family)


def _times(x: Value, exponent: int) -> Value:
    """`x` times a power of 2, which goes into a weight if one is at hand."""
    if not exponent or not is_float(x):
        return x
    is_read_once = x.only_user and len(x.users[x.only_user]) == 1
    if (op := x.op) and is_read_once and not x.is_weight:
        if weights := [i for i in _factors(op) if is_own_weight(op.operands[i])]:
            return _rebuilt(op, op.operands, weights[0], exponent, exponent)
        if len(op.operands) == 1 and _keeps_scale(op):
            return ops.rebuild(op, _times(op.operands[0], exponent))
    scaled = functools.reduce(ops.multiply, _powers(exponent), x)
    return fold_to_constant(scaled) if is_own_weight(x) else scaled


def _powers(exponent: int) -> list[float]:
    """Factors that fp16 holds, whose product is 2 to the `exponent`."""
    steps = math.ceil(abs(exponent) / 14)
    return [2.0 ** ((exponent + step) // steps) for step in range(steps)]


def _rebuilt(op: Op, operands: list[Value], factor: int, change: int, total: int, **attrs: float) -> Value:
    """`op` on `operands`, with the one at `factor` scaled by `change`, and the bias by `total` as the result is."""
    operands = [*operands]
    operands[factor] = _times(operands[factor], change)
    if bias := _bias(op):
        operands[op.definition.operand_names.index("bias")] = _times(bias, total)
    return ops.rebuild(op, *operands, **attrs)


class _Rescaler:
    """Each op is replaced by one on scaled values, and a multiplication that undoes that, which its users bypass."""

    def __init__(self, exponents: dict[Value, int]) -> None:
        self.exponents = exponents
        self.scaled = {x: (_times(x, exponent), exponent) for x, exponent in exponents.items() if x.op is None}
        """For a value, the same times a power of 2, and the exponent."""

    def _at(self, x: Value, wanted: int) -> Value:
        held, exponent = self.scaled.get(x, (x, 0))
        return _times(held, wanted - exponent)

    def result(self, op: Op) -> Value | None:
        """The result of `op` at its own scale; None if it has to read its operands as they were."""
        wanted = self.exponents.get(op.result, 0)
        if _keeps_scale(op) and fp16.float_operands(op):
            return ops.rebuild(op, *(self._at(x, wanted) for x in op.operands))
        factors, operands, attrs, natural = _factors(op), [*op.operands], {}, 0
        for position, x in enumerate(op.operands):
            if x in self.scaled and op.traits.normalises and position == 0:
                operands[0], exponent = self.scaled[x]
                attrs["epsilon"] = op.attrs["epsilon"] * 4.0**exponent
            elif x in self.scaled and position in factors:
                operands[position], exponent = self.scaled[x]
                natural += exponent
        # A weight that is shared, as a tied embedding is, would be stored once more.
        factors = [i for i in factors if not operands[i].is_weight or is_own_weight(operands[i])]
        if not factors:
            return _times(ops.rebuild(op, *operands, **attrs), wanted) if attrs or wanted else None
        # Without a weight to take the difference, the op works at the lesser of the two scales.
        weights = [i for i in factors if is_own_weight(operands[i])]
        inside = wanted if weights else min(wanted, natural)
        computed = [i for i in factors if not operands[i].is_weight]
        foldable = [i for i in computed if (source := operands[i].op) and source.traits.contraction]
        factor = (weights or foldable or computed)[0]
        return _times(_rebuilt(op, operands, factor, inside - natural, inside, **attrs), wanted - inside)


@define_pass(Promise.REASSOCIATING)
def rescale_activations(context: Context) -> None:
    """Scale activations that come near to overflowing fp16 down by a power of 2, which is exact.

    The model is run to find them. The factor is folded into the weights that give the values and those that read them,
    and a norm cancels it. So the residual streams of T5 and Gemma fit fp16 with few more ops, or none.
    """
    if not any(map(fp16.is_anchor, context.module.ops())) or not (exponents := dict(_exponents(context))):
        return
    rescaler = _Rescaler(exponents)
    for op in list(context.module.ops()):
        is_concerned = any(x in rescaler.scaled for x in op.operands) or any(x in exponents for x in op.results)
        is_plain = op.block and op.traits.vocabulary and op.traits.pure and len(op.results) == 1
        if is_concerned and is_plain and (scaled := rescaler.result(op)) is not None:
            exponent = exponents.get(op.result, 0)
            restored = functools.reduce(ops.multiply, _powers(-exponent), scaled)
            context.analysis(fp16.survey).carry_over(op.result, scaled, 2.0**exponent)
            if context.replace(op, restored) and exponent:
                rescaler.scaled[restored] = scaled, exponent
