"""A fitted factor model set against data: its residuals, its test and its sampling errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.linalg import outer
from .._support.types import Array
from .._support.warn import warn
from .._tables.rows import Rows
from .information import Information, correlation_covariance, has_room, n_moments
from .model import FactorModel
from .sandwich import effective_parameters, jacobian, loading_errors, residual_covariance
from .statistics import Misfit, Saturated, adequacy, as_correlation, corrected_rows, indices

# Rows times squared moments: past this, `statistics` leaves out what needs a sandwich.
_MOST_WORK = 2**38


@dataclass(frozen=True)
class Evidence:
    """For a fit by maximum likelihood. All is in the standard units of the varying columns."""

    model: FactorModel
    saturated: Saturated
    rows: Rows | None = None
    are_sampled: bool = False

    @cached_property
    def implied(self) -> Array:
        return self.model.loadings @ self.model.loadings.T + np.diag(self.model.noise)

    @property
    def implied_correlation(self) -> Array:
        return as_correlation(self.implied)

    @property
    def correlation(self) -> Array:
        return as_correlation(self.saturated.covariance)

    @cached_property
    def log_likelihood(self) -> float:
        if self.rows is None:
            return self.saturated.log_likelihood_of(self.model.gaussian())
        return self.rows.log_likelihood(self.model.gaussian())

    def residuals(self) -> Array:
        return self.saturated.seen(self.correlation - self.implied_correlation)

    def errors(self) -> Array:
        """(q, p, k) independent errors of the standardised loadings."""
        information = self._information(self.model.mean, self.implied)
        return loading_errors(self.model.loadings, self.model.noise, information, self.are_sampled)

    def statistics(self) -> dict[str, Any]:
        saturated, n = self.saturated, self.saturated.n_samples
        plain = Misfit(max(2 * (saturated.log_likelihood - self.log_likelihood), 0.0), self._df)
        baseline = Misfit(saturated.baseline_chi2, saturated.n_pairs)
        test, robust = plain, (plain, baseline)
        if not self._is_plain and self._df > 0:
            scale, robust = self._corrections()
            test = Misfit(plain.chi2, self._df, scale if self.are_sampled else 1)
        n_factors = self.model.loadings.shape[1]
        return {
            "chi2": plain.chi2,
            "chi2_scaled": test.chi2 / test.scale,
            "df": self._df,
            "p_value": test.p_value,
            "bartlett_chi2": plain.chi2 / n * (corrected_rows(saturated) - 2 * n_factors / 3),
            "srmr": self.srmr(),
            **indices(plain, baseline, n),
            **indices(*robust, n, "_robust"),
            **adequacy(saturated),
        }

    def srmr(self) -> float:
        scales = np.sqrt(self.saturated.covariance.diagonal())
        gaps = self.saturated.seen((self.saturated.covariance - self.implied) / outer(scales))
        gaps = gaps[np.triu_indices(len(gaps))]
        if self.rows is not None and not self.rows.is_complete:
            # With holes the means are fitted too, and lavaan counts them.
            gaps = np.append(gaps, (self.saturated.mean - self.model.mean) / scales)
        return float(np.sqrt(np.nanmean(gaps**2)))

    @property
    def _df(self) -> int:
        return self.saturated.degrees_of_freedom(self.model.loadings.shape[1])

    @property
    def _is_plain(self) -> bool:
        return self.rows is None or (self.rows.is_complete and not self.are_sampled)

    def _information(self, mean: Array, covariance: Array) -> Information:
        if self.rows is None or self._is_plain:
            return Information.expected(covariance, self.saturated.n_samples)
        return Information.of_rows(self.rows, mean, covariance, self.are_sampled)

    def _can_correct(self) -> bool:
        size, n_rows = len(self.implied), 0 if self.rows is None else self.rows.n_rows
        if has_room(size) and n_rows * n_moments(size) ** 2 <= _MOST_WORK:
            return True
        warn(
            "This table is too large for the scaled test and the robust indices, so they are NaN. "
            "Use a sample of the rows, or fewer columns."
        )
        return False

    def _corrections(self) -> tuple[float, tuple[Misfit, Misfit]]:
        """The test's scale, and the model's and baseline's misfits had the rows been complete."""
        unknown = (Misfit(np.nan, self._df),) * 2
        if not self._can_correct():
            return np.nan, unknown
        information = self._information(self.saturated.mean, self.saturated.covariance)
        if not self.are_sampled:
            information = replace(information, spread=information.curvature)
        moments = information.moment_covariance()
        left = self._residual_covariances(information.curvature, moments)
        scale = _scale(information.curvature, left[0], self._df)
        if len(self.saturated.unseen_pairs):
            return scale, unknown
        model, baseline = self._complete_misfits(self.saturated.covariance, left)
        if self.rows is not None and self.rows.is_complete:
            # As in lavaan's MLR, each model's share of chance is judged at its own fit.
            size, chance = len(self.implied), np.vdot(information.curvature, moments)
            independent = FactorModel(np.zeros(size), np.zeros((size, 0)), np.ones(size))
            model = self._rescaled(model, self.model, float(chance))
            baseline, scale = self._rescaled(baseline, independent, float(chance)), model.scale
        return scale, (model, baseline)

    def _rescaled(self, misfit: Misfit, model: FactorModel, chance: float) -> Misfit:
        own = self._information(
            model.mean, model.loadings @ model.loadings.T + np.diag(model.noise)
        )
        left = chance - effective_parameters(model.loadings, own)
        # A difference of two estimates can fall below 0, which the scale that it replaces cannot.
        return replace(misfit, scale=left / misfit.df) if left > 0 else misfit

    def _residual_covariances(self, curvature: Array, moment_covariance: Array) -> list[Array]:
        """Those that the model leaves, and the baseline."""
        return [
            residual_covariance(jacobian(loadings), curvature, moment_covariance)
            for loadings in (self.model.loadings, self.model.loadings[:, :0])
        ]

    def _complete_misfits(self, covariance: Array, left: list[Array]) -> tuple[Misfit, Misfit]:
        """Savalei's correction: the statistics of complete rows, less what chance adds to them."""
        saturated, size = self.saturated, len(covariance)
        curvature = Information.expected(covariance, saturated.n_samples).curvature

        def misfit(mean: Array, implied: Array, df: int, left: Array) -> Misfit:
            scale = _scale(curvature, left, df)
            return Misfit(saturated.chi2_of(mean, implied), df, scale)

        return (
            misfit(self.model.mean, self.implied, self._df, left[0]),
            misfit(np.zeros(size), np.eye(size), saturated.n_pairs, left[1]),
        )


