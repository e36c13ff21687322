"""Whether one output meets a standard."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from irt.analysis.closeness import beyond, differs, distance, is_inexact, relative_l2
from irt.checking.standards import ROUNDING_SLACK, Standard
from irt.ir import Array

_STRAY = 10
"""No element may be this many times as far off as the whole output may."""


@dataclass(frozen=True)
class Evidence:
    """One output in several runs."""

    found: Array
    original: Array
    """As it is written. Its distance from the reference is its own rounding."""
    reference: Array
    wide: Callable[[], Array] | None
    """What is found when the result is run without rounding, if it can be."""
    standard: Standard
    least_scale: float
    overflows: Callable[[], bool]
    """Whether the original overflows, so that its error is more than rounding."""

    @functools.cached_property
    def counted(self) -> Array:
        """The elements that have a right value. Any number is a repair of NaN, and an old NaN is no new fault."""
        if not is_inexact(self.reference):
            return np.ones(self.found.shape, bool)
        has_value = np.isfinite(self.reference) if self.standard.is_contrived else ~np.isnan(self.reference)
        return np.asarray(has_value & (np.isfinite(self.found) | differs(self.found, self.original)))

    def is_close(self) -> bool:
        """Whether it passes with no excuse at all."""
        found, reference, tolerance = self.found, self.reference, self.standard.tolerance
        allowed = tolerance if self.standard.by_element else _STRAY * tolerance
        return relative_l2(found, reference) <= tolerance and not beyond(found, reference, allowed).any()

    def gap(self) -> Array:
        """How far each element is off in any run that `problem` looks at."""
        gap = distance(self.found, self.reference)
        return np.maximum(gap, distance(self.wide(), self.reference)) if self.wide and self.standard.by_element else gap

    def excusing(self, excused: Array) -> Evidence:
        """With the elements `excused` put right in every run."""

        def mended(array: Array) -> Array:
            return np.where(excused, self.reference, array)

        wide = self.wide
        mended_wide = (lambda: mended(wide())) if wide else None
        return replace(self, found=mended(self.found), original=mended(self.original), wide=mended_wide)

    def problem(self) -> str | None:
        counted = self.counted
        if self.standard.by_element:
            return self._by_element(counted)
        if is_inexact(self.reference):
            return self._as_a_whole(counted)
        wrong = counted & differs(self.found, self.reference) & differs(self.found, self.original)
        return describe(wrong, self.found, self.reference, "differ") if wrong.any() else None

    def excuse(self, error: float) -> str | None:
        """What to say in the place of "ok", of an output that has no problem."""
        if self._error(self.found, self.counted) > self.standard.tolerance:
            return "as the original"
        if error > self.standard.tolerance:
            return "small output"
        is_repaired = is_inexact(self.found) and (np.isnan(self.original) & ~np.isnan(self.found)).any()
        return "repairs NaN" if is_repaired else None

    def _error(self, array: Array, counted: Array) -> float:
        return relative_l2(array[counted], self.reference[counted], self.least_scale)

    def _by_element(self, counted: Array) -> str | None:
        reference, tolerance = self.reference, self.standard.tolerance
        changed = counted & differs(self.found, self.original)
        if not (changed & beyond(self.found, reference, tolerance, least_scale=self.least_scale)).any():
            return None
        # Rounding could hide a fault or look like one, so the meaning is compared without it, and its size by itself.
        noise = None if self.overflows() else distance(self.original, reference)
        wide = self.wide() if self.wide else self.found
        wrong = changed & beyond(wide, reference, tolerance, noise, self.least_scale)
        if wrong.any():
            return describe(wrong, wide, reference, "are beyond the tolerance")
        return self._too_far(counted) if is_inexact(reference) else None

    def _as_a_whole(self, counted: Array) -> str | None:
        found, reference, tolerance = self.found, self.reference, self.standard.tolerance
        if problem := self._too_far(counted):
            return problem
        noise = distance(self.original, reference)
        if self._error(found, counted) > tolerance and self.wide:
            # The original's own rounding excuses the result's, but not a change of meaning.
            found, noise = self.wide(), np.zeros(found.shape)
            if (error := self._error(found, counted)) > tolerance:
                return f"its relative L2 error is {error:.2g} even in wide precision"
        stray = counted & np.isfinite(noise) & beyond(found, reference, _STRAY * tolerance, noise, self.least_scale)
        return describe(stray, found, reference, "are far off") if stray.any() else None

    def _too_far(self, counted: Array) -> str | None:
        """Whether the result as written is worse than both the tolerance and the original as written."""
        counted = counted & np.isfinite(distance(self.original, self.reference))
        if (spoilt := counted & np.isinf(distance(self.found, self.reference))).any():
            return describe(spoilt, self.found, self.reference, "differ in being finite")
        error, own = self._error(self.found, counted), self._error(self.original, counted)
        allowed = max(self.standard.tolerance, ROUNDING_SLACK * own)
        return f"its relative L2 error is {error:.3g}, where {allowed:.3g} is allowed" if error > allowed else None


def describe(wrong: Array, actual: Array, expected: Array, how: str) -> str:
    worst = np.unravel_index(np.argmax(np.where(wrong, distance(actual, expected), -1)), wrong.shape)
    found, right = (f"{array[worst]:.9g}" if is_inexact(array) else array[worst] for array in (actual, expected))
    return f"{wrong.sum()} of {wrong.size} elements {how}; {list(map(int, worst))} is {found} but should be {right}"
