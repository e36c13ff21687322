"""MLIR text, as people and tools really save it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from irt.errors import InputError
from irt.ir import FileLocation, Module, Weight
from irt.mlir.bindings import Handle, bindings_for, diagnosis, new_context
from irt.mlir.elements import ELIDED, is_large, spell_elements
from irt.mlir.exporter import GenericText
from irt.mlir.limits import check_limits
from irt.mlir.locations import MlirLocation
from irt.mlir.reading import import_structured, utf8_names

_BANNER = re.compile(rb"^(?:// -+// |(?:// )?\*\*\* )IR Dump (?:After|Before).*", re.MULTILINE)
_TRAILING_LOCATION = rb" loc\((?<!= loc\()(?:%b)\)$"


def read_text(text: bytes, file: str, first_line: int = 1) -> Module:
    text, notes = _last_dump(b"\n" * (first_line - 1) + text)
    check_limits(text, file)
    if b"loc(unknown)" in text:
        # Without a location, an op is located at its line.
        unknown = rb"unknown|#loc" if b"#loc = loc(unknown)" in text else rb"unknown"
        text = re.sub(_TRAILING_LOCATION % unknown, b"", text, flags=re.MULTILINE)
    if misplaced := re.search(rb'"mil\.\w+"\([^)]*\) *<', text):
        line = 1 + text.count(b"\n", 0, misplaced.start())
        raise InputError("a mil op has no properties: write {...} for <{...}>", FileLocation(file, line, 1))
    with utf8_names(file):
        parsed, respelt = _parse_any_spelling(text, file)
        module = import_structured(parsed, file)
    module.notes[:0] = [f"{file}: {note}" for note in notes + respelt]
    return module


def _parse_any_spelling(text: bytes, file: str) -> tuple[Handle, list[str]]:
    with suppress(InputError):
        return _parse(text, file), []
    from irt.mlir.respelling import respell

    text, notes = respell(text)
    try:
        return _parse(text, file), notes
    except InputError:
        # The verifier blames an op's own location, which may name some other file. Without it, it blames the line.
        _parse(re.sub(_TRAILING_LOCATION % rb".*", b"", text, flags=re.MULTILINE), file)
        raise


def _parse(text: bytes, file: str) -> Handle:
    ir = bindings_for(text)
    try:
        return ir.Module.parse(text, new_context(ir))
    except ir.MLIRError as error:
        cause, location = diagnosis(error)
        raise InputError(cause, MlirLocation(location, file).place) from None


def _last_dump(text: bytes) -> tuple[bytes, list[str]]:
    """Of a log of IR dumps only the last, on the lines where it was."""
    banners = list(_BANNER.finditer(text)) if b"IR Dump " in text else []
    if not banners:
        return text, []
    skipped = text.count(b"\n", 0, banners[-1].end())
    notes = [f"read the last of {len(banners)} IR dumps, at line {skipped + 1}"] if len(banners) > 1 else []
    return b"\n" * skipped + text[banners[-1].end() :], notes


def write_text(
    module: Module, debug_info: bool = False, generic: bool = False, elide_above: int | None = None
) -> Iterator[bytes]:
    """The text in pieces. Large weights never enter MLIR: each is spelt out when its turn comes.

    The values of a constant with more elements than `elide_above` are left out, unless they are all the same.
    """
    large: list[Weight] = []

    def stand_in(weight: Weight) -> str | None:
        if elide_above is not None and weight.size > elide_above and weight.splat is None:
            return f"dense_resource<{ELIDED}>"
        if not is_large(weight):
            return None
        large.append(weight)
        return f'dense_resource<"irt {len(large) - 1}">'

    parsed = GenericText(module, stand_in, debug_info).parse()
    text = parsed.operation.get_asm(
        binary=True, enable_debug_info=debug_info, print_generic_op_form=generic, assume_verified=True
    )
    # A string in the module cannot pass for a stand-in, as its quotes would be escaped.
    pieces = re.split(rb'dense_resource<"irt (\d+)">', text) if large else [text]
    return (spell_elements(large[int(piece)]).encode() if i % 2 else piece for i, piece in enumerate(pieces))
