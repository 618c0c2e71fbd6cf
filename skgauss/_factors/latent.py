"""The correlations of the normal variables behind ordinal columns, and of continuous columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._kernels.blocks import zero_filled
from .._kernels.definite import DOUBLE_ROUND_OFF
from .._kernels.linalg import outer, symmetrised
from .._support.limits import require_room
from .._support.names import describe_columns
from .._support.types import Array, Names
from .._support.warn import warn
from .._tables.columns import Columns
from .._tables.rows import Sums, add
from .._tables.table import Table
from .model import NOISE_FLOOR
from .polychoric import LEAST_INFORMATION, CrossTables, batches
from .polyserial import Polyserial
from .roots import maximise
from .thresholds import Scale, cut, find_levels

# Numbers in the one-hot form of a block of rows. Its counts must be exact in float32.
_BLOCK_NUMBERS = 2**20
# Holes depend on a column if its mean where another is seen is off by this many of its deviations,
# and by this many standard errors, with at least this many rows on each side.
_SELECTING_SHIFT = 0.1
_SELECTING_ERRORS = 6
_FEWEST_SELECTED = 30


@dataclass(frozen=True)
class Latent:
    """Matrices are over the columns that vary, `table.columns.varying`, and places count those."""

    correlation: Array  # positive definite
    pairwise: Array  # as estimated pair by pair, before any repair; 0 for a pair never seen
    overlaps: Array  # the weight of the rows that observe both
    variances: Array  # roughly each estimate's sampling variance
    kept_shares: Array  # (p,), of each latent variance, what the levels keep; 1 if continuous
    scales: dict[int, Scale]  # by place
    cross_tables: list[CrossTables]
    varying: Array
    selection: Array  # none, or the pair in which the first most decides where the second is seen

    @property
    def continuous(self) -> Array:
        return np.delete(np.arange(len(self.varying)), list(self.scales))

    @property
    def is_repaired(self) -> bool:
        return self.correlation is not self.pairwise

    @property
    def unseen_pairs(self) -> Array:
        """(m, 2) places that no row observes together."""
        return np.argwhere(np.triu(self.overlaps == 0))

    def completed(self, implied: Array) -> "Latent":
        """With a model's correlations at the unseen pairs, where zeros could force a repair."""
        if self.overlaps.all():
            return self
        pairwise = np.where(self.overlaps == 0, implied, self.pairwise)
        return replace(self, correlation=repaired(pairwise), pairwise=pairwise)

    def warn_of_faults(
        self, names: Names, fate_of_unseen: str, is_repair_used: bool = True
    ) -> None:
        warn_of_unseen(self.varying[self.unseen_pairs], names, fate_of_unseen)
        if len(self.selection):
            gate, gated = (describe_columns([j], names) for j in self.varying[self.selection])
            warn(
                f"Whether {gated} is missing depends on {gate}, as with a skip pattern. "
                "Correlations that are estimated pair by pair are then biased, mostly toward 0. "
                "Leave such columns out, or fit by method='ml' with ordinal=False."
            )
        if not (self.is_repaired and is_repair_used):
            return
        least = np.linalg.eigvalsh(self.pairwise)[0]
        # Singular is no fault of the estimates: there are few rows, or a column is repeated.
        if least < -DOUBLE_ROUND_OFF * self.pairwise.size:
            change = np.abs(self.correlation - self.pairwise).max()
            warn(
                "The correlations, estimated pair by pair, were not positive definite "
                f"(smallest eigenvalue {least:.2g}), and were repaired; the largest change is "
                f"{change:.2g}. Rare levels, many holes or few rows cause this."
            )


def warn_of_unseen(pairs: Array, names: Names, fate: str) -> None:
    """`pairs` holds (m, 2) positions in the table, and `fate` says what becomes of them."""
    if len(pairs):
        warn(
            f"Some pairs of columns are never observed together ({len(pairs)} in all, such as "
            f"{describe_columns(pairs[0], names)}). {fate}"
        )


