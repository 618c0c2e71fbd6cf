"""Several completed tables, whose differences carry the uncertainty of the fills."""

from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._em.table import one_blas_thread
from .._support.parameters import check_count, generator
from .._support.types import Array, Seed, TableLike
from .conditioner import GaussianConditioner
from .inputs import read_cells, read_weights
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
        Multiplies the bootstrap weights.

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
    weights = read_weights(sample_weight, read_cells(X)[0])
    seeds = generator(random_state).integers(2**63, size=n_imputations)
    tables = Parallel(n_jobs)(
        delayed(_impute_once)(conditioner, X, weights, seed) for seed in seeds
    )
    return [_like(X, table) for table in tables]


def _impute_once(
    conditioner: GaussianConditioner, X: TableLike, weights: Array | None, seed: int
) -> Array:
    rng, n_rows = np.random.default_rng(seed), len(read_cells(X)[0])
    bootstrap: Array
    if takes_weights(conditioner.estimator):
        # The Bayesian bootstrap keeps every row, so no rare value or sparse column is lost.
        bootstrap = n_rows * rng.dirichlet(np.ones(n_rows))
    else:
        bootstrap = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
    imputer = clone(conditioner).set_output(transform="default")
    imputer.set_params(sample_posterior=True, add_indicator=False, random_state=rng)
    # joblib's workers run BLAS on fewer threads than the caller, which would change the round-off.
    with one_blas_thread():
        imputer.fit(X, sample_weight=bootstrap if weights is None else bootstrap * weights)
        return imputer.transform(X)


def _like(X: TableLike, values: Array) -> Any:
    if nw.dependencies.is_pandas_dataframe(X):
        return type(X)(values, index=X.index, columns=X.columns)
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X)
        return nw.from_numpy(values, schema=frame.columns, backend=frame.implementation).to_native()
    return values
