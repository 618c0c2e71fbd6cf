"""A factor model for a wide table."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from .._em.fitting import Fit
from .._em.loop import Control
from .._em.priors import lone_cell_variances, predictive_widening
from .._factors.fit import fit_factors
from .._factors.model import NOISE_FLOOR, FactorModel
from .._factors.number import for_prediction
from .._factors.problem import Problem
from .._factors.steps import observed_step
from .._kernels.components import Components
from .._kernels.low_rank import LowRank
from .._tables.rows import Rows
from .leftovers import Leftovers

_MOST_FIRST_FACTORS = 30
# Residuals that call for more factors than this, or for more rounds, have some other structure.
_MOST_ADDED = _MOST_ROUNDS = 3
# With this many cells for each coefficient, a column's loadings need no prior.
_AMPLE_CELLS = 10


def fit_low_rank(rows: Rows, control: Control) -> Fit:
    """With as many factors as predict best."""
    problem = Problem.of_rows(rows)
    model, run = fit_factors(problem, for_prediction(problem, control), control)
    return Fit.of(_for_new_rows(model, rows), run)


def try_factors(rows: Rows, control: Control) -> tuple[Fit, Leftovers]:
    """A quick fit: the factors that stand out in the correlations, and then in its residuals."""
    problem = Problem.of_rows(rows)
    leading, _ = problem.principal_axes(_MOST_FIRST_FACTORS)
    rank = max(int(np.count_nonzero(leading > problem.noise_edge)), 1)
    for _ in range(_MOST_ROUNDS):
        model, run = fit_factors(problem, rank, control)
        left = Leftovers.of(model, rows)
        if not 0 < left.n_missed_factors <= _MOST_ADDED:
            break
        rank += left.n_missed_factors
    return Fit.of(_for_new_rows(model, rows), run), left


def _shrunk(model: FactorModel, rows: Rows) -> FactorModel:
    """Refitted under a prior that each column's loadings are like the others' (empirical Bayes).

    A column with about as many cells as factors would otherwise be fitted exactly, and wildly.
    """
    if rows.counts.min() > _AMPLE_CELLS * (model.n_factors + 1):
        return model
    for _ in range(_MOST_ROUNDS):
        lengths = np.linalg.norm(model.loadings, axis=1, keepdims=True)
        possible = model.loadings / np.maximum(lengths, 1)
        spread = possible.T @ possible / len(possible) + NOISE_FLOOR * np.eye(model.n_factors)
        # With so few cells, about half of that spread is the estimates' own error.
        ridge = 2 * model.noise.mean() * block_diag(np.linalg.inv(spread), 1)
        model = FactorModel.unpack(observed_step(rows, model.pack(), ridge)[1], rows.n_columns)
    return model


def _for_new_rows(model: FactorModel, rows: Rows) -> Components[LowRank]:
    model = _shrunk(model, rows)
    # Each column is a regression on the factors. Its residuals understate the noise, and its
    # errors on new rows exceed it. Traces keep it from vanishing where holes allow an exact fit.
    counts, rank = rows.counts, model.loadings.shape[1]
    traces = 1 / counts + counts * lone_cell_variances(rows) / 2
    traces += rows.missing_share**2 * (rank + 1)
    noise = (model.noise + traces / counts) * predictive_widening(counts - rank, 2 * rank + 1)
    noise = np.minimum(noise, np.maximum(model.noise, 1) * predictive_widening(counts, 1))
    return replace(model, noise=noise).gaussian()
