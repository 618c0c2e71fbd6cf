"""One pass that sums all that pairs of columns need: the one-hot table times itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._kernels.blocks import zero_filled
from .._kernels.layout import BLOCK_NUMBERS
from .._kernels.linalg import symmetrised
from .._support.limits import require_room
from .._support.types import Array
from .._tables.columns import Columns
from .._tables.table import Table
from .model import NOISE_FLOOR
from .polychoric import CrossTables, batches
from .thresholds import Scale, cut


@dataclass(frozen=True)
class Features:
    """An ordinal column has a feature for each level, and a continuous one has 1, z and z².

    All are 0 at a hole. Places count the columns that vary.
    """

    levels: dict[int, Array]  # of the ordinal columns, by place
    sizes: Array  # (p,), each column's number of features
    products: Array  # the weighted sum over rows of each product of two features

    @classmethod
    def of(cls, table: Table, levels: dict[int, Array]) -> "Features":
        sizes = np.full(len(table.columns.varying), 3)
        sizes[list(levels)] = [len(each) for each in levels.values()]
        require_room(int(sizes.sum()) ** 2, "the cross-tables of all columns", "Use fewer columns.")
        products = table.reduce(partial(_products, table.columns, levels, sizes), np.add)
        return cls(levels, sizes, products)

    @property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    @property
    def continuous(self) -> Array:
        return np.delete(np.arange(len(self.sizes)), list(self.levels))

    def presence(self) -> Array:
        """(features, p): the sum of features that is 1 where each column is observed."""
        presence = np.eye(len(self.sizes)).repeat(self.sizes, axis=0)
        firsts = self.starts[self.continuous]
        presence[firsts + 1] = presence[firsts + 2] = 0
        return presence

    def latent_values(self) -> tuple[Array, Array, dict[int, Scale]]:
        """The sum of features that is each column's expected latent value, as (features, p).

        With it come those values' (p,) variances, and the ordinal columns' scales.
        """
        starts, sizes, continuous = self.starts, self.sizes, self.continuous
        values = np.zeros((len(self.products), len(sizes)))
        variances = np.ones(len(sizes))
        values[starts[continuous] + 1, continuous] = 1
        places = np.array(list(self.levels), dtype=np.intp)
        thresholds: dict[int, Array] = {}
        for count in np.unique(sizes[places]):
            alike = places[sizes[places] == count]
            features = starts[alike] + np.arange(count)[:, None]
            cuts, values[features, alike], variances[alike] = cut(
                self.products.diagonal()[features]
            )
            thresholds |= dict(zip(alike.tolist(), cuts.T, strict=True))
        return values, variances, {j: Scale(each, thresholds[j]) for j, each in self.levels.items()}

    def pearson(self) -> Array:
        """Of the continuous columns, in the rows that observe both; 0 if one is constant there."""
        products, starts = self.products, self.starts[self.continuous]
        counts, sums, squares = (products[np.ix_(starts + power, starts)] for power in range(3))
        means = sums / np.where(counts > 0, counts, 1)
        scatter = squares - sums * means
        scatter[scatter <= NOISE_FLOOR**2 * squares] = np.inf
        cross = symmetrised(products[np.ix_(starts + 1, starts + 1)] - sums * means.T)
        return np.clip(cross / np.sqrt(scatter * scatter.T), -1, 1)

    def cross_tables(self, scales: dict[int, Scale]) -> Iterator[CrossTables]:
        starts = self.starts
        sizes = self.sizes
        cuts = np.zeros(len(self.products))
        for j, scale in scales.items():
            cuts[starts[j] : starts[j] + sizes[j] - 1] = scale.thresholds
        for pair in batches(np.array(list(scales), dtype=np.intp), sizes):
            rows, columns = (starts[side] + np.arange(sizes[side[0]])[:, None] for side in pair)
            counts = self.products[rows[:, None], columns]
            yield CrossTables(*pair, counts, cuts[rows[:-1]], cuts[columns[:-1]])


def cells_by_place(columns: Columns, continuous: Array, X: Array) -> Array:
    """(p, n): the varying columns, the continuous ones in standard units."""
    cells = np.ascontiguousarray(X.T[columns.varying])
    at = columns.varying[continuous]
    cells[continuous] = (cells[continuous] - columns.means[at, None]) / columns.scales[at, None]
    return cells


def product_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Blocks of rows to sum (width, width) products over, long enough to repay each sum."""
    step = max(BLOCK_NUMBERS // max(width, 1), width // 8)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _products(
    columns: Columns, levels: dict[int, Array], sizes: Array, X: Array, weights: Array
) -> Array:
    continuous = np.delete(np.arange(len(sizes)), list(levels))
    starts, width = sizes.cumsum() - sizes, int(sizes.sum())
    is_weighted = (weights != 1).any()
    # A block's plain counts are exact in float32.
    dtype = np.float64 if is_weighted or len(continuous) else np.float32
    total = np.zeros((width, width))
    for rows in product_blocks(len(X), width):
        cells = cells_by_place(columns, continuous, X[rows])
        is_level = np.zeros((width, cells.shape[1]), dtype=bool)
        for j, each in levels.items():
            np.equal(each[:, None], cells[j], out=is_level[starts[j] : starts[j] + len(each)])
        features: Array = is_level.astype(dtype)
        if len(continuous):
            at, z = starts[continuous], zero_filled(cells[continuous])
            features[at] = ~np.isnan(cells[continuous])
            features[at + 1] = z
            features[at + 2] = z**2
        if is_weighted:
            features *= np.sqrt(weights[rows])
        total += np.dot(features, features.T)
    return total
