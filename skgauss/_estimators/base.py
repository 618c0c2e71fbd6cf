"""What the three estimators share: reading input, an all-or-nothing fit, and scoring."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._algebra.density import Density
from .._algebra.gaussian import Gaussian
from .._algebra.mixture import Mixture
from .._em.loop import Control
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._support.names import describe_columns
from .._support.parameters import check_count, check_number, check_seed
from .._support.storage import Stored
from .._support.types import Array, Seed, TableLike
from .._support.warn import warn
from .._tables.columns import Columns, log_density_with_constants
from .._tables.reading import check_columns, read_cells
from .._tables.rows import Rows, Sums, add
from .._tables.table import Table
from .._tables.weights import counting_scale, read_weights
from .progress import Progress, ProgressMixin


@dataclass(frozen=True)
class Training:
    """The table that a fit is given, and what one pass has found out about it."""

    table: Table
    columns: Columns

    @classmethod
    def of(cls, table: Table) -> "Training":
        scale = counting_scale(table)
        if scale != 1:
            table = replace(table, weights=table.weights * scale)
        return cls(table, Columns.of(table))

    @classmethod
    def of_counts(cls, table: Table) -> "Training":
        """For weights that count rows whether or not they are whole, as a bootstrap's do."""
        return cls(table, Columns.of(table))

    def rows(self) -> Rows:
        """The rows to fit a model to."""
        columns = self.columns
        if columns.is_empty.all():
            raise ValueError("X has no observed cell to fit: every one is missing or has weight 0.")
        if columns.is_empty.any():
            empty = describe_columns(np.flatnonzero(columns.is_empty), self.table.names)
            warn(
                f"Nothing is observed in {empty}. Such a column keeps its place, is modelled as "
                "independent of the rest, and is filled with 0."
            )
        return Rows.standardised(self.table, columns)


