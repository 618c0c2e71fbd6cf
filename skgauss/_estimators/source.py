"""Getting a distribution from an `estimator=` parameter."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._algebra.density import Density, aligned_components
from .._em.fitting import Fit
from .._em.loop import Control
from .._imputation.choice import fit_automatic
from .._imputation.draws import BoundedDraws
from .._imputation.origins import Origins
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.table import Table
from .base import GaussianEstimator, innermost, is_fixed
from .conversion import from_sklearn, reader_for
from .progress import Progress


def takes_weights(estimator: Any) -> bool:
    source = innermost(estimator)
    return source is None or is_fixed(source) or has_fit_parameter(source, "sample_weight")


def fit_source(
    estimator: Any,
    table: Table,
    progress: Progress,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """The estimator's distribution, over the table's columns in their order and units."""
    if not is_fixed(estimator):
        reader_for(estimator)
        estimator = clone(estimator)
        if estimator.get_params(deep=False).get("random_state", 0) is None:
            estimator.set_params(random_state=int(rng.integers(2**31)))
        if isinstance(estimator, GaussianEstimator):
            with progress.handed_to(estimator):
                estimator.fit(table)
        else:
            rows, keywords = _for_scikit_learn(estimator, table, control, rng)
            estimator.fit(rows, **keywords)
    density = estimator if isinstance(estimator, Density) else from_sklearn(estimator)
    return Fit(
        aligned_components(density, table.names, len(table.columns.means)),
        getattr(estimator, "n_iter_", 0),
        getattr(estimator, "converged_", True),
    )


def _for_scikit_learn(
    estimator: Any, table: Table, control: Control, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """Complete rows, and their weights in the form that the estimator takes."""
    columns, name = table.columns, type(estimator).__name__
    if table.is_lazy:
        raise TypeError(
            f"{name} cannot be fitted on a Dask array. Fit it on a sample and pass it inside "
            "FrozenEstimator, or use a skgauss estimator."
        )
    X = table.read()
    is_used = ~np.isnan(X).all(axis=1) & (True if table.weights is None else table.weights > 0)
    X = X[is_used]
    if np.isnan(X).any():
        # Dropping rows would lose data and bias the rest, and conditional means would shrink the
        # spread. One draw from the default model does neither.
        origins = Origins.of_numbers(columns.is_binary[columns.varying])
        model = columns.restore(
            fit_automatic(Rows.of(table), origins, None, control, rng).components
        )
        unbounded = np.full(X.shape[1], np.inf)
        X = BoundedDraws(model, -unbounded, unbounded, columns.is_binary, rng).complete(X)
    if table.weights is None:
        return X, {}
    weights = table.weights[is_used]
    if takes_weights(estimator):
        return X, {"sample_weight": weights}
    if not np.allclose(weights, np.round(weights), rtol=1e-9, atol=0):
        raise ValueError(
            f"{name} takes no sample_weight, so weights must be whole numbers that repeat rows. "
            "Use a skgauss estimator for fractional ones."
        )
    return np.repeat(X, np.round(weights).astype(np.intp), axis=0), {}
