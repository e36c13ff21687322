"""Core ML's weight files: a header, then for each tensor a record and its bytes, all aligned to 64 bytes."""

from __future__ import annotations

import itertools
import os
import re
import struct
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from irt.dialects.mil.bits import pack, unpack
from irt.dialects.mil.schema import DTYPE_NAMES, MIL_DTYPES
from irt.errors import InputError
from irt.formats.coreml.syntax import spell
from irt.ir import U8, Array, DistinctWeights, TensorType, UnknownWeight, Weight
from irt.ir.mapped import Bytes, MappedWeight, map_file
from irt.ir.weights import Slicer

MODEL_PATH = "@model_path/"
LFS_POINTER = b"version https://git-lfs"
_HEADER = struct.Struct("<II56x")  # The number of blobs, the version.
_RECORD = struct.Struct("<IIQQQ32x")  # The sentinel, the element type, the bytes, where they start, the padding bits.
_VERSION, _SENTINEL, _ALIGNMENT = 2, 0xDEADBEEF, 64
_TYPES = "fp16 fp32 uint8 int8 bf16 int16 uint16 int4 uint1 uint2 uint4 uint3 uint6 int32 uint32 fp8e4m3fn fp8e5m2"
CODES = {MIL_DTYPES[name]: code for code, name in enumerate(_TYPES.split(), 1)}
"""The element types that a blob can hold."""
_CHUNK = 1 << 22


class Reference(NamedTuple):
    """A blob, as a program refers to it."""

    path: str
    offset: int


class BlobWeight(Weight):
    """A weight that still lies in its mapped file."""

    def __init__(self, type: TensorType, reference: Reference, file: Bytes, start: int) -> None:
        super().__init__(type)
        self.reference, self._file, self._start = reference, file, start
        self.place = id(file), start
        """Equal for weights that lie in the same bytes."""

    def _identity(self) -> Hashable:
        return self.type, self.place

    def array(self) -> Array:
        return unpack(self._bytes(0, self.type.nbytes), self.type)

    def slicer(self, axis: int) -> Slicer:
        if self.type.dtype.bits < 8:
            return super().slicer(axis)
        return MappedWeight(self.type, self._file, self._start).slicer(axis)

    def chunks(self) -> Iterator[Array]:
        """The stored bytes, a piece at a time."""
        size = self.type.nbytes
        return (self._bytes(start, min(_CHUNK, size - start)) for start in range(0, size, _CHUNK))

    def _bytes(self, offset: int, size: int) -> Array:
        return MappedWeight(TensorType((size,), U8), self._file, self._start + offset).array()


def missing_blob(weight: UnknownWeight) -> Reference | None:
    """The blob that `weight` stands for. It is in the name, which survives MLIR text."""
    found = re.fullmatch(rf"({MODEL_PATH}.*):(\d{{1,20}})", weight.name, re.DOTALL)
    return Reference(found[1], int(found[2])) if found else None


