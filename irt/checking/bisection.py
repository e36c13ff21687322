"""`--bisect`: finding the first rewrite that changes a result."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from irt.checking.comparison import check
from irt.checking.reproducer import write_reproducer
from irt.checking.subject import Subject
from irt.dialects import expanded
from irt.errors import UnsupportedError
from irt.ir import Module, Op
from irt.manager.pipeline import NativeStep, Step, weakest_promise
from irt.manager.running import run_steps
from irt.rewrite.report import Applied, Comparison, Report
from irt.settings import Settings


@dataclass
class Bisection:
    """Where a pipeline first goes wrong. As a string, it says so in a few lines."""

    failure: str | None
    """How the result is wrong, or None if it is not."""
    step: Step | NativeStep | None = None
    """The pass at fault. None if the fault comes after the last, in writing the dialect."""
    rewrite: Applied | None = None
    """The rewrite at fault. None if it is no rewrite but, say, a conversion."""
    overflow: Op | None = None
    """The first op of the result that overflows."""
    reproducer: Path | None = None

    def __str__(self) -> str:
        if self.failure is None:
            return "no rewrite changes the result"
        if rewrite := self.rewrite:
            culprit = f"rule '{rewrite.rule}' of pass '{rewrite.pass_name}', on the {rewrite.op} at {rewrite.location}"
            lines = [f"the first rewrite that changes the result is {culprit}"]
        elif self.step:
            lines = [f"the result first changes in pass '{self.step.name}', before it applies any rule"]
        else:
            lines = ["the result first changes after the last pass, as it is written in its dialect"]
        if op := self.overflow:
            lines.append(f"the first op that overflows {op.result.dtype} is the {op.name} at {op.location}")
        if self.reproducer:
            lines.append(f"{self.reproducer} reproduces it")
        return "\n".join(lines)


def bisect(
    module: Module,
    steps: Sequence[Step | NativeStep],
    settings: Settings | None = None,
    reproducer_path: str | os.PathLike[str] | None = None,
) -> Bisection:
    """Search the passes, and then the rewrites of one pass. `module` stays as it is."""
    settings, promise = settings or Settings(), weakest_promise(steps)

    def compared(result: Module) -> Comparison:
        return check(module, result, promise, settings)

    stages, report = [module], Report()
    final = run_steps(module.copy(), steps, settings, report, lambda _, reached: stages.append(reached.copy()))
    if (outcome := compared(final)).passed:
        return Bisection(None)
    found = Bisection(outcome.failure, overflow=_first_overflow(final, outcome))
    index = bisect_left(range(len(steps)), True, key=lambda i: not compared(stages[i + 1]).passed)
    start, chosen = module, steps
    if index < len(steps):
        step = found.step = steps[index]
        first, count = sum(run.rewrites for run in report.passes[:index]), report.passes[index].rewrites

        def after(rewrites: int) -> Module:
            return _partly(stages[index], step, settings, rewrites)

        needed = bisect_left(range(count), True, key=lambda rewrites: not compared(after(rewrites)).passed)
        found.rewrite = report.rewrites[first + needed - 1] if needed else None
        start, chosen = after(needed - 1) if needed > 1 else stages[index], [step]
    if reproducer_path is not None:
        found.reproducer = Path(reproducer_path)
        write_reproducer(found.reproducer, start, chosen, settings, found.rewrite, outcome)
    return found


def _partly(module: Module, step: Step | NativeStep, settings: Settings, rewrites: int) -> Module:
    """`module` after the first `rewrites` of `step`. It is not built, which only later passes may make possible."""
    reached = []
    try:
        run_steps(module.copy(), [step], settings, Report(), lambda _, now: reached.append(now.copy()), rewrites)
    except UnsupportedError:
        if not reached:
            raise
    return reached[0]


def _first_overflow(module: Module, outcome: Comparison) -> Op | None:
    if outcome.inputs is None:
        return None
    copy = expanded(module)
    function = next((each for each in copy.functions if each.name == outcome.function), copy.main)
    try:
        return Subject(module, function).first_overflow(list(outcome.inputs.values()))
    except UnsupportedError:
        return None
