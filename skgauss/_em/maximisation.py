"""The M-step for dense covariances, and the climb that repeats it."""

import numpy as np

from .._kernels.components import Components, dense_components
from .._kernels.dense import Dense
from .._kernels.linalg import diagonals, symmetrised
from .._support.types import Array
from .._tables.rows import Rows
from .expectation import Moments, expect, expect_by_tier
from .loop import Control, Run, iterate
from .priors import VARIANCE_FLOOR, Prior
from .sparse import column_movement, sparse_tiers, with_regression
from .widths import widened_to


class DenseStep:
    """The EM step for dense covariances, as a function of one vector of parameters."""

    def __init__(
        self, rows: Rows, start: Components[Dense], prior: Prior, narrowest: Array | None = None
    ) -> None:
        self._rows, self._prior, self._narrowest = rows, prior, narrowest
        self._shape = start.means.shape
        # The floor is a prior of its own, so that a step still climbs where the floor binds.
        # It grows as round-off does, which it must outweigh where many columns are related.
        floor = VARIANCE_FLOOR * np.sqrt(rows.n_columns)
        self._floors = (floor * rows.weight * start.weights)[:, None]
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
            log_likelihood, (moments, *tiered) = expect_by_tier(
                self._rows, current, [slice(None)], self._tiers
            )
        else:
            log_likelihood = self._fixed.log_likelihood(current)
            moments = self._fixed
            tiered = []
        means = moments.means
        matrices = self._maximise(moments, current.covariance)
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
        updated = self.unpack(update)
        coverage = self._rows.counts / self._rows.weight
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
