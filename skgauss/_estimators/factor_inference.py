"""What a fitted factor model says of its own fit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._algebra.gaussian import Gaussian
from .._em.loop import Control
from .._factors import glance, number
from .._factors.errors import standard_errors
from .._factors.evidence import Evidence, LeastSquaresEvidence, require_room_for_errors
from .._factors.latent import warn_of_unseen
from .._factors.matrices import in_units, is_standardised, read_covariance
from .._factors.model import FactorModel
from .._factors.observed import Observed
from .._factors.problem import Problem
from .._factors.reliability import reliability
from .._factors.rotation import Rotation
from .._factors.statistics import can_be_fitted
from .._factors.summary import FactorSummary
from .._support.names import describe_columns
from .._support.parameters import check_flag, check_number
from .._support.types import Array, TableLike
from .._support.warn import warn
from .._tables.columns import Columns
from .._tables.table import Table
from .._tables.weights import has_sampling_weights
from .likelihood import InformationCriteria


class FactorInference(InformationCriteria):
    """The methods of `FactorAnalysisEM` that judge and describe a fit."""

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
    # The values that each ordinal column's thresholds lie between, by position, as they are read.
    _levels: dict[int, Array]
    # The rotation that was fitted, and its options: the parameters may have been changed since.
    _rotation_method: str | None
    _rotation_options: dict[str, Any]
    # What `summary` knows of the training rows. Format 1 kept nothing.
    _glance: dict[str, Any] | None = None

    @property
    def _ordinal_positions(self) -> Array:
        return np.array(list(self._levels), dtype=int)

    @property
    def _has_likelihood(self) -> bool:
        return self.method_ == "ml" and not self.thresholds_

    def _rotation(self, varying: Array) -> Rotation | None:
        """With a target cut down to the columns that are rotated."""
        rotation = Rotation.of(self._rotation_method, self._rotation_options)
        return rotation and rotation.of_columns(varying, self.loadings_.shape)

    def _axes(self) -> Array:
        """The rotated factors are this matrix times the uncorrelated ones of `distribution_`."""
        return np.linalg.cholesky(self.factor_correlation_)

    def _deviations(self) -> Array:
        return np.sqrt(self._model.covariance.variances[0])

    def fit_statistics(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        covariance: ArrayLike | None = None,
        n_samples: int | None = None,
    ) -> dict[str, Any]:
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
            - ``log_likelihood``, ``aic``, ``bic``, ``chi2``, ``df``, ``rmsea``, ``cfi``, ``tli``
              and ``srmr`` as in lavaan, with the 90% interval ``rmsea_lower`` to ``rmsea_upper``.
              ``aic`` and ``bic`` count the means as parameters with X, and not with a matrix.
            - ``p_value``, which tests ``chi2_scaled``: that is ``chi2``, but for sampling weights
              and least squares.
            - ``rmsea_robust``, ``rmsea_robust_lower``, ``rmsea_robust_upper``, ``cfi_robust`` and
              ``tli_robust``: what complete, unweighted, continuous rows would give. Quote these.
            - ``bartlett_chi2``, the corrected statistic of R's ``factanal``.
            - ``kmo``, the array ``item_kmo``, and Bartlett's test of sphericity, as
              ``sphericity_chi2``, ``sphericity_df`` and ``sphericity_p_value``.

            What is not valid is NaN: the indices where ``df`` is negative, all that rests on a
            maximised likelihood after least squares, and KMO and the robust indices of
            correlations that had to be repaired.
        """
        return self._statistics(*self._evidence(X, sample_weight, covariance, n_samples))

    def _statistics(self, evidence: Evidence, columns: Columns) -> dict[str, Any]:
        warn_of_unseen(
            columns.varying[evidence.saturated.unseen_pairs],
            self._schema.names,
            "The model's fit to them cannot be tested, so df leaves them out, and kmo, the test of "
            "sphericity and the robust indices are NaN.",
        )
        log_likelihood = np.nan
        if self._has_likelihood:
            log_likelihood = evidence.log_likelihood + columns.log_likelihood_offset()
        criteria = self._criteria(log_likelihood, columns.weight)
        if evidence.observed.rows is None:
            n_means = len(self._model.linked_columns)
            criteria["aic"] -= 2 * n_means
            criteria["bic"] -= float(np.log(columns.weight)) * n_means
        statistics = evidence.statistics()
        return criteria | statistics | {"item_kmo": _widened(statistics["item_kmo"], columns)}

    def residuals(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        covariance: ArrayLike | None = None,
        n_samples: int | None = None,
    ) -> Array:
        """The observed correlations less the implied ones, of shape (n_features, n_features).

        It takes what `fit_statistics` does. A constant column has NaN, and so has a pair that no
        row observes.
        """
        evidence, columns = self._evidence(X, sample_weight, covariance, n_samples)
        return _widened(_widened(evidence.residuals(), columns).T, columns)

    def standard_errors(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        covariance: ArrayLike | None = None,
        n_samples: int | None = None,
    ) -> dict[str, Array]:
        """Large-sample standard errors of the estimates, after rotation.

        Give it what the model was fitted to, as for `fit_statistics`. It takes up to 117 columns.

        Returns
        -------
        dict
            ``loadings``, ``uniquenesses`` and ``factor_correlation``, each shaped like its
            attribute. A constant column has NaN.
        """
        self._require_fitted()
        require_room_for_errors(len(self._model.linked_columns))
        evidence, columns = self._evidence(X, sample_weight, covariance, n_samples)
        if len(heywood := columns.varying[evidence.model.is_at_floor]):
            warn(
                f"The uniqueness of {describe_columns(heywood, self._schema.names)} is at its "
                "floor, where standard errors do not hold. Take them all as rough."
            )
        errors = standard_errors(
            self.loadings_[columns.varying],
            self.factor_correlation_,
            evidence.errors(),
            self._rotation(columns.varying),
        )
        return errors | {
            key: _widened(errors[key], columns) for key in ("loadings", "uniquenesses")
        }

    def reliability(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        covariance: ArrayLike | None = None,
        n_samples: int | None = None,
    ) -> dict[str, Any]:
        """How well the sum of the standardised items, and the factor scores, measure the factors.

        It takes what `fit_statistics` does. Items that oppose the general factor are reversed
        before they are summed. For ordinal items the figures are those of the latent responses.

        Returns
        -------
        dict
            ``alpha``, Cronbach's, standardised; ``omega_total``, the share of the sum's variance
            that all factors explain; ``omega_hierarchical``, the share of a general factor, which
            is the first of a bifactor rotation or else Schmid and Leiman's; ``determinacy``, each
            factor's correlation with its regression scores for a complete row; and ``reversed``,
            a mask of the items that were reversed.
        """
        evidence, columns = self._evidence(X, sample_weight, covariance, n_samples)
        # A pair that no row observes is taken to be as the model has it.
        observed = evidence.implied_correlation + np.nan_to_num(evidence.residuals())
        pattern = self.loadings_[columns.varying]
        is_bifactor = self._rotation_method == "bifactor"
        found = reliability(observed, pattern, self.factor_correlation_, is_bifactor)
        return found | {"reversed": _widened(found["reversed"], columns) == 1}

    def summary(
        self,
        X: TableLike = None,
        sample_weight: Any = None,
        *,
        sort: bool = True,
        hide_below: float = 0.0,
    ) -> FactorSummary:
        """A labelled table of loadings, with a line of fit and what else a reader should know.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), optional
            The training table. Without it the notes come from the correlations that `fit` kept:
            they are rough with holes, weights or least squares, and absent past 128 columns or
            with over 5% of the cells missing.
        sample_weight : array-like of shape (n_samples,), optional
        sort : bool, default=True
            Print the items by the factor that they load on most, strongest first.
        hide_below : float, default=0.0
            Leave smaller loadings blank.

        Returns
        -------
        FactorSummary
        """
        self._require_fitted()
        check_flag("sort", sort)
        check_number("hide_below", hide_below)
        if X is None and sample_weight is not None:
            raise ValueError("sample_weight needs X, the rows that it weights.")
        names = self.distribution_.names or tuple(f"x{j}" for j in range(self.n_features_in_))
        count = f"{self.n_components_} factor{'s' if self.n_components_ > 1 else ''}"
        notes = self._kept_notes() if X is None else self._notes_on(self._read(X, sample_weight))
        return FactorSummary(
            f"Factor analysis: {count}, {self._rotation_method or 'no'} rotation",
            names,
            self.loadings_,
            self.communalities_,
            self.explained_variance_ratio_,
            self.factor_correlation_,
            tuple(notes),
            bool(sort),
            float(hide_below),
        )

    def _keep_glance(self, problem: Problem, columns: Columns, table: Table | None) -> None:
        """Keep for `summary` what the fit has at hand, which holds no row."""
        self._glance = {
            "correlation": glance.kept_correlation(problem),
            "n_samples": problem.n_samples,
            "varying": columns.varying,
            "is_plain": table is None
            or not (columns.has_partial_rows or has_sampling_weights(table)),
            "ratings": np.empty(0, int) if table is None else glance.look_like_ratings(table),
        }

    def _kept_notes(self) -> list[str]:
        kept = self._glance
        notes = [] if kept is None else self._note_of_ratings(kept["ratings"])
        if kept is None or kept["correlation"] is None:
            return ["summary(X) adds the fit, and checks the number of factors.", *notes]
        correlation, n_samples, varying = kept["correlation"], kept["n_samples"], kept["varying"]
        if not can_be_fitted(n_samples, len(varying)):
            return notes
        model = self._unit_model(varying)
        observed = Observed.of_correlation(correlation, n_samples)
        if self._has_likelihood:
            statistics = Evidence(model, observed).statistics()
        else:
            statistics = {"srmr": LeastSquaresEvidence(model, observed).srmr()}
        fit = glance.line_of_fit(statistics, is_exact=kept["is_plain"] and self._has_likelihood)
        if self.thresholds_:
            # The rules need each estimate's sampling error, which the matrix does not tell.
            return [fit, "summary(X) also checks the number of factors.", *notes]
        problem = Problem.of_correlation(observed.saturated.covariance, n_samples)
        return [fit, *_note_of_rules(self._choices(problem)), *notes]

    def _notes_on(self, table: Table) -> list[str]:
        notes = []
        if can_be_fitted(table.columns.weight, len(table.columns.varying)):
            evidence = self._against(self._observed(table), table.columns)
            notes.append(glance.line_of_fit(evidence.statistics(), is_exact=True))
        notes += _note_of_rules(self._choices(Problem.of_table(table, self._ordinal_positions)))
        return notes + self._note_of_ratings(glance.have_few_values(table))

    def _note_of_ratings(self, positions: Array) -> list[str]:
        positions = np.setdiff1d(positions, self._ordinal_positions)
        if not len(positions):
            return []
        return [
            f"Treated as continuous, with at most {glance.MOST_FEW_VALUES} values: "
            f"{describe_columns(positions, self._schema.names)}. See ordinal=."
        ]

    def _choices(self, problem: Problem) -> dict[str, int]:
        """The number of factors that each rule would choose."""
        # The rules loosen the tolerance to what a comparison needs.
        control, seed = Control(0.0, self.max_iter), self.random_state
        return {rule: number.by_rule(rule, problem, control, seed) for rule in number.RULES}

    def _evidence(
        self, X: TableLike, sample_weight: Any, covariance: ArrayLike | None, n_samples: int | None
    ) -> tuple[Evidence, Columns]:
        self._require_fitted()
        if (X is None) == (covariance is None) or (X is not None and n_samples is not None):
            raise ValueError("Give either X, or covariance and n_samples.")
        if X is not None:
            table = self._read(X, sample_weight)
            return self._against(self._observed(table), table.columns), table.columns
        if self.thresholds_ or sample_weight is not None:
            raise ValueError("Ordinal columns and sample_weight need the rows: give X.")
        cells = InformationCriteria._read(self, covariance).cells
        correlation, columns = read_covariance(cells, n_samples)
        # A matrix has no means to test, and one of correlations has no units either.
        std = self._deviations() if is_standardised(columns) else None
        columns = in_units(columns, self.mean_, std)
        return self._against(Observed.of_correlation(correlation, columns.weight), columns), columns

    def _observed(self, table: Table) -> Observed:
        if self._has_likelihood:
            return Observed.by_likelihood(table)
        return Observed.by_pairs(table, self._ordinal_positions)

    def _against(self, observed: Observed, columns: Columns) -> Evidence:
        varying = columns.varying
        unit = self._unit_model(varying)
        if not self._has_likelihood:
            return LeastSquaresEvidence(unit, observed.completed(unit.covariance()))
        mean = ((self.mean_ - columns.means) / columns.scales)[varying]
        ratios = (self._deviations() / columns.scales)[varying]
        model = FactorModel(mean, unit.loadings * ratios[:, None], unit.noise * ratios**2)
        return Evidence(model, observed)

    def _unit_model(self, varying: Array) -> FactorModel:
        """The model of the correlations, with uncorrelated factors."""
        loadings = self.loadings_[varying] @ self._axes()
        return FactorModel(np.zeros(len(varying)), loadings, self.uniquenesses_[varying])


def _widened(values: Array, columns: Columns) -> Array:
    """Values along the varying columns, with NaN put in for the constant ones."""
    widened = np.full((len(columns.means), *values.shape[1:]), np.nan)
    widened[columns.varying] = values
    return widened


def _note_of_rules(choices: dict[str, int]) -> list[str]:
    if len(set(choices.values())) < 2:
        return []
    return [f"The rules disagree on the number of factors: {glance.line_of_rules(choices)}."]
