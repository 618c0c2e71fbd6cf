"""What each column of a table is, and reading any later table by that."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from .._support.names import (
    ByColumn,
    abridged,
    checked_names,
    column_labels,
    column_names,
    is_frame,
    positions,
)
from .._support.numbers import as_numbers, has_numeric_dtypes
from .._support.types import Array, Names, TableLike
from .._support.warn import warn
from .libraries import split
from .series import Series, fit_in_floats, object_array
from .times import as_days, form_of, sort_of_form, step_of

# The code of a value that is present, but is no level that `fit` saw.
UNSEEN = -1.0
# Fewer values than this are levels, even if none repeats.
_FEWEST_IDENTIFIERS = 5


@dataclass(frozen=True)
class Coding:
    """How a column that is not plain numbers is read as numbers.

    A "category" is read as the position of its level, or where it has no `levels`, as the numbers
    that it holds. A "date" or "duration" is read in days, and a time of day is a duration.
    "text" is read as present or missing.
    """

    kind: str
    dtype: str  # of times, their form
    levels: tuple[Any, ...] | None = None
    is_ordered: bool = False
    step: int = 0  # of times, in seconds

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "duration")

    @property
    def fits_numpy(self) -> bool:
        """Of times. NumPy has no zones or times of day, and its dates are instants to pandas."""
        return self.dtype in ("datetime", "duration")

    @property
    def has_fills(self) -> bool:
        return self.kind != "text" and self.levels != ()

    def read(self, series: Series) -> Array:
        if self.is_time:
            return self._read_times(series)
        if self.kind == "text":
            return np.where(series.is_hole, np.nan, UNSEEN)
        if self.levels is None:
            return series.numbers()
        codes = {level: code for code, level in enumerate(self.levels)}
        return series.spread(np.fromiter(map(codes.get, series.objects, repeat(UNSEEN)), float))

    def _read_times(self, series: Series) -> Array:
        sort = sort_of_form(self.dtype)
        if not series.sorts:
            return series.spread(np.empty(0))
        if series.sorts != {sort}:
            raise ValueError(
                f"Column {series.label!r} held {sort}s in fit, but now holds other values, such as "
                f"{series.objects[0]!r}. Convert it as it was."
            )
        return series.spread(as_days(series.observed, self.dtype))


@dataclass(frozen=True)
class Schema:
    """The label and kind of each column. Those without a coding are numbers."""

    n_columns: int
    labels: Names = None  # as text; None for an array
    are_names: bool = False  # whether the labels were all text
    codings: dict[int, Coding] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, X: TableLike) -> "Schema":
        names = column_names(X)
        if names is not None:
            return cls(X.shape[1], checked_names(names, len(names)), True)
        return cls(X.shape[1], labels_as_text(X))

    @classmethod
    def inferred(cls, X: TableLike, categorical_features: Any, marker: float) -> "Schema":
        """Kinds by dtype and content. Columns in `categorical_features` are categories anyhow."""
        schema = cls.of_numbers(X)
        by_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
        chosen = [] if by_dtype else schema.select(categorical_features, "categorical_features")
        if has_numeric_dtypes(X) and not (chosen and is_frame(X)):
            return replace(schema, codings={j: Coding("category", "number") for j in chosen})
        codings = {
            j: _coding_of(series, j in chosen or (by_dtype and series.is_categorical))
            for j, series in enumerate(split(X, marker))
        }
        return replace(schema, codings={j: coding for j, coding in codings.items() if coding})

    @property
    def names(self) -> Names:
        return self.labels if self.are_names else None

    @property
    def reads_cells_as_they_are(self) -> bool:
        return all(
            each.kind == "category" and each.levels is None for each in self.codings.values()
        )

    @property
    def numeric(self) -> Array:
        """The positions of the columns that are modelled as numbers, times included."""
        return np.delete(np.arange(self.n_columns), self.having("category", "text"))

    def having(self, *kinds: str) -> Array:
        """The positions of the columns of these kinds."""
        return np.array([j for j, each in self.codings.items() if each.kind in kinds], np.intp)

    def categories(self, codes: dict[int, Array]) -> "ByColumn":
        """The levels that each column's `codes` stand for."""
        found = ByColumn(self.names)
        for j, numbers in codes.items():
            levels = self.codings[j].levels
            chosen = numbers if levels is None else [levels[int(code)] for code in numbers]
            is_numeric = all(isinstance(level, Real) for level in chosen)
            found[j if self.names is None else self.names[j]] = (
                np.array(chosen) if is_numeric else object_array(chosen)
            )
        return found

    def select(self, columns: Any, parameter: str) -> list[int]:
        """The positions of columns given by name, by position or by a mask."""
        if columns is None:
            return []
        given = np.atleast_1d(np.asarray(columns, dtype=object)).tolist()
        if given and all(isinstance(each, bool | np.bool_) for each in given):
            if len(given) != self.n_columns:
                raise ValueError(
                    f"As a mask, {parameter} needs {self.n_columns} entries; got {len(given)}."
                )
            return np.flatnonzero(given).tolist()
        try:
            return sorted(positions(given, self.names, self.n_columns).tolist())
        except ValueError as error:
            raise ValueError(f"{parameter} must list columns of X. {error}") from None

    def check(self, X: TableLike, owner: str) -> None:
        """Require the same columns. The wording is scikit-learn's, whose checks require it."""
        names = column_names(X)
        if self.are_names and names is None:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        elif names is not None and not self.are_names:
            warn(f"X has feature names, but {owner} was fitted without feature names")
        elif self.labels and (given := names or labels_as_text(X)):
            _require_same_labels(self.labels, given)
        if X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {X.shape[1]} features, but {owner} is expecting {self.n_columns} features "
                "as input."
            )

    def read(self, X: TableLike, marker: float) -> tuple[Any, float]:
        """X as numbers, and the marker that is still to be made NaN in them."""
        is_lazy = not (is_frame(X) or isinstance(X, np.ndarray))
        if self.reads_cells_as_they_are:
            return X if is_lazy else as_numbers(X, marker), marker
        if is_lazy:
            raise TypeError(
                "This model was fitted on text or dates, which a Dask array cannot hold."
            )
        columns = [
            self.codings[j].read(series) if j in self.codings else series.numbers()
            for j, series in enumerate(split(X, marker))
        ]
        return np.column_stack(columns), np.nan

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Schema":
        codings = {j: Coding(**coding) for j, coding in state["codings"].items()}
        return replace(cls(**state), codings=codings)


