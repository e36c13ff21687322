"""Views of the structured ops. Named ones carry their maps and body as a generic does, so one reading serves all."""

from __future__ import annotations

import string
from collections.abc import Callable

import numpy as np

from irt import ops
from irt.dialects.linalg import arithmetic
from irt.dialects.linalg.arithmetic import COMBINERS, CmpF, CmpI
from irt.dialects.linalg.axes import Loops
from irt.dialects.linalg.nest import Nest
from irt.dialects.linalg.scalars import without_index_type
from irt.dialects.linalg.view_windows import convolution, has_windows, pooling
from irt.errors import Decline, require
from irt.ir import BOOL, Op, Value

_ON_BITS = ("arith.ori", "arith.andi", "arith.maxui", "arith.minui")
_FIRST_EXTREME = {
    ("arith.maximumf", "arith.cmpf"): (ops.argmax, CmpF.OGT, CmpF.UGT),
    ("arith.minimumf", "arith.cmpf"): (ops.argmin, CmpF.OLT, CmpF.ULT),
    ("arith.maxsi", "arith.cmpi"): (ops.argmax, CmpI.SGT, None),
    ("arith.minsi", "arith.cmpi"): (ops.argmin, CmpI.SLT, None),
    **{(name, "arith.cmpi"): (ops.argmax, CmpI.UGT, None) for name in ("arith.maxui", "arith.ori")},
    **{(name, "arith.cmpi"): (ops.argmin, CmpI.ULT, None) for name in ("arith.minui", "arith.andi")},
}
"""By combiner and comparison: the op, the predicate that finds a new extreme, and the one that also holds for NaN."""


def structured(op: Op, leaving: bool = False) -> list[Value]:
    nest = Nest(op)
    for step in () if leaving else nest.body:
        arithmetic.require_viewable(step)
    results = []
    for output, yielded, result in zip(nest.outputs, nest.body.results, op.results):
        order = nest.written_loops(output)
        reduced = [loop for loop in nest.sizes if loop not in order]
        if len(op.results) > 1 and not result.users:
            value = nest.operands[output]  # Whatever stood for it would count as a user of the operands.
        elif reduced and any(argument in nest.outputs for argument in nest.arguments(yielded)):
            if yielded.producer("arith.select"):
                value = _position(nest, output, yielded, reduced, exact=not leaving)
            else:
                value = _reduction(nest, output, yielded, reduced)
        else:
            require(all(nest.sizes[loop] == 1 for loop in reduced), "it overwrites each result several times")
            value = nest.spread(nest.lift(yielded, order), order)
        results.append(ops.cast(value, result.dtype))
    return results


def _term(nest: Nest, output: Value, yielded: Value) -> tuple[Op, Value]:
    """The op that combines a term with `output` to give `yielded`, and that term."""
    combiner = yielded.producer(*COMBINERS)
    if not combiner or output not in combiner.operands:
        raise Decline("it reduces with neither a sum, a product, a maximum nor a minimum")
    term = combiner.operands[combiner.operands[0] is output]
    require(not any(argument in nest.outputs for argument in nest.arguments(term)), "a term reads the running result")
    on_bits = nest.operands[output].dtype is BOOL
    fits = combiner.name in _ON_BITS if on_bits else combiner.name not in ("arith.ori", "arith.andi")
    wraps = arithmetic.is_sub_byte(nest.operands[output].dtype) and COMBINERS[combiner.name] in ("add", "multiply")
    require(fits and not wraps, f"it reduces {nest.operands[output].dtype} with {combiner.name}")
    return combiner, term


def _start(nest: Nest, output: Value) -> Value:
    """What a reduction starts from: for a fill of a symbolic shape, the scalar."""
    fill = nest.operands[output].producer("broadcast_to")
    if fill and fill.operands[0].scalar is not None:
        return without_index_type(ops.constant(fill.operands[0].scalar, fill.result.dtype))
    return nest.lift(output, nest.written_loops(output))


def _reading(combiner: Op) -> Callable[[Value], Value]:
    return arithmetic.unsigned if combiner.name.endswith("ui") else lambda x: x


