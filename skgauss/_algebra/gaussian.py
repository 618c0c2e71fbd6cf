"""One Gaussian."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.components import single
from .._kernels.definite import is_positive_definite
from .._kernels.dense import Dense
from .._kernels.linalg import LOG_2PI, outer
from .._kernels.low_rank import LowRank
from .._support.storage import public
from .._support.types import Array
from . import checks
from .canonical import Canonical
from .density import Density
from .value import read_only, show_columns, show_vector


@public
class Gaussian(Density):
    """An immutable multivariate normal distribution.

    ``p * q`` is the normalised product, with the log of its integral added to `log_mass`.
    ``p / q`` is a `Canonical`, since a quotient need not be a density. ``c * p`` scales the mass,
    and ``p + q`` is a `Mixture`. Where both operands have names, columns are matched by name.

    Parameters
    ----------
    mean : array-like of shape (p,)
        A number will do in one dimension.
    covariance : array-like of shape (p, p)
        Symmetric and positive definite, in any units. In one dimension, the variance.
    names : sequence of str, optional
        Names by which columns can be given in place of positions. A labelled mean and covariance
        are put in this order, if their labels are the same names.

    Examples
    --------
    >>> from skgauss import Gaussian
    >>> body = Gaussian([170, 70], [[100, 60], [60, 100]], names=["height", "weight"])
    >>> tall = body.condition({"height": 190})
    >>> tall.mean, tall.covariance
    (array([82.]), array([[64.]]))
    """

    def __init__(
        self, mean: ArrayLike, covariance: ArrayLike, names: Iterable[str] | None = None
    ) -> None:
        centre, own_names, order = checks.named_vector(mean, "mean", names, covariance)
        size = len(centre)
        matrix = checks.matrix_in_order(covariance, size, order, "covariance")
        dense = checks.positive_definite(
            matrix[None], "covariance", checks.round_off_of(covariance)
        )
        self._hold(single(centre, dense), own_names, 0.0)

    @classmethod
    def from_factors(
        cls,
        mean: ArrayLike,
        components: ArrayLike,
        noise_variance: ArrayLike,
        names: Iterable[str] | None = None,
    ) -> "Gaussian":
        """The Gaussian with covariance ``components.T @ components + diag(noise_variance)``.

        Densities, draws, marginals and conditionals then need no p × p matrix.

        Parameters
        ----------
        mean : array-like of shape (p,)
            The mean.
        components : array-like of shape (k, p)
            The loadings, one factor a row.
        noise_variance : float or array-like of shape (p,)
            Positive variances.
        names : sequence of str, optional
            Names for the columns.
        """
        centre, own_names, order = checks.named_vector(
            mean, "mean", names, components, noise_variance
        )
        size = len(centre)
        factors = checks.finite_array(checks.in_order(components, order), "components")
        factors = np.atleast_2d(factors)
        noise = checks.finite_array(checks.in_order(noise_variance, order), "noise_variance")
        if factors.shape[1:] != (size,):
            raise ValueError(f"components must have shape (k, {size}); got {factors.shape}.")
        if noise.shape not in ((), (size,)):
            raise ValueError(f"noise_variance must have shape ({size},); got {noise.shape}.")
        if (noise <= 0).any():
            raise ValueError("noise_variance must be positive in every column.")
        loadings = np.ascontiguousarray(factors.T) if len(factors) else np.zeros((size, 1))
        covariance = LowRank(loadings, noise + np.zeros(size))
        return cls._of(single(centre, covariance), own_names)

    @classmethod
    def from_canonical(cls, canonical: Canonical) -> "Gaussian":
        """The Gaussian that a proper canonical form describes; its integral goes to `log_mass`."""
        precision = Dense(canonical.precision[None])
        if not is_positive_definite(precision):
            raise ValueError(
                "This canonical form is improper: its precision is not positive definite, so it "
                "has no mean or covariance. Multiply it by a sharper Gaussian first."
            )
        covariance = precision.precisions
        step = covariance[0] @ canonical._slope
        log_volume = (len(step) * LOG_2PI - precision.log_determinants[0]) / 2
        log_mass = canonical._log_height + step @ canonical._slope / 2 + log_volume
        return cls._of(
            single(canonical._origin + step, Dense(covariance)), canonical.names, log_mass
        )

    @property
    def covariance(self) -> Array:
        """The covariance, of shape (p, p)."""
        return read_only(self._components.covariance.matrices[0])

    @property
    def precision(self) -> Array:
        """The inverse of the covariance."""
        return read_only(self._components.covariance.precisions[0])

    @property
    def partial_correlation(self) -> Array:
        """The correlation of each pair of columns given all the others, with 1 on the diagonal."""
        precision = self.precision
        correlation = -precision / outer(np.sqrt(precision.diagonal()))
        np.fill_diagonal(correlation, 1)
        return read_only(correlation)

    def entropy(self) -> float:
        """The differential entropy, in nats."""
        parts = self._components
        return float(parts.n_columns * (1 + LOG_2PI) + parts.covariance.log_determinants[0]) / 2

    def to_canonical(self) -> Canonical:
        """The same function, `log_mass` included, in canonical form."""
        size = len(self.mean)
        log_height = self._log_mass - self.entropy() + size / 2
        return Canonical._about(self.mean, np.zeros(size), self.precision, log_height, self._names)

    def __mul__(self, other: object) -> Any:
        if isinstance(other, Gaussian):
            return Gaussian._of(*self._product(other))
        return self.to_canonical() * other if isinstance(other, Canonical) else self._scaled(other)

    def __rmul__(self, other: object) -> Any:
        return other * self.to_canonical() if isinstance(other, Canonical) else self._scaled(other)

    def __truediv__(self, other: object) -> Any:
        is_form = isinstance(other, Gaussian | Canonical)
        return self.to_canonical() / other if is_form else self._scaled(other, -1)

    def __rtruediv__(self, other: object) -> Canonical:
        return other / self.to_canonical() if isinstance(other, Canonical) else NotImplemented

    def __repr__(self) -> str:
        columns = show_columns(self._names, len(self.mean))
        return f"Gaussian({columns}, mean={show_vector(self.mean)}, log_mass={self._log_mass:.4g})"
