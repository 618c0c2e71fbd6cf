"""Telling positive definiteness from round-off, and keeping it in spite of round-off."""

import numpy as np

from .._support.types import Array
from .dense import Dense
from .linalg import outer, symmetrised

# The relative error that a short calculation leaves, in units of its type's precision.
ROUNDINGS = 8
DOUBLE_ROUND_OFF = ROUNDINGS * float(np.finfo(np.float64).eps)


def is_positive_definite(covariance: Dense, round_off: float | Array = 0.0) -> bool:
    """Whether it stays so when each variance loses the share that round-off could have added.

    That is a bound on the correlations' smallest eigenvalue, so units do not matter. Small pivots
    would not do: a singular matrix can have none, if its first columns are nearly dependent too.
    """
    matrices = covariance.matrices
    try:
        np.linalg.cholesky(
            _with_variances_times(matrices, 1 - round_off - DOUBLE_ROUND_OFF * matrices.shape[-1])
        )
    except np.linalg.LinAlgError:
        return False
    return True


def widening(n_columns: int) -> float:
    """The factor on its variances that lifts a semi-definite matrix clear of round-off."""
    return 1 + 2 * DOUBLE_ROUND_OFF * n_columns


def kept_definite(matrices: Array) -> Dense:
    """Matrices that are positive definite in exact arithmetic, made so in float64 too.

    A merge of components 1e8 deviations apart is so long that its width is lost in round-off.
    """
    covariance = Dense(matrices)
    if is_positive_definite(covariance):
        return covariance
    return Dense(_with_variances_times(matrices, widening(matrices.shape[-1])))


def _with_variances_times(matrices: Array, factor: float | Array) -> Array:
    changed = matrices.copy()
    changed.reshape(len(changed), -1)[:, :: changed.shape[-1] + 1] *= factor
    return changed


def without_round_off(matrix: Array, round_off: float) -> Array:
    """A symmetric matrix, with 0 for each eigenvalue that round-off alone could explain."""
    if not round_off:
        return matrix
    scales = np.sqrt(np.abs(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix / outer(np.where(scales > 0, scales, 1)))
    is_noise = np.abs(values) <= round_off
    directions = scales[:, None] * vectors[:, is_noise]
    return matrix - symmetrised((directions * values[is_noise]) @ directions.T)
