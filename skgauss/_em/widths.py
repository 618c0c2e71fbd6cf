"""The least width of a mixture's components.

A component can sit on one value of a discrete column, where its likelihood grows without bound and
any other value is all but impossible. A value stands for the whole step around it, so no component
may be narrower than that step, unless the table as a whole is.
"""

import numpy as np

from .._kernels.linalg import invert_lower, symmetrised
from .._support.types import Array
from .._tables.outliers import tally
from .._tables.sample import Sample


def narrowest_covariance(sample: Sample, overall: Array) -> Array | None:
    """(p, p): what every component's covariance must exceed. None if no value repeats."""
    steps = np.array([_typical_step(column, sample.weights) for column in sample.X.T])
    if not steps.any():
        return None
    # A uniform spread over the step has this variance.
    axes, ratios = _relative(overall, np.diag(steps**2 / 12))
    return symmetrised((axes * ratios.clip(0, 1)) @ axes.T)


def widened_to(matrices: Array, narrowest: Array | None) -> Array:
    """The likeliest covariances that are in no direction narrower than `narrowest`."""
    if narrowest is None:
        return matrices
    try:
        np.linalg.cholesky(matrices - narrowest)
    except np.linalg.LinAlgError:
        axes, ratios = _relative(matrices, narrowest)
        return matrices + symmetrised((axes * np.maximum(ratios - 1, 0)[:, None]) @ axes.mT)
    return matrices


def _relative(matrices: Array, other: Array) -> tuple[Array, Array]:
    """A and d with A Aᵀ = `matrices` and A diag(d) Aᵀ = `other`."""
    factors = np.linalg.cholesky(matrices)
    whiteners = invert_lower(factors)
    ratios, vectors = np.linalg.eigh(whiteners @ other @ whiteners.mT)
    return factors @ vectors, ratios


def _typical_step(column: Array, weights: Array) -> float:
    """The median distance to the next value, over pairs of rows that share a value."""
    values, totals = tally(column, weights)
    pairs = totals * np.maximum(totals - 1, 0)
    if len(values) < 2 or not pairs.any():
        return 0.0
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[:-1], gaps[1:])
    return float(np.quantile(nearest, 0.5, weights=pairs, method="inverted_cdf"))
