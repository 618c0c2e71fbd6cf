"""Fitting a given number of factors: a start, accelerated EM, and Newton's method to finish."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed

from .._em.expectation import expect
from .._em.loop import Control, Run, iterate
from .._kernels.components import single
from .._kernels.dense import Dense
from .._support.parameters import fitting_generator
from .._support.types import Array, Seed
from .._tables.rows import Rows
from .model import NOISE_FLOOR, FactorModel
from .newton import Profile, fit_noise
from .problem import Problem
from .steps import complete_step, observed_step

# EM iterations before Newton's method takes over. Where a Newton step is cheap, EM only steers
# toward a good basin; elsewhere Newton is kept for when EM crawls.
_STEERING_STEPS = 2
_PATIENT_STEPS = 40
# An M-step takes about as long as its E-step: one Newton step for every so many rows a column.
_ROWS_PER_NEWTON_STEP = 10
_FEWEST_NEWTON_STEPS, _MOST_NEWTON_STEPS = 2, 20
# A fit that outlasts this many exact steps with noise at the floor gets this much more tolerance.
_MOST_EXACT_STEPS = 150
_RIDGE_SLACK = 1000
# Newton's method works on p × p matrices.
_MOST_NEWTON_COLUMNS = 1024
# Near a noise variance this small, EM's gains are too small to show that it has converged.
_CRAWLING_NOISE = 0.01
# Starts keep every noise variance above this, so that the fit decides which head for the floor.
_LEAST_START_NOISE = 0.02


@dataclass(frozen=True)
class FactorFit:
    model: FactorModel
    objectives: list[float]  # the mean log-likelihood of a row, at each iteration
    converged: bool


def fit_factors(problem: Problem, n_factors: int, control: Control) -> FactorFit:
    """One climb, from the usual start. Factors beyond the number of columns stay at 0."""
    size = problem.n_columns
    if n_factors <= size:
        return _climb(problem, _usual_start(problem, n_factors), control)
    nothing = FactorModel(np.zeros(0), np.zeros((0, 0)), np.zeros(0))
    fit = fit_factors(problem, size, control) if size else FactorFit(nothing, [0.0], True)
    loadings = np.pad(fit.model.loadings, [(0, 0), (0, n_factors - size)])
    return replace(fit, model=replace(fit.model, loadings=loadings))


def restart(
    problem: Problem,
    first: FactorFit,
    n_init: int | None,
    control: Control,
    random_state: Seed,
    n_jobs: int | None,
) -> FactorFit:
    """The best of `first` and further climbs. With `n_init=None`, retry only a doubtful fit."""
    n_factors = first.model.loadings.shape[1]
    if n_factors >= problem.n_columns:
        return first
    control = replace(control, report=bool)
    if n_init is None:
        # Rival optima differ mostly in which columns get a factor to themselves.
        if not problem.is_narrow or first.model.noise.min() > _CRAWLING_NOISE:
            return first
        others = [_climb(problem, _principal_start(problem, n_factors), control)]
    else:
        seeds = fitting_generator(random_state).integers(2**63, size=n_init - 1)
        climbs = (delayed(_climb_from_random)(problem, n_factors, control, seed) for seed in seeds)
        others = Parallel(n_jobs, prefer="threads")(climbs)
    best = first
    for other in others:
        if other.objectives[-1] > best.objectives[-1] + control.tol:
            best = other
    return best


def _climb_from_random(problem: Problem, n_factors: int, control: Control, seed: int) -> FactorFit:
    rng = np.random.default_rng(seed)
    noise = np.maximum(rng.random(problem.n_columns) ** 2, _LEAST_START_NOISE / 10)
    loadings = rng.standard_normal((problem.n_columns, n_factors)) / np.sqrt(n_factors)
    return _climb(problem, FactorModel(np.zeros_like(noise), loadings, noise), control)


def _usual_start(problem: Problem, n_factors: int) -> FactorModel:
    correlation, size = problem.correlation, problem.n_columns
    if correlation is None or not problem.is_narrow or problem.n_samples < 2 * size:
        return _principal_start(problem, n_factors)
    # Jöreskog's start: a share of the variance that the other columns leave unexplained.
    unexplained = 1 / np.linalg.inv(correlation + NOISE_FLOOR * np.eye(size)).diagonal()
    noise = np.maximum((1 - n_factors / size / 2) * unexplained, NOISE_FLOOR)
    loadings = Profile(correlation, n_factors, noise).loadings()
    if problem.incomplete_rows is None:
        return FactorModel(np.zeros(size), loadings, noise)
    return _start_from(problem, loadings)


def _principal_start(problem: Problem, n_factors: int) -> FactorModel:
    values, axes = problem.principal_axes(n_factors)
    rest = (problem.n_columns - values.sum()) / max(problem.n_columns - n_factors, 1)
    return _start_from(problem, axes * np.sqrt(1 - np.clip(rest / (values + NOISE_FLOOR), 0, 0.9)))


def _start_from(problem: Problem, loadings: Array) -> FactorModel:
    # Filling holes with means has weakened each column's loadings by the root of its coverage.
    communalities = np.einsum("pk,pk->p", loadings, loadings) / problem.coverage
    allowed = np.minimum(communalities, 1 - _LEAST_START_NOISE)
    scales = np.sqrt(allowed / np.maximum(communalities, NOISE_FLOOR**2) / problem.coverage)
    return FactorModel(np.zeros(problem.n_columns), loadings * scales[:, None], 1 - allowed)


def _climb(problem: Problem, start: FactorModel, control: Control) -> FactorFit:
    size, rows = problem.n_columns, problem.incomplete_rows
    step = partial(observed_step, rows) if rows else partial(complete_step, problem.multiply, size)
    can_finish = problem.is_narrow or size <= min(problem.n_samples, _MOST_NEWTON_COLUMNS)
    # An exact step factors each row's holes, and a plain one its factors. The exact one also moves
    # a column only by the share of the rows that observe it, where the plain one goes all the way.
    n_holes = size * (1 - problem.coverage.mean())
    is_newton_cheap = not rows or start.loadings.shape[1] * problem.coverage.min() > n_holes
    patience = _STEERING_STEPS if problem.is_narrow and is_newton_cheap else _PATIENT_STEPS
    run = iterate(step, start.pack(), control.limited(patience) if can_finish else control)
    model = FactorModel.unpack(run.parameters, size)
    if not can_finish or (run.converged and model.noise.min() > _CRAWLING_NOISE):
        return FactorFit(model, run.objectives, run.converged)
    is_last = len(run.objectives) == control.max_iter
    fit = FactorFit(
        model if is_last else FactorModel.unpack(run.update, size), run.objectives, False
    )
    if not rows:
        return _continued(fit, partial(_finish_complete, problem), control)
    fit = _continued(fit, partial(_finish_incomplete, rows), control, _MOST_EXACT_STEPS)
    if fit.converged:
        return fit
    # With holes, noise at the floor can mean that the likelihood has no maximum: a few rows are
    # fitted exactly. What is left to gain then depends only on where the floor was put.
    if fit.model.is_at_floor.any():
        control = control.loosened(_RIDGE_SLACK * control.tol)
    return _continued(fit, partial(_finish_incomplete, rows), control)


def _continued(
    fit: FactorFit,
    finish: Callable[[FactorModel, Control], tuple[FactorModel, Run]],
    control: Control,
    most: int | None = None,
) -> FactorFit:
    """Carry a fit on by another method, for at most what is left of its iterations."""
    remaining = control.max_iter - len(fit.objectives)
    if remaining < 1:
        return fit
    model, run = finish(fit.model, control.limited(min(remaining, most or remaining)))
    # Methods round differently, so the first of these may be a hair below the last one's end.
    gains = [value for value in run.objectives if value >= fit.objectives[-1]]
    return FactorFit(model if gains else fit.model, fit.objectives + gains, run.converged)


def _finish_complete(
    problem: Problem, start: FactorModel, control: Control
) -> tuple[FactorModel, Run]:
    correlation = problem.correlation
    if correlation is None:
        correlation = problem.multiply(np.eye(problem.n_columns))
    profile, run = fit_noise(correlation, start.loadings.shape[1], start.noise, control)
    return FactorModel(start.mean, profile.loadings(), profile.noise), run


def _finish_incomplete(rows: Rows, start: FactorModel, control: Control) -> tuple[FactorModel, Run]:
    affordable = round(rows.weight) // (_ROWS_PER_NEWTON_STEP * rows.n_columns)
    n_steps = min(max(affordable, _FEWEST_NEWTON_STEPS), _MOST_NEWTON_STEPS)
    step = partial(_exact_step, rows, Control(control.tol, n_steps))
    run = iterate(step, start.pack(), control)
    return FactorModel.unpack(run.parameters, rows.n_columns), run


def _exact_step(rows: Rows, control: Control, parameters: Array) -> tuple[float, Array]:
    """An EM step in which only the holes are hidden, and the M-step is Newton's."""
    model = FactorModel.unpack(parameters, rows.n_columns)
    dense = Dense(model.gaussian().covariance.matrices)
    log_likelihood, moments = expect(rows, single(model.mean, dense))
    covariance = moments.scatters[0] / moments.counts[0]
    profile, _ = fit_noise(covariance, model.loadings.shape[1], model.noise, control)
    # Loadings are known only up to a rotation. Extrapolating needs the one nearest the last.
    loadings = profile.loadings()
    left, _, right = np.linalg.svd(loadings.T @ model.loadings)
    updated = FactorModel(moments.means[0], loadings @ left @ right, profile.noise)
    return log_likelihood / rows.weight, updated.pack()
