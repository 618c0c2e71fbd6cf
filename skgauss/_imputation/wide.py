"""A factor model for a wide table."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from .._em.fitting import Fit
from .._em.loop import Control, Run
from .._em.priors import lone_cell_variances, predictive_widening
from .._factors.fit import fit_factors
from .._factors.model import NOISE_FLOOR, FactorModel
from .._factors.problem import Problem
from .._factors.steps import observed_step
from .._kernels.components import Components
from .._kernels.low_rank import LowRank
from .._tables.rows import Rows
from .leftovers import Leftovers

_MOST_FACTORS = 60
# Residuals that call for more factors than this, or for more rounds, have some other structure.
_MOST_ADDED, _MOST_ROUNDS = 3, 5
# With this many cells for each coefficient, a column's loadings need no prior.
_AMPLE_CELLS = 6
# A fit under the prior fills no better after more steps than this.
_SHRUNK_STEPS = 12


def try_factors(rows: Rows, control: Control) -> tuple[Fit, Leftovers]:
    """A quick fit: the factors that stand out in the correlations, and then in its residuals."""
    problem = Problem.of_rows(rows)
    leading, _ = problem.principal_axes(_MOST_FACTORS // 2)
    rank = max(int(np.count_nonzero(leading > problem.noise_edge)), 1)
    for _ in range(_MOST_ROUNDS):
        if _has_scarce_column(rows, rank):
            model, run = _fit_shrunk(problem, rows, rank, control)
        else:
            model, run = fit_factors(problem, rank, control)
        left = Leftovers.of(model, rows)
        if not 0 < left.n_missed_factors <= _MOST_ADDED:
            break
        rank += left.n_missed_factors
    return Fit.of(_for_new_rows(model, rows), run), left


def fit_many_factors(rows: Rows, control: Control) -> Fit:
    """For a table that a few do not explain. The prior makes spare factors harmless."""
    rank = min(_MOST_FACTORS, round(rows.counts.mean()) // 3 + 1)
    model, run = _fit_shrunk(Problem.of_rows(rows), rows, rank, control)
    return Fit.of(_for_new_rows(model, rows), run)


def _has_scarce_column(rows: Rows, rank: int) -> bool:
    """Whether one has few cells, or a few that hold its variance. It would be fitted wildly."""
    # Up to 2 log n is what the largest of n normal values carries by chance.
    carried = rows.peaks**2 - 2 * np.log(rows.counts.sum())
    return bool((rows.counts < _AMPLE_CELLS * np.maximum(rank + 1, carried)).any())


def _fit_shrunk(
    problem: Problem, rows: Rows, rank: int, control: Control
) -> tuple[FactorModel, Run]:
    """EM under a prior that each column's loadings are like the others' (empirical Bayes)."""
    model, _ = fit_factors(problem, rank, control.limited(1))
    first = model.loadings.T @ model.loadings
    objectives = []
    for _ in range(min(_SHRUNK_STEPS, control.max_iter)):
        # The shrunk loadings alone would take weak factors down to nothing.
        spread = (first + 3 * model.loadings.T @ model.loadings) / (4 * rows.n_columns)
        spread += NOISE_FLOOR * np.eye(rank)
        # With so few cells, about half of that spread is the estimates' own error.
        ridge = 2 * model.noise.mean() * block_diag(np.linalg.inv(spread), 1)
        objective, update = observed_step(rows, model.pack(), ridge)
        model = FactorModel.unpack(update, rows.n_columns)
        objectives.append(objective)
        if control.report():
            break
    return model, Run(update, update, objectives, converged=True)


def _for_new_rows(model: FactorModel, rows: Rows) -> Components[LowRank]:
    # Each column is a regression on the factors. Its residuals understate the noise, and its
    # errors on new rows exceed it. Traces keep it from vanishing where holes allow an exact fit.
    counts, rank = rows.counts, model.n_factors
    traces = 1 / counts + counts * lone_cell_variances(rows) / 2
    traces += rows.missing_share**2 * (rank + 1)
    noise = (model.noise + traces / counts) * predictive_widening(counts - rank, 2 * rank + 1)
    noise = np.minimum(noise, np.maximum(model.noise, 1) * predictive_widening(counts, 1))
    # A rare value in a row of little weight lies so far out that it would decide its row's scores.
    reaches = rows.peaks**2 / counts
    noise = np.maximum(noise, np.where(reaches > 1, reaches, 0))
    return replace(model, noise=noise).gaussian()
