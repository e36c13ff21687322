"""The two builds of MLIR's Python bindings that irt uses. A build is known by its `ir` module."""

from __future__ import annotations

import importlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Bindings: TypeAlias = Any
Handle: TypeAlias = Any
"""An object of some bindings: a module, operation, attribute, type or location."""

# An attribute or op of Shardy or MHLO, but not a mere name such as `mhlo.sharding`. A leading literal makes it fast.
_ONLY_IN_JAXLIB = (rb'sdy\.(?:(?<=#sdy\.)|\w+(?:"\(| @))', rb'mhlo\.(?:(?<=[#!]mhlo\.)|(?<== mhlo\.)|\w+"\()')
_SETTINGS_LOCK = threading.Lock()


def iree() -> Bindings:
    """Has linalg and the native passes."""
    return importlib.import_module("iree.compiler.ir")


def jaxlib() -> Bindings:
    """Has portable artifacts, Shardy and MHLO."""
    return importlib.import_module("jaxlib.mlir.ir")


def bindings_for(text: bytes) -> Bindings:
    """The bindings that know the dialects of `text`. Where both do, IREE's load sooner."""
    return jaxlib() if any(re.search(pattern, text) for pattern in _ONLY_IN_JAXLIB) else iree()


def bindings_of(handle: Handle) -> Bindings:
    package = type(handle).__module__.partition("._mlir_libs")[0].removesuffix(".ir")
    return importlib.import_module(f"{package}.ir")


def new_context(ir: Bindings) -> Handle:
    """A context that loads dialects as they turn up, and lets `mil` pass."""
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    if ir.__name__.startswith("jaxlib."):
        from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

        upstream = ir.DialectRegistry()
        _jax_mlir_ext.register_dialects(upstream)
        context.append_dialect_registry(upstream)
        _mlirHlo.register_mhlo_dialect(context)
        for dialect in (_stablehlo, _chlo, _sdy):
            dialect.register_dialect(context)
    return context


@contextmanager
def without_python_dialects(ir: Bindings) -> Iterator[None]:
    """On meeting a dialect's attribute the bindings import its Python module: 0.15 s for linalg, and irt needs none."""
    settings = importlib.import_module(ir.__name__.removesuffix("ir") + "_mlir_libs._mlir").globals
    with _SETTINGS_LOCK:
        searched, settings.dialect_search_modules = settings.dialect_search_modules, []
        try:
            yield
        finally:
            settings.dialect_search_modules = searched


def operations(root: Handle, ir: Bindings) -> list[Handle]:
    """`root` and all that it holds, parents first."""
    found: list[Handle] = []
    advance = ir.WalkResult.ADVANCE

    def visit(operation: Handle) -> Any:
        found.append(operation)
        return advance

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def diagnosis(error: Any) -> tuple[str, Handle | None]:
    """The cause that an `MLIRError` gives, and its location."""
    for diagnostic in error.error_diagnostics:
        return first_line(diagnostic), diagnostic.location
    return "MLIR gives no reason", None


def first_line(diagnostic: Handle) -> str:
    try:
        line: str = diagnostic.message.strip().partition("\n")[0]
    except (RuntimeError, UnicodeError):
        return "a name is not UTF-8"  # The message quotes it, so the bindings cannot hand that over.
    return line if len(line) < 500 else f"{line[:500]}..."
