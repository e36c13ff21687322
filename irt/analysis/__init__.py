"""Facts about a whole graph that passes and reports rely on."""

from irt.analysis.layout import is_permutable, regions, takes_any_layout
from irt.analysis.ranges import Ranges
from irt.analysis.scaling import degree, degrees
from irt.ops.bounds import Range

__all__ = ["Range", "Ranges", "degree", "degrees", "is_permutable", "regions", "takes_any_layout"]
