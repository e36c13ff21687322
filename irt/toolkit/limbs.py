"""Integers of 16, 32 or 64 bits in limbs of 16, with arithmetic in which no value exceeds 2 ** 24."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from irt import ops
from irt.analysis import Range, Ranges
from irt.errors import Decline, require
from irt.ir import F32, I32, DType, Op, Value
from irt.shapes import Shape, at_most
from irt.toolkit.integers import FloatFields, wrap_around
from irt.toolkit.magnitudes import MAX_TERMS, term_count
from irt.toolkit.weights import fold_to_constant

BITS = 16
BASE = 1 << BITS
_EXACT_BITS = 24
_BYTE = 1 << _EXACT_BITS - BITS
"""A limb may be multiplied by less than this."""

Digits: TypeAlias = list[Value]
"""The int32 limbs of a number in two's complement, the least significant first. Each lies in [0, BASE)."""


class Limbs(NamedTuple):
    """A tensor of `dtype`. Each of its `digits` broadcasts to `shape`."""

    digits: Digits
    dtype: DType
    shape: Shape

    def whole(self) -> Digits:
        return [ops.broadcast_to(digit, self.shape) for digit in self.digits]


Number: TypeAlias = Limbs | Value


def limb_count(dtype: DType) -> int:
    return math.ceil(dtype.bits / BITS)


def _zeros(count: int) -> Digits:
    return [ops.constant(0, I32)] * count


def _counting(length: int, count: int) -> Digits:
    """The limbs of 0, 1, ..., `length` - 1 as formulas, since constants would have to store each element."""
    grid = [min(math.ceil(length / BASE**place), BASE) for place in reversed(range(count))]
    digits = (ops.reshape(ops.iota(grid, axis, I32), [-1]) for axis in reversed(range(count)))
    return [ops.slice_axis(digit, 0, 0, length) for digit in digits]