def ordered_columns(X: TableLike) -> dict[int, Series]:
    """A frame's ordered categoricals, for a model of numbers. Unordered ones are refused."""
    if not is_frame(X) or has_numeric_dtypes(X):
        return {}
    columns = dict(enumerate(split(X, np.nan)))
    for series in columns.values():
        if series.is_categorical and not series.is_ordered:
            raise ValueError(
                f"This model needs an order, but column {series.label!r} holds text or codes that "
                "are unordered categories. Drop it or encode it; or, if its levels have an order, "
                "convert it to numbers or, for a factor model, to an ordered categorical."
            )
    return {j: series for j, series in columns.items() if series.is_ordered}


def _coding_of(series: Series, is_category: bool) -> Coding | None:
    sorts = series.sorts
    if is_category:
        # Numbers are their own codes, unless two of them could be the same float.
        is_codes = (
            not series.is_categorical and sorts <= {"number"} and fit_in_floats(series.observed)
        )
        return Coding("category", series.dtype) if is_codes else _levels_of(series)
    if len(sorts) > 1:
        examples = {type(value): value for value in series.objects}
        raise ValueError(
            f"Column {series.label!r} mixes {' and '.join(sorted(sorts))} values, such as "
            f"{', '.join(map(repr, examples.values()))}. Replace any that mean missing with None, "
            "or list the column in categorical_features."
        )
    # With nothing observed, only the dtype tells what a later table may hold.
    if sorts == {"text"} or (not sorts and series.object_type is str):
        return Coding("text", series.dtype) if _is_identifier(series) else _levels_of(series)
    if sorts <= {"number"}:
        return None
    form = form_of(series.objects[0])
    return Coding("date" if sorts == {"date"} else "duration", form, step=step_of(series, form))


def _is_identifier(series: Series) -> bool:
    n_lone = sum(count == 1 for count in Counter(series.objects).values())
    return n_lone >= _FEWEST_IDENTIFIERS and 2 * n_lone > len(series.objects)


def _levels_of(series: Series) -> Coding:
    seen = dict.fromkeys(series.objects)
    if series.is_ordered:
        levels = [level for level in series.declared_levels if level in seen]
    else:
        levels = _sorted(seen)
    return Coding("category", series.dtype, tuple(levels), series.is_ordered)


def _sorted(levels: Any) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=repr)


def labels_as_text(X: TableLike) -> Names:
    """Labels of any type, in a form that can be stored."""
    return tuple(map(str, column_labels(X))) or None


def _require_same_labels(known: tuple[str, ...], given: tuple[str, ...]) -> None:
    """The wording is scikit-learn's, whose estimator checks require it."""
    if known == given:
        return
    differences = {
        "unseen at fit time": sorted(set(given) - set(known)),
        "seen at fit time, yet now missing": sorted(set(known) - set(given)),
    }
    details = "".join(
        f"Feature names {how}:\n" + "".join(f"- {label}\n" for label in abridged(labels))
        for how, labels in differences.items()
        if labels
    )
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
