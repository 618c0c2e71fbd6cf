"""From a user's X and weights to a `Table`."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._support.names import abridged, checked_names, column_labels, column_names
from .._support.numbers import as_numbers
from .._support.types import Names, TableLike
from .._support.warn import warn


def is_dask_array(X: TableLike) -> bool:
    """Known by its module, so that Dask is imported only by those who use it."""
    return type(X).__module__.startswith("dask.array")


def read_cells(X: TableLike, marker: float = np.nan) -> tuple[Any, Names]:
    """The numbers of a table with at least one row and column, and its column names."""
    if nw.dependencies.is_dask_dataframe(X) or nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(
            "A lazy frame is not supported: collect it, or pass X.to_dask_array(lengths=True)."
        )
    names = column_names(X)
    if names is not None:
        checked_names(names, len(names))
    cells: Any = X if is_dask_array(X) else as_numbers(X, marker)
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
    if reset:
        _record_columns(estimator, X, cells, names)
        return
    known, model = getattr(estimator, "feature_names_in_", None), type(estimator).__name__
    if known is not None and names is not None:
        _require_same_labels(tuple(known), names)
    elif known is not None:
        warn(f"X does not have valid feature names, but {model} was fitted with feature names")
    elif names is not None:
        warn(f"X has feature names, but {model} was fitted without feature names")
    elif (labels := recorded_labels(estimator)) and (given := labels_as_text(X)):
        _require_same_labels(labels, given)
    if cells.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {cells.shape[1]} features, but {model} is expecting "
            f"{estimator.n_features_in_} features as input."
        )


def labels_as_text(X: TableLike) -> Names:
    """Labels of any type, in a form that can be stored."""
    return tuple(map(str, column_labels(X))) or None


def recorded_labels(estimator: BaseEstimator) -> Names:
    """The labels seen in `fit`, where they were not names: integers, say."""
    return getattr(estimator, "_column_labels", None)


def _record_columns(estimator: BaseEstimator, X: TableLike, cells: Any, names: Names) -> None:
    validate_data(estimator, X if hasattr(X, "columns") else cells, skip_check_array=True)
    # scikit-learn sees no names in a RecordBatch, or where the labels are NumPy's strings.
    if names is not None:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    estimator._column_labels = labels_as_text(X) if names is None else None


def _require_same_labels(known: tuple[str, ...], given: tuple[str, ...]) -> None:
    """The wording is scikit-learn's, whose estimator checks require it."""
    if known == given:
        return
    differences = {
        "unseen at fit time": sorted(set(given) - set(known)),
        "seen at fit time, yet now missing": sorted(set(known) - set(given)),
    }
    details = "".join(
        f"Feature names {how}:\n" + "".join(f"- {label}\n" for label in abridged(labels))
        for how, labels in differences.items()
        if labels
    )
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
