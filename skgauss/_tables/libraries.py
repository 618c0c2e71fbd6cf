"""Which library holds a table, and how that library takes it apart and puts it together."""

import narwhals as nw

from .._support.names import is_arrow, is_frame, is_record_batch
from .._support.types import TableLike
from .in_arrow import arrow_frame, split_arrow
from .in_pandas import pandas_column, pandas_frame, split_pandas
from .in_polars import polars_column, polars_frame, split_polars
from .series import Series

_SPLITTERS = {"pandas": split_pandas, "polars": split_polars, "pyarrow": split_arrow}
FRAME_MAKERS = {"pandas": pandas_frame, "polars": polars_frame, "pyarrow": arrow_frame}
# Those that `set_output` can ask for.
COLUMN_MAKERS = {"pandas": pandas_column, "polars": polars_column}


def library_of(X: TableLike) -> str | None:
    if nw.dependencies.is_pandas_dataframe(X):
        return "pandas"
    if nw.dependencies.is_polars_dataframe(X):
        return "polars"
    return "pyarrow" if is_arrow(X, "Table") or is_record_batch(X) else None


def in_known_library(X: TableLike) -> TableLike:
    """X, unless it is a frame of some other library, which is converted."""
    if library_of(X) or not is_frame(X):
        return X
    frame = nw.from_native(X, eager_only=True)
    return frame.to_native() if library_of(frame.to_native()) else frame.to_pandas()


def split(X: TableLike, marker: float) -> list[Series]:
    """The columns of a frame or of an array."""
    X = in_known_library(X)
    if library := library_of(X):
        return _SPLITTERS[library](X, marker)
    return [Series(j, cells, marker) for j, cells in enumerate(X.T)]