def estimate_latent(table: Table, ordinal: Array) -> Latent:
    """Polychoric, polyserial and Pearson correlations, each from the rows that observe its pair.

    `ordinal` holds positions in the table. Thresholds come from all of a column's cells.
    """
    columns = table.columns
    varying, size = columns.varying, len(columns.varying)
    is_ordinal = np.isin(varying, ordinal)
    places, continuous = np.flatnonzero(is_ordinal), np.flatnonzero(~is_ordinal)
    levels = find_levels(table, varying[places])
    # A continuous column's three features are 1, z and z², each 0 at a hole.
    sizes = np.full(size, 3)
    sizes[places] = [len(each) for each in levels]
    starts = sizes.cumsum() - sizes
    require_room(int(sizes.sum()) ** 2, "the cross-tables of all columns", "Use fewer columns.")
    by_place = dict(zip(places.tolist(), levels, strict=True))
    products = table.reduce(partial(_feature_products, columns, by_place, sizes), np.add)

    # Weighted sums of features give each column's presence, and its expected latent value.
    presence, values = np.zeros((2, len(products), size))
    presence[starts[continuous], continuous] = values[starts[continuous] + 1, continuous] = 1
    kept = np.ones(size)
    scales: dict[int, Scale] = {}
    for count in np.unique(sizes[places]):
        alike = places[sizes[places] == count]
        features = starts[alike] + np.arange(count)[:, None]
        thresholds, values[features, alike], kept[alike] = cut(products.diagonal()[features])
        presence[features, alike] = 1
        scales |= {
            j: Scale(by_place[j], t) for j, t in zip(alike.tolist(), thresholds.T, strict=True)
        }
    scales = dict(sorted(scales.items()))
    overlaps = presence.T @ products @ presence
    # To first order in a correlation, this is its estimate.
    pairwise = values.T @ products @ values / np.where(overlaps > 0, overlaps, 1) / outer(kept)
    information = np.zeros((size, size))

    if len(continuous):
        block = np.ix_(continuous, continuous)
        pairwise[block] = _pearson(products, starts[continuous])
        information[block] = overlaps[block] / (1 + NOISE_FLOOR - pairwise[block] ** 2) ** 2
    cross_tables = list(_cross_tables(products, starts, sizes, scales))
    for each in cross_tables:
        i, j = each.first, each.second
        pairwise[i, j], information[i, j] = each.fit(pairwise[i, j])
        pairwise[j, i], information[j, i] = pairwise[i, j], information[i, j]
    if len(continuous) and scales:
        block, mirror = np.ix_(places, continuous), np.ix_(continuous, places)
        pairwise[block], information[block] = _polyserial(
            table, scales, continuous, pairwise[block]
        )
        pairwise[mirror], information[mirror] = pairwise[block].T, information[block].T
    np.fill_diagonal(pairwise, 1)
    variances = 1 / np.maximum(information, LEAST_INFORMATION)
    selection = _selection(values.T @ products @ presence / np.sqrt(kept)[:, None], overlaps)
    return Latent(
        repaired(pairwise),
        pairwise,
        overlaps,
        variances,
        kept,
        scales,
        cross_tables,
        varying,
        selection,
    )


def _selection(sums: Array, overlaps: Array) -> Array:
    """From each standardised column's sums over the rows that observe each other column."""
    counts = overlaps.diagonal()[:, None]
    skipped = counts - overlaps
    is_clear = sums**2 * counts > _SELECTING_ERRORS**2 * overlaps * skipped
    is_clear &= np.minimum(overlaps, skipped) >= _FEWEST_SELECTED
    shifts = np.divide(np.abs(sums), overlaps, out=np.zeros_like(sums), where=is_clear)
    if shifts.max(initial=0) < _SELECTING_SHIFT:
        return np.zeros(0, np.intp)
    return np.array(np.unravel_index(shifts.argmax(), shifts.shape))


def repaired(correlation: Array) -> Array:
    """The matrix itself if it is positive definite; else with its low eigenvalues raised."""
    try:
        np.linalg.cholesky(correlation - NOISE_FLOOR / 2 * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlation)
        raised = symmetrised((vectors * np.maximum(values, NOISE_FLOOR)) @ vectors.T)
        correlation = raised / outer(np.sqrt(raised.diagonal()))
        np.fill_diagonal(correlation, 1)
    return correlation


