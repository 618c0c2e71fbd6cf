"""Dates, durations and times of day as numbers of days, and back.

The *form* of a column is how its cells are written: "date", "datetime", "datetime[<zone>]",
"duration" or "time".
"""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._support.types import Array
from .series import Series, object_array, sort_of

_SECONDS_A_DAY = 86_400
_TICKS_A_SECOND = 10**6
_TICKS_A_DAY = _SECONDS_A_DAY * _TICKS_A_SECOND
# The steps, in seconds, that a column may keep to.
_STEPS = (_SECONDS_A_DAY, 3_600, 60, 1)


def form_of(example: Any) -> str:
    sort = sort_of(type(example))
    if sort != "date" or (isinstance(example, date) and not isinstance(example, datetime)):
        return sort
    zone = getattr(example, "tzinfo", None)
    # pytz has its own word for the name, and a fixed offset has none.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
    return "datetime" if zone is None else f"datetime[{name}]"


def sort_of_form(form: str) -> str:
    return form if form in ("duration", "time") else "date"


def as_days(cells: Array, form: str) -> Array:
    """Dates as days since 1970 in UTC, durations in days, and times as shares of a day."""
    if cells.dtype == object:
        cells = object_array(map(_as_numpy_reads_it, cells))
    return cells.astype(_numpy_dtype(form)).view(np.int64) / _TICKS_A_DAY


def step_of(series: Series, form: str) -> int:
    """The coarsest step that the observed cells keep to, in seconds; 0 for none."""
    steps: tuple[int, ...] = _STEPS
    if _zone_of(form) is not None:
        # Whole days are those of the zone, which are not all of one length.
        if all(isinstance(each, datetime) and each.time() == time() for each in series.objects):
            return _SECONDS_A_DAY
        steps = _STEPS[1:]
    seconds = np.round(as_days(series.observed, form) * _SECONDS_A_DAY, 4)
    return next((step for step in steps if not (seconds % step).any()), 0)


def from_days(days: Array, form: str, step: int) -> Array:
    """The inverse of `as_days`, to the nearest step, in NumPy's types."""
    zone = _zone_of(form)
    if zone is not None and step == _SECONDS_A_DAY:
        moments = as_objects(from_days(days + 0.5, form, 1), form)
        midnights = object_array(datetime.combine(each.date(), time(), zone) for each in moments)
        return from_days(as_days(midnights, form), form, 1)
    stride = max(step * _TICKS_A_SECOND, 1)
    ticks = np.rint(days * (_TICKS_A_DAY / stride)).astype(np.int64) * stride
    if form == "time":
        ticks = ticks.clip(0, _TICKS_A_DAY - stride)
    return ticks.view(_numpy_dtype(form))


def as_objects(times: Array, form: str, zone: tzinfo | None = None) -> Array:
    """What `from_days` gives, in Python's types. A `zone` takes the place of the form's own."""
    if form == "date":
        return times.astype("datetime64[D]").astype(object)
    if form == "time":
        return object_array((datetime.min + each).time() for each in times.tolist())
    if (zone := zone or _zone_of(form)) is None:
        return times.astype(object)
    return object_array(each.replace(tzinfo=UTC).astimezone(zone) for each in times.tolist())


def _numpy_dtype(form: str) -> str:
    return "datetime64[us]" if sort_of_form(form) == "date" else "timedelta64[us]"


def _zone_of(form: str) -> tzinfo | None:
    if not form.startswith("datetime["):
        return None
    try:
        return ZoneInfo(form.removeprefix("datetime[").removesuffix("]"))
    except ZoneInfoNotFoundError:
        # Not every system has the database of zones.
        return UTC


def _as_numpy_reads_it(value: Any) -> Any:
    if isinstance(value, time):
        return timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    is_zoned = getattr(value, "tzinfo", None) is not None
    return value.astimezone(UTC).replace(tzinfo=None) if is_zoned else value
