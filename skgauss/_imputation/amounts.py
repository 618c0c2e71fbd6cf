"""The margin of a numeric column: the values that it can take, and how a prediction falls on them.

A prediction N(z; m, s²) is multiplied by the column's own weights π(z), a sum of narrow Gaussian
bumps. A bump with no width is one exact value, such as a rating or a common zero. The product is
again a Gaussian mixture, and a sharp prediction passes through it unchanged.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.linalg import normalise
from .._support.types import Array
from .bends import Bend
from .marginals import Marginals
from .predictions import Predictions

# A column with no more values than this, which repeat, takes no others.
MOST_LEVELS = 32
# A value that holds this share of a column's cells is a point of its own.
COMMON_SHARE = 0.05
# The other values are grouped by steps of their normal scores, with this many cells at each end.
_SCORE_STEP, _FEWEST_END_CELLS = 0.5, 4
_BALANCING_STEPS = 12
# Normal tails would turn a slight shift into overwhelming odds for a rare, distant value.
_TAIL_FREEDOM = 20
# A component's own counts of a column's values are smoothed by this many more cells.
_PRIOR_CELLS = 20


@dataclass(frozen=True)
class Bumps:
    """(B,) arrays, in ascending order."""

    values: Array  # in the column's units; exact where the variance is 0
    centres: Array
    variances: Array
    log_weights: Array  # (B, K), for each component

    @classmethod
    def of(cls, values: Array, counts: Array, points: Array, is_levels: bool) -> "Bumps":
        """From distinct values, their counts, and where they lie on the model's scale."""
        total = counts.sum()
        if is_levels:
            starts = np.arange(len(values))
        else:
            edge = min(_FEWEST_END_CELLS / total, 0.5)
            scores = ndtri(np.clip((np.cumsum(counts) - counts / 2) / total, edge, 1 - edge))
            steps = np.trunc(scores / _SCORE_STEP) + np.sign(scores) / 2
            is_common = counts >= max(COMMON_SHARE * total, _FEWEST_END_CELLS)
            is_new = (steps[1:] != steps[:-1]) | is_common[1:] | is_common[:-1]
            starts = np.flatnonzero(np.append(True, is_new))
        sizes, weights = np.diff(starts, append=len(values)), np.add.reduceat(counts, starts)
        offsets = points - np.repeat(points[starts], sizes)
        shifts = np.add.reduceat(counts * offsets, starts) / weights
        # At twice their cells' variance, neighbouring bumps overlap enough to add up smoothly.
        variances = (
            2 * np.add.reduceat(counts * (offsets - shifts.repeat(sizes)) ** 2, starts) / weights
        )
        centres = points[starts] + shifts
        return cls(values[starts], centres, variances, np.log(weights / total)[:, None])

    def places(self, cells: Array) -> Array:
        return np.maximum(np.searchsorted(self.values, cells, side="right") - 1, 0)

    def under(self, means: Array, variances: Array, counts: Array) -> "Bumps":
        """With weights by Bayes' rule: a component's share of a bump, over its density there.

        The components have (K,) `means` and `variances`, and (B, K) `counts` of observed cells.
        """
        spreads = variances + self.variances[:, None]
        totals = counts.sum(axis=0)
        # Holes may have moved a component's mean, but its counts are of the observed cells.
        centres = (self.centres @ counts + _PRIOR_CELLS * means) / (totals + _PRIOR_CELLS)
        log_densities = _log_kernels(self.centres[:, None] - centres, spreads)
        # Few cells are smoothed by each bump's cells, shared among components by their densities.
        expected = normalise((log_densities + np.log(totals + 1e-9)).T)[0].T * np.exp(
            self.log_weights
        )
        expected = np.maximum(expected, 1e-300)
        shares = counts + _PRIOR_CELLS * expected / expected.sum(axis=0)
        return replace(self, log_weights=np.log(shares) - log_densities)


