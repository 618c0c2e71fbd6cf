"""A user's weights: counts if they are whole, and sampling weights if not."""

from typing import Any

import numpy as np

from .._support.numbers import as_numbers
from .._support.types import Array
from .table import Table

# A weight below this share of the largest counts as 0: its products would underflow.
_NEGLIGIBLE_WEIGHT = 1e-100
# Every float64 from here up is whole, so being whole says nothing.
_LARGEST_COUNT = 2.0 ** np.finfo(np.float64).nmant


def read_weights(sample_weight: Any, cells: Any) -> Any:
    """Weights that are finite, not negative and not all zero."""
    if sample_weight is None:
        return None
    # One number a row is small beside the table, so even lazy weights are held in memory.
    weights = np.asarray(as_numbers(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(len(cells), weights)
    if weights.shape != cells.shape[:1]:
        raise ValueError(
            f"sample_weight must have shape {cells.shape[:1]}, one a row; got {weights.shape}."
        )
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity; every weight must be finite.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is all zero; at least one weight must be positive.")
    return np.where(weights < _NEGLIGIBLE_WEIGHT * weights.max(), 0, weights)


def are_counts(weights: Array) -> bool:
    return bool(((weights == np.round(weights)) & (weights < _LARGEST_COUNT)).all())


def has_sampling_weights(table: Table) -> bool:
    """Whether the rows that a fit uses have weights that are not counts."""
    weights = table.weights
    return not (weights is None or are_counts(weights) or are_counts(used_weights(table)))


def used_weights(table: Table) -> Array:
    """The weights of the rows that a fit uses, with 0 for those that have nothing observed."""
    n_missing = table.map(lambda rows, _: np.isnan(rows).sum(axis=1), (), np.intp)
    is_used = np.asarray(n_missing) < table.cells.shape[1]
    return is_used * (1.0 if table.weights is None else table.weights)


def counting_scale(table: Table) -> float:
    """What to multiply weights by so that they count rows.

    Whole numbers are counts already. Any others are sampling weights, which are made to sum to
    Kish's effective number of rows. A row that a fit ignores has no say in either.
    """
    if table.weights is None or are_counts(table.weights):
        return 1.0
    weights = used_weights(table)
    if are_counts(weights):
        return 1.0
    peak = weights.max()
    shares = weights / peak
    return float(shares.sum() / (shares @ shares) / peak)
