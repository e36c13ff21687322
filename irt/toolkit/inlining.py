"""Inlining calls where that loses no annotation."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from irt.ir import Function, Op
from irt.rewrite.calls import erase_unused_functions, inline_calls
from irt.rewrite.driver import Context

_PINNING = ("sharding", "frontend_attributes", "memory_kind", "no_inline", "inlining_policy")
_HELPER_OPS = 40


def _is_manual(call: Op) -> bool:
    """Whether this is the body of a `shard_map`, as XLA's custom calls spell one."""
    neighbours = [x.op for x in call.operands if x.op] + [user for x in call.results for user in x.users]
    marked = (op.attrs for op in neighbours if op.name == "stablehlo.custom_call")
    return any(
        "manual" in attrs.get("mhlo.sharding", "") or "LocalToGlobal" in attrs["call_target_name"] for attrs in marked
    )


def inline_where(context: Context, wanted: Callable[[Function], bool]) -> None:
    """Inline each call of a `wanted` function, unless it carries an annotation such as a sharding."""

    def allow(call: Op, callee: Function) -> bool:
        if not wanted(callee):
            return False
        attributes = (call.attrs, callee.op.attrs, *callee.input_attrs, *callee.output_attrs)
        if pinned := [name for attrs in attributes for name in attrs if name.endswith(_PINNING)]:
            context.remark(call, f"inlining would lose {pinned[0]}")
            return False
        if _is_manual(call):  # XLA aborts once a constant serves both the body and its caller.
            context.remark(call, "inlining would mix a manually sharded body with its caller")
            return False
        return context.record(call, "inline")

    context.touch(inline_calls(context.module, allow))


def inline_helpers(context: Context, *names: str) -> None:
    """Inline the short functions that hold one of the ops `names`: JAX exports `var` and `where` as functions."""

    def is_helper(callee: Function) -> bool:
        body = list(islice(callee.body, _HELPER_OPS))
        return len(body) < _HELPER_OPS and any(op.name in names for op in body)

    before = len(context.report.rewrites)
    inline_where(context, is_helper)
    if len(context.report.rewrites) > before:
        erase_unused_functions(context.module)
