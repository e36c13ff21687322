"""The little of MLIR's syntax that irt spells or reads itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irt.ir import DTYPES, DYNAMIC, OpaqueType, StateType, TensorType, Type, checked_type

STRING = r'"(?:[^"\\\n]++|\\.)*+"'

_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_QUOTING = {code: f"\\{code:02X}" for code in (*range(32), *b'"\\')}
_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_TENSOR = re.compile(r"tensor<((?:(?:\d+|\?)x)*)(.+)>")
_STATE = re.compile(r"!mil\.state<(.+)>")
_PUNCTUATION = re.compile(rf"{STRING}|->|>=|[][(){{}}<>,]")


def quote(text: str) -> str:
    return f'"{text.translate(_QUOTING)}"'


def unquote(literal: str) -> str:
    def unescape(escape: re.Match[bytes]) -> bytes:
        return _ESCAPES.get(escape[1]) or bytes([int(escape[1], 16)])

    return re.sub(rb"\\([0-9a-fA-F]{2}|.)", unescape, literal[1:-1].encode()).decode(errors="surrogateescape")


def spell_name(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def read_name(text: str) -> str:
    return unquote(text) if text.startswith('"') else text


def read_type(text: str) -> Type:
    if (tensor := _TENSOR.fullmatch(text)) and tensor[2] in DTYPES:
        shape = tuple(DYNAMIC if size == "?" else int(size) for size in tensor[1].split("x")[:-1])
        return checked_type(shape, DTYPES[tensor[2]])
    if (state := _STATE.fullmatch(text)) and isinstance(held := read_type(state[1]), TensorType):
        return StateType(held)
    return OpaqueType(text)


def list_items(text: str, start: int) -> Iterator[str]:
    """What commas separate in the brackets that open at `text[start]`."""
    depth = 0
    for token in _PUNCTUATION.finditer(text, start):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth == 0 or (depth == 1 and token[0] == ","):
            if item := text[start + 1 : token.start()].strip():
                yield item
            start = token.start()
        if depth == 0:
            return


def dictionary_entries(text: str, start: int) -> Iterator[tuple[str, str]]:
    """The name and the text of each attribute in the printed dictionary that opens at `text[start]`."""
    for item in list_items(text, start):
        if entry := re.fullmatch(rf"({STRING}|\S+)(?: = (.*))?", item):
            yield read_name(entry[1]), entry[2] or "unit"
