"""A live module of any copy of MLIR's Python bindings, or the operation of one, as iree-turbine gives."""

from __future__ import annotations

from typing import Any

from irt.formats.mlir import export_module, import_module
from irt.formats.mlir.bindings import bindings_of
from irt.interop import Adopted
from irt.ir import Module


def module(thing: Any) -> Adopted:
    imported, bindings = import_module(thing), bindings_of(thing.operation)

    def restore(result: Module) -> Any:
        exported = export_module(result, bindings, thing.context)
        return exported if isinstance(thing, bindings.Module) else exported.operation

    # Its context is sure to know only the dialect that it came in.
    return Adopted(imported, (imported.dialect,), restore)
