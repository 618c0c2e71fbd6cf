"""Columns in and out of pandas."""

from datetime import UTC, datetime, timedelta
from typing import Any

import narwhals as nw
import numpy as np

from .._support.types import Array, TableLike
from .in_arrow import ArrowSeries
from .series import Series, object_array


class PandasSeries(Series):
    """Its `native` is the array behind a pandas column, so the index plays no part."""

    def __init__(self, label: Any, native: Any, marker: float) -> None:
        super().__init__(label, native, marker)
        pandas, dtype = nw.dependencies.get_pandas(), native.dtype
        self.is_categorical = isinstance(dtype, pandas.CategoricalDtype)
        self.is_ordered = self.is_categorical and bool(dtype.ordered)
        self.is_zoned = isinstance(dtype, pandas.DatetimeTZDtype)
        self._is_sparse = isinstance(dtype, pandas.SparseDtype)
        self._is_in_numpy = isinstance(native, pandas.arrays.NumpyExtensionArray) and (
            not isinstance(dtype, pandas.StringDtype)
        )
        if self.is_categorical or (self._is_in_numpy and dtype.kind == "O"):
            self.object_type = object
        else:
            self.object_type = {"M": datetime, "m": timedelta, "O": dtype.type}.get(dtype.kind)

    @property
    def declared_levels(self) -> list[Any]:
        return self.native.categories.tolist() if self.is_categorical else []

    def can_hold(self, fills: Array) -> bool:
        return fills.dtype == object if self.is_categorical else super().can_hold(fills)

    def with_fills(self, where: Array, fills: Array, levels: list[Any]) -> Any:
        pandas = nw.dependencies.get_pandas()
        dtype = self.native.dtype
        if self._is_in_numpy or self._is_sparse:
            cells = np.array(self.native)
            cells[where] = fills
            return pandas.array(cells, dtype) if self._is_sparse else cells
        cells = self.native.copy()
        if self.is_categorical and len(levels) > len(dtype.categories):
            cells = cells.set_categories(levels).copy()
        if self.is_zoned and fills.dtype.kind == "M":
            fills = pandas.array(fills).tz_localize(UTC).tz_convert(dtype.tz)
        cells[where] = fills
        return cells

    def rebuilt(self, cells: Array) -> Any:
        is_nullable = self.native.dtype.kind in "fiub" and not self._is_in_numpy
        if is_nullable and cells.dtype.kind in "fiub":
            return nw.dependencies.get_pandas().array(cells)
        return pandas_column(cells)

    def _without_nulls(self) -> tuple[Array, Array]:
        native = self.native
        if self.is_categorical:
            # pandas would convert each cell, where converting each level will do.
            levels, codes = native.categories, native.codes
            is_numeric = levels.dtype.kind in "fiub"
            values = np.asarray(levels) if is_numeric else object_array(levels.tolist())
            return codes < 0, values[codes[codes >= 0]]
        is_null = np.asarray(native.isna())
        if self._is_in_numpy or self._is_sparse or native.dtype.kind == "O":
            return is_null, np.asarray(native)[~is_null]
        if self.is_zoned:
            native = native.tz_convert(None)
        return is_null, np.asarray(native[~is_null], getattr(native.dtype, "numpy_dtype", None))

    def _times(self) -> list[Any]:
        return list(self.native[~self.is_hole])


def split_pandas(X: TableLike, marker: float) -> list[Series]:
    arrow_dtype = nw.dependencies.get_pandas().ArrowDtype
    return [
        ArrowSeries(label, nw.dependencies.get_pyarrow().array(column.array), marker)
        if isinstance(column.dtype, arrow_dtype)
        else PandasSeries(label, column.array, marker)
        for label, column in X.items()
    ]


def pandas_column(cells: Array, levels: list[Any] | None = None, is_ordered: bool = False) -> Any:
    import pandas

    if levels is not None:
        return pandas.Categorical(cells, levels, is_ordered)
    return pandas.Series(cells.tolist()).array if cells.dtype == object else cells


def pandas_frame(columns: list[Any], like: TableLike = None) -> TableLike:
    """A frame that shares no memory with its columns. It has the labels of `like`, if they fit."""
    import pandas

    def as_it_is(column: Any) -> Any:
        if not hasattr(column, "dtype"):
            return pandas.arrays.ArrowExtensionArray(column)
        # Given bare objects, pandas would infer another dtype for them.
        is_objects = pandas.api.types.is_object_dtype(column.dtype)
        return pandas.Series(column, dtype=object, copy=False) if is_objects else column

    frame = pandas.DataFrame(dict(enumerate(map(as_it_is, columns))), copy=True)
    if like is not None:
        frame.index = like.index.copy()
        if len(columns) == like.shape[1]:
            frame.columns = like.columns.copy()
    return frame
