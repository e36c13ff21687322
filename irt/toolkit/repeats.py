"""Common subexpressions."""

from __future__ import annotations

from collections.abc import Callable

from irt.ir import Op, equal_ops
from irt.rewrite.driver import Context


def merge_repeats(context: Context, eligible: Callable[[Op], bool]) -> None:
    """Replace each `eligible` op by an earlier one that computes the same."""
    for function in context.module.functions:
        for op, earlier in equal_ops(function.body, eligible):
            context.replace(op, earlier.results, "cse")
