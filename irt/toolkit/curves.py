"""Recognising an elementwise function of one value by what it computes, however it is spelt."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from irt import ops
from irt.ir import BOOL, F32, F64, Array, Op, TensorType, Value
from irt.rewrite.driver import Context
from irt.rewrite.pattern import is_float_cast
from irt.toolkit.precision import computed_as, needless_widening
from irt.toolkit.zeros import tells_apart

_MAX_DEPTH = 64
_MAX_INPUTS = 8
"""How many of the nearest values that alone decide a result are tried as its input. Of those with several users,
twice as many are: a long formula has few such values, and its input is nearly always one."""
_ZOOMS, _ZOOM = 6, np.linspace(0, 1, 49)
_MAX_POINTS = 1 << 15
_PROBES = np.array([-1e30, -2.5, -1, 0, 2**-6, 1, 1e30], np.float64)


class Curve:
    """A function of one variable. Equal formulas are one object, so each is judged once however often it occurs."""

    def __init__(self, step: Op | None = None, operands: Iterable[Curve | float] = (), epsilon: float = 0) -> None:
        self.step, self.operands = step, tuple(operands)
        inner = [operand for operand in self.operands if isinstance(operand, Curve)]
        self.depth: int = max((curve.depth + 1 for curve in inner), default=0)
        self.names: frozenset[str] = frozenset([step.name] if step else []).union(*(curve.names for curve in inner))
        self.epsilon: float = max([epsilon, *(curve.epsilon for curve in inner)])
        """How coarsely its constants were rounded."""
        self._probed: dict[Curve, Array] = inner[0]._probed if inner else {}
        """The values at the probes, shared by all curves of one variable."""

    def _applied(self, operands: list[Any]) -> Array:
        assert self.step is not None
        arrays = [np.asarray(operand) for operand in operands]
        if kernel := ops.DEFINITIONS[self.step.name].kernel:
            return np.asarray(kernel(*arrays, **self.step.attrs))
        return ops.evaluate(self.step, arrays)[0]

    @property
    def probes(self) -> Array:
        return self.trace(_PROBES, self._probed)

    def __call__(self, probe: float) -> float:
        """The value at one of -1e30, -2.5, -1, 0, 1/64, 1 and 1e30."""
        return float(self.probes[_PROBES.searchsorted(probe)])

    def trace(self, grid: Array, steps: dict[Curve, Array]) -> Array:
        """The values on `grid`, in its precision. Those of every step are left in `steps`."""
        pending = [self]
        while pending:
            curve = pending.pop()
            if missing := [each for each in curve.operands if isinstance(each, Curve) and each not in steps]:
                pending += [curve, *missing]
            elif curve not in steps:
                operands = [steps[each] if isinstance(each, Curve) else each for each in curve.operands]
                operands = [grid.dtype.type(each) if isinstance(each, float) else each for each in operands]
                steps[curve] = curve._applied(operands) if curve.step else grid
        return steps[self]


class Candidate(NamedTuple):
    """An op that a curve may be."""

    definition: ops.Definition[..., Value]
    arguments: tuple[Any, ...] = ()
    gated: bool = False
    """It is `x` times a gate between 0 and 1, so errors are measured against `x`, not against the result."""

    def of(self, x: Value) -> Value:
        return self.definition(x, *self.arguments)

    def on(self, grid: Array) -> Array:
        step = self.of(Value(TensorType((), F64))).op
        assert step is not None
        return ops.evaluate(step, [grid])[0]


Candidates: TypeAlias = Callable[[Curve], Iterable[Candidate]]


@functools.cache
def _first_grid() -> Array:
    magnitudes = np.concatenate([np.geomspace(1e-38, F32.limits[1], 512), np.arange(1, 384) / 32])
    return np.unique(np.concatenate([magnitudes, -magnitudes, [0]]).astype(np.float32)).astype(np.float64)


def _dips_in(signals: Array) -> Array:
    """For each signal, whether it comes nearest to zero at each position but the first and the last."""
    sizes = np.abs(signals)
    before, at, after = sizes[..., :-2], sizes[..., 1:-1], sizes[..., 2:]
    return np.asarray((at < before) & (at <= after) & (at < 0.9 * np.maximum(before, after)))


def _dips(steps: dict[Curve, Array], noise: set[Curve]) -> Array:
    """The positions at which some step, or the difference that decides a switch, comes nearest to zero."""
    signals = [values for step, values in steps.items() if values.dtype.kind == "f" and step not in noise]
    for curve in steps:
        if curve.step and len(curve.operands) == 2 and (curve.step.traits.comparison or curve.step.traits.selects):
            a, b = (steps[each] if isinstance(each, Curve) else each for each in curve.operands)
            signals.append(np.subtract(a, b, dtype=np.float64))
    return 1 + np.flatnonzero(_dips_in(np.array(signals)).any(axis=0))


def _is_noise(values: Array) -> bool:
    """Whether a step is zero but for rounding, as the low part `x - ((x + c) - c)` of a number that is split in two."""
    return bool(values.dtype.kind == "f" and np.abs(values).max() < 1e-9 and _dips_in(values).sum() > 16)


def _agrees(curve: Curve, candidate: Candidate, grid: Array, values: Array) -> Array:
    expected = candidate.on(grid)
    size = np.abs(np.where(np.isfinite(grid), grid, 0))
    tolerance = max(curve.epsilon / 2, 8 * curve.epsilon if curve.epsilon <= F32.epsilon else 0)
    # Room for cancellation in this very evaluation, but none at zero or far out, where an added constant shows.
    allowed = tolerance * (size if candidate.gated else np.abs(expected)) + 1e-14 * size * (size < 1000)
    return np.asarray((values == expected) | ((np.abs(values - expected) <= allowed) & np.isfinite(expected)))


def _equals(curve: Curve, candidate: Candidate) -> bool:
    """Compare over the whole range of f32, and ever more closely wherever a spike or a jump could hide."""
    if not (_agrees(curve, candidate, _PROBES, curve.probes) | ~np.isfinite(curve.probes)).all():
        return False
    grid, noise = _first_grid(), set[Curve]()
    for zoom in range(_ZOOMS):
        steps: dict[Curve, Array] = {}
        values = curve.trace(grid, steps)
        if zoom == 0 and (noise := {step for step, each in steps.items() if _is_noise(each)}):
            # The program's own rounding errors are far larger, so see that it makes up for them.
            rounded = (grid / math.sqrt(2)).astype(np.float32)
            if not _agrees(curve, candidate, rounded.astype(np.float64), curve.trace(rounded, {})).all():
                return False
        powers = [each for step, each in steps.items() if step.step and step.step.name in ("exp", "expm1")]
        overflowed = np.isinf(powers).any(axis=0) & ~np.isfinite(values)
        if not (_agrees(curve, candidate, grid, values) | overflowed).all():
            return False
        dips = _dips(steps, noise)
        if len(dips) * len(_ZOOM) > _MAX_POINTS:
            return False
        closer = grid[dips - 1, None] + (grid[dips + 1] - grid[dips - 1])[:, None] * _ZOOM
        if not (grid := np.unique(closer.astype(np.float32)).astype(np.float64)).size:
            break
    special = np.array([-np.inf, np.inf, np.nan])
    values = curve.trace(special if curve.epsilon < F32.epsilon else special.astype(np.float32), {})
    return bool((_agrees(curve, candidate, special, values) | np.isnan(values)).all())


def _lost_tail(curve: Curve, candidate: Candidate) -> float:
    """How the curve's tail may show, if the candidate's cancels to 0 and its own does not: `1 + erf` against `erfc`."""
    grid = _first_grid()
    with np.errstate(all="ignore"):
        values = curve.trace(grid, {})
    lost = values[(candidate.on(grid) == 0) & (np.abs(values) > F32.smallest_normal)]
    return math.copysign(F32.epsilon, lost[-1]) if lost.size else 0


def _is_tame(op: Op) -> bool:
    """Whether `op` can change course only where an operand, or the difference of two, nears 0. `floor` is not so."""
    if op.name == "cast":
        return is_float_cast(op)
    # The steps inside a fused op are not watched, so a user's could hide a spike.
    is_plain = ops.DEFINITIONS[op.name].is_builtin and (op.traits.rising or not op.traits.wide_inside)
    return is_plain and (op.traits.comparison or op.name == "sign" or ops.error_flow(op) < ops.ErrorFlow.PERIODIC)


class _Recogniser:
    """One sweep, in which each result learns its curve over each nearby value that alone decides it."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._identity = candidates, Curve()
        self._over: dict[Value, dict[Value, Curve]] = {}
        self._curves: dict[Hashable, Curve] = {}
        self._verdicts: dict[Curve, Candidate | None] = {}

    def _inputs(self, x: Value) -> dict[Value, Curve]:
        own = {x: self._identity} if x.dtype.is_float else {}
        return own | self._over.get(x, {})

    def _curve(self, op: Op, operands: tuple[Curve | float, ...]) -> Curve:
        dtype = op.operands[-1].dtype
        key = op.name, dtype, operands, *op.attrs.values()
        if key not in self._curves:
            *wide, result = (TensorType((), BOOL if x.dtype is BOOL else F64) for x in (*op.operands, op.result))
            step = Op(op.name, map(Value, wide), [result], op.attrs, traits=op.traits)
            self._curves[key] = Curve(step, operands, dtype.epsilon if dtype.is_float else 0)
        return self._curves[key]

    def follow(self, op: Op) -> dict[Value, Curve]:
        """The curves of `op`, by their input, nearest first."""
        if not (op.result.dtype.is_float or op.result.dtype is BOOL):
            return {}
        varying = {x: self._inputs(x) for x in op.operands if x.scalar is None}
        if not varying or any(x.shape != op.result.shape for x in varying) or not _is_tame(op):
            return {}
        found = self._over[op.result] = {}
        for x, first in next(iter(varying.values())).items():
            has_room = len(found) < _MAX_INPUTS * (1 if x.only_user else 2)
            if has_room and first.depth < _MAX_DEPTH and all(x in each for each in varying.values()):
                operands = tuple([varying[each][x] if each in varying else each.scalar for each in op.operands])
                found[x] = first if op.name == "cast" else self._curve(op, operands)
        return found

    def verdict(self, curve: Curve) -> Candidate | None:
        if curve not in self._verdicts:
            is_polynomial = all(ops.DEFINITIONS[name].traits.keeps_low_bits for name in curve.names)
            candidates = () if is_polynomial else self._candidates(curve)
            with np.errstate(all="ignore"):
                self._verdicts[curve] = next((each for each in candidates if _equals(curve, each)), None)
        return self._verdicts[curve]


def fuse_curves(context: Context, candidates: Candidates) -> None:
    """Replace each elementwise function of one value by the first of its `candidates` that it equals.

    The work is bounded for each op, and the values are computed once for each distinct formula.
    """
    recogniser, lost_tail = _Recogniser(candidates), functools.cache(_lost_tail)
    followed = [
        (op, recogniser.follow(op)) for op in context.module.ops() if op.traits.elementwise and op.traits.vocabulary
    ]
    # Outermost first, so that the parts of a function are gone before they are looked at.
    for op, curves in reversed(followed):
        if op.block and op.name != "cast" and op.result.dtype.is_float:
            for x, curve in curves.items():
                if found := recogniser.verdict(curve):
                    if (tail := lost_tail(curve, found)) and tells_apart(op.result, tail, 0):
                        context.remark(op, f"a later op needs the tiny values that {found.definition.name} rounds to 0")
                    elif curve.names != {found.definition.name}:
                        context.replace(op, computed_as(op.result.dtype, found.of, x), found.definition.name)
                    break
    context.apply(needless_widening)
