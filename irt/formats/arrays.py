"""Files of named arrays: `.npz` and `.safetensors`."""

from __future__ import annotations

import io
import os
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from irt.errors import InputError
from irt.formats import atomic
from irt.formats.foreign import is_file_browser_litter
from irt.ir import BF16, DTYPES, Array, DerivedWeight, DType, Weight, checked_type
from irt.ir.mapped import Bytes, MappedWeight, map_file

_SAFETENSORS_TYPES = {
    "BOOL": "i1", "BF16": "bf16", "C64": "complex<f32>", "F8_E4M3": "f8E4M3FN", "F8_E5M2": "f8E5M2",
    "F8_E4M3FNUZ": "f8E4M3FNUZ", "F8_E5M2FNUZ": "f8E5M2FNUZ", "F8_E8M0": "f8E8M0FNU",
}  # fmt: skip
_SAFETENSORS_TYPES |= {
    f"{theirs}{bits}": f"{ours}{bits}" for theirs, ours in zip("IUF", ("i", "ui", "f")) for bits in (8, 16, 32, 64)
}
_ENCRYPTED = 1
_DEFLATE64 = 9


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Weight]:
    """The arrays of a file, in its order. None is read until its values are asked for."""
    data, name = map_file(Path(path)), str(path)
    with _reported(name):
        if data[:2] == b"PK":
            return dict(_npz(data, name))
        if data[8:9] == b"{":
            return dict(_safetensors(data, name))
    if data[:6] == b"\x93NUMPY":
        raise InputError("this is one unnamed array; save it with numpy.savez(path, name=array)", name)
    raise InputError("this is neither an .npz nor a .safetensors file", name)


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write an `.npz`, whole or not at all. Floats that NumPy cannot load, such as bf16, widen exactly to float32."""
    with atomic.replacing(path, with_npz=True) as file, zipfile.ZipFile(file, "w") as archive:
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
    except MemoryError:
        raise
    except Exception as error:  # Each decompressor and each parser of headers has exceptions of its own.
        raise InputError(f"cannot read these arrays: {str(error) or 'the file is cut short'}", file) from None


def _npz(data: Bytes, file: str) -> Iterator[tuple[str, Weight]]:
    archive = zipfile.ZipFile(io.BytesIO(data) if isinstance(data, bytes) else file)
    for entry in archive.infolist():
        name = entry.filename
        if entry.is_dir() or is_file_browser_litter(PurePosixPath(name).name):
            continue
        if not name.endswith(".npy"):
            raise ValueError(f"'{name}' is no array; save a PyTorch checkpoint as .safetensors")
        if entry.flag_bits & _ENCRYPTED or entry.compress_type == _DEFLATE64:
            how = "encrypted" if entry.flag_bits & _ENCRYPTED else "compressed with Deflate64"
            raise ValueError(f"'{name}' is {how}; unpack the arrays, and save them with numpy.savez")
        yield name.removesuffix(".npy"), _member(archive, entry, data, file)


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, data: Bytes, file: str) -> Weight:
    with archive.open(entry) as member:
        is_first_version = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_column_major, stored = read_header(member)
        header = member.tell()
    if (stored.kind not in "biufc" and stored != "V2") or stored.type in (np.longdouble, np.clongdouble):
        held = "pickled objects" if stored.hasobject else stored
        raise ValueError(f"'{entry.filename}' holds {held}, which no model takes")
    type = checked_type(shape, BF16 if stored == "V2" else DType.of(stored))  # NumPy saves bf16 as two raw bytes.
    start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
    is_stored = entry.compress_type == zipfile.ZIP_STORED
    length = min(entry.file_size, len(data) - start) if is_stored else entry.file_size
    if min(shape, default=0) < 0 or length != header + type.size * stored.itemsize:
        raise ValueError(f"the file does not hold all of '{entry.filename}', a {type}")
    if is_stored and stored.isnative and not is_column_major:
        return MappedWeight(type, data, start + header)

    def read() -> Array:
        with _reported(file), archive.open(entry) as member:
            values: Array = np.lib.format.read_array(member, allow_pickle=False)
        return values.view(type.dtype.numpy) if stored == "V2" else values.astype(type.dtype.numpy, copy=False)

    return DerivedWeight(type, read, [], entry)


def _safetensors(data: Bytes, file: str) -> Iterator[tuple[str, Weight]]:
    """The library reads the header. The values stay in the mapped file: it would copy them, and knows no fp8."""
    from safetensors import safe_open

    if not os.path.isfile(file):
        raise ValueError("a .safetensors file is mapped into memory, so it cannot come through a pipe")
    types = {}
    with safe_open(file, "numpy") as header:
        for name in header.offset_keys():
            array = header.get_slice(name)
            if array.get_dtype() not in _SAFETENSORS_TYPES:
                raise ValueError(f"'{name}' has the element type {array.get_dtype()}, which irt lacks")
            types[name] = checked_type(array.get_shape(), DTYPES[_SAFETENSORS_TYPES[array.get_dtype()]])
    # The library has checked that the arrays follow each other without a gap, up to the end of the file.
    lengths = [int(type.size) * type.dtype.numpy.itemsize for type in types.values()]
    start = len(data) - sum(lengths)
    for (name, type), length in zip(types.items(), lengths):
        yield name, MappedWeight(type, data, start)
        start += length
