"""Right outputs that come from outside irt: from the framework that a model was exported from, or from files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from irt.analysis.closeness import as_wide
from irt.checking.cases import Case
from irt.errors import InputError, UsageError, describe
from irt.inputs import named_weights, read_samples
from irt.inputs.matching import name_list
from irt.ir import Array
from irt.settings import Check, Settings

Expected: TypeAlias = list[Array | None]
"""An array for each output. A reference may leave some out, such as the new contents of a state."""
Reference: TypeAlias = Callable[[Case], Expected | None]
"""None where it has no answer for the case."""


def reference_for(how: Check, settings: Settings, names: Sequence[str], is_entry: bool) -> Reference:
    """For a function with the outputs `names`."""
    given = how.reference
    if given is None or (callable(given) and not is_entry):
        return lambda case: None
    if callable(given):
        return lambda case: _called(given, case, names)
    samples, answers = read_samples(settings.samples), read_samples(given)
    if not samples:
        raise UsageError("reference outputs need the samples that they are for; give those with --inputs")
    if len(samples) != len(answers):
        counts = f"{len(answers)} for {len(samples)}"
        raise UsageError(f"each sample of the inputs needs one set of reference outputs, but there are {counts}")
    by_sample = {sample.name: answer for sample, answer in zip(samples, answers)}

    def answer_for(case: Case) -> Expected | None:
        answer = by_sample.get(case.name)
        return None if answer is None else _matched(answer, names, answer.name)

    return answer_for


def _called(function: Callable[..., Any], case: Case, names: Sequence[str]) -> Expected:
    try:
        outputs = function(*(array.copy() for array in case.inputs.values()))
    except Exception as error:
        raise InputError(f"the reference fails on {case.name}: {describe(error)}") from error
    if isinstance(outputs, Mapping):
        return _matched(outputs, names, "the reference")
    arrays = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not 0 < len(arrays) <= len(names):
        raise UsageError(f"the reference gives {len(arrays)} outputs, and the model {len(names)}")
    return _matched({f"output{position}": array for position, array in enumerate(arrays)}, names, "the reference", True)


def _matched(arrays: Mapping[str, Any], names: Sequence[str], source: str, by_position: bool = False) -> Expected:
    """By name, or as `output0`, `output1`, ... The first may also be called `expected`."""
    found: Expected = []
    for position, name in enumerate(names):
        keys = [*([] if by_position else [name]), f"output{position}", *([] if position else ["expected"])]
        key = next((key for key in keys if key in arrays), None)
        found.append(as_wide(np.asarray(named_weights({key: arrays[key]})[key].array())) if key else None)
    if all(array is None for array in found):
        cause = f"no array is named after an output: they are {name_list(arrays)}, and the outputs {name_list(names)}"
        raise UsageError(cause, source)
    return found
