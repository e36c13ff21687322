"""Finding the values that grow with a flexible length, by running the model at two lengths.

A sum over 64 tokens says little of one over 100,000. But if it is 8 times the sum over 8, it will go on so.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from irt.errors import InputError
from irt.fp16.graphs import float_operands, ops_behind, terms_summed
from irt.fp16.runs import Runner, Trial, origin
from irt.ir import Array, Function, Op, Value, is_float
from irt.ir.weights import magnitude
from irt.samples import fits_in_memory, generate_inputs, typical_sizes
from irt.settings import Settings
from irt.shapes import Assignment, Dim, bounds_of, estimate
from irt.shapes.dims import variables_of

_SHORT_LENGTHS = (8, 128, 2048)
"""The first at which the model runs is taken."""
_STRETCH = 8
_MOST_TERMS = 1 << 20
"""How long a sum is taken to get if nothing bounds its length."""
_LINEAR = 0.7
"""From this power of the length on, a value counts as proportional to it. A sum that cancels has the power 0.5."""


class _Run(NamedTuple):
    sizes: Assignment
    peaks: dict[Value, float]

    def count(self, terms: Dim) -> int:
        return estimate(self.sizes.resolve(terms))


def grown_peaks(runner: Runner, function: Function, settings: Settings) -> dict[Value, float]:
    """For each value that grows with a flexible length, how large it is expected to be at the greatest."""
    sums = {op: terms_summed(op) for op in function.body.walk() if _is_flexible_sum(op)}
    for length in _SHORT_LENGTHS if sums else ():
        short_sizes, long_sizes = (_sizes(function, sums.values(), each) for each in (length, length * _STRETCH))
        if length != _SHORT_LENGTHS[0] and not fits_in_memory(function, long_sizes):
            break
        with suppress(InputError):
            short = _run(runner, function, settings, short_sizes)
            if all(map(short.count, sums.values())):
                return _extrapolated(function, sums, short, _run(runner, function, settings, long_sizes))
    return {}


def _is_flexible_sum(op: Op) -> bool:
    """One that a softmax weights is a mean, and needs no run."""
    if not (float_operands(op) and variables_of([terms_summed(op)])):
        return False
    weighting = ops_behind(op.operands, lambda step: step.traits.movement or step.name == "softmax")
    return op.name != "attention" and not any(step.name == "softmax" for step in weighting)


def _sizes(function: Function, counts: Iterable[Dim], length: int) -> Assignment:
    """Sizes with the variables of `counts` at `length`, or at a like multiple of their least."""
    sizes = typical_sizes(function, length)
    for variable in variables_of(counts).intersection(sizes):
        sizes[variable] = variable.nearest(max(length, variable.low * length // _SHORT_LENGTHS[0]))
    return sizes


def _run(runner: Runner, function: Function, settings: Settings, sizes: Assignment) -> _Run:
    """On positive inputs, since real data seldom cancels."""
    run = _Run(sizes, {})

    def observe(step: Op, operands: Sequence[Array], results: list[Array]) -> list[Array]:
        for x, array in zip(step.results, results):
            if is_float(x) and not step.traits.weight:
                run.peaks[x] = max(run.peaks.get(x, 0), magnitude(array))
        return results

    inputs = generate_inputs(function, settings, style="positive", sizes=run.sizes)
    runner.run(Trial(function.name, "made-up inputs", list(inputs.values()), True), observe)
    return run


def _extrapolated(function: Function, sums: dict[Op, Dim], short: _Run, long: _Run) -> dict[Value, float]:
    """Growth starts at a sum and is followed only while it lasts, so that no chance peak is taken for it."""
    grows_with: dict[Value, Dim] = {}
    expected: dict[Value, float] = {}
    for step in function.body.walk():
        terms = sums.get(step, next((grows_with[x] for x in step.operands if x in grows_with), None))
        if terms is None or long.count(terms) <= short.count(terms):
            continue
        for x in (x for x in step.results if short.peaks.get(x) and long.peaks.get(x)):
            power = math.log(long.peaks[x] / short.peaks[x], long.count(terms) / short.count(terms))
            if power >= _LINEAR and (op := origin(step)) and len(op.results) == 1:
                grows_with[x] = terms
                further = min(bounds_of(terms)[1], _MOST_TERMS) / long.count(terms)
                expected[op.result] = max(expected.get(op.result, 0), long.peaks[x] * further ** round(power))
    return expected
