"""Compiler passes for ML graphs: written once, run on StableHLO, linalg and Core ML's MIL."""

from irt import ops
from irt.errors import (
    CheckError,
    Decline,
    Error,
    InputError,
    RuleError,
    UnknownWeightError,
    UnsupportedError,
    UsageError,
    require,
)  # fmt: skip
from irt.formats import load, loads
from irt.ir import Function, Module, Op, Value
from irt.ops import Axes, Axis
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_pass, define_pipeline
from irt.rewrite.pattern import ANY, Const, Rewrite, Scalar, bind, either, maybe_cast, near, quotient
from irt.rewrite.registry import load_plugin
from irt.rewrite.report import Report
from irt.rewrite.rules import Rule, is_elementwise, is_reduction, rule
from irt.settings import Settings

__all__ = [
    "ANY", "Axes", "Axis", "CheckError", "Const", "Context", "Decline", "Error", "Function", "InputError", "Module",
    "Op", "Promise", "Report", "Rewrite", "Rule", "RuleError", "Scalar", "Settings", "UnknownWeightError",
    "UnsupportedError", "UsageError", "Value",
    "bind", "define_pass", "define_pipeline", "either", "is_elementwise", "is_reduction", "load", "load_plugin",
    "loads", "maybe_cast", "near", "ops", "quotient", "require", "rule",
]  # fmt: skip
