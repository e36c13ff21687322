"""Fitting a table of values to each group of rows: weighted k-means, on histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from irt.ir import Array

DISTORTION = {2: 0.1175, 3: 0.0345, 4: 0.0095, 6: 0.00064, 8: 0.000041}
"""The squared relative error of the best table of so many bits, for weights that are normally distributed."""

_ROUNDS = 12
_POWERS, _FEW_ENTRIES = (1 / 3, 1, 0.05), 8
"""Many entries are best spread as the cube root of the density is. A few are tried from other starts too."""
_BINS_FOR_EACH_ENTRY = 64
_FEWEST_BINS, _MOST_BINS = 1024, 8192
_BINS_POOLED = 8
"""For the first guess, which a histogram with gaps would mislead."""
_KNEE = 2
"""Bins are narrow up to about this many times the typical magnitude, and grow from there on."""


class Palettes:
    """`tables` is (groups, entries), each row in rising order."""

    def __init__(
        self, columns: Array, sizes: Array, costs: tuple[Array, Array], bits: int, dtype: np.dtype[Any]
    ) -> None:
        """For a matrix of (columns, rows) whose groups of rows have the typical magnitudes `sizes`.

        A squared error counts by the product of the `costs` of its column and its row.
        """
        groups, entries = len(sizes), 1 << bits
        self._bins = min(max(entries * _BINS_FOR_EACH_ENTRY, _FEWEST_BINS), _MOST_BINS)
        self._knees = (_KNEE * sizes).astype(np.float32)[:, None]
        group_of_row = np.arange(groups).repeat(columns.shape[1] // groups)
        self._row_knees, self._first_bins = self._knees[group_of_row, 0], group_of_row * self._bins
        self.tables = self._fitted(columns, costs, entries).astype(dtype)
        widths = np.diff(self._cell_edges(self.tables.astype(np.float32))).ravel()
        self._code_of_bin = np.tile(np.arange(entries, dtype=np.uint8), groups).repeat(widths)
        self._value_of_bin = self.tables.astype(np.float32).ravel().repeat(widths)

    def nearest(self, values: Array, columns: Array) -> tuple[Array, Array]:
        """The codes and their values. A table serves all `columns` alike."""
        bins = self._bins_of(values)
        return self._code_of_bin.take(bins), self._value_of_bin.take(bins)

    def _place(self, values: Array, knees: Array) -> Array:
        """Where any number lies between 0 and the count of bins."""
        places = np.abs(values)
        places += knees
        np.divide(values, places, out=places)
        places *= (self._bins - 1) / 2
        places += self._bins / 2
        return places

    def _bins_of(self, values: Array) -> Array:
        bins = self._place(values, self._row_knees).astype(np.intp)
        bins += self._first_bins
        return bins

    def _cell_edges(self, tables: Array) -> Array:
        """For each entry, the first bin that is nearest to it; and then the end."""
        edges = np.empty((len(tables), tables.shape[1] + 1), np.intp)
        edges[:, 0], edges[:, -1] = 0, self._bins
        edges[:, 1:-1] = np.rint(self._place((tables[:, 1:] + tables[:, :-1]) / 2, self._knees))
        return edges

    def _fitted(self, columns: Array, costs: tuple[Array, Array], entries: int) -> Array:
        groups, bins = len(self._knees), self._bins_of(columns).ravel()
        weights = (costs[0] / costs[0].max())[:, None] * costs[1]
        masses = np.bincount(bins, weights.ravel(), groups * self._bins).reshape(groups, -1)
        weights *= columns
        cells = _Cells(masses, np.bincount(bins, weights.ravel(), masses.size).reshape(groups, -1))
        powers = _POWERS if entries <= _FEW_ENTRIES else _POWERS[:1]
        tables, merits = zip(*(self._settled(cells, self._first_guess(masses, entries, power)) for power in powers))
        return np.asarray(np.array(tables)[np.argmax(merits, 0), np.arange(groups)])

    def _settled(self, cells: _Cells, tables: Array) -> tuple[Array, Array]:
        """Better tables, and by how much each lessens the squared error of a table of zeros."""
        for _ in range(_ROUNDS + tables.shape[1] // 4):
            tables = self._relocated(cells, tables)
        edges = self._cell_edges(tables)
        masses, tables = cells.between(edges[:, :-1], edges[:, 1:], tables)
        return np.sort(tables), (masses * tables**2).sum(1)

    def _first_guess(self, masses: Array, entries: int, power: float) -> Array:
        """Entries that are spread as a `power` of the density is."""
        pooled = masses.reshape(len(masses), -1, _BINS_POOLED).sum(2)
        places = np.linspace(-1, 1, pooled.shape[1] + 1) * (1 - 1 / pooled.shape[1])
        edges = places / (1 - np.abs(places))
        shares = np.pad((pooled**power * np.diff(edges) ** (1 - power)).cumsum(1), ((0, 0), (1, 0)))
        groups = 2 * np.arange(len(masses))[:, None]  # So that all groups are one rising curve.
        curve, wanted = shares / shares[:, -1:] + groups, (np.arange(entries) + 0.5) / entries + groups
        return np.asarray(np.interp(wanted, curve.ravel(), np.tile(edges, len(masses))) * self._knees)

    def _relocated(self, cells: _Cells, tables: Array) -> Array:
        """One round of Lloyd's method. Then, where that pays, two neighbours merge so that another entry can split."""
        edges = self._cell_edges(tables)
        starts, stops = edges[:, :-1], edges[:, 1:]
        masses, tables = cells.between(starts, stops, tables)
        cuts = np.clip(np.rint(self._place(tables, self._knees)).astype(np.intp), starts, stops)
        low, high = cells.between(starts, cuts, tables), cells.between(cuts, stops, tables)
        gains = _error_of_merging(*low, *high)
        losses = _error_of_merging(masses[:, :-1], tables[:, :-1], masses[:, 1:], tables[:, 1:])
        split = gains.argmax(1)
        is_split = np.arange(tables.shape[1]) == split[:, None]
        losses[is_split[:, :-1] | is_split[:, 1:]] = np.inf
        merged, (group,) = losses.argmin(1), np.nonzero(gains.max(1) > losses.min(1))
        split, first, second = (group, split[group]), (group, merged[group]), (group, merged[group] + 1)
        tables[first] += (tables[second] - tables[first]) * _share(masses[second], masses[first])
        tables[second], tables[split] = low[1][split], high[1][split]
        return np.sort(tables)