class BlobReader:
    """The blobs of one model. `folder` is what `prefix` means in their paths, and none may lie outside it.

    The one exception is `store`, a folder that the files of the model are all links into.
    """

    def __init__(self, folder: Path | None, prefix: str = MODEL_PATH, store: Path | None = None) -> None:
        self._folder, self._prefix, self._store = folder, prefix, store
        self._files: dict[str, Bytes | str] = {}
        self._weights: dict[tuple[Reference, TensorType], Weight] = {}

    def weight(self, reference: Reference, type: TensorType) -> Weight:
        """The weight at `reference`: the same object each time."""
        if (reference, type) not in self._weights:
            self._weights[reference, type] = self._read(reference, type)
        return self._weights[reference, type]

    def _read(self, reference: Reference, type: TensorType) -> Weight:
        path, offset = reference
        if type.dtype not in CODES or not type.is_static:
            raise InputError(f"a blob cannot hold a {spell(type)}")
        if not 0 <= offset < 2**64:
            raise InputError(f"{offset} is no offset")
        if path not in self._files:
            self._files[path] = self._map(path)
        if isinstance(file := self._files[path], str):
            return UnknownWeight(type, f"{path}:{offset}", file)
        blob, cut = f"the blob at offset {offset} of {path}", f"the file has {len(file)} bytes; is it truncated?"
        if offset > len(file) - _RECORD.size:
            raise InputError(f"{blob} is beyond the end: {cut}")
        sentinel, code, size, start, _ = _RECORD.unpack_from(file, offset)
        if sentinel != _SENTINEL:
            raise InputError(f"no blob starts at offset {offset} of {path}; is it another model's weight file?")
        if start + size > len(file):
            raise InputError(f"{blob} runs beyond the end, to byte {start + size}: {cut}")
        if (code, size) != (CODES[type.dtype], type.nbytes):
            held = next((DTYPE_NAMES[dtype] for dtype in CODES if CODES[dtype] == code), f"unknown type {code}")
            raise InputError(f"{blob} holds {size} bytes of {held}, not the {type.nbytes} of a {spell(type)}")
        return BlobWeight(type, reference, file, start)

    def _map(self, path: str) -> Bytes | str:
        """The mapped file, or why there is none."""
        if not path.startswith(self._prefix):
            raise InputError(f"the blob path {path!r} leaves the model's folder: it must start with {self._prefix}")
        file = member(self._folder, path.removeprefix(self._prefix), self._store)
        if self._folder is None or not os.path.exists(file):
            return f"the weight file {file} is missing"
        if not os.path.isfile(file):
            raise InputError(f"the weight file {file} is not a regular file")
        data = map_file(file)
        if data[: len(LFS_POINTER)] == LFS_POINTER:
            return f"the weight file {file} is only a Git LFS pointer (`git lfs pull` fetches it)"
        return data


def member(folder: Path | None, relative: str, store: Path | None = None) -> Path:
    """The file that a model names, which must be within `folder` or a link into `store`."""
    path = (folder or Path()) / relative
    inside = "\0" not in relative and not Path(relative).anchor and ".." not in Path(relative).parts
    if inside and folder is not None:
        real = Path(os.path.realpath(path))
        inside = real.is_relative_to(os.path.realpath(folder)) or real.parent == store
    if not inside:
        raise InputError(f"the path {relative!r} leaves the model's folder")
    return path


class BlobWriter:
    """Streams weights into the file `folder / name`, each once. Programs know `folder` as `prefix`."""

    def __init__(self, folder: Path, name: str, prefix: str = MODEL_PATH) -> None:
        self.path = prefix + name
        self._file = folder / name
        self._stream: BinaryIO | None = None
        self._stored: dict[Hashable, Reference] = {}
        self._distinct, self._count = DistinctWeights(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stream:
            with self._stream as stream:
                stream.seek(0)
                stream.write(_HEADER.pack(self._count, _VERSION))

    def open(self) -> BinaryIO:
        if not self._stream:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._stream = self._file.open("wb")
            self._stream.write(_HEADER.pack(0, _VERSION))
        return self._stream

    def store(self, weight: Weight) -> Reference:
        """A blob has no shape, so weights that differ only in theirs share one."""
        if isinstance(weight.unshaped, BlobWeight):
            weight = weight.unshaped
        # The key of a small blob is its values, which a copy has no need to decode.
        key = weight.place if isinstance(weight, BlobWeight) else weight.unshaped.key
        if key not in self._stored:
            self._stored[key] = self._stored_once(weight)
        return self._stored[key]

    def _stored_once(self, weight: Weight) -> Reference:
        if isinstance(weight, BlobWeight):
            return self._write(weight.type, weight.chunks())
        blocks = weight.blocks()
        start = next(blocks)
        if (first := self._distinct.add(weight, start)) is not weight:
            return self.store(first)
        blocks = itertools.chain(iter([start]), blocks)
        del start  # Only one block is in memory at a time.
        return self._write(weight.type, (pack(block.reshape(-1), weight.type.dtype) for block in blocks))

    def _write(self, type: TensorType, chunks: Iterator[Array]) -> Reference:
        stream = self.open()
        stream.write(bytes(-stream.tell() % _ALIGNMENT))
        offset, padding = stream.tell(), -type.size * type.dtype.bits % 8
        stream.write(_RECORD.pack(_SENTINEL, CODES[type.dtype], type.nbytes, offset + _RECORD.size, padding))
        for chunk in chunks:
            stream.write(chunk.data)
        self._count += 1
        return Reference(self.path, offset)
