"""`--bisect`: finding the first rewrite that changes a result."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from irt.checking.modules import check
from irt.checking.reproducer import write_reproducer
from irt.checking.subject import Subject
from irt.dialects import expanded
from irt.errors import UnsupportedError
from irt.ir import Module, Op
from irt.manager import PassManager, run_steps
from irt.manager.pipeline import NativeStep, Step, weakest_promise
from irt.rewrite.report import Applied, Comparison, Report
from irt.settings import Check, Settings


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
            return "no rewrite changes the result on NumPy"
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
    how: Check | None = None,
) -> Bisection:
    """Search the passes, and then the rewrites of one pass. `module` stays as it is."""
    settings, promise = settings or Settings(), weakest_promise(steps)
    on_numpy = Check(reference=how.reference if how else None, backends=False)

    def compared(result: Module) -> Comparison:
        return check(module, result, promise, settings, on_numpy)

    def keep(step: Step | NativeStep, reached: Module) -> None:
        taken.append(step)
        stages.append(reached.copy())

    taken: list[Step | NativeStep] = []  # With the legalising passes.
    stages, report = [module], Report()
    final = run_steps(module.copy(), steps, settings, Report(), keep)
    if (outcome := compared(final)).passed:
        return Bisection(None)
    found = Bisection(outcome.failure, overflow=_first_overflow(final, outcome))
    index = bisect_left(range(len(taken)), True, key=lambda i: not compared(stages[i + 1]).passed)
    start, chosen = module, steps
    if index < len(taken):
        step = found.step = taken[index]
        PassManager(stages[index].copy(), settings, report).run(step)

        def after(rewrites: int) -> Module:
            return _partly(stages[index], step, settings, rewrites)

        needed = bisect_left(range(len(report.rewrites)), True, key=lambda count: not compared(after(count)).passed)
        found.rewrite = report.rewrites[needed - 1] if needed else None
        if step in steps:  # Writing any other stage would run the legalising pass, and so hide its fault.
            start, chosen = after(needed - 1) if needed > 1 else stages[index], [step]
    if reproducer_path is not None:
        found.reproducer = Path(reproducer_path)
        suspect = None if chosen is steps else found.rewrite
        write_reproducer(found.reproducer, start, chosen, settings, suspect, outcome)
    return found


def _partly(module: Module, step: Step | NativeStep, settings: Settings, rewrites: int) -> Module:
    """`module` after the first `rewrites` of `step`. It is not built, which only later passes may make possible."""
    manager = PassManager(module.copy(), settings)
    manager.run(step, limit=rewrites)
    return manager.module


def _first_overflow(module: Module, outcome: Comparison) -> Op | None:
    if outcome.inputs is None:
        return None
    copy = expanded(module)
    function = next((each for each in copy.functions if each.name == outcome.function), copy.main)
    try:
        return Subject(module, function).first_overflow(list(outcome.inputs.values()))
    except UnsupportedError:
        return None
