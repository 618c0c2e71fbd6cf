"""A numeric column's histogram, in a form that multiplies a Gaussian prediction exactly.

A prediction N(z; m, s²) is multiplied by weights π(z) that are a sum of narrow Gaussian bumps. A
bump with no width is one exact value, such as a rating or a common zero. The product is again a
Gaussian mixture, and a sharp prediction passes through it unchanged. Where a column tails off, its
last bump is a half-line, so that predictions beyond the observed cells are not held back.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri

from .._kernels.linalg import LOG_2PI, normalise
from .._support.types import Array

# A value that holds this share of a column's cells is a bump of its own.
COMMON_SHARE = 0.05
# The other values are grouped by steps of their normal scores, out to the score of the tails.
_SCORE_STEP, _TAIL_SCORE = 0.5, 2.1
_FEWEST_TAIL_CELLS = 4
# A component's own counts of a column's values are smoothed by this many more cells.
_PRIOR_CELLS = 20


@dataclass(frozen=True)
class Bumps:
    """(B,) arrays, in ascending order."""

    values: Array  # the least cell of each, in the column's units
    centres: Array
    variances: Array
    counts: Array
    tails: Array  # (2,): where the first bump ends and the last begins, or NaN if not a half-line
    log_weights: Array  # (B, K), for each component
    # (B, K): what undoes the pull of a component's own density, which its cells already show.
    offsets: Array

    @classmethod
    def of(cls, values: Array, counts: Array, points: Array, is_levels: bool) -> "Bumps":
        """From distinct values, their counts, and where they lie on the model's scale."""
        starts = np.arange(len(values)) if is_levels else _starts_of_groups(counts)
        sizes = np.diff(starts, append=len(values))
        weights = np.add.reduceat(counts, starts)
        offsets = points - np.repeat(points[starts], sizes)
        shifts = np.add.reduceat(counts * offsets, starts) / weights
        squares = np.add.reduceat(counts * (offsets - shifts.repeat(sizes)) ** 2, starts)
        # At twice their cells' variance, neighbouring bumps overlap enough to add up smoothly.
        variances, tails = 2 * squares / weights, np.full(2, np.nan)
        for side, (end, inner, edge) in enumerate([(0, 1, 1), (-1, -2, -1)]):
            # A column tails off where its last cells are spread more widely than those before.
            if len(starts) > 2 and variances[end] > variances[inner] and sizes[end] > 2:
                tails[side] = points[starts[edge] - 1 : starts[edge] + 1].mean()
        centres = points[starts] + shifts
        table = np.array([values[starts], centres, variances, weights])
        # An abrupt end is only where the cells so far have stopped, so half a cell lies past it.
        if np.isnan(tails[0]) and variances[0]:
            tails[0], table = points[0], np.c_[[-np.inf, points[0], variances[0], 0.5], table]
        if np.isnan(tails[1]) and variances[-1]:
            past = np.nextafter(values[-1], np.inf)
            tails[1], table = points[-1], np.c_[table, [past, points[-1], variances[-1], 0.5]]
        return cls(table[0], table[1], table[2], table[3], tails, *np.zeros((2, table.shape[1], 1)))

    @property
    def is_exact(self) -> Array:
        return self.variances == 0

    def places(self, cells: Array) -> Array:
        return np.maximum(np.searchsorted(self.values, cells, side="right") - 1, 0)

    def times(
        self, means: Array, variances: Array, labels: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The (B, e) log masses, means and variances of products with (e,) Gaussians."""
        gaps = self.centres[:, None] - means
        spreads = variances + self.variances[:, None] if self.variances.any() else variances[None]
        # Normal tails would turn a slight shift into overwhelming odds for a rare, distant value.
        # These are Student's, with about as many degrees of freedom as the bump has cells.
        freedom = self.counts[:, None] + _PRIOR_CELLS
        log_masses = np.square(gaps)
        log_masses /= spreads
        log_masses /= freedom
        np.log1p(log_masses, out=log_masses)
        log_masses *= -(freedom + 1) / 2
        log_masses -= np.log(spreads) / 2
        pulls = variances / spreads
        if labels is not None and self.variances.any():
            gaps += self.offsets.take(labels, axis=1)
        gaps *= pulls
        gaps += means
        products = log_masses, gaps, pulls * self.variances[:, None]
        for end, sign, edge in zip((0, -1), (-1, 1), self.tails, strict=True):
            if edge == edge:
                for whole, part in zip(
                    products, _beyond(means, variances, edge, sign), strict=True
                ):
                    whole[end] = part
        return products

    def under(self, means: Array, variances: Array, counts: Array) -> "Bumps":
        """With weights by Bayes' rule: a component's share of a bump, over its mass there.

        The components have (K,) `means` and `variances`, and (B, K) `counts` of observed cells.
        """
        totals = counts.sum(axis=0)
        # Holes may have moved a component's mean, but its counts are of the observed cells.
        centres = (self.centres @ counts + _PRIOR_CELLS * means) / (totals + _PRIOR_CELLS)
        log_masses = self.times(centres, variances)[0]
        # Few cells are smoothed by each bump's cells, shared among components by their masses.
        expected = normalise((log_masses + np.log(totals + 1e-9)).T, self.counts)[0].T
        shares = counts + _PRIOR_CELLS * expected / expected.sum(axis=0)
        offsets = self.variances[:, None] * (self.centres[:, None] - centres) / variances
        return replace(self, log_weights=np.log(shares) - log_masses, offsets=offsets)


def _starts_of_groups(counts: Array) -> Array:
    is_common = counts >= max(COMMON_SHARE * counts.sum(), _FEWEST_TAIL_CELLS)
    # The rest are scored among themselves, so that a mostly zero amount keeps its shape.
    rest = np.where(is_common, 0, counts)
    total = max(rest.sum(), 1)
    reach = min(_TAIL_SCORE, -ndtri(min(_FEWEST_TAIL_CELLS / total, 0.5)))
    scores = np.clip(ndtri(np.clip((np.cumsum(rest) - rest / 2) / total, 0, 1)), -reach, reach)
    steps = np.trunc(scores / _SCORE_STEP) + np.sign(scores) / 2
    return np.flatnonzero(
        np.append(True, (steps[1:] != steps[:-1]) | is_common[1:] | is_common[:-1])
    )


def _beyond(means: Array, variances: Array, edge: float, sign: int) -> tuple[Array, Array, Array]:
    """The log mass, mean and variance of the part of each Gaussian that lies past an edge."""
    deviations = np.sqrt(variances)
    # Past this the mass is nil, and the moments would be lost to round-off.
    scores = np.maximum(sign * (means - edge) / deviations, -30)
    log_masses = log_ndtr(scores)
    hazards = np.exp(-(scores**2 + LOG_2PI) / 2 - log_masses)
    centres = edge + sign * deviations * (scores + hazards)
    return log_masses, centres, variances * (1 - hazards * (hazards + scores))
