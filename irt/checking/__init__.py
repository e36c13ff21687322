"""Checking rewrites by their values, and finding the one that is wrong."""

from irt.checking.bisection import Bisection, bisect
from irt.checking.comparison import Comparison, check

__all__ = ["Bisection", "Comparison", "bisect", "check"]
