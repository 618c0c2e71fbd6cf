"""EM for a committee of mixtures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from .._em.clusters import completed
from .._em.expectation import Moments
from .._em.priors import TargetPrior, floored, predictive_widening
from .._kernels.components import Components
from .._kernels.dense import Dense
from .._kernels.pairs import DensePairs
from .._support.types import Array
from .._tables.rows import Rows, Sums, add, add_all, standard_rows
from .committee import Committee
from .origins import Origins

# A component's covariance is shrunk toward its member's by this many rows for each coordinate.
# As parts of one mixture, members are weighted by their densities, which takes steadier ones.
_PRIOR_ROWS, _PRIOR_ROWS_IN_ONE_MIXTURE = 0.1, 1.2
# The share of a discrete coordinate's noise that every component keeps, so that none clings to it.
_DISCRETE_NOISE = 0.15
# A row is shared by the two components of each member that fit it best, and by any this close.
_CLOSE_NATS = 2.0
# Keeps exact relations from deciding which components are near a row.
_LEAST_BLUR = 1e-3
# New rows lie farther from a cluster than the few that it was fitted to: by this share for each
# coordinate, over its number of rows.
_WIDENING = 0.35


@dataclass(frozen=True)
class Trainer:
    """EM for all members at once, in which a row is shared by a few components of each."""

    gaussian: Components[Dense]
    unknown: Array  # what the Gaussian's fills lack, on average, of the covariance
    origins: Origins
    shrinkage: float | None

    def nearest(self, committee: Committee[Dense], filled: Array) -> Array:
        """A (K, n) mask of the few components of each member that best fit each completed row."""
        model = committee.components
        blur = self.unknown + _LEAST_BLUR * np.eye(model.n_columns)
        blurred = Dense(model.covariance.matrices + blur)
        is_near = np.empty((len(model), len(filled)), dtype=bool)
        for block in blurred.layout.split(filled):
            scores = blurred.condition(model.means, block).log_densities
            scores += model.log_weights[:, None]
            for member in committee.members:
                part = scores[member]
                best = part.max(axis=0)
                second = np.where(part < best, part, -np.inf).max(axis=0)
                is_near[member, block.rows] = part >= np.minimum(second, best - _CLOSE_NATS)
        return is_near

    def stepped(
        self, committee: Committee[Dense], X: Array, weights: Array, is_near: Array
    ) -> Committee[Dense]:
        sums = self._sums(committee, X, weights, is_near)
        return self.maximised(Moments.of(committee.components, *sums), committee.starts)

    def stepped_on_all(self, committee: Committee[Dense], rows: Rows) -> Committee[Dense]:
        """The same step on a whole table, chunk by chunk."""
        sums = rows.table.reduce(partial(self._chunk_sums, rows.standardise, committee), add)
        return self.maximised(Moments.of(committee.components, *sums), committee.starts)

    def _sums(self, committee: Committee[Dense], X: Array, weights: Array, is_near: Array) -> Sums:
        """The E-step, on the pairs that are `nearest`."""

        def of_piece(part: slice) -> Sums:
            pairs = cast(DensePairs, committee.pairs(X[part], is_near[:, part]))
            log_densities = np.full(is_near[:, part].shape, -np.inf)
            log_densities[pairs.labels, pairs.rows] = pairs.log_densities
            shares = committee.shares(log_densities)[pairs.labels, pairs.rows]
            return pairs.moments(shares * weights[part][pairs.rows])

        pieces = committee.pieces(X, round(is_near.sum() / len(X)))
        return add_all(map(of_piece, pieces))

    def _chunk_sums(
        self,
        standardise: Callable[[Array], Array],
        committee: Committee[Dense],
        X: Array,
        weights: Array,
    ) -> Sums:
        X, weights = standard_rows(standardise, X, weights)
        if not len(X):
            return ()
        filled, _ = completed(X, weights, self.gaussian)
        return self._sums(committee, X, weights, self.nearest(committee, filled))

    def maximised(self, moments: Moments, starts: tuple[int, ...]) -> Committee[Dense]:
        """The M-step. Each member's weights sum to 1."""
        counts, size = moments.counts, moments.means.shape[1]
        prior_rows = _PRIOR_ROWS_IN_ONE_MIXTURE if self.origins.is_one_mixture else _PRIOR_ROWS
        strength = 1 + size * prior_rows
        sizes = np.diff(starts, append=len(counts))
        totals = np.add.reduceat(counts, starts)
        noise = self.gaussian.covariance.residual_variances[0]
        pooled = np.add.reduceat(moments.scatters, starts) / totals[:, None, None]
        pooled *= predictive_widening(totals - sizes, size + sizes)[:, None, None]
        if self.shrinkage is None:
            # Few rows relate any columns exactly. The Gaussian knows which relations are real.
            pooled += np.diag(noise) * (size / totals[0])
            prior = TargetPrior(strength, pooled.repeat(sizes, axis=0))
            matrices = prior.covariances(counts, moments.scatters)
        else:
            spreads = moments.scatters / counts[:, None, None]
            targets = (pooled * np.eye(size)).repeat(sizes, axis=0)
            matrices = (1 - self.shrinkage) * spreads + self.shrinkage * targets
        matrices *= (1 + _WIDENING * size / (counts + strength))[:, None, None]
        matrices += np.diag(_DISCRETE_NOISE * noise * self.origins.is_discrete)
        log_weights = np.log(counts / totals.repeat(sizes))
        return Committee(Components(log_weights, moments.means, Dense(floored(matrices))), starts)
