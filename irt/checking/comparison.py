"""Comparing one function before and after its passes, on each of its cases."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from irt.analysis.closeness import FEW_ELEMENTS, OutputError, scale_of
from irt.checking.cases import Case, default_shapes, given_cases, made_up_cases, tamed
from irt.checking.compressed import compare_compressed
from irt.checking.judges import Judges
from irt.checking.references import Reference, reference_for
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.checking.trial import Trial
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError
from irt.inputs import assign_samples
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import generate_inputs
from irt.settings import Check, Settings

_MOST_EXCUSED = 0.5


def compare(
    before: Subject,
    after: Subject,
    promise: Promise,
    settings: Settings,
    how: Check | None = None,
    standard: Standard | None = None,
) -> Comparison:
    """One function before and after. A `standard` takes the place of the one that `promise` implies."""
    counts = [(len(side.function.inputs), len(side.output_names)) for side in (before, after)]
    if counts[0] != counts[1]:
        changed = "the inputs and outputs were {} and {}, and are now {} and {}".format(*counts[0], *counts[1])
        return Comparison(promise, failure=changed)
    standard = standard or Standard.of(promise, before.floats, after.floats)
    function = before.function
    reference = reference_for(how or Check(), settings, before.output_names, function == function.module.main)
    given = assign_samples(function.module.entry_points, settings.samples)[function.name]
    if failure := _fails_at_default_shape(before, after, settings):
        return Comparison(promise, failure=failure)
    cases = given_cases(before, given) if given else made_up_cases(before, after, standard, settings)
    if promise is Promise.COMPRESSED:
        return compare_compressed(before, after, cases, reference)
    judges, tables = Judges(before, after), list[list[OutputError]]()
    warnings: list[str] = []
    for trial in _trials(before, after, cases, standard):
        failure, rows = _judge(judges, trial, reference, may_skip=not given and bool(tables))
        if failure and rows and trial.only_outgrows_its_floats():
            warnings = [f"warning: inputs far larger than 1 overflow; give --inputs if the model meets such. {failure}"]
        elif failure:
            return Comparison(promise, rows, failure, inputs=trial.case.inputs, notes=list(judges.notes.values()))
        tables += [rows] if rows and trial.case.is_ordinary else []
    rows = list(map(_summary, zip(*tables)))
    return Comparison(promise, rows, _why_nothing_is_proved(rows), notes=[*judges.notes.values(), *warnings])


def _trials(before: Subject, after: Subject, cases: Iterator[Case], standard: Standard) -> Iterator[Trial]:
    """The first case is ordinary. Outputs are kept for all cases only if some are so small as to need the others."""
    seen = [next(cases)]
    if any(array.size < FEW_ELEMENTS for array in seen[0].original):
        seen += cases
    outputs = list(zip(*(case.original for case in seen if case.is_ordinary)))
    usual = [sorted(map(scale_of, arrays))[len(arrays) // 2] for arrays in outputs]
    by_chance = [scale / 4 if arrays[0].size < FEW_ELEMENTS else 0 for scale, arrays in zip(usual, outputs)]
    for case in itertools.chain(seen, cases):
        if case.is_ordinary:
            yield Trial(before, after, case, standard, by_chance)
        else:
            lenient = standard.on_contrived_inputs(case.is_typical)
            by_design = [scale * standard.rounding.epsilon / lenient.tolerance for scale in usual]
            yield Trial(before, after, case, lenient, list(map(max, by_chance, by_design)))


def _judge(judges: Judges, trial: Trial, reference: Reference, may_skip: bool) -> tuple[str | None, list[OutputError]]:
    """Why the result fails the trial, if it does, and the error of each output in the first verdict."""
    try:
        expected = reference(trial.case)
    except InputError:
        if may_skip:  # The model's author knows best which inputs it takes.
            return None, []
        raise
    tables = []
    try:
        for rows, how in judges.verdicts(trial, expected):
            if failed := next((row for row in rows if row.problem), None):
                changed = f"output '{failed.name}' changed {how}".strip()
                return f"{changed}: {failed.problem}, on {trial.case.name}", rows
            tables.append(rows)
    except (UnsupportedError, UnknownWeightError):
        raise
    except Error as error:
        return f"the result cannot run on {trial.case.name}: {error}", []
    return None, [replace(rows[0], excused=max(row.excused for row in rows)) for rows in zip(*tables)]


def _summary(rows: Sequence[OutputError]) -> OutputError:
    """The worst of the `rows` of one output."""
    worst = max(rows, key=lambda row: (row.relative_l2, row.excuse is not None))
    excused = sum(row.excused for row in rows) / len(rows)
    return replace(worst, all_nan=all(row.all_nan for row in rows), excused=excused)


def _why_nothing_is_proved(rows: Sequence[OutputError]) -> str | None:
    if rows and all(row.all_nan for row in rows):
        return "the original's own output is all NaN, so the check proved nothing; give --inputs, or --reference"
    if doubtful := next((row for row in rows if row.excused > _MOST_EXCUSED), None):
        changed = f"output '{doubtful.name}' changed in {doubtful.excused:.0%} of its elements"
        return f"{changed}. Near ties could explain each, but so many that the check proved nothing"
    return None


def _fails_at_default_shape(before: Subject, after: Subject, settings: Settings) -> str | None:
    """Core ML loads a model at its default shape, whatever shapes it is given later."""
    shapes = default_shapes(after)
    if shapes is None or shapes == default_shapes(before) or not after.is_interpreted:
        return None
    inputs, errors = generate_inputs(after.function, settings), []
    for arrays in tamed(inputs):
        try:
            after.run(list(arrays.values()))
            return None
        except InputError as error:
            errors.append(error)
    spelt = ", ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in zip(inputs, shapes))
    return f"the result cannot run at its default shape, {spelt}: {errors[0]}"
