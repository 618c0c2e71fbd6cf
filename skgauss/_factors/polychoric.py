"""Polychoric correlations, tetrachoric ones included, from the cross-tables of all pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.layout import slices
from .._support.types import Array
from .bivariate import Grids
from .roots import maximise

# Added to each probability, which is a difference of corners and so is noise below about this.
_LEAST_PROBABILITY = 1e-13
# What is known of a correlation with no data: a uniform variable on [-1, 1] has variance 1 / 3.
LEAST_INFORMATION = 3.0


@dataclass(frozen=True)
class CrossTables:
    """Pairs of ordinal columns with the same numbers of levels. The pairs are the last axis."""

    first: Array  # (m,), places in the correlation matrix
    second: Array
    counts: Array  # (a, b, m)
    first_thresholds: Array  # (a - 1, m)
    second_thresholds: Array

    def fit(self, start: Array) -> tuple[Array, Array]:
        """The correlations of greatest likelihood given the thresholds, and their information."""
        counts = _without_lone_zeros(self.counts)
        information = np.zeros(len(start))

        def derivatives(rho: Array, at: Array) -> tuple[Array, Array]:
            cuts = self.first_thresholds.take(at, axis=1), self.second_thresholds.take(at, axis=1)
            grids, seen = Grids(*cuts), counts.take(at, axis=2)
            inverses = _inverse_probabilities(grids, rho)
            slopes, bends = grids.derivatives(rho)
            scores = slopes * inverses
            information[at] = _total(seen) * _total(scores * slopes)
            return _total(seen * scores), _total(seen * (scores**2 - bends * inverses))

        return maximise(derivatives, start), information

    def influences(self, rho: Array) -> tuple[Array, Array, Array]:
        """How the estimates move with a row in each cell, and with each column's thresholds."""
        grids = Grids(self.first_thresholds, self.second_thresholds)
        slopes = grids.derivatives(rho)[0]
        scores = slopes * _inverse_probabilities(grids, rho)
        n_rows = _total(self.counts)
        moves = scores / np.maximum(n_rows * _total(scores * slopes), LEAST_INFORMATION)
        mirrored = Grids(self.second_thresholds, self.first_thresholds)
        by_first = (np.diff(moves, axis=0) * grids.edges(rho)).sum(axis=1)
        by_second = (np.diff(moves.swapaxes(0, 1), axis=0) * mirrored.edges(rho)).sum(axis=1)
        return moves, n_rows * by_first, n_rows * by_second


def batches(places: Array, sizes: Array) -> Iterator[tuple[Array, Array]]:
    """All pairs of `places`, in groups whose cross-tables have one shape."""
    first, second = (places[each] for each in np.triu_indices(len(places), 1))
    shapes = sizes[first] * (sizes.max(initial=0) + 1) + sizes[second]
    for shape in np.unique(shapes):
        alike = np.flatnonzero(shapes == shape)
        n_cells = sizes[first[alike[0]]] * sizes[second[alike[0]]]
        for batch in slices(len(alike), n_cells):
            yield first[alike[batch]], second[alike[batch]]


def _total(cells: Array) -> Array:
    return cells.sum(axis=(0, 1))


def _inverse_probabilities(grids: Grids, rho: Array) -> Array:
    return 1 / (np.abs(grids.probabilities(rho)) + _LEAST_PROBABILITY)


def _without_lone_zeros(counts: Array) -> Array:
    """One empty cell of four would make a correlation ±1, however little the rest says.

    As in lavaan, it is given half a row, and the margins are kept.
    """
    if counts.shape[:2] != (2, 2):
        return counts
    is_empty = counts == 0
    signs = np.array([[1, -1], [-1, 1]])[..., None]
    shift = np.where(is_empty, 1, counts).min(axis=(0, 1)) / 2
    return counts + signs * _total(signs * is_empty) * (_total(is_empty) == 1) * shift
