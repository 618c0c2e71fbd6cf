"""Rotations of loadings, with R's conventions."""

from collections.abc import Callable

import numpy as np

from .._support.types import Array

_MOST_STEPS = 2000
# A rotation has converged when its matrix, or its projected gradient, changes by less than this.
_TOL = 1e-6
_UNDAMPED_STEPS = 30
_PROMAX_POWER = 4
_MOST_HALVINGS = 30
# A factor whose sum of squared loadings is below this is absent, and is not rotated.
_ABSENT = 1e-10


def rotate(loadings: Array, uniquenesses: Array, method: str | None) -> tuple[Array, Array]:
    """Rotated (p, k) loadings L and factor correlations Φ, with L Φ Lᵀ unchanged.

    Factors are ordered by the variance that they explain, and signed so that loadings sum to more
    than 0. Unrotated, Lᵀ Ψ⁻¹ L is diagonal, so the result does not depend on how EM got there.
    """
    _, axes = np.linalg.eigh(loadings.T @ (loadings / uniquenesses[:, None]))
    loadings, correlation = _arranged(loadings @ axes, np.eye(len(axes)))
    present = slice(np.count_nonzero(explained_variances(loadings, correlation) > _ABSENT))
    if method is None or present.stop < 2:
        return loadings, correlation
    loadings[:, present], correlation[present, present] = ROTATIONS[method](loadings[:, present])
    return _arranged(loadings, correlation)


def explained_variances(loadings: Array, correlation: Array) -> Array:
    """diag(Φ Lᵀ L): each factor's part of the sum of the communalities."""
    return np.einsum("jk,jk->j", correlation, loadings.T @ loadings)


def _arranged(loadings: Array, correlation: Array) -> tuple[Array, Array]:
    order = np.argsort(-explained_variances(loadings, correlation), kind="stable")
    # The first column settles the sign where the loadings cancel exactly, as for x beside −x.
    sums = np.ones(len(loadings)) @ loadings + 1e-6 * loadings[:1].sum(axis=0)
    change = np.diag(np.where(sums < 0, -1.0, 1.0))[:, order]
    return loadings @ change, change.T @ correlation @ change


def _orthomax(loadings: Array, gamma: float) -> tuple[Array, Array]:
    """Varimax (γ = 1) or quartimax (γ = 0), on rows scaled to length 1 as Kaiser advised."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    unit = loadings / np.where(lengths > 0, lengths, 1)
    n_rows = np.count_nonzero(lengths)
    turn = np.eye(loadings.shape[1])
    for count in range(_MOST_STEPS):
        turned = unit @ turn
        squares = turned * turned
        # A multiple of `turned` does not change the criterion. It slows steps, but stops a cycle.
        damping = 0.5 if count >= _UNDAMPED_STEPS else 0.0
        pull = turned * (squares + gamma * (damping - squares.sum(axis=0) / n_rows))
        left, _, right = np.linalg.svd(unit.T @ pull)
        previous, turn = turn, left @ right
        if np.abs(turn - previous).max() < _TOL:
            break
    return loadings @ turn, np.eye(len(turn))


def _promax(loadings: Array) -> tuple[Array, Array]:
    """The least-squares step from varimax toward its loadings raised to a power."""
    loadings, _ = _orthomax(loadings, 1)
    target = loadings * np.abs(loadings) ** (_PROMAX_POWER - 1)
    turn = np.linalg.lstsq(loadings, target / np.linalg.norm(target, axis=0))[0]
    inverse = np.linalg.inv(turn)
    lengths = np.linalg.norm(inverse, axis=1)
    axes = inverse / lengths[:, None]
    return loadings @ turn * lengths, axes @ axes.T


def _oblimin(loadings: Array) -> tuple[Array, Array]:
    """Direct quartimin by Jennrich's gradient projection, from the unrotated loadings."""

    def evaluate(axes: Array) -> tuple[float, Array, Array]:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern * pattern
        pull = pattern * (squares.sum(axis=1, keepdims=True) - squares)
        gradient = -(pattern.T @ pull @ inverse).T
        return np.vdot(pattern, pull) / 4, gradient - axes * (axes * gradient).sum(axis=0), pattern

    axes, length = np.eye(loadings.shape[1]), 1.0
    value, gradient, pattern = evaluate(axes)
    for _ in range(_MOST_STEPS):
        slope = np.vdot(gradient, gradient)
        if slope < _TOL**2:
            break
        length *= 2
        for _ in range(_MOST_HALVINGS):
            trial = axes - length * gradient
            trial /= np.linalg.norm(trial, axis=0)
            outcome = evaluate(trial)
            if value - outcome[0] > slope * length / 2:
                break
            length /= 2
        else:
            break
        axes, (value, gradient, pattern) = trial, outcome
    return pattern, axes.T @ axes


ROTATIONS: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "varimax": lambda loadings: _orthomax(loadings, 1),
    "quartimax": lambda loadings: _orthomax(loadings, 0),
    "promax": _promax,
    "oblimin": _oblimin,
}
