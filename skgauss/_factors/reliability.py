"""How well the sum of the standardised items, and each factor's scores, measure the factors."""

from typing import Any

import numpy as np

from .._em.loop import Control
from .._support.types import Array
from .fit import fit_factors
from .problem import Problem
from .rotation import Rotation, rotate

_CONTROL = Control(tol=1e-10, max_iter=1000)


def reliability(
    observed: Array, pattern: Array, correlation: Array, is_bifactor: bool
) -> dict[str, Any]:
    """As `psych::omega`, which first reverses the items that oppose the general factor."""
    loadings = pattern @ np.linalg.cholesky(correlation)
    size = len(loadings)
    uniquenesses = 1 - np.vecdot(loadings, loadings)
    general = loadings[:, 0] if is_bifactor else _general_loadings(loadings, uniquenesses)
    # A factor's sign is arbitrary, so it is the minority that counts as reversed.
    is_reversed = general * (np.sign(general).sum() or general.sum()) < 0
    keys = np.where(is_reversed, -1, 1)
    variance = keys @ observed @ keys
    structure = pattern @ correlation
    weights = np.linalg.solve(loadings @ loadings.T + np.diag(uniquenesses), structure)
    return {
        "alpha": float(size / (size - 1) * (1 - size / variance)),
        "omega_total": float(1 - uniquenesses.sum() / variance),
        "omega_hierarchical": float((keys @ general) ** 2 / variance),
        "determinacy": np.sqrt(np.vecdot(structure.T, weights.T)),
        "reversed": is_reversed,
    }


def _general_loadings(loadings: Array, uniquenesses: Array) -> Array:
    """Schmid and Leiman's: those on the one factor that lies behind the oblimin factors."""
    if loadings.shape[1] == 1:
        return loadings[:, 0]
    rotated = rotate(loadings, uniquenesses, Rotation.of("oblimin", None))
    if loadings.shape[1] == 2:
        # One correlation cannot settle two loadings, so they are taken to be equal in size.
        link = rotated.correlation[0, 1]
        return rotated.loadings @ [1, np.sign(link)] * np.sqrt(abs(link))
    model, _ = fit_factors(Problem.of_correlation(rotated.correlation, 1), 1, _CONTROL)
    return rotated.loadings @ model.loadings[:, 0]
