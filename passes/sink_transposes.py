from irt import Context, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import regions
from irt.shapes import reshape_groups
from irt.toolkit import choose_layouts, transpose_of_unit_axes


@rule(on=ops.transpose)
def across_reshape(op: Op) -> Value | None:
    """Two transposes merge across a reshape that only splits axes, or only joins them."""
    reshape = op.operands[0].producer("reshape")
    first = reshape.operands[0].producer("transpose") if reshape and reshape.result.only_user else None
    if not (reshape and first and first.result.only_user and 0 not in first.result.shape):
        return None
    x, groups = first.operands[0], reshape_groups(first.result.shape, reshape.result.shape)
    if any(len(before) > 1 and len(after) > 1 for before, after in groups):
        return None
    # The finer of the two shapes, with each of its axes tagged by its place in the source and in the result.
    finer = []
    for before, after in groups:
        sizes = [first.result.shape[i] for i in before] if len(before) > 1 else [reshape.result.shape[i] for i in after]
        for k, size in enumerate(sizes):
            if size != 1:
                source = first.attrs["perm"][before[min(k, len(before) - 1)]]
                finer.append(((source, k), (op.attrs["perm"].index(after[min(k, len(after) - 1)]), k), size))
    finer.sort(key=lambda axis: axis[0])
    if len(finer) > max(x.rank, op.result.rank):
        return None
    split = ops.reshape(x, [size for *_, size in finer])
    return ops.reshape(ops.transpose(split, sorted(range(len(finer)), key=lambda i: finer[i][1])), op.result.shape)


@define_pass(Promise.REASSOCIATING)
def sink_transposes(context: Context) -> None:
    """Cancel transposes, or fold them into matmul flags, the axes of norms and reductions, and weights.

    Each connected region of ops that work in any layout takes the one that moves the fewest elements at its border.
    """
    choose_layouts(context)
    if context.apply(across_reshape):
        choose_layouts(context)
    context.apply(transpose_of_unit_axes)
    for region in regions(context.module.ops()) if context.explains else ():
        if region.candidates():
            context.remark(next(iter(region.members)), "another layout here would move no fewer elements")
