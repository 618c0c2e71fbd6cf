"""Scoring rows by a fitted `distribution_`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._algebra.density import components_of
from .._algebra.gaussian import Gaussian
from .._algebra.mixture import Mixture
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._support.types import Array, TableLike
from .._tables.columns import log_density_with_constants
from .._tables.rows import Sums, add
from .._tables.table import Table
from .base import GaussianEstimator, innermost, is_fixed


class DensityTransformer(TransformerMixin, GaussianEstimator):
    """A transformer whose fit gives a `distribution_`."""

    distribution_: Gaussian | Mixture
    # Format 1 has none, and scores its constants by `distribution_` alone.
    _constants = np.empty((3, 0))

    @property
    def _model(self) -> Components[Covariance]:
        self._require_fitted()
        return components_of(self.distribution_)

    def _keep_constants(self, constants: Array) -> None:
        # A model that was fitted elsewhere speaks for itself.
        self._constants = constants[:, :0] if is_fixed(innermost(self)) else constants

    def _log_density(self) -> Callable[[Array], Array]:
        """A function of rows that holds no reference to the estimator, so Dask can send it."""
        return partial(log_density_with_constants, self._model, self._constants)

    def score_samples(self, X: TableLike) -> Any:
        """The log density of each row's observed cells; 0 for a row that has none."""
        log_density = self._log_density()
        return self._read(X).map(lambda rows, _: log_density(rows), (), np.float64)

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted mean of `score_samples`: higher is better."""
        log_likelihood, weight, _ = self._log_likelihood(self._read(X, sample_weight))
        return log_likelihood / weight

    def _log_likelihood(self, table: Table) -> tuple[float, float, float]:
        """The total, the weight of all rows, and the weight of those with an observed cell."""
        log_density_of = self._log_density()

        def sums(rows: Array, weights: Array) -> Sums:
            log_density = log_density_of(rows)
            # Only a row whose log density is exactly 0 can be empty.
            suspects = np.flatnonzero(log_density == 0)
            empty_weight = weights[suspects] @ np.isnan(rows[suspects]).all(axis=1)
            return weights @ log_density, weights.sum(), weights.sum() - empty_weight

        log_likelihood, weight, used_weight = map(float, table.reduce(sums, add))
        return log_likelihood, weight, used_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class InformationCriteria(DensityTransformer):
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
        return self._criteria(log_likelihood, n_samples)

    def aic(self, X: TableLike, sample_weight: Any = None) -> float:
        """Akaike's information criterion on X: lower is better."""
        return self._criteria_on(self._read(X, sample_weight))["aic"]

    def bic(self, X: TableLike, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on X: lower is better."""
        return self._criteria_on(self._read(X, sample_weight))["bic"]
