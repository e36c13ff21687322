"""The archives of `torch.export.save`. They are read without PyTorch, and nothing in them is unpickled."""

from __future__ import annotations

from irt.formats.foreign import is_torch_archive
from irt.formats.format import Format, Source
from irt.ir import Module


class ExportedProgram(Format):
    name = "pt2"
    saved_as = "mlir"

    def recognises(self, source: Source) -> bool:
        """Any zip that PyTorch writes. The reader says what to do with those that hold no exported program."""
        return source.data[:2] == b"PK" and (source.name.endswith(".pt2") or is_torch_archive(source.data))

    def read(self, source: Source) -> Module:
        from irt.formats.pt2.archive import Archive
        from irt.formats.pt2.program import read_program

        return read_program(Archive(source.data, source.name))


FORMAT = ExportedProgram()
