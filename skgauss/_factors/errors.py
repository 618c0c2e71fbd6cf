"""Standard errors after rotation: each error of the loadings is followed to where it rotates."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._support.types import Array
from .projection import geometry
from .rotation import Rotation
from .sandwich import turns

# Central differences of this size balance truncation against round-off.
_STEP = np.finfo(np.float64).eps ** (1 / 3)


def standard_errors(
    pattern: Array, correlation: Array, errors: Array, rotation: Rotation | None
) -> dict[str, Array]:
    """`errors` are (q, p, k) independent errors of the pattern times Φ's Cholesky factor."""
    axes = np.linalg.cholesky(correlation)
    loadings, count = pattern @ axes, len(axes)
    if rotation is None or count == 1:
        changes = _canonical_changes(loadings, errors), np.zeros((1, count, count))
    elif rotation.method == "promax":
        changes = _promax_changes(rotation, loadings, pattern, errors)
    else:
        changes = _rotated_changes(rotation, loadings, axes, errors)
    return {
        "loadings": np.linalg.norm(changes[0], axis=0),
        "uniquenesses": np.linalg.norm(2 * np.vecdot(errors, loadings), axis=0),
        "factor_correlation": np.linalg.norm(changes[1], axis=0) * (1 - np.eye(count)),
    }


def _canonical_changes(loadings: Array, errors: Array) -> Array:
    """Unrotated loadings keep Lᵀ Ψ⁻¹ L diagonal, so they turn as its eigenvectors do."""
    scaled = loadings / (1 - np.vecdot(loadings, loadings))[:, None]
    half = scaled.T @ (errors + scaled * np.vecdot(errors, loadings)[..., None])
    values = np.vecdot(scaled.T, loadings.T)
    gaps = values - values[:, None] + np.diag(np.full(len(values), np.inf))
    return errors + loadings @ ((half + half.mT) / gaps)


def _promax_changes(
    rotation: Rotation, loadings: Array, pattern: Array, errors: Array
) -> tuple[Array, Array]:
    """Promax starts from varimax axes, which the fit does not keep, and has its own order."""
    axes, _ = rotation.search(loadings)
    changes, correlation_changes = _rotated_changes(rotation, loadings, axes, errors)
    likeness = np.abs(np.linalg.pinv(pattern) @ rotation.apply(loadings, axes)[0])
    order = linear_sum_assignment(likeness, maximize=True)[1]
    return changes[..., order], correlation_changes[:, order][..., order]


def _rotated_changes(
    rotation: Rotation, loadings: Array, axes: Array, errors: Array
) -> tuple[Array, Array]:
    """The axes move so that the criterion's gradient stays 0: the implicit function theorem."""
    evaluate, move = geometry(rotation.oblique)
    ways = turns(len(axes))
    if rotation.oblique:
        ways = np.concatenate([ways, np.abs(ways)]) @ axes

    def gradients(loadings: Array, axes: Array) -> Array:
        criterion, shown = rotation.judge(loadings)
        return evaluate(criterion, shown.mT, axes)[1].reshape(-1, axes.shape[-1] ** 2)

    up, down = loadings + _STEP * errors, loadings - _STEP * errors
    by_error = gradients(up, axes) - gradients(down, axes)
    by_way = gradients(loadings, move(axes, _STEP * ways))
    by_way -= gradients(loadings, move(axes, -_STEP * ways))
    amounts, _, rank, _ = np.linalg.lstsq(by_way.T, -by_error.T, rcond=_STEP)
    if rank < len(ways):
        raise ValueError(
            f"The {rotation.method} criterion does not settle these factors, so their loadings "
            "have no standard errors. A bifactor rotation needs at least 3 factors, and a target "
            "enough entries for each."
        )
    steps = _STEP * np.tensordot(amounts.T, ways, 1)
    above = rotation.apply(up, move(axes, steps))
    below = rotation.apply(down, move(axes, -steps))
    return (above[0] - below[0]) / (2 * _STEP), (above[1] - below[1]) / (2 * _STEP)
