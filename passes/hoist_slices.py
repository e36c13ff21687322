import math
from typing import NamedTuple, TypeAlias

from irt import Context, Op, Promise, Value, define_pass, ops
from irt.analysis.layout import data_operands
from irt.ir import I32, TensorType

_ALONG_AXES = ("softmax", "log_softmax", "layer_norm", "rms_norm", "argmax", "argmin", "cumsum", "flip", "concat")
_MOST_KEPT = 0.5
"""A slice that keeps more of an axis saves little, and leaves sizes that kernels like less."""


class _Span(NamedTuple):
    """Positions along an axis. A start that is a value is clamped, as that of a `dynamic_slice` is."""

    start: int | Value
    size: int
    step: int = 1


_Cut: TypeAlias = dict[int, _Span]
"""A part of a tensor: the span of each axis that is not kept whole."""


def _take(x: Value, cut: _Cut) -> Value:
    for axis, (start, size, step) in cut.items():
        if isinstance(start, int):
            x = ops.slice_axis(x, axis, start, start + (size - 1) * step + 1, step)
        else:
            starts = [start if each == axis else ops.constant(0, I32) for each in range(x.rank)]
            x = ops.dynamic_slice(x, *starts, sizes=ops.with_size(x.shape, axis, size))
    return x


def _own_cut(op: Op) -> _Cut:
    """The part of its operand that a slice reads."""
    shape = op.result.shape
    spans = map(_Span, op.attrs.get("starts", op.operands[1:]), shape, op.attrs.get("steps", [1] * len(shape)))
    return {axis: span for axis, span in enumerate(spans) if span.size != op.operands[0].shape[axis]}


def _through_reshape(op: Op, axis: int, span: _Span) -> list[_Cut] | None:
    source, shape = op.operands[0].shape, op.result.shape
    before, after = next(group for group in ops.reshape_groups(source, shape) if axis in group[1])
    old, new = math.prod(source[before[0] + 1 : before.stop]), math.prod(shape[axis + 1 : after.stop])
    if axis != after[0]:
        return None
    if old == new:
        return [{before[0]: span}]
    if isinstance(span.start, int) and span.step == 1 and span.start * new % old == span.size * new % old == 0:
        return [{before[0]: _Span(span.start * new // old, span.size * new // old)}]
    return None


def _feeding_axes(op: Op, axis: int) -> list[int | None] | None:
    """For each operand, the axis that runs along `axis` of the result. None if positions along that interact."""
    rank, attrs, rest = op.result.rank, op.attrs, [None] * (len(op.operands) - 1)

    def broadcasting(x: Value) -> int | None:
        return axis - rank + x.rank if ops.padded_to(x.shape, rank)[axis] > 1 else None

    match op.name:
        case "transpose":
            return [attrs["perm"][axis]]
        case "matmul" if axis >= rank - 2:
            a, b = op.operands
            return (
                [a.rank - 2 + attrs["transpose_a"], None]
                if axis < rank - 1
                else [None, b.rank - 1 - attrs["transpose_b"]]
            )
        case "einsum":
            *terms, result = ops.Equation.parse(attrs["equation"])
            return [term.index(result[axis]) if result[axis] in term else None for term in terms]
        case "linear":
            return [axis, *rest] if axis < rank - 1 else [None, *[0] * len(rest)]
        case "attention" if axis == rank - 2:
            return [broadcasting(op.operands[0]), None, None, *map(broadcasting, op.operands[3:])]
        case "conv" if axis == attrs["layout"].output[0]:
            return [attrs["layout"].input[0], *rest]
        case "gather" if not attrs["batch_dims"] and attrs["bounds"] != "check":
            position, count = axis - attrs["axis"], op.operands[1].rank
            return [None, position] if 0 <= position < count else [axis if position < 0 else axis - count + 1, None]
        case "slice" | "dynamic_slice" if axis not in _own_cut(op):
            return [axis, *rest]
    if op.traits.elementwise or op.name in ("matmul", "broadcast_to") or (op.name == "attention" and axis < rank - 2):
        return list(map(broadcasting, op.operands))
    if (op.traits.reduction or op.name in _ALONG_AXES) and axis not in attrs.get("axes", [attrs.get("axis")]):
        return [axis if x in data_operands(op) else None for x in op.operands]
    return None


def _through(op: Op, axis: int, span: _Span) -> list[_Cut] | None:
    """The part of each operand that gives `span` of `axis` of the result."""
    if op.name == "reshape":
        return _through_reshape(op, axis, span)
    axes = _feeding_axes(op, axis)
    return None if axes is None else [{} if each is None else {each: span} for each in axes]


def _is_plain(op: Op) -> bool:
    values = (*op.operands, *op.results)
    sized = all(isinstance(x.type, TensorType) and x.size > 0 for x in values)
    return op.traits.vocabulary and op.traits.pure and len(op.results) == 1 and sized


class _Plan:
    """Which part of each value is needed, found from the last op to the first."""

    def __init__(self, steps: list[Op]) -> None:
        self.computed: dict[Op, _Cut] = {}
        """The ops of which only a part is needed, and can be computed by itself."""
        self.read: dict[Op, list[_Cut]] = {}
        """What an op then reads of each operand."""
        for op in reversed(steps):
            reads: list[_Cut] = [{} for _ in op.operands]
            if op.name in ("slice", "dynamic_slice"):
                reads[0] = _own_cut(op)
            for axis, span in self._needed(op).items():
                if span.size <= _MOST_KEPT * op.result.shape[axis] and (parts := _through(op, axis, span)):
                    self.computed.setdefault(op, {})[axis] = span
                    reads = [read | part for read, part in zip(reads, parts)]
            self.read[op] = reads

    def _needed(self, op: Op) -> _Cut:
        """The spans that all users agree on."""
        if not all(user in self.read and user.block is op.block for user in op.result.users):
            return {}
        cuts = [self.read[user][position] for user, positions in op.result.users.items() for position in positions]
        return {axis: span for cut in cuts[:1] for axis, span in cut.items() if all(c.get(axis) == span for c in cuts)}


@define_pass(Promise.REASSOCIATING)
def hoist_slices(context: Context) -> None:
    """Compute only the part of a value that is read, as when a model returns the logits of its last token.

    Slices, also at a position known only at run time, rise through elementwise ops, products, reductions, norms,
    softmax, attention and lookups, as far as all users of each value want the same part of it.
    """
    steps = list(filter(_is_plain, context.module.ops()))
    plan = _Plan(steps)
    parts: dict[Value, Value] = {}

    def part(x: Value, cut: _Cut) -> Value:
        done = plan.computed[x.op] if x.op and x in parts else {}
        return _take(parts.get(x, x), {axis: span for axis, span in cut.items() if axis not in done})

    for op in steps:
        if op not in plan.computed and not any(x in parts for x in op.operands):
            continue
        operands, cut = list(map(part, op.operands, plan.read[op])), plan.computed.get(op, {})
        shape = [cut[axis].size if axis in cut else size for axis, size in enumerate(op.result.shape)]
        if op.name in ("slice", "dynamic_slice"):
            result = operands[0]
        else:
            result = ops.rebuild(op, *operands, **({"shape": shape} if "shape" in op.attrs else {}))
        if result.op and result.op.block is None:
            result.op.location, result.op.hints = op.location, op.hints
        if cut:
            parts[op.result] = ops.broadcast_to(result, shape)
        else:
            context.replace(op, result)
