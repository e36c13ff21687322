"""Facts about a whole graph that passes and reports rely on."""

from irt.analysis.ranges import Range, Ranges

__all__ = ["Range", "Ranges"]
