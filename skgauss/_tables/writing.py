"""A table with its holes filled, as an array or in the user's own kind of frame."""

from datetime import UTC, date
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from .._support.names import is_frame, is_record_batch
from .._support.numbers import as_frame, is_null_marker
from .._support.types import Array, TableLike
from .schema import UNSEEN, Coding, Schema
from .series import Series, split, times_from


def as_filled_array(X: TableLike, schema: Schema, filled: Any) -> Any:
    """From `filled`, which is as the schema reads X. It has objects if X has text or times."""
    if schema.reads_cells_as_they_are:
        return filled
    series = split(X)
    columns = {j: _values(series[j], each, filled[:, j]) for j, each in schema.codings.items()}
    result = (
        filled.astype(object) if any(each.dtype == object for each in columns.values()) else filled
    )
    for j, values in columns.items():
        result[:, j] = values
    return result


def as_filled_frame(X: TableLike, schema: Schema, filled: Array, is_hole: Array) -> TableLike:
    """A frame like X, with its index, its observed cells, and its dtypes where the fills fit them.

    Columns of `filled` beyond those of X are appended under their positions.
    """
    frame = as_frame(X)
    columns = []
    for j, series in enumerate(split(X)):
        native, holes, coding = frame[:, j].to_native(), is_hole[:, j], schema.codings.get(j)
        if holes.any() and not (coding and coding.kind == "text"):
            write = _WRITERS[frame.implementation.value]
            native = write(native, holes, _fills(coding, filled[holes, j]), series, coding)
        columns.append(native)
    columns += list(filled[:, len(columns) :].T)
    names = [*frame.columns, *(f"\0{j}" for j in range(len(frame.columns), len(columns)))]
    if frame.implementation.is_pandas():
        cells = {j: column.array if j < X.shape[1] else column for j, column in enumerate(columns)}
        result = type(X)({j: _pandas_series(each, X.index) for j, each in cells.items()}, copy=True)
        return result.set_axis(X.columns if len(columns) == X.shape[1] else names, axis=1)
    if frame.implementation.is_polars():
        return type(X)(dict(zip(names, columns, strict=True)))
    table = nw.dependencies.get_pyarrow().table(columns, names=names)
    return table.combine_chunks().to_batches()[0] if is_record_batch(X) else table


def as_frame_in(library: Any, array: Array) -> TableLike:
    """An array of objects as a frame whose columns each have a dtype of their own."""
    columns = {
        str(j): [None if is_null_marker(v) else v for v in column]
        for j, column in enumerate(array.T)
    }
    return nw.from_dict(columns, backend=library).to_native()


def is_frame_of(X: TableLike, library: str) -> bool:
    return is_frame(X) and as_frame(X).implementation.value == library


def _fills(coding: Coding | None, numbers: Array) -> Array:
    """What some numbers stand for: themselves, times, or levels as objects."""
    if coding is not None and coding.is_time:
        return times_from(numbers, coding.kind, coding.step)
    if coding is None or coding.levels is None:
        return numbers
    levels = np.fromiter([*coding.levels, None], object)
    return levels[np.nan_to_num(numbers, nan=-1).astype(np.intp)]


def _values(series: Series, coding: Coding, numbers: Array) -> Array:
    """One column of an array: floats if it can be, and else objects."""
    if coding.is_time:
        times = times_from(numbers, coding.kind, coding.step * series.is_null).astype(object)
        dtype = None if series.source is None else series.source.dtype
        if dtype == nw.Date or (
            dtype != nw.Datetime
            and all(type(v) is date for v in series.present)
            and len(series.present)
        ):
            return np.array([each and each.date() for each in times], dtype=object)
        if getattr(dtype, "time_zone", None) or any(
            getattr(v, "tzinfo", None) for v in series.present[:1]
        ):
            return np.array([each and each.replace(tzinfo=UTC) for each in times], dtype=object)
        return times
    if coding.kind == "category" and coding.levels is None:
        return numbers
    # Unknown levels and text are kept as they came.
    values = np.where(
        numbers == UNSEEN,
        series.values.astype(object),
        _fills(coding, numbers) if coding.levels else np.array(None),
    )
    values[np.isnan(numbers)] = np.nan
    is_numeric = bool(coding.levels) and all(
        issubclass(kind, Real) for kind in set(map(type, values))
    )
    return values.astype(np.float64) if is_numeric else values


def _are_whole(fills: Array, series: Series) -> bool:
    """Whether numbers fit an integer or boolean column as it is."""
    dtype = None if series.source is None else series.source.dtype
    if dtype == nw.Boolean or (
        dtype == nw.Object
        and series.present.dtype == object
        and {*map(type, series.present)} <= {bool, np.bool_}
    ):
        return bool(np.isin(fills, [0, 1]).all())
    if dtype is None or not dtype.is_integer():
        return False
    limits = np.iinfo(str(dtype).lower() if "128" not in str(dtype) else "int64")
    return bool(((fills == np.round(fills)) & (fills >= limits.min) & (fills <= limits.max)).all())


def _pandas_series(values: Any, index: Any) -> Any:
    # The dtype is given, or pandas would infer another for objects.
    return nw.dependencies.get_pandas().Series(values, index=index, dtype=values.dtype, copy=False)


