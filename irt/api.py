"""Running a pipeline over a module, with the checks that go with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path

from irt.errors import CheckError
from irt.ir import Array, Module
from irt.rewrite.manager import run_steps
from irt.rewrite.pipeline import NativeStep, Step, weakest_promise
from irt.rewrite.report import Report
from irt.settings import Settings


def transform(
    module: Module,
    steps: Sequence[Step | NativeStep],
    settings: Settings,
    report: Report,
    check: bool = False,
    reproducer: Path | None = None,
    observe: Callable[[Step | NativeStep, Module], None] | None = None,
) -> Module:
    """Run `steps`, which use up `module`.

    With `check`, results that differ by more than the steps promise raise `CheckError`. With `reproducer`, that error
    also names the first rewrite at fault, and a small file that shows it is written there.
    """
    for name in settings.assume_range:
        module.main.input_index(name)
    if not (check or reproducer):
        return run_steps(module, steps, settings, report, observe)
    from irt import checking

    result = run_steps(module.copy(), steps, settings, report, observe)
    report.comparison = comparison = checking.check(module, result, weakest_promise(steps), settings)
    if not comparison.passed:
        culprit = f"\n{checking.bisect(module, steps, settings, reproducer)}" if reproducer else ""
        raise CheckError(f"the check failed: {comparison.failure}\n{comparison}{culprit}")
    return result


def read_inputs(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an `.npz` or `.safetensors` file."""
    from irt.formats.arrays import read_arrays

    return {name: weight.array() for name, weight in read_arrays(path).items()}


def version() -> str:
    return metadata.version("irt-opt")
