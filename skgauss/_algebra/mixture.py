"""A mixture of Gaussians."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.components import Components, as_dense, single
from .._kernels.covariance import Covariance
from .._kernels.definite import is_positive_definite, kept_definite
from .._kernels.dense import Dense
from .._kernels.linalg import log_sum
from .._kernels.updates import relative_precisions, tilted
from .._support.names import alignment, checked_names
from .._support.numbers import as_numbers
from .._support.storage import public
from .._support.types import Array, Names
from . import checks
from .canonical import Canonical
from .density import Density
from .gaussian import Gaussian
from .value import read_only, show_columns


@public
class Mixture(Density):
    """An immutable weighted sum of Gaussians.

    ``len(m)`` counts the components and ``m[i]`` is one of them, as a `Gaussian` with no mass of
    its own. A slice, a mask or an array of positions gives the `Mixture` of those components, with
    their share of the mass. ``c * m``, ``m + other`` and ``m * other`` act on the unnormalised
    functions. A product has a component for each pair; `reduce_mixture` brings the count down. A
    factor may be a `Canonical`, if its product with each component is proper.

    Parameters
    ----------
    weights : array-like of shape (K,)
        Not negative. They are normalised, and the log of their sum becomes `log_mass`.
    means : array-like of shape (K, p)
        In one dimension, shape (K,) will do.
    covariances : array-like of shape (K, p, p)
        In one dimension, the K variances will do.
    names : sequence of str, optional
        Names by which columns can be given in place of positions. Labelled means and covariances
        are put in this order, if their labels are the same names.

    Examples
    --------
    >>> from skgauss import Mixture
    >>> prior = Mixture([0.6, 0.4], [0, 5], [1, 1])
    >>> posterior = prior * Mixture([0.5, 0.5], [-2, 4], [1, 1])
    >>> posterior.weights.round(3)
    array([0.406, 0.02 , 0.   , 0.573])
    >>> posterior.merge().mean.round(3)
    array([2.215])
    """

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        names: Iterable[str] | None = None,
    ) -> None:
        masses = checks.finite_vector(weights, "weights")
        if (masses < 0).any():
            raise ValueError(f"weights must not be negative; got {masses.min():g}.")
        if not masses.any():
            raise ValueError("The weights are all zero; at least one must be positive.")
        shape = _shape_of_means(means, len(masses))
        size = shape[1]
        own_names = checked_names(names, size)
        ordered_means, ordered_covariances = _in_one_order(means, covariances, own_names, size)
        centres = checks.finite_array(ordered_means, "means").reshape(shape)
        matrices = checks.symmetric_matrices(ordered_covariances, (*shape, size), "covariances")
        with np.errstate(divide="ignore"):
            log_weights = np.log(masses)
        log_mass = log_sum(log_weights)
        dense = checks.positive_definite(matrices, "covariances", checks.round_off_of(covariances))
        self._hold(Components(log_weights - log_mass, centres, dense), own_names, log_mass)

    @property
    def weights(self) -> Array:
        """The components' weights, which sum to 1."""
        return read_only(self._components.weights)

    @property
    def means(self) -> Array:
        """The components' means, of shape (K, p)."""
        return read_only(self._components.means)

    @property
    def covariances(self) -> Array:
        """The components' covariances, of shape (K, p, p)."""
        return read_only(self._components.covariance.matrices)

    @property
    def covariance(self) -> Array:
        """The covariance of the whole mixture, of shape (p, p)."""
        return read_only(self._components.overall_covariance())

    def merge(self) -> Gaussian:
        """The one Gaussian with the mixture's mass, mean and covariance."""
        merged = single(self.mean, kept_definite(self.covariance[None]))
        return Gaussian._of(merged, self._names, self._log_mass)

    def __len__(self) -> int:
        return len(self._components)

    # Arrays declare `__index__` too, so the two signatures overlap.
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> "Mixture": ...  # type: ignore[overload-overlap]

    @overload
    def __getitem__(self, index: SupportsIndex) -> Gaussian: ...

    def __getitem__(self, index: Any) -> "Gaussian | Mixture":
        if isinstance(index, bool):
            raise IndexError("A mask needs one True or False for each component; got just one.")
        if isinstance(index, slice) or np.ndim(index):
            return self._selected(index)
        position = np.array([operator.index(index)])
        parts = self._components
        covariance = Dense(parts.covariance.matrices[position])
        return Gaussian._of(single(parts.means[position[0]], covariance), self._names)

    def _selected(self, index: Any) -> "Mixture":
        if np.ndim(index) > 1 or isinstance(index, tuple):
            raise IndexError(
                "A mixture takes one index, over its components. For columns, use marginal."
            )
        positions = np.arange(len(self))[index]
        if not len(positions):
            raise ValueError("The selection is empty, and a mixture needs at least one component.")
        log_share = log_sum(self._components.log_weights[positions])
        if log_share == -np.inf:
            raise ValueError("The selected weights are all zero; at least one must be positive.")
        chosen = self._components.take_components(positions)
        return Mixture._of(chosen, self._names, self._log_mass + log_share)

    def __iter__(self) -> Iterator[Gaussian]:
        return (self[index] for index in range(len(self)))

    def __mul__(self, other: object) -> "Mixture":
        if isinstance(other, Density):
            return Mixture._of(*self._product(other))
        return self._times_form(other) if isinstance(other, Canonical) else self._scaled(other)

    def __rmul__(self, other: object) -> "Mixture":
        if isinstance(other, Density):
            return Mixture._of(*other._product(self))
        if isinstance(other, Canonical) and other.names and self._names:
            # As in every product, the columns come in the order of the left operand.
            alignment(other.names, len(other.names), self._names, len(self._names))
            return self.marginal(other.names)._times_form(other)
        return self.__mul__(other)

    def __truediv__(self, other: object) -> "Mixture":
        return self._scaled(other, -1)

    def _times_form(self, form: Canonical) -> "Mixture":
        parts = self._components
        order = alignment(self._names, parts.n_columns, form.names, len(form.precision))
        if order is not None:
            form = form.marginal(order)
        prior = as_dense(parts)
        relative = relative_precisions(prior, form.precision)
        if not is_positive_definite(relative):
            worst = checks.smallest_correlation_eigenvalues(relative.matrices).argmin()
            raise ValueError(
                f"The product is improper: with component {worst}, its precision is not positive "
                "definite, so its integral is infinite. Multiply by a sharper Gaussian first."
            )
        product, log_integral = tilted(prior, form._origin, form._slope, form.precision, relative)
        log_mass = self._log_mass + form._log_height + log_integral
        return Mixture._of(product, self._names or form.names, log_mass)

    def __repr__(self) -> str:
        columns = show_columns(self._names, self._components.n_columns)
        return f"Mixture(n_components={len(self)}, {columns}, log_mass={self._log_mass:.4g})"


