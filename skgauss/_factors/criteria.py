"""What each rotation minimises: from (s, k, p) transposed loadings to values and gradients."""

import numpy as np

from .._support.types import Array


def orthomax(gamma: float, factors: Array) -> tuple[Array, Array]:
    """Quartimax (γ = 0), varimax (γ = 1) or equamax (γ = k / 2)."""
    squares = factors * factors
    excess = gamma / factors.shape[-1] * np.vecdot(factors, factors)[..., None] - squares
    return np.einsum("skp,skp->s", squares, excess) / 4, factors * excess


def oblimin(gamma: float, factors: Array) -> tuple[Array, Array]:
    """Direct oblimin, which is quartimin where γ = 0."""
    squares = factors * factors
    others = (1 - np.eye(factors.shape[1])) @ squares
    if gamma:
        others -= gamma * others.mean(axis=-1, keepdims=True)
    return np.einsum("skp,skp->s", squares, others) / 4, factors * others


def geomin(epsilon: float, factors: Array) -> tuple[Array, Array]:
    """The sum over columns of the geometric mean of their squared loadings, each plus ε."""
    count, squares = factors.shape[1], factors * factors + epsilon
    means = np.exp(np.full((1, count), 1 / count) @ np.log(squares))
    return means.sum(axis=(1, 2)), factors / squares * (2 / count * means)


def bifactor(factors: Array) -> tuple[Array, Array]:
    """Jennrich and Bentler's: quartimin of all factors but the first, which is left general."""
    gradients = np.zeros_like(factors)
    values, gradients[:, 1:] = oblimin(0, factors[:, 1:])
    return values, gradients


def distance(target: Array, factors: Array) -> tuple[Array, Array]:
    """Half the sum of squared gaps from the entries of a (p, k) target that are not NaN."""
    gaps = np.where(np.isnan(target.mT), 0, factors - target.mT)
    return np.einsum("skp,skp->s", gaps, gaps) / 2, gaps
