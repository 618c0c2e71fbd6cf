"""The sampling covariance of latent correlations, from how far each row moves them."""

from functools import partial

import numpy as np

from .._kernels.blocks import zero_filled
from .._support.limits import require_room
from .._support.types import Array
from .._tables.columns import Columns
from .._tables.rows import Sums, add
from .._tables.table import Table
from .._tables.weights import has_sampling_weights
from .features import cells_by_place, product_blocks
from .latent import Latent
from .polychoric import LEAST_INFORMATION
from .polyserial import Polyserial


def latent_covariance(table: Table, latent: Latent) -> Array:
    """The covariance of `latent.pairwise[np.triu_indices(p, 1)]`, estimated from this table.

    It is that of the estimates themselves: times the number of rows, it is lavaan's Gamma. It
    allows for the error in thresholds, means and variances. A pair never seen has variance 0.
    """
    size = len(latent.varying)
    n_pairs = size * (size - 1) // 2
    require_room(
        n_pairs**2, f"the sampling covariance of {n_pairs:,} correlations", "Use fewer columns."
    )
    influence = _Influence(table, latent)
    # A count stands for that many independent rows; a sampling weight magnifies one.
    power = 1.0 if has_sampling_weights(table) else 0.5

    def of_chunk(X: Array, weights: Array) -> Array:
        total = np.zeros((n_pairs, n_pairs))
        for rows in product_blocks(len(X), n_pairs):
            moves = influence.of(X[rows]) * weights[rows] ** power
            total += np.dot(moves, moves.T)
        return total

    return table.reduce(of_chunk, np.add)


class _Influence:
    def __init__(self, table: Table, latent: Latent) -> None:
        self._columns, self._latent = table.columns, latent
        size, counts = len(latent.varying), latent.overlaps.diagonal()
        first, second = np.triu_indices(size, 1)
        self._n_pairs = len(first)
        self._slots = np.zeros((size, size), dtype=np.intp)
        self._slots[first, second] = self._slots[second, first] = np.arange(len(first))
        self._shifts = {j: scale.influences(counts[j]) for j, scale in latent.scales.items()}
        self._lookups = []
        for each in latent.cross_tables:
            moves, *by_thresholds = each.influences(latent.pairwise[each.first, each.second])
            rows, columns = (
                np.einsum("mlt,tm->lm", np.array([self._shifts[j] for j in side]), slopes)
                for side, slopes in zip((each.first, each.second), by_thresholds, strict=True)
            )
            # A row with a hole in one column still moves the other's thresholds.
            lookup = np.pad(moves, [(0, 1), (0, 1), (0, 0)]) + rows[:, None] + columns
            self._lookups.append(np.ascontiguousarray(lookup.transpose(2, 0, 1)))
        self._serial_sums: Sums = ()
        if latent.scales and len(latent.continuous):
            self._serial_sums = table.reduce(partial(_serial_sums, table.columns, latent), add)

    def of(self, X: Array) -> Array:
        """(pairs, n): what a row of weight 1 adds to each estimate."""
        cells = cells_by_place(self._columns, self._latent.continuous, X)
        codes = np.zeros(cells.shape, dtype=np.intp)
        for j, scale in self._latent.scales.items():
            codes[j] = scale.codes(cells[j])
        moves = np.zeros((self._n_pairs, len(X)))
        self._fill_polychoric(moves, codes)
        self._fill_pearson(moves, cells)
        self._fill_polyserial(moves, cells, codes)
        return moves

    def _fill_polychoric(self, moves: Array, codes: Array) -> None:
        for each, lookup in zip(self._latent.cross_tables, self._lookups, strict=True):
            n_tables, height, width = lookup.shape
            at = (np.arange(n_tables)[:, None] * height + codes[each.first]) * width
            moves[self._slots[each.first, each.second]] = lookup.take(at + codes[each.second])

    def _fill_pearson(self, moves: Array, cells: Array) -> None:
        continuous = self._latent.continuous
        i, k = (continuous[side] for side in np.triu_indices(len(continuous), 1))
        rho, overlaps = self._latent.pairwise[i, k, None], self._latent.overlaps[i, k, None]
        scores = cells[i] * cells[k] - rho * (cells[i] ** 2 + cells[k] ** 2) / 2
        moves[self._slots[i, k]] = zero_filled(scores) / np.where(overlaps > 0, overlaps, 1)

    def _fill_polyserial(self, moves: Array, cells: Array, codes: Array) -> None:
        latent, continuous = self._latent, self._latent.continuous
        z = cells[continuous]
        counts = latent.overlaps.diagonal()[continuous, None]
        for (j, scale), sums in zip(latent.scales.items(), self._serial_sums, strict=False):
            information, by_mean, by_variance, by_thresholds = np.hsplit(sums, [1, 2, 3])
            scores = Polyserial(scale, cells[j], z, latent.pairwise[j, continuous]).scores
            scores -= zero_filled(by_mean * z + by_variance * (z**2 - 1)) / counts
            scores -= by_thresholds @ self._shifts[j][codes[j]].T
            moves[self._slots[j, continuous]] = scores / np.maximum(information, LEAST_INFORMATION)


def _serial_sums(columns: Columns, latent: Latent, X: Array, weights: Array) -> Sums:
    """For each ordinal column: rho's information with itself, mean, variance and thresholds."""
    continuous, sums = latent.continuous, []
    cells = cells_by_place(columns, continuous, X)
    for j, scale in latent.scales.items():
        pairs = Polyserial(scale, cells[j], cells[continuous], latent.pairwise[j, continuous])
        lower, upper, *moments = pairs.nuisance_scores()
        weighted, is_level = pairs.scores * weights, cells[j][:, None] == scale.levels
        by_thresholds = (weighted * upper) @ is_level[:, :-1] + (weighted * lower) @ is_level[:, 1:]
        by_rest = [np.vecdot(weighted, each) for each in (pairs.scores, *moments)]
        sums.append(np.column_stack([*by_rest, by_thresholds]))
    return tuple(sums)
