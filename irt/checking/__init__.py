"""Checking rewrites by their values, and finding the one that is wrong."""

from irt.checking.backends import check_backend
from irt.checking.bisection import Bisection, bisect
from irt.checking.comparison import check
from irt.rewrite.report import Comparison

__all__ = ["Bisection", "Comparison", "bisect", "check", "check_backend"]
