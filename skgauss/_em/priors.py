"""Shrinkage of dense covariances, as priors that are worth some number of rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from .._kernels.dense import Dense
from .._kernels.linalg import diagonals, outer, symmetrised, whiten, with_eigenvalues_raised
from .._support.types import Array
from .._tables.rows import Rows

# The least that is added to a standardised variance, so that related columns still have a density.
VARIANCE_FLOOR = 1e-9
# The share of each column's residual variance that is added to the pooled covariance. It damps
# the partial correlations, which is where a component's regressions overfit.
_RESIDUAL_SHARE = 0.25
# Directions in which the pooled covariance is thinner than this are relations between columns,
# such as a total and its parts.
_RELATION_VARIANCE = 0.01
# One Gaussian's prior is worth this many rows for each slope of a column's regression.
_ROWS_PER_SLOPE = 1.5


class Prior(Protocol):
    def penalty(self, current: Dense) -> float:
        """What the prior takes off the log-likelihood."""

    def covariances(self, counts: Array, scatters: Array, current: Dense) -> Array:
        """The M-step: covariances from each component's weight and centred sum of squares."""


@dataclass(frozen=True)
class TargetPrior:
    """Gives each component `strength` extra rows whose covariance is its target."""

    strength: float
    targets: Array  # (K, p, p), or (p, p) for all

    def penalty(self, current: Dense) -> float:
        if not self.strength:
            return 0.0
        traces = (current.precisions * self.targets).sum()
        return self.strength * (current.log_determinants.sum() + traces) / 2

    def covariances(self, counts: Array, scatters: Array, current: Dense | None = None) -> Array:
        totals = (counts + self.strength)[:, None, None]
        return (scatters + self.strength * self.targets) / totals

    @classmethod
    def by_share(cls, share: float, counts: Array, scatters: Array) -> "TargetPrior":
        """Moves a component of average size `share` of the way to the pooled variances."""
        variances = diagonals(scatters).sum(axis=0) / counts.sum()
        return cls(counts.mean() * share / max(1 - share, VARIANCE_FLOOR), np.diag(variances))

    @classmethod
    def pooled(cls, counts: Array, scatters: Array, gaussian: Dense) -> "TargetPrior":
        """Moves each component toward the pooled correlations, at its own variances."""
        n_columns = scatters.shape[-1]
        pooled = scatters.sum(axis=0) / counts.sum()
        # Few rows relate any columns exactly. The one Gaussian knows which relations are real.
        noise = np.minimum(gaussian.residual_variances[0], pooled.diagonal())
        pooled = floored(pooled + np.diag(noise * n_columns / counts.sum()))
        whitener, _ = whiten(pooled)
        pooled += np.diag(_RESIDUAL_SHARE / np.square(whitener).sum(axis=0))
        # Round-off can take a scatter below 0 where a column is constant within its cluster.
        squares = np.maximum(diagonals(scatters), 0)
        # One row at the pooled variances keeps a component's own from vanishing.
        ratios = (squares / pooled.diagonal() + 1) / (counts[:, None] + 1)
        change = pooled * (outer(np.sqrt(ratios)) - 1)
        targets = floored(pooled + keeping_relations(change, pooled))
        return cls(likeliest_strength(counts, scatters, targets), targets)


@dataclass(frozen=True)
class ResidualPrior:
    """For one Gaussian: extra rows in which each column is only the noise that the others leave.

    It is an LKJ prior on the partial correlations. A noisy column is shrunk, as in ridge
    regression. A column that the others determine has no noise, so it is left alone.
    """

    strength: float  # in rows
    ridges: Array  # (p,), sums of squares that are added whatever the noise

    @classmethod
    def of(cls, rows: Rows, most_rows: float = np.inf) -> "ResidualPrior":
        # Any m columns are related exactly on m rows. Two prior rows outweigh that for every m.
        strength = max(min(_ROWS_PER_SLOPE * (rows.n_columns - 1), most_rows), 2)
        return cls(strength, strength * lone_cell_variances(rows))

    def penalty(self, current: Dense) -> float:
        precisions = current.precisions[0].diagonal()
        log_dependence = current.log_determinants[0] + np.log(precisions).sum()
        return float(self.strength * log_dependence + self.ridges @ precisions) / 2

    def covariances(self, counts: Array, scatters: Array, current: Dense) -> Array:
        added = self.strength * current.residual_variances[0] + self.ridges
        return (scatters + np.diag(added)) / (counts[0] + self.strength)


def likeliest_strength(counts: Array, scatters: Array, targets: Array) -> float:
    """The number of prior rows under which the scatters are likeliest (empirical Bayes).

    Each covariance is taken to be inverse Wishart with its target for a mean, and integrated out.
    Components that differ from their targets only by chance are then held to them, and those with
    shapes of their own are left free.
    """
    size = scatters.shape[-1]
    whiteners, _ = whiten(targets)
    ratios = np.maximum(np.linalg.eigvalsh(whiteners @ scatters @ whiteners.mT), 0)
    # The evidence is flat near its peak, so a grid from one row to all of them is fine enough.
    strengths = np.geomspace(1, 1 + counts.sum(), 24)[:, None, None]
    before, added = (strengths + size + 1) / 2, counts[:, None] / 2
    halves = before - np.arange(size) / 2
    evidence = gammaln(halves + added) - gammaln(halves) - added * np.log(strengths)
    evidence -= (before + added) * np.log1p(ratios / strengths)
    return float(strengths.flat[evidence.sum(axis=(1, 2)).argmax()])


def predictive_widening(n_rows: Array | float, n_coefficients: float) -> Array:
    """A new row's squared error over the fitted variance: that of a regression's Student t."""
    return (n_rows + n_coefficients) / np.maximum(n_rows - 3, 1)


def lone_cell_variances(rows: Rows) -> Array:
    """The least residual variance to believe, for a column that one cell dominates.

    EM can explain such a cell exactly by what it puts in that row's holes.
    """
    counts = np.maximum(rows.counts, 1)
    # Up to 2 log n is what the largest of n normal values carries by chance.
    carried = np.clip((rows.peaks**2 - 2 * np.log(counts)) / counts, 0, 1)
    return rows.missing_share * carried**2


def keeping_relations(changes: Array, covariance: Array) -> Array:
    """Changes to a covariance, less the parts that would break a relation between its columns."""
    free = np.linalg.solve(covariance + _RELATION_VARIANCE * np.eye(len(covariance)), covariance)
    return free @ changes @ free


def floored(matrices: Array) -> Array:
    """Symmetric matrices that round-off cannot make indefinite."""
    matrices = symmetrised(matrices)
    floors = VARIANCE_FLOOR * np.maximum(diagonals(matrices), 1)[..., None]
    floors = floors * np.eye(matrices.shape[-1])
    try:
        np.linalg.cholesky(matrices + floors / 2)
    except np.linalg.LinAlgError:
        # Conditioning on exactly related cells leaves errors that are larger than the floor.
        matrices = with_eigenvalues_raised(matrices, 0)
    return matrices + floors
