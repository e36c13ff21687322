"""Running the steps of a pipeline over a module, and then the passes that its dialect needs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from irt.dialects import DIALECTS, build, convert, dialect_of, unsupported, view
from irt.errors import Error, InvalidOp, RuleError, UsageError, describe
from irt.ir import Module, Op
from irt.manager.pipeline import NativeStep, Step, parse_pipeline
from irt.rewrite.driver import Context, blamed_line
from irt.rewrite.report import Applied, PassRun, Report
from irt.settings import Settings

Observer = Callable[[Step | NativeStep, Module], None]


@dataclass
class PassManager:
    """Runs passes on a module that it uses up. `observe` is called after each, legalising passes included."""

    module: Module
    settings: Settings = field(default_factory=Settings)
    report: Report = field(default_factory=lambda: Report(count=False))
    observe: Observer | None = None

    def run(self, step: Step | NativeStep, limit: int | None = None) -> None:
        """With `limit`, the step makes only that many rewrites, as bisection needs."""
        if refused := self._run(step, limit):
            raise self._refusal(refused)

    def apply(self, pipeline: str) -> Module:
        """Run passes that are written as for `-p`, and give the module."""
        for step in parse_pipeline(pipeline, self.settings):
            self.run(step)
        return self.module

    def _run(self, step: Step | NativeStep, limit: int | None = None) -> dict[Op, str]:
        if isinstance(step, Step) and (needed := step.definition.dialect) not in (None, self.module.dialect):
            raise UsageError(f"{step.name} needs a {needed} module; put convert{{to={needed}}} before it")
        if isinstance(step, NativeStep) or step.definition.form == "dialect":
            self.lower()
        start, rewrites, refused = time.perf_counter(), len(self.report.rewrites), {}
        if isinstance(step, Step):
            refused = self._run_pass(step, limit)
        elif limit != 0:
            self._run_native(step)
        self.report.passes.append(PassRun(step.name, len(self.report.rewrites) - rewrites, time.perf_counter() - start))
        if self.observe:
            self.observe(step, self.module)
        return refused

    def _run_pass(self, step: Step, limit: int | None) -> dict[Op, str]:
        module, function = self.module, step.definition.function
        if step.definition.form == "viewed":
            view(module)
        context = Context(module, step.name, self.settings, self.report, limit, DIALECTS[module.dialect], step.guards)
        try:
            function(context, **step.options)
        except Exception as error:
            if isinstance(error, Error) and not isinstance(error, InvalidOp):
                raise
            raise RuleError(f"pass '{step.name}' failed: {describe(error)}", blamed_line(error, function)) from error
        context.settle()
        context.progress("")
        self.settings = context.settings  # A pass that changes an input restates the samples for it.
        return context.refused

    def _run_native(self, step: NativeStep) -> None:
        from irt.mlir.native import run_native

        self.report.rewrites.append(Applied(step.name, step.name, "builtin.module", self.module.location))
        self.module = run_native(self.module, f"builtin.module({step.spelt()})")
        self.module.dialect = dialect_of(self.module)  # A native pass may convert.

    def lower(self) -> Module:
        """Put the module in the dialect form, or raise one error that lists every op that it cannot express."""
        if not self.module.viewed:
            return self.module
        if successor := DIALECTS[self.module.dialect].written_as:
            convert(self.module, successor)
        dialect = DIALECTS[self.module.dialect]
        legaliser = replace(self, report=self.report.for_legalisation())
        refused = legaliser._collect_refusals(dialect.legalizers)
        while (unbuilt := build(self.module)) and not refused:
            # A builder may spell an op in others that are beyond the limits in their turn.
            before = len(legaliser.report.rewrites)
            refused = legaliser._collect_refusals(dialect.repeated_legalizers)
            if len(legaliser.report.rewrites) == before:
                break
        if refused or unbuilt:
            raise self._refusal(unbuilt | refused)
        return legaliser.apply(",".join(dialect.finishers)) if dialect.finishers else self.module

    def _collect_refusals(self, passes: Iterable[str]) -> dict[Op, str]:
        refused: dict[Op, str] = {}
        for step in parse_pipeline(passes, self.settings):
            refused |= self._run(step)
        return refused

    def _refusal(self, refused: dict[Op, str]) -> Error:
        return unsupported(f"cannot be expressed in {self.module.dialect}", refused)


def run_steps(
    module: Module,
    steps: Iterable[Step | NativeStep],
    settings: Settings,
    report: Report,
    observe: Observer | None = None,
) -> Module:
    """Run `steps`, which use up `module`, and return the result in the dialect form, if its dialect has one."""
    manager = PassManager(module, settings, report, observe)
    for step in steps:
        manager.run(step)
    return manager.lower() if DIALECTS[manager.module.dialect].namespaces else manager.module


def written(module: Module, dialect: str | None = None) -> Module:
    """`module` in the dialect form, of `dialect` if one is given. It is copied if that takes any change."""
    if not module.viewed and dialect in (None, module.dialect):
        return module
    module = module.copy()
    convert(module, dialect or module.dialect)
    return PassManager(module).lower()
