"""Compressing one matrix of (outputs, inputs), some rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt.compression.feedback import Feedback
from irt.compression.palettes import Palettes, exact_palettes
from irt.compression.scales import Integers, row_scales, row_sizes
from irt.ir import Array
from irt.ir.halves import convert

_ELEMENTS_AT_ONCE = 1 << 19
_ELEMENTS_IN_A_STEP = 3072
"""Feedback takes one column of each span at a time, and a shorter step would be mostly Python's overhead."""
_FLOAT = np.dtype(np.float32)


@dataclass(frozen=True)
class Encoding:
    """How a matrix is stored: as indices into tables if it has a `group`, and else as integers with scales."""

    bits: int
    group: int | None = None
    """How many rows share a table."""
    block: int | None = None
    """How many columns share a scale of integers, if not all."""
    scales_rows: bool = False
    """Whether the rows that share a table have a scale each, by which the product is multiplied."""

    def bytes_for(self, rows: int, columns: int, float_bytes: int) -> int:
        if self.group:
            floats = (rows // self.group << self.bits) + rows * self.scales_rows
        else:
            floats = rows * columns // (self.block or columns)
        return math.ceil(rows * columns * self.bits / 8) + floats * float_bytes


@dataclass(frozen=True)
class Compressed:
    """A matrix is `row_scales[:, None] * entries * column_scales`, where the entries are what the codes stand for."""

    encoding: Encoding
    codes: Array
    meanings: Array
    """The tables, as (groups, entries), or the steps of the integers, as (rows, blocks)."""
    row_scales: Array | None = None
    column_scales: Array | None = None

    def values(self, start: int = 0, stop: int | None = None) -> Array:
        """Some rows of the matrix, in float32."""
        codes, own = self.codes[start:stop], np.s_[start:stop]
        if self.encoding.group:
            firsts = np.arange(len(self.codes))[own, None] // self.encoding.group << self.encoding.bits
            values = self.meanings.astype(_FLOAT).take(codes + firsts)
        else:
            steps = self.meanings[own, :, None].astype(_FLOAT)
            values = (codes.reshape(*steps.shape[:2], -1) * steps).reshape(codes.shape)
        if self.row_scales is not None:
            values *= self.row_scales[own, None].astype(_FLOAT)
        if self.column_scales is not None:
            values *= self.column_scales
        return np.asarray(values)


def _parts(matrix: Array, unit: int = 1, fewest: int = 1) -> Iterator[tuple[int, Array]]:
    """Where each part starts, and its rows in float32. They come in whole `unit`s."""
    count = math.ceil(len(matrix) / max(_ELEMENTS_AT_ONCE // matrix.shape[1], fewest))
    step = unit * math.ceil(len(matrix) / count / unit)
    for start in range(0, len(matrix), step):
        yield start, convert(matrix[start : start + step], _FLOAT)


def exactly(matrix: Array, encoding: Encoding) -> Compressed | None:
    """For a matrix that was trained or rounded to few values already."""
    found = exact_palettes(matrix, encoding.group, encoding.bits) if encoding.group else None
    return Compressed(encoding, *found) if found else None


def compress_matrix(
    matrix: Array, encoding: Encoding, feedback: Feedback, column_scales: Array | None = None
) -> Compressed:
    """`feedback` is for the inputs as they are once they have been multiplied by `column_scales`."""
    codes = np.empty(matrix.shape, np.uint8 if encoding.group else np.int8)
    meanings, scales = [], []
    for start, rows in _parts(matrix, encoding.group or 1, _ELEMENTS_IN_A_STEP // feedback.spans):
        columns = np.divide(rows.T, 1 if column_scales is None else column_scales[:, None], order="C")
        grid: Palettes | Integers
        if encoding.group:
            grid, own = _palettes(columns, encoding, feedback.costs, matrix.dtype)
            meanings.append(grid.tables)
            scales.append(own)
        else:
            grid = Integers(columns, feedback.costs, encoding.bits, encoding.block or len(columns), matrix.dtype)
            meanings.append(grid.steps.T)
        codes[start : start + len(rows)] = feedback.rounded(columns, grid.nearest).T
    all_scales = np.concatenate(scales) if encoding.scales_rows else None
    return Compressed(encoding, codes, np.concatenate(meanings), all_scales, column_scales)


def _palettes(columns: Array, encoding: Encoding, costs: Array, dtype: np.dtype[Any]) -> tuple[Palettes, Array]:
    """Divides each row of `columns` by its scale, and gives the tables and those scales."""
    assert encoding.group is not None
    sizes = row_sizes(columns)
    scales = (row_scales(sizes, encoding.group) if encoding.scales_rows else np.ones_like(sizes)).astype(dtype)
    wide = scales.astype(_FLOAT)
    columns /= wide
    typical = np.maximum((sizes / wide).reshape(-1, encoding.group).mean(1), 1e-30)
    return Palettes(columns, typical, (costs, wide), encoding.bits, dtype), scales


def error_and_shortfall(matrix: Array, compressed: Compressed, inputs: Array, mean: Array) -> tuple[float, Array]:
    """The relative error of the products with the rows of `inputs`, and how far the product with `mean` falls short.

    With no inputs, the error is that of the elements.
    """
    error, total, shortfalls = 0.0, 0.0, []
    for start, rows in _parts(matrix):
        missing = rows - compressed.values(start, start + len(rows))
        shortfalls.append(missing @ mean)
        wrong, right = (each @ inputs.T if len(inputs) else each for each in (missing, rows))
        error, total = error + float(np.linalg.norm(wrong)) ** 2, total + float(np.linalg.norm(right)) ** 2
    return math.sqrt(error / total) if total else 0, np.concatenate(shortfalls)
