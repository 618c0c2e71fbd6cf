"""Evenly spread, weighted points that stand for a mixture."""

from functools import lru_cache
from itertools import pairwise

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
    order = groups.argsort(kind="stable")
    # Half the points are shared out evenly, so that a light group has enough.
    allotted = merged.weights + 1 / len(merged)
    chances = np.exp(original.log_weights - merged.log_weights[groups]) * allotted[groups]
    selectors, normals = _sobol(original.n_columns, n_points, rng)
    labels = order[choose(chances[order].cumsum(), selectors)]
    draws = original.covariance.coloured(normals, labels) + original.means.take(labels, axis=0)

    counts = np.bincount(groups[labels], minlength=len(merged))
    starts = counts.cumsum() - counts
    points = np.ascontiguousarray(draws.T)
    points -= (np.add.reduceat(points, starts, axis=1) / counts).repeat(counts, axis=1)
    pieces = [points[:, start:stop] for start, stop in pairwise([*starts.tolist(), n_points])]
    spreads = np.array([piece @ piece.T for piece in pieces]) / counts[:, None, None]
    # A group's points may all come from one member, so narrow that they round to the same number.
    spreads += np.finfo(np.float64).eps * merged.covariance.matrices
    maps = merged.covariance.factors @ kept_definite(spreads).whiteners
    matched = np.concatenate(list(map(np.matmul, maps, pieces)), axis=1)
    matched += merged.means.T.repeat(counts, axis=1)
    return matched.T, (merged.weights / counts).repeat(counts)


def _sobol(n_columns: int, n_points: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Ascending uniform numbers, each with a row of standard normal ones."""
    # A random digital shift keeps the points even, and costs far less than scrambling them anew.
    shifts = (rng.random((n_columns, 1)) * 2**_SOBOL_BITS).astype(np.uint32)
    uniforms = ((_sobol_integers(n_columns, n_points) ^ shifts) + 0.5) / 2**_SOBOL_BITS
    return (np.arange(n_points) + rng.random()) / n_points, ndtri(uniforms.T, order="C")


@lru_cache(maxsize=4)
def _sobol_integers(n_columns: int, n_points: int) -> Array:
    """(p, n): Sobol points in one more dimension, sorted by the first, which is then left out."""
    points = qmc.Sobol(n_columns + 1, bits=_SOBOL_BITS, rng=0).random(n_points)
    return (points[np.argsort(points[:, 0]), 1:].T * 2**_SOBOL_BITS).astype(np.uint32, order="C")
