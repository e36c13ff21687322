"""Checking a model whose weights were compressed: its outputs may move, but must not be ruined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irt.analysis.closeness import OutputError, distance
from irt.analysis.loss import Loss, gives_logits, loss_of
from irt.checking.cases import Case
from irt.checking.interface import as_original
from irt.checking.references import Reference
from irt.checking.subject import Subject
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
    pairs = zip(before.function.outputs, after.function.outputs)
    logits = [position for position, pair in enumerate(pairs) if any(map(gives_logits, pair))]
    failures: list[str] = []

    def runs(case: Case, is_first: bool) -> Iterator[tuple[str, list[Array]]]:
        inputs, native = list(case.inputs.values()), after.native
        try:
            yield "", after.run(inputs)
            if is_first and native and native.file and after.is_interpreted and native.is_cheap(inputs):
                yield f" on {native.name}", after.run_natively(inputs)
        except InputError as error:
            failures.append(f"the result cannot run on {case.name}: {error}")

    def outputs() -> Iterator[Output]:
        for number, case in enumerate(case for case in cases if case.is_ordinary and case.is_typical):
            given = reference(case) or [None] * len(case.original)
            for place, results in runs(case, is_first=not number):
                for position, (found, original, right) in enumerate(zip(results, case.original, given)):
                    expected = original if right is None else as_original(right, original)
                    name = before.output_names[position] + place
                    yield Output(name, as_original(found, original), expected, position in logits)

    comparison = judge_losses(outputs())
    return replace(comparison, failure=failures[0]) if failures else comparison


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
