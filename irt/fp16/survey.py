"""Running a model in full precision, to learn how large its values get and what its outputs should be."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irt import ops
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError
from irt.fp16.graphs import is_steep
from irt.fp16.growth import grown_peaks
from irt.fp16.runs import FEW_TRIPS, Runner, Trial, origin, sketch
from irt.inputs import assign_samples, match_inputs, require_known_weights
from irt.ir import Array, Function, Module, Op, TensorType, Value, is_float
from irt.ir.weights import magnitude
from irt.rewrite.driver import Context
from irt.samples import generate_inputs, takes_weights, typical_sizes
from irt.settings import Settings
from irt.shapes import estimate

_ORDINARY = ("normal", "positive")
_STYLES = ("normal", "silent", "large", "normal", "zero", "tiny", "positive", "huge", "tied", "normal")
"""How inputs are made up, with what tells most first."""
_BUDGET = 0.3
"""About how many seconds the runs on made-up inputs may take together. One is always made."""
_LENGTHS = (64, 1024, 16384)
"""What a free length is made to be: the first at which the model runs."""
_MOST_ELEMENTS = 1 << 23
_LOOP_BUDGET = 1.0
"""About how many seconds the loops may take in the first trial, which shows what they accumulate."""
_FEW_OUTPUTS = 16
_QUERIES_SEEN = 16


class Spread(NamedTuple):
    """How large the elements of a value were."""

    peak: float
    typical: float
    """The median of those that are not 0."""
    least_row: float = math.inf
    """For the operand of an RMS norm, the least root mean square of a row that is not all 0."""


@dataclass
class Survey:
    """What runs in full precision have shown. Only those on ordinary inputs count for the sizes of values."""

    trials: list[Trial] = field(default_factory=list)
    spreads: dict[Value, Spread] = field(default_factory=dict)
    scores: dict[Value, float] = field(default_factory=dict)
    """For the result of each fused attention, the greatest score."""
    grown: dict[Value, float] = field(default_factory=dict)
    """For a value that grows with a flexible length, the peak that is expected at the greatest."""
    obstacle: str | None = None
    """Why a model whose weights are known could not be run."""

    def least_row(self, x: Value) -> float:
        return self.spreads[x].least_row if x in self.spreads else math.inf

    def carry_over(self, old: Value, new: Value, factor: float = 1) -> None:
        """For a value that takes the place of another, times `factor`."""
        if old in self.spreads:
            self.spreads[new] = Spread(*(size * factor for size in self.spreads[old]))
        if old in self.grown:
            self.grown[new] = self.grown[old] * factor

    def _attempt(self, runner: Runner, trial: Trial) -> InputError | None:
        """Run `trial` and add it, or give the reason why the model cannot take its inputs."""
        hook = self._observe if trial.is_ordinary else lambda step, operands, results: results
        try:
            trial.outputs = runner.run(trial, hook)
        except InputError as error:
            return error
        self.trials.append(trial)
        return None

    def _observe(self, step: Op, operands: Sequence[Array], results: list[Array]) -> list[Array]:
        op = origin(step)
        for x, array in zip(op.results if op and op.name == step.name else (), results):
            if is_float(x) and array.size:
                sizes = np.abs(sketch(array, 256))
                sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
                peak, typical, least_row = self.spreads.get(x, Spread(0, math.inf))
                middle = float(sizes[len(sizes) // 2]) if sizes.size else np.inf
                self.spreads[x] = Spread(max(peak, magnitude(array)), min(typical, middle), least_row)
        if op and step.name == op.name == "rms_norm" and (spread := self.spreads.get(op.operands[0])):
            rows = np.sqrt(np.square(operands[0], dtype=np.float32).mean(step.attrs["axes"]))
            self.spreads[op.operands[0]] = spread._replace(least_row=rows.min(initial=spread.least_row, where=rows > 0))
        if op and step.name == op.name == "attention":
            self.scores[op.result] = max(self.scores.get(op.result, 0), greatest_score(step, operands))
        return results


def greatest_score(attention: Op, operands: Sequence[Array]) -> float:
    """Among those of some of the queries, before any mask."""
    query, key = operands[:2]
    some = query[..., :: max(query.shape[-2] // _QUERIES_SEEN, 1), :].astype(np.float32)
    return magnitude(some * attention.attrs["scale"] @ key.mT)


def survey(context: Context) -> Survey:
    """For `context.analysis`. A model with unknown weights is not run, and its survey is empty."""
    return survey_module(context.module, context.settings)


def survey_module(module: Module, settings: Settings) -> Survey:
    """`survey`, outside a pass."""
    found = Survey()
    if not settings.measure:
        return found
    try:
        require_known_weights(module)
        runner = Runner(module)
    except UnknownWeightError:
        return found
    functions = runner.copy.entry_points
    given = assign_samples(functions, settings.samples)
    for function in functions:
        own = [Trial(function.name, each.name, list(each.values()), True) for each in given[function.name]]
        for trial in own[:1]:
            trial.max_trips = _many_trips(function)
        try:
            for trial in own:
                if cause := found._attempt(runner, trial):
                    raise InputError(f"the model cannot run on it: {cause}", trial.name)
            # A lone number cannot vary, so it is taken at its word.
            telling = sum(_has_variety(trial.inputs) or all(x.size == 1 for x in trial.inputs) for trial in own)
            for length in _lengths(function):
                causes = [
                    found._attempt(runner, trial) for trial in _further_trials(function, settings, telling, length)
                ]
                if not causes or not all(causes):
                    break
                found.obstacle = f"it cannot run on made-up inputs: {causes[0]}"
            if _flexible_inputs(function) and not takes_weights(function):
                found.grown |= grown_peaks(runner, function, settings)
        except UnsupportedError as error:
            found.obstacle = error.cause.splitlines()[-1].strip()
    if {trial.function for trial in found.trials if trial.is_ordinary} == given.keys():
        found.obstacle = None
    return found


def _flexible_inputs(function: Function) -> list[Value]:
    return [x for x in function.inputs if isinstance(x.type, TensorType) and not x.type.is_static]


def _lengths(function: Function) -> Iterator[int]:
    """Those of `_LENGTHS` that are worth a try. What suits audio would fill the memory as both sides of an image."""
    yield _LENGTHS[0]
    flexible = _flexible_inputs(function)
    for length in _LENGTHS[1:] if flexible else ():
        sizes = typical_sizes(function, length)
        if all(estimate(sizes.resolve(x.size)) <= _MOST_ELEMENTS for x in flexible):
            yield length


def _further_trials(function: Function, settings: Settings, given: int, length: int) -> Iterator[Trial]:
    """The examples, and as many made-up inputs as are cheap. Beside the user's samples, all count as contrived."""
    # A logarithm makes much of the rare element that comes close to 0.
    has_logarithm = any(op.name == "log" for op in function.body.walk())
    once, each_trip = run_seconds(function)
    count = max(int(_BUDGET / (once + 32 * each_trip)), _least_trials(function)) - given
    trips = itertools.chain([_many_trips(function)] * (not given), itertools.repeat(FEW_TRIPS))
    if settings.examples and function == function.module.main:
        try:
            arrays = list(match_inputs(function, settings.examples).values())
        except Error:  # Some inputs have become weights, or have other shapes now.
            arrays = []
        if _has_variety(arrays):
            count -= 1
            yield Trial(function.name, "the examples", arrays, True, next(trips))
    if takes_weights(function):  # Made-up weights say nothing of the real ones.
        return
    has_floats, sizes = any(map(is_float, function.inputs)), typical_sizes(function, length)
    styles = [style for style in _STYLES if has_floats or style in ("normal", "zero")]
    styles += ["normal"] * len(_STYLES) * has_logarithm
    for seed, style in enumerate(styles[: max(count, 0) if function.inputs else 1]):
        arrays = list(generate_inputs(function, settings, seed, style, sizes=sizes).values())
        yield Trial(function.name, "made-up inputs", arrays, style in _ORDINARY and not given, next(trips))


