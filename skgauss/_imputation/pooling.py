"""Rubin's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from .._algebra.checks import finite_array
from .._support.parameters import check_probability
from .._support.storage import Stored, public


@public
@dataclass(frozen=True, eq=False)
class PooledEstimate(Stored):
    """What `pool` returns. Each field is a number, or an array shaped like one estimate.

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
    """

    estimate: Any
    std_error: Any
    df: Any
    lower: Any
    upper: Any


def pool(
    estimates: ArrayLike,
    variances: ArrayLike,
    df_complete: float | None = None,
    coverage: float = 0.95,
) -> PooledEstimate:
    """Combine one analysis of each completed table, by Rubin's rules.

    Parameters
    ----------
    estimates : array-like of shape (m,) or (m, q)
        The estimate from each of m ≥ 2 completed tables.
    variances : array-like of shape (m,), (m, q) or (m, q, q)
        Their squared standard errors, or their covariance matrices.
    df_complete : float, optional
        The degrees of freedom that the analysis would have without holes, such as the rows less
        the coefficients. Giving it applies Barnard and Rubin's small-sample correction.
    coverage : float, default=0.95
        The confidence level of the interval.

    Returns
    -------
    PooledEstimate

    Examples
    --------
    >>> from skgauss import pool
    >>> pooled = pool([1.0, 1.2, 0.8], [0.04, 0.05, 0.03])
    >>> round(pooled.estimate, 3), round(pooled.std_error, 3)
    (1.0, 0.306)
    """
    check_probability("coverage", coverage)
    values, spreads = finite_array(estimates, "estimates"), finite_array(variances, "variances")
    if values.ndim == 0 or len(values) < 2:
        raise ValueError("pool needs estimates from at least 2 imputations.")
    if values.ndim == 2 and spreads.shape == (*values.shape, values.shape[1]):
        spreads = spreads.diagonal(axis1=1, axis2=2)
    if spreads.shape != values.shape:
        raise ValueError(
            f"variances must have the shape of estimates, {values.shape}; got {spreads.shape}."
        )
    if (spreads < 0).any():
        raise ValueError("variances must not be negative: pass squared standard errors.")
    if df_complete is not None and not df_complete > 0:
        raise ValueError(f"df_complete must be positive or None; got {df_complete!r}.")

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
    fields = estimate, np.sqrt(total), df, estimate - margin, estimate + margin
    return PooledEstimate(*(float(field) if values.ndim == 1 else field for field in fields))
