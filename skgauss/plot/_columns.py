"""A table's columns as numbers to draw, and axes that show what the numbers stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis

from .._support.numbers import is_null_marker
from .._support.types import Array, TableLike
from .._tables.reading import read_table, tabular
from .._tables.schema import Schema
from ._style import column_label, plain_text

# More values than this are too many to label one by one.
MOST_TICKS = 16
_LONGEST_LEVEL = 24
# How far points move aside, as a share of the gap between two values.
_JITTER = 0.2


def read_cells(
    X: TableLike, categorical_features: Any, missing_values: Any
) -> tuple[Schema, Array]:
    """What each column is, and the cells as numbers, with NaN at the holes."""
    X = tabular(X)
    marker = np.nan if is_null_marker(missing_values) else missing_values
    schema = Schema.inferred(X, categorical_features, marker)
    return schema, read_table(X, schema, marker=marker).read()


def read_result(table: TableLike, schema: Schema) -> Array:
    """Fills or interval ends, as numbers that compare with the cells that `schema` read."""
    return read_table(tabular(table), schema).read()


@dataclass(frozen=True)
class Scale:
    """How one column lies along an axis. A category or a few repeated numbers have `ticks`."""

    label: str
    is_date: bool = False
    ticks: Array | None = None
    tick_labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema, column: int, cells: Array) -> "Scale":
        label = column_label(schema.labels, column)
        coding = schema.codings.get(column)
        if coding and coding.kind == "text":
            raise ValueError(
                f"Column {label!r} is text that is mostly distinct, which is neither filled nor "
                "drawn. Choose another column."
            )
        if coding and coding.is_time:
            return cls(label, is_date=True) if coding.kind == "date" else cls(f"{label} (days)")
        if coding and coding.levels is not None:
            return cls(label, False, np.arange(len(coding.levels)), _as_text(coding.levels))
        observed = cells[~np.isnan(cells)]
        values = np.unique(observed)
        if coding or 0 < len(values) <= min(MOST_TICKS, len(observed) / 2):
            return cls(label, False, values, _as_text(values.tolist()))
        return cls(label)

    def place(self, values: Array) -> Array:
        """Coordinates along the axis. Users can move the day that matplotlib counts from."""
        return values + dates.date2num(np.datetime64("1970-01-01")) if self.is_date else values

    def jitter(self, size: int, rng: np.random.Generator) -> Array:
        if self.ticks is None or len(self.ticks) < 2:
            return np.zeros(size)
        return np.diff(self.ticks).min() * rng.uniform(-_JITTER, _JITTER, size)

    def mark(self, axis: Axis) -> None:
        axis.set_label_text(self.label)
        if self.is_date:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.ticks is not None and len(self.ticks):
            step = -(-len(self.ticks) // MOST_TICKS)
            axis.set_ticks(self.ticks[::step], self.tick_labels[::step])


def _as_text(levels: Any) -> tuple[str, ...]:
    return tuple(
        plain_text(f"{level:.10g}" if isinstance(level, float) else str(level), _LONGEST_LEVEL)
        for level in levels
    )