@dataclass(frozen=True)
class NumberMargin:
    """Without `bumps`, predictions stay Gaussian, and are only rounded and kept within bounds."""

    lower: float = -np.inf
    upper: float = np.inf
    decimals: int | None = None
    bend: Bend | None = None
    bumps: Bumps | None = None

    @classmethod
    def of_chance(cls, chance: float) -> "NumberMargin":
        """The margin of a 0/1 column."""
        values = np.array([0.0, 1.0])
        return cls(0, 1, 0, None, Bumps.of(values, np.array([1 - chance, chance]), values, True))

    @property
    def has_weights(self) -> bool:
        return self.bumps is not None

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

    def _kernels(self, bumps: Bumps, found: Predictions) -> tuple[Array, Array, Array]:
        """(B, e): log N(c; m, s² + v) but for a constant, c − m, and s² / (s² + v)."""
        variances, gaps = found.covariances[0], bumps.centres[:, None] - found.means
        spreads = variances if self.is_discrete else variances + bumps.variances[:, None]
        return _log_kernels(gaps, spreads), gaps, variances / spreads

    def _products(self, found: Predictions) -> tuple[Array, Array, Array]:
        """The (B, e) weights, means and variances of each prediction times the bumps."""
        if self.bumps is None:
            return np.ones_like(found.means), found.means, found.covariances[0]
        log_kernels, means, pulls = self._kernels(self.bumps, found)
        log_kernels += self.bumps.log_weights.take(found.labels, axis=1)
        means *= pulls
        means += found.means
        return normalise(log_kernels)[0], means, pulls * self.bumps.variances[:, None]

    def chances(self, found: Predictions) -> Array:
        """(B, rows): each bump's probability."""
        return found.by_row(self._products(found)[0])

    def fills(self, found: Predictions) -> Array:
        weights, means, variances = self._products(found)
        if self.bumps is not None and self.is_discrete:
            expected = self.bumps.values @ weights
        else:
            expected = np.einsum("be,be->e", weights, self._values(means, variances))
        return np.clip(found.by_row(expected), self.lower, self.upper)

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
            is_exact = self.bumps.variances == 0
            for value, centre in zip(
                self.bumps.values[is_exact], self.bumps.centres[is_exact], strict=True
            ):
                x[np.isclose(z, centre, rtol=1e-12, atol=1e-9 * np.ptp(self.bumps.centres))] = value
        return np.clip(x, self.lower, self.upper)

    def draws(self, found: Predictions, rng: np.random.Generator) -> Array:
        """One for each prediction."""
        weights, means, variances = np.broadcast_arrays(*self._products(found))
        chosen = draw_places(weights, rng), np.arange(len(found.rows))
        means, deviations = means[chosen], np.sqrt(variances[chosen])
        with np.errstate(all="ignore"):
            ends = ndtr((self.points(np.array([[self.lower], [self.upper]])) - means) / deviations)
            noise = ndtri(ends[0] + rng.random(len(means)) * (ends[1] - ends[0]))
        # Where the bounds hold no mass to speak of, the nearer bound is taken.
        x = self.possible(
            self._values(means + deviations * np.nan_to_num(noise, posinf=0, neginf=0))
        )
        return (
            x if self.bumps is None else np.where(deviations > 0, x, self.bumps.values[chosen[0]])
        )

    def under(self, part: Components[Covariance], cells: Array, shares: Array) -> "NumberMargin":
        """For a model of this column, whose components hold (K, n) `shares` of the `cells`."""
        if self.bumps is None:
            return self
        is_in = (
            self.bumps.places(cells) == np.arange(len(self.bumps.values))[:, None]
        ) & ~np.isnan(cells)
        counts = is_in @ shares.T
        return replace(
            self, bumps=self.bumps.under(part.means[:, 0], part.covariance.variances[:, 0], counts)
        )

    def balanced(self, found: Predictions, cells: Array) -> "NumberMargin":
        """With weights under which each bump is expected as often as it holds these `cells`."""
        if self.bumps is None:
            return self
        log_odds = self._kernels(self.bumps, found)[0] + self.bumps.log_weights[:, found.labels]
        log_weights = self.bumps.log_weights + balance(
            log_odds, self.bumps.places(cells), found.weights
        )
        return replace(self, bumps=replace(self.bumps, log_weights=log_weights))

    def within(self, lower: float, upper: float) -> "NumberMargin":
        """Kept to the user's bounds too, which prevail where the two disagree."""
        lower, upper = np.clip([self.lower, self.upper], lower, upper).tolist()
        bumps = self.bumps
        if bumps is not None:
            is_kept = (bumps.variances > 0) | ((lower <= bumps.values) & (bumps.values <= upper))
            bumps = (
                Bumps(*(each[is_kept] for each in vars(bumps).values())) if is_kept.any() else None
            )
        return replace(self, lower=lower, upper=upper, bumps=bumps)


def _log_kernels(gaps: Array, variances: Array) -> Array:
    """A log density, but for a constant, that is normal near its centre and has Student's tails."""
    terms = np.square(gaps)
    terms /= _TAIL_FREEDOM * variances
    np.log1p(terms, out=terms)
    terms *= -(_TAIL_FREEDOM + 1) / 2
    terms -= np.log(variances) / 2
    return terms


def balance(log_odds: Array, outcomes: Array, weights: Array) -> Array:
    """Sinkhorn's steps toward log π at which each of B outcomes is expected as often as it is seen.

    Half a row on each side keeps a weight where it was if the rows say little about it.
    """
    kernels = normalise(log_odds)[0]
    seen, factors = np.bincount(outcomes, weights, len(kernels)), np.ones(len(kernels))
    for _ in range(_BALANCING_STEPS):
        factors = (seen + 0.5) / (kernels @ (weights / (factors @ kernels)) + 0.5)
    return np.log(factors)[:, None]


def draw_places(weights: Array, rng: np.random.Generator) -> Array:
    """One row of (K, n) weights for each of their columns."""
    cumulative = np.cumsum(weights, axis=0)
    return np.count_nonzero(
        cumulative[:-1] <= rng.random(weights.shape[1]) * cumulative[-1], axis=0
    )
