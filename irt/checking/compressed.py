"""Checking a model whose weights were compressed: its outputs may move, but must not be ruined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irt.analysis.closeness import OutputError, distance
from irt.analysis.loss import Loss, gives_logits, loss_of
from irt.checking.cases import Case
from irt.checking.references import Reference
from irt.checking.subject import Subject, as_original
from irt.errors import InputError
from irt.ir import Array
from irt.rewrite.passes import Promise
from irt.rewrite.report import Comparison


class Output(NamedTuple):
    """One output of one run."""

    name: str
    found: Array
    expected: Array
    is_logits: bool


def compare_compressed(before: Subject, after: Subject, cases: Iterable[Case], reference: Reference) -> Comparison:
    """Only the inputs that the model should expect count. A file that is made for a backend is also run there, once."""
    logits = [*map(gives_logits, before.function.outputs)]
    logits += [False] * (len(before.output_names) - len(logits))
    is_made_for_a_backend = bool(after.native and after.native.file and after.is_interpreted)

    def paired(case: Case, results: Sequence[Array], place: str = "") -> Iterator[Output]:
        given = reference(case) or [None] * len(logits)
        for name, found, original, right, is_logits in zip(before.output_names, results, case.original, given, logits):
            expected = original if right is None else as_original(right, original)
            yield Output(name + place, as_original(found, original), expected, is_logits)

    def outputs() -> Iterator[Output]:
        for number, case in enumerate(case for case in cases if case.is_ordinary and case.is_typical):
            inputs = list(case.inputs.values())
            try:
                yield from paired(case, after.run(inputs))
                if after.native and is_made_for_a_backend and not number and after.native.is_cheap(inputs):
                    yield from paired(case, after.run_natively(inputs), f" on {after.native.name}")
            except InputError as error:
                raise _CannotRun(f"the result cannot run on {case.name}: {error}") from None

    try:
        return judge_losses(outputs())
    except _CannotRun as failure:
        return Comparison(Promise.COMPRESSED, failure=str(failure))


class _CannotRun(Exception):
    pass


def judge_losses(outputs: Iterable[Output]) -> Comparison:
    """The runs of each output count together, since compression is meant to be right on the whole."""
    losses: dict[str, Loss] = {}
    worst: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, found, expected, is_logits in outputs:
            losses[name] = losses.get(name, Loss()) + loss_of(found, expected, is_logits)
            gap = distance(found, expected).max(initial=0) if found.shape == expected.shape else np.inf
            worst[name] = max(worst.get(name, 0), float(gap))
    comparison = Comparison(Promise.COMPRESSED)
    for name, loss in losses.items():
        excuse = "not ruined" if worst[name] else None
        comparison.outputs.append(OutputError(name, loss.relative_l2, worst[name], loss.ruin, excuse=excuse))
        comparison.notes += [f"{name} has {loss}"] if loss.rows or loss.integers else []
        if loss.ruin and comparison.passed:
            comparison.failure = f"output '{name}' is ruined: {loss.ruin}"
    if comparison.passed and not any(loss.elements for loss in losses.values()):
        comparison.failure = "the original gives no finite output, so the check proved nothing"
    return comparison
