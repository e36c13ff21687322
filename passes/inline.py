from irt import Context, Function, Op, Promise, define_pass
from irt.ir.calls import erase_unused_functions, inline_calls

_PINNING = ("sharding", "frontend_attributes", "memory_kind", "no_inline", "inlining_policy")


@define_pass(Promise.EXACT, any_form=True)
def inline(context: Context) -> None:
    """Replace each call by the body of its callee, and drop the private functions that are then unused.

    A recursive call stays, and so does one that carries an annotation, such as a sharding, or whose callee does.
    """

    def allow(call: Op, callee: Function) -> bool:
        attributes = (call.attrs, callee.op.attrs, *callee.input_attrs, *callee.output_attrs)
        if pinned := [name for attrs in attributes for name in attrs if name.endswith(_PINNING)]:
            context.remark(call, f"inlining would lose {pinned[0]}")
            return False
        return context.record(call, "inline")

    context.touch(inline_calls(context.module, allow))
    erase_unused_functions(context.module)
