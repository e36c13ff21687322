"""Compiler passes for ML graphs: written once, run on StableHLO, linalg and Core ML's MIL."""

import importlib
from typing import TYPE_CHECKING

from irt import ops
from irt.api.interface import ImageType
from irt.api.optimizing import Options, optimize, read_inputs, read_samples, transform, version
from irt.dialects import Dialect, Table, define_dialect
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
from irt.formats import define_format, loads
from irt.formats.format import Format
from irt.ir import Function, Module, Op, Value
from irt.manager.pipeline import is_pass, parse_pipeline
from irt.ops import Axes, Axis
from irt.rewrite.driver import Context
from irt.rewrite.passes import Promise, define_guard, define_pass, define_pipeline
from irt.rewrite.pattern import (
    ANY,
    Const,
    Rewrite,
    Scalar,
    behind,
    bind,
    either,
    is_float_cast,
    maybe_cast,
    near,
    quotient,
)
from irt.rewrite.registry import available, load_plugin
from irt.rewrite.report import Census, Report
from irt.rewrite.rules import Rule, is_elementwise, is_reduction, rule
from irt.rewrite.target import Limits
from irt.settings import Check, Settings

if TYPE_CHECKING:
    from irt.api.jitting import jit
    from irt.api.models import check, cut_into_chunks, inspect, load, run, to_coreml
    from irt.dialects.aten.views import define_torch_op
    from irt.inputs import RangeDim
    from irt.targets import Backend, define_backend

# Imported on first use, since most runs need none of them and start-up time counts.
_LAZY = {
    "check": "api.models",
    "cut_into_chunks": "api.models",
    "define_torch_op": "dialects.aten.views",
    "inspect": "api.models",
    "jit": "api.jitting",
    "load": "api.models",
    "to_coreml": "api.models",
    "RangeDim": "inputs",
    "run": "api.models",
    "Backend": "targets",
    "define_backend": "targets",
}


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'irt' has no attribute '{name}'")
        return getattr(importlib.import_module(f"irt.{_LAZY[name]}"), name)


__all__ = [  # noqa: RUF022 (by topic)
    # Models and pipelines
    "load", "loads", "optimize", "jit", "to_coreml", "run", "check", "inspect", "cut_into_chunks",
    "read_inputs", "read_samples", "version", "Module", "Function", "Options", "Settings", "Report", "Census",
    "Check", "ImageType", "RangeDim",
    "available", "is_pass", "load_plugin", "parse_pipeline", "transform",
    # Writing passes
    "ops", "Op", "Value", "Context", "Promise", "Rule", "Rewrite", "define_pass", "define_pipeline", "rule", "require",
    "ANY", "Axes", "Axis", "Const", "Scalar", "behind", "bind", "either", "is_float_cast", "maybe_cast", "near",
    "define_guard", "quotient", "is_elementwise", "is_reduction",
    # Adding dialects, formats and backends
    "Dialect", "Table", "Limits", "define_dialect", "Format", "define_format", "Backend", "define_backend",
    "define_torch_op",
    # Errors
    "Error", "CheckError", "Decline", "InputError", "RuleError", "UnknownWeightError", "UnsupportedError", "UsageError",
]  # fmt: skip
