"""An ordinal column as a standard normal variable that is cut at thresholds."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from .._support.names import describe_columns
from .._support.types import Array, Names
from .._tables.table import Table
from .bivariate import FAR, density

# A slider from 0 to 100. A pair's work grows with the product of its numbers of levels.
_MOST_LEVELS = 101


@dataclass(frozen=True)
class Scale:
    levels: Array  # (m,), ascending, as the table reads them
    thresholds: Array  # (m - 1,)

    @property
    def edges(self) -> Array:
        return np.concatenate([[-FAR], self.thresholds, [FAR]])

    def codes(self, cells: Array) -> Array:
        """Each cell's place among the levels; m for a hole."""
        return self.levels.searchsorted(cells)

    def bounds(self, cells: Array) -> tuple[Array, Array]:
        """Each cell's interval. A new value gets those of the levels beside it; a hole, all."""
        last = len(self.levels) - 1
        edges = self.edges
        span = np.ptp(self.levels)
        # A whole scale's length beyond either end is a code, such as 99, and no answer.
        is_answer = (cells > self.levels[0] - span) & (cells < self.levels[-1] + span)
        below = np.maximum(self.levels.searchsorted(cells, "right") - 1, 0)
        above = np.minimum(self.codes(cells), last)
        return edges[np.where(is_answer, below, 0)], edges[np.where(is_answer, above, last) + 1]

    def influences(self, count: float) -> Array:
        """(m + 1, m - 1): how one of `count` cells moves the thresholds, by its code."""
        is_below = np.tri(len(self.thresholds), len(self.levels)).T
        moves = (is_below - ndtr(self.thresholds)) / (count * density(self.thresholds))
        return np.vstack([moves, np.zeros(len(self.thresholds))])


def cut(counts: Array) -> tuple[Array, Array, Array]:
    """From (m, c) counts of levels: thresholds, the levels' latent means, and their variance.

    That variance is the share of the latent variable's that the levels keep.
    """
    shares = counts / counts.sum(axis=0)
    below = shares.cumsum(axis=0)[:-1]
    above = shares[::-1].cumsum(axis=0)[-2::-1]
    # The smaller tail keeps its digits.
    thresholds = np.where(below <= above, 1, -1) * ndtri(np.minimum(below, above))
    means = -np.diff(density(thresholds), axis=0, prepend=0, append=0) / shares
    return thresholds, means, (shares * means**2).sum(axis=0)


def find_levels(table: Table, positions: Array) -> list[Array]:
    """The distinct values of each of these columns, in order."""
    if not len(positions):
        return []
    check = partial(_checked, positions, table.names)

    def of_chunk(X: Array, _: Array) -> list[Array]:
        cells = np.ascontiguousarray(X.T[positions])
        cells.sort()
        is_new = cells == cells
        is_new[:, 1:] &= cells[:, 1:] != cells[:, :-1]
        return check([column[new] for column, new in zip(cells, is_new, strict=True)])

    return table.reduce(of_chunk, lambda ours, theirs: check(list(map(np.union1d, ours, theirs))))


def _checked(positions: Array, names: Names, levels: list[Array]) -> list[Array]:
    too_many = [j for j, each in zip(positions, levels, strict=True) if len(each) > _MOST_LEVELS]
    if too_many:
        raise ValueError(
            f"There are more than {_MOST_LEVELS} distinct values in "
            f"{describe_columns(too_many, names)}, too many for an ordinal column. List only the "
            "ratings in ordinal, and the rest are taken as continuous."
        )
    return levels