class LimbArithmetic:
    """Builds floating ops. What `ranges` show to be constant or idle is left out, so limbs of 0 cost nothing."""

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges

    def split(self, x: Number) -> Limbs:
        """The limbs of a formula of constants, or of a value that an int32 holds or has all the bits of."""
        if isinstance(x, Limbs):
            return x
        count = limb_count(x.dtype)
        if x.producer("arange") and x.tensor.is_static and BASE < x.size <= BASE**count:
            digits = _counting(int(x.size), count)
        elif ops.is_known(x):
            parts = (ops.shift_right_logical(x, BITS * place) for place in range(count))
            digits = [fold_to_constant(ops.cast(part, I32) & BASE - 1) for part in parts]
        elif x.dtype.kind == "uint":
            digits = self._carried([ops.cast(x, I32), *_zeros(min(count, 2) - 1)]) + _zeros(count - 2)
        else:
            digits = self._carried([ops.cast(x, I32), *_zeros(count - 1)])
        return Limbs(list(map(self.digit, digits)), x.dtype, x.shape)

    def join(self, x: Limbs) -> Value:
        """`x` as a plain value, for one that an int32 holds."""
        low = self._signed(x.digits[:2]) if x.dtype.kind == "int" or x.dtype.bits > BITS else x.digits
        return ops.broadcast_to(ops.cast(_horner(low), x.dtype), x.shape)

    def saturated(self, x: Limbs) -> Value:
        """An int32 that equals `x` within 2 ** 24 - BASE of 0, and elsewhere is further out on the same side."""
        *lower, total = self._as_number(x)
        for digit in reversed(lower):
            total = self._held(total, -_BYTE, _BYTE - 1) * BASE + digit
        return ops.broadcast_to(total, x.shape)

    def digit(self, x: Value) -> Value:
        """`x`, which is a limb, in a form whose range shows that."""
        return self._held(x, 0, BASE - 1)

    def compute(self, op: Op, operands: Sequence[Number]) -> list[Number]:
        """The results of `op` on `operands`. Positions must be plain values. Declines an op that has no such form."""
        definition, result = ops.DEFINITIONS[op.name], op.result
        if op.name in ("cast", "bitcast"):
            return [self._retyped(op, operands[0])]
        if not op.operands:
            require(ops.is_known(result), "its elements are not known")
            return [self.split(result)]
        data = [self.split(x) for at, x in enumerate(operands) if _is_data(op, at)]
        found = self._digitwise(op, operands) if _moves_digits(op) else self._arithmetic(op, data)
        if found is None and definition.decomposition:
            return self._decomposed(op, operands)
        if found is None:
            raise Decline(f"irt has no {op.name} in limbs")
        if isinstance(found, Value):
            return [ops.broadcast_to(found, result.shape)]
        return [Limbs(list(map(self.digit, found)), result.dtype, result.shape)]

    def _decomposed(self, op: Op, operands: Sequence[Number]) -> list[Number]:
        block = ops.decomposition_block(op)
        known = dict[Value, Number](zip(block.arguments, operands))
        for step in list(block)[:-1]:
            given = [known[x] for x in step.operands]
            if len(plain := [x for x in given if isinstance(x, Value)]) < len(given):
                known.update(zip(step.results, self.compute(step, given)))
            else:
                known.update(zip(step.results, step.clone(dict(zip(step.operands, plain))).results))
        return [known[x] for x in block.results]

    def _digitwise(self, op: Op, operands: Sequence[Number]) -> Digits:
        count, columns = limb_count(op.result.dtype), list[Digits]()
        for at, x in enumerate(operands):
            if _is_data(op, at):
                columns.append(self.split(x).digits if op.traits.elementwise else self.split(x).whole())
            else:
                assert isinstance(x, Value)
                columns.append([x] * count)
        return [ops.rebuild(op, *row) for row in zip(*columns)]

    def _arithmetic(self, op: Op, data: list[Limbs]) -> Digits | Value | None:
        x, y = data[0], data[-1]
        match op.name:
            case "add":
                return self._carried([a + b for a, b in zip(x.digits, y.digits)])
            case "bitwise_or":  # Of a rotation.
                return [a + b for a, b in zip(x.digits, y.digits)]
            case "subtract":
                return self._carried([a - b for a, b in zip(x.digits, y.digits)])
            case "negative":
                return self._carried([-digit for digit in x.digits])
            case "abs":
                return self._negated(x.digits, self._is_negative(x))
            case "sign":
                magnitude = [ops.cast(self._is_nonzero(x), I32), *_zeros(len(x.digits) - 1)]
                return self._negated(magnitude, self._is_negative(x))
            case "bitwise_not":
                return [BASE - 1 - digit for digit in x.digits]
            case "multiply":
                return self._product(x.digits, y.digits)
            case "divide" | "fmod":
                return self._division(x, y)[op.name == "fmod"]
            case "shift_left" | "shift_right_logical" | "shift_right_arithmetic":
                return self._shifted(op.name, x, y)
            case "maximum" | "minimum":
                second_wins = ops.less(self._order(*((x, y) if op.name == "maximum" else (y, x))), 0)
                return [ops.where(second_wins, b, a) for a, b in zip(x.digits, y.digits)]
            case "reduce_sum" | "cumsum":
                return self._summed(op, x)
            case "reduce_max" | "reduce_min":
                return self._extreme(op.definition, x, op.attrs["axes"])[0]
            case "argmax" | "argmin":
                reduce = ops.reduce_max if op.name == "argmax" else ops.reduce_min
                return ops.argmax(ops.cast(self._extreme(reduce, x, op.attrs["axis"])[1], I32), op.attrs["axis"])
            case "argsort":
                return self._sorting(op, x)
            case "measure":
                return ops.rebuild(op, x.whole()[0])
        return ops.rebuild(op, self._order(x, y), ops.constant(0, I32)) if op.traits.comparison else None

    def _held(self, x: Value, low: int, high: int) -> Value:
        found = self.ranges[x]
        if found.low == found.high and low <= found.low <= high:
            return ops.constant(found.low, I32)
        x = x if found.low >= low else ops.maximum(x, low)
        return x if found.high <= high else ops.minimum(x, high)

    def _divmod(self, x: Value, unit: Value | int) -> tuple[Value, Value]:
        divisor = self.ranges[unit] if isinstance(unit, Value) else Range(unit, unit)
        if self.ranges[x].within(0, divisor.low - 1):
            return ops.constant(0, I32), x
        return (x, ops.constant(0, I32)) if divisor.high == 1 else (ops.floor_divide(x, unit), ops.mod(x, unit))

    def _carried(self, columns: Sequence[Value]) -> Digits:
        """The limbs of a number whose `columns` may be negative or too large. What overflows the last is dropped."""
        digits, carry = [], ops.constant(0, I32)
        for column in columns:
            carry, digit = self._divmod(column + carry, BASE)
            digits.append(digit)
        return digits

    def _decided(self, condition: Value) -> Value:
        low, high = self.ranges[condition]
        return ops.constant(bool(low)) if low == high else condition

    def _top_bit(self, digits: Digits) -> Value:
        return self._decided(ops.greater_equal(digits[-1], BASE // 2))

    def _is_negative(self, x: Limbs) -> Value:
        return self._top_bit(x.digits) if x.dtype.kind == "int" else ops.constant(False)

    def _is_nonzero(self, x: Limbs) -> Value:
        return self._decided(ops.greater(functools.reduce(ops.add, x.digits), 0))

    def _signed(self, digits: Digits) -> Digits:
        """With the last limb negative if its top bit is set."""
        return [*digits[:-1], digits[-1] - ops.cast(self._top_bit(digits), I32) * BASE]

    def _as_number(self, x: Limbs) -> Digits:
        return self._signed(x.digits) if x.dtype.kind == "int" else x.digits

    def _negated(self, digits: Digits, where: Value) -> Digits:
        sign = 1 - 2 * ops.cast(where, I32)
        return self._carried([digit * sign for digit in digits])

    def _order(self, x: Limbs, y: Limbs) -> Value:
        """An int32 with the sign of `x - y`."""
        order, *higher = (a - b for a, b in zip(self._as_number(x), self._as_number(y)))
        for difference in higher:
            order = ops.where(ops.equal(difference, 0), order, difference)
        return order

    def _product(self, xs: Digits, ys: Digits) -> Digits:
        """Each limb of `xs` times each byte of `ys`."""
        if sum(self.ranges[x].high for x in xs) < sum(self.ranges[y].high for y in ys):
            xs, ys = ys, xs
        columns = _zeros(len(xs) + 1)
        for start, y in enumerate(ys):
            for scale, byte in zip((_BYTE, 1), self._divmod(y, _BYTE)):
                for place, x in enumerate(xs[: len(xs) - start], start):
                    if self.ranges[x].high and self.ranges[byte].high:
                        high, low = self._divmod(x * byte, BASE // scale)
                        columns[place], columns[place + 1] = low * scale + columns[place], high + columns[place + 1]
        return self._carried(columns[:-1])

    def _summed(self, op: Op, x: Limbs) -> Digits:
        count = term_count(op)
        if at_most(count, _BYTE - 1):
            return self._carried([ops.rebuild(op, digit) for digit in x.whole()])
        require(at_most(count, MAX_TERMS), f"a sum in limbs needs a length that is bounded by {MAX_TERMS:,}")
        columns = _zeros(len(x.digits) + 1)
        for place, digit in enumerate(x.digits):
            high, low = (ops.rebuild(op, ops.broadcast_to(byte, x.shape)) for byte in self._divmod(digit, _BYTE))
            columns[place + 1], middle = self._divmod(high, _BYTE)
            columns[place] = low + middle * _BYTE + columns[place]
        return self._carried(columns[:-1])

    def _division(self, x: Limbs, y: Limbs) -> tuple[Digits, Digits]:
        """The quotient, rounded towards zero, and the remainder. By 0, they are all ones and `x`."""
        x_negative, y_negative, valid = self._is_negative(x), self._is_negative(y), self._is_nonzero(y)
        top, bottom = self._negated(x.digits, x_negative), self._negated(y.digits, y_negative)
        greatest = sum(self.ranges[digit].high << BITS * place for place, digit in enumerate(bottom))
        if (spare := _EXACT_BITS - greatest.bit_length()) > 0:
            quotient, rest = self._short_division(top, self._held(_horner(bottom[:2]), 1, max(greatest, 1)), spare)
        else:
            quotient, rest = self._long_division(top, bottom)
        quotient = self._negated(quotient, ops.not_equal(x_negative, y_negative))
        rest = self._negated(rest, x_negative)
        quotient = [ops.where(valid, digit, BASE - 1) for digit in quotient]
        return quotient, [ops.where(valid, *pair) for pair in zip(rest, x.digits)]

    def _short_division(self, xs: Digits, divisor: Value, step: int) -> tuple[Digits, Digits]:
        """Brings down `step` bits at a time, beside a remainder that is a plain value."""
        quotient, rest = list[Value](), ops.constant(0, I32)
        for digit in reversed(xs):
            found = ops.constant(0, I32)
            for left in range(BITS, 0, -step):
                width = min(step, left)
                bits, digit = self._divmod(digit, 1 << left - width)
                part, rest = self._divmod(rest * (1 << width) + bits, divisor)
                found = found * (1 << width) + part
            quotient.insert(0, self.digit(found))
        return quotient, self._carried([rest, *_zeros(len(xs) - 1)])

    def _long_division(self, xs: Digits, ys: Digits) -> tuple[Digits, Digits]:
        """Brings down one bit at a time. The limb after the last tells whether the divisor could be taken away."""
        quotient, rest = list[Value](), _zeros(len(xs))
        for digit in reversed(xs):
            found = ops.constant(0, I32)
            for place in reversed(range(BITS)):
                bit, digit = self._divmod(digit, 1 << place)
                doubled = [rest[0] * 2 + bit, *(each * 2 for each in rest[1:])]
                *less, sign = self._carried([*(a - b for a, b in zip(doubled, ys)), *_zeros(1)])
                fits = ops.less_equal(sign, 1)
                rest = [ops.where(fits, a, b) for a, b in zip(less, self._carried(doubled))]
                found = found * 2 + ops.cast(fits, I32)
            quotient.insert(0, found)
        return quotient, rest

    def _shifted(self, name: str, x: Limbs, count: Limbs) -> Digits:
        """A window into the limbs of `x`, with what is shifted in beside them."""
        size = len(x.digits)
        capped = [self._held(digit, 0, 1) * x.dtype.bits for digit in count.digits[1:]]
        offset = self._held(functools.reduce(ops.add, capped, count.digits[0]), 0, x.dtype.bits)
        if name == "shift_left":
            row, offset = [*_zeros(size), *x.digits, *_zeros(1)], x.dtype.bits - offset
        else:
            is_filled = self._top_bit(x.digits) if name == "shift_right_arithmetic" else ops.constant(False)
            row = [*x.digits, *[ops.cast(is_filled, I32) * (BASE - 1)] * (size + 1)]
        skipped, bits = self._divmod(offset, BITS)
        first, last = self.ranges[skipped]
        window = row[first : first + size + 1]
        for start in range(first + 1, last + 1):
            is_here = ops.equal(skipped, start)
            window = [ops.where(is_here, new, old) for new, old in zip(row[start:], window)]
        unit = ops.gather(ops.constant(1 << np.arange(BITS), I32), bits)
        parts, scale = [self._divmod(digit, unit) for digit in window], ops.floor_divide(ops.constant(BASE, I32), unit)
        return [high + low * scale for (high, _), (_, low) in itertools.pairwise(parts)]

    def _extreme(self, reduce: Callable[..., Value], x: Limbs, axes: object) -> tuple[Digits, Value]:
        """The greatest or least element along `axes`, and where it is."""
        best, is_best = list[Value](), ops.constant(True)
        loser = -BASE if reduce is ops.reduce_max else BASE
        for digit in reversed(self._as_number(x)):
            candidates = ops.where(is_best, ops.broadcast_to(digit, x.shape), loser)
            best.insert(0, reduce(candidates, axes))
            is_best = ops.equal(candidates, best[0])
        return [*best[:-1], self._divmod(best[-1], BASE)[1]], is_best

    def _sorting(self, op: Op, x: Limbs) -> Value:
        """A stable sort by each limb in turn."""
        lowest, *higher = (ops.broadcast_to(digit, x.shape) for digit in self._as_number(x))
        order, axis = ops.rebuild(op, lowest), op.attrs["axis"]
        for digit in higher:
            order = ops.gather_along_axis(order, ops.rebuild(op, ops.gather_along_axis(digit, order, axis)), axis)
        return order

    def _retyped(self, op: Op, given: Number) -> Number:
        dtype, shape = op.result.dtype, op.result.shape
        if isinstance(given, Value) and given.dtype.is_float:
            digits = self._bits_of(given) if op.name == "bitcast" else self._truncated(given, dtype)
            return Limbs(list(map(self.digit, digits)), dtype, shape)
        if isinstance(given, Value) and given.dtype.bits < BITS:
            given = ops.cast(given, I32)
        x = self.split(given)
        if dtype.is_integer and dtype.bits >= BITS:
            fill = ops.cast(self._is_negative(x), I32) * (BASE - 1)
            return Limbs([*x.digits, fill, fill, fill][: limb_count(dtype)], dtype, shape)
        if dtype.is_integer:
            plain = wrap_around(x.digits[0], dtype, self.ranges)
        elif op.name == "bitcast":
            plain = self._float_of(x, dtype)
        elif dtype.is_float:
            plain = _horner([ops.cast(digit, F32) for digit in self._as_number(x)])
        else:
            plain = self._is_nonzero(x)
        return ops.broadcast_to(ops.cast(plain, dtype), shape)

    def _bits_of(self, x: Value) -> Digits:
        require(x.dtype is F32, f"irt has no bits of {x.dtype} in limbs")
        fields = FloatFields(F32)
        is_negative, exponent, fraction = fields.of(x)
        high, low = self._divmod(fraction, BASE)
        return [low, high + exponent * (fields.unit // BASE) + ops.cast(is_negative, I32) * (BASE // 2)]

    def _float_of(self, x: Limbs, dtype: DType) -> Value:
        require(dtype is F32, f"irt has no bits of {dtype} in limbs")
        fields = FloatFields(F32)
        rest, high = self._divmod(x.digits[1], fields.unit // BASE)
        return fields.value(self._top_bit(x.digits), ops.mod(rest, fields.special + 1), high * BASE + x.digits[0])

    def _truncated(self, x: Value, dtype: DType) -> Digits:
        """Each step on the floats is exact, since it only drops bits."""
        require(F32.holds(x.dtype), f"f32 would not hold each integer of {x.dtype}")
        x, (low, high) = ops.cast(x, F32), dtype.limits
        is_too_high = ops.greater_equal(x, float(high + 1))
        x = ops.where(ops.less(x, float(high + 1)), ops.maximum(x, float(low)), 0)
        rest, digits = ops.floor(ops.abs(x)), []
        for _ in range(limb_count(dtype)):
            above = ops.floor(rest * (1 / BASE))
            digits.append(self.digit(ops.cast(rest - above * BASE, I32)))
            rest = above
        pairs = zip(self.split(ops.constant(high, dtype)).digits, self._negated(digits, ops.less(x, 0)))
        return [ops.where(is_too_high, *pair) for pair in pairs]


def _horner(digits: Digits) -> Value:
    return functools.reduce(lambda total, digit: total * BASE + digit, reversed(digits))


def _is_data(op: Op, index: int) -> bool:
    return op.operands[index].dtype.is_integer and not ops.DEFINITIONS[op.name].is_position(index)


def _moves_digits(op: Op) -> bool:
    """Whether each limb of the result follows from the same limb of the operands."""
    is_write = op.name == "scatter_nd" and op.attrs["combine"] is None
    is_bitwise = op.traits.bitwise and op.name != "bitwise_not" and not _is_rotation(op)
    return op.traits.movement or is_write or is_bitwise or op.name == "where"


def _is_rotation(op: Op) -> bool:
    """Whether `op` joins two shifts that leave no bit in common, so that a sum does, which costs far less."""
    if op.name != "bitwise_or":
        return False
    left, right = op.operands[0].producer("shift_left"), op.operands[1].producer("shift_right_logical")
    if not (left and right):
        return False
    up, down, bits = left.operands[1], right.operands[1], op.result.dtype.bits
    if rest := down.producer("subtract"):
        return rest.operands[0].scalar == bits and rest.operands[1] is up
    return up.scalar is not None and down.scalar is not None and up.scalar + down.scalar >= bits