class GaussianEstimator(Stored, ProgressMixin, TransformerMixin, BaseEstimator):
    """An estimator whose fit is one `distribution_`."""

    tol: Any
    max_iter: int
    n_jobs: int | None
    random_state: Seed
    distribution_: Gaussian | Mixture
    n_features_in_: int
    n_iter_: int
    converged_: bool
    _constants = np.empty((3, 0))

    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model to the observed cells of X.

        Parameters
        ----------
        X : array-like, DataFrame or Dask array of shape (n_samples, n_features)
            Numbers, with NaN or nulls in the missing cells.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers say how many times each row counts. Any others are sampling weights:
            their scale changes nothing, and they count for their effective sample size.
        **params : dict
            With metadata routing on, weights that an inner `estimator` requests under an alias.

        Returns
        -------
        self
        """

        def work(progress: Progress) -> None:
            weights = self._routed_weights(sample_weight, **params)
            training = Training.of(self._table(X, weights, reset=True))
            self._fit(training, progress)
            if not is_fixed(innermost(self)):
                self._constants = training.columns.constants()

        return self._all_or_nothing(work, X, y)

    def _weighted_source(self) -> Any:
        """The inner estimator, if there is one that can ask for weights."""
        source = getattr(self, "estimator", None)
        return source if has_fit_parameter(source, "sample_weight") else None

    def get_metadata_routing(self) -> Any:
        """What this estimator requests, and what its inner `estimator` does.

        Returns
        -------
        MetadataRequest or MetadataRouter
        """
        source = self._weighted_source()
        if source is None:
            return super().get_metadata_routing()
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="fit_transform", callee="fit")
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(estimator=source, method_mapping=mapping)

    def _routed_weights(self, sample_weight: Any = None, **params: Any) -> Any:
        """The weights that reach the innermost estimator, which is the one that fits a model."""
        source = self._weighted_source()
        if source is None or not get_config()["enable_metadata_routing"]:
            if params:
                raise TypeError(
                    f"{type(self).__name__}.fit got unexpected arguments {sorted(params)}. They "
                    "are taken only with metadata routing on, for an estimator that requests them."
                )
            return sample_weight
        routed = process_routing(self, "fit", sample_weight=sample_weight, **params).estimator.fit
        if isinstance(source, GaussianEstimator):
            return source._routed_weights(**routed)
        return routed.get("sample_weight")

    def _fit_training(self, training: Training) -> None:
        """`fit`, on a table that an outer estimator has already read."""
        self.n_features_in_ = len(training.columns.means)
        self._all_or_nothing(partial(self._fit, training), training.table.cells, None)

    def _fit(self, training: Training, progress: Progress) -> None:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_number("tol", self.tol, ["auto"])
        check_count("max_iter", self.max_iter)
        check_seed(self.random_state)
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, int | np.integer) or not self.n_jobs
        ):
            raise ValueError(
                f"n_jobs must be None, a count, or -1 for all cores; got {self.n_jobs!r}."
            )

    def _all_or_nothing(self, work: Callable[[Progress], None], X: TableLike, y: Any) -> Self:
        """Run a fit. If it fails or is interrupted, the estimator is left exactly as it was."""
        self._check_parameters()
        before = self.__dict__.copy()
        self.__dict__.pop("_constants", None)

        def finished(progress: Progress) -> None:
            work(progress)
            if progress.is_stopped:
                self.converged_ = False
            elif not self.converged_ and getattr(self, "estimator", None) is None:
                warn(
                    f"{type(self).__name__} did not converge in max_iter={self.max_iter} "
                    "iterations. Raise max_iter or tol."
                    if self.n_iter_ >= self.max_iter
                    else f"{type(self).__name__} did not converge: an EM step failed after "
                    f"{self.n_iter_} iterations. Columns may nearly determine each other.",
                    ConvergenceWarning,
                )

        try:
            self._with_progress(finished, X, y)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _control(self, progress: Progress, automatic_tol: float) -> Control:
        tol = automatic_tol if self.tol == "auto" else self.tol
        return Control(tol, self.max_iter, progress.report)

    def _marker(self) -> float:
        """The number that marks a missing cell, besides NaN."""
        return np.nan

    def _table(self, X: TableLike, sample_weight: Any = None, reset: bool = False) -> Table:
        if not reset:
            self._require_fitted()
        marker = self._marker()
        cells, names = read_cells(X, marker)
        check_columns(self, X, cells, names, reset)
        return Table(cells, read_weights(sample_weight, cells), names, marker, self.n_jobs)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        # Release 0.1.0 kept some frames' names in the distribution alone.
        names = getattr(state.get("distribution_"), "names", None)
        if names is not None and "feature_names_in_" not in state:
            self.feature_names_in_ = np.array(list(map(str, names)), dtype=object)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @property
    def _model(self) -> Components[Covariance]:
        self._require_fitted()
        return self.distribution_._components

    def score_samples(self, X: TableLike) -> Any:
        """The log density of each row's observed cells; 0 for a row that has none."""
        log_density = partial(log_density_with_constants, self._model, self._constants)
        return self._table(X).map(lambda rows, _: log_density(rows), (), np.float64)

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted mean of `score_samples`: higher is better."""
        log_likelihood, weight, _ = self._log_likelihood(self._table(X, sample_weight))
        return log_likelihood / weight

    def _log_likelihood(self, table: Table) -> tuple[float, float, float]:
        """The total, the weight of all rows, and the weight of those with an observed cell."""
        model, constants = self._model, self._constants

        def sums(rows: Array, weights: Array) -> Sums:
            log_density = log_density_with_constants(model, constants, rows)
            # Only a row whose log density is exactly 0 can be empty.
            suspects = np.flatnonzero(log_density == 0)
            empty_weight = weights[suspects] @ np.isnan(rows[suspects]).all(axis=1)
            return weights @ log_density, weights.sum(), weights.sum() - empty_weight

        log_likelihood, weight, used_weight = map(float, table.reduce(sums, add))
        return log_likelihood, weight, used_weight

    def __sklearn_is_fitted__(self) -> bool:
        return "distribution_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def is_fixed(estimator: Any) -> bool:
    """Whether `fit` takes it as it is."""
    return isinstance(estimator, Density | FrozenEstimator)


def innermost(estimator: Any) -> Any:
    """What the model comes from in the end: None where one of our estimators fits it itself."""
    while isinstance(estimator, GaussianEstimator):
        estimator = getattr(estimator, "estimator", None)
    return estimator


class InformationCriteria(GaussianEstimator):
    """`aic` and `bic`, for a model whose parameters can be counted."""

    def _n_parameters(self) -> int:
        raise NotImplementedError

    def _criteria(self, log_likelihood: float, n_samples: float) -> dict[str, float]:
        count = self._n_parameters()
        return {
            "log_likelihood": log_likelihood,
            "aic": 2 * count - 2 * log_likelihood,
            "bic": float(np.log(max(n_samples, 1)) * count - 2 * log_likelihood),
        }

    def _criteria_on(self, table: Table) -> dict[str, float]:
        log_likelihood, _, n_samples = self._log_likelihood(table)
        scale = counting_scale(table)
        return self._criteria(scale * log_likelihood, scale * n_samples)

    def aic(self, X: TableLike, sample_weight: Any = None) -> float:
        """Akaike's information criterion on X: lower is better."""
        return self._criteria_on(self._table(X, sample_weight))["aic"]

    def bic(self, X: TableLike, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on X: lower is better."""
        return self._criteria_on(self._table(X, sample_weight))["bic"]
