"""All the runs by which a result is judged on one case: on NumPy, on backends, and against a given reference."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from irt import ops
from irt.analysis.closeness import OutputError
from irt.checking.references import Expected
from irt.checking.subject import Subject
from irt.checking.trial import Trial
from irt.dialects import DIALECTS
from irt.dialects.dialect import Departure
from irt.errors import Error, UnsupportedError
from irt.ir import Array, Op


class Verdict(NamedTuple):
    rows: list[OutputError]
    how: str = ""
    """Of what run, and against what, for a message. Nothing for the plain comparison."""

    @property
    def passed(self) -> bool:
        return not any(row.problem for row in self.rows)


class Judges:
    """Serves all cases of one function. An `Error` from `verdicts` means that the result cannot run."""

    def __init__(self, before: Subject, after: Subject) -> None:
        self._before, self._after = before, after
        self.notes = {
            subject: f"{title} was run on {subject.native.name} alone"
            for subject, title in ((before, "the original"), (after, "the result"))
            if subject.native and not subject.is_interpreted
        }
        self._lost: set[Subject] = set()
        """Those whose backend has failed, and is not asked again."""
        steps = [op for op in after.function.body.walk() if op.traits.vocabulary and op.traits.pure]
        departures = DIALECTS[after.module.dialect].departures() if after.is_interpreted else ()
        self._departures = {each: affected for each in departures if (affected := set(filter(each.affects, steps)))}

    def verdicts(self, trial: Trial, expected: Expected | None) -> Iterator[Verdict]:
        if expected:
            yield Verdict(trial.judge_run(trial.result, expected), "against the reference")
        if not expected or trial.standard.by_element:
            yield Verdict(trial.judge())
        if trial.case.is_typical:
            yield from (self._pessimistic(trial, departure, expected) for departure in self._departures)
        if trial.case.is_ordinary:
            yield from self._on_backends(trial, expected)

    def _pessimistic(self, trial: Trial, departure: Departure, expected: Expected | None) -> Verdict:
        affected = self._departures[departure]
        found = trial.run(self._after, functools.partial(_departing, departure, lambda op: op in affected))
        verdict = Verdict(trial.judge_run(found, expected), departure.name)
        if not verdict.passed and departure in DIALECTS[self._before.module.dialect].departures():
            # What the original would already get wrong is not the passes' doing.
            original = trial.run(self._before, functools.partial(_departing, departure, departure.affects))
            return Verdict(trial.judge_run(found, [*original]), departure.name)
        return verdict

    def _on_backends(self, trial: Trial, expected: Expected | None) -> Iterator[Verdict]:
        before, after = self._before, self._after
        original = None if expected else self._run(trial, before, "the original", must_run=False)
        same_backend = before.native and after.native and before.native.name == after.native.name
        is_made_for_it = bool(after.native and after.native.file)
        found = self._run(trial, after, "the result", is_made_for_it or bool(same_backend and original))
        place = f"on {after.native.name}" if after.native and found else "on numpy"
        if original and before.native and not Verdict(trial.judge_run(original)).passed:
            against = f"against the original on {before.native.name}, which irt reads otherwise"
            yield Verdict(trial.judge_run(found or trial.result, [*original]), f"{place}, {against}")
        elif found:
            yield Verdict(trial.judge_run(found, expected), place)

    def _run(self, trial: Trial, subject: Subject, title: str, must_run: bool) -> list[Array] | None:
        """The outputs on the subject's own backend, if that is at hand and has not given them already."""
        native = subject.native
        if not (native and subject.is_interpreted and subject not in self._lost and native.is_cheap(trial.inputs)):
            return None
        try:
            outputs = subject.run_natively(trial.inputs)
            if len(outputs) != len(trial.original):
                raise UnsupportedError("it keeps its states to itself")
        except Error as error:
            if must_run and not isinstance(error, UnsupportedError):
                raise
            self._lost.add(subject)
            self.notes[subject] = f"{title} could not be run on {native.name}: {error.cause.splitlines()[0]}"
            return None
        self.notes[subject] = f"{title} was also run on {native.name}"
        return trial.aligned(outputs)


def _departing(departure: Departure, affects: Callable[[Op], bool], op: Op, arrays: Sequence[Array]) -> list[Array]:
    return departure.evaluate(op, arrays) if affects(op) else ops.evaluate(op, arrays)
