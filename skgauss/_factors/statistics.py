"""Fit statistics of a factor model, as lavaan and psych define them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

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


@dataclass(frozen=True)
class Saturated:
    """The unrestricted Gaussian that a factor model is measured against, in standard units."""

    covariance: Array
    log_likelihood: float
    n_samples: float
    n_cells: float
    unseen_pairs: Array  # (m, 2) columns that no row observes together

    @classmethod
    def of_rows(cls, rows: Rows) -> "Saturated":
        _require_enough(rows.weight, rows.n_columns)
        gaussian, _ = fit_gaussian(rows, 0.0, _CONTROL)
        covariance = gaussian.covariance.matrices[0]
        sizes = rows.weight, rows.counts.sum()
        return cls(covariance, rows.log_likelihood(gaussian), *sizes, _unseen_pairs(rows))

    @classmethod
    def of_correlation(cls, correlation: Array, n_samples: float) -> "Saturated":
        size = len(correlation)
        _require_enough(n_samples, size)
        moments = Moments(np.array([n_samples]), np.zeros((1, size)), n_samples * correlation[None])
        gaussian = single(np.zeros(size), Dense(floored(correlation[None])))
        return cls(
            gaussian.covariance.matrices[0],
            moments.log_likelihood(gaussian),
            n_samples,
            n_samples * size,
            np.empty((0, 2), dtype=int),
        )

    def log_likelihood_of(self, gaussian: Components[Covariance]) -> float:
        """That of another Gaussian with the same mean, if the rows were complete."""
        scatter = self.n_samples * self.covariance[None]
        return Moments(np.array([self.n_samples]), gaussian.means, scatter).log_likelihood(gaussian)


def _unseen_pairs(rows: Rows) -> Array:
    def overlaps(block: Block) -> Sums:
        observed = block.observed.astype(np.float64)
        return (observed @ observed.T,)

    return np.argwhere(np.triu(rows.sum(overlaps, LowRankLayout(rank=1))[0] == 0))


def _require_enough(n_samples: float, n_columns: int) -> None:
    if n_columns < 2 or n_samples <= n_columns:
        raise ValueError(
            "Fit statistics compare with an unrestricted Gaussian, which needs at least 2 varying "
            f"columns and more rows than columns; got {n_samples:g} and {n_columns}. Use score, "
            "aic or bic."
        )


def compare(log_likelihood: float, n_factors: int, saturated: Saturated) -> dict[str, float]:
    """Statistics of a model with this total log-likelihood on the standardised columns."""
    size, n = len(saturated.covariance), saturated.n_samples
    # A covariance that no row observes is not a moment that either model has to fit.
    n_pairs = size * (size - 1) // 2 - len(saturated.unseen_pairs)
    df = n_pairs + 2 * size - n_parameters(size, min(n_factors, size))
    chi2 = max(2 * (saturated.log_likelihood - log_likelihood), 0.0)
    # The baseline has independent columns, which in standard units are standard normal.
    baseline_chi2 = 2 * saturated.log_likelihood + saturated.n_cells * (LOG_2PI + 1)
    misfit = max(chi2 - df, 0.0) if df > 0 else 0.0
    baseline_ratio = baseline_chi2 / n_pairs if n_pairs else np.nan

    correlation = saturated.covariance / outer(np.sqrt(saturated.covariance.diagonal()))
    precision = np.linalg.inv(correlation)
    partial = precision / outer(np.sqrt(precision.diagonal()))
    plain_squares, partial_squares = (
        (np.triu(matrix, 1) ** 2).sum() for matrix in (correlation, partial)
    )
    corrected_n = n - 1 - (2 * size + 5) / 6
    sphericity = -corrected_n * np.linalg.slogdet(correlation)[1]
    statistics = {
        "chi2": chi2,
        "p_value": chdtrc(df, chi2) if df > 0 else np.nan,
        "rmsea": np.sqrt(misfit / df / n) if misfit else 0,
        "cfi": 1 - misfit / max(misfit, baseline_chi2 - n_pairs) if misfit else 1,
        "tli": (baseline_ratio - chi2 / df) / (baseline_ratio - 1) if df > 0 else 1,
        "bartlett_chi2": chi2 / n * (corrected_n - 2 * n_factors / 3),
        "kmo": plain_squares / (plain_squares + partial_squares) if plain_squares else 0.5,
        "sphericity_chi2": sphericity,
        "sphericity_p_value": chdtrc(n_pairs, max(sphericity, 0)),
    }
    if df < 0:
        # With more parameters than moments a perfect fit is no evidence of anything.
        statistics |= dict.fromkeys(["rmsea", "cfi", "tli"], np.nan)
    if len(saturated.unseen_pairs):
        # These need the whole correlation matrix, of which the rows leave a part undetermined.
        statistics |= dict.fromkeys(["kmo", "sphericity_chi2", "sphericity_p_value"], np.nan)
    return {"df": df, "sphericity_df": n_pairs} | {
        key: float(value) for key, value in statistics.items()
    }
