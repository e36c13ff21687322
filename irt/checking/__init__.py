"""Checking rewrites by their values, and finding the one that is wrong."""

from irt.checking.backends import check_backend
from irt.checking.bisection import Bisection, bisect
from irt.checking.comparison import compare
from irt.checking.modules import check
from irt.checking.standards import Standard
from irt.checking.subject import Subject
from irt.rewrite.report import Comparison

__all__ = ["Bisection", "Comparison", "Standard", "Subject", "bisect", "check", "check_backend", "compare"]
