"""Columns in and out of polars."""

from typing import Any

import narwhals as nw
import numpy as np

from .._support.types import Array, TableLike
from .series import Series, object_array, order_after_appending, sort_of


class PolarsSeries(Series):
    def __init__(self, label: Any, native: Any, marker: float) -> None:
        super().__init__(label, native, marker)
        polars, dtype = nw.dependencies.get_polars(), native.dtype
        self.is_ordered = isinstance(dtype, polars.Enum)
        self.is_categorical = self.is_ordered or isinstance(dtype, polars.Categorical)
        self.is_zoned = getattr(dtype, "time_zone", None) is not None
        # A column of objects cannot be appended to.
        self.object_type = None if isinstance(dtype, polars.Object) else dtype.to_python()
        if isinstance(dtype, polars.Decimal):
            self.digits = dtype.precision, dtype.scale

    @property
    def declared_levels(self) -> list[Any]:
        if self.is_ordered:
            return self.native.dtype.categories.to_list()
        # The categories of an unordered dtype are shared with unrelated columns.
        return sorted(set(self.objects)) if self.is_categorical else []

    def with_fills(self, where: Array, fills: Array, levels: list[Any]) -> Any:
        polars = nw.dependencies.get_polars()
        column = self.native
        new = polars_column(fills)
        if self.is_ordered and len(levels) > len(column.dtype.categories):
            column = column.cast(polars.String).cast(polars.Enum(levels))
        if self.is_zoned and fills.dtype.kind == "M":
            new = new.dt.replace_time_zone("UTC")
        new = new if new.dtype == column.dtype else new.cast(column.dtype)
        if where.all():
            return new
        return column.clone().append(new).gather(order_after_appending(where))

    def rebuilt(self, cells: Array) -> Any:
        return polars_column(cells)

    def _without_nulls(self) -> tuple[Array, Array]:
        column = self.native
        # Each query has a fixed cost, which is most of the work on one row.
        n_nulls = column.null_count()
        if 0 < n_nulls < len(column):
            is_null = column.is_null().to_numpy()
            column = column.drop_nulls()
        else:
            is_null = np.full(len(column), n_nulls > 0)
            column = column.clear() if n_nulls else column
        # NumPy has no dtype for these.
        if self.dtype in ("Int128", "UInt128", "Null") or column.dtype.is_nested():
            return is_null, object_array(column.to_list())
        return is_null, column.to_numpy()

    def _times(self) -> list[Any]:
        return [each for each in self.native.to_list() if each is not None]


def split_polars(X: TableLike, marker: float) -> list[Series]:
    return [PolarsSeries(column.name, column, marker) for column in X.get_columns()]


def polars_column(cells: Array, levels: list[Any] | None = None, is_ordered: bool = False) -> Any:
    import polars

    if cells.dtype != object:
        lacks_unit = cells.dtype.kind in "mM" and np.datetime_data(cells.dtype)[0] in (
            "h",
            "m",
            "s",
        )
        return polars.Series(cells.astype(f"{cells.dtype.kind}8[ms]") if lacks_unit else cells)
    values = cells.tolist()
    # Only text can be categorical in polars.
    if levels is not None and all(isinstance(level, str) for level in levels):
        dtype = polars.Enum(levels) if is_ordered else polars.Categorical
        return polars.Series(values, dtype=dtype)
    is_mixed = len({sort_of(kind) for kind in {*map(type, values)} - {type(None)}}) > 1
    return polars.Series(values, dtype=polars.Object if is_mixed else None, strict=False)


def polars_frame(columns: list[Any], like: TableLike = None) -> TableLike:
    """It has the names of `like`, if they fit."""
    import polars

    is_like = like is not None and len(columns) == like.width
    names = like.columns if is_like else map(str, range(len(columns)))
    return polars.DataFrame(dict(zip(names, columns, strict=True)))
