"""MLIR's text and bytecode. The bindings are imported only when they are needed."""

from __future__ import annotations

from collections.abc import Iterable

from irt.dialects import DIALECTS, dialect_of
from irt.formats.format import Format, Source
from irt.ir import Module


def in_own_dialect(module: Module) -> Module:
    """A module that has come from MLIR, with the dialect that its ops belong to, which has verified it."""
    module.dialect = dialect_of(module)
    DIALECTS[module.dialect].verify(module)
    return module


class Text(Format):
    """It recognises nothing, since it is what a file is taken for that no other format claims."""

    name = "mlir"

    def read(self, source: Source) -> Module:
        from irt.mlir.text import read_text

        return in_own_dialect(read_text(source.text, source.name, source.first_line))

    def chunks(self, module: Module, debug_info: bool) -> Iterable[bytes | memoryview]:
        from irt.mlir.text import write_text

        return write_text(module, debug_info)


class Bytecode(Format):
    name = "mlirbc"

    def recognises(self, source: Source) -> bool:
        return source.data[:4] == b"ML\xefR"

    def read(self, source: Source) -> Module:
        from irt.mlir.bytecode import read_bytecode

        return in_own_dialect(read_bytecode(source.data, source.name, source.rehearse))

    def chunks(self, module: Module, debug_info: bool) -> Iterable[bytes | memoryview]:
        from irt.mlir.bytecode import write_bytecode

        return write_bytecode(module)


TEXT, BYTECODE = Text(), Bytecode()
