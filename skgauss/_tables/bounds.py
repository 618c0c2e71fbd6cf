"""The range that each column's fills must keep to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support.names import alignment, column_names, describe_columns, positions
from .._support.numbers import as_array, as_numbers, is_null_marker
from .._support.types import Array
from .columns import Columns
from .schema import Schema, labels_as_text
from .series import object_array, sort_of
from .times import as_days, sort_of_form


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
            chosen = positions(keys, schema.labels, len(bounds))
            bounds[chosen] = [
                _as_read(bound, j, schema) for j, bound in zip(chosen, value.values(), strict=True)
            ]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must map columns of X to numbers: {error}") from None
    else:
        bounds = as_array(np.nan if value is None else value)
    if bounds.shape not in ((), observed.shape):
        raise ValueError(
            f"{name} must be a number or have shape {observed.shape}; got {bounds.shape}."
        )
    # A series such as X.min() is matched to the columns by its labels.
    given = labels_as_text(value) if has_other_labels else column_names(value)
    order = alignment(schema.labels, len(observed), given, len(observed))
    bounds = bounds if order is None else bounds[order]
    if bounds.dtype.kind in "OmM":
        each_column = enumerate(np.broadcast_to(bounds, observed.shape))
        try:
            bounds = object_array(_as_read(bound, j, schema) for j, bound in each_column)
        except ValueError as error:
            raise ValueError(f"{name} does not suit X: {error}") from None
    bounds = as_numbers(bounds)
    return np.where(np.isnan(bounds), unbounded, bounds) + np.zeros(len(observed))


def _as_read(bound: Any, column: int, schema: Schema) -> Any:
    """A date or a duration in days, as its column is read. Anything else is left as it is."""
    if is_null_marker(bound):
        return np.nan
    coding = schema.codings.get(column)
    sort = sort_of(type(bound))
    if coding is not None and not coding.is_time:
        # Levels and text have no bounds, though X.min() gives them some.
        return np.nan
    expected = "number" if coding is None else sort_of_form(coding.dtype)
    if sort == "number" or (sort == "text" and coding is None):
        return bound
    if coding is None or sort != expected:
        raise ValueError(
            f"{describe_columns([column], schema.names)} holds {expected}s, so its bound must be a "
            f"{expected}; got {bound!r}."
        )
    return as_days(object_array([bound]), coding.dtype)[0]
