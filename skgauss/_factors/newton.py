"""Newton's method on the noise variances, for where EM crawls.

EM's steps shrink with the square of a noise variance that is heading for zero. Given the noise
variances, though, the best loadings for a covariance matrix are its leading eigenvectors, which
leaves a smooth function of p bounded variables (Jöreskog's profile likelihood).
"""

import numpy as np
from scipy.optimize import nnls

from .._em.loop import Control, Run, iterate
from .._kernels.linalg import LOG_2PI, outer
from .._support.types import Array
from .model import NOISE_FLOOR

# The least curvature allowed in any direction, relative to the curvatures along the axes.
_LEAST_CURVATURE = 1e-4
# Numbers in the largest array that the Hessian is built from.
_HESSIAN_NUMBERS = 2**20


class Profile:
    """The likelihood of a covariance matrix at some noise variances, with the best loadings."""

    def __init__(self, covariance: Array, n_factors: int, noise: Array) -> None:
        self.noise, self._n_factors = noise, n_factors
        self._values, self._vectors = np.linalg.eigh(covariance / outer(np.sqrt(noise)))
        # Eigenvalues ascend. Those from `cut` on are factors; one below 1 would add nothing.
        self._cut = cut = max(len(noise) - n_factors, int(self._values.searchsorted(1.0, "right")))
        terms = self._values[:cut].sum() + (np.log(self._values[cut:]) + 1).sum()
        self.objective = -float(terms + np.log(noise).sum() + len(noise) * LOG_2PI) / 2

    def loadings(self) -> Array:
        leading = slice(-1, -self._n_factors - 1, -1)
        lengths = np.sqrt(np.maximum(self._values[leading] - 1, 0))
        return np.sqrt(self.noise)[:, None] * self._vectors[:, leading] * lengths

    def derivatives(self) -> tuple[Array, Array]:
        """The gradient and Hessian of −2 × objective in relative changes of the noise variances."""
        cut, size = self._cut, len(self.noise)
        minor, vectors = self._values[:cut], self._vectors[:, :cut]
        projector, weighted = vectors @ vectors.T, (vectors * minor) @ vectors.T
        gradient = projector.diagonal() - weighted.diagonal()
        hessian = weighted * projector
        hessian.flat[:: size + 1] -= gradient
        step = max(_HESSIAN_NUMBERS // size**2, 1)
        for start in range(cut, size, step):
            major = self._values[start : start + step, None]
            leading = self._vectors[:, start : start + step].T
            coupling = (minor - 1) * (minor + major) / np.minimum(minor - major, -NOISE_FLOOR)
            pairs = (vectors * coupling[:, None]).reshape(len(major) * size, cut) @ vectors.T
            hessian += np.einsum("kij,ki,kj->ij", pairs.reshape(-1, size, size), leading, leading)
        return gradient, hessian


def fit_noise(
    covariance: Array, n_factors: int, noise: Array, control: Control
) -> tuple[Profile, Run]:
    """Climb the profile likelihood from `noise`."""
    variances = covariance.diagonal()
    best = Profile(covariance, n_factors, noise)
    least_gain = max(control.tol, np.finfo(float).eps)

    # The loop is handed back the point that the line search has just scored, so `best` is it.
    def step(_: Array) -> tuple[float, Array]:
        nonlocal best
        current = best
        gradient, hessian = current.derivatives()
        change = _bounded_step(gradient, hessian, NOISE_FLOOR / current.noise - 1)
        # The last stretch to the floor gains next to nothing, but it is what marks a Heywood case.
        while abs(gradient @ change) > least_gain or np.abs(change).max() >= 0.5:
            trial = np.clip(current.noise * (1 + change), NOISE_FLOOR, variances + NOISE_FLOOR)
            profile = Profile(covariance, n_factors, trial)
            if profile.objective > current.objective:
                best = profile
                break
            change /= 3
        return current.objective, best.noise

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
