"""`--check`: comparing what a module computes before and after its passes, function by function."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from irt import formats
from irt.checking.comparison import compare
from irt.checking.decoding import check_decoder
from irt.checking.native import Native
from irt.checking.subject import Subject
from irt.decoding import is_decoder
from irt.decoding.rows import are_rows, step_samples, token_rows
from irt.dialects import DIALECTS, expanded
from irt.errors import UnsupportedError
from irt.inputs import match_inputs, read_samples, with_shapes_of, with_tensor_interface
from irt.ir import Function, Module
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison
from irt.samples import sample_inputs
from irt.settings import Check, Settings
from irt.targets import BACKENDS
from irt.targets.numpy import can_interpret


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
        original = _subject(before, old, how, None, is_original=True)
        found = compare(original, _subject(after, new, how, file, is_original=False), promise, settings, how)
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
    if not (backend and backend in BACKENDS) or (not how.backends and can_interpret(function)):
        return Subject(module, function)
    return Subject(module, function, Native(backend, module, function.name, file if made_for else None, is_original))
