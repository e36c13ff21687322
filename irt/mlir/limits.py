"""What MLIR text may not exceed. MLIR's parser and printer recurse without a limit, and spell out every alias."""

from __future__ import annotations

import re

import numpy as np

from irt.errors import InputError
from irt.ir import FileLocation

MAX_NESTING = 200
_MAX_LOCATION_NESTING = 2000
"""JAX nests two brackets for each frame of a traceback."""
_MAX_OPERATORS = 1000
_ALIAS_FACTOR, _ALIAS_BYTES = 100, 10**6

_OPENING, _CLOSING = b"([{<", b")]}>"
_OPERATORS, _SEPARATORS = b"-+*mv", b",:="  # `mod`, `floordiv` and `ceildiv` are known by one letter each.
# One pattern for each sign, since a search that starts with a literal passes over weights quickly.
_DEFINITIONS = [re.compile(rb"(%b[\w$.-]++)\s*+=\s*+" % sign) for sign in (b"#", b"!")]
_TOKEN = re.compile(rb'[#!][\w$.-]++|"(?:[^"\\\n]++|\\.)*+"|//.*|->|>=|[][(){}<>\n]')


def check_limits(text: bytes, file: str) -> None:
    """Raise an error at the line where `text` is first too deep, or stands for too much."""
    marks = _punctuation(text)
    _check_brackets(_only(marks, _OPENING + _CLOSING + b"\n"), file)
    _check_operators(_only(marks, _OPERATORS + _SEPARATORS + b"\n"), file)
    _check_aliases(text, file)


def _only(text: bytes, kept: bytes) -> bytes:
    return text.translate(None, bytes(set(range(256)) - set(kept)))


def _punctuation(text: bytes) -> bytes:
    """That of the code, not of strings and comments. Weights make a file huge, so the rest goes first."""
    for inert in (b"\\\\", b'\\"', b"->", b">="):
        text = text.replace(inert, b"")
    marks = _only(text.replace(b"//", b"\0"), _OPENING + _CLOSING + _OPERATORS + _SEPARATORS + b'"\0\n')
    return re.sub(rb'"[^"\n]*"|\0.*', b"", marks)


def _line(file: str, text: bytes, position: int) -> FileLocation:
    return FileLocation(file, 1 + text.count(b"\n", 0, position), 1)


def _check_brackets(brackets: bytes, file: str) -> None:
    steps = np.zeros(256, np.int8)
    steps[list(_OPENING)], steps[list(_CLOSING)] = 1, -1
    depths = steps[np.frombuffer(brackets, np.uint8)].cumsum(dtype=np.int32)
    if (too_deep := np.flatnonzero(depths > MAX_NESTING)).size:
        raise InputError(f"brackets are nested more than {MAX_NESTING} deep", _line(file, brackets, too_deep[0]))


def _check_operators(signs: bytes, file: str) -> None:
    """Each operator of an affine expression is one more level of a tree, with or without brackets."""
    alike = signs.translate(bytes.maketrans(_OPERATORS, b"-" * len(_OPERATORS)), b"\n")
    if (start := alike.find(b"-" * (_MAX_OPERATORS + 1))) >= 0:
        position = np.flatnonzero(np.frombuffer(signs, np.uint8) != ord("\n"))[start + _MAX_OPERATORS]
        raise InputError(f"an expression has more than {_MAX_OPERATORS:,} operators", _line(file, signs, position))


def _check_aliases(text: bytes, file: str) -> None:
    aliases: dict[bytes, tuple[int, int]] = {}
    heads = sorted((head for pattern in _DEFINITIONS for head in pattern.finditer(text)), key=lambda head: head.start())
    for head, stop in zip(heads, [*(head.start() for head in heads[1:]), len(text)]):
        length, depth = aliases[head[1]] = _spelt_out(text, head.end(), stop, aliases)
        if depth > (limit := _MAX_LOCATION_NESTING if text.startswith(b"loc", head.end()) else MAX_NESTING):
            cause = f"nested more than {limit:,} deep"
        elif length > _ALIAS_BYTES + _ALIAS_FACTOR * len(text):
            cause = f"more than {_ALIAS_FACTOR} times as long as the file"
        else:
            continue
        raise InputError(f"spelt out, the alias {head[1].decode()} is {cause}", _line(file, text, head.start()))


def _spelt_out(text: bytes, start: int, stop: int, aliases: dict[bytes, tuple[int, int]]) -> tuple[int, int]:
    """The length and the depth of the value at `start`, which ends with the line that closes its brackets."""
    added = depth = deepest = 0
    for token in _TOKEN.finditer(text, start, stop):
        if (mark := token[0]) in aliases:
            added, deepest = added + aliases[mark][0], max(deepest, depth + aliases[mark][1])
        elif mark in _OPENING:
            depth += 1
            deepest = max(deepest, depth)
        elif mark in _CLOSING:
            depth -= 1
        elif mark == b"\n" and depth <= 0:
            return token.start() - start + added, deepest
    return stop - start + added, deepest
