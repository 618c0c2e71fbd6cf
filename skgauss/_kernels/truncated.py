"""The standard normal distribution between two bounds, however far out they lie."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from .._support.types import Array


def log_masses_between(low: Array, high: Array) -> Array:
    _, outer, inner = _in_lower_tail(low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(inner + np.log(-np.expm1(outer - inner)), nan=-np.inf)


def quantiles_between(low: Array, high: Array, levels: Array) -> Array:
    """SciPy's `truncnorm.ppf` without its set-up, which takes longer than a column's draws.

    The result is 0 where the bounds hold no mass that a float can show.
    """
    is_mirrored, outer, inner = _in_lower_tail(low, high)
    levels = np.where(is_mirrored, 1 - levels, levels)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = ndtri_exp(np.logaddexp(outer + np.log1p(-levels), inner + np.log(levels)))
    return np.nan_to_num(np.where(is_mirrored, -found, found), posinf=0, neginf=0)


def _in_lower_tail(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Which intervals are mirrored to where floats resolve them, and log Φ at their two ends."""
    is_mirrored = low > 0
    outer, inner = log_ndtr(np.where(is_mirrored, [-high, -low], [low, high]))
    return is_mirrored, outer, inner
