"""Whether a function's 64-bit, unsigned and exotic values survive in 32-bit carriers.

An int32 carrier holds the low 32 bits of a value, which sums and products keep right whatever their size. Any other
use needs the value to be *exact*: equal to its carrier.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from irt import ops
from irt.analysis.ranges import Ranges
from irt.errors import Decline, require
from irt.ir import F16, F32, F64, I32, U32, Function, Op, TensorType, Value
from irt.ops.bounds import Range

LARGEST_ID = 1 << 20
"""What 64-bit inputs, which are token ids, positions and masks, are taken to stay within on their way to a float."""

_ALIKE_IN_32_BITS = {"equal", "not_equal", "shift_left", "shift_right_logical", "shift_right_arithmetic"}
_NEVER_GROW = {"divide", "floor_divide", "fmod", "mod", "sign", "shift_right_arithmetic", "barrier"}
_SUMS = {"add", "subtract", "multiply", "negative", "reduce_sum", "cumsum"}


def _is_wide(value: Value) -> bool:
    """What an op of the dialect gives, such as a classifier's label, is right as it is."""
    is_ours = value.op is None or value.op.traits.vocabulary
    return isinstance(value.type, TensorType) and value.dtype.is_integer and not I32.holds(value.dtype) and is_ours


def _positions(op: Op) -> list[Value]:
    """The operands that say where to read or write."""
    return ops.DEFINITIONS[op.name].positions(op) if op.traits.vocabulary else []


class _Exactness:
    """The wide values of a function that equal their carriers, if its wide inputs stay within `bound`."""

    def __init__(self, function: Function, bound: Range, trusted: set[Value]) -> None:
        assumed = {
            value: Range(max(bound.low, value.dtype.limits[0]), bound.high)
            for value in function.inputs
            if _is_wide(value)
        }
        self.ranges = Ranges(assumed)
        self._trusted = trusted
        # Loops make cycles, so each value is taken to be exact until one that it follows from is found not to be.
        followers: dict[Value, list[Value]] = defaultdict(list)
        self._derived: set[Value] = set()
        for op in function.body.walk(opaque=False):
            for value, sources in _sources(op):
                if _is_wide(value):
                    self._derived.add(value)
                    for source in sources:
                        followers[source].append(value)
        pending = list(followers)
        while pending:
            if (source := pending.pop()) not in self:
                pending += (doubted := followers.pop(source, []))
                self._derived.difference_update(doubted)

    def __contains__(self, value: Value) -> bool:
        known = not _is_wide(value) or value in self._trusted or value in self._derived
        return known or self.ranges[value].fits(I32)


def _sources(op: Op) -> Iterator[tuple[Value, Sequence[Value]]]:
    """The values of `op` that are exact if certain others are, each with those others."""
    if op.name == "while_loop":
        condition, body = op.regions
        for start, new, *same in zip(op.operands, body.results, op.results, condition.arguments, body.arguments):
            yield from ((value, (start, new)) for value in same)
    elif op.name == "case":
        yield from zip(op.results, zip(*(branch.results for branch in op.regions)))
    elif op.results and _is_wide(op.result) and (_stays_small(op) or _counts(op)):
        yield op.result, op.operands


def _stays_small(op: Op) -> bool:
    signed = op.result.dtype.kind == "int"
    if op.name == "cast":
        return signed and op.operands[0].dtype.is_integer
    return op.traits.selects or op.name in _NEVER_GROW or (op.name.startswith("bitwise_") and signed)


def _counts(op: Op) -> bool:
    """Whether `op` is a step of 1 inside a loop or a branch. Such counters are taken never to get to 2 ** 31."""
    is_step = op.name in ("add", "subtract") and op.operands[1].scalar in (1, -1) and op.result.dtype.kind == "int"
    return is_step and op.block is not Function.around(op).body


def _index_arithmetic(function: Function) -> set[Value]:
    """The signed values that are summed into positions. Beyond 32 bits, those would miss any table."""
    pending = [value for op in function.body.walk(opaque=False) for value in _positions(op)]
    found: set[Value] = set()
    seen = set()
    while pending:
        value = pending.pop()
        op = value.op
        if value in seen or op is None or not (op.traits.selects or op.name in _SUMS or op.name == "cast"):
            continue
        seen.add(value)
        sources = [operand for operand in op.operands if operand.dtype.is_integer]
        if value.dtype.kind == "int" and all(Ranges()[each].fits(I32) for each in sources if each.weight):
            found.add(value)
            pending += sources
    return found


