"""Rubin's rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from .._algebra.checks import finite_array
from .._support.names import Column, abridged, checked_names, listed_columns, positions
from .._support.parameters import check_probability
from .._support.report import Report
from .._support.storage import Stored, public
from .._support.types import Array, Names
from .results import read_results
from .wald import WaldTest, wald_test


@public
@dataclass(frozen=True, repr=False, eq=False)
class PooledEstimate(Stored):
    """Estimates pooled over imputations, as `pool` returns them. They print as a table.

    Each figure is a number, or an array shaped like one estimate.

    Attributes
    ----------
    estimate
        The mean of the estimates.
    std_error
        Its standard error, from the variance within and between imputations.
    df
        The degrees of freedom of its t distribution.
    lower, upper
        The confidence interval.
    missing_information
        The fraction of the information about it that the holes took away.
    names : tuple of str or None
        The terms, if they have names.
    """

    estimate: Any
    std_error: Any
    df: Any
    lower: Any
    upper: Any
    missing_information: Any = None
    names: Names = None
    # What `test` needs: each table's estimates, and the mean of their variances or covariances.
    _estimates: Array | None = None
    _within: Array | None = None
    _df_complete: float | None = None

    def __post_init__(self) -> None:
        if self.missing_information is None:
            # Only imputations that all agree give infinite degrees of freedom.
            known = np.where(np.isinf(self.df), 0.0, np.nan)
            object.__setattr__(self, "missing_information", _plain(known))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore({field.name: state.get(field.name) for field in fields(self)})
        self.__post_init__()

    @property
    def p_value(self) -> Any:
        """The two-sided p-value of the t test that the term is zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.abs(self.estimate) / self.std_error
        return _plain(np.where(np.greater(self.df, 0), 2 * stdtr(self.df, -ratio), 1.0))

    def test(self, names: Column | Iterable[Column]) -> WaldTest:
        """Test that some terms are all zero, by the pooled Wald test (mice's ``D1``).

        Parameters
        ----------
        names : str, int or a list of them
            Terms, by name or position. A category's name in a formula, such as ``"species"``,
            stands for all its terms, such as ``"species[T.Gentoo]"``.

        Returns
        -------
        WaldTest

        Notes
        -----
        Given the complete data's degrees of freedom, those of the test are Reiter's. They need
        (terms tested) × (imputations − 1) to exceed 4, and enough rows; otherwise they are at most
        4, which is cautious.

        Examples
        --------
        >>> import numpy as np
        >>> from skgauss import pool
        >>> estimates = [[0.5, 0.1], [0.6, 0.2], [0.4, 0.2], [0.5, 0.0]]
        >>> pooled = pool(estimates, [0.04 * np.eye(2)] * 4, names=["a", "b"])
        >>> round(pooled.test(["a", "b"]).p_value, 2)
        0.09
        """
        if self._estimates is None or self._within is None:
            raise ValueError(
                "This result does not hold each table's estimates, which test needs. Call pool "
                "again."
            )
        chosen = self._positions(names)
        if self._within.ndim == 1 and len(chosen) > 1:
            raise ValueError(
                "Testing several terms needs their covariances. Give pool fitted results, or "
                "covariance matrices in place of variances."
            )
        if self._within.ndim == 1:
            within = self._within[chosen, None]
        else:
            within = self._within[np.ix_(chosen, chosen)]
        labels = self._labels()
        tested = tuple(labels[j] for j in chosen)
        return wald_test(tested, self._estimates[:, chosen], within, self._df_complete)

    def to_pandas(self) -> Any:
        """The table as a ``pandas.DataFrame``, indexed by term. It needs pandas."""
        return self._report().to_pandas()

    def _labels(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(np.size(self.estimate))))

    def _positions(self, names: Column | Iterable[Column]) -> Array:
        known = self.names or ()
        terms: list[Column] = []
        for name in listed_columns(names):
            terms += [name] if not isinstance(name, str) or name in known else self._levels(name)
        if not terms:
            raise ValueError("test needs at least one term.")
        return positions(terms, self.names, np.size(self.estimate))

    def _levels(self, category: str) -> list[str]:
        """The terms that a formula made from a category."""
        known = self.names or ()
        if levels := [term for term in known if re.sub(r"\[.*?\](?=:|$)", "", term) == category]:
            return levels
        listed = ", ".join(abridged(list(map(repr, known)))) or "unnamed: give positions"
        raise ValueError(f"There is no term {category!r}. The terms are {listed}.")

    def _report(self) -> Report:
        shown = "estimate", "std_error", "df", "p_value", "lower", "upper", "missing_information"
        count = "" if self._estimates is None else f" from {len(self._estimates)} imputations"
        columns = {name: np.ravel(getattr(self, name)) for name in shown}
        return Report(f"Pooled estimates{count}{self._level()}", self._labels(), columns)

    def _level(self) -> str:
        """The intervals' coverage, read from their width, since older results did not store it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.ravel(np.subtract(self.upper, self.estimate) / self.std_error)
        levels = (2 * stdtr(np.ravel(self.df), reach) - 1)[np.isfinite(reach)]
        return f", with {100 * np.median(levels):.4g}% intervals" if len(levels) else ""

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


def pool(
    estimates: ArrayLike | Iterable[Any],
    variances: ArrayLike | None = None,
    df_complete: float | None = None,
    coverage: float = 0.95,
    *,
    names: Iterable[str] | None = None,
) -> PooledEstimate:
    """Combine one analysis of each completed table, by Rubin's rules.

    Parameters
    ----------
    estimates : list of fitted results, or array-like of shape (m,) or (m, q)
        The result or the estimate from each of m ≥ 2 completed tables. A result has ``params`` and
        ``cov_params()``, as statsmodels' do. Results' terms are matched by name.
    variances : array-like of shape (m,), (m, q) or (m, q, q), optional
        The estimates' squared standard errors, or their covariance matrices. Leave it out with
        fitted results.
    df_complete : float, optional
        The degrees of freedom that the analysis would have without holes, such as the rows less
        the coefficients. It brings Barnard and Rubin's small-sample correction. By default it is
        the results' least ``df_resid``, if they have one. ``numpy.inf`` means no correction.
    coverage : float, default=0.95
        The confidence level of the interval.
    names : list of str, optional
        The terms' names. By default, those of the results.

    Returns
    -------
    PooledEstimate

    Examples
    --------
    >>> from skgauss import pool
    >>> pooled = pool([1.1, 1.3, 0.9], [0.04, 0.05, 0.03], names=["slope"])
    >>> pooled
    Pooled estimates from 3 imputations, with 95% intervals
           estimate  std_error     df  p_value  lower  upper  missing_information
    -----------------------------------------------------------------------------
    slope     1.100      0.306  6.125    0.011  0.356  1.844                0.665
    >>> round(pooled.std_error, 3)
    0.306
    """
    check_probability("coverage", coverage)
    given: Any = estimates
    if variances is None:
        analyses = read_results(estimates)
        given, variances = analyses.estimates, analyses.covariances
        names = analyses.names if names is None else names
        df_complete = analyses.df_complete if df_complete is None else df_complete
    elif isinstance(given, list | tuple) and any(hasattr(each, "cov_params") for each in given):
        raise TypeError("Fitted results hold their own variances: leave variances out.")
    values, spreads, within = _checked(given, variances)
    if df_complete is not None and not df_complete > 0:
        raise ValueError(f"df_complete must be positive or None; got {df_complete!r}.")
    df_complete = None if df_complete is None or np.isinf(df_complete) else df_complete

    count, estimate = len(values), values.mean(axis=0)
    between = (1 + 1 / count) * (values - values[0]).var(axis=0, ddof=1)
    total = spreads.mean(axis=0) + between
    missing_share = between / np.where(total > 0, total, 1)
    with np.errstate(divide="ignore"):
        reciprocal = missing_share**2 / (count - 1)
        if df_complete is not None:
            observed = df_complete * (1 - 2 / (df_complete + 3)) * (1 - missing_share)
            reciprocal = reciprocal + 1 / observed
        df = 1 / reciprocal
    margin = np.where(df > 0, stdtrit(df, (1 + coverage) / 2), np.inf) * np.sqrt(total)
    return PooledEstimate(
        estimate=_plain(estimate),
        std_error=_plain(np.sqrt(total)),
        df=_plain(df),
        lower=_plain(estimate - margin),
        upper=_plain(estimate + margin),
        missing_information=_plain(missing_share + (1 - missing_share) * 2 / (df + 3)),
        names=checked_names(names, estimate.size),
        _estimates=values.reshape(count, -1),
        _within=within,
        _df_complete=df_complete,
    )


def _checked(estimates: ArrayLike, variances: ArrayLike) -> tuple[Array, Array, Array]:
    """The estimates, their variances, and the mean covariance matrix, or else mean variances."""
    values, spreads = finite_array(estimates, "estimates"), finite_array(variances, "variances")
    if values.ndim == 0 or len(values) < 2:
        raise ValueError("pool needs estimates from at least 2 imputations.")
    are_matrices = values.ndim == 2 and spreads.shape == (*values.shape, values.shape[1])
    if not are_matrices and spreads.shape != values.shape:
        raise ValueError(
            f"variances must have the shape of estimates, {values.shape}; got {spreads.shape}."
        )
    within = spreads.mean(axis=0) if are_matrices else spreads.mean(axis=0).ravel()
    if are_matrices:
        spreads = spreads.diagonal(axis1=1, axis2=2)
    if (spreads < 0).any():
        raise ValueError("variances must not be negative: pass squared standard errors.")
    return values, spreads, within


def _plain(values: Array) -> Any:
    return values if np.ndim(values) else float(values)
