from irt import Context, Op, Value, define_guard, require
from irt.analysis.chips import chip_named
from irt.ane.work import predict_work
from irt.ir import floating_ops

_SLACK = 1.1
"""A fusion of work that is on the CPU anyway may take small steps along, as a mean does the division of its sum."""


def _needless(op: Op, still_read: set[Value]) -> list[Op]:
    """`op`, and the ops that only it needs."""
    found, pending = {op: None}, [op]
    while pending:
        for source in (x.op for x in pending.pop().operands if x.op and x.op.traits.pure and x.op not in found):
            if all(x not in still_read and x.users.keys() <= found.keys() for x in source.results):
                found[source] = None
                pending.append(source)
    return list(found)


@define_guard
def keep_eligible(context: Context, op: Op, replacement: list[Value]) -> None:
    """Decline each rewrite that is predicted to move arithmetic from the Neural Engine of `--chip` to the CPU.

    It goes around any passes, as in `keep-eligible(fuse,canonicalize)`. An op is judged as if it were in fp16, and in
    the form that `fit-windows`, `split-oversized` and `split-long-axes` would give it.
    """
    chip, added = chip_named(context.settings.chip), floating_ops([x.op for x in replacement])
    if not (after := predict_work(added, chip)).cpu:
        return
    before = predict_work(_needless(op, {*replacement, *(x for each in added for x in each.inputs())}), chip)
    is_worse = after.cpu > _SLACK * before.cpu and after.eligible < before.eligible
    require(not is_worse, f"it would put {after.cpu - before.cpu:,} more operations on the CPU")
