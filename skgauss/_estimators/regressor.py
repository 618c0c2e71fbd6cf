"""`ConditionalRegressor`: regression as the imputation of the targets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils import Tags

from .._support.names import column_names, is_frame
from .._support.numbers import as_numbers
from .._support.parameters import check_count, check_probability, generator
from .._support.storage import public
from .._support.types import Array, Seed, TableLike
from .._tables.reading import read_table, tabular
from .._tables.schema import Schema
from .._tables.table import Table
from .base import TableEstimator
from .conditioner import GaussianConditioner


@public
class ConditionalRegressor(RegressorMixin, TableEstimator):
    """Gaussian mixture regression: model X and y together, and condition on X.

    X may have holes, categories and text, and y may have holes and several columns. Rows with no
    target still teach the model about X.

    Parameters
    ----------
    conditioner : GaussianConditioner, optional
        The model of X and y, which is cloned. Its `categorical_features` are columns of X. Its
        bounds cover the columns of X and then those of y, by name where both have names.

    Attributes
    ----------
    conditioner_ : GaussianConditioner
        Fitted to the columns of X and then those of y.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> from skgauss import ConditionalRegressor
    >>> X = np.random.default_rng(0).uniform(-2, 2, size=(500, 1))
    >>> model = ConditionalRegressor().fit(X, X[:, 0] ** 2)
    >>> model.predict([[-1.4], [1.0]]).round()
    array([2., 1.])
    """

    def __init__(self, conditioner: GaussianConditioner | None = None) -> None:
        self.conditioner = conditioner

    def fit(self, X: TableLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the observed cells of X and y.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            As in `GaussianConditioner.fit`.

        Returns
        -------
        self
        """
        if not isinstance(self.conditioner, GaussianConditioner | None):
            raise TypeError(f"conditioner must be a GaussianConditioner; got {self.conditioner!r}.")
        conditioner = GaussianConditioner() if self.conditioner is None else clone(self.conditioner)
        X, marker = tabular(X), conditioner._marker()
        schema = Schema.inferred(X, conditioner.categorical_features, marker)
        inputs = read_table(X, schema, marker=marker)
        if inputs.is_lazy:
            raise TypeError("ConditionalRegressor is fitted in memory: compute the Dask array.")
        targets = _read_targets(y, len(inputs.cells), marker)
        cells = np.column_stack([inputs.read(), targets])
        joint = _with_targets(schema, y, cells.shape[1] - schema.n_columns)
        table = read_table(cells, Schema(cells.shape[1]), sample_weight, n_jobs=conditioner.n_jobs)
        table = replace(table, schema=joint)
        if table.columns.is_empty[schema.n_columns :].any():
            raise ValueError("Some column of y is NaN in every row that has weight.")
        conditioner._check_cells(table)
        self.conditioner_ = conditioner.fit(table)
        self._target_shape = targets.shape[1:]
        self._adopt(schema)
        return self

    def _marker(self) -> float:
        return self.conditioner_._marker()

    def _of_targets(
        self,
        table: Table,
        statistic: Callable[[Array], Array],
        *shape: int,
        is_bounded: bool = True,
    ) -> Any:
        """(n, *shape, *targets) results of a function of rows whose targets are holes."""
        n_inputs, targets, model = self.n_features_in_, self._target_shape, self.conditioner_
        lower, upper = model.min_value_[n_inputs:], model.max_value_[n_inputs:]

        def of_rows(rows: Array, _: int) -> Array:
            found = statistic(np.hstack([rows, np.full((len(rows), len(lower)), np.nan)]))
            found = found[..., n_inputs:]
            if is_bounded:
                found = found.clip(lower, upper)
            return found.reshape(len(rows), *shape, *targets)

        return table.map(of_rows, (*shape, *targets), np.float64)

    def predict(self, X: TableLike, return_std: bool = False) -> Any:
        """The mean of y given each row's observed cells.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        return_std : bool, default=False
            Return the standard deviations too.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets), or a pair of them
            Medians, if the conditioner's `strategy` is "median".
        """
        table, imputer = self._read(X), self.conditioner_._imputer()
        is_median = self.conditioner_.strategy == "median"
        fills = self._of_targets(table, imputer.medians if is_median else imputer.fills)
        if not return_std:
            return fills
        return fills, self._of_targets(table, imputer.deviations, is_bounded=False)

    def predict_interval(self, X: TableLike, coverage: float = 0.95) -> tuple[Any, Any]:
        """The lower and upper ends of equal-tailed intervals for y, each shaped like `predict`."""
        check_probability("coverage", coverage)
        table, imputer = self._read(X), self.conditioner_._imputer()
        both = self._of_targets(table, lambda rows: imputer.intervals(rows, coverage), 2)
        return both[:, 0], both[:, 1]

    def sample_y(self, X: TableLike, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Joint draws of the targets, given each row's observed cells.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        ndarray of shape (n_rows, n_samples) or (n_rows, n_targets, n_samples)
            As from `GaussianProcessRegressor.sample_y`.
        """
        check_count("n_samples", n_samples)
        rows = self._read(X).read()
        imputer = self.conditioner_._imputer()
        rng = generator(random_state)
        draws = self._of_targets(
            Table(rows.repeat(n_samples, axis=0)), lambda each: imputer.draws(each, rng)
        )
        return np.moveaxis(draws.reshape(len(rows), n_samples, *self._target_shape), 1, -1)

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """R² over the observed cells of y, averaged over the targets."""
        # It would add a fifth to the time that this package takes to import.
        from sklearn.metrics import r2_score

        predictions = np.asarray(self.predict(X))
        targets = _read_targets(y, len(predictions), self._marker())
        weights = np.ones(len(targets)) if sample_weight is None else as_numbers(sample_weight)
        scores = []
        for truth, predicted in zip(
            np.atleast_2d(targets.T), np.atleast_2d(predictions.T), strict=True
        ):
            if (seen := ~np.isnan(truth)).any():
                scores.append(r2_score(truth[seen], predicted[seen], sample_weight=weights[seen]))
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _read_targets(y: Any, n_rows: int, marker: float) -> Array:
    if y is None:
        raise ValueError("ConditionalRegressor requires y to be passed, but the target y is None.")
    targets = as_numbers(y)
    if targets.ndim not in (1, 2) or len(targets) != n_rows:
        raise ValueError(
            f"y must have a value or a row for each of the {n_rows} rows of X; "
            f"got shape {targets.shape}."
        )
    if np.isinf(targets).any():
        raise ValueError("y contains infinity. Replace it with NaN if it means missing.")
    targets = np.where(targets == marker, np.nan, targets).astype(np.float64)
    if np.isnan(targets).all():
        raise ValueError("y contains only NaN or missing values.")
    return targets


def _with_targets(schema: Schema, y: Any, count: int) -> Schema:
    """The schema of X and then y. Targets keep their own names where those are free."""
    names: Any = (getattr(y, "name", None),) if count == 1 and not is_frame(y) else column_names(y)
    names = names if names and all(isinstance(name, str) for name in names) else None
    if not names or set(names) & set(schema.labels or ()):
        names = tuple(f"target {j}" for j in range(count))
    labels = schema.names and schema.names + names
    return replace(schema, n_columns=schema.n_columns + count, labels=labels)
