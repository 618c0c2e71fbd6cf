"""A table with its holes filled, as an array or as a frame.

Only holes are written. Observed cells are taken from the user's table and never from the model's
numbers, and a column keeps its dtype whenever that can hold its fills.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._support.names import is_frame
from .._support.numbers import has_one_float_dtype
from .._support.types import Array, TableLike
from .fills import are_real, fills_for, time_objects_for
from .libraries import COLUMN_MAKERS, FRAME_MAKERS, in_known_library, library_of, split
from .schema import Coding, Schema
from .series import Series, fit_in_floats, object_array


class Writer:
    """Puts fills into copies of X.

    Each `filled` is X as its schema reads it, without holes. Any further columns are appended.
    """

    def __init__(self, X: TableLike, schema: Schema, marker: float) -> None:
        self._X = in_known_library(X)
        self._schema = schema
        self._marker = marker

    def as_input(self, filled: Any) -> Any:
        """In the kind of table that X is."""
        return self._own_frame(filled) if is_frame(self._X) else self._array(filled)

    def as_output(self, filled: Any, library: str) -> Any:
        """For a transformer whose output is set to `library`. scikit-learn names the columns."""
        if library not in COLUMN_MAKERS or self._needs_only_an_array(library):
            return self._array(filled)
        if library == library_of(self._X):
            return self._own_frame(filled)
        make = COLUMN_MAKERS[library]
        columns = [make(*each.portable()) for each in self._columns(filled)]
        return FRAME_MAKERS[library](columns + self._appended(filled), None)

    def _needs_only_an_array(self, library: str) -> bool:
        """Whether scikit-learn's own wrapping of an array loses nothing. It is much faster."""
        if not is_frame(self._X):
            return self._schema.reads_cells_as_they_are
        is_own = library == library_of(self._X)
        return is_own and not self._schema.codings and has_one_float_dtype(self._X)

    def _own_frame(self, filled: Array) -> TableLike:
        columns = [each.native() for each in self._columns(filled)]
        return FRAME_MAKERS[str(library_of(self._X))](columns + self._appended(filled), self._X)

    def _array(self, filled: Any) -> Any:
        """Of floats if they can hold every cell, and else of objects."""
        if self._schema.reads_cells_as_they_are:
            return filled
        columns, appended = self._columns(filled), self._appended(filled)
        if not is_frame(self._X) and self._X.dtype.kind in "mM" and not appended:
            cells = np.column_stack(
                [each.objects(np.array("NaT", self._X.dtype)) for each in columns]
            )
            return cells.astype(self._X.dtype)
        cells = np.column_stack([each.objects(np.nan) for each in columns] + appended)
        is_numeric = all(
            are_real(cells[:, j]) and fit_in_floats(cells[:, j]) for j in self._schema.codings
        )
        return cells.astype(np.float64) if is_numeric else cells

    @cached_property
    def _series(self) -> list[Series]:
        return split(self._X, self._marker)

    def _columns(self, filled: Array) -> list["_Column"]:
        codings = self._schema.codings
        return [
            _Column.of(each, codings.get(j), filled[:, j]) for j, each in enumerate(self._series)
        ]

    def _appended(self, filled: Array) -> list[Array]:
        return list(filled[:, self._schema.n_columns :].T)


def with_times(X: TableLike, schema: Schema, numbers: Any) -> Any:
    """A number for each cell of X, with days written as X writes them."""
    times = schema.having("date", "duration").tolist()
    if not times:
        return numbers
    columns, cells = split(X, np.nan), numbers.astype(object)
    for j in times:
        series, coding = columns[j], schema.codings[j]
        is_hole = series.is_hole
        cells[~is_hole, j] = object_array(series.objects)
        cells[is_hole, j] = time_objects_for(series, coding, numbers[is_hole, j])
    return cells


@dataclass(frozen=True)
class _Column:
    """A column of X, and the model's numbers for those of its holes that get a fill."""

    series: Series
    coding: Coding | None
    is_filled: Array
    numbers: Array

    @classmethod
    def of(cls, series: Series, coding: Coding | None, numbers: Array) -> "_Column":
        is_filled = series.is_hole & ~np.isnan(numbers) & (coding is None or coding.has_fills)
        return cls(series, coding, is_filled, numbers[is_filled].astype(np.float64))

    @cached_property
    def fills(self) -> Array:
        return fills_for(self.series, self.coding, self.numbers)

    def native(self) -> Any:
        """In its own library."""
        if not len(self.numbers):
            return self.series.native
        if self.series.can_hold(self.fills):
            return self.series.with_fills(self.is_filled, self.fills, self._levels())
        return self.series.rebuilt(self._cells())

    def portable(self) -> tuple[Array, list[Any] | None, bool]:
        """For another library: its cells, any levels, and whether those are ordered."""
        coding = self.coding
        if self.series.is_categorical and coding and coding.levels:
            return self.objects(None), self._levels(), self.series.is_ordered
        if coding and coding.is_time and not coding.fits_numpy:
            return self.objects(None), None, False
        return self._cells(), None, False

    def objects(self, blank: Any) -> Array:
        """With `blank` at any hole that is left."""
        series = self.series
        cells = np.full(len(self.is_filled), blank, object)
        cells[~series.is_hole] = object_array(series.objects)
        if self.coding is not None and self.coding.is_time:
            cells[self.is_filled] = time_objects_for(series, self.coding, self.numbers)
        elif len(self.numbers):
            cells[self.is_filled] = self.fills
        return cells

    def _cells(self) -> Array:
        """In the dtype of the fills, which the observed cells are brought to."""
        series = self.series
        dtype = self.fills.dtype if len(self.numbers) else series.observed.dtype
        if dtype.kind in "OUS" or (series.is_hole & ~self.is_filled).any():
            return self.objects(None)
        cells = np.empty(len(self.is_filled), dtype)
        if series.types:
            cells[~series.is_hole] = series.observed
        if len(self.numbers):
            cells[self.is_filled] = self.fills
        return cells

    def _levels(self) -> list[Any]:
        """Those of its dtype, and any that it lacks for its fills."""
        declared = self.series.declared_levels
        if not (self.series.is_categorical and self.coding and len(self.numbers)):
            return declared
        known, fitted = set(declared), self.coding.levels or ()
        lacking = [each for each in dict.fromkeys(self.fills.tolist()) if each not in known]
        if lacking and self.coding.is_ordered and known <= set(fitted):
            return list(fitted)
        return declared + lacking
