"""What a distribution says about each missing cell: its mean, spread and quantiles."""

from collections.abc import Callable

import numpy as np

from .._kernels.components import Components, Posterior
from .._kernels.covariance import Covariance
from .._kernels.marginals import Marginals
from .._support.types import Array


def per_cell(
    model: Components[Covariance], X: Array, statistic: Callable[[Posterior], Array], *shape: int
) -> Array:
    """(n, *shape, p) results of `statistic`, which are of use only at missing cells."""
    is_partial = np.isnan(X).any(axis=1)
    if is_partial.all():
        return model.map_posteriors(statistic, X, *shape, X.shape[1])
    result = np.zeros((len(X), *shape, X.shape[1]))
    result[is_partial] = model.map_posteriors(statistic, X[is_partial], *shape, X.shape[1])
    return result


def quantiles(posterior: Posterior, levels: tuple[float, ...]) -> Array:
    """(levels, p, n): those of each missing cell."""
    shape = posterior.block.values.shape
    columns, rows = np.nonzero(np.broadcast_to(~posterior.block.observed, shape))
    marginals = Marginals.at(posterior, columns, rows)
    found = np.zeros((len(levels), *shape))
    found[:, columns, rows] = [marginals.quantiles(level) for level in levels]
    return found
