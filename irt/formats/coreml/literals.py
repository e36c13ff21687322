"""The tokens of MIL text, and its types and literals."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple, TypeVar

import numpy as np

from irt.dialects.mil.names import is_identifier
from irt.dialects.mil.schema import DTYPE_NAMES, MIL_DTYPES
from irt.errors import InputError
from irt.formats.coreml.blobs import BlobReader, Reference
from irt.formats.coreml.syntax import MAX_NESTING, Composite, Literal, compound_type, spell
from irt.ir import DYNAMIC, STRING, ArrayWeight, DType, TensorType, Type, Weight, checked_type, fits

T = TypeVar("T")

_SPACE = r"\s*+(?:(?://[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))\s*+)*+"
# A whole tensor type, and a whole row of numbers, is one token: they are most of a file. The last token is empty.
_TOKEN = re.compile(
    _SPACE
    + r"""([=,();] | tensor\s*+<[-\w\s,?\[\]]*+> | [A-Za-z_][\w@]*+ | "(?:[^"\\\n]++|\\.)*+"?
    | \[[-+0-9][-+.\w\s,]*+\] | -> | [-+.0-9][-+.\w]*+ | . | \Z)""",
    re.VERBOSE | re.ASCII,
)
_TENSOR = re.compile(r"tensor\s*<\s*(\w+)\s*,\s*\[([^\[\]]*)\]\s*>")
_KINDS = ("list", "tuple", "dict", "state")
_OPENS_TYPE = re.compile(r"\s*<")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_BOOLS = {"true": True, "false": False, "1": True, "0": False}


class Parts(NamedTuple):
    """What a list, tuple, dictionary or state type is made of."""

    kind: str
    items: list[Type]
    length: int


@lru_cache(256)
def parts(type: Type) -> Parts:
    return LiteralParser(spell(type), BlobReader(None)).parts()


def items_of(value: Any, type: Type) -> list[tuple[Any, Type]]:
    """The items of a list, tuple or dictionary, each with its type. An item of a dictionary is a pair."""
    kind, types, length = parts(type)
    if kind == "tuple":
        length = len(types)
    if kind == "state" or not isinstance(value, list | tuple) or length not in (len(value), DYNAMIC):
        raise InputError(f"the items do not make up a {spell(type)}")
    if kind == "dict":
        types = [compound_type("tuple", types)]
    return list(zip(value, cycle(types)))


def _can_stand_for(given: Type, wanted: Type) -> bool:
    if isinstance(given, TensorType) and isinstance(wanted, TensorType):
        return given.dtype is wanted.dtype and fits(given.shape, wanted.shape)
    are_lists = spell(given).startswith("list<") and spell(wanted).startswith("list<")
    return given == wanted or (are_lists and parts(given).items == parts(wanted).items)


def plain_value(literal: Literal, type: Type) -> Any:
    """`literal` as an item of a list, tuple or dictionary that wants a `type` there."""
    if not _can_stand_for(literal.type, type):
        raise InputError(f"expected a {spell(type)}, found a {spell(literal.type)}")
    return literal.value if isinstance(literal, Composite) else literal.array().tolist()


def parse_type(text: str) -> Type:
    return LiteralParser(text, BlobReader(None)).type()


class LiteralParser:
    """Errors have no location: the caller knows it from `previous`, the token at fault."""

    def __init__(self, text: str, blobs: BlobReader) -> None:
        self.matches = _TOKEN.finditer(text)
        self.blobs = blobs
        self.depth = 0
        self.previous = self.match = next(self.matches)
        self.token = self.match[1]
        self._types: dict[str, Type] = {name: TensorType((), dtype) for name, dtype in MIL_DTYPES.items()}
        self._small: dict[tuple[Type, str], Weight] = {}

    def take(self) -> str:
        token, self.previous = self.token, self.match
        self.match = match = next(self.matches, self.match)
        self.token = match[1]
        return token

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, token: str) -> None:
        if self.token != token:
            raise self.unexpected(repr(token))
        self.take()

    def unexpected(self, wanted: str) -> InputError:
        self.previous = self.match
        return InputError(f"expected {wanted}, found {repr(self.token[:40]) if self.token else 'the end of the file'}")

    def identifier(self) -> str:
        if not is_identifier(self.token):
            raise self.unexpected("a name")
        return self.take()

    def sequence(self, opening: str, item: Callable[[], T], closing: str) -> list[T]:
        """Items between brackets, with commas between them."""
        self.expect(opening)
        self.descend()
        items = []
        while self.token != closing:
            items.append(item())
            if self.token == ",":
                self.take()
            elif self.token != closing:
                raise self.unexpected(f"',' or {closing!r}")
        self.take()
        self.depth -= 1
        return items

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise InputError(f"nesting is deeper than the limit of {MAX_NESTING}")

    def at_type(self) -> bool:
        """Whether a type comes next. A word such as `state` may also be the name of a variable."""
        if self.token in _KINDS:
            return bool(_OPENS_TYPE.match(self.match.string, self.match.end()))
        return self.token in self._types or self.token.endswith(">") or self.token == "tensor"

    def type(self) -> Type:
        if self.token not in self._types:
            if not (match := _TENSOR.fullmatch(self.token)):
                return compound_type(*self.parts())
            token, sizes = self.take(), match[2].split(",") if match[2].strip() else []
            if match[1] not in MIL_DTYPES:
                raise InputError(f"unknown element type {match[1]!r}")
            self._types[token] = checked_type([_size(size.strip()) for size in sizes], MIL_DTYPES[match[1]])
            return self._types[token]
        return self._types[self.take()]

    def parts(self) -> Parts:
        if self.token not in _KINDS:
            raise self.unexpected("a type")
        kind = self.take()
        items = self.sequence("<", lambda: _size(self.take()) if self.token[:1] in "?0123456789" else self.type(), ">")
        length = items.pop() if kind == "list" and items and isinstance(items[-1], int) else DYNAMIC
        assert isinstance(length, int)
        if len(types := [item for item in items if not isinstance(item, int)]) < len(items):
            raise InputError("only a list type has a length, which comes last")
        return Parts(kind, types, length)

    def literal(self) -> Literal:
        type = self.type()
        self.expect("(")
        literal = self._tensor(type) if isinstance(type, TensorType) else Composite(type, self._plain(type))
        self.expect(")")
        return literal

    def _tensor(self, type: TensorType) -> Weight:
        if self.accept("BLOBFILE"):
            fields = dict(self.sequence("(", self._blob_field, ")"))
            if not (isinstance(fields.get("path"), str) and isinstance(fields.get("offset"), int)):
                raise InputError("BLOBFILE takes a string `path` and an integer `offset`")
            return self.blobs.weight(Reference(fields["path"], fields["offset"]), type)
        if self.token == "[":
            return weight_of(self._elements(type.dtype), type)
        # A value of one token. The same few make up most constants.
        if weight := self._small.get(key := (type, self.token)):
            self.take()
            return weight
        return self._small.setdefault(key, weight_of(self._elements(type.dtype), type))

    def _blob_field(self) -> tuple[str, Any]:
        name = self.identifier()
        self.expect("=")
        type = self.type()
        if not isinstance(type, TensorType):
            raise InputError("BLOBFILE takes a string `path` and an integer `offset`")
        self.expect("(")
        value = self._elements(type.dtype)
        self.expect(")")
        return name, value

    def _elements(self, dtype: DType) -> Any:
        """A Python scalar, or nested lists of them."""
        if self.token == "[":
            return self.sequence("[", lambda: self._elements(dtype), "]")
        if self.token.startswith("["):
            return [_scalar(item.strip(), dtype) for item in self.take()[1:-1].rstrip().removesuffix(",").split(",")]
        return _scalar(self.take(), dtype)

    def _plain(self, type: Type) -> Any:
        """A value within a list, tuple or dictionary, where its type may be left out."""
        if self.at_type():
            self.descend()
            literal = self.literal()
            self.depth -= 1
            return plain_value(literal, type)
        if isinstance(type, TensorType):
            return weight_of(self._elements(type.dtype), type).array().tolist()
        kind, items, _ = parts(type)
        if kind == "state":
            raise InputError("a state has no literal")
        if kind == "dict":
            return self.sequence("{", lambda: self._fixed("{", items, "}"), "}")
        if kind == "tuple":
            return self._fixed("(", items, ")")
        if self.token.startswith("[") and self.token != "[" and isinstance(items[0], TensorType):
            values = [weight_of(item, items[0]).array().tolist() for item in self._elements(items[0].dtype)]
        else:
            values = self.sequence("[", lambda: self._plain(items[0]), "]")
        return [value for value, _ in items_of(values, type)]

    def _fixed(self, opening: str, types: list[Type], closing: str) -> list[Any]:
        self.expect(opening)
        values: list[Any] = []
        for type in types:
            if values:
                self.expect(",")
            values.append(self._plain(type))
        self.expect(closing)
        return values


def _size(text: str) -> int:
    if text != "?" and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f"expected a size or '?', found {text[:40]!r}")
    return DYNAMIC if text == "?" else int(text)


def _scalar(text: str, dtype: DType) -> Any:
    try:
        if dtype.kind == "float":
            return float.fromhex(text) if "x" in text or "X" in text else float(text)
        if dtype.kind == "bool":
            return _BOOLS[text]
        if dtype is not STRING:
            value = int(text, 16 if "x" in text else 10)
            if dtype.limits[0] <= value <= dtype.limits[1]:
                return value
        elif re.fullmatch(r'"(?:[^"\\]++|\\.)*+"', text):
            return _ESCAPE.sub(_unescape, text[1:-1])
    except (ValueError, KeyError, OverflowError):
        pass
    found = repr(text[:40]) if text else "the end of the file"
    raise InputError(f"expected a value of type {DTYPE_NAMES[dtype]}, found {found}")


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED.get(match[1], match[1])


def weight_of(values: Any, type: TensorType) -> Weight:
    """Values nested as `type` says, or flat. They settle the sizes that it leaves open."""
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, type.dtype.numpy)
        if array.ndim > 1 and array.size and type.is_static and array.shape != type.shape:
            raise ValueError
        settled = array.ndim == len(type.shape) and all(n in (m, DYNAMIC) for m, n in zip(array.shape, type.shape))
        return ArrayWeight(array if settled else array.reshape(type.shape), type.dtype)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"the values do not have the shape of a {spell(type)}") from None
