"""Rotations of loadings, with R's conventions: each is a criterion for the one optimiser."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .._support.numbers import as_numbers
from .._support.parameters import check_flag, check_option
from .._support.types import Array
from . import criteria
from .projection import Criterion, Rotated, minimise

# The options that each rotation takes, with their defaults. Promax by default normalises its
# varimax step alone, as `stats::promax` does.
ROTATIONS: dict[str, dict[str, Any]] = {
    "varimax": {"normalize": True},
    "quartimax": {"normalize": True},
    "equamax": {"normalize": True},
    "promax": {"normalize": None, "power": 4},
    "oblimin": {"normalize": False, "gamma": 0},
    "geomin": {"normalize": False, "oblique": True, "epsilon": 0.001},
    "bifactor": {"normalize": False, "oblique": False},
    "target": {"normalize": False, "oblique": True, "target": None},
}
_LOWER_BOUNDS = {"gamma": -np.inf, "epsilon": 0, "power": 1}
# A factor whose sum of squared loadings is below this is absent, and is not rotated.
_ABSENT = 1e-10


@dataclass(frozen=True)
class Rotation:
    """A method and its checked options."""

    method: str
    normalize: bool | None
    oblique: bool = False
    gamma: float = 0
    epsilon: float = 0
    power: float = 1
    target: Any = None

    @classmethod
    def of(cls, method: str | None, options: Mapping[str, Any] | None) -> "Rotation | None":
        check_option("rotation", method, [None, *ROTATIONS])
        if not isinstance(options, Mapping | None):
            raise ValueError(f"rotation_kwargs must be a dict or None; got {options!r}.")
        options = dict(options or {})
        defaults = ROTATIONS[method] if method else {}
        for name, value in options.items():
            if name not in defaults:
                raise ValueError(
                    f"rotation={method!r} takes no {name!r} in rotation_kwargs; it takes "
                    f"{', '.join(map(repr, defaults)) or 'none'}."
                )
            if name in _LOWER_BOUNDS:
                _check_above(name, value, _LOWER_BOUNDS[name])
            elif name != "target":
                check_flag(name, value)
        if method == "target":
            options["target"] = _read_target(options.get("target"))
        if method == "oblimin":
            options["oblique"] = True
        return None if method is None else cls(method, **(defaults | options))

    @property
    def options(self) -> dict[str, Any]:
        """What `of` makes this from again, as built-in values and arrays."""
        options = {name: getattr(self, name) for name in ROTATIONS[self.method]}
        return {name: value for name, value in options.items() if value is not None}

    def of_columns(self, positions: Array, shape: tuple[int, ...]) -> "Rotation":
        """For some rows of loadings of this shape, which a target must have."""
        if self.target is None:
            return self
        if self.target.shape != shape:
            raise ValueError(
                f"target must have a row for each column and a column for each factor, {shape}; "
                f"got {self.target.shape}."
            )
        return replace(self, target=self.target[positions])

    def criterion(self, count: int) -> Criterion:
        match self.method:
            case "oblimin":
                return partial(criteria.oblimin, self.gamma)
            case "geomin":
                return partial(criteria.geomin, self.epsilon)
            case "bifactor":
                return criteria.bifactor
            case "target":
                return partial(criteria.distance, self.target)
        gamma = {"quartimax": 0, "equamax": count / 2}.get(self.method, 1)
        return partial(criteria.orthomax, gamma)

    def judge(self, loadings: Array) -> tuple[Criterion, Array]:
        """The criterion, and the (..., p, k) uncorrelated loadings that it is to be shown."""
        count = loadings.shape[-1]
        if self.normalize is False:
            return self.criterion(count), loadings
        lengths = _lengths(loadings)
        if self.target is not None:
            # The target is on the scale of the loadings, so it is normalised with them.
            return partial(criteria.distance, self.target / lengths), loadings / lengths
        # A column that loads on nothing has no direction, and so no say.
        counted = np.isfinite(lengths).reshape(-1, loadings.shape[-2]).all(axis=0)
        return self.criterion(count), (loadings / lengths)[..., counted, :]

    def search(self, loadings: Array) -> tuple[Array, bool]:
        """The best (k, k) axes, a row for each factor, and whether they came to rest."""
        is_rugged = self.method in ("geomin", "bifactor", "target")
        return minimise(*self.judge(loadings), self.oblique, is_rugged)

    def apply(self, loadings: Array, axes: Array) -> tuple[Array, Array]:
        """The pattern and the factor correlations that axes give. Both may be stacks."""
        if self.method == "promax":
            axes = self._promax_axes(loadings @ axes.mT) @ axes
        elif not self.oblique:
            return loadings @ axes.mT, np.zeros_like(axes) + np.eye(axes.shape[-1])
        return loadings @ np.linalg.inv(axes), axes @ axes.mT

    def _promax_axes(self, varimax: Array) -> Array:
        """The least-squares step from varimax toward its loadings raised to a power."""
        if self.normalize:
            varimax = varimax / _lengths(varimax)
        sizes = np.abs(varimax) / np.abs(varimax).max(axis=-2, keepdims=True)
        target = np.sign(varimax) * sizes**self.power
        axes = np.linalg.inv(np.linalg.pinv(varimax) @ target)
        return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def rotate(loadings: Array, uniquenesses: Array, rotation: Rotation | None) -> Rotated:
    """Rotated (p, k) loadings L and factor correlations Φ, with L Φ Lᵀ unchanged.

    Factors are ordered by the variance that they explain, and signed so that loadings sum to more
    than 0; but a general factor comes first, and a target keeps its own order and signs.
    Unrotated, Lᵀ Ψ⁻¹ L is diagonal, so the result does not depend on how EM got there.
    """
    _, axes = np.linalg.eigh(loadings.T @ (loadings / uniquenesses[:, None]))
    loadings, correlation = _arranged(loadings @ axes, np.eye(len(axes)))
    if rotation is None:
        return Rotated(loadings, correlation)
    if rotation.method == "target":
        return _toward_target(rotation, loadings)
    present = slice(np.count_nonzero(explained_variances(loadings, correlation) > _ABSENT))
    if present.stop < 2:
        return Rotated(loadings, correlation)
    rotated = _rotated(rotation, loadings[:, present])
    loadings[:, present], correlation[present, present] = rotated.loadings, rotated.correlation
    n_general = int(rotation.method == "bifactor")
    return Rotated(*_arranged(loadings, correlation, n_general), rotated.converged)


def explained_variances(loadings: Array, correlation: Array) -> Array:
    """diag(Φ Lᵀ L): each factor's part of the sum of the communalities."""
    return np.einsum("jk,jk->j", correlation, loadings.T @ loadings)


