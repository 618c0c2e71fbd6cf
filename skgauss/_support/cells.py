"""Reading a user's table as numbers, with NaN for every way of saying "missing"."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .types import Array, Names, TableLike

_NUMERIC_KINDS = "fiub"
_NOT_NUMBERS = (str, bytes, date, timedelta, np.datetime64, np.timedelta64, complex)
# Squares of larger values, summed over rows, overflow float64.
LARGEST_VALUE = 1e145
_MOST_COLUMNS_LISTED = 10


def describe_columns(columns: Iterable[int], names: Sequence[Any] | None) -> str:
    """``column 'age'`` or ``columns 0, 3``, for a message."""
    labels = [str(j) if names is None else repr(names[j]) for j in columns]
    listed = ", ".join(labels[:_MOST_COLUMNS_LISTED])
    if len(labels) > _MOST_COLUMNS_LISTED:
        listed += f" and {len(labels) - _MOST_COLUMNS_LISTED} more"
    return f"column{'s' if len(labels) > 1 else ''} {listed}"


def column_names(X: TableLike) -> Names:
    """A frame's column names, or the labels of one of its rows, where all are text."""
    if nw.dependencies.is_pandas_series(X):
        names = tuple(X.index)
    else:
        names = tuple(getattr(X, "column_names", getattr(X, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_numbers(X: TableLike) -> Array:
    """X as a numeric array. One that is numeric already is not copied, so it may be on disk."""
    if type(X) is np.ndarray and X.dtype.kind in _NUMERIC_KINDS:
        return X
    if sparse.issparse(X):
        raise TypeError(
            "Sparse input is not supported: its absent cells could mean 0 or missing. "
            "Pass X.toarray(), with NaN in the missing cells."
        )
    if hasattr(X, "columns") and nw.dependencies.is_into_dataframe(X):
        return _read_frame(X)
    if isinstance(X, np.ma.MaskedArray):
        # What lies under the mask need not be a number.
        filled = as_numbers(X.filled(0))
        return np.where(np.ma.getmaskarray(X), np.nan, filled)
    array = np.asarray(X)
    if array.dtype.kind in _NUMERIC_KINDS:
        return array
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real and imaginary parts.")
    if not isinstance(X, np.ndarray):
        # One word in a list of rows turns all its numbers into text, and would hide the culprit.
        array = np.asarray(X, dtype=object)
    if array.ndim != 2:
        return _read_objects(array.ravel(), "X").reshape(array.shape)
    columns = [_read_objects(column, f"column {j}") for j, column in enumerate(array.T)]
    return np.array(columns).T


def as_float64(cells: Array, names: Names = None, marker: float = np.nan) -> Array:
    """Some rows of `as_numbers` in float64, refusing infinities. May be the input: never write."""
    values = np.asarray(cells, dtype=np.float64)
    if marker == marker:
        values = np.where(cells == marker, np.nan, values)
    flat = values.ravel(order="K")
    # One fast product clears a table that is finite throughout; one with holes needs two passes.
    if not np.vdot(flat, flat) < LARGEST_VALUE**2 and (
        np.fmax.reduce(flat) > LARGEST_VALUE or np.fmin.reduce(flat) < -LARGEST_VALUE
    ):
        culprits = np.flatnonzero((np.abs(values) > LARGEST_VALUE).any(axis=0))
        raise ValueError(
            f"X contains infinity or a value too large to square, in "
            f"{describe_columns(culprits, names)}. Replace it with NaN if it means missing."
        )
    return values


def _read_frame(X: TableLike) -> Array:
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = set(X.dtypes)
        if all(dtype.kind in _NUMERIC_KINDS for dtype in dtypes):
            if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
                return X.to_numpy()
            single = all(str(dtype).lower() == "float32" for dtype in dtypes)
            return X.to_numpy(dtype=np.float32 if single else np.float64, na_value=np.nan)
    if nw.dependencies.is_polars_dataframe(X) and all(dtype.is_float() for dtype in set(X.dtypes)):
        return X.to_numpy()
    frame = nw.from_native(X, eager_only=True)
    columns = [_read_series(series) for series in frame.iter_columns()]
    return np.array(columns).T.reshape(frame.shape)


def _read_series(series: nw.Series[Any]) -> Array:
    values = series.to_numpy()
    if values.dtype.kind in _NUMERIC_KINDS:
        return values.astype(np.float64)
    present = ~series.is_null().to_numpy()
    numbers = np.full(len(values), np.nan)
    numbers[present] = _read_objects(values[present], f"column {series.name!r}")
    return numbers


def _read_objects(values: Array, where: str) -> Array:
    kinds = set(map(type, values))
    for kind in kinds:
        if issubclass(kind, _NOT_NUMBERS):
            example = next(value for value in values if type(value) is kind)
            raise ValueError(
                f"Only numbers and missing cells can be modelled, but {where} holds text, dates "
                f"or other values that are not numeric, such as {example!r}. Encode it as "
                "numbers, or leave it out with a ColumnTransformer."
            )
    # pandas need not be installed, so its marker is known by name.
    markers = {kind for kind in kinds if kind.__name__ == "NAType"}
    if markers:
        values = np.array([None if type(value) in markers else value for value in values])
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot read {where} as numbers: {error}") from None
