"""EM for Gaussians and mixtures with dense covariances."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from .._algebra.blocks import Block
from .._algebra.components import Components, dense_components
from .._algebra.covariance import Covariance
from .._algebra.dense import Dense
from .._algebra.linalg import diagonals, normalise, outer, symmetrised
from .._support.types import Array
from .loop import Control, Run, iterate
from .priors import VARIANCE_FLOOR, Prior
from .rows import Rows, Sums
from .sparse import column_movement, sparse_tiers, with_regression
from .widths import widened_to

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


def _block_sums(
    current: Components[Dense], members: list[slice], tiers: list[Array], block: Block
) -> Sums:
    """The E-step: the log-likelihood, and each component's weight and first two moments.

    Each of `members` is a mixture of its own, so that several share one pass over the rows. The
    moments follow again for each of `tiers`, over the rows that observe any of its columns.
    """
    conditioned = current.covariance.condition(current.means, block)
    shares = conditioned.log_densities
    shares += current.log_weights[:, None]
    log_likelihood = sum(
        normalise(shares[part], block.weights)[1] @ block.weights for part in members
    )
    sums: list[Sums] = [(shares.sum(axis=1), *conditioned.moments(shares))]
    for columns in tiers:
        is_inside = block.observed[columns].any(axis=0)
        if is_inside.all() or not is_inside.any():
            sums.append(tuple(part * is_inside[0] for part in sums[0]))
        else:
            sums.append((shares @ is_inside, *conditioned.moments(shares * is_inside)))
    return np.asarray(log_likelihood), *chain.from_iterable(sums)


def expect(
    rows: Rows, current: Components[Dense], members: list[slice] | None = None
) -> tuple[float, Moments]:
    """The log-likelihood of all rows, and the components' expected moments."""
    log_likelihood, (moments,) = _expect_by_tier(rows, current, members or [slice(None)], [])
    return log_likelihood, moments


def _expect_by_tier(
    rows: Rows, current: Components[Dense], members: list[slice], tiers: list[Array]
) -> tuple[float, list[Moments]]:
    statistic = partial(_block_sums, current, members, tiers)
    log_likelihood, *sums = rows.sum(statistic, current.covariance.layout)
    moments = [Moments.of(current, *sums[first : first + 3]) for first in range(0, len(sums), 3)]
    return float(log_likelihood), moments


class DenseStep:
    """The EM step for dense covariances, as a function of one vector of parameters."""

    def __init__(
        self, rows: Rows, start: Components[Dense], prior: Prior, narrowest: Array | None = None
    ) -> None:
        self._rows, self._prior, self._narrowest = rows, prior, narrowest
        self._shape = start.means.shape
        # The floor is a prior of its own, so that a step still climbs where the floor binds.
        self._floors = (VARIANCE_FLOOR * rows.weight * start.weights)[:, None]
        is_single = len(start) == 1
        # One Gaussian's moments on complete rows do not depend on its parameters.
        self._fixed = expect(rows, start)[1] if is_single and rows.is_complete else None
        # A component may have no row at all in a tier, so mixtures keep to the plain step.
        self._tiers = sparse_tiers(rows, start.covariance.layout) if is_single else []

    @staticmethod
    def pack(weights: Array, means: Array, matrices: Array) -> Array:
        return np.concatenate([weights / weights.sum(), means.ravel(), matrices.ravel()])

    def unpack(self, parameters: Array) -> Components[Dense]:
        n_components, n_columns = self._shape
        stop = n_components * (1 + n_columns)
        weights = parameters[:n_components]
        if weights.min() <= 0:
            raise np.linalg.LinAlgError("A weight is not positive")
        means = parameters[n_components:stop].reshape(self._shape)
        matrices = parameters[stop:].reshape(*self._shape, n_columns)
        return dense_components(weights, means, widened_to(matrices, self._narrowest))

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        current = self.unpack(parameters)
        if self._fixed is None:
            log_likelihood, (moments, *tiered) = _expect_by_tier(
                self._rows, current, [slice(None)], self._tiers
            )
        else:
            log_likelihood, moments, tiered = self._fixed.log_likelihood(current), self._fixed, []
        means, matrices = moments.means, self._maximise(moments, current.covariance)
        for columns, part in zip(self._tiers, tiered, strict=True):
            theirs = self._maximise(part, current.covariance)
            means, matrices = with_regression(means, matrices, columns, part.means, theirs)
        penalty = self._prior.penalty(current.covariance)
        penalty += (self._floors * diagonals(current.covariance.precisions)).sum() / 2
        objective = (log_likelihood - penalty) / self._rows.weight
        return objective, self.pack(moments.counts, means, matrices)

    def _maximise(self, moments: Moments, current: Dense) -> Array:
        scatters = moments.scatters.copy()
        np.einsum("kii->ki", scatters)[...] += self._floors
        return symmetrised(self._prior.covariances(moments.counts, scatters, current))

    def movement(self, parameters: Array, update: Array) -> float:
        updated, coverage = self.unpack(update), self._rows.counts / self._rows.weight
        matrices = updated.covariance.matrices
        return column_movement(self.unpack(parameters), updated.means, matrices, coverage)


def fit_dense(
    rows: Rows,
    start: Components[Dense],
    prior: Prior,
    control: Control,
    narrowest: Array | None = None,
) -> tuple[Components[Dense], Run]:
    """Maximise the likelihood of the observed cells, less the prior's penalty."""
    step = DenseStep(rows, start, prior, narrowest)
    packed = step.pack(start.weights, start.means, start.covariance.matrices)
    run = iterate(step, packed, control, movement=None if rows.is_complete else step.movement)
    return step.unpack(run.update), run
