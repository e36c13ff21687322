"""Going between each dialect and the vocabulary."""

from irt.dialects.building import build, unsupported
from irt.dialects.conversion import convert, expand, expanded
from irt.dialects.dialect import DIALECTS, Dialect, Table, define_dialect, dialect_of
from irt.dialects.opening import opening_for
from irt.dialects.viewing import view, why_not_expanded

__all__ = [
    "DIALECTS", "Dialect", "Table", "build", "convert", "define_dialect", "dialect_of", "expand", "expanded",
    "opening_for", "unsupported", "view", "why_not_expanded",
]  # fmt: skip
