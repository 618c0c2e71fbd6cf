"""What a factor model is fitted to: standardised rows, their correlation matrix, or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.blocks import Block
from .._kernels.layout import LowRankLayout
from .._support.limits import require_room
from .._support.types import Array
from .._tables.rows import Rows, Sums
from .._tables.table import Table
from .latent import Latent, estimate_latent
from .steps import multiply_by_rows

# Up to this many columns, an eigendecomposition costs no more than a few EM steps.
_MOST_NARROW_COLUMNS = 128
# The correlation matrix is formed when there are this many rows a column, up to this many columns.
_TALL_RATIO = 4
_MOST_TALL_COLUMNS = 4096
# Extra directions carried in subspace iteration, which speed up the wanted ones.
_OVERSAMPLING = 6


@dataclass(frozen=True)
class Problem:
    """Where there are holes, `correlation` and `multiply` count a missing cell as the mean."""

    n_samples: float
    coverage: Array  # (p,), the share of the rows that observe each column
    rows: Rows | None
    correlation: Array | None
    latent: Latent | None = None  # where some columns are ordinal

    @classmethod
    def of_table(cls, table: Table, ordinal: Array) -> "Problem":
        """`ordinal` holds the positions of the ordinal columns, if there are any."""
        if not np.isin(ordinal, table.columns.varying).any():
            return cls.of_rows(Rows.of(table))
        latent = estimate_latent(table, ordinal)
        coverage = np.ones(len(latent.varying))
        return cls(table.columns.weight, coverage, None, latent.correlation, latent)

    @classmethod
    def of_rows(cls, rows: Rows) -> "Problem":
        size, coverage = rows.n_columns, rows.counts / rows.weight
        correlation = None
        is_tall = rows.is_complete and size <= min(rows.n_rows / _TALL_RATIO, _MOST_TALL_COLUMNS)
        if size <= _MOST_NARROW_COLUMNS or is_tall:
            correlation = rows.second_moments() / np.sqrt(np.outer(coverage, coverage))
        return cls(rows.weight, coverage, rows, correlation)

    @classmethod
    def of_correlation(cls, correlation: Array, n_samples: float) -> "Problem":
        return cls(n_samples, np.ones(len(correlation)), None, correlation)

    @property
    def n_columns(self) -> int:
        return len(self.coverage)

    @property
    def is_narrow(self) -> bool:
        return self.n_columns <= _MOST_NARROW_COLUMNS

    @property
    def noise_edge(self) -> float:
        """About the largest eigenvalue that independent columns reach (Marchenko and Pastur)."""
        return float(1 + np.sqrt(self.n_columns / self.n_samples)) ** 2

    @property
    def incomplete_rows(self) -> Rows | None:
        return None if self.rows is None or self.rows.is_complete else self.rows

    @cached_property
    def pairs(self) -> Latent | None:
        """The estimates pair by pair, where ordinal columns or holes call for them."""
        rows = self.incomplete_rows
        return self.latent if rows is None else estimate_latent(rows.table, np.zeros(0, np.intp))

    def matrix(self) -> Array:
        """The correlations, for methods that need all of them: not weakened by holes."""
        if self.pairs is not None:
            return self.pairs.correlation
        if self.correlation is not None:
            return self.correlation
        require_room(self.n_columns**2, "the correlation matrix", "Use method='ml' and 'bic'.")
        return self.multiply(np.eye(self.n_columns))

    def multiply(self, vectors: Array) -> Array:
        """The correlation matrix times (p, k) vectors."""
        if self.rows is None or self.correlation is not None:
            return self.correlation @ vectors
        if self.rows.is_complete:
            return multiply_by_rows(self.rows, vectors)
        scales = self.coverage[:, None] ** -0.5
        return scales * multiply_by_rows(self.rows, scales * vectors)

    def principal_axes(self, count: int, n_passes: int = 2) -> tuple[Array, Array]:
        """The leading eigenvalues, and their (p, count) eigenvectors scaled by their roots.

        Exact for a narrow table; otherwise from `n_passes` of subspace iteration.
        """
        if self.is_narrow and self.correlation is not None:
            values, vectors = np.linalg.eigh(self.correlation)
            values = np.maximum(values[::-1][:count], 0)
            return values, vectors[:, ::-1][:, :count] * np.sqrt(values)
        product = np.random.default_rng(0).random((self.n_columns, count + _OVERSAMPLING)) - 0.5
        for _ in range(n_passes):
            basis = product @ _inverse_root(product.T @ product)
            product = self.multiply(basis)
        # Nyström's approximation gets one more step's accuracy from the last product.
        root = product @ _inverse_root(basis.T @ product)
        values, vectors = np.linalg.eigh(root.T @ root)
        return np.maximum(values[::-1][:count], 0), root @ vectors[:, ::-1][:, :count]

    def chance_rows(self) -> float:
        """The complete rows whose chance correlations would be as large as this table's."""
        rows = self.incomplete_rows
        if rows is None or self.n_columns == 1:
            return self.n_samples
        reciprocals = 1 / rows.counts

        def pair_sums(block: Block) -> Sums:
            overlaps = (reciprocals @ block.observed) ** 2 - reciprocals**2 @ block.observed
            return ((overlaps * block.weights).sum(),)

        (total,) = rows.sum(pair_sums, LowRankLayout(rank=1))
        variance = total / self.n_columns / (self.n_columns - 1)
        return 1 / max(float(variance), 1 / self.n_samples)


def _inverse_root(gram: Array) -> Array:
    """B with Bᵀ G B = I, but for zero columns where the table has fewer directions than G."""
    values, vectors = np.linalg.eigh(gram)
    is_real = values > values[-1] * len(values) * 1e-14
    return vectors * np.where(is_real, values, np.inf) ** -0.5
