"""`--check`: comparing what a module computes before and after its passes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from irt.analysis.closeness import OutputError, tolerance
from irt.checking.subject import Subject
from irt.checking.trial import Trial
from irt.dialects import expanded
from irt.errors import InputError, UnsupportedError
from irt.inputs import assign_samples, match_inputs, with_shapes_of, with_tensor_interface
from irt.ir import Array, Function, Module
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import generate_inputs, sample_inputs
from irt.settings import Settings

_ORDINARY = ("normal", "normal", "positive")
_STYLES = {
    Promise.EXACT: (*_ORDINARY, "large", "small", "tied", "nan", "infinite"),
    Promise.REASSOCIATING: (*_ORDINARY, "large", "small", "tied", "nan"),
    Promise.LOSSY: _ORDINARY,
}
_NOT_FINITE = ("nan", "infinite")


def check(before: Module, after: Module, promise: Promise, settings: Settings | None = None) -> Comparison:
    """Run each public function of both modules, which stay as they are, and hold the results to `promise`."""
    settings, before, after = settings or Settings(), with_tensor_interface(before), with_tensor_interface(after)
    try:
        return _check(before, after, promise, settings)
    except UnsupportedError:
        # Some ops, such as a resize, can be run only once their shapes are known.
        inputs = match_inputs(before.main, next(iter(settings.samples), None) or sample_inputs(before, settings))
        if (fixed := with_shapes_of(before, inputs)) is before:
            raise
        renamed = dict(zip(after.main.input_names, inputs.values()))
        return _check(fixed, with_shapes_of(after, renamed), promise, settings)


def _check(before: Module, after: Module, promise: Promise, settings: Settings) -> Comparison:
    comparison = Comparison(promise)
    olds, news = expanded(before).entry_points, expanded(after).entry_points
    by_name = {function.name: function for function in news}
    for old in olds:
        # Conversion may rename a model's only function.
        new = by_name.get(old.name) or (news[0] if len(olds) == 1 and news else None)
        if new is None:
            return replace(comparison, failure=f"the function '{old.name}' is gone", function=old.name)
        found = _compare(*_subjects(before, old, after, new), promise, settings)
        prefix = f"{old.name}:" if len(olds) > 1 else ""
        comparison.outputs += [replace(row, name=prefix + row.name) for row in found.outputs]
        if comparison.passed and not found.passed:
            failure = f"in '{old.name}', {found.failure}" if prefix else found.failure
            comparison.failure, comparison.function, comparison.inputs = failure, old.name, found.inputs
    return comparison


def _subjects(before: Module, old: Function, after: Module, new: Function) -> tuple[Subject, Subject]:
    try:
        return Subject(before, old), Subject(after, new)
    except UnsupportedError:
        if before.dialect != "stablehlo" or after.dialect != "stablehlo":
            raise
        return Subject(before, old, on_xla=True), Subject(after, new, on_xla=True)


def _compare(before: Subject, after: Subject, promise: Promise, settings: Settings) -> Comparison:
    sizes = [(len(side.function.inputs), len(side.output_names)) for side in (before, after)]
    if sizes[0] != sizes[1]:
        return Comparison(
            promise, failure="the inputs and outputs were {} and {}, and are now {} and {}".format(*sizes[0], *sizes[1])
        )
    floats = before.floats if promise is Promise.LOSSY else before.floats | after.floats
    relative = tolerance(max(floats, key=lambda dtype: dtype.epsilon, default=None))
    rows: list[OutputError] = []
    for style, inputs in _samples(before, promise, settings):
        trial = Trial(before, after, list(inputs.values()), promise, relative, style not in (None, *_ORDINARY))
        try:
            trial.original  # noqa: B018 (the original may refuse contrived inputs, which is not the passes' fault)
        except InputError:
            if rows:
                continue
            raise
        try:
            found = trial.judge()
        except InputError as error:
            return Comparison(promise, rows, f"the result cannot run: {error}", inputs=inputs)
        if failed := next((row for row in found if row.problem), None):
            return Comparison(promise, found, f"output '{failed.name}' changed: {failed.problem}", inputs=inputs)
        rows = list(map(_worse, rows, found)) if rows and style in (None, *_ORDINARY) else rows or found
        if style and not before.is_small and (style == "positive" or not any(row.all_nan for row in rows)):
            break
    if rows and all(row.all_nan for row in rows):
        return Comparison(promise, rows, "the original's own output is all NaN, so the check proved nothing")
    return Comparison(promise, rows)


def _samples(subject: Subject, promise: Promise, settings: Settings) -> Iterator[tuple[str | None, dict[str, Array]]]:
    function = subject.function
    if given := assign_samples(function.module.entry_points, settings.samples)[function.name]:
        yield from ((None, sample) for sample in given)
        return
    for seed, style in enumerate(_STYLES[promise] if function.inputs else _ORDINARY[:1]):
        if not (settings.assume_finite and style in _NOT_FINITE):
            yield style, generate_inputs(function, settings, seed, style)


def _worse(a: OutputError, b: OutputError) -> OutputError:
    return replace(max(a, b, key=lambda row: row.relative_l2), all_nan=a.all_nan and b.all_nan)
