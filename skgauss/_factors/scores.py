"""Factor scores of a block of rows, for uncorrelated factors of variance 1."""

from typing import Protocol

import numpy as np

from .._kernels.linalg import factorise
from .._support.types import Array

# A row with fewer cells than factors does not determine Bartlett's scores. This ridge picks the
# smallest scores that fit it.
_RIDGE = 1e-8


class ScorePosterior(Protocol):
    """(k, n) means of the factors, and their (k, k, n) or shared (k, k, 1) covariances."""

    @property
    def scores(self) -> Array: ...

    def score_covariances(self) -> Array: ...


def bartlett_scores(posterior: ScorePosterior) -> Array:
    """(k, n) least-squares scores: the posterior means with the prior's pull toward 0 undone."""
    covariances = posterior.score_covariances()
    shrinkage = (1 + _RIDGE) * np.eye(len(covariances))[..., None] - covariances
    if shrinkage.shape[-1] == 1:
        return np.linalg.solve(shrinkage[..., 0], posterior.scores)
    return factorise(np.ascontiguousarray(shrinkage)).solve(posterior.scores)


def score_deviations(posterior: ScorePosterior, axes: Array) -> Array:
    """(k, n) posterior standard deviations of `axes` times the factors."""
    variances = np.einsum("ij,ijn->in", axes, np.tensordot(axes, posterior.score_covariances(), 1))
    return np.broadcast_to(np.sqrt(variances), posterior.scores.shape)


def bartlett_deviations(posterior: ScorePosterior, axes: Array) -> Array:
    """(k, n) standard errors of `axes` times Bartlett's scores, from (Wᵀ Ψ⁻¹ W)⁻¹ = (I − V)⁻¹ V.

    They are infinite for a factor that the row's cells do not determine.
    """
    covariances = posterior.score_covariances().transpose(2, 0, 1)
    undone = np.linalg.solve((1 + _RIDGE) * np.eye(len(axes)) - covariances, axes.T)
    variances = np.einsum("nji,nji->in", undone, covariances @ axes.T)
    # Only along a direction that no cell measures does the solution grow as 1 / ridge.
    is_undetermined = _RIDGE * np.einsum("nji,nji->in", undone, undone) > 1
    deviations = np.sqrt(np.where(is_undetermined, np.inf, variances))
    return np.broadcast_to(deviations, posterior.scores.shape)
