"""The members of a `.pt2`: the program as JSON, and the weights as raw files, which are mapped."""

from __future__ import annotations

import io
import json
import math
import operator
import re
import struct
import zipfile
import zlib
from typing import Any, TypeAlias

import numpy as np

from irt.errors import InputError, UnsupportedError
from irt.ir import DTYPES, DYNAMIC, Array, DerivedWeight, DType, TensorType, UnknownWeight, Weight, checked_type
from irt.ir.mapped import Bytes, MappedWeight

Json: TypeAlias = dict[str, Any]

EXPORT_AGAIN = "save the model with torch.export.save(torch.export.export(model, examples), 'model.pt2')"
_SCHEMA = 8
_STRIDED = 7
_ELEMENTS = dict(
    enumerate(
        ["ui8", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "-", "complex<f32>", "complex<f64>", "i1", "bf16"], 1
    )
)
_ELEMENTS |= dict(
    enumerate(["ui16", "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E8M0FNU", "ui32", "ui64"], 28)
)


def element_type(code: int) -> DType:
    if _ELEMENTS.get(code) not in DTYPES:
        raise UnsupportedError(f"irt does not know PyTorch's element type number {code}")
    return DTYPES[_ELEMENTS[code]]


def tensor_type(meta: Json) -> TensorType:
    if meta["layout"] != _STRIDED:
        raise UnsupportedError("it holds a sparse tensor; make that dense before the export")
    shape = [operator.index(size.get("as_int", DYNAMIC)) for size in meta["sizes"]]
    return checked_type(shape, element_type(meta["dtype"]))


def _places(meta: Json) -> Array:
    """Where each element of a tensor is in its storage."""
    axes = (np.arange(size["as_int"]) * step["as_int"] for size, step in zip(meta["sizes"], meta["strides"]))
    return np.asarray(sum(np.ix_(*axes), meta["storage_offset"]["as_int"]))