def _has_variety(arrays: Sequence[Array]) -> bool:
    """Whether inputs are more than placeholders, such as all zeros, which say nothing of real ones."""
    return any(array.size > 1 and np.ptp(array.astype(np.complex64).real) > 0 for array in arrays)


def _least_trials(function: Function) -> int:
    """A few numbers may be right by chance. A steep op has to meet silence and large inputs."""
    if any(isinstance(x.type, TensorType) and estimate(x.size) < _FEW_OUTPUTS for x in function.outputs):
        return 4
    if not any(map(is_steep, function.body.walk())):
        return 1
    return 3 if any(map(is_float, function.inputs)) else 2


def _many_trips(function: Function) -> int:
    return max(int(_LOOP_BUDGET / (run_seconds(function)[1] or 1)), FEW_TRIPS)


def run_seconds(function: Function) -> tuple[float, float]:
    """Guesses at the time of a run outside its loops, and of one trip of each. The clock would make results vary."""
    outside, inside = 1e-4, 0.0
    for op in function.body.walk():
        elements = sum(estimate(x.size) for x in op.results if isinstance(x.type, TensorType))
        seconds = 3e-5 + 1e-9 * elements + 2e-11 * ops.flops(op)
        if op.block is function.body:
            outside += seconds
        else:
            inside += seconds
    return outside, inside
