"""Compiler passes for ML graphs: written once, run on StableHLO, linalg and Core ML's MIL."""

from irt import ops
from irt.api import read_inputs, transform, version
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
from irt.rewrite.pipeline import is_pass, parse_pipeline
from irt.rewrite.registry import available, load_plugin
from irt.rewrite.report import Census, Report
from irt.rewrite.rules import Rule, is_elementwise, is_reduction, rule
from irt.settings import Settings

__all__ = [
    "ANY",
    "Axes",
    "Axis",
    "Census",
    "CheckError",
    "Const",
    "Context",
    "Decline",
    "Error",
    "Function",
    "InputError",
    "Module",
    "Op",
    "Promise",
    "Report",
    "Rewrite",
    "Rule",
    "RuleError",
    "Scalar",
    "Settings",
    "UnknownWeightError",
    "UnsupportedError",
    "UsageError",
    "Value",
    "available",
    "bind",
    "define_pass",
    "define_pipeline",
    "either",
    "is_elementwise",
    "is_pass",
    "is_reduction",
    "load",
    "load_plugin",
    "loads",
    "maybe_cast",
    "near",
    "ops",
    "parse_pipeline",
    "quotient",
    "read_inputs",
    "require",
    "rule",
    "transform",
    "version",
]  # fmt: skip
