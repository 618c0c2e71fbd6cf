"""Joint draws of each row's missing cells, within bounds and with 0/1 columns kept so."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.components import Components, Posterior
from .._kernels.covariance import Covariance
from .._kernels.marginals import Marginals
from .._kernels.truncated import log_masses_between, quantiles_between
from .._support.types import Array
from .amounts import draw_places

# Whole rows are redrawn until they fall within the bounds, which samples the truncated law
# exactly. That stops when it has cost this many draws a row, or after this many rounds.
_REDRAWS_PER_ROW = 8
_MOST_ROUNDS = 50


@dataclass(frozen=True)
class BoundedDraws:
    model: Components[Covariance]
    lower: Array  # (p,)
    upper: Array
    is_binary: Array
    rng: np.random.Generator

    def complete(self, X: Array) -> Array:
        """A copy of X with its holes drawn."""
        is_pinned = (self.lower == self.upper) & np.isnan(X)
        X = np.where(is_pinned, self.lower, X)
        # The 0/1 cells come first, so that the others are drawn given their values.
        self._draw_in_turn(X, self.is_binary)
        pending = np.flatnonzero(np.isnan(X).any(axis=1))
        budget = _REDRAWS_PER_ROW * len(pending) + _MOST_ROUNDS
        for _ in range(_MOST_ROUNDS):
            budget -= len(pending)
            if not len(pending) or budget < 0:
                break
            rows = X[pending]
            missing = np.isnan(rows)
            drawn = self.model.map_posteriors(self._joint_draw, rows, X.shape[1])
            is_outside = missing & ((drawn < self.lower) | (drawn > self.upper))
            is_rejected = np.count_nonzero(is_outside, axis=1) > 0
            X[pending] = np.where(missing & ~is_rejected[:, None], drawn, rows)
            pending = pending[is_rejected]
        self._draw_in_turn(X, np.ones_like(self.is_binary))
        return X

    def _joint_draw(self, posterior: Posterior) -> Array:
        """Matheron's rule: a prior draw, plus the conditional mean of its misfit."""
        block, covariance = posterior.block, self.model.covariance
        labels = draw_places(posterior.responsibilities, self.rng)
        noise = covariance.noise(labels, self.rng).T
        shifted = replace(block, values=block.values - noise * block.observed)
        deviations = covariance.condition(posterior.means, shifted).deviations()
        return (deviations[labels, :, np.arange(len(labels))] + posterior.means[labels]).T + noise

    def _draw_in_turn(self, X: Array, is_wanted: Array) -> None:
        """Fill the wanted columns' holes in place: one cell a row at a time, given the last."""
        pending = np.flatnonzero((np.isnan(X) & is_wanted).any(axis=1))
        while len(pending):
            rows = X[pending]
            holes = np.isnan(rows) & is_wanted
            X[pending, holes.argmax(axis=1)] = self.model.map_posteriors(
                lambda posterior: self._first_cell_draw(posterior, is_wanted), rows
            )
            pending = pending[holes.sum(axis=1) > 1]

    def _first_cell_draw(self, posterior: Posterior, is_wanted: Array) -> Array:
        rows = np.arange(len(posterior.log_density))
        firsts = (~posterior.block.observed & is_wanted[:, None]).argmax(axis=0)
        columns = np.broadcast_to(firsts, rows.shape)
        cell = Marginals.at(posterior, columns, rows)
        lower, upper = self.lower[columns], self.upper[columns]
        uniforms = self.rng.uniform(np.finfo(np.float64).tiny, 1, len(rows))
        chances = np.clip(np.einsum("kn,kn->n", cell.weights, cell.means), lower, upper)
        draws = (uniforms < chances).astype(np.float64)
        if not self.is_binary[columns].all():
            bounded = self._truncated_draw(cell, lower, upper, uniforms)
            draws = np.where(self.is_binary[columns], draws, bounded)
        return np.clip(draws, lower, upper)

    def _truncated_draw(
        self, cell: Marginals, lower: Array, upper: Array, uniforms: Array
    ) -> Array:
        low, high = (lower - cell.means) / cell.deviations, (upper - cell.means) / cell.deviations
        with np.errstate(divide="ignore"):
            log_weights = np.nan_to_num(np.log(cell.weights) + log_masses_between(low, high))
        labels = draw_places(np.exp(log_weights - log_weights.max(axis=0)), self.rng)
        chosen = labels, np.arange(len(labels))
        standard = quantiles_between(low[chosen], high[chosen], uniforms)
        return cell.means[chosen] + cell.deviations[chosen] * standard