def _reduction(nest: Nest, output: Value, yielded: Value, reduced: list[int]) -> Value:
    combiner, term = _term(nest, output, yielded)
    combine, start = COMBINERS[combiner.name], _start(nest, output)
    reading = _reading(combiner)
    skips_nan = combiner.name.endswith("numf")
    product = term.producer("arith.mulf", "arith.muli") if combine == "add" else None
    loops: Loops
    if has_windows(nest, term):
        require(not skips_nan, "it pools with an op that ignores NaN")
        total, loops = convolution(nest, output, product) if product else pooling(nest, output, term, combine, reading)
    elif product and _contracts(nest, product, reduced):
        total, loops = _contraction(nest, output, product, reduced)
    else:
        loops = list(dict.fromkeys(nest.loops(term) + reduced))
        terms, axes = reading(nest.spread(nest.lift(term, loops), loops)), [loops.index(loop) for loop in reduced]
        if skips_nan:
            missing = arithmetic.is_nan(terms)
            terms = ops.where(missing, ops.neutral(combine, terms.dtype), terms)
        total = ops.REDUCTIONS[combine](terms, axes)
        if skips_nan and (start.scalar is None or np.isnan(start.scalar)):
            total = ops.where(ops.reduce_min(missing, axes), np.nan, total)
    neutral = reading(start).scalar == ops.neutral(combine, total.dtype)
    total = nest.result(output, ops.cast(total, start.dtype), loops)
    return total if neutral else arithmetic.lift(combiner, [total, start])


def _contracts(nest: Nest, product: Op, reduced: list[int]) -> bool:
    """Whether a sum of products reuses its factors, as a matmul does and a sum of squares does not."""
    left, right = ({*nest.loops(factor)} for factor in product.operands)
    return left & right >= {*reduced} and (left != right or nest.op.name not in ("linalg.generic", "linalg.reduce"))


def _contraction(nest: Nest, output: Value, product: Op, reduced: list[int]) -> tuple[Value, Loops]:
    written = nest.written_loops(output)
    factors = sorted(product.operands, key=lambda factor: bool(written) and written[-1] in nest.loops(factor))
    terms = [nest.loops(factor) for factor in factors]
    a, b = (nest.spread(nest.lift(factor, loops), loops) for factor, loops in zip(factors, terms))
    result = [loop for loop in written if loop is not None and loop in terms[0] + terms[1]]
    equation = ops.Equation(*("".join(string.ascii_letters[loop] for loop in loops) for loops in (*terms, result)))
    return ops.einsum(a, b, str(equation)), result


def _position(nest: Nest, output: Value, yielded: Value, reduced: list[int], exact: bool) -> Value:
    """An argmax or argmin: `output` takes the counter whenever a term beats the running extreme."""
    assert yielded.op is not None
    condition, counter, otherwise = yielded.op.operands
    while cast := counter.producer("arith.index_cast"):
        counter = cast.operands[0]
    guard = None
    if both := condition.producer("arith.andi"):
        condition, guard = both.operands[0], both.operands[1].producer("arith.cmpf")
        require(guard, "it is no argmax")
    compare = condition.op
    counts = counter.producer("linalg.index") and nest.counted(counter) == reduced and otherwise is output
    if not (counts and compare and len(compare.operands) == 2 and (best := compare.operands[1]) in nest.outputs):
        raise Decline("it reduces with a selection that is no argmax")
    combiner, term = _term(nest, best, nest.body.results[nest.outputs.index(best)])
    require((combiner.name, compare.name) in _FIRST_EXTREME and term is compare.operands[0], "it is no argmax")
    find, ordered, unordered = _FIRST_EXTREME[combiner.name, compare.name]
    if guard:
        stops_at_nan = guard.operands == [best, best] and guard.attrs["predicate"] == CmpF.OEQ
        require(stops_at_nan and compare.attrs["predicate"] == unordered, "it is no argmax")
    else:
        require(compare.attrs["predicate"] == ordered, "it does not find the first extreme")
        require(unordered is None or not exact, "its position passes over a NaN, which the vocabulary's does not")
    extreme, first = _reading(combiner)(_start(nest, best)), _start(nest, output)
    fresh = extreme.scalar == ops.neutral(COMBINERS[combiner.name], extreme.dtype) and first.scalar == 0
    require(fresh and nest.maps[best] == nest.maps[output], "it starts from an earlier extreme")
    loops = list(dict.fromkeys(nest.loops(term) + reduced))
    found = find(_reading(combiner)(nest.spread(nest.lift(term, loops), loops)), loops.index(reduced[0]))
    return nest.result(output, found, loops)
