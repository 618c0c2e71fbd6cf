"""Which columns are ordinal, and reading ordered categories by their order."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._support.types import Array, TableLike
from .schema import UNSEEN, Coding, Schema, ordered_columns


def ordinal_schema(X: TableLike, ordinal: Any) -> Schema:
    """A schema whose categories are the ordinal columns. All others must be numbers."""
    schema, ordered = Schema.of_numbers(X), ordered_columns(X)
    if isinstance(ordinal, str) and ordinal == "from_dtype":
        chosen = list(ordered)
    elif isinstance(ordinal, bool | np.bool_):
        chosen = list(range(schema.n_columns)) if ordinal else []
    else:
        chosen = schema.select(ordinal, "ordinal")
    codings = dict.fromkeys(chosen, Coding("category", "number", is_ordered=True))
    for j in codings.keys() & ordered.keys():
        # Unused levels are kept, so that one first met after `fit` has its place in the order.
        codings[j] = Coding("category", ordered[j].dtype, tuple(ordered[j].declared_levels), True)
    return replace(schema, codings=codings)


def require_known_levels(schema: Schema, cells: Array) -> None:
    for j, coding in schema.codings.items():
        if coding.levels is not None and (cells[:, j] == UNSEEN).any():
            label = j if schema.labels is None else schema.labels[j]
            raise ValueError(
                f"Column {label!r} holds a value that is none of its levels in fit, "
                f"{list(coding.levels)}, so it has no place in their order. Make it missing, or "
                "declare it in the dtype and fit again."
            )
