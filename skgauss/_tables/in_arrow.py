"""Columns in and out of Arrow: its tables and record batches, and the columns it lends pandas."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np

from .._support.names import is_record_batch
from .._support.types import Array, TableLike
from .series import Series, order_after_appending

# By the name of the function in `pyarrow.types` that tells each family of types.
_OBJECT_TYPES = {
    "is_string": str,
    "is_large_string": str,
    "is_binary": bytes,
    "is_large_binary": bytes,
    "is_integer": int,
    "is_floating": float,
    "is_boolean": bool,
    "is_decimal": Decimal,
    "is_date": date,
    "is_timestamp": datetime,
    "is_time": time,
    "is_duration": timedelta,
}


class ArrowSeries(Series):
    def __init__(self, label: Any, native: Any, marker: float) -> None:
        arrow, dtype = nw.dependencies.get_pyarrow(), native.type
        native = native if isinstance(native, arrow.ChunkedArray) else arrow.chunked_array([native])
        super().__init__(label, native, marker)
        self.is_categorical = arrow.types.is_dictionary(dtype)
        self.is_ordered = self.is_categorical and dtype.ordered
        self._value_type = dtype.value_type if self.is_categorical else dtype
        self.is_zoned = getattr(self._value_type, "tz", None) is not None
        # Arrow cannot select from views of text.
        if str(self._value_type) == "string_view":
            self._value_type = arrow.large_string()
        for test, kind in _OBJECT_TYPES.items():
            if getattr(arrow.types, test)(self._value_type):
                self.object_type = kind
        if self.object_type is Decimal:
            self.digits = self._value_type.precision, self._value_type.scale

    @property
    def dtype(self) -> str:
        return str(self.native.type)

    @property
    def declared_levels(self) -> list[Any]:
        chunks = self.native.chunks if self.is_categorical else []
        levels = (level for chunk in chunks for level in chunk.dictionary.drop_null().to_pylist())
        return list(dict.fromkeys(levels))

    def with_fills(self, where: Array, fills: Array, levels: list[Any]) -> Any:
        import pyarrow as arrow
        from pyarrow.compute import index_in

        dtype = self.native.type
        new = self.rebuilt(fills).cast(self._value_type)
        cells = arrow.chunked_array([*self._decoded().chunks, new])
        cells = cells.take(order_after_appending(where))
        if not self.is_categorical:
            return cells.cast(dtype)
        dictionary = arrow.array(levels, self._value_type)
        codes = index_in(cells, dictionary).combine_chunks()
        if len(levels) <= np.iinfo(str(dtype.index_type)).max + 1:
            codes = codes.cast(dtype.index_type)
        dictionary = dictionary.cast(dtype.value_type)
        return arrow.DictionaryArray.from_arrays(codes, dictionary, ordered=dtype.ordered)

    def rebuilt(self, cells: Array) -> Any:
        return nw.dependencies.get_pyarrow().array(
            cells.tolist() if cells.dtype == object else cells
        )

    def _decoded(self) -> Any:
        """Plain values. Arrow's `to_numpy` would give a null in a dictionary as a level."""
        column = self.native
        if self.is_categorical:
            parts = [
                each.dictionary.cast(self._value_type).take(each.indices) for each in column.chunks
            ]
            return nw.dependencies.get_pyarrow().chunked_array(parts, self._value_type)
        return column if column.type == self._value_type else column.cast(self._value_type)

    def _without_nulls(self) -> tuple[Array, Array]:
        column = self._decoded()
        return column.is_null().to_numpy(), column.drop_null().to_numpy()

    def _times(self) -> list[Any]:
        return self._decoded().drop_null().to_pylist()


def split_arrow(X: TableLike, marker: float) -> list[Series]:
    return [ArrowSeries(*column, marker) for column in zip(X.column_names, X.columns, strict=True)]


def arrow_frame(columns: list[Any], like: TableLike) -> TableLike:
    table = nw.dependencies.get_pyarrow().table(columns, names=like.column_names)
    # Metadata, such as what pandas leaves, describes the old types.
    if table.schema.types == like.schema.types:
        table = table.cast(like.schema)
    return table.combine_chunks().to_batches()[0] if is_record_batch(like) else table
