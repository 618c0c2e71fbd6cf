"""The distribution function of one column, and its inverse."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.layout import slices
from .._kernels.marginals import Marginals
from .._support.numbers import as_numbers
from .._support.types import Array


def cdf(parts: Components[Covariance], x: ArrayLike) -> Any:
    weights, means, deviations = _column(parts, "cdf")
    given = np.asarray(as_numbers(x), dtype=np.float64)
    if len(parts) == 1:
        return ndtr((given - means.item()) / deviations.item())

    def at(points: Array) -> Array:
        # The total is summed beside the others, in the same order, so the cdf ends at exactly 1.
        terms = np.append(points, np.inf) - means
        terms /= deviations
        ndtr(terms, out=terms)
        terms *= weights
        sums = terms.sum(axis=0)
        return sums[:-1] / sums[-1]

    return _in_batches(at, given, len(parts))


def ppf(parts: Components[Covariance], q: ArrayLike) -> Any:
    _, means, deviations = column = _column(parts, "ppf")
    levels = np.asarray(as_numbers(q), dtype=np.float64)
    if ((levels < 0) | (levels > 1)).any():
        raise ValueError("q must hold probabilities from 0 to 1, such as 0.95.")
    if len(parts) == 1:
        return ndtri(levels) * deviations.item() + means.item()

    def at(batch: Array) -> Array:
        found = np.select([batch == 0, batch == 1], [-np.inf, np.inf], np.nan)
        is_inside = (batch > 0) & (batch < 1)
        inside = batch[is_inside]
        copies = (np.broadcast_to(array, (len(parts), len(inside))) for array in column)
        found[is_inside] = Marginals(*copies).quantiles(inside)
        return found

    return _in_batches(at, levels, len(parts))


def _column(parts: Components[Covariance], method: str) -> tuple[Array, Array, Array]:
    """Weights, means and standard deviations, each (K, 1)."""
    if parts.n_columns != 1:
        raise ValueError(
            f"{method} is for one dimension, and this distribution has {parts.n_columns} columns. "
            f"Choose one first: marginal(column).{method}(...)."
        )
    return parts.weights[:, None], parts.means, np.sqrt(parts.covariance.variances)


def _in_batches(function: Callable[[Array], Array], values: Array, n_components: int) -> Any:
    flat, results = values.ravel(), np.empty(values.size)
    for batch in slices(len(flat), n_components):
        results[batch] = function(flat[batch])
    return results.reshape(values.shape)[()]
