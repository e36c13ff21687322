"""Range analysis: an interval that holds every element of a value."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from irt import ops
from irt.ir import DEFINITIONS, DType, Op, TensorType, Value
from irt.ops.bounds import UNBOUNDED, Range
from irt.shapes import Dim, at_most, bounds_of


class _NotYetKnown(Exception):
    """Takes the place of recursion, which a long graph would exhaust."""

    def __init__(self, value: Value) -> None:
        self.value = value


class _Lookup:
    """What one run of a range rule sees. It notes whether the rule has looked at something that may be NaN."""

    def __init__(self, known: Mapping[Value, Range]) -> None:
        self._known, self.met_nan = known, False

    def __getitem__(self, value: Value) -> Range:
        if value not in self._known:
            raise _NotYetKnown(value)
        self.met_nan |= not self._known[value].is_finite
        return self._known[value]


class Ranges:
    """Ranges, worked out on demand. Rewrites keep what each value means, so they stay true from one to the next."""

    def __init__(self, assumed: Mapping[Value, Range] | None = None) -> None:
        self._assumed = assumed or {}
        self._known = {x: _as_given(bounds, x.dtype) for x, bounds in self._assumed.items()}

    def assuming(self, more: Mapping[Value, Range]) -> Ranges:
        """Ranges that also take `more` for granted."""
        return Ranges({**self._assumed, **more})

    def __getitem__(self, value: Value) -> Range:
        pending = [value]
        while pending:
            try:
                if (current := pending[-1]) not in self._known:
                    self._known[current] = _as_held(self._derived(current), current.dtype)
                pending.pop()
            except _NotYetKnown as missing:
                pending.append(missing.value)
        return self._known[value]

    def _derived(self, value: Value) -> Range:
        op = value.op
        if op is None or not (op.traits.vocabulary and op.traits.pure and all(map(_is_real, (value, *op.operands)))):
            return UNBOUNDED
        definition, lookup = DEFINITIONS[op.name], _Lookup(self._known)
        if definition.bounds:
            found: Range = definition.bounds(op, lookup)
            return found.or_nan() if lookup.met_nan else found
        if definition.kernel:
            return UNBOUNDED
        block, inner = ops.decomposition_block(op), Ranges()
        inner._known = {argument: lookup[x] for argument, x in zip(block.arguments, op.operands)}
        return inner[block.results[op.results.index(value)]]

    def valid_indices(self, op: Op) -> Value:
        """The indices of a gather or scatter, clamped or wrapped as it would, unless their range shows no need."""
        indices = op.operands[1]
        return indices if self.are_valid(op) else ops.bounded_indices(op, self[indices].low < 0)

    def are_valid(self, op: Op) -> bool:
        """Whether the indices of a gather or scatter are shown to lie within its table."""
        x, indices = op.operands[:2]
        sizes = [x.shape[axis] for axis in ops.indexed_axes(op)]
        if len(sizes) > 1 and (joined := indices.producer("concat")) and joined.attrs["axis"] == indices.rank - 1:
            columns = [column for column in joined.operands for _ in range(column.shape[-1])]
        else:
            columns = [indices] * len(sizes)
        return all(map(self.is_position_in, columns, sizes))

    def is_position_in(self, x: Value, size: Dim) -> bool:
        """Whether each integer in `x` is shown to be at least 0 and less than `size`."""
        if self[x].within(0, bounds_of(size)[0] - 1):
            return True
        while x.op and x.op.traits.movement and len(x.op.operands) == 1:
            x = x.op.operands[0]
        return bool(x.producer("arange")) and x.dtype.bits >= 32 and at_most(x.size, size)


def _is_real(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.dtype.kind not in ("complex", "string")


def _as_held(exact: Range, dtype: DType) -> Range:
    """The range once results are stored: integers wrap, and floats round."""
    if dtype.is_float:
        rounded = _rounded(exact, dtype)
        return rounded if exact.is_finite else rounded.or_nan()
    whole = Range.of(dtype)
    return Range(*map(int, exact)) if whole.is_finite and exact.within(*whole) else whole


def _as_given(assumed: Range, dtype: DType) -> Range:
    """The range of an input that is said to lie in `assumed`. A bound of 0.1 admits the float nearest to 0.1."""
    if dtype.is_float:
        return _as_held(assumed, dtype)
    whole = Range.of(dtype)
    return _as_held(Range(max(assumed.low, whole.low), min(assumed.high, whole.high)), dtype)


def _rounded(exact: Range, dtype: DType) -> Range:
    with np.errstate(all="ignore"):
        low, high = np.array(exact, np.float64).astype(dtype.numpy).astype(np.float64).tolist()
    return Range(low, high) if low <= high else UNBOUNDED  # A type without infinities overflows to NaN.
