"""Bringing a program within Core ML's limits as it is written, since one that no pass has touched was never built."""

from __future__ import annotations

from irt.dialects import view
from irt.dialects.mil.limits import LIMITS
from irt.ir import DYNAMIC, Module, sizes_in
from irt.manager import PassManager


def within_limits(module: Module) -> Module:
    """`module` if it breaks no limit, and else a mended copy, of which a note tells. Raises if there is none."""
    broken = dict.fromkeys(breach.limit for breach in LIMITS.breaches(module))
    if not broken:
        return module
    mended = PassManager(module.copy()).apply("mil-workarounds")
    if any(LIMITS.breaches(mended)):  # Only then is it worth spelling every op afresh.
        view(mended)
        LIMITS.verify(PassManager(mended).lower())
    for limit in broken:
        module.notes.append(f"mended Core ML's limit {limit.name}: {limit.construct} {limit.failure} {limit.remedy}")
    return mended


def with_bounds(module: Module, notes: list[str]) -> Module:
    """`module`, or the copy that `bound-shapes` makes of it if that has anything to do, of which `notes` then tell."""
    if not any(DYNAMIC in sizes_in(x.type) for function in module.functions for x in function.inputs):
        return module
    manager = PassManager(module.copy())
    bounded = manager.apply("bound-shapes")
    notes += [note.message for note in manager.report.notes if note.message not in notes]
    return bounded if manager.report.rewrites else module