def _write_pandas(
    column: Any, holes: Array, fills: Array, series: Series, coding: Coding | None
) -> Any:
    pandas, dtype = nw.dependencies.get_pandas(), column.dtype
    if isinstance(dtype, pandas.ArrowDtype):
        cells = nw.dependencies.get_pyarrow().chunked_array(
            nw.from_native(column, series_only=True).to_arrow()
        )
        return pandas.Series(
            pandas.arrays.ArrowExtensionArray(_write_arrow(cells, holes, fills, series, coding))
        )
    if isinstance(dtype, pandas.CategoricalDtype) and coding is not None:
        column = (
            column.cat.set_categories(_with_levels(list(dtype.categories), fills, coding))
            if not set(fills) <= set(dtype.categories)
            else column
        )
    elif coding is not None and coding.is_time:
        fills = pandas.Series(fills).array
        if holes.all() and dtype.kind not in "mM":
            return pandas.Series(fills)
        example = column.iloc[np.argmin(holes)]
        if zone := getattr(dtype, "tz", getattr(example, "tzinfo", None)):
            fills = fills.tz_localize(UTC).tz_convert(zone)
        fills = (
            fills.as_unit(column.dt.unit)
            if dtype.kind in "mM"
            else fills.date
            if type(example) is date
            else fills.astype(object)
        )
    elif fills.dtype == object:
        if dtype.kind != "O" and not all(isinstance(each, Real) for each in fills):
            column = column.astype(object)
        elif dtype.kind != "O":
            fills = np.array(fills.tolist())
    elif _are_whole(fills, series):
        fills = fills.astype(bool if dtype.kind in "bO" else getattr(dtype, "numpy_dtype", dtype))
    elif dtype.kind == "f":
        fills = fills.astype(getattr(dtype, "numpy_dtype", dtype))
    else:
        nullable = dtype.kind in "iub" and not isinstance(dtype, np.dtype)
        column = pandas.Series(series.numbers(np.nan), dtype="Float64" if nullable else np.float64)
    values = column.array.copy()
    values[holes] = fills
    return _pandas_series(
        values if not isinstance(column.dtype, np.dtype) else np.asarray(values), None
    )


def _write_polars(
    column: Any, holes: Array, fills: Array, series: Series, coding: Coding | None
) -> Any:
    polars, dtype = nw.dependencies.get_polars(), column.dtype
    new = polars.Series(fills.tolist() if fills.dtype == object else fills)
    if isinstance(dtype, polars.Enum) and coding is not None:
        dtype = polars.Enum(_with_levels(dtype.categories.to_list(), fills, coding))
    elif _needs_new_dtype(holes, fills, series, coding):
        dtype = new.dtype
    elif getattr(dtype, "time_zone", None):
        new = new.dt.replace_time_zone("UTC")
    places = np.arange(len(column))
    places[holes] = len(column) + np.arange(len(fills))
    return polars.concat([column.cast(dtype), new.cast(dtype)]).gather(places)


def _write_arrow(
    column: Any, holes: Array, fills: Array, series: Series, coding: Coding | None
) -> Any:
    arrow, dtype = nw.dependencies.get_pyarrow(), column.type
    new = arrow.array(fills.tolist() if fills.dtype == object else fills)
    if is_coded := arrow.types.is_dictionary(dtype) and coding is not None:
        dtype = dtype.value_type
    elif _needs_new_dtype(holes, fills, series, coding):
        dtype = new.type
    places = np.arange(len(column))
    places[holes] = len(column) + np.arange(len(fills))
    chunks = [*column.cast(dtype, safe=False).chunks, new.cast(dtype, safe=False)]
    cells = arrow.chunked_array(chunks).take(places).combine_chunks()
    if is_coded:
        known = [each for chunk in column.chunks for each in chunk.dictionary.to_pylist()]
        levels = _with_levels(list(dict.fromkeys(known)), fills, coding)
        codes = {level: code for code, level in enumerate(levels)}
        indices = arrow.array(map(codes.get, cells.to_pylist()), column.type.index_type)
        cells = arrow.DictionaryArray.from_arrays(
            indices, arrow.array(levels, dtype), ordered=column.type.ordered
        )
    return arrow.chunked_array([cells])


def _needs_new_dtype(holes: Array, fills: Array, series: Series, coding: Coding | None) -> bool:
    dtype: Any = None if series.source is None else series.source.dtype
    if fills.dtype.kind == "f":
        return not (dtype.is_float() or _are_whole(fills, series))
    # A column with nothing in it may have come with any dtype.
    return bool(holes.all() and (dtype == nw.Unknown or dtype.is_float()))


def _with_levels(declared: list[Any], fills: Array, coding: Any) -> list[Any]:
    """A column's own levels, and any that it lacks for these fills."""
    known = set(declared)
    lacking = [
        each for each in dict.fromkeys(fills.tolist()) if each not in known and each is not None
    ]
    if lacking and coding.is_ordered and known <= set(coding.levels):
        return list(coding.levels)
    return declared + lacking


_WRITERS = {"pandas": _write_pandas, "polars": _write_polars, "pyarrow": _write_arrow}
