"""Running the steps of a pipeline over a module."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from irt.dialects import DIALECTS, build, dialect_of, view
from irt.errors import Error, RuleError, describe
from irt.ir import Module
from irt.manager.pipeline import NativeStep, Step
from irt.rewrite.driver import Context, blamed_line
from irt.rewrite.report import Applied, PassRun, Report
from irt.settings import Settings


def run_steps(
    module: Module,
    steps: Iterable[Step | NativeStep],
    settings: Settings,
    report: Report,
    observe: Callable[[Step | NativeStep, Module], None] | None = None,
    limit: int | None = None,
) -> Module:
    """Run `steps`, which use up `module`, and return the result in the dialect form.

    `observe` is called after each step. With `limit`, only that many rewrites are made, as bisection needs.
    """
    for step in steps:
        start, rewrites = time.perf_counter(), len(report.rewrites)
        if isinstance(step, Step):
            _run_pass(step, Context(module, step.name, settings, report, limit, DIALECTS[module.dialect]))
        elif limit is None or rewrites < limit:
            module = _run_native(step, module, report)
        report.passes.append(PassRun(step.name, len(report.rewrites) - rewrites, time.perf_counter() - start))
        if observe:
            observe(step, module)
    build(module)
    return module


def _run_pass(step: Step, context: Context) -> None:
    if not step.definition.any_form:
        view(context.module)
    try:
        step.definition.function(context, **step.options)
    except Error:
        raise
    except Exception as error:
        line = blamed_line(error, step.definition.function)
        raise RuleError(f"pass '{step.name}' failed: {describe(error)}", line) from error
    context.settle()


def _run_native(step: NativeStep, module: Module, report: Report) -> Module:
    from irt.mlir.native import run_native

    build(module)
    report.rewrites.append(Applied(step.name, step.name, "builtin.module", module.location))
    result = run_native(module, f"builtin.module({step.spelt()})")
    result.dialect = dialect_of(result)  # A native pass may convert.
    return result
