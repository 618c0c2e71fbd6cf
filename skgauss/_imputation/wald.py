"""The pooled Wald test, known as D1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, gammaincc

from .._kernels.linalg import outer
from .._support.names import abridged
from .._support.report import Report
from .._support.storage import Stored, public
from .._support.types import Array


@public
@dataclass(frozen=True, repr=False)
class WaldTest(Stored):
    """A test that several pooled terms are all zero. `PooledEstimate.test` makes it.

    Attributes
    ----------
    names : tuple of str
        The terms that were tested.
    statistic : float
        It has an F distribution if they are all zero.
    df_numerator : int
    df_denominator : float
    p_value : float
    variance_increase : float
        How much the holes add to the terms' variance on average, as a share of it.

    Examples
    --------
    >>> from skgauss import pool
    >>> test = pool([1.0, 1.2, 0.8], [0.04, 0.05, 0.03]).test(0)
    >>> round(test.statistic, 2), round(test.p_value, 3)
    (10.71, 0.016)
    """

    names: tuple[str, ...]
    statistic: float
    df_numerator: int
    df_denominator: float
    p_value: float
    variance_increase: float

    def _report(self) -> Report:
        shown = "statistic", "df_numerator", "df_denominator", "p_value"
        return Report(
            f"Pooled Wald test of {', '.join(abridged(list(self.names)))}",
            ["all zero"],
            {name: [getattr(self, name)] for name in shown},
        )

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


def wald_test(
    names: tuple[str, ...], estimates: Array, within: Array, df_complete: float | None
) -> WaldTest:
    """From (m, k) estimates and the (k, k) mean of their covariance matrices."""
    n_imputations, n_terms = estimates.shape
    # On the scale of correlations, the rank does not depend on the terms' units.
    scales = np.sqrt(within.diagonal())
    correlations = within / outer(np.where(scales > 0, scales, 1))
    if not scales.all() or np.linalg.matrix_rank(correlations) < n_terms:
        raise ValueError(
            "The covariance matrix of these terms is singular, so they cannot be tested together. "
            "Leave out any term that the others determine."
        )
    precision = np.linalg.inv(correlations)
    standard = estimates / scales
    mean = standard.mean(axis=0)
    # Measured from the first, estimates that all agree have a variance of exactly 0.
    changes = standard - standard[0]
    changes -= changes.mean(axis=0)
    between = changes.T @ changes / (n_imputations - 1)
    # A few imputations cannot estimate a whole matrix, so every term is given the same increase.
    increase = float((1 + 1 / n_imputations) * np.sum(between * precision) / n_terms)
    statistic = float(mean @ precision @ mean / (n_terms * (1 + increase)))
    df = _large_sample_df(increase, n_terms, n_imputations)
    if df_complete is not None:
        df = _small_sample_df(increase, n_terms * (n_imputations - 1), df_complete, df)
    p_value = (
        gammaincc(n_terms / 2, n_terms * statistic / 2)
        if np.isinf(df)
        else fdtrc(n_terms, df, statistic)
    )
    return WaldTest(names, statistic, n_terms, df, float(p_value), increase)


def _large_sample_df(increase: float, n_terms: int, n_imputations: int) -> float:
    """Li, Raghunathan and Rubin's (1991)."""
    t = n_terms * (n_imputations - 1)
    if increase <= 0:
        return np.inf
    if t > 4:
        return 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
    return t * (1 + 1 / n_terms) * (1 + 1 / increase) ** 2 / 2


def _small_sample_df(increase: float, t: int, df_complete: float, large_sample: float) -> float:
    """Reiter's (2007), where the variance between imputations has `t` degrees of freedom."""
    complete = df_complete * (df_complete + 1) / (df_complete + 3)
    if increase <= 0:
        return complete
    if t <= 4 or complete <= 4 * (1 + increase * t / (t - 2)):
        # The formula falls to 4 at these bounds, and beyond them it can even be negative.
        return min(4.0, complete, large_sample)
    a = increase * t / (t - 2)
    c1, c2 = complete - 2 * (1 + a), complete - 4 * (1 + a)
    series = (
        c1 / ((1 + a) ** 2 * c2)
        + 8 * c1 / ((1 + a) * c2**2)
        + 4 / ((1 + a) * c2)
        + 4 / (c2 * c1)
        + 16 * c1 / c2**3
        + 8 / c2**2
    )
    return 4 + 1 / (1 / c2 + a**2 * series / (t - 4))
