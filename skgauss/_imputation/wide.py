"""A factor model for a wide table, and a measure of what it leaves for other models to explain."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._em.fitting import Fit
from .._em.loop import Control
from .._em.priors import lone_cell_variances, predictive_widening
from .._factors.fit import fit_factors
from .._factors.model import NOISE_FLOOR, FactorModel
from .._factors.number import for_prediction
from .._factors.problem import Problem
from .._kernels.blocks import Block
from .._kernels.components import Components
from .._kernels.low_rank import FactorPosterior, LowRank
from .._support.types import Array
from .._tables.rows import Rows, Sums

# A trial starts from at most this many factors, and adds at most a few at a time, a few times.
_MOST_PLAIN_FACTORS, _FEW = 30, 3
# The residuals of about this many columns are set against all the others'.
_PROBES = 40
# No share of the squared error below this is worth another fit.
NEGLIGIBLE_GAIN = 2e-3


def fit_low_rank(rows: Rows, control: Control) -> Fit:
    """With as many factors as predict best."""
    problem = Problem.of_rows(rows)
    model, run = fit_factors(problem, for_prediction(problem, control), control)
    return Fit.of(_for_new_rows(model, rows), run)


def try_factors(rows: Rows, control: Control) -> tuple[Fit, float]:
    """A quick fit, and about the share of its squared error that a dense model would remove.

    It takes the factors that stand out in the correlations, and then any that do in its residuals.
    """
    problem = Problem.of_rows(rows)
    leading, _ = problem.principal_axes(_MOST_PLAIN_FACTORS)
    rank = max(int(np.count_nonzero(leading > problem.noise_edge)), 1)
    for _ in range(_FEW):
        model, run = fit_factors(problem, rank, control)
        excess, chance = _excess_correlations(model.gaussian(), rows)
        gain = _gain(excess, chance, rows)
        n_missed = _count_standing_out(excess, chance)
        if gain < NEGLIGIBLE_GAIN or not 0 < n_missed <= _FEW:
            break
        rank += n_missed
    return Fit.of(_for_new_rows(model, rows), run), gain


def _for_new_rows(model: FactorModel, rows: Rows) -> Components[LowRank]:
    # Each column is a regression on the factors. Its residuals understate the noise, and its
    # errors on new rows exceed it. Traces keep it from vanishing where holes allow an exact fit.
    counts, rank = rows.counts, model.loadings.shape[1]
    traces = 1 / counts + counts * lone_cell_variances(rows) / 2
    traces += rows.missing_share**2 * (rank + 1)
    noise = (model.noise + traces / counts) * predictive_widening(counts - rank, 2 * rank + 1)
    noise = np.minimum(noise, np.maximum(model.noise, 1) * predictive_widening(counts, 1))
    return replace(model, noise=noise).gaussian()


def _excess_correlations(model: Components[LowRank], rows: Rows) -> tuple[Array, float]:
    """(probes, p) correlations of the residuals, less those that the model expects.

    Also gives their mean square by chance.
    """
    probes = slice(0, rows.n_columns, -(-rows.n_columns // _PROBES))
    statistic = partial(_residual_sums, model, probes)
    squares, shared, products, fourths, overlaps = rows.sum(statistic, model.covariance.layout)
    overlaps = np.maximum(overlaps, 1)
    deviations = np.sqrt(np.maximum(squares / rows.counts, NOISE_FLOOR))
    scales = np.outer(deviations[probes], deviations)
    excess = np.clip((products + shared) / (overlaps * scales), -1, 1)
    chance = fourths / (overlaps * scales) ** 2
    for each in (excess, chance):
        np.fill_diagonal(each[:, probes], 0)
    # The factors have used up some of the rows' freedom.
    rank = model.covariance.loadings.shape[1]
    return excess, float(chance.mean() * predictive_widening(rows.counts.mean(), rank))


def _residual_sums(model: Components[LowRank], probes: slice, block: Block) -> Sums:
    """Σ u² for residuals u; and for each pair, Σ wᵀ V w, Σ u v, Σ u² v² and the rows' weight.

    Two residuals share the error of their row's scores, so they would covary as −wᵀ V w.
    """
    loadings = model.covariance.loadings
    factors = FactorPosterior(model.covariance, model.means[0], block)
    # Single precision is ample for correlations, and halves the cost of the products.
    residuals = (factors.residuals.T - factors.scores.T @ loadings.T).astype(np.float32)
    observed = np.broadcast_to(block.observed.T, residuals.shape).astype(np.float32)
    residuals *= observed
    squares, weights = np.square(residuals), block.weights.astype(np.float32)
    spreads = (loadings[probes] @ factors.score_covariances()).astype(np.float32)
    spreads = spreads * (observed[:, probes].T * weights)
    by_factor = (spreads.reshape(-1, len(weights)) @ observed).reshape(*spreads.shape[:2], -1)
    pairs = ((each[:, probes].T * weights) @ each for each in (residuals, squares, observed))
    return weights @ squares, np.einsum("kij,jk->ij", by_factor, loadings), *pairs


def _count_standing_out(excess: Array, chance: float) -> int:
    """The factors that the residuals call for, by the singular values that noise would not have."""
    edge = chance * np.sqrt(excess.shape).sum() ** 2
    count = np.count_nonzero(np.linalg.eigvalsh(excess @ excess.T) > 2 * edge)
    # A missed factor also bends the others, which shows as a second value.
    return int(count + 1) // 2


def _gain(excess: Array, chance: float, rows: Rows) -> float:
    signal = (np.square(excess).mean() - chance) * rows.n_columns
    coverage = rows.counts.mean() / rows.weight
    # Estimating a slope for every column gives some of the signal back.
    noise = rows.n_columns / rows.counts.mean() / coverage
    return float(coverage * max(signal, 0) ** 2 / (abs(signal) + noise))
