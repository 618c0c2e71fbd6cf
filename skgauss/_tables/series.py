"""One column of a user's table, whatever library holds it."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np

from .._support.numbers import is_null_marker, objects_as_numbers
from .._support.types import Array

# What Python and NumPy hold each sort of value in. To NumPy a duration is also a number.
_TYPES_BY_SORT = {
    "date": (date, np.datetime64),
    "duration": (timedelta, np.timedelta64),
    "time": (time,),
    "number": (Number, np.bool_),
}
# Beyond this, float64 skips some integers.
_EXACT_INTEGERS = 2**53


class Series:
    """A column of a NumPy array. Each frame library has a subclass, which can also write.

    Nothing is converted until it is asked for, so a column that is passed through costs nothing.
    """

    # Whether the dtype lists levels, and whether their order has a meaning.
    is_categorical = False
    is_ordered = False
    # Whether the dtype has a time zone.
    is_zoned = False
    # The class of object that the dtype admits, where it admits any.
    object_type: type | None = None
    # The digits of a decimal dtype: in all, and after the point.
    digits: tuple[int, int] | None = None

    def __init__(self, label: Any, native: Any, marker: float = np.nan) -> None:
        self.label, self.native, self._marker = label, native, marker

    @property
    def dtype(self) -> str:
        return str(self.native.dtype)

    @property
    def is_hole(self) -> Array:
        """Where it holds a null, NaN or the marker."""
        return self._cells[0]

    @property
    def observed(self) -> Array:
        """The other cells, exactly, in the NumPy dtype nearest its own. Instants are in UTC."""
        return self._cells[1]

    @cached_property
    def objects(self) -> list[Any]:
        """The observed cells as the user would get them, one at a time, from their table."""
        return self._times() if self.observed.dtype.kind in "mM" else self.observed.tolist()

    @cached_property
    def types(self) -> set[type]:
        """The classes of the observed cells."""
        cells = self.observed
        return set(map(type, cells if cells.dtype == object else cells[:1]))

    @property
    def sorts(self) -> set[str]:
        """What the observed cells are: "number", "date", "duration", "time" or "text"."""
        return set(map(sort_of, self.types))

    @property
    def declared_levels(self) -> list[Any]:
        """The levels of a categorical dtype, used or not."""
        return []

    def numbers(self) -> Array:
        cells = self.observed
        if cells.dtype.kind not in "fiub":
            cells = objects_as_numbers(cells, f"column {self.label!r}")
        return self.spread(cells)

    def spread(self, at_observed: Array) -> Array:
        """A number for each cell, from those of the observed cells."""
        numbers = np.full(len(self.is_hole), np.nan)
        numbers[~self.is_hole] = at_observed
        return numbers

    def can_hold(self, fills: Array) -> bool:
        """Whether its dtype has room for these values, if need be with more levels."""
        if fills.dtype != object:
            return not self.is_categorical and fills.dtype == self.observed.dtype
        admitted = self.object_type
        if admitted is None or not all(issubclass(kind, admitted) for kind in {*map(type, fills)}):
            return False
        if admitted in (date, datetime):
            return self.is_zoned == (getattr(fills[0], "tzinfo", None) is not None)
        if self.digits is not None:
            return bool(np.abs(fills).max() < 10 ** (self.digits[0] - self.digits[1]))
        # A column of nothing but None has the object dtype by default, not by choice.
        return admitted is not object or bool(self.types) or isinstance(fills[0], str)

    def with_fills(self, where: Array, fills: Array, levels: list[Any]) -> Any:
        """A copy with values that it `can_hold`. A categorical dtype gets these `levels`."""
        raise NotImplementedError

    def rebuilt(self, cells: Array) -> Any:
        """A column of its library, in the dtype that these cells call for."""
        raise NotImplementedError

    def _without_nulls(self) -> tuple[Array, Array]:
        """Where the library sees a null, and the other cells."""
        cells = np.asarray(self.native)
        if cells.dtype == object:
            is_null = np.fromiter(map(is_null_marker, cells), bool, len(cells))
        else:
            is_null = cells != cells
        is_null |= np.ma.getmask(self.native)
        return is_null, cells[~is_null]

    def _times(self) -> list[Any]:
        # `tolist` would give nanoseconds as integers.
        return list(self.observed)

    @cached_property
    def _cells(self) -> tuple[Array, Array]:
        is_null, cells = self._without_nulls()
        # polars and Arrow tell NaN from null.
        is_marked = np.isnan(cells) if cells.dtype.kind == "f" else np.zeros(len(cells), bool)
        if self._marker == self._marker and cells.dtype.kind in "fiubO":
            # A float32 column holds the marker rounded, so they are compared before it is widened.
            is_marked |= cells == self._marker
        if not is_marked.any():
            return is_null, cells
        is_hole = is_null.copy()
        is_hole[~is_null] = is_marked
        return is_hole, cells[~is_marked]


def sort_of(kind: type) -> str:
    # What cannot be a level, such as a list, is left for the reader of numbers to refuse.
    default = "text" if kind.__hash__ is not None else "number"
    return next((sort for sort, of in _TYPES_BY_SORT.items() if issubclass(kind, of)), default)


def fit_in_floats(numbers: Array) -> bool:
    """Whether float64 is sure to hold any integers among them exactly."""
    if numbers.dtype == object:
        numbers = object_array(each for each in numbers if isinstance(each, int | np.integer))
    if numbers.dtype.kind in "fb" or not len(numbers):
        return True
    return max(-int(numbers.min()), int(numbers.max())) <= _EXACT_INTEGERS


def object_array(values: Iterable[Any]) -> Array:
    """One entry for each value, where `np.array` would unpack tuples and convert the rest."""
    return np.fromiter(values, object)


def order_after_appending(where: Array) -> Array:
    """The positions that put fills in their places, once they are appended to their column."""
    order = np.arange(len(where))
    order[where] = len(where) + np.arange(np.count_nonzero(where))
    return order
