"""A block of rows, arranged for conditioning."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._support.types import Array


@dataclass(frozen=True)
class Slots:
    """For each row of a block, its missing columns or its observed ones: whichever are fewer.

    Short lists are padded with column p, which stands for an independent standard normal.
    """

    hold_missing: bool
    counts: Array  # (n,)
    columns: Array  # (q, n)
    padded: Array  # (q, n)
    cells: Array  # (q, n) positions in a flattened (p + 1, n) array
    pairs: Array  # (q, q, n) positions in a flattened (p + 1, p + 1) array

    @classmethod
    def of(cls, listed: Array, counts: Array, hold_missing: bool) -> "Slots":
        """From an (n, p) mask of the cells to list, and its count in each row."""
        n_rows, n_columns = listed.shape
        columns = cls.columns_of(listed, counts)
        pairs = columns[:, None] * (n_columns + 1) + columns
        cells = columns * n_rows + np.arange(n_rows)
        return cls(hold_missing, counts, columns, columns == n_columns, cells, pairs)

    @staticmethod
    def columns_of(listed: Array, counts: Array) -> Array:
        n_rows, n_columns = listed.shape
        places = np.arange(counts.max(initial=1))[:, None]
        cells = np.append(np.flatnonzero(listed), 0).take(
            np.cumsum(counts) - counts + places, mode="clip"
        )
        columns = cells - n_columns * np.arange(n_rows)
        np.copyto(columns, n_columns, where=places >= counts)
        return columns


@dataclass
class Block:
    """Some rows of a table, transposed so that operations run along the rows."""

    rows: Array | slice  # where they lie in the table
    values: Array  # (p, n), 0 at missing cells
    observed: Array  # (p, n), or (p, 1) where all rows share a pattern
    weights: Array  # (n,)
    slots: Slots | None = None
    is_complete: bool = False

    @classmethod
    def complete(
        cls, X: Array, weights: Array | None = None, rows: Array | slice = slice(None)
    ) -> "Block":
        """The block of rows that have no holes."""
        weights = np.ones(len(X)) if weights is None else weights
        return cls(rows, X.T, _everywhere(X.shape[1]), weights, is_complete=True)

    @property
    def is_shared(self) -> bool:
        return self.observed.shape[1] == 1 and self.slots is None


def zero_filled(X: Array) -> Array:
    """A copy with 0 for NaN. It has no branch to mispredict, unlike `np.where`."""
    filled = np.fmax(X, 0)
    filled += np.fmin(X, 0)
    return filled


@lru_cache(maxsize=8)
def _everywhere(n_columns: int) -> Array:
    return np.ones((n_columns, 1), dtype=bool)
