"""What one pass tells before EM for one Gaussian: where to start, and any exact relations."""

from dataclasses import dataclass

import numpy as np

from .._kernels.blocks import Block
from .._kernels.components import Components, single
from .._kernels.dense import Dense
from .._kernels.layout import DenseLayout
from .._kernels.linalg import outer, row_sums, with_eigenvalues_raised
from .._support.types import Array
from .._tables.rows import Rows, Sums
from .priors import VARIANCE_FLOOR

# Every pair of columns must be seen in this share of the rows for their correlations to be used.
_LEAST_OVERLAP = 1 / 8
# A relation is believed where this many complete rows for each column keep to it.
_ROWS_PER_COLUMN = 4


@dataclass(frozen=True)
class FirstPass:
    weight: float
    # (p, p), over the rows that observe both columns: their weight, Σ x² and Σ x y.
    overlaps: Array
    squares: Array
    products: Array
    # Σ z zᵀ over the complete rows, for z = [x, 1].
    complete: Array

    @classmethod
    def of(cls, rows: Rows) -> "FirstPass":
        return cls(rows.weight, *rows.sum(_block_sums, DenseLayout()))

    def start(self) -> Components[Dense]:
        """The correlations pair by pair, which saves a third of the steps; or else none.

        EM hardly moves what the rows say little about. From no correlation, two columns that are
        seldom seen together end up related through the others alone, which is the safe guess.
        """
        matrix = np.eye(len(self.overlaps))
        if self.overlaps.min() > _LEAST_OVERLAP * self.weight and self.squares.all():
            correlation = self.products / np.sqrt(self.squares * self.squares.T)
            # Eigenvalues near 0 are lost in the errors of the correlations.
            matrix = with_eigenvalues_raised(correlation, 1 / np.sqrt(self.overlaps.mean()) / 3)
        return single(np.zeros(len(matrix)), Dense(matrix[None]))

    def most_prior_rows(self) -> float:
        """The strongest `ResidualPrior` under which the complete rows' relations stay exact.

        Each of its rows counts against a relation once for every column in it, so a total of many
        parts would lose to a prior that suits the rest.
        """
        count, sums = self.complete[-1, -1], self.complete[-1, :-1]
        if count < _ROWS_PER_COLUMN * len(sums):
            return np.inf
        values, vectors = np.linalg.eigh(self.complete[:-1, :-1] / count - outer(sums / count))
        relations = vectors[:, values < VARIANCE_FLOOR]
        n_related = np.count_nonzero(np.vecdot(relations, relations) > VARIANCE_FLOOR)
        return count * relations.shape[1] / n_related / 2 if n_related else np.inf


def _block_sums(block: Block) -> Sums:
    values = block.values
    weights = block.weights
    size = len(block.values)
    if block.is_complete:
        moments = _bordered_moments(values, weights)
        products = moments[:-1, :-1]
        squares = np.broadcast_to(products.diagonal()[:, None], (size, size))
        return np.full((size, size), moments[-1, -1]), squares, products, moments
    observed = np.broadcast_to(block.observed, values.shape)
    is_complete = observed.all(axis=0)
    mask = observed.astype(float)
    weighted = values * weights
    return (
        row_sums(mask * weights, mask),
        row_sums(weighted * values, mask),
        row_sums(weighted, values),
        _bordered_moments(values[:, is_complete], weights[is_complete]),
    )


def _bordered_moments(values: Array, weights: Array) -> Array:
    roots = np.sqrt(weights)
    points = np.vstack([values * roots, roots])
    return row_sums(points, points)
