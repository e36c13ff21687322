import heapq
from collections import defaultdict

from irt import Context, Function, Op, Promise, define_pass
from irt.analysis.chips import chip_named
from irt.ane import placement
from irt.dialects.listing import is_constant
from irt.ir import StateType, TensorType

_FLEXIBLE = (
    "every op is predicted to run on the CPU, since the Neural Engine needs fixed shapes; "
    "--input-shape gives an input one or several"
)


def _predecessors(work: list[Op]) -> dict[Op, set[Op]]:
    """What must run before each op: the producers of its inputs, and the op that last touched a state."""
    members, found, last_effect = set(work), {}, None
    for op in work:
        found[op] = {x.op for x in op.inputs() if x.op in members and x.op}
        if op.regions or not op.results or any(isinstance(x.type, StateType) for x in op.operands):
            found[op] |= {last_effect} if last_effect else set()
            last_effect = op
    return found


def _order(on_cpu: dict[Op, bool], start_on_cpu: bool) -> list[Op]:
    """Run all that is ready on one device before handing over to the other, which makes the fewest hand-overs."""
    work = list(on_cpu)
    position, waiting, successors = {op: i for i, op in enumerate(work)}, _predecessors(work), defaultdict(list)
    ready: dict[bool, list[int]] = {True: [], False: []}
    for op in work:
        for earlier in waiting[op]:
            successors[earlier].append(op)
        if not waiting[op]:
            ready[on_cpu[op]].append(position[op])
    order, device = [], start_on_cpu
    while ready[True] or ready[False]:
        device = device if ready[device] else not device
        order.append(op := work[heapq.heappop(ready[device])])
        for later in successors[op]:
            waiting[later].remove(op)
            if not waiting[later]:
                heapq.heappush(ready[on_cpu[later]], position[later])
    return order


def _reorder(function: Function, context: Context) -> None:
    body, predicted = function.body, placement.predict(function, chip_named(context.settings.chip))
    on_cpu = {op: predicted[op] is not None for op in body if op in predicted}
    if on_cpu and all(on_cpu.values()):
        if any(isinstance(x.type, TensorType) and not x.type.is_static for x in function.inputs):
            context.note(function.op, _FLEXIBLE)
        else:
            context.remark(function.op, "every op is predicted to run on the CPU, so there is nothing to group")
    # The present order wins no tie: sizes are computed afresh where they are first needed, and so would wander.
    orders = [_order(on_cpu, True), _order(on_cpu, False), list(on_cpu)]
    best = min(orders, key=lambda order: placement.hand_overs(map(on_cpu.get, order)))
    if best != list(on_cpu) and not context.record(function.op, "group-by-device"):
        return
    placed: set[Op] = set()

    def place(op: Op) -> None:
        # Each constant goes just before its first user, so that the order depends on nothing else.
        for x in op.inputs():
            if x.op and x.op.block is body and x.op not in placed and is_constant(x.op):
                place(x.op)
        placed.add(op)
        if op is not body.last:
            body.take(op, before=body.last)

    for op in (*best, body.last):
        assert op is not None
        place(op)


@define_pass(Promise.EXACT, form="dialect", dialect="mil")
def group_by_device(context: Context) -> None:
    """Order the ops so that the CPU and the Neural Engine are predicted to hand over as seldom as can be.

    Integer and boolean work so moves to the edges. Placement is predicted for MIL's own ops, so this serves MIL alone.
    """
    for function in context.module.functions:
        _reorder(function, context)
