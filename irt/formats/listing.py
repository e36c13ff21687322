"""The vocabulary listing as a format, with the suffix `.irt`."""

from __future__ import annotations

import re

from irt.dialects import Dialect, expanded, unsupported, view, why_not_expanded
from irt.formats.format import Format, Source
from irt.ir import Module
from irt.listing.printing import listing

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n]*)*+(?:private )?[\w.]+\(\s*(?:\w+: *(?:state)?<|\)[^\n{]*:\s)")


class Vocabulary(Dialect):
    """The dialect of a listing, which has no ops of its own."""

    name, namespaces, written_as = "vocabulary", (), "stablehlo"


class Listing(Format):
    name, is_viewed = "irt", True

    def recognises(self, source: Source) -> bool:
        return source.name.endswith(".irt") or bool(_HEADER.match(source.data))

    def read(self, source: Source) -> Module:
        from irt.listing.parsing import parse_listing

        module = Module(Vocabulary.name)
        for function in parse_listing(source.text.decode(errors="replace"), source.name, source.first_line):
            module.add(function)
        view(module)
        return module

    def chunks(self, module: Module, debug_info: bool) -> list[bytes]:
        module = module if module.dialect == Vocabulary.name else expanded(module)
        others = (op for op in module.ops() if not (op.traits.vocabulary or op.is_terminator))
        if foreign := [op for op in others if op.name != "func.call"]:
            raise unsupported("cannot be expressed in a listing", {op: why_not_expanded(op) for op in foreign})
        return [f"{listing(module, complete=True)}\n".encode()]


DIALECT, FORMAT = Vocabulary(), Listing()