class Widths:
    """Judges the ops of a function that touch a type which the `target` lacks."""

    def __init__(self, function: Function, target: str) -> None:
        self.function, self.target = function, target
        self.takes_ids = False
        """Whether an op was accepted only because the inputs are taken for ids, or a value is used as a position."""

    @functools.cached_property
    def _inside(self) -> _Exactness:
        return _Exactness(self.function, Range(-LARGEST_ID, LARGEST_ID), _index_arithmetic(self.function))

    @functools.cached_property
    def _returned(self) -> _Exactness:
        return _Exactness(self.function, Range.of(I32), set())

    def refusals(self, candidates: list[Op]) -> dict[Op, str]:
        refused = {}
        for op in candidates:
            try:
                self._check_floats(op)
                if any(map(_is_wide, (*op.operands, *op.results))):
                    self._check_integers(op)
            except Decline as declined:
                refused[op] = declined.cause
        return refused

    def _require_exact(self, values: list[Value], exact: _Exactness) -> None:
        for value in values:
            if value not in exact:
                reach = exact.ranges[value]
                raise Decline(f"{self.target} has no {value.dtype}, and a value in {reach} may not fit in i32")
            self.takes_ids |= value not in self._returned

    def _check_integers(self, op: Op) -> None:
        self._require_exact(_positions(op), self._inside)
        if op is self.function.body.last:
            self._require_exact(op.operands, self._returned)
        elif op.name == "cast":
            (x,), result = op.operands, op.result
            if not (x.dtype.is_integer and result.dtype.is_integer):
                self._require_exact([x, result], self._inside)
        elif op.name == "shift_left":
            self._require_exact(op.operands[1:], self._inside)
        elif not (self._keeps_low_bits(op) or (op.name in _ALIKE_IN_32_BITS and op.operands[0].dtype is U32)):
            self._require_exact(op.operands, self._inside)
            if op.name == "shift_right_logical":
                require(
                    self._inside.ranges[op.operands[0]].low >= 0,
                    f"{self.target} cannot shift in the high bits of an i64",
                )

    @staticmethod
    def _keeps_low_bits(op: Op) -> bool:
        summing = op.attrs.get("combine", "") in (None, "add", "multiply")
        return op.traits.keeps_low_bits or summing or not op.traits.pure

    def _check_floats(self, op: Op) -> None:
        floats = [x for x in (*op.operands, *op.results) if isinstance(x.type, TensorType) and x.dtype.is_float]
        for x in floats:
            if op.name == "bitcast":
                require(x.dtype in (F16, F32) and len(floats) == 1, f"{self.target} cannot keep the bits of {x.dtype}")
            elif x.op is op and x.dtype.bits < 16:
                require(op.traits.movement, f"{self.target} cannot round to {x.dtype}")
            elif x.op is not op and x.dtype is F64:
                self._check_double(x, op)

    def _check_double(self, x: Value, user: Op) -> None:
        """Rounding the operand `x` to f32 must change the result of `user` by no more than rounding."""
        if x.weight and x.weight.known:
            sizes, limits = np.abs(x.weight.array() if x.weight.splat is None else x.weight.splat), np.finfo(np.float32)
            lost = ((sizes > limits.max) & np.isfinite(sizes)) | ((sizes > 0) & (sizes < limits.smallest_subnormal))
            require(not lost.any(), f"{self.target} has no f64, and a constant lies beyond the range of f32")
        if (user.name in ("fmod", "mod") or ops.error_flow(user) is ops.ErrorFlow.PERIODIC) and x is user.operands[0]:
            widened = x.op and x.op.name == "cast" and F32.holds(x.op.operands[0].dtype)
            small = widened or self._inside.ranges[x].within(-1, 1)
            require(small, f"{self.target} has no f64, and f32 would lose the phase of a large argument")
        if user.name == "cast" and user.result.dtype.is_integer:
            exact = self._inside.ranges[user.result].fits(F32)
            require(exact, f"{self.target} has no f64, and f32 would not hold each integer")
