from collections.abc import Callable

from irt import Context, Decline, Op, Promise, Value, define_pass, ops, rule
from irt.analysis import layout
from irt.ir import Shape

from .canonicalize import transpose_of_unit_axes
from .cse import merge_repeats

_MAX_ROUNDS = 8
"""Each round merges neighbouring regions, so real models settle in two or three."""


@rule(on=ops.transpose)
def across_reshape(op: Op) -> Value | None:
    """Two transposes merge across a reshape that only splits axes, or only joins them."""
    reshape = op.operands[0].producer("reshape")
    first = reshape.operands[0].producer("transpose") if reshape and reshape.result.only_user else None
    if not (reshape and first and first.result.only_user and first.result.size > 0):
        return None
    x, groups = first.operands[0], ops.reshape_groups(first.result.shape, reshape.result.shape)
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
    finer.sort()
    if len(finer) > max(x.rank, op.result.rank):
        return None
    split = ops.reshape(x, [size for *_, size in finer])
    return ops.reshape(ops.transpose(split, sorted(range(len(finer)), key=lambda i: finer[i][1])), op.result.shape)


@rule(on=ops.transpose)
def into_matmul(op: Op) -> Value | None:
    """The transpose of a product is the product of the transposes, which are only flags."""
    (x,) = op.operands
    if not (x.op and x.only_user and layout.is_swappable(x) and layout.is_swap(op.attrs["perm"])):
        return None
    a, b = x.op.operands
    return ops.matmul(b, a, not x.op.attrs["transpose_b"], not x.op.attrs["transpose_a"])


def choose_layouts(
    context: Context,
    permutable: Callable[[Op], bool] = layout.is_permutable,
    in_layout: Callable[[Op, Shape], Value] = layout.in_layout,
) -> None:
    """Give each region of `permutable` ops the layout that saves most, until none saves anything."""
    if not any(op.name == "transpose" for op in context.module.ops()):
        return

    def keeps_size(op: Op) -> bool:
        return permutable(op) and not op.traits.movement

    for _ in range(_MAX_ROUNDS):
        merge_repeats(context, lambda op: op.name in ("transpose", "reshape"))
        context.apply(into_matmul)
        # A region that does not gain as a whole may gain without what is concatenated to it, such as a cache.
        if not (_one_round(context, permutable, in_layout) or _one_round(context, keeps_size, in_layout)):
            return


def _one_round(context: Context, permutable: Callable[[Op], bool], in_layout: Callable[[Op, Shape], Value]) -> bool:
    changed = False
    for region in layout.regions(context.module.ops(), permutable):
        if all(op.block for op in region.members):
            saving, perm = max(((region.saving(perm), perm) for perm in region.candidates()), default=(0, ()))
            if saving > 0:
                changed |= _permute(context, region, perm, in_layout)
    return changed


def _permute(context: Context, region: layout.Region, perm: Shape, in_layout: Callable[[Op, Shape], Value]) -> bool:
    for op in region.members:
        try:
            in_layout(op, perm)
        except Decline as declined:
            context.remark(op, declined.cause)
            return False
    done = [
        context.replace(op, ops.transpose(in_layout(op, perm), ops.inverse(perm)), "layout") for op in region.members
    ]
    context.settle()
    return None not in done


@define_pass(Promise.REASSOCIATING)
def sink_transposes(context: Context) -> None:
    """Cancel transposes, or fold them into matmul flags, the axes of norms and reductions, and weights.

    Each connected region of ops that work in any layout takes the one that moves the fewest elements at its border.
    """
    choose_layouts(context)
    if context.apply(across_reshape):
        choose_layouts(context)
    context.apply(transpose_of_unit_axes)
    for region in layout.regions(context.module.ops()) if context.explains else ():
        if region.candidates():
            context.remark(next(iter(region.members)), "another layout here would move no fewer elements")
