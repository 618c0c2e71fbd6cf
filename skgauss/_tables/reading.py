"""From a user's X and weights to a `Table`."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from .._support.names import is_frame
from .._support.numbers import as_array
from .._support.types import TableLike
from .schema import Schema
from .table import Table
from .weights import counting_scale, read_weights


def tabular(X: TableLike) -> TableLike:
    """X as a frame, a NumPy array or a Dask array, with at least one row and one column."""
    if nw.dependencies.is_dask_dataframe(X) or nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(
            "A lazy frame is not supported: collect it, or pass X.to_dask_array(lengths=True)."
        )
    # Known by its module, so that Dask is imported only by those who use it.
    is_lazy = type(X).__module__.startswith("dask.array")
    if not (is_lazy or is_frame(X)):
        X = as_array(X)
    if len(X.shape) != 2:
        raise ValueError(
            f"Expected a 2D table of rows, got {len(X.shape)}D input. Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if is_lazy:
        X = (X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X).rechunk({1: -1})
    for size, what in zip(X.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"Found a table with 0 {what}(s) (shape={X.shape}) while a minimum of 1 is "
                "required."
            )
    return X


def read_table(
    X: TableLike,
    schema: Schema,
    sample_weight: Any = None,
    marker: float = np.nan,
    n_jobs: int | None = None,
) -> Table:
    """Read a `tabular` X by its schema. The table's weights count rows."""
    cells, marker = schema.read(X, marker)
    table = Table(cells, read_weights(sample_weight, cells), schema, marker, n_jobs)
    scale = counting_scale(table)
    return table if scale == 1 else replace(table, weights=table.weights * scale)


def read_numbers(X: TableLike) -> Table:
    """Read a table of numbers that no fit has seen."""
    X = tabular(X)
    return read_table(X, Schema.of_numbers(X))
