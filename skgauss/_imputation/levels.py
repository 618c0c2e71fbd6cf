"""The margin of a categorical column: a point for each level, and discriminant analysis."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.linalg import normalise, outer
from .._support.types import Array
from .amounts import MOST_LEVELS, draw_places
from .predictions import Predictions, inverses

# A component keeps this share of each level's overall share, however few of its rows hold it.
_LEAST_LOCAL_SHARE = 0.01


@dataclass(frozen=True)
class LevelMargin:
    codes: Array  # (L,), ascending: the numbers that the levels are read as
    shares: Array  # (L,)
    places: Array  # (L, d): over the rows, these have mean 0 and covariance I
    # (L, K): what each component multiplies its density at a level's point by. With many levels
    # one column serves all components.
    log_weights: Array

    is_linear, is_lumpy = False, True

    @property
    def has_many_levels(self) -> bool:
        return len(self.codes) > MOST_LEVELS

    @property
    def n_outcomes(self) -> int:
        return len(self.codes)

    @property
    def has_weights(self) -> bool:
        """Whether any are worth fitting to the rows."""
        return not self.has_many_levels and self.places.size > 0

    def outcomes(self, cells: Array) -> Array:
        """Each cell's level, or −1 at a hole or an unknown level."""
        found = np.searchsorted(self.codes, cells).clip(max=len(self.codes) - 1)
        return np.where(self.codes[found] == cells, found, -1)

    def points(self, cells: Array) -> Array:
        """(d, n), NaN at holes and unknown levels."""
        nowhere = np.full((self.places.shape[1], 1), np.nan)
        return np.hstack([self.places.T, nowhere]).take(self.outcomes(cells), axis=1)

    def under(self, part: Components[Covariance], counts: Array) -> "LevelMargin":
        """With weights by Bayes' rule: a component's share of a level, over its density there."""
        # A mean of whitened points is a linear function of the levels' shares, and gives them back.
        local = np.maximum(1 + self.places @ part.means.T, 0) + _LEAST_LOCAL_SHARE
        log_kernels = self._log_kernels(part.means.T, part.covariance.matrices.T)
        return replace(self, log_weights=np.log(local * self.shares[:, None]) - log_kernels)

    def _log_kernels(self, means: Array, covariances: Array) -> Array:
        """(L, e): log N(point; m, V), but for what is the same at all levels."""
        precisions, size = inverses(covariances), len(means)
        squares = outer(self.places).reshape(len(self.places), size**2) / -2
        pulls = np.einsum("ijn,jn->in", precisions, means)
        return np.hstack([squares, self.places]) @ np.vstack(
            [precisions.reshape(size**2, means.shape[1]), pulls]
        )

    def log_odds(self, found: Predictions) -> Array:
        log_odds = self._log_kernels(found.means, found.covariances)
        log_odds += self.log_weights.take(found.labels, axis=1, mode="clip")
        return log_odds

    def chances(self, found: Predictions) -> Array:
        """(L, rows)"""
        if not self.has_many_levels:
            return found.by_row(normalise(self.log_odds(found))[0])
        # Every level for every prediction would cost too much, so each row's are merged first.
        means = found.by_row(found.means)
        squares = found.by_row(found.covariances + found.means * found.means[:, None])
        log_kernels = self._log_kernels(means, squares - means * means[:, None])
        return normalise(log_kernels + self.log_weights)[0]

    def fills(self, found: Predictions) -> Array:
        return self.codes[self.chances(found).argmax(axis=0)]

    medians = fills

    def draws(self, found: Predictions, rng: np.random.Generator) -> Array:
        return self.codes[draw_places(normalise(self.log_odds(found))[0], rng)]

    def reweighted(self, log_factors: Array) -> "LevelMargin":
        return replace(self, log_weights=self.log_weights + log_factors[:, None])
