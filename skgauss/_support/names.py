"""Columns by name: finding them, matching them, and listing them in a message."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from .types import Array, Names, TableLike

Column = int | str
_MOST_COLUMNS_LISTED = 10


def abridged(labels: list[str]) -> list[str]:
    """As many labels as a message can hold."""
    extra = len(labels) - _MOST_COLUMNS_LISTED
    return labels if extra <= 0 else [*labels[:_MOST_COLUMNS_LISTED], f"and {extra} more"]


def describe_columns(columns: Iterable[int], names: Sequence[Any] | None) -> str:
    """``column 'age'`` or ``columns 0, 3``, for a message."""
    labels = [str(j) if names is None else repr(names[j]) for j in columns]
    listed = ", ".join(abridged(labels))
    return f"column{'s' if len(labels) > 1 else ''} {listed}"


def is_arrow(X: TableLike, kind: str) -> bool:
    """Known by the class's name, as pyarrow need not be installed."""
    arrow = nw.dependencies.get_pyarrow()
    return arrow is not None and isinstance(X, getattr(arrow, kind))


def is_record_batch(X: TableLike) -> bool:
    return is_arrow(X, "RecordBatch")


def is_frame(X: TableLike) -> bool:
    """pandas, polars or Arrow: whatever holds its columns apart."""
    return hasattr(X, "columns") and (nw.dependencies.is_into_dataframe(X) or is_record_batch(X))


def column_labels(X: TableLike) -> tuple[Any, ...]:
    """A frame's column labels, or the labels of one of its rows. An array has none."""
    if nw.dependencies.is_pandas_series(X):
        return tuple(X.index)
    # Arrow's `columns` holds the cells. The class is asked, as a pandas column is an attribute too.
    return tuple(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def column_names(X: TableLike) -> Names:
    """The labels, where all are text."""
    if isinstance(X, np.ndarray):
        return None
    labels = column_labels(X)
    is_text = labels and all(isinstance(label, str) for label in labels)
    return tuple(map(str, labels)) if is_text else None


def checked_names(names: Iterable[str] | None, n_columns: int) -> Names:
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise ValueError("names must be strings, since a number means a column's position.")
    if len(listed) != n_columns or len(set(listed)) != n_columns:
        raise ValueError(
            f"names must be {n_columns} unique strings, one a column; got {len(listed)}, of which "
            f"{len(listed) - len(set(listed))} are duplicates."
        )
    return tuple(map(str, listed))


def listed_columns(columns: Column | Iterable[Column]) -> Iterable[Column]:
    """One column stands for a list of one."""
    return columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]


def positions(columns: Column | Iterable[Column], names: Names, n_columns: int) -> Array:
    """The positions of columns given by position or by name."""
    lookup = {name: j for j, name in enumerate(names or ())}
    found = []
    for column in listed_columns(columns):
        if isinstance(column, str) and column in lookup:
            found.append(lookup[column])
        elif (
            isinstance(column, Integral)
            and not isinstance(column, bool)
            and -n_columns <= int(column) < n_columns
        ):
            found.append(int(column) % n_columns)
        else:
            known = f" or one of the names {list(names[:_MOST_COLUMNS_LISTED])}" if names else ""
            raise ValueError(
                f"Unknown column {column!r}: give a position from 0 to {n_columns - 1}{known}."
            )
    if len(set(found)) < len(found):
        raise ValueError("A column is given more than once; remove the duplicate.")
    return np.array(found, dtype=np.intp)


def kept_positions(columns: Column | Iterable[Column], names: Names, n_columns: int) -> Array:
    kept = positions(columns, names, n_columns)
    if not len(kept):
        raise ValueError("A marginal needs at least one column.")
    return kept


def names_at(names: Names, columns: Array) -> Names:
    return None if names is None else tuple(names[j] for j in columns)


def alignment(names: Names, n_columns: int, other_names: Names, other_columns: int) -> Array | None:
    """The order that puts another operand's columns in ours, or None where they already are."""
    if n_columns != other_columns:
        raise ValueError(
            f"The dimensions differ: expected {n_columns} columns, got {other_columns}. "
            "Take a marginal so that both cover the same columns."
        )
    if names is None or other_names is None or names == other_names:
        return None
    if set(names) != set(other_names):
        lone = sorted(set(names) ^ set(other_names))[:_MOST_COLUMNS_LISTED]
        raise ValueError(f"The column names differ: {lone} are on one side only.")
    return positions(names, other_names, n_columns)


class ByColumn(dict[Any, Any]):
    """A dict keyed by column name, or by position where there are no names. It answers to both."""

    def __init__(self, names: Names = None) -> None:
        self._names = names or ()

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, Integral) and -len(self._names) <= int(key) < len(self._names):
            return self[self._names[int(key)]]
        raise KeyError(key)