def _rotated(rotation: Rotation, loadings: Array) -> Rotated:
    try:
        axes, converged = rotation.search(loadings)
        pattern, correlation = rotation.apply(loadings, axes)
        if np.linalg.eigvalsh(correlation)[0] > _ABSENT:
            return Rotated(pattern, correlation, converged)
    except np.linalg.LinAlgError:
        pass
    raise ValueError(
        f"The {rotation.method} rotation made some factors the same. Use fewer factors, another "
        "rotation, or rotation_kwargs nearer to the defaults."
    )


def _toward_target(rotation: Rotation, loadings: Array) -> Rotated:
    stated = np.nan_to_num(rotation.target)
    # No descent can reverse a factor, so the first start is Procrustes', which has the signs.
    left, _, right = np.linalg.svd(loadings.T @ stated)
    found = _rotated(rotation, loadings @ left @ right)
    signs = np.where(stated.any(axis=0), 1, _signs(found.loadings))
    correlation = found.correlation * np.outer(signs, signs)
    return Rotated(found.loadings * signs, correlation, found.converged)


def _lengths(loadings: Array) -> Array:
    """What Kaiser divides each row by: infinite for one that loads on nothing."""
    lengths = np.linalg.norm(loadings, axis=-1, keepdims=True)
    return np.where(lengths**2 > _ABSENT / max(loadings.shape[-2], 1), lengths, np.inf)


def _signs(loadings: Array) -> Array:
    # The first column settles the sign where the loadings cancel exactly, as for x beside −x.
    sums = np.ones(len(loadings)) @ loadings + 1e-6 * loadings[:1].sum(axis=0)
    return np.where(sums < 0, -1.0, 1.0)


def _arranged(loadings: Array, correlation: Array, n_leading: int = 0) -> tuple[Array, Array]:
    variances = explained_variances(loadings, correlation)
    variances[:n_leading] = np.inf
    change = np.diag(_signs(loadings))[:, np.argsort(-variances, kind="stable")]
    return loadings @ change, change.T @ correlation @ change


def _check_above(name: str, value: Any, bound: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not bound < float(value) < np.inf:
        span = f" above {bound}" if np.isfinite(bound) else ""
        raise ValueError(f"{name} must be a finite number{span}; got {value!r}.")


def _read_target(target: Any) -> Array:
    matrix = np.empty(0) if target is None else np.array(as_numbers(target), dtype=np.float64)
    if matrix.ndim != 2 or np.isinf(matrix).any() or np.isnan(matrix).all():
        raise ValueError(
            "rotation='target' needs rotation_kwargs={'target': matrix}, with finite numbers to "
            "aim at, and NaN for free entries."
        )
    return matrix
