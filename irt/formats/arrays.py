"""Files of named arrays: `.npz` and `.safetensors`."""

from __future__ import annotations

import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from irt.errors import InputError
from irt.formats import atomic
from irt.ir import BF16, DTYPES, Array, DerivedWeight, DType, TensorType, Weight
from irt.ir.mapped import Bytes, MappedWeight, map_file

_SAFETENSORS_TYPES = {"BOOL": "i1", "BF16": "bf16", "F8_E4M3": "f8E4M3FN", "F8_E5M2": "f8E5M2", "C64": "complex<f32>"}
_SAFETENSORS_TYPES |= {
    f"{theirs}{bits}": f"{ours}{bits}" for theirs, ours in zip("IUF", ("i", "ui", "f")) for bits in (8, 16, 32, 64)
}


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Weight]:
    """The arrays of a file, in its order. None is read until its values are asked for."""
    data, name = map_file(Path(path)), str(path)
    with _reported(name):
        if data[:2] == b"PK":
            return dict(_npz(data, name))
        if data[8:9] == b"{":
            return dict(_safetensors(data))
    if data[:6] == b"\x93NUMPY":
        raise InputError("this is one unnamed array; save it with numpy.savez(path, name=array)", name)
    raise InputError("this is neither an .npz nor a .safetensors file", name)


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write an `.npz`, whole or not at all. Floats that NumPy cannot load, such as bf16, widen exactly to float32."""
    with atomic.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            values = np.asarray(array)
            if values.dtype.type.__module__ != "numpy":
                values = values.astype(np.int8 if "int" in values.dtype.name else np.float32)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)


@contextmanager
def _reported(file: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot read these arrays: {error}", file) from None


def _npz(data: Bytes, file: str) -> Iterator[tuple[str, Weight]]:
    archive = zipfile.ZipFile(io.BytesIO(data) if isinstance(data, bytes) else file)
    for entry in archive.infolist():
        if not entry.filename.endswith(".npy"):
            raise ValueError(f"'{entry.filename}' is no array; save a PyTorch checkpoint as .safetensors")
        yield entry.filename.removesuffix(".npy"), _member(archive, entry, data, file)


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, data: Bytes, file: str) -> Weight:
    with archive.open(entry) as member:
        is_first_version = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_column_major, stored = read_header(member)
        header = member.tell()
    if stored.kind not in "biufc" and stored != "V2":
        raise ValueError(f"'{entry.filename}' holds {'pickled objects' if stored.hasobject else stored}, not numbers")
    type = TensorType(shape, BF16 if stored == "V2" else DType.of(stored))  # NumPy saves bf16 as two raw bytes.
    if entry.compress_type == zipfile.ZIP_STORED and stored.isnative and not is_column_major:
        start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
        return _mapped(entry.filename, type, data, start + header, start + entry.file_size)

    def read() -> Array:
        with _reported(file), archive.open(entry) as member:
            values: Array = np.lib.format.read_array(member, allow_pickle=False)
        return values.view(type.dtype.numpy) if stored == "V2" else values.astype(type.dtype.numpy, copy=False)

    return DerivedWeight(type, read, [], entry)


def _safetensors(data: Bytes) -> Iterator[tuple[str, Weight]]:
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            if (dtype := DTYPES.get(_SAFETENSORS_TYPES.get(entry["dtype"], ""))) is None:
                raise ValueError(f"'{name}' has the unknown element type {entry['dtype']}")
            begin, end = entry["data_offsets"]
            yield name, _mapped(name, TensorType(tuple(entry["shape"]), dtype), data, start + begin, start + end)


def _mapped(name: str, type: TensorType, data: Bytes, start: int, end: int) -> Weight:
    if min((start, *type.shape)) < 0 or end > len(data) or end - start != type.size * type.dtype.numpy.itemsize:
        raise ValueError(f"the file does not hold all of '{name}', a {type}")
    return MappedWeight(type, data, start)
