"""Where EM for one Gaussian starts."""

import numpy as np

from .._kernels.blocks import Block
from .._kernels.components import Components, single
from .._kernels.dense import Dense
from .._kernels.layout import DenseLayout
from .._kernels.linalg import row_sums, symmetrised
from .._tables.rows import Rows, Sums

# Every pair of columns must be seen in this share of the rows for their correlations to be used.
_LEAST_OVERLAP = 1 / 8


def starting_gaussian(rows: Rows) -> Components[Dense]:
    """The correlations pair by pair, which saves a third of the steps; or else no correlation.

    EM hardly moves what the rows say little about. From no correlation, two columns that are
    seldom seen together end up related through the others alone, which is the safe guess.
    """
    matrix = np.eye(rows.n_columns)
    if not rows.is_complete:
        overlaps, squares, products = rows.sum(_pair_sums, DenseLayout())
        if overlaps.min() > _LEAST_OVERLAP * rows.weight and squares.all():
            values, vectors = np.linalg.eigh(products / np.sqrt(squares * squares.T))
            # Eigenvalues near 0 are lost in the errors of the correlations.
            values = np.maximum(np.abs(values), 1 / np.sqrt(overlaps.mean()) / 3)
            matrix = symmetrised((vectors * values) @ vectors.T)
    return single(np.zeros(rows.n_columns), Dense(matrix[None]))


def _pair_sums(block: Block) -> Sums:
    """For each pair, over the rows that observe both: the weight, Σ x² and Σ x y."""
    observed = np.broadcast_to(block.observed, block.values.shape).astype(np.float64)
    weighted = block.values * block.weights
    return (
        row_sums(observed * block.weights, observed),
        row_sums(weighted * block.values, observed),
        row_sums(weighted, block.values),
    )
