"""A bounded sample of the training rows that does not depend on their order or repetition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._support.types import Array
from .rows import Rows, standard_rows

# The most rows that starts and margins are found from: enough to see any cluster of 0.1%.
SAMPLE_ROWS = 8192
_SAMPLE_ROWS_PER_COMPONENT = 8
# Row keys wrap around this many times a standard deviation: enough to mix the rows, and few
# enough that round-off in the table does not move them.
_KEY_FREQUENCY = 3.0


@dataclass(frozen=True)
class Sample:
    """Distinct rows with their total weights, sorted by keys that are uniform on [0, 1).

    A key depends on its row's cells alone. Random choices made from keys therefore treat a weight
    of 3 and three copies alike.
    """

    X: Array
    weights: Array
    keys: Array

    @classmethod
    def of(
        cls, rows: Rows, rng: np.random.Generator, n_components: int = 1, as_read: bool = False
    ) -> "Sample":
        """The rows with the lowest keys: enough for a mixture of `n_components`.

        They are in standard units, or `as_read` from the table, constant columns and all.
        """
        size = max(SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * n_components)
        codes = _KEY_FREQUENCY * rng.standard_normal((2, rows.n_columns))
        on_chunk = partial(_sample_chunk, rows.standardise, codes, size, as_read)
        return rows.table.reduce(on_chunk, partial(cls.joined, size=size))

    def take(self, index: Array | slice) -> "Sample":
        return Sample(self.X[index], self.weights[index], self.keys[index])

    def lowest(self, size: int) -> "Sample":
        order = np.argsort(self.keys)
        starts = np.flatnonzero(np.diff(self.keys[order], prepend=-1))
        first = order[starts[:size]]
        totals = np.add.reduceat(self.weights[order], starts)
        return Sample(self.X.take(first, axis=0), totals[:size], self.keys[first])

    def joined(self, other: "Sample", size: int) -> "Sample":
        if len(self.keys) == size:
            other = other.take(other.keys <= self.keys[-1])
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Sample(*map(np.concatenate, pairs)).lowest(size)

    def rows(self, n_jobs: int | None = None) -> Rows:
        return Rows.in_memory(self.X, self.weights, n_jobs)


def _sample_chunk(
    standardise: Callable[[Array], Array],
    codes: Array,
    size: int,
    as_read: bool,
    X: Array,
    weights: Array,
) -> Sample:
    standard, weights = standard_rows(standardise, X, weights)
    # NumPy's own sum, unlike BLAS, rounds a row the same way wherever it lies in the chunk.
    terms = np.multiply(standard, codes[0], order="C")
    np.copyto(terms, codes[1], where=np.isnan(terms))
    return Sample(
        X[~np.isnan(X).all(axis=1)] if as_read else standard, weights, terms.sum(axis=1) % 1
    ).lowest(size)
