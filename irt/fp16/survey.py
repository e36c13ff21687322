"""Running a model in full precision, to learn how large its values get and what its outputs should be."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irt.analysis.closeness import FEW_ELEMENTS
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError
from irt.fp16.graphs import is_steep
from irt.fp16.growth import grown_peaks
from irt.fp16.runs import FEW_TRIPS, Runner, Trial, origin, sketch
from irt.inputs import Sample, assign_samples, match_inputs, require_known_weights
from irt.ir import Array, Function, Module, Op, TensorType, Value, is_float
from irt.ir.weights import magnitude
from irt.rewrite.driver import Context
from irt.samples import ever_longer_sizes, generate_inputs, sample_sizes, size_groups, takes_weights
from irt.settings import Settings
from irt.shapes import Assignment, estimate
from irt.targets.numpy import run_seconds

_ORDINARY = ("normal", "positive")
_STYLES = ("normal", "silent", "large", "normal", "zero", "tiny", "positive", "huge", "tied", "normal")
"""How inputs are made up, with what tells most first."""
_BUDGET = 0.3
"""About how many seconds the runs on made-up inputs may take together. One is always made."""
_LOOP_BUDGET = 1.0
"""About how many seconds the loops may take in the first trial, which shows what they accumulate."""
_USUAL_TRIPS = 32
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
    given = assign_samples(runner.copy.entry_points, settings.samples)
    for function in runner.copy.entry_points:
        try:
            _survey_function(found, runner, function, given[function.name], settings)
        except UnsupportedError as error:
            found.obstacle = error.cause.splitlines()[-1].strip()
    if {trial.function for trial in found.trials if trial.is_ordinary} == given.keys():
        found.obstacle = None
    return found


def _survey_function(
    found: Survey, runner: Runner, function: Function, samples: Sequence[Sample], settings: Settings
) -> None:
    telling = 0
    for sample, trips in zip(samples, _trip_limits(function)):
        trial = Trial(function.name, sample.name, list(sample.values()), is_ordinary=True, max_trips=trips)
        if cause := found._attempt(runner, trial):
            raise InputError(f"the model cannot run on it: {cause}", trial.name)
        # A lone number cannot vary, so it is taken at its word.
        telling += _has_variety(trial.inputs) or all(x.size == 1 for x in trial.inputs)
    is_flexible = bool(size_groups(function))
    # Sizes may have to be equal though nothing in the graph says so, as they are in the last resort.
    for sizes in itertools.chain(ever_longer_sizes(function), [sample_sizes(function)] if is_flexible else []):
        causes = [found._attempt(runner, trial) for trial in _further_trials(function, settings, telling, sizes)]
        if not causes or None in causes:
            break
        found.obstacle = f"it cannot run on made-up inputs: {causes[0]}"
    if is_flexible and not takes_weights(function):
        found.grown |= grown_peaks(runner, function, settings)


def _further_trials(function: Function, settings: Settings, given: int, sizes: Assignment) -> Iterator[Trial]:
    """The examples, and as many made-up inputs as are cheap. Beside the user's samples, all count as contrived."""
    once, each_trip = run_seconds(function)
    count = max(int(_BUDGET / (once + _USUAL_TRIPS * each_trip)), _least_trials(function)) - given
    trips = itertools.repeat(FEW_TRIPS) if given else _trip_limits(function)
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
    has_floats = any(map(is_float, function.inputs))
    styles = [style for style in _STYLES if has_floats or style in ("normal", "zero")]
    if any(op.name == "log" for op in function.body.walk()):  # It makes much of the rare element that is close to 0.
        styles += ["normal"] * len(_STYLES)
    for seed, style in enumerate(styles[: max(count, 0) if function.inputs else 1]):
        arrays = list(generate_inputs(function, settings, seed, style, sizes=sizes).values())
        yield Trial(function.name, "made-up inputs", arrays, style in _ORDINARY and not given, next(trips))


def _has_variety(arrays: Sequence[Array]) -> bool:
    """Whether inputs are more than placeholders, such as all zeros, which say nothing of real ones."""
    return any(array.size > 1 and np.ptp(array.astype(np.complex64).real) > 0 for array in arrays)


def _least_trials(function: Function) -> int:
    """A few numbers may be right by chance. A steep op has to meet silence and large inputs."""
    if any(isinstance(x.type, TensorType) and estimate(x.size) < FEW_ELEMENTS for x in function.outputs):
        return 4
    if not any(map(is_steep, function.body.walk())):
        return 1
    return 3 if any(map(is_float, function.inputs)) else 2


def _trip_limits(function: Function) -> Iterator[int]:
    """How far each trial in turn follows a loop."""
    yield max(int(_LOOP_BUDGET / (run_seconds(function)[1] or 1)), FEW_TRIPS)
    yield from itertools.repeat(FEW_TRIPS)
