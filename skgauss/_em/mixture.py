"""EM for Gaussians and mixtures with dense covariances."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._algebra.blocks import Block
from .._algebra.components import Components, dense_components
from .._algebra.covariance import Covariance
from .._algebra.dense import Dense
from .._algebra.linalg import normalise, outer
from .._support.types import Array
from .loop import Control, Run, iterate
from .priors import Prior, floored
from .rows import Rows, Sums

# The share of the rows' weight that a component keeps when no row chooses it.
_LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Moments:
    """What the rows say about each component."""

    counts: Array  # (K,)
    means: Array  # (K, p)
    scatters: Array  # (K, p, p), about the means

    @classmethod
    def of(
        cls, current: Components[Dense], counts: Array, first: Array, second: Array
    ) -> "Moments":
        """From sums taken about the current means."""
        # A trace of the current covariance keeps an abandoned component well defined.
        trace = _LEAST_SHARE * counts.sum()
        counts = counts + trace
        shifts = first / counts[:, None]
        scatters = second - counts[:, None, None] * outer(shifts)
        return cls(counts, current.means + shifts, scatters + trace * current.covariance.matrices)

    def log_likelihood(self, gaussian: Components[Covariance]) -> float:
        """That of complete rows with these moments, under one Gaussian."""
        spread = np.vdot(gaussian.covariance.precisions, self.scatters)
        return float(self.counts[0] * gaussian.log_density(self.means)[0] - spread / 2)

    def __getitem__(self, index: slice) -> "Moments":
        return Moments(self.counts[index], self.means[index], self.scatters[index])


def _block_sums(current: Components[Dense], members: list[slice], block: Block) -> Sums:
    """The E-step: the log-likelihood, and each component's weight and first two moments.

    Each of `members` is a mixture of its own, so that several share one pass over the rows.
    """
    conditioned = current.covariance.condition(current.means, block)
    shares = conditioned.log_densities
    shares += current.log_weights[:, None]
    log_likelihood = sum(
        normalise(shares[part], block.weights)[1] @ block.weights for part in members
    )
    return np.asarray(log_likelihood), shares.sum(axis=1), *conditioned.moments(shares)


def expect(
    rows: Rows, current: Components[Dense], members: list[slice] | None = None
) -> tuple[float, Moments]:
    """The log-likelihood of all rows, and the components' expected moments."""
    statistic = partial(_block_sums, current, members or [slice(None)])
    log_likelihood, *sums = rows.sum(statistic, current.covariance.layout)
    return float(log_likelihood), Moments.of(current, *sums)


def fit_dense(
    rows: Rows, start: Components[Dense], prior: Prior, control: Control
) -> tuple[Components[Dense], Run]:
    """Maximise the likelihood of the observed cells, less the prior's penalty."""
    n_components, n_columns = start.means.shape

    def pack(weights: Array, means: Array, matrices: Array) -> Array:
        return np.concatenate([weights / weights.sum(), means.ravel(), matrices.ravel()])

    def unpack(parameters: Array) -> Components[Dense]:
        stop = n_components * (1 + n_columns)
        weights = parameters[:n_components]
        if weights.min() <= 0:
            raise np.linalg.LinAlgError("A weight is not positive")
        means = parameters[n_components:stop].reshape(n_components, n_columns)
        return dense_components(weights, means, parameters[stop:].reshape(*means.shape, n_columns))

    # One Gaussian's moments on complete rows do not depend on its parameters.
    fixed = expect(rows, start)[1] if n_components == 1 and rows.is_complete else None

    def step(parameters: Array) -> tuple[float, Array]:
        current = unpack(parameters)
        if fixed is None:
            log_likelihood, moments = expect(rows, current)
        else:
            log_likelihood, moments = fixed.log_likelihood(current), fixed
        matrices = prior.covariances(moments.counts, moments.scatters, current.covariance)
        objective = (log_likelihood - prior.penalty(current.covariance)) / rows.weight
        return objective, pack(moments.counts, moments.means, matrices)

    run = iterate(step, pack(start.weights, start.means, start.covariance.matrices), control)
    fitted = unpack(run.update)
    if run.update is run.parameters:
        # The last move was an extrapolation, which may have gone below the variance floor.
        fitted = replace(fitted, covariance=Dense(floored(fitted.covariance.matrices)))
    return fitted, run
