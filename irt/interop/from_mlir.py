"""A live module of any copy of MLIR's Python bindings, or the operation of one, as iree-turbine gives."""

from __future__ import annotations

from typing import Any

from irt.formats.mlir import in_own_dialect
from irt.interop import Adopted
from irt.ir import Module
from irt.mlir import export_module, import_module
from irt.mlir.bindings import bindings_of


def module(thing: Any) -> Adopted:
    imported, bindings = in_own_dialect(import_module(thing)), bindings_of(thing.operation)

    def restore(result: Module) -> Any:
        exported = export_module(result, bindings, thing.context)
        return exported if isinstance(thing, bindings.Module) else exported.operation

    # Its context is sure to know only the dialect that it came in.
    return Adopted(imported, (imported.dialect,), restore)
