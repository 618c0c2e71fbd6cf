"""Evenly spread, weighted points that stand for a mixture."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .._kernels.components import Components, choose
from .._kernels.definite import kept_definite
from .._kernels.dense import Dense
from .._support.types import Array

_SOBOL_BITS = 30


def matched_points(
    original: Components[Dense],
    groups: Array,
    merged: Components[Dense],
    n_points: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Sobol points of `original`, and their weights. `n_points` is a power of 2.

    The points of each group are moved to have exactly its merged mean and covariance. Sampling
    error is then left only where groups overlap, which is where refinement has work to do.
    """
    order = np.argsort(groups, kind="stable")
    # Half the points are shared out evenly, so that a light group has enough.
    allotted = (merged.weights + 1 / len(merged)) / 2
    chances = np.exp(original.log_weights - merged.log_weights[groups]) * allotted[groups]
    selectors, normals = _sobol(original.n_columns, n_points, rng)
    labels = order[choose(np.cumsum(chances[order]), selectors)]
    points = original.covariance.coloured(normals, labels) + original.means[labels]

    counts = np.bincount(groups[labels], minlength=len(merged))
    pieces = np.split(points, np.cumsum(counts)[:-1])
    for piece in pieces:
        piece -= np.full(len(piece), 1 / len(piece)) @ piece
    spreads = np.array([piece.T @ piece / len(piece) for piece in pieces])
    # A group's points may all come from one member, so narrow that they round to the same number.
    spreads += np.finfo(np.float64).eps * merged.covariance.matrices
    maps = merged.covariance.factors @ kept_definite(spreads).whiteners
    matched = np.hstack([matrix @ piece.T for matrix, piece in zip(maps, pieces, strict=True)])
    matched += np.repeat(merged.means.T, counts, axis=1)
    return matched.T, np.repeat(merged.weights / counts, counts)


def _sobol(n_columns: int, n_points: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Ascending uniform numbers, each with a row of standard normal ones."""
    shifts = rng.integers(2**_SOBOL_BITS, size=n_columns, dtype=np.uint32)
    # A random digital shift keeps the points even, and costs far less than scrambling them anew.
    uniforms = ((_sobol_integers(n_columns, n_points) ^ shifts) + 0.5) / 2**_SOBOL_BITS
    return (np.arange(n_points) + rng.random()) / n_points, ndtri(uniforms)


@lru_cache(maxsize=4)
def _sobol_integers(n_columns: int, n_points: int) -> Array:
    """Sobol points in one more dimension, sorted by the first, which is then left out."""
    points = qmc.Sobol(n_columns + 1, bits=_SOBOL_BITS, rng=0).random(n_points)
    return (points[np.argsort(points[:, 0]), 1:] * 2**_SOBOL_BITS).astype(np.uint32)