@dataclass(frozen=True)
class LeastSquaresEvidence(Evidence):
    """For a fit to correlations, which has no likelihood ratio. Model and data have variance 1."""

    # Gives the covariance of the correlations above the diagonal, unless normal theory does.
    latent_covariance: Callable[[], Array] | None = None
    is_repaired: bool = False

    def srmr(self) -> float:
        residuals = self.residuals()
        return float(np.sqrt(np.nanmean(residuals[np.triu_indices(len(residuals))] ** 2)))

    def statistics(self) -> dict[str, Any]:
        df, n = self._df, self.saturated.n_samples
        unknown = test = Misfit(np.nan, df)
        robust = unknown, unknown
        if df == 0 and not self.is_repaired:
            robust = Misfit(0, 0), unknown
        elif df > 0 and not len(self.saturated.unseen_pairs) and self._can_correct():
            information = self._least_squares()
            left = self._residual_covariances(information.curvature, information.spread)
            # The uniquenesses take up whatever the loadings leave on the diagonal.
            left = [each * outer(information.curvature.diagonal()) for each in left]
            # Scaled and shifted to have the mean and the variance of a χ².
            squares = float(np.sum(self.residuals() ** 2)) / 2
            stretch = np.sqrt(df / np.vdot(left[0], left[0]))
            test = Misfit(float(df + stretch * (squares - left[0].trace())), df)
            if not self.is_repaired:
                robust = self._complete_misfits(self.correlation, left)
        statistics = {
            "chi2": np.nan,
            "chi2_scaled": test.chi2,
            "df": df,
            "p_value": test.p_value,
            "bartlett_chi2": np.nan,
            "srmr": self.srmr(),
            **indices(unknown, unknown, n),
            **indices(*robust, n, "_robust"),
            **adequacy(self.saturated),
        }
        if self.latent_covariance is not None:
            # Bartlett's test is for complete Gaussian rows, and these correlations vary more.
            statistics |= dict.fromkeys(["sphericity_chi2", "sphericity_p_value"], np.nan)
        if self.is_repaired:
            # A determinant or an inverse would tell only how far the repair raised the eigenvalues.
            warn(
                "The correlations are not positive definite, so kmo and the robust indices are "
                "NaN. Judge the fit by p_value and srmr."
            )
            statistics |= dict.fromkeys(["kmo", "sphericity_chi2", "sphericity_p_value"], np.nan)
            statistics["item_kmo"] = np.full(len(self.implied), np.nan)
        return statistics

    def _complete_misfits(self, covariance: Array, left: list[Array]) -> tuple[Misfit, Misfit]:
        unit = Saturated.of_correlation(covariance, self.saturated.n_samples)
        model, baseline = Evidence(self.model, unit)._complete_misfits(self.implied, left)
        # As in lavaan, each model's share of chance is judged at its own fit.
        return model, replace(baseline, scale=unit.n_samples * left[1].trace() / baseline.df)

    def _least_squares(self) -> Information:
        if self.latent_covariance is not None:
            return Information.of_least_squares(self.latent_covariance(), len(self.implied))
        mean, covariance = self.saturated.mean, self.saturated.covariance
        moments = self._information(mean, covariance).moment_covariance()
        return Information.of_least_squares(correlation_covariance(covariance, moments), len(mean))

    def errors(self) -> Array:
        if len(self.saturated.unseen_pairs):
            raise ValueError(
                "Least squares has no standard errors where some pairs of columns are never "
                "observed together. Use method='ml' on continuous columns."
            )
        return loading_errors(self.model.loadings, self.model.noise, self._least_squares(), True)


def require_room_for_errors(n_columns: int) -> None:
    if not has_room(n_columns):
        raise ValueError(
            f"Too large: standard errors for {n_columns:,} columns would take over 3 GiB of "
            "memory. Fit fewer columns, or bootstrap the rows."
        )


def _scale(curvature: Array, left: Array, df: int) -> float:
    expected = float(np.vdot(curvature, left))
    # Few rows for each pair can leave the unrestricted fit without a proper maximum.
    return expected / df if expected > 0 else np.nan
