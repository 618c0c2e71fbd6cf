"""From a user's X and weights to a `Table`."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._algebra.checks import checked_names, smallest_correlation_eigenvalues, symmetric_matrices
from .._algebra.linalg import outer
from .._em.columns import Columns
from .._em.table import Table
from .._support.cells import as_numbers, column_names
from .._support.types import Array, Names, TableLike

# A singular correlation matrix may have eigenvalues this far below 0.
_ROUND_OFF = 1e-7
# A weight below this share of the largest counts as 0: its products would underflow.
_NEGLIGIBLE_WEIGHT = 1e-100


def is_dask_array(X: TableLike) -> bool:
    """Known by its module, so that Dask is imported only by those who use it."""
    return type(X).__module__.startswith("dask.array")


def read_cells(X: TableLike) -> tuple[Any, Names]:
    """The numbers of a table with at least one row and column, and its column names."""
    if nw.dependencies.is_dask_dataframe(X) or nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(
            "A lazy frame is not supported: collect it, or pass X.to_dask_array(lengths=True)."
        )
    names = column_names(X)
    if names is not None:
        checked_names(names, len(names))
    cells: Any = X if is_dask_array(X) else as_numbers(X)
    if cells.ndim != 2:
        raise ValueError(
            f"Expected a 2D table of rows, got {cells.ndim}D input. Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if is_dask_array(cells):
        if np.isnan(cells.shape).any():
            cells = cells.copy().compute_chunk_sizes()
        cells = cells.rechunk({1: -1})
    for size, what in zip(cells.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"Found a table with 0 {what}(s) (shape={cells.shape}) while a minimum of 1 is "
                "required."
            )
    return cells, names


def check_columns(
    estimator: BaseEstimator, X: TableLike, cells: Any, names: Names, reset: bool
) -> None:
    """Record the columns in `fit`, and afterwards require the same ones."""
    known = getattr(estimator, "feature_names_in_", None)
    is_same = (None if known is None else tuple(known)) == names
    # scikit-learn's check takes longer than conditioning a row, so it is left to explain changes.
    if reset or not is_same or cells.shape[1] != estimator.n_features_in_:
        validate_data(
            estimator, X if hasattr(X, "columns") else cells, reset=reset, skip_check_array=True
        )


def read_weights(sample_weight: Any, cells: Any) -> Any:
    """Weights that are finite, not negative and not all zero."""
    if sample_weight is None:
        return None
    weights = sample_weight if is_dask_array(sample_weight) else as_numbers(sample_weight)
    if weights.ndim == 0:
        weights = np.full(len(cells), weights)
    if weights.shape != cells.shape[:1]:
        raise ValueError(
            f"sample_weight must have shape {cells.shape[:1]}, one a row; got {weights.shape}."
        )
    # One number a row is small beside the table, so even lazy weights are checked in memory.
    weights = np.asarray(weights, dtype=np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity; every weight must be finite.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is all zero; at least one weight must be positive.")
    return np.where(weights < _NEGLIGIBLE_WEIGHT * weights.max(), 0, weights)


def read_covariance(cells: Array, n_samples: int) -> tuple[Array, Columns]:
    """The correlation matrix of the columns that vary, and a summary of rows that would give it."""
    matrix = symmetric_matrices(cells, (len(cells), len(cells)), "covariance")
    if smallest_correlation_eigenvalues(matrix) < -_ROUND_OFF:
        raise ValueError(
            "covariance is not positive semi-definite, so no table could have given it. Check its "
            "entries; pairwise correlations are better fitted from the rows, holes and all."
        )
    columns = Columns.of_variances(matrix.diagonal(), n_samples)
    varying = columns.varying
    return matrix[np.ix_(varying, varying)] / outer(columns.scales[varying]), columns


def counting_scale(table: Table) -> float:
    """What to multiply weights by so that they count rows.

    A weight of 3 is three rows. Weights that sum to less than Kish's effective number of rows,
    such as ones normalised to sum to 1, cannot be counts, and are scaled up to that number.
    """
    if table.weights is None:
        return 1.0
    peak = table.weights.max()
    shares = table.weights / peak
    return max(float(shares.sum() / (shares @ shares) / peak), 1.0)
