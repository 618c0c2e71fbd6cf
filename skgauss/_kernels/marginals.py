"""Many one-dimensional mixtures at once, and their quantiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from .._support.types import Array
from .components import Posterior

# A component with less weight than this share of a tail cannot move its quantile.
_NEGLIGIBLE = 1e-12
# A quantile is found when its probability is off by this share of itself.
_QUANTILE_TOL = 1e-10
_MOST_QUANTILE_STEPS = 100
_TINY = 1e-300


@dataclass(frozen=True)
class Marginals:
    """The one-dimensional mixtures of some cells: (K, c) arrays."""

    weights: Array
    means: Array
    deviations: Array

    @classmethod
    def at(cls, posterior: Posterior, columns: Array, rows: Array) -> "Marginals":
        conditioned = posterior.conditioned
        means = conditioned.deviations()[:, columns, rows] + posterior.means[:, columns]
        variances = conditioned.variances()
        variances = variances[:, columns, rows if variances.shape[2] > 1 else 0]
        return cls.of_variances(posterior.responsibilities[:, rows], means, variances)

    @classmethod
    def of_variances(cls, weights: Array, means: Array, variances: Array) -> "Marginals":
        return cls(weights, means, np.sqrt(np.maximum(variances, _TINY)))

    @classmethod
    def of_ragged(cls, cells: Array, weights: Array, means: Array, variances: Array) -> "Marginals":
        """From a flat list of Gaussians, each with the number of its cell."""
        order = np.argsort(cells, kind="stable")
        _, starts, places = np.unique(cells[order], return_index=True, return_inverse=True)
        ranks = np.arange(len(order)) - starts[places]
        table = np.zeros((3, ranks.max() + 1, len(starts)))
        table[:, ranks, places] = weights[order], means[order], variances[order]
        return cls.of_variances(*table)

    def quantiles(self, level: float | Array) -> Array:
        """(c,), at one level or at one for each cell, strictly between 0 and 1."""
        # The lower tail is the one that floating point resolves.
        signs = np.where(level > 0.5, -1.0, 1.0)
        mirrored = Marginals(self.weights, signs * self.means, self.deviations)
        return signs * mirrored._lower_quantiles(np.minimum(level, 1 - level))

    def _lower_quantiles(self, level: Array) -> Array:
        """Newton's method on the probit scale, where one Gaussian is a line, inside a bracket."""
        target = ndtri(level)
        own = self.means + target * self.deviations
        if len(own) == 1:
            return own[0]
        matters = self.weights > _NEGLIGIBLE * level
        low = np.where(matters, own, np.inf).min(axis=0)
        high = np.where(matters, own, -np.inf).max(axis=0)
        # Newton's method cannot find a jump, and halving the bracket would take fifty steps.
        for k in np.flatnonzero((self.deviations <= np.sqrt(_TINY)).all(axis=1)):
            is_at_jump = np.abs(self._below(self.means[k]) - level) < self.weights[k] / 2
            low[is_at_jump] = high[is_at_jump] = self.means[k, is_at_jump]
        guess = np.clip(np.einsum("kc,kc->c", self.weights, own), low, high)
        cells = np.nonzero(matters)[1]
        terms = np.array([self.weights[matters], self.means[matters], 1 / self.deviations[matters]])
        last_step = high - low
        is_open = low < high
        for _ in range(_MOST_QUANTILE_STEPS):
            if not (used := is_open[cells]).all():
                cells, terms = cells[used], terms.compress(used, axis=1)
            if not len(cells):
                break
            weights, means, slopes = terms
            z = _scores(guess[cells] - means, slopes)
            mass = np.bincount(cells, weights * ndtr(z), len(guess))
            density = np.bincount(cells, weights * slopes * np.exp(-z * z / 2), len(guess))
            low, high = np.where(mass < level, guess, low), np.where(mass < level, high, guess)
            with np.errstate(all="ignore"):
                probit = ndtri(mass)
                step = (target - probit) * np.exp(-probit * probit / 2) / density
            is_sound = (low <= guess + step) & (guess + step <= high) & (np.abs(step) < last_step)
            moved = np.where(is_sound, guess + step, (low + high) / 2)
            is_open &= (np.abs(mass - level) > _QUANTILE_TOL * level) & (moved != guess)
            last_step = np.abs(moved - guess)
            guess = np.where(is_open, moved, guess)
        return guess

    def _below(self, points: Array) -> Array:
        """The probability below each cell's point, with half of any that lies on it."""
        return (self.weights * ndtr(_scores(points - self.means, 1 / self.deviations))).sum(axis=0)


def _scores(gaps: Array, slopes: Array) -> Array:
    """Standard scores, kept to where the normal density does not underflow."""
    with np.errstate(over="ignore"):
        return np.clip(gaps * slopes, -38, 38)
