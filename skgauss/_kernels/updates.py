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
    prior: Components[Covariance], matrix: Array, value: Array, noise: Array
) -> tuple[Components[Dense], float]:
    """The posterior given value = matrix x + noise, and the log density of that value."""
    matrices = prior.covariance.matrices
    across = matrix @ matrices
    whiteners, log_dets = whiten(across @ matrix.T + noise)
    surprises = np.vecdot(whiteners, (value - prior.means @ matrix.T)[:, None])
    white_gains = (whiteners @ across).mT
    gains = white_gains @ whiteners
    # Joseph's form is a sum of squares, so a sharp reading of a vague prior keeps its digits.
    kept = np.eye(prior.n_columns) - gains @ matrix
    return _reweighted(
        prior,
        log_overlaps(np.vecdot(surprises, surprises), log_dets, len(value)),
        prior.means + np.vecdot(white_gains, surprises[:, None]),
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
    return _reweighted(prior, log_integrals, prior.means + steps, roots.mT @ roots)


def _reweighted(
    prior: Components[Covariance], log_integrals: Array, means: Array, matrices: Array
) -> tuple[Components[Dense], float]:
    log_weights = prior.log_weights + log_integrals
    log_integral = log_sum(log_weights)
    covariance = kept_definite(symmetrised(matrices))
    return Components(log_weights - log_integral, means, covariance), log_integral
