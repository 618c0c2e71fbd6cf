"""The model's numbers as values of the type that a column's observed cells have.

Where that type cannot express them, as integers cannot a mean of 2.4, they keep their own.
"""

from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from .._support.types import Array
from .schema import Coding
from .series import Series, fit_in_floats, object_array
from .times import as_objects, form_of, from_days


def fills_for(series: Series, coding: Coding | None, numbers: Array) -> Array:
    if coding is not None and coding.is_time:
        return _times_for(series, coding, numbers)
    if coding is None or coding.levels is None:
        return _numbers_for(series, numbers)
    levels = object_array(coding.levels)[numbers.astype(np.intp)]
    holds_objects = series.observed.dtype == object and series.types
    if series.is_categorical or holds_objects or not are_real(levels):
        return levels
    return _numbers_for(series, np.array(levels.tolist()))


def time_objects_for(series: Series, coding: Coding, days: Array) -> Array:
    """Written as the observed cells are, or where there are none, as those in `fit` were."""
    times = from_days(days, coding.dtype, coding.step)
    if not series.types:
        return as_objects(times, coding.dtype)
    example = series.objects[0]
    if isinstance(example, np.generic):
        return object_array(times)
    return as_objects(times, form_of(example), getattr(example, "tzinfo", None))


def are_real(values: Array) -> bool:
    return all(issubclass(kind, Real | np.bool_) for kind in set(map(type, values)))


def _times_for(series: Series, coding: Coding, days: Array) -> Array:
    times = from_days(days, coding.dtype, coding.step)
    dtype = series.observed.dtype
    is_typed = dtype.kind == times.dtype.kind
    if is_typed and series.types:
        return times.astype(dtype)
    if series.types or not coding.fits_numpy:
        return time_objects_for(series, coding, days)
    # A column of NaT alone may have its unit by default, so it is kept only if it loses nothing.
    return times.astype(dtype) if is_typed and (times.astype(dtype) == times).all() else times


def _numbers_for(series: Series, numbers: Array) -> Array:
    dtype = series.observed.dtype
    if dtype.kind == "f":
        return numbers.astype(dtype)
    if dtype.kind in "iub":
        return _whole_if_possible(numbers, series.observed)
    if series.digits is not None:
        return object_array(Decimal(f"{each:.{max(series.digits[1], 0)}f}") for each in numbers)
    # Integers too wide for NumPy are read as objects, but their dtype still says what they are.
    types: set[type] = {int} if series.object_type is int else series.types
    return _objects_like(types, series.observed, numbers) if types else numbers


def _objects_like(types: set[type], observed: Array, numbers: Array) -> Array:
    def holds_only(*kinds: type) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if holds_only(Decimal):
        return object_array(Decimal(repr(each)) for each in numbers.tolist())
    if holds_only(bool, np.bool_):
        return numbers.astype(bool).astype(object) if _are_flags(numbers) else numbers
    if holds_only(Integral):
        is_whole = _must_be_whole(numbers, observed)
        return object_array(map(round, numbers.tolist())) if is_whole else numbers
    return numbers.astype(object)


def _whole_if_possible(numbers: Array, observed: Array) -> Array:
    if observed.dtype == bool:
        return numbers.astype(bool) if _are_flags(numbers) else numbers
    if not _must_be_whole(numbers, observed):
        return numbers
    whole = object_array(map(round, numbers.tolist()))
    is_widest = not fit_in_floats(observed)
    for dtype in (observed.dtype,) if is_widest else (observed.dtype, np.dtype(np.int64)):
        limits = np.iinfo(dtype)
        if is_widest or limits.min <= whole.min() <= whole.max() <= limits.max:
            return whole.clip(limits.min, limits.max).astype(dtype)
    return numbers


def _must_be_whole(numbers: Array, observed: Array) -> bool:
    """Fills are rounded where a column of floats would change the observed cells."""
    return not (numbers % 1).any() or not fit_in_floats(observed)


def _are_flags(numbers: Array) -> bool:
    return bool(((numbers == 0) | (numbers == 1)).all())
