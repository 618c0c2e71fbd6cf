"""The margin of a numeric column: its possible values, and how a prediction falls on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import ndtr

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.linalg import normalise
from .._kernels.marginals import Marginals
from .._kernels.truncated import quantiles_between
from .._support.types import Array
from .bends import Bend
from .bumps import Bumps
from .predictions import Predictions

# A column with no more values than this, which repeat, takes no others.
MOST_LEVELS = 32


@dataclass(frozen=True)
class NumberMargin:
    """Without `bumps`, predictions stay Gaussian, and are only rounded and kept within bounds."""

    lower: float = -np.inf
    upper: float = np.inf
    decimals: int | None = None
    bend: Bend | None = None
    bumps: Bumps | None = None
    # The range that mean fills keep to, where nothing but a typo could carry them farther.
    reach: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of_chance(cls, chance: float, count: float) -> "NumberMargin":
        """The margin of a 0/1 column."""
        values = np.array([0.0, 1.0])
        return cls(
            0, 1, 0, None, Bumps.of(values, count * np.array([1 - chance, chance]), values, True)
        )

    @property
    def has_weights(self) -> bool:
        return self.bumps is not None

    @property
    def fill_range(self) -> tuple[float, float]:
        least, most = (min(max(end, self.lower), self.upper) for end in self.reach)
        return least, most

    @property
    def is_lumpy(self) -> bool:
        """Whether one value holds most cells, so that components part rows by it."""
        return self.bumps is not None and 2 * self.bumps.counts.max() >= self.bumps.counts.sum()

    @property
    def is_chance(self) -> bool:
        """Whether it is a 0/1 column's, whose fill is a probability."""
        return self.decimals == 0 and (self.lower, self.upper) == (0, 1)

    @property
    def n_outcomes(self) -> int:
        return len(cast(Bumps, self.bumps).values)

    @property
    def is_binary(self) -> bool:
        return self.bumps is not None and self.is_discrete and len(self.bumps.values) == 2

    @cached_property
    def is_discrete(self) -> bool:
        return self.bumps is not None and not self.bumps.variances.any()

    @property
    def is_linear(self) -> bool:
        """Whether the model's own mean will do for a fill, which saves going through the bumps."""
        return self.bend is None and not self.is_discrete

    def points(self, x: Array) -> Array:
        return x if self.bend is None else self.bend.apply(x)

    def _values(self, z: Array, variances: Array | float = 0.0) -> Array:
        return z if self.bend is None else self.bend.undo(z, variances)

    def possible(self, x: Array) -> Array:
        """The nearest values that the column can take."""
        if self.bumps is not None and self.is_discrete:
            levels = self.bumps.values
            x = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, x)]
        elif self.decimals is not None:
            x = np.round(x, self.decimals) + 0.0
        return np.clip(x, self.lower, self.upper)

    def _log_odds(self, found: Predictions) -> tuple[Array, Array, Array]:
        """(B, e) log weights, means and variances of each prediction times the bumps."""
        if self.bumps is None:
            return np.zeros_like(found.means), found.means, found.covariances[0]
        log_odds, means, variances = self.bumps.times(
            found.means[0], found.covariances[0, 0], found.labels
        )
        log_odds += self.bumps.log_weights.take(found.labels, axis=1)
        return log_odds, means, variances

    def _products(self, found: Predictions) -> tuple[Array, Array, Array]:
        log_odds, means, variances = self._log_odds(found)
        return (
            np.ones_like(log_odds) if self.bumps is None else normalise(log_odds)[0],
            means,
            variances,
        )

    def chances(self, found: Predictions) -> Array:
        """(B, rows): each bump's probability."""
        return found.by_row(self._products(found)[0])

    def fills(self, found: Predictions) -> Array:
        if self.bumps is not None and self.is_linear:
            return replace(self, bumps=None).fills(found)
        weights, means, variances = self._products(found)
        if self.bumps is not None and self.is_discrete:
            expected = self.bumps.values.clip(self.lower, self.upper) @ weights
        else:
            expected = np.einsum("be,be->e", weights, self._values(means, variances))
        return found.by_row(expected).clip(*self.fill_range)

    def marginals(self, found: Predictions) -> Marginals:
        """Each row's distribution of z: a Gaussian for each bump, or else for each prediction."""
        if self.bumps is None:
            return Marginals.of_ragged(
                found.rows, found.weights, found.means[0], found.covariances[0, 0]
            )
        weights, means, variances = self._products(found)
        offsets = (means - self.bumps.centres[:, None]) * (self.bumps.variances > 0)[:, None]
        moments = np.array([weights, weights * offsets, weights * (offsets**2 + variances)])
        totals, first, second = found.by_row(moments)
        first, second = first / totals, second / totals
        return Marginals.of_variances(
            totals, self.bumps.centres[:, None] + first, second - first**2
        )

    def deviations(self, found: Predictions) -> Array:
        cells = self.marginals(found)
        # Three Gauss-Hermite points give each Gaussian's variance, through a bend as well.
        nodes, weights = np.polynomial.hermite_e.hermegauss(3)
        x = self._values(cells.means + nodes[:, None, None] * cells.deviations)
        shares = cells.weights * (weights / weights.sum())[:, None, None]
        return np.sqrt((shares * (x - (shares * x).sum(axis=(0, 1))) ** 2).sum(axis=(0, 1)))

    def tails(self, found: Predictions, cells: Array) -> Array:
        """(2, rows): the chances of a value at most each cell's, and of one at least as great."""
        if self.is_chance:
            ones = self.fills(found)
            below = np.where(cells > 0, 1, 1 - ones)
            above = np.where(cells < 1, 1, ones)
            return np.array([below, above]) * np.isin(cells, [0, 1])
        marginals, points = self.marginals(found), self.points(cells)
        with np.errstate(over="ignore"):
            scores = (points - marginals.means) / marginals.deviations
        # An exact value lies in both of its own tails.
        is_own = (points == marginals.means) & (
            False if self.bumps is None else self.bumps.is_exact[:, None]
        )
        return (np.maximum(ndtr([scores, -scores]), is_own) * marginals.weights).sum(axis=1)

    def medians(self, found: Predictions) -> Array:
        return self.possible(self._quantiles(found, (0.5,))[0])

    def intervals(self, found: Predictions, levels: tuple[float, ...]) -> Array:
        """(2, rows). Ends are rounded as the cells are, so that no rounded cell falls outside."""
        ends = self._quantiles(found, levels)
        return ends if self.bumps is None else self.possible(ends)

    def _quantiles(self, found: Predictions, levels: tuple[float, ...]) -> Array:
        """(levels, rows), not yet made `possible`."""
        if self.bumps is not None and self.is_discrete:
            below = np.cumsum(self.chances(found), axis=0)[:-1]
            return self.bumps.values[[(below < level).sum(axis=0) for level in levels],]
        cells = self.marginals(found)
        z = np.array([cells.quantiles(level) for level in levels])
        x = self._values(z)
        if self.bumps is not None:
            for k in np.flatnonzero(self.bumps.is_exact):
                x[z == self.bumps.centres[k]] = self.bumps.values[k]
        return np.clip(x, self.lower, self.upper)

    def draws(self, found: Predictions, rng: np.random.Generator) -> Array:
        """One for each prediction."""
        weights, means, variances = np.broadcast_arrays(*self._products(found))
        chosen = draw_places(weights, rng), np.arange(len(found.rows))
        means, deviations = means[chosen], np.sqrt(variances[chosen])
        bounds = np.array([[self.lower], [self.upper]])
        with np.errstate(all="ignore"):
            ends = np.where(np.isinf(bounds), bounds, self.points(bounds))
            low, high = (ends - means) / deviations
        x = self._values(means + deviations * quantiles_between(low, high, rng.random(len(means))))
        if self.bumps is None:
            return self.possible(x)
        exact = self.bumps.values[chosen[0]].clip(self.lower, self.upper)
        return np.where(deviations > 0, self.possible(x), exact)

    def under(self, part: Components[Covariance], counts: Array) -> "NumberMargin":
        """For a model of this column, whose components have (B, K) `counts` of its bumps."""
        means, variances = part.means[:, 0], part.covariance.variances[:, 0]
        return replace(self, bumps=cast(Bumps, self.bumps).under(means, variances, counts))

    def log_odds(self, found: Predictions) -> Array:
        return self._log_odds(found)[0]

    def outcomes(self, cells: Array) -> Array:
        return cast(Bumps, self.bumps).places(cells)

    def reweighted(self, log_factors: Array) -> "NumberMargin":
        bumps = cast(Bumps, self.bumps)
        return replace(
            self, bumps=replace(bumps, log_weights=bumps.log_weights + log_factors[:, None])
        )

    def within(self, lower: float, upper: float) -> "NumberMargin":
        """Kept to the user's bounds too, which prevail where the two disagree."""
        lower, upper = (float(min(max(end, lower), upper)) for end in (self.lower, self.upper))
        if self.bumps is not None and self.is_discrete:
            allowed = self.bumps.values[(lower <= self.bumps.values) & (self.bumps.values <= upper)]
            if 0 < len(allowed) < len(self.bumps.values):
                lower, upper = allowed[[0, -1]].tolist()
        return replace(self, lower=lower, upper=upper)


def draw_places(weights: Array, rng: np.random.Generator) -> Array:
    """One row of (K, n) weights for each of their columns."""
    cumulative = np.cumsum(weights, axis=0)
    return np.count_nonzero(
        cumulative[:-1] <= rng.random(weights.shape[1]) * cumulative[-1], axis=0
    )
