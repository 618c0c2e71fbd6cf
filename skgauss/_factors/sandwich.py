"""How sampling error in the moments passes into a factor model's estimates and its residuals."""

import numpy as np
from scipy.linalg import block_diag, null_space

from .._support.types import Array
from .information import Information, n_moments

# Directions with less than this share of the greatest curvature are not determined.
_FLAT = 1e-12


def jacobian(loadings: Array) -> Array:
    """The moments' derivatives in the `free_directions`, then the noise variances and means."""
    size, count = loadings.shape
    first, second = np.triu_indices(size)
    moments = np.arange(len(first))
    by_loading = np.zeros((n_moments(size), size, count))
    by_loading[moments, first] += loadings[second]
    by_loading[moments, second] += loadings[first]
    by_rest = block_diag(np.eye(size)[first] * (first == second)[:, None], np.eye(size))
    return np.hstack([by_loading.reshape(n_moments(size), -1) @ free_directions(loadings), by_rest])


def free_directions(loadings: Array) -> Array:
    """(p k, q): a basis of the changes of the loadings that are not mere rotations."""
    count = loadings.shape[1]
    if count < 2:
        return np.eye(loadings.size)
    return null_space((loadings @ turns(count)).reshape(-1, loadings.size))


def turns(count: int) -> Array:
    """A basis of the (k, k) skew-symmetric matrices."""
    units = np.eye(count * count).reshape(count, count, count, count)[np.triu_indices(count, 1)]
    return units - units.mT


def _curvature(derivatives: Array, basis: Array, information: Information) -> Array:
    """That of the objective in the model's parameters."""
    n_free = basis.shape[1]
    curvature = derivatives.T @ information.curvature @ derivatives
    if information.slope is not None:
        # The covariance is quadratic in the loadings, which bends the objective where it misfits.
        bend = np.kron(2 * information.slope, np.eye(len(basis) // len(information.slope)))
        curvature[:n_free, :n_free] -= basis.T @ bend @ basis
    return curvature


def effective_parameters(loadings: Array, information: Information) -> float:
    """Takeuchi's count: twice the log-likelihood that a model gains by fitting chance."""
    derivatives = jacobian(loadings)
    curvature = _curvature(derivatives, free_directions(loadings), information)
    inverse = np.linalg.pinv(curvature, _FLAT, hermitian=True)
    return float(np.vdot(inverse, derivatives.T @ information.spread @ derivatives))


def loading_errors(
    loadings: Array, noise: Array, information: Information, is_robust: bool
) -> Array:
    """(q, p, k) independent errors of the standardised loadings, each of one deviation."""
    size, count = loadings.shape
    derivatives, basis = jacobian(loadings), free_directions(loadings)
    n_free = basis.shape[1]
    curvature = _curvature(derivatives, basis, information)
    # Least squares on correlations has no noise variances or means to estimate.
    is_fitted = curvature.diagonal() != 0
    values, vectors = np.linalg.eigh(curvature + np.diag(~is_fitted) * curvature.max())
    if values[0] <= _FLAT * values[-1]:
        raise ValueError(
            "These data do not determine the loadings, which so have no standard errors. Pass the "
            "table that the model was fitted to, or fit fewer factors."
        )
    root = vectors / np.sqrt(values)
    if is_robust:
        moves = derivatives @ root
        values, vectors = np.linalg.eigh(moves.T @ information.spread @ moves)
        root = root @ vectors * np.sqrt(np.maximum(values, 0))
    errors = (basis @ root[:n_free]).T.reshape(-1, size, count)
    if not is_fitted[n_free:].any():
        return errors
    variances = np.vecdot(loadings, loadings) + noise
    growth = (2 * np.vecdot(errors, loadings) + root[n_free : n_free + size].T) / variances
    return (errors - loadings * growth[..., None] / 2) / np.sqrt(variances)[:, None]


def residual_covariance(derivatives: Array, curvature: Array, moment_covariance: Array) -> Array:
    """What is left of the moments' covariance once a model with this Jacobian is fitted."""
    weighted = derivatives.T @ curvature
    response = np.linalg.pinv(weighted @ derivatives, _FLAT, hermitian=True) @ weighted
    half = moment_covariance - derivatives @ (response @ moment_covariance)
    return half - half @ response.T @ derivatives.T
