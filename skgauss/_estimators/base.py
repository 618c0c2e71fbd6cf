"""What the estimators share: an all-or-nothing fit, and reading tables by the fitted schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._algebra.density import Density
from .._em.loop import Control
from .._support.names import describe_columns
from .._support.parameters import check_count, check_number, check_seed
from .._support.storage import Stored
from .._support.types import Seed, TableLike
from .._support.warn import warn
from .._tables.outliers import warn_of_outliers
from .._tables.reading import read_table, tabular
from .._tables.schema import Schema, ordered_columns
from .._tables.table import Table
from .progress import CallbackSupportMixin, Progress, with_callbacks


class TableEstimator(Stored, BaseEstimator):
    """An estimator that reads each table by the schema of the one that it was fitted to."""

    n_jobs: int | None = None
    n_features_in_: int
    _schema: Schema

    def _marker(self) -> float:
        """The number that marks a missing cell, besides NaN."""
        return np.nan

    def _adopt(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _read(self, X: TableLike, sample_weight: Any = None) -> Table:
        """Read a table after `fit`."""
        self._require_fitted()
        X = tabular(X)
        self._schema.check(X, type(self).__name__)
        return read_table(X, self._schema, sample_weight, self._marker(), self.n_jobs)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        return state | {"_schema": self._schema.stored()} if "_schema" in state else state

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "_schema" in state:
            self._schema = Schema.restored(state["_schema"])
        elif "distribution_" in state:
            # Format 1 had no schema, and kept some frames' names in the distribution alone.
            names = state["distribution_"].names
            self._adopt(Schema(self.n_features_in_, names and tuple(map(str, names)), bool(names)))

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class GaussianEstimator(CallbackSupportMixin, TableEstimator):
    """An estimator that fits a model to the observed cells of a table."""

    tol: Any
    max_iter: int
    random_state: Seed
    n_iter_: int
    converged_: bool

    @with_callbacks
    def fit(self, X: TableLike, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model to the observed cells of X.

        Parameters
        ----------
        X : array-like, DataFrame or Dask array of shape (n_samples, n_features)
            NaN or nulls mark the missing cells.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers say how many times each row counts. Any others are sampling weights:
            their scale changes nothing, and they count for their effective sample size.
        **params : dict
            With metadata routing on, weights that any inner `estimator` requests under an alias.

        Returns
        -------
        self
        """
        with self._fitting(X, y) as progress:
            # An outer estimator hands over the table that it has already read and checked.
            table = X
            if not isinstance(table, Table):
                table = self._read_first(X, sample_weight, **params)
                if not is_fixed(innermost(self)):
                    self._check_cells(table)
            self._adopt(table.schema or Schema(len(table.columns.means)))
            self._fit(table, progress)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "distribution_" in self.__dict__

    def _fit(self, table: Table, progress: Progress) -> None:
        raise NotImplementedError

    @contextmanager
    def _fitting(self, X: TableLike, y: Any) -> Iterator[Progress]:
        """If the fit inside fails or is interrupted, the estimator is left exactly as it was."""
        self._check_parameters()
        progress = Progress(self, self._init_callback_context(max_subtasks=None))
        before = vars(self).copy()
        try:
            with progress.root(X, y):
                yield progress
                self._settle_convergence(progress)
        except BaseException:
            self.__dict__ = before
            raise

    def _settle_convergence(self, progress: Progress) -> None:
        if progress.is_stopped:
            self.converged_ = False
        elif not self.converged_ and getattr(self, "estimator", None) is None:
            cause = (
                f" in max_iter={self.max_iter} iterations. Raise max_iter or tol."
                if self.n_iter_ >= self.max_iter
                else f": EM step {self.n_iter_} failed. Columns may nearly determine each other."
            )
            warn(f"{type(self).__name__} did not converge{cause}", ConvergenceWarning)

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

    def _control(self, progress: Progress, automatic_tol: float) -> Control:
        tol = automatic_tol if self.tol == "auto" else self.tol
        return Control(tol, self.max_iter, progress.report)

    def _schema_of(self, X: TableLike) -> Schema:
        # Unordered categories are refused, even where their levels would pass for numbers.
        ordered_columns(X)
        return Schema.of_numbers(X)

    def _read_first(self, X: TableLike, sample_weight: Any = None, **params: Any) -> Table:
        """Read a table to fit, whose schema is not known yet."""
        X = tabular(X)
        weights = self._routed_weights(sample_weight, **params)
        return read_table(X, self._schema_of(X), weights, self._marker(), self.n_jobs)

    def _check_cells(self, table: Table) -> None:
        """Say what is wrong with a table that a model is to be fitted to."""
        is_empty = table.columns.is_empty
        if is_empty.all():
            raise ValueError("X has no observed cell to fit: every one is missing or has weight 0.")
        if is_empty.any():
            empty = describe_columns(np.flatnonzero(is_empty), table.names)
            warn(
                f"Nothing is observed in {empty}. Such a column keeps its place, is modelled as "
                "independent of the rest, and is filled with 0 if it is numeric."
            )
        warn_of_outliers(table, self._fate_of_outliers())

    def _fate_of_outliers(self) -> str:
        return "They count in full, and can dominate the fit."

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


def is_fixed(estimator: Any) -> bool:
    """Whether `fit` takes it as it is."""
    return isinstance(estimator, Density | FrozenEstimator)


def innermost(estimator: Any) -> Any:
    """What the model comes from in the end: None where one of our estimators fits it itself."""
    while isinstance(estimator, GaussianEstimator):
        estimator = getattr(estimator, "estimator", None)
    return estimator
