"""The same op on other axes: transposed, regrouped, cut, or with a batch axis in front.

Each is written once, over axis signatures, so it serves every op whose attributes say which are about axes. Each
declines unless the new op is found to mean the same.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from irt.errors import Decline, InvalidOp, require
from irt.ir import DEFINITIONS, I32, Op, TensorType, Value
from irt.ops.definition import constant, rebuild_all
from irt.ops.parameters import Axes, Axis, ResultShape
from irt.ops.shape import expand_dims, reshape, to_rank, transpose
from irt.ops.signatures import AxisKind, AxisSignature, Factor, Labels, signature
from irt.shapes import Dim, Ints, Shape, padded_to, permuted, reshape_groups

_Names: TypeAlias = Sequence[Hashable]
"""For each axis of a tensor, what it stands for both before and after the change."""


_APART = "the reshape mixes an axis that an operand varies along with one that it does not"


class _Tensor(NamedTuple):
    shape: Shape
    names: _Names


def _rebuilt(
    op: Op,
    operands: Sequence[Value],
    operand_names: Sequence[_Names],
    results: Sequence[_Tensor],
    renamed: Mapping[Factor, Hashable] | None = None,
) -> list[Value]:
    """`op` on `operands`, checked to give `results`. The names are factors of `op`, or what `renamed` makes of them."""
    definition, old = DEFINITIONS[op.name], signature(op)
    names = {factor: (renamed or {}).get(factor, factor) for labels in old.operands + old.results for factor in labels}
    before, after = [names[factor] for factor in old.operands[0]], operand_names[0]
    attrs = _moved_attributes(op, before, after, operands[0].shape, results[0].shape)
    if starts := definition.starts(op):
        by_name = dict(zip(before, starts))
        operands = [*operands[: -len(starts)], *(by_name.get(name) or constant(0, I32) for name in after)]
    try:
        values = rebuild_all(op, *operands, **attrs)
        types = [TensorType(each.shape, x.dtype) for each, x in zip(results, op.results)]
        require([x.type for x in values] == types, f"the {op.name} would give another shape")
        twin = Op(op.name, operands, types, op.attrs | attrs, traits=op.traits)  # As it is before any fold.
        _require_same_meaning(op, names, twin, [*operand_names, *(each.names for each in results)])
    except (InvalidOp, LookupError, ValueError) as error:
        raise Decline(f"the {op.name} does not work on those axes: {error}") from None
    return values


def _moved_attributes(op: Op, before: _Names, after: _Names, shape: Shape, result: Shape) -> dict[str, Any]:
    """The attributes of `op` that are about axes, once the axes of its first operand are `after`, not `before`."""
    definition, attrs = DEFINITIONS[op.name], dict[str, Any]()
    for name, kind in definition.attribute_types.items():
        if kind is ResultShape:
            attrs[name] = result
        elif kind is Axis or kind is Axes:
            named = {before[axis] for axis in ([op.attrs[name]] if kind is Axis else op.attrs[name])}
            axes = tuple([axis for axis, each in enumerate(after) if each in named])
            require(len(axes) == 1 if kind is Axis else axes or not named, f"the axes of the {op.name} would be lost")
            attrs[name] = axes[0] if kind is Axis else axes
    worked = {before[axis]: axis for axis in definition.worked_axes(op)} if definition.per_axis_attributes else {}
    for name, mark in definition.per_axis_attributes.items():
        entries = op.attrs[name]
        attrs[name] = tuple([entries[worked[x]] if x in worked else mark.idle_for(n) for x, n in zip(after, shape)])
    return attrs


def _require_same_meaning(op: Op, names: Mapping[Factor, Hashable], twin: Op, tensors: Sequence[_Names]) -> None:
    """`tensors` has the names that the axes of each operand and result of `twin` are meant to have."""
    old, new, otherwise = signature(op), signature(twin), f"the {op.name} would mean something else on those axes"
    kinds = {names[factor]: kind for factor, kind in old.kinds.items() if factor in names}
    found: dict[Factor, Hashable] = {}
    for x, labels, wanted in zip((*twin.operands, *twin.results), new.operands + new.results, tensors):
        for size, factor, name in zip(x.shape, labels, wanted):
            if size != 1 or factor in new.kinds:
                require(found.setdefault(factor, name) == name, otherwise)
                require((factor in new.kinds) == (name in kinds), otherwise)
    definition = DEFINITIONS[op.name]
    if definition.axes is None:
        require(definition.traced(op).meaning(names) == definition.traced(twin).meaning(found), otherwise)


def layout_operands(op: Op) -> list[Value]:
    """The operands that have the axes of the result, or broadcast along them, and so are transposed with it."""
    return [x for x in op.operands if x.rank and (op.traits.elementwise or x.rank == op.result.rank)]


def transposed(op: Op, perm: Ints) -> list[Value]:
    """The results of `op` transposed by `perm`, computed by the same op on transposed operands."""
    data = layout_operands(op)
    if op.traits.elementwise:
        return rebuild_all(op, *(transpose(to_rank(x, len(perm)), perm) if x in data else x for x in op.operands))
    own = signature(op)
    require(own.is_aligned, f"the operand of the {op.name} does not have the axes of its result")
    order = permuted(own.operands[0], perm)
    operands, names = [], []
    for x, labels in zip(op.operands, own.operands):
        require(x in data or {*labels} <= {*order}, f"an operand of the {op.name} has axes of its own")
        own_perm = perm if x in data else sorted(range(x.rank), key=lambda axis: order.index(labels[axis]))
        operands.append(transpose(x, own_perm))
        names.append(permuted(labels, own_perm))
    return _rebuilt(op, operands, names, [_Tensor(permuted(x.shape, perm), order) for x in op.results])


def on_parts(op: Op, operands: Sequence[Value], shapes: Sequence[Shape]) -> list[Value]:
    """`op` on parts of its operands that were cut along kept axes. They give the parts of its results with `shapes`."""
    if op.traits.elementwise:
        return rebuild_all(op, *operands)
    own = signature(op)
    return _rebuilt(op, operands, own.operands, list(map(_Tensor, shapes, own.results)))


def batched(op: Op, operands: Sequence[Value]) -> list[Value]:
    """`op` on each item of `operands`, which have a new first axis. One of size 1 serves all items."""
    if op.traits.elementwise:
        return rebuild_all(op, *(expand_dims(x, range(1, 2 + op.result.rank - x.rank)) for x in operands))
    own, count = signature(op), next((x.shape[0] for x in operands if x.shape[0] != 1), 1)
    results = [_Tensor((count, *x.shape), ("batch", *labels)) for x, labels in zip(op.results, own.results)]
    return _rebuilt(op, operands, [("batch", *labels) for labels in own.operands], results)


class _Group(NamedTuple):
    """Neighbouring factors, and the axes that take their place."""

    factors: Labels
    old: Shape
    new: Shape


def anchor_of(op: Op) -> tuple[Value, Labels]:
    """The tensor whose shape `regrouped` is given, and its factors: the first operand, unless that may broadcast."""
    own = signature(op)
    broadcasts = op.traits.elementwise or (op.traits.contraction and op.result.rank > op.operands[0].rank)
    return (op.result, own.results[0]) if broadcasts else (op.operands[0], own.operands[0])


def regrouped(op: Op, shape: Shape, runs: Sequence[tuple[range, range]] | None = None) -> list[Value]:
    """The results of `op`, but for a reshape, computed with its anchor reshaped to `shape` and the rest to match.

    Axes may split or merge where all are kept, or all are worked together, as by a reduction. `runs` says which axes
    become which, and is by default what `reshape_groups` finds.
    """
    own, (anchor, labels) = signature(op), anchor_of(op)
    groups = [
        _Group(labels[old.start : old.stop], anchor.shape[old.start : old.stop], shape[new.start : new.stop])
        for old, new in runs or reshape_groups(anchor.shape, shape)
    ]
    for group in groups:
        _require_regroupable(op, own, group)
    tensors = [
        _regrouped_tensor(x, each, groups, op.traits.elementwise or x.rank == anchor.rank)
        for x, each in zip((*op.operands, *op.results), own.operands + own.results)
    ]
    count = len(op.operands)
    if op.traits.elementwise:
        return rebuild_all(op, *(_broadcastable(x, each.shape, anchor, shape) for x, each in zip(op.operands, tensors)))
    operands = [reshape(x, each.shape) for x, each in zip(op.operands, tensors)]
    renamed = {factor: ("group", index) for index, group in enumerate(groups) for factor in group.factors}
    return _rebuilt(op, operands, [each.names for each in tensors[:count]], tensors[count:], renamed)


def _require_regroupable(op: Op, own: AxisSignature, group: _Group) -> None:
    if len(group.old) == len(group.new) == 1:
        return
    kinds = {own.kind(factor) for factor in group.factors}
    # A fused op is asked what it means. Of primitives, only a reduction treats merged axes as it does their parts.
    joint = (AxisKind.REDUCED, AxisKind.SCANNED) if DEFINITIONS[op.name].axes is None else (AxisKind.REDUCED,)
    is_legal = kinds <= {AxisKind.KEPT} or (
        len(kinds) == 1 and kinds <= {*joint} and (group.new or op.traits.reduction)
    )
    require(is_legal, f"the reshape mixes axes {own.mixed_axes if own.operands else ()} with others")


def _regrouped_tensor(x: Value, labels: Labels, groups: list[_Group], is_full: bool) -> _Tensor:
    """With `is_full`, `x` lines up with all the groups, and so gets each axis of size 1 that they add."""
    sizes = dict(zip(labels, x.shape))
    require(len(sizes) == x.rank, "it sets an axis against itself")
    replacing: dict[Factor, list[tuple[Dim, Hashable]]] = {factor: [(size, factor)] for factor, size in sizes.items()}
    leading: list[tuple[Dim, Hashable]] = []
    last = leading
    for index, (factors, old, new) in enumerate(groups):
        name, present = ("group", index), tuple([factor for factor in factors if factor in sizes])
        if not factors:
            last += [(1, name)] * is_full
        elif not present:
            last = []
        else:
            start, found = labels.index(present[0]), tuple([sizes.get(factor, 1) for factor in factors])
            require(labels[start : start + len(present)] == present, _APART)
            is_same = len(old) == len(new) == 1
            require(is_same or found == old or math.prod(found) == 1, _APART)
            replacing |= {factor: [] for factor in present}
            last = replacing[present[0]]
            last += [(size, name) for size in (found if is_same else new if found == old else (1,) * len(new))]
    axes = leading + [axis for factor in labels for axis in replacing[factor]]
    return _Tensor(tuple([size for size, _ in axes]), [name for _, name in axes])


def _broadcastable(x: Value, own: Shape, anchor: Value, whole: Shape) -> Value:
    """`x` in the shape `own`. If it broadcasts to `whole`, it lacks the leading axes that that adds by itself."""
    if x.size == anchor.size and (x.rank or not anchor.rank):
        return reshape(x, whole)
    own = own[next((axis for axis, size in enumerate(own) if size != 1), len(own)) :]
    return x if padded_to(x.shape, len(whole)) == padded_to(own, len(whole)) else reshape(x, own)
