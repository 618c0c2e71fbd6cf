"""Several completed tables, whose differences carry the uncertainty of the fills."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._support.names import abridged, describe_columns
from .._support.parameters import check_count, generator
from .._support.types import Array, Seed, TableLike
from .._support.warn import warn
from .._tables.columns import Columns
from .._tables.reading import tabular
from .._tables.schema import Schema
from .._tables.table import Table
from .._tables.threads import one_blas_thread
from .._tables.weights import are_counts, used_weights
from .._tables.writing import Writer
from .base import innermost, is_fixed
from .conditioner import GaussianConditioner
from .source import takes_weights


def multiple_impute(
    conditioner: GaussianConditioner,
    X: TableLike,
    n_imputations: int = 20,
    n_jobs: int | None = None,
    random_state: Seed = None,
    *,
    sample_weight: Any = None,
) -> list[Any]:
    """Complete X several times, with the uncertainty of both the cells and the model.

    Each time, a clone of `conditioner` is fitted under bootstrap weights and draws the missing
    cells. Analyse each table as if it were complete, and combine the results with `pool`.

    A column with holes must be observed at least twice. A warning names any whose observed cells
    are all alike, and any pair of columns that is never observed together.

    Parameters
    ----------
    conditioner : GaussianConditioner
        Its parameters are used; it need not be fitted, and is left alone. If its `estimator` is
        frozen or a distribution, the model is taken as certain.
    X : array-like or DataFrame of shape (n_samples, n_features)
    n_imputations : int, default=20
    n_jobs : int, optional
        Imputations run in parallel through joblib. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    sample_weight : array-like of shape (n_samples,), optional
        As in `fit`. A row with a count of 3 is resampled as three independent rows.

    Returns
    -------
    list
        Completed tables of the shape of X. A frame gives frames with its index and columns.

    Examples
    --------
    >>> import numpy as np
    >>> from skgauss import GaussianConditioner, multiple_impute, pool
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:40, 0] = np.nan
    >>> tables = multiple_impute(GaussianConditioner(), X, 5, random_state=0)
    >>> mean = pool([t[:, 0].mean() for t in tables], [t[:, 0].var(ddof=1) / 200 for t in tables])
    >>> mean.lower < 0 < mean.upper
    True
    """
    if not isinstance(conditioner, GaussianConditioner):
        raise TypeError(
            f"conditioner must be a GaussianConditioner; got {type(conditioner).__name__}."
        )
    check_count("n_imputations", n_imputations)
    X, reader = tabular(X), clone(conditioner)
    reader._check_parameters()
    table = reader._read_first(X, sample_weight)
    weights = used_weights(table)
    # How many independent rows each row stands for. A sampling weight belongs to just one.
    copies = weights if are_counts(weights) else np.sign(weights)
    if is_fixed(innermost(conditioner)):
        resample = partial(_unchanged, table.weights)
    else:
        _check_evidence(table, copies)
        resample = (
            partial(_bayesian_bootstrap, weights, copies)
            if takes_weights(conditioner)
            else partial(_ordinary_bootstrap, weights)
        )
    seeds = generator(random_state).integers(2**63, size=n_imputations)
    tables = Parallel(n_jobs)(
        delayed(_impute_once)(conditioner, table, resample, seed) for seed in seeds
    )
    writer = Writer(X, cast(Schema, table.schema), reader._marker())
    return [writer.as_input(filled) for filled in tables]


def _check_evidence(table: Table, copies: Array) -> None:
    """Name what the rows say nothing about, since resampling them cannot show that doubt."""
    # A row that counts for nothing is still filled, so its holes matter.
    has_holes = replace(table, weights=None).columns.has_holes.copy()
    # Names and keys are passed through, so their holes get no fills to doubt.
    has_holes[cast(Schema, table.schema).having("text")] = False
    table = replace(table, weights=copies)
    columns, names = table.columns, table.names
    scarce = np.flatnonzero(has_holes & (columns.counts < 2))
    if len(scarce):
        raise ValueError(
            f"Fewer than two cells are observed in {describe_columns(scarce, names)}, so nothing "
            "tells how uncertain its fills are. Leave it out of X."
        )
    constant = np.flatnonzero(has_holes & columns.is_constant)
    if len(constant):
        warn(
            f"The observed cells of {describe_columns(constant, names)} are all alike, so every "
            "table repeats that value, and pooled errors leave out any doubt about it."
        )
    pairs = [describe_columns(pair, names) for pair in _pairs_never_together(table, columns)]
    if pairs:
        warn(
            f"These pairs are never observed together: {'; '.join(abridged(pairs))}. Each pair's "
            "relation is assumed by the model, not estimated, and pooled errors leave that out."
        )


def _pairs_never_together(table: Table, columns: Columns) -> Array:
    counts = columns.counts[columns.varying]
    # Two columns must overlap if they have more cells between them than there are rows.
    suspects = columns.varying[counts + counts.min(initial=np.inf) <= columns.weight]
    if not len(suspects):
        return np.empty((0, 2), np.intp)

    def overlaps(rows: Array, _: Array) -> Array:
        observed = (~np.isnan(rows[:, suspects])).astype(np.float32)
        return observed.T @ observed > 0

    return suspects[np.argwhere(np.triu(~table.reduce(overlaps, np.logical_or)))]


def _bayesian_bootstrap(weights: Array, copies: Array, rng: np.random.Generator) -> Array:
    """Weights of the same total. Every row is kept, so no rare value or sparse column is lost."""
    # Each copy of a row gets an exponential weight, and the sum of those is a gamma variate.
    drawn = rng.standard_gamma(copies) * weights / np.maximum(copies, 1)
    return drawn * (weights.sum() / drawn.sum())


def _ordinary_bootstrap(weights: Array, rng: np.random.Generator) -> Array:
    """Whole numbers of the same total, for an estimator that can only be given repeated rows."""
    return rng.multinomial(round(weights.sum()), weights / weights.sum()).astype(np.float64)


def _unchanged(weights: Array | None, rng: np.random.Generator) -> Any:
    """A model that is taken as certain is not refitted, so there is nothing to resample."""
    return weights


def _impute_once(
    conditioner: GaussianConditioner,
    table: Table,
    resample: Callable[[np.random.Generator], Array],
    seed: int,
) -> Array:
    rng = np.random.default_rng(seed)
    imputer = clone(conditioner)
    imputer.set_params(sample_posterior=True, add_indicator=False, random_state=rng)
    # joblib's workers run BLAS on fewer threads than the caller, which would change the round-off.
    with one_blas_thread():
        # A table's weights count rows, whole or not, so the priors see all the rows.
        imputer.fit(replace(table, weights=resample(rng)))
        return imputer._filled(table)
