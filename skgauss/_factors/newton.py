"""Newton's method on the noise variances, for where EM crawls.

EM's steps shrink with the square of a noise variance that is heading for zero. Given the noise
variances, though, the best loadings for a covariance matrix are its leading eigenvectors, which
leaves a smooth function of p bounded variables (Jöreskog's profile likelihood).
"""

import numpy as np
from scipy.optimize import nnls

from .._em.loop import Control, Run, iterate
from .._kernels.layout import slices
from .._kernels.linalg import LOG_2PI, outer
from .._support.types import Array
from .model import NOISE_FLOOR

# The least curvature allowed in any direction, relative to the curvatures along the axes.
_LEAST_CURVATURE = 1e-4
# The exact Hessian is used once a step gains less than this, in nats a row.
_NEAR = 0.01


class Profile:
    """The likelihood of a covariance matrix at some noise variances, with the best loadings."""

    def __init__(self, covariance: Array, n_factors: int, noise: Array) -> None:
        size = len(noise)
        self.noise = noise
        self._n_factors = n_factors
        self._values, self._vectors = np.linalg.eigh(covariance / outer(np.sqrt(noise)))
        # Eigenvalues ascend. Those from `cut` on are factors; one below 1 would add nothing.
        self._cut = cut = max(size - n_factors, int(self._values.searchsorted(1.0, "right")))
        terms = np.log(noise)
        terms[:cut] += self._values[:cut]
        terms[cut:] += np.log(self._values[cut:]) + 1
        self.objective = -(float(terms.sum()) + size * LOG_2PI) / 2

    def loadings(self) -> Array:
        leading = slice(-1, -self._n_factors - 1, -1)
        lengths = np.sqrt(np.maximum(self._values[leading] - 1, 0))
        return np.sqrt(self.noise)[:, None] * self._vectors[:, leading] * lengths

    def derivatives(self, is_exact: bool) -> tuple[Array, Array]:
        """The gradient and Hessian of −2 × objective in relative changes of the noise variances.

        Unless `is_exact`, the Hessian is Fisher's: what it would be if the model fitted. That is
        cheaper, never curves downward, and is the better guide far from a peak.
        """
        cut, size = self._cut, len(self.noise)
        minor, vectors = self._values[:cut], self._vectors[:, :cut]
        projector = vectors @ vectors.T
        gradient = np.square(vectors) @ (1 - minor)
        if not is_exact:
            return gradient, np.square(projector)
        hessian = (vectors * minor) @ vectors.T * projector
        hessian.flat[:: size + 1] -= gradient
        for factors in slices(size - cut, size**2):
            major = self._values[cut:][factors, None]
            leading = self._vectors[:, cut:][:, factors].T
            coupling = (minor - 1) * (minor + major) / np.minimum(minor - major, -NOISE_FLOOR)
            pairs = (vectors * coupling[:, None]).reshape(len(major) * size, cut) @ vectors.T
            hessian += np.einsum("kij,ki,kj->ij", pairs.reshape(-1, size, size), leading, leading)
        return gradient, hessian


def fit_noise(
    covariance: Array, n_factors: int, noise: Array, control: Control
) -> tuple[Profile, Run]:
    """Climb the profile likelihood from `noise`."""
    ceilings = covariance.diagonal() + NOISE_FLOOR
    least_gain = max(control.tol, np.finfo(float).eps)
    # Whether the last small step is taken must not depend on round-off, and so on the rows' order.
    round_off = len(noise) * np.finfo(float).eps / NOISE_FLOOR
    best = Profile(covariance, n_factors, noise)
    is_near = has_arrived = False

    def search(current: Profile) -> Profile:
        """A higher point along Newton's direction, or `current` if there is none worth finding."""
        gradient, hessian = current.derivatives(is_exact=is_near)
        change = _bounded_step(gradient, hessian, NOISE_FLOOR / current.noise - 1)
        while True:
            trial = (current.noise * (1 + change)).clip(NOISE_FLOOR, ceilings)
            profile = Profile(covariance, n_factors, trial)
            if profile.objective > current.objective - round_off:
                return profile
            change /= 3
            if not abs(gradient @ change) > least_gain:
                return current

    # The loop is handed back the point that the search has just scored, so `best` is it.
    def step(_: Array) -> tuple[float, Array]:
        nonlocal best, is_near, has_arrived
        objective, gain = best.objective, 0.0
        while not has_arrived and gain < least_gain:
            best = search(best)
            gain = best.objective - objective
            # Only the exact Hessian can tell a peak from a flat ridge.
            has_arrived = is_near and gain < least_gain
            is_near = gain < max(_NEAR, least_gain)
        return objective, best.noise

    run = iterate(step, noise, control, accelerate=False)
    return best, run


def _bounded_step(gradient: Array, hessian: Array, lowest: Array) -> Array:
    """A descent step on the quadratic model that goes no lower than `lowest`."""
    curvatures = np.abs(hessian.diagonal()) + NOISE_FLOOR**2
    # A variable that would reach its bound by itself goes there, and leaves the system.
    is_free = -gradient > lowest * curvatures
    change = lowest.copy()
    if not is_free.any():
        return change
    scales = curvatures[is_free] ** -0.5
    model = _convex((hessian if is_free.all() else hessian[is_free][:, is_free]) * outer(scales))
    slopes, bounds = gradient[is_free] * scales, lowest[is_free] / scales
    step = np.linalg.solve(model, -slopes)
    if (step < bounds).any():
        upper = np.linalg.cholesky(model).T
        step = bounds + nnls(upper, upper @ (step - bounds), maxiter=100 * len(step))[0]
    change[is_free] = step * scales
    return change


def _convex(hessian: Array) -> Array:
    """The matrix itself if it is safely positive definite, else with its curvatures made so."""
    try:
        np.linalg.cholesky(hessian - _LEAST_CURVATURE * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(hessian)
        return (vectors * np.maximum(np.abs(values), _LEAST_CURVATURE)) @ vectors.T
    return hessian
