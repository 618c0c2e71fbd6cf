"""Every component times one factor: a linear observation, or a canonical form."""

import numpy as np

from .._support.types import Array
from .components import Components
from .covariance import Covariance
from .definite import kept_definite
from .dense import Dense
from .linalg import log_sum, symmetrised, whiten
from .products import log_overlaps


def observed(
    prior: Components[Covariance], matrix: Array, values: Array, log_weights: Array, noise: Array
) -> tuple[Components[Dense], float]:
    """The normalised product with Σ wⱼ N(valueⱼ; matrix x, noise), and the log of its integral.

    The values' index runs fastest. They share each component's gain and covariance.
    """
    matrices = prior.covariance.matrices
    across = matrix @ matrices
    whiteners, log_dets = whiten(across @ matrix.T + noise)
    surprises = (values - (prior.means @ matrix.T)[:, None]) @ whiteners.mT
    white_gains = whiteners @ across
    gains = white_gains.mT @ whiteners
    # Joseph's form is a sum of squares, so a sharp reading of a vague prior keeps its digits.
    kept = np.eye(prior.n_columns) - gains @ matrix
    return _reweighted(
        prior,
        log_weights + log_overlaps(np.vecdot(surprises, surprises), log_dets[:, None], len(matrix)),
        prior.means[:, None] + surprises @ white_gains,
        kept @ matrices @ kept.mT + gains @ noise @ gains.mT,
    )


def relative_precisions(prior: Components[Dense], precision: Array) -> Dense:
    """I + Lᵀ Λ L: each product's precision, in units where its component's is I."""
    factors = prior.covariance.factors
    return Dense(symmetrised(np.eye(prior.n_columns) + factors.mT @ precision @ factors))


def tilted(
    prior: Components[Dense], origin: Array, slope: Array, precision: Array, relative: Dense
) -> tuple[Components[Dense], float]:
    """The normalised product with exp(slopeᵀ d − dᵀ Λ d / 2), where d = x − origin, and the log of
    its integral. The `relative_precisions` must be positive definite.
    """
    factors = prior.covariance.factors
    offsets = prior.means - origin
    roots = relative.whiteners @ factors.mT
    pulls = np.vecdot(roots, (slope - offsets @ precision)[:, None])
    white_steps = np.vecdot(relative.whiteners.mT, pulls[:, None])
    steps = np.vecdot(factors, white_steps[:, None])
    # Both factors are read at the product's peak. Anywhere else, large terms would cancel.
    peaks = offsets + steps
    heights = np.vecdot(peaks, slope - peaks @ precision / 2)
    log_integrals = heights - (np.vecdot(white_steps, white_steps) + relative.log_determinants) / 2
    return _reweighted(prior, log_integrals[:, None], prior.means + steps, roots.mT @ roots)


def _reweighted(
    prior: Components[Covariance], log_integrals: Array, means: Array, matrices: Array
) -> tuple[Components[Dense], float]:
    """From (K, n) log integrals, their K n means, and K covariances."""
    log_weights = (prior.log_weights[:, None] + log_integrals).ravel()
    log_integral = log_sum(log_weights)
    matrices = kept_definite(symmetrised(matrices)).matrices
    covariance = Dense(matrices.repeat(log_integrals.shape[1], axis=0))
    means = means.reshape(-1, prior.n_columns)
    return Components(log_weights - log_integral, means, covariance), log_integral
