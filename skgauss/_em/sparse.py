"""Columns that few rows observe: an M-step that does not wait on them, and a test of rest.

Plain EM moves a column by about the share of the rows that observe it, since the other rows only
hand back what the model already says. Leaving those rows out of the column's regression is still
EM, on a monotone pattern of holes, and it takes the whole step at once.
"""

from functools import partial

import numpy as np

from .._kernels.blocks import Block
from .._kernels.components import Components
from .._kernels.dense import Dense
from .._kernels.layout import Layout
from .._kernels.linalg import diagonals, symmetrised
from .._support.types import Array
from .._tables.rows import Rows, Sums


def sparse_tiers(rows: Rows, layout: Layout) -> list[Array]:
    """Nested masks of the sparsest columns, each observed in about half the rows of the last."""

    def halvings(weights: Array) -> Array:
        return np.round(np.log2(rows.weight / np.maximum(weights, np.finfo(np.float32).tiny)))

    if rows.is_complete or not halvings(rows.counts).any():
        return []
    order = np.argsort(rows.counts, kind="stable")
    (firsts,) = rows.sum(partial(_first_observed, order), layout)
    levels = np.empty(rows.n_columns)
    levels[order] = halvings(np.cumsum(firsts))
    return [levels >= level for level in np.unique(levels) if level > levels.min()]


def _first_observed(order: Array, block: Block) -> Sums:
    firsts = np.broadcast_to(block.observed[order].argmax(axis=0), block.weights.shape)
    return (np.bincount(firsts, block.weights, len(order)),)


def with_regression(
    means: Array, matrices: Array, columns: Array, their_means: Array, theirs: Array
) -> tuple[Array, Array]:
    """Gaussians whose `columns` depend on the rest as they do in `theirs`."""
    ours, rest = np.flatnonzero(columns), np.flatnonzero(~columns)
    across = theirs[:, rest[:, None], ours]
    slopes = np.linalg.solve(theirs[:, rest[:, None], rest], across)
    # The columns as a linear map of the rest, plus their own noise.
    maps = np.zeros((len(means), len(rest), len(columns)))
    maps[:, np.arange(len(rest)), rest], maps[:, :, ours] = 1, slopes
    joined = maps.mT @ matrices[:, rest[:, None], rest] @ maps
    joined[:, ours[:, None], ours] += theirs[:, ours[:, None], ours] - across.mT @ slopes
    shifts = ((means - their_means)[:, None, rest] @ maps)[:, 0]
    return their_means + shifts, symmetrised(joined)


def column_movement(
    current: Components[Dense], means: Array, matrices: Array, coverage: Array
) -> float:
    """The most that a column's regression on the rest has left to gain, in nats a cell.

    An update's divergence from the current regression is scaled up to the step that the rows
    which observe the column would take alone.
    """
    precisions = current.covariance.precisions
    pulls = precisions @ (matrices - current.covariance.matrices)
    squares = np.vecdot(pulls @ precisions, pulls)
    squares += np.vecdot(precisions, (means - current.means)[:, None]) ** 2
    return float((current.weights @ (squares / diagonals(precisions)) / coverage**2).max() / 2)
