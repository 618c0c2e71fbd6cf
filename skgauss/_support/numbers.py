"""Reading any array or frame as numbers, with NaN for every way of saying "missing"."""

from datetime import date, timedelta
from numbers import Number
from types import NoneType
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .names import describe_columns, is_arrow, is_frame, is_record_batch
from .types import Array, Names, TableLike

_NUMERIC_KINDS = "fiub"
_NOT_NUMBERS = (
    str,
    bytes,
    date,
    timedelta,
    np.datetime64,
    np.timedelta64,
    complex,
    np.complexfloating,
)
# Squares of larger values, summed over rows, overflow float64.
LARGEST_VALUE = 1e145


def as_numbers(X: TableLike, marker: float = np.nan) -> Array:
    """X as a numeric array. One that is numeric already is not copied, so it may be on disk.

    A float32 column holds `marker` rounded, so it is made NaN wherever columns are brought to a
    common type. Elsewhere it is left to `as_float64`.
    """
    if type(X) in (float, int):
        # This spares asking every library of frames whether a bare number is its own.
        X = np.array(X)
    if type(X) is np.ndarray and X.dtype.kind in _NUMERIC_KINDS:
        return X
    if is_frame(X):
        return _read_frame(X, marker)
    X = as_array(X)
    if isinstance(X, np.ma.MaskedArray):
        # What lies under the mask need not be a number.
        filled = as_numbers(X.filled(0))
        return np.where(np.ma.getmaskarray(X), np.nan, filled)
    if X.dtype.kind in _NUMERIC_KINDS:
        return X
    if X.ndim != 2:
        return objects_as_numbers(X.ravel(), "X").reshape(X.shape)
    return np.array([objects_as_numbers(cells, f"column {j}") for j, cells in enumerate(X.T)]).T


def as_array(X: TableLike) -> Array:
    """Anything but a frame as an array: of numbers where it can be, and with its mask."""
    if sparse.issparse(X):
        raise TypeError(
            "Sparse input is not supported: its absent cells could mean 0 or missing. "
            "Pass X.toarray(), with NaN in the missing cells."
        )
    if isinstance(X, np.ma.MaskedArray):
        return X
    array = np.asarray(_decoded(X) if is_arrow(X, "ChunkedArray") else X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real and imaginary parts.")
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        # One word in a list of rows has turned all its numbers into text.
        return np.asarray(X, dtype=object)
    return array


def as_frame(X: TableLike) -> nw.DataFrame[Any]:
    if is_record_batch(X):
        X = nw.dependencies.get_pyarrow().table(X)
    # NumPy has no 128-bit integers.
    elif nw.dependencies.is_polars_dataframe(X):
        too_wide = [dtype for dtype in set(X.dtypes) if str(dtype) in ("Int128", "UInt128")]
        X = X.cast(dict.fromkeys(too_wide, float)) if too_wide else X
    return nw.from_native(X, eager_only=True)


def has_numeric_dtypes(X: TableLike) -> bool:
    """Whether every column of a frame or an array is numbers by its dtype alone."""
    if nw.dependencies.is_pandas_dataframe(X):
        return all(dtype.kind in _NUMERIC_KINDS for dtype in set(X.dtypes))
    if is_frame(X):
        return all(dtype.is_numeric() for dtype in as_frame(X).schema.dtypes())
    return X.dtype.kind in _NUMERIC_KINDS


def has_one_float_dtype(X: TableLike) -> bool:
    """Of a pandas or polars frame."""
    return {str(dtype) for dtype in set(X.dtypes)} in (
        ({"float32"}, {"float64"})
        if nw.dependencies.is_pandas_dataframe(X)
        else ({"Float32"}, {"Float64"})
    )


def is_null_marker(value: Any) -> bool:
    """None, NaN, NaT or pd.NA. pandas need not be installed, so its marker is known by name."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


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


def _read_frame(X: TableLike, marker: float) -> Array:
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = set(X.dtypes)
        if all(dtype.kind in _NUMERIC_KINDS for dtype in dtypes):
            if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
                return X.to_numpy()
            if np.isnan(marker) or not any(_is_narrow_float(dtype) for dtype in dtypes):
                single = all(_numpy_type(dtype) == np.float32 for dtype in dtypes)
                return X.to_numpy(dtype=np.float32 if single else np.float64, na_value=np.nan)
    elif nw.dependencies.is_polars_dataframe(X):
        dtypes = set(X.dtypes)
        if all(dtype.is_float() for dtype in dtypes) and (len(dtypes) == 1 or np.isnan(marker)):
            return X.to_numpy()
    elif is_arrow(X, "Table") or is_record_batch(X):
        arrow = nw.dependencies.get_pyarrow()
        types = set(X.schema.types)
        if types == {arrow.float32()}:
            return np.asarray(X)
        if types and types <= {arrow.float64(), arrow.int64()}:
            return np.asarray(X, dtype=np.float64)
        X = arrow.table([_decoded(column) for column in X.columns], names=X.column_names)
    frame = as_frame(X)
    columns = [_read_series(series, marker) for series in frame.iter_columns()]
    return np.array(columns).T.reshape(frame.shape)


def _decoded(column: Any) -> Any:
    """Arrow's `to_numpy` gives a null in a dictionary column as one of its levels."""
    is_dictionary = nw.dependencies.get_pyarrow().types.is_dictionary(column.type)
    return column.cast(column.type.value_type) if is_dictionary else column


def _numpy_type(pandas_dtype: Any) -> Any:
    # Nullable and Arrow-backed types name the NumPy type that they hold.
    return getattr(pandas_dtype, "numpy_dtype", pandas_dtype)


def _is_narrow_float(pandas_dtype: Any) -> bool:
    return bool(pandas_dtype.kind == "f" and _numpy_type(pandas_dtype) != np.float64)


def _read_series(series: nw.Series[Any], marker: float) -> Array:
    values = series.to_numpy()
    if values.dtype.kind not in _NUMERIC_KINDS:
        present = ~series.is_null().to_numpy()
        numbers = np.full(len(values), np.nan)
        numbers[present] = objects_as_numbers(values[present], f"column {series.name!r}")
        values = numbers
    if marker == marker:
        values = np.where(values == marker, np.nan, values)
    return values if values.dtype == np.float32 else values.astype(np.float64)


def objects_as_numbers(values: Array, where: str) -> Array:
    kinds = set(map(type, values))
    for kind in kinds:
        if issubclass(kind, _NOT_NUMBERS):
            example = next(value for value in values if type(value) is kind)
            raise ValueError(
                f"Only numbers and missing cells can be modelled, but {where} holds text, dates "
                f"or other values that are not numeric, such as {example!r}. Encode it as "
                "numbers, or leave it out with a ColumnTransformer."
            )
    if not all(issubclass(kind, Number | NoneType) for kind in kinds):
        values = np.array([None if is_null_marker(value) else value for value in values], object)
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot read {where} as numbers: {error}") from None
