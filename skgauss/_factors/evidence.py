"""A fitted factor model set against data: its residuals, its test and its sampling errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.linalg import outer
from .._support.types import Array
from .._support.warn import warn
from .information import Information, has_room, n_moments
from .model import FactorModel
from .observed import Observed
from .sandwich import effective_parameters, jacobian, loading_errors, residual_covariance
from .statistics import Misfit, Saturated, adequacy, as_correlation, corrected_rows, indices

# Rows times squared moments: past this, `statistics` leaves out what needs a sandwich.
_MOST_WORK = 2**38


@dataclass(frozen=True)
class Evidence:
    """For a fit by maximum likelihood. All is in the standard units of the varying columns."""

    model: FactorModel
    observed: Observed

    @property
    def saturated(self) -> Saturated:
        return self.observed.saturated

    @cached_property
    def implied(self) -> Array:
        return self.model.covariance()

    @property
    def implied_correlation(self) -> Array:
        return as_correlation(self.implied)

    @property
    def correlation(self) -> Array:
        return as_correlation(self.saturated.covariance)

    @cached_property
    def log_likelihood(self) -> float:
        if self.observed.rows is None:
            return self.saturated.log_likelihood_of(self.model.gaussian())
        return self.observed.rows.log_likelihood(self.model.gaussian())

    def residuals(self) -> Array:
        return self.saturated.seen(self.correlation - self.implied_correlation)

    def errors(self) -> Array:
        """(q, p, k) independent errors of the standardised loadings."""
        model, observed = self.model, self.observed
        information = observed.information_at(model.mean, self.implied)
        return loading_errors(model.loadings, model.noise, information, observed.are_sampled)

    def statistics(self) -> dict[str, Any]:
        saturated, n = self.saturated, self.saturated.n_samples
        plain = Misfit(max(2 * (saturated.log_likelihood - self.log_likelihood), 0.0), self._df)
        baseline = Misfit(saturated.baseline_chi2, saturated.n_pairs)
        test, robust = plain, (plain, baseline)
        if not self.observed.has_normal_theory and self._df > 0:
            scale, robust = self._corrections()
            test = Misfit(plain.chi2, self._df, scale if self.observed.are_sampled else 1)
        bartlett_rows = corrected_rows(saturated) - 2 * self.model.n_factors / 3
        return {
            "chi2": plain.chi2,
            "chi2_scaled": test.chi2 / test.scale,
            "df": self._df,
            "p_value": test.p_value,
            "bartlett_chi2": plain.chi2 / n * bartlett_rows,
            "srmr": self.srmr(),
            **indices(plain, baseline, n),
            **indices(*robust, n, "_robust"),
            **adequacy(saturated),
        }

    def srmr(self) -> float:
        scales = np.sqrt(self.saturated.covariance.diagonal())
        gaps = self.saturated.seen((self.saturated.covariance - self.implied) / outer(scales))
        gaps = gaps[np.triu_indices(len(gaps))]
        if self.observed.has_holes:
            # With holes the means are fitted too, and lavaan counts them.
            gaps = np.append(gaps, (self.saturated.mean - self.model.mean) / scales)
        return float(np.sqrt(np.nanmean(gaps**2)))

    @property
    def _df(self) -> int:
        return self.saturated.degrees_of_freedom(self.model.n_factors)

    def _can_correct(self) -> bool:
        size, rows = len(self.implied), self.observed.rows
        n_rows = 0 if rows is None else rows.n_rows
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
        curvature, moments = self.observed.curvature_and_covariance
        left = self._residual_covariances(curvature, moments)
        scale = _scale(curvature, left[0], self._df)
        if len(self.saturated.unseen_pairs):
            return scale, unknown
        model, baseline = _complete_misfits(
            self.model, self.saturated, self.saturated.covariance, left
        )
        if self.observed.has_holes:
            # A scale beyond the number of rows would leave the correlations less than one row.
            if model.scale < self.saturated.n_samples:
                return scale, (model, baseline)
            warn(
                "The unrestricted fit is singular, so the robust indices are NaN and chi2 is "
                "unreliable. There are too few rows for this many columns and holes, or some "
                "columns determine each other."
            )
            return scale, unknown
        # As in lavaan's MLR, each model's share of chance is judged at its own fit.
        size = len(self.implied)
        chance = float(np.vdot(curvature, moments))
        independent = FactorModel(np.zeros(size), np.zeros((size, 0)), np.ones(size))
        model = self._rescaled(model, self.model, chance)
        return model.scale, (model, self._rescaled(baseline, independent, chance))

    def _rescaled(self, misfit: Misfit, model: FactorModel, chance: float) -> Misfit:
        own = self.observed.information_at(model.mean, model.covariance())
        left = chance - effective_parameters(model.loadings, own)
        # A difference of two estimates can fall below 0, which the scale that it replaces cannot.
        return replace(misfit, scale=left / misfit.df) if left > 0 else misfit

    def _residual_covariances(self, curvature: Array, moment_covariance: Array) -> list[Array]:
        """Those that the model leaves, and the baseline."""
        return [
            residual_covariance(jacobian(loadings), curvature, moment_covariance)
            for loadings in (self.model.loadings, self.model.loadings[:, :0])
        ]


@dataclass(frozen=True)
class LeastSquaresEvidence(Evidence):
    """For a fit to correlations, which has no likelihood ratio. Model and data have variance 1."""

    def srmr(self) -> float:
        residuals = self.residuals()
        return float(np.sqrt(np.nanmean(residuals[np.triu_indices(len(residuals))] ** 2)))

    def statistics(self) -> dict[str, Any]:
        df, n = self._df, self.saturated.n_samples
        unknown = Misfit(np.nan, df)
        test, robust = unknown, (unknown, unknown)
        if df == 0 and not self.observed.is_repaired:
            robust = Misfit(0, 0), unknown
        elif df > 0 and not len(self.saturated.unseen_pairs) and self._can_correct():
            information = self.observed.least_squares
            left = self._residual_covariances(information.curvature, information.spread)
            # The uniquenesses take up whatever the loadings leave on the diagonal.
            left = [each * outer(information.curvature.diagonal()) for each in left]
            test = self._test(left[0])
            if not self.observed.is_repaired:
                robust = self._robust_misfits(left)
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
        if not self.observed.has_normal_theory:
            # Bartlett's test is for complete Gaussian rows, and these correlations vary more.
            statistics |= dict.fromkeys(["sphericity_chi2", "sphericity_p_value"], np.nan)
        if self.observed.is_repaired:
            # A determinant or an inverse would tell only how far the repair raised the eigenvalues.
            warn(
                "The correlations are not positive definite, so kmo and the robust indices are "
                "NaN. Judge the fit by p_value and srmr."
            )
            statistics |= dict.fromkeys(["kmo", "sphericity_chi2", "sphericity_p_value"], np.nan)
            statistics["item_kmo"] = np.full(len(self.implied), np.nan)
        return statistics

    def _test(self, left: Array) -> Misfit:
        """The squared residuals, scaled and shifted to have the mean and the variance of a χ²."""
        squares = np.square(self.residuals()).sum() / 2
        stretch = np.sqrt(self._df / np.vdot(left, left))
        return Misfit(float(self._df + stretch * (squares - left.trace())), self._df)

    def _robust_misfits(self, left: list[Array]) -> tuple[Misfit, Misfit]:
        unit = Saturated.of_correlation(self.correlation, self.saturated.n_samples)
        model, baseline = _complete_misfits(self.model, unit, self.implied, left)
        # As in lavaan, each model's share of chance is judged at its own fit.
        return model, replace(baseline, scale=unit.n_samples * left[1].trace() / baseline.df)

    def errors(self) -> Array:
        if len(self.saturated.unseen_pairs):
            raise ValueError(
                "Least squares has no standard errors where some pairs of columns are never "
                "observed together. Use method='ml' on continuous columns."
            )
        return loading_errors(
            self.model.loadings, self.model.noise, self.observed.least_squares, True
        )


def require_room_for_errors(n_columns: int) -> None:
    if not has_room(n_columns):
        raise ValueError(
            f"Too large: standard errors for {n_columns:,} columns would take over 3 GiB of "
            "memory. Fit fewer columns, or bootstrap the rows."
        )


def _complete_misfits(
    model: FactorModel, saturated: Saturated, judged_at: Array, left: list[Array]
) -> tuple[Misfit, Misfit]:
    """Savalei's correction: the statistics of complete rows, less what chance adds to them.

    They are the model's and the baseline's, as are the residual covariances `left`.
    """
    size = len(judged_at)
    curvature = Information.expected(judged_at, saturated.n_samples).curvature

    def misfit(mean: Array, implied: Array, df: int, left: Array) -> Misfit:
        return Misfit(saturated.chi2_of(mean, implied), df, _scale(curvature, left, df))

    df = saturated.degrees_of_freedom(model.n_factors)
    return (
        misfit(model.mean, model.covariance(), df, left[0]),
        misfit(np.zeros(size), np.eye(size), saturated.n_pairs, left[1]),
    )


def _scale(curvature: Array, left: Array, df: int) -> float:
    expected = float(np.vdot(curvature, left))
    # Few rows for each pair can leave the unrestricted fit without a proper maximum.
    return expected / df if expected > 0 else np.nan
