"""`--check`: comparing what a module computes before and after its passes."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from irt import formats
from irt.analysis.closeness import FEW_ELEMENTS, OutputError, scale_of
from irt.checking.cases import Case, default_shapes, given_cases, made_up_cases, tamed
from irt.checking.compressed import compare_compressed
from irt.checking.decoding import check_decoder
from irt.checking.judges import Judges
from irt.checking.native import Native
from irt.checking.references import Reference, reference_for
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.checking.trial import Trial
from irt.decoding import is_decoder
from irt.decoding.rows import are_rows, step_samples, token_rows
from irt.dialects import DIALECTS, expanded
from irt.errors import Error, InputError, UnknownWeightError, UnsupportedError
from irt.inputs import assign_samples, match_inputs, read_samples, with_shapes_of, with_tensor_interface
from irt.ir import Function, Module
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import generate_inputs, sample_inputs
from irt.settings import Check, Settings
from irt.targets import BACKENDS
from irt.targets.numpy import can_interpret

_MOST_EXCUSED = 0.5


def check(
    before: Module, after: Module, promise: Promise, settings: Settings | None = None, how: Check | None = None
) -> Comparison:
    """Run each public function of both modules, which stay as they are, and hold the results to `promise`."""
    settings, how = settings or Settings(), how or Check()
    if how.format is None:
        return _check_at_any_shape(before, after, promise, settings, how, None)
    with tempfile.TemporaryDirectory(prefix="irt-check-") as folder:
        file = Path(folder, f"result.{how.format}")
        (how.write or formats.save)(after, file)
        if formats.FORMATS[how.format].is_readable:
            entry, after = after.main.name, formats.load(file)
            after.entry = entry if any(function.name == entry for function in after.functions) else after.entry
        return _check_at_any_shape(before, after, promise, settings, how, file)


def _check_at_any_shape(
    before: Module, after: Module, promise: Promise, settings: Settings, how: Check, file: Path | None
) -> Comparison:
    if is_decoder(after) and not is_decoder(before):
        return check_decoder(before, after, promise, settings, how)
    if (samples := read_samples(settings.samples)) and are_rows(samples, before):
        settings = replace(settings, inputs=list(step_samples(before, token_rows(samples))))
    before, after = with_tensor_interface(before), with_tensor_interface(after)
    try:
        return _check(before, after, promise, settings, how, file)
    except UnsupportedError:
        # Some ops, such as a resize, can be run only once their shapes are known.
        inputs = match_inputs(before.main, next(iter(settings.samples), None) or sample_inputs(before, settings))
        if (fixed := with_shapes_of(before, inputs)) is before:
            raise
        renamed = dict(zip(after.main.input_names, inputs.values()))
        return _check(fixed, with_shapes_of(after, renamed), promise, settings, how, file)


def _check(
    before: Module, after: Module, promise: Promise, settings: Settings, how: Check, file: Path | None
) -> Comparison:
    comparison = Comparison(promise)
    olds, news = expanded(before).entry_points, expanded(after).entry_points
    by_name = {function.name: function for function in news}
    for old in olds:
        # Conversion may rename a model's only function.
        new = by_name.get(old.name) or (news[0] if len(olds) == 1 and news else None)
        if new is None:
            return replace(comparison, failure=f"the function '{old.name}' is gone", function=old.name)
        subjects = _subject(before, old, how, None, is_original=True), _subject(after, new, how, file, False)
        found = compare(*subjects, promise, settings, how)
        prefix = f"{old.name}:" if len(olds) > 1 else ""
        comparison.outputs += [replace(row, name=prefix + row.name) for row in found.outputs]
        comparison.notes += [note for note in found.notes if note not in comparison.notes]
        if comparison.passed and not found.passed:
            failure = f"in '{old.name}', {found.failure}" if prefix else found.failure
            comparison.failure, comparison.function, comparison.inputs = failure, old.name, found.inputs
    return comparison


def _subject(module: Module, function: Function, how: Check, file: Path | None, is_original: bool) -> Subject:
    made_for = formats.FORMATS[how.format].backend if how.format and file else None
    backend = made_for or DIALECTS[module.dialect].backend
    if backend and backend in BACKENDS and (how.backends or not can_interpret(function)):
        return Subject(
            module, function, Native(backend, module, function.name, file if made_for else None, is_original)
        )
    return Subject(module, function)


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
    return replace(
        worst, all_nan=all(row.all_nan for row in rows), excused=sum(row.excused for row in rows) / len(rows)
    )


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
