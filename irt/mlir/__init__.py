"""MLIR text, bytecode and live modules, through any build of MLIR's Python bindings."""

from irt.mlir.exporter import export_module
from irt.mlir.importer import import_module

__all__ = ["export_module", "import_module"]
