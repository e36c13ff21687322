"""A live module of any copy of MLIR's Python bindings."""

from __future__ import annotations

from typing import Any

from irt.formats.mlir import export_module, import_module
from irt.formats.mlir.bindings import bindings_of
from irt.interop import Adopted
from irt.ir import Module


def module(thing: Any) -> Adopted:
    imported = import_module(thing)

    def restore(result: Module) -> Any:
        return export_module(result, bindings_of(thing), thing.context)

    # Its context is sure to know only the dialect that it came in.
    return Adopted(imported, (imported.dialect,), restore)
