"""Weighted Gaussian components as plain arrays, and their posterior given a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from .._support.types import Array
from .blocks import Block
from .covariance import Conditioned, Covariance
from .dense import Dense
from .layout import BLOCK_NUMBERS
from .linalg import log_sum, normalise, outer, symmetrised

Kind = TypeVar("Kind", bound=Covariance, covariant=True)
Given = TypeVar("Given", bound=Covariance)


@dataclass(frozen=True)
class Posterior:
    """A mixture conditioned on each row of a block."""

    block: Block
    means: Array  # (K, p), before conditioning
    conditioned: Conditioned
    responsibilities: Array  # (K, n)
    log_density: Array  # (n,)

    def mean(self) -> Array:
        """(p, n)"""
        deviations = self.conditioned.deviations()
        if len(deviations) == 1:
            return deviations[0] + self.means.T
        shift = np.einsum("kpn,kn->pn", deviations, self.responsibilities)
        # Measured from one component, a column that is the same in all stays exact.
        origin = self.means[:1]
        return shift + (self.means - origin).T @ self.responsibilities + origin.T

    def variance(self) -> Array:
        """(p, n), 0 at observed cells."""
        spread = self.conditioned.deviations() + (self.means - self.means[0])[:, :, None]
        spread -= np.einsum("kpn,kn->pn", spread, self.responsibilities)
        np.square(spread, out=spread)
        spread += self.conditioned.variances()
        return np.einsum("kpn,kn->pn", spread, self.responsibilities) * ~self.block.observed


@dataclass(frozen=True)
class Components(Generic[Kind]):
    """The numbers inside a `Gaussian` (K = 1) or a `Mixture`. Nothing here validates."""

    log_weights: Array  # (K,), normalised
    means: Array  # (K, p)
    covariance: Kind

    def __len__(self) -> int:
        return len(self.means)

    @property
    def n_columns(self) -> int:
        return self.means.shape[1]

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_weights)

    def posterior(self, block: Block) -> Posterior:
        conditioned = self.covariance.condition(self.means, block)
        log_densities = conditioned.log_densities
        if len(self) == 1:
            shares = np.ones_like(log_densities)
            log_density = log_densities[0]
        else:
            shares, log_density = normalise(log_densities + self.log_weights[:, None])
        return Posterior(block, self.means, conditioned, shares, log_density)

    def map_blocks(self, function: Callable[[Block], Array], X: Array, *shape: int) -> Array:
        """Gather `function`'s (*shape, n) results for the blocks of X into (n, *shape)."""
        result = np.empty((len(X), *shape))
        step = max(4 * BLOCK_NUMBERS // self.n_columns, 256)
        for start in range(0, len(X), step):
            part = result[start : start + step]
            for block in self.covariance.layout.split(X[start : start + step]):
                values = function(block)
                part[block.rows] = values.transpose(-1, *range(values.ndim - 1))
        return result

    def map_posteriors(
        self, function: Callable[[Posterior], Array], X: Array, *shape: int
    ) -> Array:
        """`map_blocks` for a function of the posterior that does not need the log density."""
        if len(self) > 1 and len(self.linked_columns) < self.n_columns:
            # A surprise in an unlinked column, such as a constant, is the same in every component,
            # but it can be so large that its round-off would swamp their differences.
            linked = X[:, self.linked_columns]
            X = 0 * X + self.means[0]
            X[:, self.linked_columns] = linked
        return self.map_blocks(lambda block: function(self.posterior(block)), X, *shape)

    def log_density(self, X: Array) -> Array:
        """The log density of each row's observed cells."""
        if len(self) == 1 and X.size <= BLOCK_NUMBERS and not np.isnan(np.vdot(X, X)):
            # A filter asks about one point at a time, and sorting rows would take most of that.
            return self.covariance.condition(self.means, Block.complete(X)).log_densities[0]

        def of_block(block: Block) -> Array:
            log_density = self.posterior(block).log_density
            # The weights sum to 1 only up to round-off, and an empty row's 0 should be exact.
            return log_density * block.observed.any(axis=0) if len(self) > 1 else log_density

        return self.map_blocks(of_block, X)

    def sample(self, n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws, and the component of each."""
        if len(self) == 1:
            labels, means = np.zeros(n_samples, dtype=np.intp), self.means
        else:
            counts = rng.multinomial(n_samples, self.weights / self.weights.sum())
            labels = np.repeat(np.arange(len(self)), counts)
            means = np.repeat(self.means, counts, axis=0)
        draws = self.covariance.noise(labels, rng)
        draws += means
        if len(self) == 1:
            return draws, labels
        # Drawn component by component, which is quickest, and then shuffled.
        order = rng.permutation(n_samples)
        return draws.take(order, axis=0), labels.take(order)

    def take_columns(self, columns: Array) -> "Components[Covariance]":
        return Components(self.log_weights, self.means[:, columns], self.covariance.take(columns))

    def take_components(self, index: Array) -> "Components[Dense]":
        log_weights = self.log_weights[index]
        matrices = self.covariance.matrices[index]
        return Components(log_weights - log_sum(log_weights), self.means[index], Dense(matrices))

    def in_units(self, centre: Array | float, scales: Array) -> "Components[Kind]":
        """The distribution of centre + scales × x."""
        means = centre + self.means * scales
        return Components(self.log_weights, means, self.covariance.scaled(scales))

    def standardised(self, centre: Array, scales: Array) -> "Components[Kind]":
        """The distribution of (x − centre) / scales, which `in_units` undoes."""
        means = (self.means - centre) / scales
        return Components(self.log_weights, means, self.covariance.scaled(1 / scales))

    def widened(self, columns: Array, means: Array, variances: Array) -> "Components[Covariance]":
        """These at `columns`, beside independent columns with the given means and variances."""
        if len(columns) == len(means):
            return self
        wide_means = np.tile(means, (len(self), 1))
        wide_means[:, columns] = self.means
        return Components(self.log_weights, wide_means, self.covariance.widened(columns, variances))

    @cached_property
    def linked_columns(self) -> Array:
        """The columns that say something about another column or about the component."""
        variances = self.covariance.variances
        alike = (self.means == self.means[0]).all(axis=0) & (variances == variances[0]).all(axis=0)
        return np.flatnonzero(~(alike & self.covariance.uncorrelated()))

    @cached_property
    def mean(self) -> Array:
        # Measured from one component, a column that is the same in all stays exact.
        origin = self.means[self.log_weights.argmax()]
        return origin + self.weights @ (self.means - origin)

    def overall_variances(self) -> Array:
        return self.weights @ (self.covariance.variances + (self.means - self.mean) ** 2)

    def overall_covariance(self) -> Array:
        offsets = self.means - self.mean
        within = np.tensordot(self.weights, self.covariance.matrices, 1)
        return symmetrised(within + (offsets.T * self.weights) @ offsets)


def dense_components(weights: Array, means: Array, matrices: Array) -> Components[Dense]:
    """Components from weights that need not sum to 1."""
    with np.errstate(divide="ignore"):
        return Components(np.log(weights / weights.sum()), means, Dense(matrices))


def as_dense(components: Components[Covariance]) -> Components[Dense]:
    """The same components, with any factors that dense ones have found already."""
    covariance = components.covariance
    dense = covariance if isinstance(covariance, Dense) else Dense(covariance.matrices)
    return Components(components.log_weights, components.means, dense)


def single(mean: Array, covariance: Given) -> Components[Given]:
    return Components(np.zeros(1), mean[None], covariance)


def choose(cumulative_weights: Array, uniforms: Array) -> Array:
    """The components that uniform numbers on [0, 1) select."""
    return np.searchsorted(cumulative_weights / cumulative_weights[-1], uniforms, side="right")


def merge_groups(components: Components[Covariance], groups: Array) -> Components[Dense]:
    """One component for each group, with the group's weight, mean and covariance.

    Groups are numbered from 0, and none is empty.
    """
    order = np.argsort(groups, kind="stable")
    groups = groups[order]
    log_weights = components.log_weights[order]
    means = components.means[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    # Shares are found in log space, so a group is merged correctly however light it is.
    finite = np.maximum(log_weights, np.finfo(np.float64).min)
    peaks = np.maximum.reduceat(log_weights, starts)
    shares = np.exp(finite - np.maximum.reduceat(finite, starts)[groups])
    totals = np.add.reduceat(shares, starts)
    shares /= totals[groups]
    offsets = means - means[starts][groups]
    shifts = np.add.reduceat(shares[:, None] * offsets, starts)
    spreads = components.covariance.matrices[order] + outer(offsets - shifts[groups])
    spreads *= shares[:, None, None]
    matrices = np.add.reduceat(spreads, starts)
    return Components(peaks + np.log(totals), means[starts] + shifts, Dense(matrices))
