from collections.abc import Callable
from itertools import islice

from irt import Context, Function, Op, Promise, define_pass
from irt.ir.calls import erase_unused_functions, inline_calls

_PINNING = ("sharding", "frontend_attributes", "memory_kind", "no_inline", "inlining_policy")
_HELPER_OPS = 40


def _is_manual(call: Op) -> bool:
    """Whether this is the body of a `shard_map`, as XLA's custom calls spell one."""
    neighbours = [x.op for x in call.operands if x.op] + [user for x in call.results for user in x.users]
    marked = (op.attrs for op in neighbours if op.name == "stablehlo.custom_call")
    return any(
        "manual" in attrs.get("mhlo.sharding", "") or "LocalToGlobal" in attrs["call_target_name"] for attrs in marked
    )


def _inline(context: Context, wanted: Callable[[Function], bool]) -> None:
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
    _inline(context, is_helper)
    if len(context.report.rewrites) > before:
        erase_unused_functions(context.module)


@define_pass(Promise.EXACT, any_form=True)
def inline(context: Context) -> None:
    """Replace each call by the body of its callee, and drop the private functions that are then unused.

    A recursive call stays, and so does one that carries an annotation, such as a sharding, or whose callee does.
    The body of a `shard_map` stays a function where it was one.
    """
    _inline(context, lambda callee: True)
    erase_unused_functions(context.module)