class _Cells:
    """The mass and the mean of any run of bins, from running sums."""

    def __init__(self, masses: Array, moments: Array) -> None:
        self._masses, self._moments = (np.pad(each.cumsum(1), ((0, 0), (1, 0))) for each in (masses, moments))
        self._firsts = np.arange(len(masses))[:, None] * self._masses.shape[1]
        self._negligible = 1e-12 * self._masses[:, -1:]

    def between(self, starts: Array, stops: Array, mean_if_empty: Array) -> tuple[Array, Array]:
        starts, stops = starts + self._firsts, stops + self._firsts
        masses, moments = (sums.take(stops) - sums.take(starts) for sums in (self._masses, self._moments))
        return masses, np.divide(moments, masses, out=mean_if_empty.copy(), where=masses > self._negligible)


def _share(mass: Array, other: Array) -> Array:
    return np.asarray(mass / (mass + other + 1e-300))


def _error_of_merging(mass: Array, mean: Array, other_mass: Array, other_mean: Array) -> Array:
    return np.asarray(mass * _share(other_mass, mass) * (mean - other_mean) ** 2)


def exact_palettes(matrix: Array, group: int, bits: int) -> tuple[Array, Array] | None:
    """The codes and tables that hold `matrix` as it is, if a table can hold all values of each group of rows."""
    codes, tables = [], []
    for start in range(0, len(matrix), group):
        rows = matrix[start : start + group]
        if len(np.unique(rows.flat[: 4 << bits])) > 1 << bits or len(values := np.unique(rows)) > 1 << bits:
            return None
        codes.append(np.searchsorted(values, rows).astype(np.uint8))
        tables.append(np.pad(values, (0, (1 << bits) - len(values)), "edge"))
    return np.concatenate(codes), np.stack(tables)
