"""The range that each column's fills must keep to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support.names import alignment, column_names, describe_columns, positions
from .._support.numbers import as_numbers
from .._support.types import Array
from .columns import Columns
from .schema import Schema, labels_as_text


def user_bounds(
    min_value: Any, max_value: Any, columns: Columns, schema: Schema
) -> tuple[Array, Array]:
    """Both bounds of each column."""
    lower = _one_side("min_value", min_value, columns.minima, -np.inf, schema)
    upper = _one_side("max_value", max_value, columns.maxima, np.inf, schema)
    # The observed range of a constant column is a point, but equal limits given by hand are a slip.
    is_observed = isinstance(min_value, str) or isinstance(max_value, str)
    crossed = np.flatnonzero(lower > upper if is_observed else lower >= upper)
    if len(crossed):
        raise ValueError(
            f"min_value must be below max_value, and is not in "
            f"{describe_columns(crossed, schema.names)}."
        )
    return lower, upper


def narrowed(
    lower: Array, upper: Array, where: Array, least: Any, most: Any
) -> tuple[Array, Array]:
    """Narrow some columns to [least, most], as far as the user's bounds allow."""
    return (
        np.where(where, np.clip(least, lower, upper), lower),
        np.where(where, np.clip(most, lower, upper), upper),
    )


def _one_side(name: str, value: Any, observed: Array, unbounded: float, schema: Schema) -> Array:
    has_other_labels = schema.labels and not schema.are_names
    if isinstance(value, str):
        if value != "observed":
            raise ValueError(
                f"{name} must be None, 'observed', a number, one a column or a dict; got {value!r}."
            )
        bounds = observed
    elif isinstance(value, Mapping):
        bounds = np.full(len(observed), np.nan)
        # An integer is a label where the frame has such labels, and elsewhere a position.
        keys = [str(key) if has_other_labels else key for key in value]
        try:
            bounds[positions(keys, schema.labels, len(bounds))] = list(value.values())
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must map columns of X to numbers: {error}") from None
    else:
        bounds = as_numbers(np.nan if value is None else value)
    if bounds.shape not in ((), observed.shape):
        raise ValueError(
            f"{name} must be a number or have shape {observed.shape}; got {bounds.shape}."
        )
    # A series such as X.min() is matched to the columns by its labels.
    given = labels_as_text(value) if has_other_labels else column_names(value)
    order = alignment(schema.labels, len(observed), given, len(observed))
    bounds = bounds if order is None else bounds[order]
    return np.where(np.isnan(bounds), unbounded, bounds) + np.zeros(len(observed))
