"""Choosing the model that a table is imputed from."""

from dataclasses import replace

import numpy as np

from .._em.fitting import ROUGH_TOL, Fit, fit_gaussian, fit_mixture
from .._em.loop import Control
from .._em.priors import lone_cell_variances, predictive_widening
from .._factors.fit import fit_factors
from .._factors.number import for_prediction
from .._factors.problem import Problem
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
# With more columns than this and fewer rows than columns, a dense model is not worth trying.
WIDE_COLUMNS = 128
_FEWEST_HELD_OUT_ROWS = 3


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
    if size > _MOST_DENSE_COLUMNS or size > max(rows.weight, WIDE_COLUMNS):
        return _fit_low_rank(rows, control)
    sample = Sample.of(rows, rng)
    is_short = (
        size >= _FEWEST_LOW_RANK_COLUMNS and rows.counts.mean() < _AMPLE_ROWS_PER_COLUMN * size
    )
    if is_short and _prefers_low_rank(sample, shrinkage, control.loosened(ROUGH_TOL)):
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


def _fit_low_rank(rows: Rows, control: Control) -> Fit:
    problem = Problem.of_rows(rows)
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
