"""The operations that a Gaussian and a mixture share: one is the other with K = 1."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.blocks import Block
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.definite import is_positive_definite
from .._kernels.dense import Dense, require_dense_room
from .._kernels.linalg import diagonals, log_sum
from .._kernels.low_rank import LowRank
from .._kernels.products import multiply
from .._kernels.updates import observed
from .._support.limits import MAX_DRAWN_NUMBERS, require_room
from .._support.names import Column, alignment, checked_names, kept_positions, names_at
from .._support.parameters import check_count, generator
from .._support.types import Array, Names, Seed, TableLike
from . import checks, univariate
from .value import Value, read_only

_STORED_KINDS: tuple[type[Covariance], ...] = (Dense, LowRank)

Public = TypeVar("Public", bound="Density")


class Density(Value):
    """A normalised density, and the log of the scale that it has shed."""

    _components: Components[Covariance]
    _names: Names
    _log_mass: float
    # The class of a sum. `Mixture` imports this module, so it enters itself here.
    _sum_class: ClassVar[type["Density"]]
    # Makes a NumPy scalar defer to `__rmul__`; it would take a mixture for a list of components.
    __array_ufunc__ = None

    @classmethod
    def _of(
        cls, components: Components[Covariance], names: Names = None, log_mass: float = 0.0
    ) -> Self:
        """Wrap components that are known to be valid."""
        density = object.__new__(cls)
        density._hold(components, names, log_mass)
        return density

    def _hold(self, components: Components[Covariance], names: Names, log_mass: float) -> None:
        self.__dict__.update(_components=components, _names=names, _log_mass=float(log_mass))

    @property
    def mean(self) -> Array:
        """The mean, of shape (p,)."""
        return read_only(self._components.mean)

    @property
    def names(self) -> Names:
        """The column names, or None."""
        return self._names

    @property
    def log_mass(self) -> float:
        """The log of the scale: ``logpdf(x) + log_mass`` is the unnormalised function."""
        return self._log_mass

    def logpdf(self, X: TableLike) -> Any:
        """The log density at one point, or at each row of a table.

        NaN marks a cell that was not observed, and is integrated out. In one dimension, a vector
        is a list of points.
        """
        rows, is_single = checks.points(X, self._names, self._components.n_columns)
        values = self._components.log_density(rows)
        return values[0] if is_single else values

    def pdf(self, X: TableLike) -> Any:
        """The density: the exponential of `logpdf`."""
        return np.exp(self.logpdf(X))

    def cdf(self, x: ArrayLike) -> Any:
        """In one dimension, the probability of a value up to `x`, in the shape of `x`."""
        return univariate.cdf(self._components, x)

    def ppf(self, q: ArrayLike) -> Any:
        """In one dimension, the quantiles at probabilities `q`: the inverse of `cdf`."""
        return univariate.ppf(self._components, q)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        """`n` independent draws, of shape (n, p)."""
        return self._draw(n, random_state)[0]

    def _draw(self, n: int, random_state: Seed) -> tuple[Array, Array]:
        check_count("The number of draws, n,", n, least=0)
        size = int(n) * self._components.n_columns
        require_room(size, f"{n:,} draws", "Draw them in batches.", MAX_DRAWN_NUMBERS)
        return self._components.sample(n, generator(random_state))

    def marginal(self, columns: Column | Iterable[Column]) -> Self:
        """The distribution of `columns`, in the order given."""
        kept = kept_positions(columns, self._names, self._components.n_columns)
        names = names_at(self._names, kept)
        return self._of(self._components.take_columns(kept), names, self._log_mass)

    def condition(self, given: Mapping[Any, float]) -> Self:
        """The distribution of the other columns, given ``{column: value}``.

        The log density of the given values is added to `log_mass`.
        """
        prior = self._components
        is_given, row = checks.evidence(given, self._names, prior.n_columns)
        if not is_given.any():
            return self
        block = Block(slice(1), row[:, None], is_given[:, None], np.ones(1))
        conditioned, covariance = prior.covariance.given(prior.means, block)
        log_weights = prior.log_weights + conditioned.log_densities[:, 0]
        log_evidence = log_sum(log_weights)
        rest = np.flatnonzero(~is_given)
        means = (prior.means + conditioned.deviations()[..., 0])[:, rest]
        posterior = Components(log_weights - log_evidence, means, covariance)
        names = names_at(self._names, rest)
        return self._of(posterior, names, self._log_mass + log_evidence)

    def observe(self, A: ArrayLike, value: ArrayLike, noise: ArrayLike) -> Self:
        """The posterior after seeing ``value = A x + ε``: Kalman's update of every component.

        The log density of `value` is added to `log_mass`.

        Parameters
        ----------
        A : array-like of shape (m, p)
            A vector is one row, and a number multiplies every column.
        value : array-like of shape (m,)
            What was seen. A number will do for one row.
        noise : float or array-like of shape (m,) or (m, m)
            The covariance of ε, or the variances of its independent parts. It must be positive
            definite; `condition` takes exact values.

        Examples
        --------
        >>> from skgauss import Gaussian
        >>> Gaussian([0, 0], [[1, 0], [0, 1]]).observe([1, 1], 3, noise=1).mean
        array([1., 1.])
        """
        matrix, outputs = self._linear_map(A)
        seen = checks.finite_vector(checks.in_order(value, outputs), "value")
        if len(seen) != len(matrix):
            raise ValueError(
                f"value must have shape ({len(matrix)},), one for each row of A; got {seen.shape}."
            )
        return self._of(*self._observed(matrix, seen[None], np.zeros(1), noise, outputs))

    def observe_any(
        self, A: ArrayLike, values: ArrayLike, noise: ArrayLike, weights: ArrayLike | None = None
    ) -> Any:
        """The posterior after one of several candidate readings, not knowing which.

        It is the `Mixture` ``sum(w * p.observe(A, v, noise) for w, v in zip(weights, values))``,
        found at once. Its components are in the order of this one's, each with every value in turn.

        Parameters
        ----------
        A : array-like of shape (m, p)
            As in `observe`.
        values : array-like of shape (n, m)
            The candidates. Where A has one row, a vector will do.
        noise : float or array-like of shape (m,) or (m, m)
            As in `observe`.
        weights : array-like of shape (n,), optional
            Positive factors, which are not normalised. By default, 1 each.
        """
        matrix, outputs = self._linear_map(A)
        # With one reading to a candidate, a series' labels are those of the candidates.
        ordered = checks.in_order(values, outputs) if np.ndim(values) > 1 else values
        seen = checks.finite_array(ordered, "values")
        if seen.ndim == len(matrix) == 1:
            seen = seen[:, None]
        if seen.shape[1:] != (len(matrix),) or not len(seen):
            raise ValueError(
                f"values must have shape (n, {len(matrix)}), with n at least 1; got {seen.shape}."
            )
        factors = np.ones(len(seen))
        if weights is not None:
            factors = checks.finite_vector(weights, "weights")
        if len(factors) != len(seen) or factors.min() <= 0:
            raise ValueError(f"weights must be {len(seen)} positive numbers, one for each value.")
        return self._sum_class._of(*self._observed(matrix, seen, np.log(factors), noise, outputs))

    def _observed(
        self, matrix: Array, values: Array, log_weights: Array, noise: ArrayLike, outputs: Names
    ) -> tuple[Components[Covariance], Names, float]:
        prior, size = self._components, len(matrix)
        require_dense_room(len(prior) * len(values), max(size, prior.n_columns))
        added = checks.noise_matrix(noise, size, outputs)
        if not is_positive_definite(Dense(added[None]), checks.round_off_of(noise)):
            raise ValueError(
                "noise must be positive definite, or the posterior would have no density. "
                "For a column that is seen exactly, use condition."
            )
        posterior, log_evidence = observed(prior, matrix, values, log_weights, added)
        return posterior, self._names, self._log_mass + log_evidence

    def affine(
        self,
        A: ArrayLike,
        b: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        names: Iterable[str] | bool | None = None,
    ) -> Self:
        """The distribution of A x + b + ε.

        Parameters
        ----------
        A : array-like of shape (m, p)
            A vector is one row, and a number multiplies every column.
        b : float or array-like of shape (m,), optional
            The shift.
        noise : float or array-like of shape (m,) or (m, m), optional
            The covariance of ε, or the variances of its independent parts.
        names : sequence of str or True, optional
            Names for the m columns of the result, or True to keep the present ones.
        """
        parts = self._components
        matrix, outputs = self._linear_map(A)
        size = len(matrix)
        if names is True and outputs and set(outputs) == set(self._names or ()):
            # The rows of A say which of the present columns each one becomes.
            names = outputs
        elif isinstance(names, bool):
            names = self._names if names else None
        new_names = checked_names(names, size)
        shift = checks.finite_array(0 if b is None else checks.in_order(b, outputs), "b")
        if shift.shape not in ((), (size,)):
            raise ValueError(
                f"b must have shape ({size},), one for each row of A; got {shift.shape}."
            )
        require_dense_room(len(parts), size)
        matrices = parts.covariance.projected(matrix)
        # Where rows of A are dependent, its round-off enters the variance squared.
        round_off: float | Array = checks.round_off_of(A) ** 2
        if noise is not None:
            added = checks.noise_matrix(noise, size, outputs)
            noise_round_off = checks.round_off_of(noise)
            if not checks.is_semi_definite(added, noise_round_off):
                raise ValueError(
                    "noise must be positive semi-definite, but it has a negative variance."
                )
            matrices += added
            if noise_round_off:
                variances = np.maximum(diagonals(matrices), np.finfo(np.float64).tiny)
                round_off = round_off + noise_round_off * added.diagonal() / variances
        covariance = checks.positive_definite(matrices, "The covariance of A x + noise", round_off)
        mapped = Components(parts.log_weights, parts.means @ matrix.T + shift, covariance)
        return self._of(mapped, new_names, self._log_mass)

    def _linear_map(self, A: ArrayLike) -> tuple[Array, Names]:
        """A as a matrix over our columns, and the names of its rows where they are known."""
        n_columns = self._components.n_columns
        matrix = checks.finite_array(checks.in_order(A, self._names), "A")
        if matrix.ndim == 0:
            require_dense_room(1, n_columns)
            return matrix * np.eye(n_columns), self._names
        matrix = np.atleast_2d(matrix)
        if matrix.shape[1:] != (n_columns,) or not len(matrix):
            raise ValueError(f"A must have shape (m, {n_columns}); got {matrix.shape}.")
        return matrix, checks.row_names(A)

    def __add__(self, other: object) -> Any:
        if not isinstance(other, Density):
            # `sum` starts from 0.
            return self if isinstance(other, Real) and other == 0 else NotImplemented
        ours = self._components
        theirs = aligned_components(other, self._names, ours.n_columns)
        require_dense_room(len(ours) + len(theirs), ours.n_columns)
        log_mass = np.logaddexp(self._log_mass, other._log_mass)
        our_share, their_share = self._log_mass - log_mass, other._log_mass - log_mass
        both = Components(
            np.concatenate([ours.log_weights + our_share, theirs.log_weights + their_share]),
            np.concatenate([ours.means, theirs.means]),
            Dense(np.concatenate([ours.covariance.matrices, theirs.covariance.matrices])),
        )
        return self._sum_class._of(both, self._names or other._names, log_mass)

    def __radd__(self, other: object) -> Any:
        return self.__add__(other)

    def _scaled(self, scale: object, power: int = 1) -> Any:
        """This times a power of a number; NotImplemented for anything but a number."""
        if isinstance(scale, np.ndarray):
            scale = scale[()]
        if not isinstance(scale, Real):
            return NotImplemented
        if not 0 < float(scale) < np.inf:
            raise ValueError(
                f"A distribution can be scaled only by a positive, finite number; got {scale}. "
                "Leave a term of weight 0 out of the sum."
            )
        log_mass = self._log_mass + power * np.log(float(scale))
        return self._of(self._components, self._names, log_mass)

    def _product(self, other: "Density") -> tuple[Components[Covariance], Names, float]:
        theirs = aligned_components(other, self._names, self._components.n_columns)
        product, log_integral = multiply(self._components, theirs)
        return product, self._names or other._names, self._log_mass + other._log_mass + log_integral

    def _state(self) -> dict[str, Any]:
        parts = self._components
        return {
            "log_weights": parts.log_weights,
            "means": parts.means,
            **dict(zip(parts.covariance.stored_as, parts.covariance.arrays(), strict=True)),
            "names": self._names,
            "log_mass": self._log_mass,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        kind = next(kind for kind in _STORED_KINDS if kind.stored_as[0] in state)
        covariance = kind(*(state[key] for key in kind.stored_as))
        parts = Components(state["log_weights"], state["means"], covariance)
        self._hold(parts, state["names"], state["log_mass"])


def density_of(
    kind: type[Public],
    components: Components[Covariance],
    names: Names = None,
    log_mass: float = 0.0,
) -> Public:
    """A `Gaussian` or a `Mixture` around components that are known to be valid."""
    return kind._of(components, names, log_mass)


def components_of(density: Density) -> Components[Covariance]:
    """The numbers inside a density, which are not copied and must not be changed."""
    return density._components


def aligned_components(density: Density, names: Names, n_columns: int) -> Components[Covariance]:
    """A density's components, with its columns checked against these and put in their order."""
    parts = density._components
    order = alignment(names, n_columns, density.names, parts.n_columns)
    return parts if order is None else parts.take_columns(order)
