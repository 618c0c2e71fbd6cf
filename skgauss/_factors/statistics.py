"""Fit statistics of a factor model, as lavaan and psych define them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, chndtr, chndtrinc

from .._em.expectation import Moments
from .._em.fitting import fit_gaussian
from .._em.loop import Control
from .._em.priors import floored
from .._kernels.blocks import Block
from .._kernels.components import Components, single
from .._kernels.covariance import Covariance
from .._kernels.dense import Dense
from .._kernels.layout import LowRankLayout
from .._kernels.linalg import LOG_2PI, outer
from .._support.types import Array
from .._tables.rows import Rows, Sums
from .model import n_parameters

_CONTROL = Control(tol=1e-10, max_iter=2000)
# What the RMSEA's 90% interval leaves out on each side.
_TAIL = 0.05


@dataclass(frozen=True)
class Saturated:
    """The unrestricted Gaussian that a factor model is measured against, in standard units."""

    mean: Array
    covariance: Array
    log_likelihood: float
    n_samples: float
    n_cells: float
    unseen_pairs: Array  # (m, 2) columns that no row observes together

    @classmethod
    def of_rows(cls, rows: Rows) -> "Saturated":
        _require_enough(rows.weight, rows.n_columns)
        gaussian, _ = fit_gaussian(rows, 0.0, _CONTROL)
        return cls(
            gaussian.means[0],
            gaussian.covariance.matrices[0],
            rows.log_likelihood(gaussian),
            rows.weight,
            rows.counts.sum(),
            _unseen_pairs(rows),
        )

    @classmethod
    def of_correlation(cls, correlation: Array, n_samples: float) -> "Saturated":
        size = len(correlation)
        _require_enough(n_samples, size)
        moments = Moments(np.array([n_samples]), np.zeros((1, size)), n_samples * correlation[None])
        gaussian = single(np.zeros(size), Dense(floored(correlation[None])))
        return cls(
            np.zeros(size),
            gaussian.covariance.matrices[0],
            moments.log_likelihood(gaussian),
            n_samples,
            n_samples * size,
            np.empty((0, 2), dtype=int),
        )

    @property
    def n_pairs(self) -> int:
        """A covariance that no row observes is not a moment that any model has to fit."""
        size = len(self.covariance)
        return size * (size - 1) // 2 - len(self.unseen_pairs)

    @property
    def baseline_chi2(self) -> float:
        """The likelihood-ratio statistic of independent columns, which are standard normal."""
        return 2 * self.log_likelihood + self.n_cells * (LOG_2PI + 1)

    def degrees_of_freedom(self, n_factors: int) -> int:
        size = len(self.covariance)
        return self.n_pairs + 2 * size - n_parameters(size, min(n_factors, size))

    def seen(self, matrix: Array) -> Array:
        """A copy of a (p, p) matrix, with NaN at the pairs that no row observes."""
        first, second = self.unseen_pairs.T
        matrix = matrix.copy()
        matrix[first, second] = matrix[second, first] = np.nan
        return matrix

    def chi2_of(self, mean: Array, covariance: Array) -> float:
        """The likelihood-ratio statistic of another Gaussian, if the rows were complete."""
        gap = mean - self.mean
        ratio = np.linalg.solve(covariance, self.covariance + np.outer(gap, gap))
        log_ratio = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(self.covariance)[1]
        return self.n_samples * max(float(ratio.trace() + log_ratio) - len(gap), 0.0)

    def log_likelihood_of(self, gaussian: Components[Covariance]) -> float:
        """That of another Gaussian with the same mean, if the rows were complete."""
        scatter = self.n_samples * self.covariance[None]
        return Moments(np.array([self.n_samples]), gaussian.means, scatter).log_likelihood(gaussian)


def _unseen_pairs(rows: Rows) -> Array:
    def overlaps(block: Block) -> Sums:
        observed = block.observed.astype(np.float64)
        return (observed @ observed.T,)

    return np.argwhere(np.triu(rows.sum(overlaps, LowRankLayout(rank=1))[0] == 0))


def can_be_fitted(n_samples: float, n_columns: int) -> bool:
    return 2 <= n_columns < n_samples


def _require_enough(n_samples: float, n_columns: int) -> None:
    if not can_be_fitted(n_samples, n_columns):
        raise ValueError(
            "Fit statistics compare with an unrestricted Gaussian, which needs at least 2 varying "
            f"columns and more rows than columns; got {n_samples:g} and {n_columns}. Use score, "
            "aic or bic."
        )


@dataclass(frozen=True)
class Misfit:
    """A likelihood-ratio statistic, which averages `scale` times `df` where the model is true."""

    chi2: float
    df: int
    scale: float = 1.0

    @property
    def excess(self) -> float:
        return self.chi2 - self.scale * self.df

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, max(self.chi2 / self.scale, 0))) if self.df > 0 else np.nan


def indices(
    model: Misfit, baseline: Misfit, n_samples: float, suffix: str = ""
) -> dict[str, float]:
    """RMSEA with its interval, CFI and TLI. The baseline has independent columns."""
    if model.df < 0 or np.isnan(model.excess):
        # With more parameters than moments a perfect fit is no evidence of anything.
        values = [np.nan] * 5
    elif model.df == 0:
        values = [0, 0, 0, 1, 1]
    else:
        excess = max(model.excess, 0)
        bounds = [model.scale * _noncentrality(model, chance) for chance in (1 - _TAIL, _TAIL)]
        values = [
            *np.sqrt(np.array([excess, *bounds]) / model.df / n_samples),
            1 - excess / np.maximum(excess, baseline.excess) if excess else 1,
            1 - model.excess / model.df / (baseline.excess / baseline.df),
        ]
    names = ["rmsea{}", "rmsea{}_lower", "rmsea{}_upper", "cfi{}", "tli{}"]
    return {name.format(suffix): float(value) for name, value in zip(names, values, strict=True)}


def _noncentrality(misfit: Misfit, chance: float) -> float:
    """That of the χ² distribution which has this chance of falling below the statistic."""
    statistic = misfit.chi2 / misfit.scale
    if chndtr(statistic, misfit.df, 0) <= chance:
        return 0.0
    return float(chndtrinc(statistic, misfit.df, chance))


def as_correlation(covariance: Array) -> Array:
    return covariance / outer(np.sqrt(covariance.diagonal()))


def adequacy(saturated: Saturated) -> dict[str, Any]:
    """Whether the columns share enough to factor: Kaiser's measures, and Bartlett's test."""
    correlation = as_correlation(saturated.covariance)
    plain, partial = (
        (matrix**2 * (1 - np.eye(len(matrix)))).sum(axis=0)
        for matrix in (correlation, as_correlation(np.linalg.inv(correlation)))
    )
    # For complete rows the ratio is −n log |R|. With holes, that would count cells never seen.
    sphericity = max(saturated.baseline_chi2, 0) * corrected_rows(saturated) / saturated.n_samples
    if len(saturated.unseen_pairs):
        # These need the whole correlation matrix, of which the rows leave a part undetermined.
        plain, sphericity = plain * np.nan, np.nan
    total = plain + partial
    return {
        "kmo": float(plain.sum() / total.sum()) if plain.any() else 0.5,
        "item_kmo": np.divide(plain, total, out=np.full(len(plain), 0.5), where=plain != 0),
        "sphericity_chi2": float(sphericity),
        "sphericity_df": saturated.n_pairs,
        "sphericity_p_value": Misfit(sphericity, saturated.n_pairs).p_value,
    }


def corrected_rows(saturated: Saturated) -> float:
    """Bartlett's stand-in for the number of rows."""
    return saturated.n_samples - 1 - (2 * len(saturated.covariance) + 5) / 6
