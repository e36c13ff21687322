"""IREE's compiled module, as a format to save in."""

from __future__ import annotations

from irt.formats import Format
from irt.ir import Module


class Vmfb(Format):
    name, backend = "vmfb", "iree"

    def chunks(self, module: Module, debug_info: bool) -> list[bytes]:
        from irt.targets import iree  # Every format is imported to read a file, so this one has to be light.

        return [iree.compile(module)]


FORMAT = Vmfb()
