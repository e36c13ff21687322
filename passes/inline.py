from collections.abc import Callable
from itertools import islice

from irt import Context, Function, Op, Promise, define_pass
from irt.ir.calls import erase_unused_functions, inline_calls

_PINNING = ("sharding", "frontend_attributes", "memory_kind", "no_inline", "inlining_policy")
_HELPER_OPS = 40


def _inline(context: Context, wanted: Callable[[Function], bool]) -> None:
    def allow(call: Op, callee: Function) -> bool:
        if not wanted(callee):
            return False
        attributes = (call.attrs, callee.op.attrs, *callee.input_attrs, *callee.output_attrs)
        if pinned := [name for attrs in attributes for name in attrs if name.endswith(_PINNING)]:
            context.remark(call, f"inlining would lose {pinned[0]}")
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
    """

    _inline(context, lambda callee: True)
    erase_unused_functions(context.module)
