"""A matrix in place of rows: its units, and telling when one has been taken for the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._algebra.checks import smallest_correlation_eigenvalues, symmetric_matrices
from .._kernels.linalg import outer
from .._support.names import column_labels, describe_columns
from .._support.numbers import as_numbers
from .._support.parameters import check_count
from .._support.types import Array, Names
from .._tables.columns import Columns
from .._tables.table import Table

# A matrix that was computed in float32 is symmetric, or has a unit diagonal, only to this.
_ROUND_OFF = 1e-5
# One normal cell in 150,000 lies this many deviations out. The top of a five-point scale does too.
_FAR = 4.5
# Fewer far cells than this in a row may be no more than outliers.
_FEWEST_FAR_CELLS = 3
# A singular correlation matrix may have eigenvalues this far below 0.
_LEAST_EIGENVALUE = -1e-7


def read_covariance(cells: Array, n_samples: Any) -> tuple[Array, Columns]:
    """The correlation matrix of the columns that vary, and a summary of rows that would give it."""
    check_count("n_samples", n_samples, least=2)
    matrix = symmetric_matrices(cells, (len(cells), len(cells)), "covariance")
    if smallest_correlation_eigenvalues(matrix) < _LEAST_EIGENVALUE:
        raise ValueError(
            "covariance is not positive semi-definite, so no table could have given it. Check its "
            "entries; pairwise correlations are better fitted from the rows, holes and all."
        )
    columns = Columns.of_variances(matrix.diagonal(), n_samples)
    varying = columns.varying
    return matrix[np.ix_(varying, varying)] / outer(columns.scales[varying]), columns


def looks_like_covariance(table: Table) -> bool:
    """Square and symmetric, with no correlation beyond 1: rows are never that by chance."""
    n_rows, n_columns = table.cells.shape
    if n_rows != n_columns or n_rows < 2 or table.is_lazy:
        return False
    # Nearly every square table fails on its corner, which spares a copy of the whole.
    corner = table.read(slice(2))
    if abs(corner[0, 1] - corner[1, 0]) > _ROUND_OFF * np.abs(corner[:, :2]).max():
        return False
    matrix = table.read()
    # A constant column has no correlations: they are 0 or NaN.
    varying = np.flatnonzero(matrix.diagonal() > 0)
    matrix = matrix[np.ix_(varying, varying)]
    correlation = matrix / outer(np.sqrt(matrix.diagonal()))
    is_symmetric = (np.abs(correlation - correlation.T) < _ROUND_OFF).all()
    sizes = np.abs(correlation)
    return bool(is_symmetric and (sizes < 1 + _ROUND_OFF).all() and (sizes < 1 - _ROUND_OFF).any())


def is_standardised(columns: Columns) -> bool:
    """Whether the matrix held correlations, which say nothing of the columns' units."""
    return bool((np.abs(columns.scales[columns.varying] - 1) < _ROUND_OFF).all())


def in_units(columns: Columns, mean: Array | None, std: Array | None) -> Columns:
    """The summary of a matrix's columns, given these means and standard deviations."""
    varying = columns.varying
    if std is not None:
        if (std[varying] <= 0).any():
            raise ValueError(f"std must be positive; got {std[varying].min():g}.")
        # Dividing by n or by n − 1 is no disagreement.
        agrees = np.allclose(std[varying], columns.scales[varying], 1 / columns.weight, 0)
        if not (agrees or is_standardised(columns)):
            raise ValueError(
                "std differs from the deviations on the diagonal of covariance. Leave it out, or "
                "give a correlation matrix."
            )
        columns = Columns.of_variances(np.where(columns.is_constant, 0, std**2), columns.n_rows)
    return columns if mean is None else replace(columns, means=mean)


def read_per_column(name: str, values: Any, size: int, names: Names) -> Array | None:
    """One number for all columns or one for each, matched by label where both sides have them."""
    if values is None:
        return None
    labels = column_labels(values)
    numbers = np.array(as_numbers(values), dtype=np.float64).squeeze()
    if numbers.shape not in [(), (size,)] or not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be a finite number, or {size} of them: one for each column.")
    if names is None or not any(isinstance(label, str) for label in labels):
        return np.full(size, numbers)
    places = {label: place for place, label in enumerate(labels)}
    if absent := [j for j, label in enumerate(names) if label not in places]:
        raise ValueError(f"{name} has no entry for {describe_columns(absent, names)}.")
    return np.full(size, numbers)[[places[label] for label in names]]


@dataclass(frozen=True, kw_only=True)
class ScaleCheckedTable(Table):
    """Rows for a model whose units were assumed. Each is judged alone, as it is read."""

    mean: Array
    std: Array  # infinite where a column is not to be judged
    n_samples: float

    def read(self, rows: slice = slice(None)) -> Array:
        X = super().read(rows)
        distances = np.abs(X - self.mean) / self.std
        n_far = (distances > _FAR).sum(axis=1)
        is_shifted = (n_far >= _FEWEST_FAR_CELLS) & (2 * n_far > (~np.isnan(X)).sum(axis=1))
        # None of n values lies √n deviations from their mean, whatever their distribution
        # (Samuelson's inequality). A new row may pass that bound where n is small.
        is_impossible = (distances > max(np.sqrt(self.n_samples), 2 * _FAR)).any(axis=1)
        if (is_off := is_shifted | is_impossible).any():
            row = distances[is_off.argmax()]
            raise ValueError(
                "X is not on the scale of the matrix that fit_covariance was given: a row lies up "
                f"to {np.nanmax(row):.3g} standard deviations from the mean, in "
                f"{describe_columns(np.flatnonzero(row > _FAR), self.names)}. Give fit_covariance "
                "the columns' mean= and std=, or standardise X. If X is standardised already, say "
                "so with mean=0 and std=1."
            )
        return X
