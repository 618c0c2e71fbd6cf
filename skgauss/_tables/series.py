"""One column of a user's table, whatever library holds it."""

from dataclasses import dataclass
from datetime import UTC, date, timedelta
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from .._support.names import is_frame
from .._support.numbers import as_frame, is_null_marker, objects_as_numbers
from .._support.types import Array, TableLike

# What Python and NumPy hold each sort of value in.
_TYPES = {
    "date": (date, np.datetime64),
    "duration": (timedelta, np.timedelta64),
    "number": (Number, np.bool_),
}
SECONDS_A_DAY = 86_400
_TICKS_A_DAY = SECONDS_A_DAY * 10**6
_TIME_DTYPES = {"date": "datetime64[us]", "duration": "timedelta64[us]"}


@dataclass(frozen=True)
class Series:
    label: Any
    values: Array  # anything at missing cells
    is_null: Array
    source: nw.Series[Any] | None = None  # None in an array

    @property
    def present(self) -> Array:
        return self.values[~self.is_null]

    @property
    def dtype(self) -> str:
        return str(self.values.dtype if self.source is None else self.source.dtype)

    @property
    def is_categorical(self) -> bool:
        """Whether its dtype says so."""
        return self.source is not None and isinstance(self.source.dtype, nw.Categorical | nw.Enum)

    def declared_order(self) -> list[Any] | None:
        """The levels of an ordered categorical or an enum."""
        if self.source is None:
            return None
        if isinstance(self.source.dtype, nw.Enum):
            return list(self.source.dtype.categories)
        native = self.source.to_native()
        arrow_type = getattr(
            native, "type", getattr(getattr(native, "dtype", None), "pyarrow_dtype", None)
        )
        if not getattr(arrow_type, "ordered", False):
            return None
        chunks = nw.dependencies.get_pyarrow().chunked_array(self.source.to_arrow()).chunks
        return list(dict.fromkeys(v for chunk in chunks for v in chunk.dictionary.to_pylist()))

    def sorts(self) -> set[str]:
        """What its cells hold: "number", "date", "duration" or "text"."""
        types = (
            set(map(type, self.present))
            if self.values.dtype == object
            else {self.values.dtype.type}
        )
        return {_sort_of(kind) for kind in types}

    def numbers(self, marker: float) -> Array:
        values = self.present
        if values.dtype.kind not in "fiub":
            values = objects_as_numbers(values, f"column {self.label!r}")
        # A float32 column holds the marker rounded, so they are compared before it is widened.
        return self.spread(np.where(values == marker, np.nan, values))

    def days(self, sort: str) -> Array:
        """Dates as days since 1970 in UTC, or durations in days."""
        if self.is_null.all():
            return self.spread(np.empty(0))
        if self.sorts() != {sort}:
            raise ValueError(
                f"Column {self.label!r} held {sort}s in fit, but now holds other values, such as "
                f"{self.present[0]!r}. Convert it as it was."
            )
        values = self.present
        if values.dtype == object:
            values = np.array([_in_utc(value) for value in values], dtype=object)
        return self.spread(values.astype(_TIME_DTYPES[sort]).view(np.int64) / _TICKS_A_DAY)

    def spread(self, at_present: Array) -> Array:
        """A number for each cell, from those of the cells that are present."""
        numbers = np.full(len(self.values), np.nan)
        numbers[~self.is_null] = at_present
        return numbers


def split(X: TableLike) -> list[Series]:
    """The columns of a frame or of an array."""
    if is_frame(X):
        return [
            Series(column.name, values := _to_numpy(column), _is_null(values, column), column)
            for column in as_frame(X).iter_columns()
        ]
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.array(None), X.data)
    return [Series(j, values, _is_null(values)) for j, values in enumerate(X.T)]


def times_from(days: Array, sort: str, step: Array | int) -> Array:
    """The inverse of `Series.days`, rounded to `step` seconds. NaN gives NaT."""
    ticks = np.maximum(step * _TICKS_A_DAY // SECONDS_A_DAY, 1)
    times = np.rint(np.nan_to_num(days) * (_TICKS_A_DAY / ticks)).astype(np.int64) * ticks
    return np.where(np.isnan(days), np.iinfo(np.int64).min, times).view(_TIME_DTYPES[sort])


def _to_numpy(column: nw.Series[Any]) -> Array:
    native = column.to_native()
    if column.implementation.is_pandas() and native.dtype.name == "category":
        # pandas would convert each cell, where converting each level will do.
        levels = np.asarray(native.dtype.categories)
        return levels.take(native.array.codes) if len(levels) else np.full(len(native), np.nan)
    return column.to_numpy()


def _is_null(values: Array, source: nw.Series[Any] | None = None) -> Array:
    if source is not None:
        # polars and Arrow tell NaN from null, and Arrow gives a null in a dictionary as a level.
        is_null = source.is_null().to_numpy()
        return is_null | np.isnan(values) if values.dtype.kind == "f" else is_null
    if values.dtype == object:
        return np.fromiter((is_null_marker(value) for value in values), bool, len(values))
    return values != values


def _sort_of(kind: type) -> str:
    # What cannot be a level, such as a list, is left for the reader of numbers to refuse.
    default = "text" if kind.__hash__ is not None else "number"
    return next((sort for sort, types in _TYPES.items() if issubclass(kind, types)), default)


def _in_utc(value: Any) -> Any:
    is_zoned = getattr(value, "tzinfo", None) is not None
    return value.astimezone(UTC).replace(tzinfo=None) if is_zoned else value
