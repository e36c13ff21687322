"""The archives of `torch.export.save`. They are read without PyTorch, and nothing in them is unpickled."""

from __future__ import annotations

import re

from irt.formats.format import Format, Source
from irt.ir import Module

_FIRST_MEMBER = rb"PK\x03\x04.{26}[^\0]*?(?:\.pkl|/\.?data/|/models/|archive_format|/version)"
"""Any zip that PyTorch writes. The reader says what to do with those that hold no exported program."""


class ExportedProgram(Format):
    name = "pt2"
    saved_as = "mlir"

    def recognises(self, source: Source) -> bool:
        head = source.data[:1024]
        return head[:2] == b"PK" and (source.name.endswith(".pt2") or bool(re.match(_FIRST_MEMBER, head, re.DOTALL)))

    def read(self, source: Source) -> Module:
        from irt.formats.pt2.archive import Archive
        from irt.formats.pt2.program import read_program

        return read_program(Archive(source.data, source.name))


FORMAT = ExportedProgram()
