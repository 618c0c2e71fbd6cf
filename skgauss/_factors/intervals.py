"""The factors behind rows whose ordinal cells tell only an interval of their latent variables.

Expectation propagation stands a Gaussian measurement in for each interval: the one that gives the
posterior the same mean and variance as the interval does, given the rest of the row.
"""

from dataclasses import dataclass

import numpy as np

from .._kernels.blocks import zero_filled
from .._kernels.linalg import LOG_2PI, outer
from .._support.types import Array
from .bivariate import interval
from .thresholds import Scale

# All of a row's measurements are revised at once, which overshoots unless they move only this far.
_DAMPING = 0.7
# A row is settled when no factor's mean or variance moves by this much.
_SETTLED = 1e-5
_MOST_SWEEPS = 200
# Numbers in the largest array for a block of rows.
_BLOCK_NUMBERS = 2**16


@dataclass(frozen=True)
class IntervalPosterior:
    scores: Array  # (k, n)
    covariances: Array  # (k, k, n)
    log_density: Array  # (n,)

    def score_covariances(self) -> Array:
        return self.covariances


@dataclass(frozen=True)
class OrdinalModel:
    """Uncorrelated factors behind a table's columns. Those with a scale are ordinal."""

    loadings: Array  # (p, k), on the correlation scale
    noise: Array
    means: Array
    deviations: Array
    scales: dict[int, Scale]

    def blocks(self, X: Array) -> list[Array]:
        size, count = self.loadings.shape
        return np.array_split(X, 1 + len(X) * max(size, count**2) // _BLOCK_NUMBERS)

    def log_density(self, X: Array) -> Array:
        """Of the continuous cells, plus the log probability of the ordinal ones."""
        return np.concatenate([self.posterior(rows).log_density for rows in self.blocks(X)])

    def posterior(self, X: Array) -> IntervalPosterior:
        ordinal, is_seen = list(self.scales), ~np.isnan(X)
        z = zero_filled((X - self.means) / self.deviations)
        bounds = np.array([scale.bounds(X[:, j]) for j, scale in self.scales.items()])
        lower, upper = bounds.transpose(1, 2, 0)
        # Each cell measures loadings @ factors, with these precisions and precision-weighted
        # values. A continuous cell's are exact.
        is_exact = is_seen.copy()
        is_exact[:, ordinal] = False
        sites = np.array([is_exact, is_exact * z]) / self.noise
        exact = is_exact * (z**2 / self.noise + np.log(self.noise * self.deviations**2) + LOG_2PI)

        means, covariances = self._moments(sites)
        log_density, active = -exact.sum(axis=1) / 2, np.arange(len(X))
        for _ in range(_MOST_SWEEPS):
            current, before = sites[:, active], (means[active], covariances[active])
            revised, _ = self._revised(current, *before, lower[active], upper[active])
            current[..., ordinal] += _DAMPING * (revised - current[..., ordinal])
            sites[:, active] = current
            means[active], covariances[active] = after = self._moments(current)
            moved = np.abs(after[0] - before[0]) + np.abs(after[1] - before[1]).max(axis=2)
            active = active[moved.max(axis=1) > _SETTLED]
            if not len(active):
                break
        log_density += self._revised(sites, means, covariances, lower, upper)[1].sum(axis=1)
        quadratic = np.vecdot(sites[1] @ self.loadings, means)
        log_density += (np.linalg.slogdet(covariances)[1] + quadratic) / 2
        return IntervalPosterior(means.T, covariances.transpose(1, 2, 0), log_density)

    def _moments(self, sites: Array) -> tuple[Array, Array]:
        precisions = np.tensordot(sites[0], outer(self.loadings), 1)
        covariances = np.linalg.inv(precisions + np.eye(self.loadings.shape[1]))
        return np.einsum("nij,nj->ni", covariances, sites[1] @ self.loadings), covariances

    def _revised(
        self, sites: Array, means: Array, covariances: Array, lower: Array, upper: Array
    ) -> tuple[Array, Array]:
        """New measurements for the ordinal cells, and what each adds to the log probability."""
        ordinal = list(self.scales)
        loadings, noise = self.loadings[ordinal], self.noise[ordinal]
        precision, shift = sites[..., ordinal]
        mean = means @ loadings.T
        variance = np.tensordot(covariances, outer(loadings), ([1, 2], [1, 2]))
        # What the rest of the row says, without the cell's own measurement.
        share = 1 - precision * variance
        centre, spread = (mean - variance * shift) / share, variance / share
        deviation = np.sqrt(spread + noise)
        low, high = (lower - centre) / deviation, (upper - centre) / deviation
        log_mass, at_low, at_high = interval(low, high)
        pull = at_low - at_high
        # The share of its variance that the latent variable loses by lying in the interval.
        lost = np.clip(pull**2 + high * at_high - low * at_low, 0, 1)
        rest = noise + spread * (1 - lost)
        revised = np.array([lost, pull * deviation + centre * lost]) / rest
        own = np.log(share) + shift * (centre + mean) - precision * centre * mean
        return revised, log_mass - own / 2
