"""The factors behind rows whose ordinal cells tell only an interval of their latent variables.

Expectation propagation stands a Gaussian measurement in for each interval: the one that gives the
posterior the same mean and variance as the interval does, given the rest of the row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.blocks import zero_filled
from .._kernels.layout import slices
from .._kernels.linalg import LOG_2PI, factorise, outer
from .._support.types import Array
from .bivariate import interval
from .thresholds import Scale

# All of a row's measurements are revised at once, which can overshoot. Each time a row swings back
# by more than this share of its last move, its revisions are cut to this share.
_DAMPING = 0.7
# A row is settled when no factor's mean or variance moves by this much.
_SETTLED = 1e-5
_MOST_SWEEPS = 200
# A sweep holds about this many arrays with a number for each cell, which should stay in cache.
_WORKING_ARRAYS = 8


@dataclass(frozen=True)
class OrdinalModel:
    """Uncorrelated factors behind a table's columns. Those with a scale are ordinal."""

    loadings: Array  # (p, k), on the correlation scale
    noise: Array
    means: Array
    deviations: Array
    scales: dict[int, Scale]

    def posteriors(self, X: Array) -> Iterator["IntervalPosterior"]:
        """One for each block of the rows."""
        size, count = self.loadings.shape
        for rows in slices(max(len(X), 1), _WORKING_ARRAYS * max(size, count**2)):
            yield IntervalPosterior(self, X[rows])

    def log_density(self, X: Array) -> Array:
        """Of the continuous cells, plus the log probability of the ordinal ones."""
        return np.concatenate([each.log_density() for each in self.posteriors(X)])


class IntervalPosterior:
    """The factors of some rows, which are the last axis of every array.

    Each cell measures its loadings times the factors. `_sites` holds the (2, p, n) precisions and
    precision-weighted values of those measurements; a continuous cell's are exact.
    """

    def __init__(self, model: OrdinalModel, X: Array) -> None:
        self._model = model
        self._ordinal = ordinal = np.array(list(model.scales))
        self._products = outer(model.loadings).reshape(len(model.loadings), -1)
        bounds = [scale.bounds(X[:, j]) for j, scale in model.scales.items()]
        self._bounds = np.stack(bounds, axis=1)
        cells = np.ascontiguousarray(((X - model.means) / model.deviations).T)
        cells[ordinal] = np.nan
        self._sites = np.array([~np.isnan(cells), zero_filled(cells)]) / model.noise[:, None]
        self._cells = cells
        self.scores, self._covariances = self._moments(self._sites)
        self._settle()

    def score_covariances(self) -> Array:
        return self._covariances

    def log_density(self) -> Array:
        model = self._model
        constants = np.log(model.noise * model.deviations**2) + LOG_2PI
        exact = zero_filled(self._cells**2 / model.noise[:, None] + constants[:, None])
        sites = self._sites[:, self._ordinal]
        mean, share, centre, spread = self._cavities(sites, self.scores, self._covariances)
        log_mass, _, _ = interval(*(self._bounds - centre) / self._deviations(spread))
        own = np.log(share) + sites[1] * (centre + mean) - sites[0] * centre * mean
        quadratic = np.vecdot(self._sites[1].T @ model.loadings, self.scores.T)
        log_determinants = factorise(self._covariances.copy()).log_determinants
        factors = (log_determinants + quadratic - exact.sum(axis=0)) / 2
        return factors + (log_mass - own / 2).sum(axis=0)

    def _settle(self) -> None:
        active = np.arange(self.scores.shape[1])
        paces = np.ones(len(active))
        last_move = np.zeros_like(self.scores)
        for _ in range(_MOST_SWEEPS):
            sites, bounds, means, covariances = (
                each.take(active, axis=-1)
                for each in (self._sites, self._bounds, self.scores, self._covariances)
            )
            old = sites[:, self._ordinal]
            revised = self._revised(old, bounds, means, covariances)
            sites[:, self._ordinal] = old + paces * (revised - old)
            new_means, new_covariances = self._moments(sites)
            self._sites[..., active] = sites
            self.scores[:, active] = new_means
            self._covariances[..., active] = new_covariances
            move = new_means - means
            has_swung = np.einsum("kn,kn->n", move + _DAMPING * last_move, last_move) < 0
            paces[has_swung] *= _DAMPING
            change = np.abs(move) + np.abs(new_covariances - covariances).max(axis=0)
            is_open = change.max(axis=0) > _SETTLED * paces
            if not is_open.any():
                return
            active, paces, last_move = active[is_open], paces[is_open], move[:, is_open]

    def _moments(self, sites: Array) -> tuple[Array, Array]:
        loadings = self._model.loadings
        count = loadings.shape[1]
        precisions = self._products.T @ sites[0]
        precisions[:: count + 1] += 1
        covariances = factorise(precisions.reshape(count, count, -1)).inverse()
        return np.einsum("ijn,jn->in", covariances, loadings.T @ sites[1]), covariances

    def _cavities(self, sites: Array, means: Array, covariances: Array) -> tuple[Array, ...]:
        """What the factors put into each ordinal cell.

        That is its mean; the share of its precision that comes from the rest of the row; and its
        mean and variance given that rest alone.
        """
        mean = self._model.loadings[self._ordinal] @ means
        variance = self._products[self._ordinal] @ covariances.reshape(len(means) ** 2, -1)
        share = 1 - sites[0] * variance
        return mean, share, (mean - variance * sites[1]) / share, variance / share

    def _deviations(self, spread: Array) -> Array:
        return np.sqrt(spread + self._model.noise[self._ordinal, None])

    def _revised(self, sites: Array, bounds: Array, means: Array, covariances: Array) -> Array:
        """New measurements for the ordinal cells."""
        _, _, centre, spread = self._cavities(sites, means, covariances)
        deviation = self._deviations(spread)
        low, high = (bounds - centre) / deviation
        _, at_low, at_high = interval(low, high)
        pull = at_low - at_high
        # The share of its variance that the latent variable loses by lying in the interval.
        lost = (pull**2 + high * at_high - low * at_low).clip(0, 1)
        rest = self._model.noise[self._ordinal, None] + spread * (1 - lost)
        return np.array([lost, pull * deviation + centre * lost]) / rest
