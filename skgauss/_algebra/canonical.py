"""The canonical form, which may be improper."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.definite import is_positive_definite, without_round_off
from .._kernels.dense import Dense
from .._kernels.linalg import LOG_2PI
from .._support.names import Column, alignment, kept_positions, names_at
from .._support.storage import public
from .._support.types import Array, Names, TableLike
from . import checks
from .value import Value, read_only, show_columns


@public
class Canonical(Value):
    """The function exp(log_scale + η'x − x'Λx / 2), which need not have a finite integral.

    Products and quotients add and subtract the three parameters, so ``(p * q) / q`` is ``p``
    whether or not the steps between are densities. The other operand may be a `Gaussian`.

    Parameters
    ----------
    information : array-like of shape (p,)
        η, the precision times the mean.
    precision : array-like of shape (p, p)
        Λ. It must be symmetric, but need not be positive definite.
    log_scale : float, default=0.0
        The log of the function's value at x = 0.
    names : sequence of str, optional
        Names for the columns.

    Examples
    --------
    >>> from skgauss import Gaussian
    >>> message = Gaussian(0, 4) / Gaussian(1, 1)
    >>> message.is_proper
    False
    >>> Gaussian.from_canonical(message * Gaussian(1, 1)).covariance
    array([[4.]])
    """

    # Held as a function of x − origin. About 0, a mean of 1e9 would leave no digit of the scale.
    _origin: Array
    _slope: Array
    _precision: Array
    _log_height: float
    _names: Names

    def __init__(
        self,
        information: ArrayLike,
        precision: ArrayLike,
        log_scale: float = 0.0,
        names: Iterable[str] | None = None,
    ) -> None:
        slope, own_names, order = checks.named_vector(information, "information", names, precision)
        size = len(slope)
        matrix = checks.matrix_in_order(precision, size, order, "precision")
        # A singular precision is valid, but must not turn proper on the way to float64.
        matrix = without_round_off(matrix, checks.round_off_of(precision))
        height = checks.finite_array(log_scale, "log_scale").item()
        self._hold(np.zeros(size), slope, matrix, height, own_names)

    @classmethod
    def _about(
        cls, origin: Array, slope: Array, precision: Array, log_height: float, names: Names
    ) -> "Canonical":
        form = object.__new__(cls)
        form._hold(origin, slope, precision, log_height, names)
        return form

    def _hold(
        self, origin: Array, slope: Array, precision: Array, log_height: float, names: Names
    ) -> None:
        self.__dict__.update(
            _origin=origin,
            _slope=slope,
            _precision=precision,
            _log_height=float(log_height),
            _names=names,
        )

    def _moved(self, origin: Array) -> tuple[Array, float]:
        """The slope and the log height about another origin."""
        step = origin - self._origin
        bend = self._precision @ step
        return self._slope - bend, float(self._log_height + step @ (self._slope - bend / 2))

    @property
    def information(self) -> Array:
        """η, of shape (p,)."""
        return read_only(self._moved(np.zeros_like(self._origin))[0])

    @property
    def precision(self) -> Array:
        """Λ, of shape (p, p)."""
        return read_only(self._precision)

    @property
    def log_scale(self) -> float:
        """The log of the value at x = 0."""
        return self._moved(np.zeros_like(self._origin))[1]

    @property
    def names(self) -> Names:
        """The column names, or None."""
        return self._names

    @property
    def is_proper(self) -> bool:
        """Whether the integral is finite, so that `Gaussian.from_canonical` applies."""
        return is_positive_definite(Dense(self._precision[None]))

    def log_value(self, X: TableLike) -> Any:
        """The log of the function at one point, or at each row of a table."""
        rows, is_single = checks.points(X, self._names, len(self._origin))
        steps = checks.finite_array(rows, "X") - self._origin
        values = self._log_height + np.vecdot(steps, self._slope - steps @ self._precision / 2)
        return values[0] if is_single else values

    def marginal(self, columns: Column | Iterable[Column]) -> "Canonical":
        """Integrate out every column but `columns`."""
        kept = kept_positions(columns, self._names, len(self._origin))
        dropped = np.setdiff1d(np.arange(len(self._origin)), kept)
        part = Dense(self._precision[None]).take(dropped)
        if not is_positive_definite(part):
            raise ValueError(
                "The integral over the dropped columns is infinite: their precision is not "
                "positive definite (improper). Multiply by a prior on them first."
            )
        across = part.whiteners[0] @ self._precision[np.ix_(dropped, kept)]
        pull = part.whiteners[0] @ self._slope[dropped]
        gained = (len(dropped) * LOG_2PI - part.log_determinants[0] + pull @ pull) / 2
        return self._about(
            self._origin[kept],
            self._slope[kept] - pull @ across,
            self._precision[np.ix_(kept, kept)] - across.T @ across,
            self._log_height + gained,
            names_at(self._names, kept),
        )

    def condition(self, given: Mapping[Any, float]) -> "Canonical":
        """Fix some columns at the values in ``{column: value}``."""
        observed, row = checks.evidence(given, self._names, len(self._origin))
        slope, log_height = self._moved(np.where(observed, row, self._origin))
        rest = np.flatnonzero(~observed)
        precision = self._precision[np.ix_(rest, rest)]
        names = names_at(self._names, rest)
        return self._about(self._origin[rest], slope[rest], precision, log_height, names)

    def _combined(self, other: object, sign: int) -> "Canonical":
        if not isinstance(other, Canonical):
            return NotImplemented
        order = alignment(self._names, len(self._origin), other._names, len(other._origin))
        if order is not None:
            other = other.marginal(order)
        # In each column, stay by the sharper factor: moving that one would cost the most digits.
        is_sharper = np.abs(self._precision.diagonal()) >= np.abs(other._precision.diagonal())
        origin = np.where(is_sharper, self._origin, other._origin)
        slope, height = self._moved(origin)
        other_slope, other_height = other._moved(origin)
        return self._about(
            origin,
            slope + sign * other_slope,
            self._precision + sign * other._precision,
            height + sign * other_height,
            self._names or other._names,
        )

    def __mul__(self, other: object) -> "Canonical":
        return self._combined(other, 1)

    def __truediv__(self, other: object) -> "Canonical":
        return self._combined(other, -1)

    def __repr__(self) -> str:
        columns = show_columns(self._names, len(self._origin))
        return f"Canonical({columns}, is_proper={self.is_proper}, log_scale={self.log_scale:.4g})"