Density._sum_class = Mixture


def _shape_of_means(means: ArrayLike, n_components: int) -> tuple[int, ...]:
    given = as_numbers(means)
    if given.ndim < 2:
        given = given.reshape((1, -1) if n_components == 1 else (-1, 1))
    if given.ndim != 2 or len(given) != n_components or not given.size:
        raise ValueError(
            f"means must have shape ({n_components}, p), a row for each of the weights; "
            f"got {given.shape}."
        )
    return given.shape


def _in_one_order(means: Any, covariances: Any, names: Names, size: int) -> tuple[Any, Any]:
    """Either may have labels: a frame of means, or a list of series or of frames."""
    if size == 1:
        # Any labels are then those of the components.
        return means, covariances
    rows, matrices = checks.labelled_items(means), checks.labelled_items(covariances)
    order = checks.shared_order(names, means, *rows, *matrices)
    rows = [checks.in_order(row, order) for row in rows]
    matrices = [checks.matrix_in_order(each, size, order, "covariances") for each in matrices]
    return rows or checks.in_order(means, order), matrices or covariances


def as_distribution(components: Components[Covariance], names: Names) -> Gaussian | Mixture:
    """A `Gaussian` for one component, else a `Mixture`."""
    return (Gaussian if len(components) == 1 else Mixture)._of(components, names)
