"""Validation of what users hand to the algebra."""

from collections.abc import Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike

from .._kernels.definite import DOUBLE_ROUND_OFF, ROUNDINGS, is_positive_definite
from .._kernels.dense import Dense
from .._kernels.linalg import diagonals, outer, symmetrised
from .._support.names import alignment, checked_names, column_names, positions
from .._support.numbers import as_float64, as_numbers
from .._support.types import Array, Names, TableLike

# Asymmetry that round-off can explain, on the correlation scale, in float32 and in float64.
_SINGLE_ASYMMETRY, _DOUBLE_ASYMMETRY = 1e-5, 1e-10
# A semi-definite matrix may have eigenvalues this far below 0, on the correlation scale.
_NEGATIVE_EIGENVALUE = 1e-6


def finite_array(values: ArrayLike, name: str) -> Array:
    """A float64 copy, which later changes to the input cannot reach."""
    array = np.array(as_numbers(values), dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity; every value must be finite.")
    return array


def finite_vector(values: ArrayLike, name: str) -> Array:
    vector = np.atleast_1d(finite_array(values, name))
    if vector.ndim != 1 or not vector.size:
        raise ValueError(
            f"{name} must be a number or a non-empty vector; got shape {vector.shape}."
        )
    return vector


def in_order(values: ArrayLike, names: Names) -> ArrayLike:
    """A frame's columns, or a series' cells, in the order of `names` where both are named."""
    if names is None or (labels := column_names(values)) is None:
        return values
    order = alignment(names, len(names), labels, len(labels))
    return values if order is None else as_numbers(values)[..., order]


def row_names(values: Any) -> Names:
    """The text labels of a pandas frame's rows. Other tables have none."""
    is_pandas = hasattr(values, "columns") and nw.dependencies.is_pandas_dataframe(values)
    return column_names(values.T) if is_pandas else None


def symmetric_matrices(values: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    """Matrices of the given shape. In one dimension, bare numbers will do."""
    given = as_numbers(values)
    matrices = finite_array(given, name)
    if shape[-1] == 1 and matrices.size == np.prod(shape):
        return matrices.reshape(shape)
    if matrices.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got {matrices.shape}.")
    if (matrices == matrices.mT).all():
        return matrices
    allowed = _SINGLE_ASYMMETRY if given.dtype == np.float32 else _DOUBLE_ASYMMETRY
    scales = np.maximum(outer(np.sqrt(np.abs(diagonals(matrices)))), np.abs(matrices))
    if (np.abs(matrices - matrices.mT) > allowed * scales).any():
        raise ValueError(f"{name} is not symmetric. Check that it is not a Cholesky factor.")
    return symmetrised(matrices)


def matrix_in_order(values: ArrayLike, size: int, names: Names, name: str) -> Array:
    """A symmetric matrix, in the order of `names` where both are named."""
    matrix = symmetric_matrices(values, (size, size), name)
    order = alignment(names, size, column_names(values), size)
    return matrix if order is None else matrix[np.ix_(order, order)]


def shared_order(names: Names, *labelled: Any) -> Names:
    """The order in which to read operands: `names`, unless they rename; else the first's labels."""
    labels = next(filter(None, map(column_names, labelled)), None)
    return names if names and set(names) == set(labels or ()) else labels


def named_vector(
    values: ArrayLike, name: str, names: Iterable[str] | None, *others: Any
) -> tuple[Array, Names, Names]:
    """A vector in the order that it shares with `others`; the checked `names`; and that order."""
    own_names = checked_names(names, len(finite_vector(values, name)))
    order = shared_order(own_names, values, *others)
    return finite_vector(in_order(values, order), name), own_names, order


def labelled_items(values: Any) -> list[Any]:
    """The items of a list or a tuple, if any is a series or a frame with names."""
    is_labelled = isinstance(values, list | tuple) and any(map(column_names, values))
    return list(values) if is_labelled else []


def round_off_of(values: ArrayLike) -> float:
    """The relative error that values bring from a type coarser than float64, or else 0."""
    dtype = as_numbers(values).dtype
    is_coarse = dtype.kind == "f" and dtype.itemsize < np.dtype(np.float64).itemsize
    return ROUNDINGS * float(np.finfo(dtype).eps) if is_coarse else 0.0


def smallest_correlation_eigenvalues(matrices: Array) -> Array:
    scales = np.sqrt(np.abs(diagonals(matrices)))
    return np.linalg.eigvalsh(matrices / outer(np.where(scales > 0, scales, 1)))[..., 0]


def positive_definite(matrices: Array, name: str, round_off: float | Array = 0.0) -> Dense:
    covariance = Dense(matrices)
    if is_positive_definite(covariance, round_off):
        return covariance
    smallest = smallest_correlation_eigenvalues(matrices)
    if len(matrices) > 1:
        name = f"{name}[{smallest.argmin()}]"
    if smallest.min() < -np.sqrt(np.max(round_off) + DOUBLE_ROUND_OFF):
        raise ValueError(
            f"{name} is not positive definite: it gives some combination of columns a negative "
            "variance. Check its entries."
        )
    raise ValueError(
        f"{name} is singular, not positive definite: a column is constant or determined by the "
        "others. Drop that column, or add a little noise variance."
    )


def noise_matrix(noise: ArrayLike, size: int, names: Names) -> Array:
    """From a covariance, or from the variances of independent parts."""
    if np.shape(noise) in ((), (size,)):
        return finite_array(in_order(noise, names), "noise") * np.eye(size)
    return matrix_in_order(noise, size, names, "noise")


def is_semi_definite(matrix: Array, round_off: float) -> bool:
    """Whether no eigenvalue of the correlations is further below 0 than round-off explains."""
    # A factorisation settles the usual case in a fraction of the time.
    if is_positive_definite(Dense(matrix[None])):
        return True
    allowed = max(_NEGATIVE_EIGENVALUE, len(matrix) * round_off)
    return bool(smallest_correlation_eigenvalues(matrix) >= -allowed)


def evidence(given: Mapping[Any, float], names: Names, n_columns: int) -> tuple[Array, Array]:
    """Which columns `given` observes, and a row that holds its values and 0 elsewhere."""
    if not hasattr(given, "keys"):
        raise TypeError("condition takes a mapping from columns to values, such as {0: 1.5}.")
    given = dict(given)
    seen = positions(given, names, n_columns)
    if len(seen) == n_columns:
        raise ValueError("Conditioning on every column leaves none: evaluate logpdf there instead.")
    values = finite_array(list(given.values()), "The evidence")
    if values.shape != seen.shape:
        raise ValueError("condition takes one number for each column.")
    observed = np.zeros(n_columns, dtype=bool)
    row = np.zeros(n_columns)
    observed[seen], row[seen] = True, values
    return observed, row


def points(X: TableLike, names: Names, n_columns: int) -> tuple[Array, bool]:
    """X as (n, p) rows, and whether it was a single point."""
    rows = as_numbers(X)
    is_single = rows.ndim == 0 or (rows.ndim == 1 and n_columns > 1)
    if rows.ndim < 2:
        rows = rows.reshape((1, -1) if is_single else (-1, 1))
    if rows.ndim > 2:
        raise ValueError(f"X must be a point or a table of rows; got shape {rows.shape}.")
    # In one dimension, a series is a list of points and its labels are those of rows.
    is_labelled = names is not None and (n_columns > 1 or hasattr(X, "columns"))
    given_names = column_names(X) if is_labelled else None
    order = alignment(names, n_columns, given_names, rows.shape[1])
    return as_float64(rows if order is None else rows[:, order], names), is_single
