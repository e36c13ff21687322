"""What it takes for a module to leave MIL."""

from __future__ import annotations

from irt.dialects.mil import views  # noqa: F401 (fills the tables)
from irt.dialects.mil.view_binding import EXPANSIONS
from irt.dialects.viewing import view
from irt.ir import Module

__all__ = ["EXPANSIONS", "leave"]


def leave(module: Module) -> None:
    view(module, expand=True)
