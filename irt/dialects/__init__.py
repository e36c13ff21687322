"""Going between each dialect and the vocabulary."""

from irt.dialects.building import build, unsupported
from irt.dialects.conversion import convert, expand, written
from irt.dialects.dialect import DIALECT_NAMES, Dialect, Table, dialect_named
from irt.dialects.viewing import view, why_not_expanded

__all__ = [
    "DIALECT_NAMES", "Dialect", "Table", "build", "convert", "dialect_named", "expand", "unsupported", "view",
    "why_not_expanded", "written",
]  # fmt: skip
