"""`latent_correlation`: polychoric, polyserial and Pearson correlations of a table."""

from typing import Any

import numpy as np

from .._factors.latent import estimate_latent
from .._support.names import describe_columns
from .._support.types import Array, TableLike
from .._support.warn import warn
from .._tables.ordinal import ordinal_schema
from .._tables.reading import read_table, tabular


def latent_correlation(
    X: TableLike, ordinal: Any = "from_dtype", sample_weight: Any = None
) -> Array:
    """The correlations of a table whose ordinal columns are cuts of normal variables.

    Two ordinal columns get their polychoric correlation (tetrachoric, if both have two levels), an
    ordinal and a continuous one their polyserial, and two continuous ones Pearson's. Each comes
    from the rows that observe the pair.

    Parameters
    ----------
    X : array-like, DataFrame or Dask array of shape (n_samples, n_features)
        NaN or nulls mark the missing cells.
    ordinal : "from_dtype", bool or list, default="from_dtype"
        The ordinal columns: ordered categoricals and enums; all or none; or those given by name,
        by position or by a mask.
    sample_weight : array-like of shape (n_samples,), optional
        Counts if they are whole numbers, and otherwise sampling weights.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        Positive definite: estimates that are not are repaired, with a warning. A constant column,
        or a pair that is never observed together, gets 0 and a warning.

    Examples
    --------
    >>> from skgauss import latent_correlation
    >>> answers, counts = [[0, 0], [0, 1], [1, 0], [1, 1]], [40, 20, 20, 40]
    >>> latent_correlation(answers, ordinal=True, sample_weight=counts).round(3)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    X = tabular(X)
    schema = ordinal_schema(X, ordinal)
    table = read_table(X, schema, sample_weight)
    latent = estimate_latent(table, schema.having("category"))
    latent.warn_of_faults(table.names, "Their correlations are taken as 0.")
    constant = np.flatnonzero(table.columns.is_constant)
    if len(constant):
        warn(f"Nothing varies in {describe_columns(constant, table.names)}: correlations are 0.")
    correlation = np.eye(schema.n_columns)
    correlation[np.ix_(latent.varying, latent.varying)] = latent.correlation
    return correlation
