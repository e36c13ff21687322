"""The element types in which a target passes and computes what it lacks."""

from __future__ import annotations

from irt.ir import F32, I32, DType, Module
from irt.rewrite.target import Limits


def carrier(dtype: DType, limits: Limits) -> DType:
    """The type that stands for `dtype` within `limits`."""
    if limits.element_types is None or dtype in limits.element_types or dtype.kind in ("complex", "string"):
        return dtype
    return F32 if dtype.is_float else I32


def note_passed_as(module: Module, target: str, names: list[str], dtype: DType, passed_as: DType) -> None:
    """Tell the user that the inputs and outputs `names` have another type."""
    listed = ", ".join(f"'{name}'" for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    note = f"a {target} model takes and returns no {dtype}, so it has {passed_as} for {listed}"
    if note not in module.notes:
        module.notes.append(note)
