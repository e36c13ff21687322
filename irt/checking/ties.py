"""Running a graph with its near ties broken the other way, to see which elements of an output hang on one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irt import ops
from irt.analysis.closeness import as_wide, is_inexact
from irt.ir import Array, DType, Op
from irt.targets.numpy import Evaluate

_JITTER = 2
_HALVINGS = 7
"""How far below the width of a tie the nearest step of a function is looked for."""
_FINER_ORDERS = (1, 1 / 4, 1 / 16)
"""Among many close numbers, only a smaller shake swaps each with its very neighbour."""


def decides(op: Op) -> bool:
    """Whether the least error in a float operand can change the result by a step. An op on bits does not count."""
    if not (op.traits.vocabulary and op.traits.pure) or op.traits.keeps_low_bits:
        return False
    return ops.error_flow(op) is ops.ErrorFlow.DISCRETE


class Jitter:
    """Noise like that of rounding to the type `rounding`, but a few times as large, and with no end to the range."""

    def __init__(self, rounding: DType, number: int) -> None:
        self._rounding, self._size = rounding, _JITTER * rounding.epsilon * (-1) ** number
        self._random = np.random.default_rng([number // 2, 1])

    def of(self, array: Array) -> Array:
        if not is_inexact(array):
            return array
        noise = self._size * self._random.uniform(-1, 1, array.shape)
        return np.where(_is_rounded(array, self._rounding), array * (1 + noise), array)

    def after(self, evaluate: Evaluate, op: Op, arrays: Sequence[Array]) -> list[Array]:
        results = evaluate(op, arrays)
        is_exact = op.traits.weight or ops.error_flow(op) is ops.ErrorFlow.COPIED
        return results if is_exact else list(map(self.of, results))


def _is_rounded(array: Array, rounding: DType) -> Array:
    is_held = array.dtype.kind != "c" and rounding.bits < 64 and array.astype(rounding.numpy) == array
    return np.asarray(np.isfinite(array) & ~np.asarray(is_held))


class TieBreaker:
    """Evaluates as `evaluate` does, but half of the near ties fall the other way: the other half for `number ^ 1`.

    Nothing else changes, so an element that hangs on no near tie keeps its value. Fused ops must come decomposed.
    """

    def __init__(self, evaluate: Evaluate, width: float, rounding: DType, number: int, least: float = 0) -> None:
        """Numbers are in a near tie within the relative `width`, or within the absolute distance `least`."""
        self._evaluate, self._width, self._rounding, self._least = evaluate, width, rounding, least
        self._pair, self._sign = number // 2, (-1) ** number
        self._random = np.random.default_rng(self._pair)

    def __call__(self, op: Op, arrays: Sequence[Array]) -> list[Array]:
        results = self._evaluate(op, arrays)
        if not decides(op):
            return results
        arrays = list(map(as_wide, arrays))
        doubts = list(map(self._doubt, arrays))
        if not op.traits.elementwise:
            share = _FINER_ORDERS[self._pair % len(_FINER_ORDERS)]
            shaken = [x + share * doubt * self._noise(x) if doubt.any() else x for x, doubt in zip(arrays, doubts)]
            return self._evaluate(op, shaken)
        (result,), doubt = results, np.max(np.broadcast_arrays(*doubts), 0)
        doubt = np.where(self._noise(result) > 0, doubt, 0)
        if op.traits.comparison:
            return [result ^ (np.abs(arrays[0] - arrays[1]) < doubt)]
        return [self._across_nearest_step(op, arrays, result, doubt)] if is_inexact(arrays[0]) else results

    def _noise(self, like: Array) -> Array:
        return np.asarray(self._sign * self._random.uniform(-1, 1, like.shape))

    def _doubt(self, array: Array) -> Array:
        """How far rounding may have moved each element. One that is small may be what is left of larger ones."""
        if not is_inexact(array):
            return np.zeros(array.shape)
        sizes, is_rounded = np.abs(array), _is_rounded(array, self._rounding)
        ordinary = sizes[is_rounded & np.isfinite(sizes.astype(self._rounding.numpy))]
        typical = 2 * np.quantile(ordinary, 0.25) if ordinary.size else 0  # Not the median, which may be a mask's fill.
        return np.where(is_rounded, self._width * (sizes + typical) + self._least, 0)

    def _across_nearest_step(self, op: Op, arrays: Sequence[Array], result: Array, doubt: Array) -> Array:
        """`result` with the one jump that lies nearest to the operand. A slope, as of a remainder, is no jump."""
        x, *others = arrays
        broken = result
        for halvings in range(_HALVINGS):
            reach = doubt / 2**halvings
            (above,), (below,) = (self._evaluate(op, [x + shift, *others]) for shift in (reach, -reach))
            if result.dtype == bool:
                jumped, is_jump = ~result, (above != result) | (below != result)
            else:
                jumped = above + (below - result)
                is_jump = np.abs(as_wide(jumped) - result) > reach / 16 if is_inexact(result) else jumped != result
            broken = np.where(is_jump & (reach > 0), jumped, broken)
        return broken
