import math
from typing import NamedTuple, TypeAlias

from irt import Context, Decline, Op, Promise, Value, define_pass, ops
from irt.ir import I32, TensorType
from irt.shapes import Dim, estimate, exact_quotient, reshape_groups, with_size
from irt.toolkit import is_compressed

_MOST_KEPT = 0.5
"""A slice that keeps more of an axis saves little, and leaves sizes that kernels like less."""


class _Span(NamedTuple):
    """Positions along an axis. A start that is a value is clamped, as that of a `dynamic_slice` is."""

    start: Dim | Value
    size: Dim
    step: int = 1


_Cut: TypeAlias = dict[int, _Span]
"""A part of a tensor: the span of each axis that is not kept whole."""


def _take(x: Value, cut: _Cut) -> Value:
    for axis, (start, size, step) in cut.items():
        if not isinstance(start, Value):
            x = ops.slice_axis(x, axis, start, start + (size - 1) * step + 1, step)
        else:
            starts = [start if each == axis else ops.constant(0, I32) for each in range(x.rank)]
            x = ops.dynamic_slice(x, *starts, sizes=with_size(x.shape, axis, size))
    return x


def _own_cut(op: Op) -> _Cut:
    """The part of its operand that a slice reads."""
    shape = op.result.shape
    spans = map(_Span, op.attrs.get("starts", op.operands[1:]), shape, op.attrs.get("steps", [1] * len(shape)))
    return {axis: span for axis, span in enumerate(spans) if span.size != op.operands[0].shape[axis]}


def _through_reshape(op: Op, axis: int, span: _Span) -> list[_Cut] | None:
    source, shape = op.operands[0].shape, op.result.shape
    before, after = next(group for group in reshape_groups(source, shape) if axis in group[1])
    if not before or axis != after[0]:
        return None
    old, new = math.prod(source[before[0] + 1 : before.stop]), math.prod(shape[axis + 1 : after.stop])
    if old == new:
        return [{before[0]: span}]
    if isinstance(span.start, Value) or span.step != 1:
        return None
    start, size = exact_quotient(span.start * new, old), exact_quotient(span.size * new, old)
    return None if start is None or size is None else [{before[0]: _Span(start, size)}]


def _through(op: Op, axis: int, span: _Span) -> list[_Cut] | None:
    """The part of each operand that gives `span` of `axis` of the result."""
    if op.name == "reshape":
        return _through_reshape(op, axis, span)
    signature = ops.signature(op)
    factor = signature.results[0][axis]
    if factor in signature.kinds or op.attrs.get("bounds") == "check":
        return None
    return [
        {own: span for own, label in enumerate(labels) if label == factor and x.shape[own] != 1}
        for x, labels in zip(op.operands, signature.operands)
    ]


def _compute_part(op: Op, operands: list[Value], cut: _Cut) -> Value:
    """The part `cut` of the result of `op`, from the parts of its operands that give it."""
    shape = tuple([cut[axis].size if axis in cut else size for axis, size in enumerate(op.result.shape)])
    if _is_slice(op):
        result = operands[0]
    elif op.name == "reshape":
        result = ops.reshape(operands[0], shape)
    else:
        (result,) = ops.on_parts(op, operands, [shape])
    if result.op and result.op.block is None:
        result.op.location, result.op.hints = op.location, op.hints
    return ops.broadcast_to(result, shape)


def _is_slice(op: Op) -> bool:
    return op.name in ("slice", "dynamic_slice")


def _is_plain(op: Op) -> bool:
    values = (*op.operands, *op.results)
    sized = all(isinstance(x.type, TensorType) and 0 not in x.shape for x in values)
    return op.traits.vocabulary and op.traits.pure and len(op.results) == 1 and sized and not is_compressed(op.result)


class _Plan:
    """Which part of each value is needed, found from the last op to the first."""

    def __init__(self, steps: list[Op], context: Context) -> None:
        self.computed: dict[Op, _Cut] = {}
        """The ops of which only a part is needed, and can be computed by itself."""
        self.read: dict[Op, list[_Cut]] = {}
        """What an op then reads of each operand."""
        for op in reversed(steps):
            self.read[op] = [{} for _ in op.operands]
            if _is_slice(op):
                self.read[op][0] = _own_cut(op)
            for axis, span in self._needed(op).items():
                if estimate(span.size) <= _MOST_KEPT * estimate(op.result.shape[axis]):
                    try:
                        self._narrow(op, axis, span)
                    except Decline as declined:
                        context.remark(op, declined.cause)

    def _narrow(self, op: Op, axis: int, span: _Span) -> None:
        if parts := _through(op, axis, span):
            reads, cut = (
                [read | part for read, part in zip(self.read[op], parts)],
                self.computed.get(op, {}) | {axis: span},
            )
            if not op.traits.elementwise:  # It declines if the op would mean something else on a part.
                _compute_part(op, list(map(_take, op.operands, reads)), cut)
            self.read[op], self.computed[op] = reads, cut

    def _needed(self, op: Op) -> _Cut:
        """The spans that all users agree on."""
        if not all(user in self.read and user.block is op.block for user in op.result.users):
            return {}
        cuts = [self.read[user][position] for user, positions in op.result.users.items() for position in positions]
        return {axis: span for cut in cuts[:1] for axis, span in cut.items() if all(c.get(axis) == span for c in cuts)}


@define_pass(Promise.REASSOCIATING)
def hoist_slices(context: Context) -> None:
    """Compute only the part of a value that is read, as when a model returns the logits of its last token.

    Slices, also at a position known only at run time, rise through every op that works each position
    of their axis by itself, as far as all users of each value want the same part of it.
    """
    steps = list(filter(_is_plain, context.module.ops()))
    plan = _Plan(steps, context)
    parts: dict[Value, Value] = {}

    def part(x: Value, cut: _Cut) -> Value:
        done = plan.computed[x.op] if x.op and x in parts else {}
        return _take(parts.get(x, x), {axis: span for axis, span in cut.items() if axis not in done})

    for op in steps:
        if op not in plan.computed and not any(x in parts for x in op.operands):
            continue
        result = _compute_part(op, list(map(part, op.operands, plan.read[op])), plan.computed.get(op, {}))
        if op in plan.computed:
            parts[op.result] = result
        else:
            context.replace(op, result)
