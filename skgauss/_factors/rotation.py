"""Rotations of loadings, with R's conventions: each is a criterion for the one optimiser."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._support.types import Array
from .projection import Criterion, Rotated, minimise

_PROMAX_POWER = 4
# A factor whose sum of squared loadings is below this is absent, and is not rotated.
_ABSENT = 1e-10


def rotate(loadings: Array, uniquenesses: Array, method: str | None) -> Rotated:
    """Rotated (p, k) loadings L and factor correlations Φ, with L Φ Lᵀ unchanged.

    Factors are ordered by the variance that they explain, and signed so that loadings sum to more
    than 0. Unrotated, Lᵀ Ψ⁻¹ L is diagonal, so the result does not depend on how EM got there.
    """
    _, axes = np.linalg.eigh(loadings.T @ (loadings / uniquenesses[:, None]))
    loadings, correlation = _arranged(loadings @ axes, np.eye(len(axes)))
    present = slice(np.count_nonzero(explained_variances(loadings, correlation) > _ABSENT))
    if method is None or present.stop < 2:
        return Rotated(loadings, correlation)
    rotated = ROTATIONS[method](loadings[:, present])
    loadings[:, present], correlation[present, present] = rotated.loadings, rotated.correlation
    return Rotated(*_arranged(loadings, correlation), rotated.converged)


def explained_variances(loadings: Array, correlation: Array) -> Array:
    """diag(Φ Lᵀ L): each factor's part of the sum of the communalities."""
    return np.einsum("jk,jk->j", correlation, loadings.T @ loadings)


def _arranged(loadings: Array, correlation: Array) -> tuple[Array, Array]:
    order = np.argsort(-explained_variances(loadings, correlation), kind="stable")
    # The first column settles the sign where the loadings cancel exactly, as for x beside −x.
    sums = np.ones(len(loadings)) @ loadings + 1e-6 * loadings[:1].sum(axis=0)
    change = np.diag(np.where(sums < 0, -1.0, 1.0))[:, order]
    return loadings @ change, change.T @ correlation @ change


def _orthomax(gamma: float, factors: Array) -> tuple[Array, Array]:
    """Varimax (γ = 1) or quartimax (γ = 0)."""
    squares = factors * factors
    excess = gamma / factors.shape[-1] * np.vecdot(factors, factors)[..., None] - squares
    return np.einsum("skp,skp->s", squares, excess) / 4, factors * excess


def _quartimin(factors: Array) -> tuple[Array, Array]:
    """Direct oblimin with γ = 0."""
    squares = factors * factors
    others = (1 - np.eye(factors.shape[1])) @ squares
    return np.einsum("skp,skp->s", squares, others) / 4, factors * others


def _normalised(criterion: Criterion, loadings: Array) -> Rotated:
    """An orthogonal rotation of rows scaled to length 1, as Kaiser advised."""
    lengths = np.linalg.norm(loadings, axis=1)
    # A column that loads on nothing has no direction, and so no say.
    counted = lengths**2 > _ABSENT / len(lengths)
    unit = loadings[counted] / lengths[counted, None]
    found = minimise(criterion, unit, is_oblique=False)
    rotated = loadings.copy()
    rotated[counted] = found.loadings * lengths[counted, None]
    return replace(found, loadings=rotated)


def _promax(loadings: Array) -> Rotated:
    """The least-squares step from varimax toward its loadings raised to a power."""
    varimax = ROTATIONS["varimax"](loadings)
    loadings = varimax.loadings
    target = loadings * np.abs(loadings) ** (_PROMAX_POWER - 1)
    turn = np.linalg.lstsq(loadings, target / np.linalg.norm(target, axis=0))[0]
    inverse = np.linalg.inv(turn)
    lengths = np.linalg.norm(inverse, axis=1)
    axes = inverse / lengths[:, None]
    return Rotated(loadings @ turn * lengths, axes @ axes.T, varimax.converged)


ROTATIONS: dict[str, Callable[[Array], Rotated]] = {
    "varimax": partial(_normalised, partial(_orthomax, 1)),
    "quartimax": partial(_normalised, partial(_orthomax, 0)),
    "promax": _promax,
    "oblimin": partial(minimise, _quartimin, is_oblique=True),
}
