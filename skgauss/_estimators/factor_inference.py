"""What a fitted factor model says of its own fit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.gaussian import Gaussian
from .._factors.matrices import in_units, is_standardised, read_covariance
from .._factors.statistics import Saturated, compare
from .._factors.summary import FactorSummary
from .._support.names import describe_columns
from .._support.types import Array, Names, TableLike
from .._support.warn import warn
from .._tables.rows import Rows
from .likelihood import InformationCriteria


class FactorInference(InformationCriteria):
    """The methods of `FactorAnalysisEM` that judge and describe a fit."""

    rotation: str | None
    rotation_kwargs: dict[str, Any] | None
    distribution_: Gaussian
    method_: str
    thresholds_: dict[Any, Array]
    n_components_: int
    loadings_: Array
    structure_: Array
    uniquenesses_: Array
    communalities_: Array
    explained_variance_ratio_: Array
    factor_correlation_: Array
    mean_: Array

    @property
    def _ordinal_positions(self) -> Array:
        """Where the ordinal columns are. `thresholds_` has them by name, if they have names."""
        names = self._schema.names
        keys = list(self.thresholds_)
        return np.array(keys if names is None else [names.index(key) for key in keys], dtype=int)

    def _deviations(self) -> Array:
        return np.sqrt(self._model.covariance.variances[0])

    def fit_statistics(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        covariance: ArrayLike | None = None,
        n_samples: int | None = None,
    ) -> dict[str, float]:
        """How well the model fits, against an unrestricted Gaussian.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Usually the training table. It needs more rows than columns.
        sample_weight : array-like of shape (n_samples,), optional
        covariance, n_samples : optional
            In place of X: what `fit_covariance` was given. Correlations are taken in the model's
            own units.

        Returns
        -------
        dict
            ``log_likelihood``, ``aic``, ``bic``, ``chi2``, ``df``, ``p_value``, ``rmsea``, ``cfi``
            and ``tli`` as in lavaan; ``bartlett_chi2``, the corrected statistic of R's
            ``factanal``; ``kmo``; and Bartlett's test of sphericity, as ``sphericity_chi2``,
            ``sphericity_df`` and ``sphericity_p_value``. ``aic`` and ``bic`` count the means as
            parameters with X, and not with a matrix. With negative ``df``, ``rmsea``, ``cfi`` and
            ``tli`` are NaN.
        """
        model = self._model
        if (X is None) == (covariance is None):
            raise ValueError("Give either X, or covariance and n_samples.")
        if X is None:
            correlation, columns = read_covariance(
                InformationCriteria._read(self, covariance).cells, n_samples
            )
            # A matrix has no means to test, and one of correlations has no units either.
            std = self._deviations() if is_standardised(columns) else None
            columns = in_units(columns, self.mean_, std)
            saturated = Saturated.of_correlation(correlation, columns.weight)
            log_likelihood = saturated.log_likelihood_of(columns.standardised(model))
        else:
            table = self._read(X, sample_weight)
            columns, rows = table.columns, Rows.of(table)
            saturated = Saturated.of_rows(rows)
            log_likelihood = rows.log_likelihood(columns.standardised(model))
            _warn_of_unseen(columns.varying[saturated.unseen_pairs], table.names)
        criteria = self._criteria(log_likelihood + columns.log_likelihood_offset(), columns.weight)
        if X is None:
            n_means = len(model.linked_columns)
            criteria["aic"] -= 2 * n_means
            criteria["bic"] -= float(np.log(columns.weight)) * n_means
        return criteria | compare(log_likelihood, self.n_components_, saturated)

    def summary(self) -> FactorSummary:
        """A labelled table of loadings, communalities and explained variance."""
        self._require_fitted()
        names = self.distribution_.names or tuple(f"x{j}" for j in range(self.n_features_in_))
        count = f"{self.n_components_} factor{'s' if self.n_components_ > 1 else ''}"
        return FactorSummary(
            f"Factor analysis: {count}, {self.rotation or 'no'} rotation",
            names,
            self.loadings_,
            self.communalities_,
            self.explained_variance_ratio_,
            self.factor_correlation_,
        )


def _warn_of_unseen(pairs: Array, names: Names) -> None:
    if len(pairs):
        warn(
            f"Some pairs of columns are never observed together ({len(pairs)} in all, such as "
            f"{describe_columns(pairs[0], names)}). The model's fit to them cannot be tested, so "
            "df leaves them out, and kmo and the test of sphericity are NaN."
        )