class _Window(io.RawIOBase):
    """A file over bytes or a mapping, which `io.BytesIO` would copy."""

    def __init__(self, data: Bytes) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max((0, self._position, len(self._data))[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._position : None if size < 0 else self._position + size]
        self._position += len(piece)
        return piece


class Archive:
    def __init__(self, data: Bytes, name: str) -> None:
        self._data, self.name = data, name
        try:
            self._zip = zipfile.ZipFile(_Window(data))
        except (zipfile.BadZipFile, OSError, ValueError):
            raise self._damaged("its table of contents is missing, as after a copy that was cut short") from None
        self._members = {entry.filename.partition("/")[2]: entry for entry in self._zip.infolist()}
        models = [match[1] for name in self._members if (match := re.fullmatch(r"models/([^/]+)\.json", name))]
        if not models:
            raise InputError(f"this file is {self._other_kind()}; {EXPORT_AGAIN}", name)
        if len(models) > 1 and "model" not in models:
            raise InputError(f"it holds the programs {', '.join(models)}; save each in a file of its own", name)
        model = "model" if len(models) > 1 else models[0]
        self.program = self._json(f"models/{model}.json")
        self._check_version(model)
        self._payloads = {
            name: payload | {"path": f"data/{kind}/{payload['path_name']}"}
            for kind in ("weights", "constants")
            for name, payload in self._json(f"data/{kind}/{model}_{kind}_config.json")["config"].items()
        }
        self._weights: dict[str, Weight] = {}

    def _damaged(self, how: str) -> InputError:
        return InputError(f"the archive is damaged: {how}; copy or export it again", self.name)

    def _other_kind(self) -> str:
        names = self._zip.namelist()
        if any("/code/" in name for name in names):
            return "TorchScript, which irt does not read"
        if any("aotinductor" in name for name in names):
            return "a package that AOTInductor has compiled"
        if any(name.endswith("serialized_exported_program.json") for name in names):
            return "an export in the layout of PyTorch 2.7 or older, whose weights are pickled"
        return (
            "a PyTorch checkpoint that has weights but no graph"
            if "data.pkl" in self._members
            else "no exported program"
        )

    def _check_version(self, model: str) -> None:
        version, torch = self.program["schema_version"]["major"], self.program.get("torch_version")
        if version > _SCHEMA:
            raise InputError(
                f"PyTorch {torch} wrote it in version {version} of its schema, and irt reads version {_SCHEMA}; "
                "upgrade irt, or export with an older PyTorch",
                self.name,
            )
        if version < _SCHEMA or f"data/weights/{model}.pt" in self._members:
            raise InputError(f"PyTorch {torch} wrote it with pickled weights; export with 2.9 or newer", self.name)
        if "byteorder" in self._members and self._read("byteorder") != b"little":
            raise InputError("its weights are big-endian; export it on a little-endian machine", self.name)

    def _entry(self, path: str) -> zipfile.ZipInfo:
        if path not in self._members:
            raise self._damaged(f"'{path}' is missing")
        return self._members[path]

    def _read(self, path: str) -> bytes:
        try:
            return self._zip.read(self._entry(path))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            raise self._damaged(f"'{path}' does not match its checksum") from None

    def _json(self, path: str) -> Json:
        try:
            content: Json = json.loads(self._read(path))
        except ValueError:
            raise self._damaged(f"'{path}' is no JSON") from None
        return content

    def weight(self, name: str) -> Weight:
        """A parameter, buffer or constant. Those that are tied are one weight."""
        if (payload := self._payloads.get(name)) is None:
            raise self._damaged(f"the weight '{name}' is missing")
        if payload["use_pickle"]:
            cause = f"the weight '{name}' is a pickled object, which irt never loads; make it a plain tensor"
            raise UnsupportedError(f"{cause}, as torchao.utils.unwrap_tensor_subclass(model) does", self.name)
        meta = payload["tensor_meta"]
        key = repr([payload["path"], *(meta[field] for field in ("dtype", "sizes", "strides", "storage_offset"))])
        if key not in self._weights:
            self._weights[key] = self._mapped(name, payload["path"], meta)
        return self._weights[key]

    def overlap(self, name: str, other: str) -> bool:
        """Whether two weights share some of their elements, but are not tied."""
        first, second = self._payloads[name], self._payloads[other]
        if first["path"] != second["path"] or self.weight(name) is self.weight(other):
            return False
        return bool(np.isin(_places(first["tensor_meta"]), _places(second["tensor_meta"])).any())

    def _mapped(self, name: str, path: str, meta: Json) -> Weight:
        type, entry = tensor_type(meta), self._entry(path)
        shape, strides = ([size["as_int"] for size in meta[field]] for field in ("sizes", "strides"))
        first, width = meta["storage_offset"]["as_int"], type.dtype.numpy.itemsize
        if 0 in shape:
            return MappedWeight(type, b"", 0)
        if not entry.file_size:
            return UnknownWeight(type, name, f"'{name}' had no values when the model was exported")
        data, start = self._data, entry.header_offset + 30
        if entry.compress_type == zipfile.ZIP_STORED:
            start += sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
        else:
            data, start = self._read(path), 0
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        if min(first, *shape, *strides, 0) < 0 or (first + span) * width > min(entry.file_size, len(data) - start):
            raise self._damaged(f"'{path}' does not hold all of '{name}', a {type}")
        steps = enumerate(zip(shape, strides), 1)
        if all(size == 1 or stride == math.prod(shape[rest:]) for rest, (size, stride) in steps):
            return MappedWeight(type, data, start + first * width)

        def strided(storage: Array) -> Array:
            return np.lib.stride_tricks.as_strided(storage, shape, [n * width for n in strides], writeable=False)

        storage = MappedWeight(TensorType((span,), type.dtype), data, start + first * width)
        return DerivedWeight(type, strided, [storage], ("strided", *strides))
