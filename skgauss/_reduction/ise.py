"""Minimising the integrated squared error, which has a closed form, by L-BFGS."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from .._kernels.components import Components
from .._kernels.definite import kept_definite
from .._kernels.dense import Dense
from .._kernels.linalg import diagonals, log_sum, symmetrised
from .._kernels.products import Overlaps
from .._support.types import Array
from .._tables.threads import one_blas_thread
from .greedy import merge_exactly
from .merging import merged_groups

_OPTIONS = {"maxiter": 150, "ftol": 1e-10, "gtol": 1e-8}
# No parameter moves farther than this, in its component's own standard deviations or in log
# units. It keeps the line search away from covariances that cannot be factored.
_FARTHEST_MOVE = 4.0
# Caps the step that a component with almost no share of ∫ q² is allowed to take.
_LEAST_SHARE = 1e-4


def minimise_ise(original: Components[Dense], count: int) -> Components[Dense]:
    """Descend from the better of two mergings, so that the result is never worse than Runnalls'."""
    # Squared error is dominated by the peaks, so one merging counts dense regions for more.
    tilted = original.log_weights + original.log_density(original.means) / 2
    problems = [
        _Problem(original, merged_groups(original, merge_exactly(guide, count)))
        for guide in (original, replace(original, log_weights=tilted - log_sum(tilted)))
    ]
    problem = min(problems, key=_Problem.starting_loss)
    reach = _FARTHEST_MOVE / problem.units.ravel()
    # NumPy and SciPy each bring a BLAS, and their idle threads would fight over small products.
    with one_blas_thread():
        result = minimize(
            problem.loss,
            np.zeros(reach.size),
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([-reach, reach]),
            options=_OPTIONS,
        )
    return problem.mixture(result.x)[0]


class _Problem:
    """∫ q² − 2 ∫ p q over changes to each component, measured in its own starting frame."""

    def __init__(self, original: Components[Dense], start: Components[Dense]) -> None:
        self._original, self._start = original, start
        n_columns = start.n_columns
        self._lower = np.tri(n_columns, dtype=bool)
        log_heights = 2 * start.log_weights - start.covariance.log_determinants / 2
        self._log_scale = log_sum(log_heights) - n_columns * np.log(4 * np.pi) / 2
        # The curvature in a component's parameters is about its share of ∫ q².
        shares = np.maximum(np.exp(log_heights - log_sum(log_heights)), _LEAST_SHARE)
        self.units = np.outer(shares**-0.5, np.ones(1 + n_columns + self._lower.sum()))

    def starting_loss(self) -> float:
        """On a scale that compares across starts: −log of −loss, for a loss below 0."""
        loss = self.loss(np.zeros(self.units.size))[0]
        return -(np.log(-loss) + self._log_scale) if loss < 0 else np.inf

    def mixture(self, parameters: Array) -> tuple[Components[Dense], Array]:
        """The mixture, and the triangular factors that stretch the starting ones."""
        start, size = self._start, self._start.n_columns
        changes = parameters.reshape(self.units.shape) * self.units
        log_weights = start.log_weights + changes[:, 0]
        frames = start.covariance.factors
        means = start.means + np.einsum("kpq,kq->kp", frames, changes[:, 1 : 1 + size])
        stretches = np.zeros_like(frames)
        stretches[:, self._lower] = changes[:, 1 + size :]
        np.einsum("kii->ki", stretches)[...] = np.exp(diagonals(stretches))
        factors = frames @ stretches
        covariance = kept_definite(symmetrised(factors @ factors.mT))
        return Components(log_weights - log_sum(log_weights), means, covariance), stretches

    def loss(self, parameters: Array) -> tuple[float, Array]:
        reduced, stretches = self.mixture(parameters)
        original = self._original
        matrices = reduced.covariance.matrices
        n_reduced, size = reduced.means.shape
        # Each reduced component meets every component of q − p.
        pairs = Overlaps.of_all_pairs(
            reduced.means,
            matrices,
            np.concatenate([reduced.means, original.means]),
            np.concatenate([matrices, original.covariance.matrices]),
        )
        log_weights = np.concatenate([reduced.log_weights, original.log_weights]) - self._log_scale
        terms = np.exp(pairs.log_values + reduced.log_weights[:, None] + log_weights)
        terms[:, n_reduced:] *= -1
        totals = terms.sum(axis=1)
        # The gradient, first by each covariance and then by the parameters that move it.
        pulls = pairs.pulls().reshape(size, *terms.shape)
        weighted = pulls * terms
        inverses = pairs.factors.inverse().reshape(size, size, *terms.shape)
        by_matrix = weighted.swapaxes(0, 1) @ pulls.transpose(1, 2, 0)
        by_matrix -= np.einsum("pqkl,kl->kpq", inverses, terms)
        frames = self._start.covariance.factors
        by_stretch = frames.mT @ by_matrix @ frames @ stretches
        np.einsum("kii->ki", by_stretch)[...] *= diagonals(stretches)
        by_log_weight = totals - reduced.weights * totals.sum()
        by_shift = -np.einsum("kpq,pk->kq", frames, weighted.sum(axis=2))
        gradient = np.column_stack([by_log_weight, by_shift, by_stretch[:, self._lower]])
        return totals.sum() + terms[:, n_reduced:].sum(), 2 * (gradient * self.units).ravel()
