from collections import defaultdict

from irt import Context, Op, Promise, Value, define_pass, fp16, ops, rule
from irt.analysis.closeness import LOSSY_TOLERANCE
from irt.errors import require_known
from irt.fp16 import Need, Plan, RmsNormForm, width
from irt.ir import F16, F32, is_float


@rule(on=(ops.transpose, ops.reshape, ops.slice))
def move_before_widening(op: Op) -> Value | None:
    (x,) = op.operands
    if not (is_float(x) and x.only_user and (cast := x.producer("cast")) and cast.operands[0].dtype is F16):
        return None
    return ops.cast(ops.rebuild(op, *cast.operands), x.dtype)


def _give_stable_forms(context: Context, plan: Plan, rms_norm: RmsNormForm) -> list[Op]:
    """To the ops that will be in fp16. Gives the ops that this adds."""
    added: list[Op] = []
    for op in list(context.module.ops()):
        if op.block and op not in plan.wide and (form := fp16.stable_form(op, context, rms_norm)) is not None:
            added += context.replace(op, form, "stable-form") or ()
    return added


def _report(context: Context, plan: Plan) -> None:
    """Each kind of need gets one note. `--explain` has a remark for each op."""
    kinds = defaultdict[Need, list[Op]](list)
    for op in (op for op in context.module.ops() if op in plan.wide and width(op)):
        fate = "is widened" if width(op) is F16 else f"stays in {width(op)}"
        context.remark(op, f"{op.name} {fate}: {plan.reason(op)}")
        if plan.wide[op] not in (Need.EDGE, Need.KEPT):
            kinds[plan.wide[op]].append(op)
    for members in kinds.values():
        op = next(filter(fp16.is_anchor, members), members[0])
        others = f" ({len(members)} ops are, for this reason)" if len(members) > 1 else ""
        context.note(op, f"{op.name} is computed in fp32: {plan.reason(op)}{others}")
    for main in context.module.entry_points[:1]:
        if plan.obstacle:
            context.note(main.op, f"the error of fp16 was not measured, since {plan.obstacle}")
        if plan.error > 2 * LOSSY_TOLERANCE:
            context.note(main.op, f"an output is off by {plan.error:.2g} in fp16, and widening ops did not mend that")


def _carry_out(context: Context, plan: Plan) -> None:
    graph = list(context.module.ops())
    narrow = {op for op in graph if op not in plan.wide and width(op)}

    def narrows(op: Op) -> bool:
        return op in narrow or (op.name == "cast" and op.result.dtype is F16)

    for op in reversed(graph):
        # Expanding a compressed weight and then casting it would be work at run time, and no constant.
        if op in narrow and op.traits.weight and width(op) is not F16 and not all(map(narrows, op.result.users)):
            narrow.remove(op)
    for op in (op for op in graph if op.block):
        if op in narrow and (width(op) is not F16 or fp16.raised_epsilon(op)):
            context.replace(op, fp16.computed_in(op, F16), "narrow")
        elif op in plan.wide and (width(op) is F16 or (op.name == "cast" and op.operands[0].dtype is F16)):
            context.replace(op, fp16.computed_in(op, F32), "widen")


def _hoist_casts(context: Context) -> None:
    """A loop would cast what it reads from outside on every trip, as a scan would its whole input."""
    for op in [op for op in context.module.ops() if op.name == "cast"]:
        (x,) = op.operands
        if F16 in (x.dtype, op.result.dtype):
            while (loop := _loop_reading(op, x)) and loop.block and context.record(op, "hoist-cast"):
                loop.block.take(op, before=loop)


def _loop_reading(op: Op, x: Value) -> Op | None:
    """The loop that `op` is directly in, if `x` comes from outside it."""
    if not (block := op.block) or not (loop := block.owner) or loop.name != "while_loop":
        return None
    return None if x in block.arguments or (x.op and x.op.block is block) else loop


@define_pass(Promise.LOSSY)
def to_fp16(context: Context, *, keep: tuple[str, ...] = (), rms_norm: RmsNormForm = "doubled") -> None:
    """Compute in fp16 wherever bounds, the graph's constants and runs show that to be safe. The interface stays.

    Masks are tamed, large activations are rescaled, and ops get their safe forms. The model is then run with fp16's
    rounding, on `--inputs` and on made-up inputs, and ops are widened until its outputs are right, even if they were in
    fp16 already. The kinds of op that `keep` lists are not narrowed.
    """
    require_known("op", keep, ops.DEFINITIONS)
    context.run("keep-integers")
    context.apply(move_before_widening)
    context.run("tame-masks")
    context.run("rescale-activations")
    context.settle()
    plan = Plan(context.module, context.analysis(fp16.quick_ranges))
    plan.read_graph(keep)
    if any(width(op) and op not in plan.wide for op in context.module.ops()):
        survey = context.analysis(fp16.survey)
        plan.read_growth(survey)
        plan.read_steps(_give_stable_forms(context, plan, rms_norm))
        plan.measure(survey)
    _report(context, plan)
    _carry_out(context, plan)
    context.settle()
    _hoist_casts(context)
    context.run("cse")
    context.run("fold-constants")
