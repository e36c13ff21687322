from irt import Context, Op, Promise, Value, define_pass, fp16, ops, rule
from irt.fp16 import RmsNormForm
from irt.ir import F16


@define_pass(Promise.LOSSY)
def safe_fp16(context: Context, *, rms_norm: RmsNormForm = "doubled") -> None:
    """Give fp16 arithmetic forms that do not overflow or vanish, without changing the type of any result.

    It runs `keep-integers` and `tame-masks`. Softplus, logsumexp and log-softmax are spelt out in their stable forms.
    Where the dialect has no RMS norm, it becomes the layer norm of `x` beside `-x`, which takes the fewest ops; with
    `rms-norm=scaled`, which copies nothing, large rows are scaled down. An fp16 norm whose epsilon would be 0 gets
    1.2e-7, unless its operand may be as small as an input.
    """

    @rule(on=fp16.WITH_STABLE_FORM)
    def stable_form(op: Op) -> Value | None:
        return fp16.stable_form(op, context, rms_norm)

    context.run("keep-integers")
    context.run("tame-masks")
    graph = list(context.module.ops())
    needs = fp16.needs(graph, context.analysis(fp16.quick_ranges))
    for op in graph:
        if (epsilon := fp16.raised_epsilon(op)) and op.result.dtype is F16 and op not in needs:
            context.replace(op, ops.rebuild(op, **epsilon), "vanished-epsilon")
    context.apply(stable_form)
