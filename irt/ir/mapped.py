"""Files that are mapped, not read, and the weights that lie in them."""

from __future__ import annotations

import math
import mmap
import os
import weakref
from pathlib import Path
from typing import TypeAlias

import numpy as np

from irt.errors import InputError
from irt.ir import Array, TensorType, Weight
from irt.ir.weights import Slicer

Bytes: TypeAlias = bytes | mmap.mmap

_WORTH_MAPPING = 1 << 20


def map_file(path: Path) -> Bytes:
    """The content of a file. Small files and pipes are simply read."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < _WORTH_MAPPING:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", str(path)) from None


class MappedWeight(Weight):
    """Row-major elements at `offset` of `data`. Mapped ones take up memory only while an array of them is held."""

    def __init__(self, type: TensorType, data: Bytes, offset: int) -> None:
        super().__init__(type)
        self._data, self._offset = data, offset

    def array(self) -> Array:
        values = np.frombuffer(self._data, self.type.dtype.numpy, self.type.size, self._offset)
        if isinstance(self._data, mmap.mmap) and not self.is_small and hasattr(mmap, "MADV_DONTNEED"):
            slack = self._offset % mmap.PAGESIZE
            weakref.finalize(
                values, self._data.madvise, mmap.MADV_DONTNEED, self._offset - slack, values.nbytes + slack
            )
        return values.reshape(self.type.shape)

    def slicer(self, axis: int) -> Slicer:
        dtype, before, after = self.type.dtype, self.type.shape[:axis], self.type.shape[axis + 1 :]
        if math.prod(before) > 1:
            return super().slicer(axis)
        row = math.prod(after) * dtype.numpy.itemsize

        def rows(start: int, stop: int) -> Array:
            type = TensorType((*before, stop - start, *after), dtype)
            return MappedWeight(type, self._data, self._offset + start * int(row)).array()

        return rows