def cells_by_place(columns: Columns, continuous: Array, X: Array) -> Array:
    """(p, n): the varying columns, the continuous ones in standard units."""
    cells, at = np.ascontiguousarray(X.T[columns.varying]), columns.varying[continuous]
    cells[continuous] = (cells[continuous] - columns.means[at, None]) / columns.scales[at, None]
    return cells


def _feature_products(
    columns: Columns, levels: dict[int, Array], sizes: Array, X: Array, weights: Array
) -> Array:
    """The one-hot table times itself, which holds every cross-table and takes holes as they are."""
    continuous, width = np.delete(np.arange(len(sizes)), list(levels)), int(sizes.sum())
    starts, total = sizes.cumsum() - sizes, np.zeros((width, width))
    is_weighted, step = (weights != 1).any(), max(_BLOCK_NUMBERS // max(width, 1), width)
    for start in range(0, len(X), step):
        cells = cells_by_place(columns, continuous, X[start : start + step])
        is_level = np.zeros((width, cells.shape[1]), dtype=bool)
        for j, each in levels.items():
            np.equal(each[:, None], cells[j], out=is_level[starts[j] : starts[j] + len(each)])
        dtype = np.float64 if is_weighted or len(continuous) else np.float32
        features: Array = is_level.astype(dtype)
        if len(continuous):
            at, z = starts[continuous], zero_filled(cells[continuous])
            features[at], features[at + 1], features[at + 2] = ~np.isnan(cells[continuous]), z, z**2
        if is_weighted:
            features *= np.sqrt(weights[start : start + step])
        total += np.dot(features, features.T)
    return total


def _pearson(products: Array, starts: Array) -> Array:
    """With the means and variances of the rows that observe both; 0 if either is then constant."""
    counts, sums, squares = (products[np.ix_(starts + power, starts)] for power in range(3))
    means = sums / np.where(counts > 0, counts, 1)
    scatter = squares - sums * means
    scatter[scatter <= NOISE_FLOOR**2 * squares] = np.inf
    cross = symmetrised(products[np.ix_(starts + 1, starts + 1)] - sums * means.T)
    return np.clip(cross / np.sqrt(scatter * scatter.T), -1, 1)


def _cross_tables(
    products: Array, starts: Array, sizes: Array, scales: dict[int, Scale]
) -> Iterator[CrossTables]:
    cuts = np.zeros(len(products))
    for j, scale in scales.items():
        cuts[starts[j] : starts[j] + sizes[j] - 1] = scale.thresholds
    for pair in batches(np.array(list(scales), dtype=np.intp), sizes):
        rows, columns = (starts[side] + np.arange(sizes[side[0]])[:, None] for side in pair)
        counts = products[rows[:, None], columns]
        yield CrossTables(*pair, counts, cuts[rows[:-1]], cuts[columns[:-1]])


def _polyserial(
    table: Table, scales: dict[int, Scale], continuous: Array, start: Array
) -> tuple[Array, Array]:
    """The (ordinal, continuous) correlations, and their information."""
    columns, information = table.columns, np.zeros(start.size)

    def derivatives(rho: Array, active: Array) -> tuple[Array, Array]:
        ordinals, others = np.divmod(active, len(continuous))

        def of_chunk(X: Array, weights: Array) -> Sums:
            cells, sums = cells_by_place(columns, continuous, X), np.zeros((2, len(rho)))
            for index, (j, scale) in enumerate(scales.items()):
                at = ordinals == index
                pairs = Polyserial(scale, cells[j], cells[continuous[others[at]]], rho[at])
                sums[:, at] = pairs.scores @ weights, pairs.curvatures() @ weights
            return tuple(sums)

        slopes, information[active] = table.reduce(of_chunk, add)
        return slopes, information[active]

    found = maximise(derivatives, start.ravel())
    return found.reshape(start.shape), information.reshape(start.shape)
