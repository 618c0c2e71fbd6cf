"""Choosing the model that a table is imputed from."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._em.fitting import ROUGH_TOL, Fit, fit_gaussian, fit_mixture
from .._em.loop import Control
from .._em.priors import lone_cell_variances, predictive_widening
from .._factors.fit import fit_factors
from .._factors.number import for_prediction
from .._factors.problem import Problem
from .._kernels.components import Components
from .._kernels.layout import slices
from .._kernels.linalg import outer
from .._kernels.low_rank import LowRank
from .._support.leads import is_clear_lead
from .._tables.rows import Rows
from .._tables.sample import Sample
from .._tables.table import Table
from .ensemble import Origins, fit_ensemble

# Past this many columns a dense covariance is too slow, however many rows there are.
_MOST_DENSE_COLUMNS = 1000
# From this many columns, and below this many observed rows a column, held-out rows decide.
_FEWEST_LOW_RANK_COLUMNS = 30
_AMPLE_ROWS_PER_COLUMN = 5
# Past this many columns a dense model costs tens of times a factor model, so it must promise to
# explain this share of what that leaves.
CHEAP_DENSE_COLUMNS, _LEAST_GAIN = 64, 0.02
# With more columns than this and fewer rows than columns, a dense model is not worth trying.
_WIDE_COLUMNS = 128
_FEWEST_HELD_OUT_ROWS = _FEW_FACTORS = 3


def fit_automatic(
    rows: Rows,
    origins: Origins,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """Low rank for a wide table; else one Gaussian, or an ensemble of mixtures around it."""
    size = rows.n_columns
    if not size:
        return Fit.of_no_columns()
    if size > _MOST_DENSE_COLUMNS or size > max(rows.weight, _WIDE_COLUMNS):
        return _fit_low_rank(rows, control)
    sample = Sample.of(rows, rng)
    if size > CHEAP_DENSE_COLUMNS:
        low_rank = _fit_low_rank(rows, control, is_quick=True)
        gain, gain_of_dense = _gains(low_rank.components, sample, rows)
        if gain_of_dense < _LEAST_GAIN:
            return _fit_low_rank(rows, control) if gain > _LEAST_GAIN**2 else low_rank
    if (
        size >= _FEWEST_LOW_RANK_COLUMNS
        and rows.counts.mean() < _AMPLE_ROWS_PER_COLUMN * size
        and _prefers_low_rank(sample, shrinkage, control.loosened(ROUGH_TOL))
    ):
        return _fit_low_rank(rows, control)
    gaussian, run = fit_gaussian(rows, shrinkage, control)
    committee = fit_ensemble(rows, sample, gaussian, origins, shrinkage, rng)
    return replace(Fit.of(committee.components, run), starts=committee.starts)


def fit_sized(
    rows: Rows,
    n_components: int,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """A mixture of the size that the user chose, as wide as its errors on new rows."""
    fit = fit_mixture(rows, n_components, shrinkage, control, rng)
    if len(fit.components) == 1 or shrinkage is not None:
        return fit
    # The prior allows for the error of the slopes, which leaves that of each component's mean.
    widening = predictive_widening(rows.counts.mean() / n_components, 1)
    covariance = fit.components.covariance.scaled(np.full(rows.n_columns, np.sqrt(widening)))
    return replace(fit, components=replace(fit.components, covariance=covariance))


def _fit_low_rank(rows: Rows, control: Control, is_quick: bool = False) -> Fit:
    """A quick fit takes the factors that plainly stand out, and does not search for more."""
    problem = Problem.of_rows(rows)
    if is_quick:
        noise_edge = (1 + np.sqrt(rows.n_columns / rows.weight)) ** 2
        leading, _ = problem.principal_axes(_FEWEST_LOW_RANK_COLUMNS)
        rank = max(int(np.sum(leading > noise_edge)), 1)
    else:
        rank = for_prediction(problem, control)
    model, run = fit_factors(problem, rank, control)
    # Each column is a regression on the factors. Its residuals understate the noise, and its
    # errors on new rows exceed it. Traces keep it from vanishing where holes allow an exact fit.
    counts = rows.counts
    traces = (
        1 / counts + counts * lone_cell_variances(rows) / 2 + rows.missing_share**2 * (rank + 1)
    )
    noise = (model.noise + traces / counts) * predictive_widening(counts - rank, 2 * rank + 1)
    noise = np.minimum(noise, np.maximum(model.noise, 1) * predictive_widening(counts, 1))
    return Fit.of(replace(model, noise=noise).gaussian(), run)


def _gains(model: Components[Any], sample: Sample, rows: Rows) -> tuple[float, float]:
    """About the share of a factor model's residual variance that could still be explained.

    That is in all, and beyond what a few more factors would take.
    """
    X, weights = sample.X, sample.weights.astype(np.float32)
    observed = (~np.isnan(X)).astype(np.float32)
    pulls = np.empty(X.shape, dtype=np.float32)
    for piece in slices(*X.shape):
        index = np.arange(len(X[piece]))
        pulls[piece] = model.covariance.pairs(model.means, X[piece], index, 0 * index).pulls()
    pulls *= observed
    together = np.maximum((observed.T * weights) @ observed, 1)
    found = (pulls.T * weights) @ pulls / together
    # If the factors were all, pulls would covary as the precision of a typical row's cells.
    coverage = rows.counts / rows.weight
    typical = model.covariance.scaled(np.sqrt(coverage))
    thinned = LowRank(typical.loadings, model.covariance.noise_variances)
    expected = thinned.precisions[0] / outer(np.sqrt(coverage))
    chance = (np.square(pulls).T * weights) @ np.square(pulls) / together**2
    scales = outer(np.sqrt(np.maximum(found.diagonal(), 1e-12)))
    excess, chance = (found - expected) / scales, chance / scales**2
    np.fill_diagonal(excess, 0)
    signal = np.square(excess).sum() - chance.sum() + chance.trace()
    # Estimating a slope for every column gives some of the signal back.
    noise = rows.n_columns**2 / rows.counts.mean() / coverage.mean()

    def gain(part: float) -> float:
        return float(max(part, 0) ** 2 / (abs(part) + noise) * coverage.mean() / rows.n_columns)

    if gain(signal) < _LEAST_GAIN:
        return gain(signal), 0.0
    return gain(signal), gain(signal - np.square(np.linalg.eigvalsh(excess)[-_FEW_FACTORS:]).sum())


def _prefers_low_rank(sample: Sample, shrinkage: float | None, control: Control) -> bool:
    training, held_out = sample.split()
    # Both models are of standardised columns, and the training rows need their own standard.
    table = Table(training.X, training.weights)
    columns = table.columns
    if len(held_out.keys) < _FEWEST_HELD_OUT_ROWS or not len(columns.varying):
        return True
    rows, X = Rows.of(table), columns.standardise(held_out.X)
    models = _fit_low_rank(rows, control).components, fit_gaussian(rows, shrinkage, control)[0]
    low_rank, dense = (model.log_density(X) for model in models)
    return is_clear_lead(low_rank - dense, held_out.weights)
