"""Fitting a given number of factors: a start, accelerated EM, and Newton's method to finish."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._em.loop import Control, Run, Step, iterate
from .._support.parameters import fitting_generator
from .._support.types import Array, Seed
from .._tables.threads import in_threads
from .model import NOISE_FLOOR, FactorModel
from .newton import Profile, fit_noise
from .problem import Problem
from .steps import complete_step, exact_step, observed_step

# Where a Newton step costs more than an EM step, it waits until EM has had this many.
_PATIENT_STEPS = 40
# Newton's method works on p × p matrices.
_MOST_NEWTON_COLUMNS = 1024
# Near a noise variance this small, EM crawls: its gains are too small to show that it has
# converged, and a start below it has already decided that the column gets a factor to itself.
_CRAWLING_NOISE = 0.01
# The second start takes this many plain steps before Newton's method commits it to an optimum.
_CAUTIOUS_STEPS = 6
# A climb that only has to beat another gives up once a step gains this share of what it lacks.
_HOPELESS = 0.1
# A fit that outlasts this many Newton steps with noise at the floor gets this much more tolerance.
_STEPS_BEFORE_RIDGE = 150
_RIDGE_SLACK = 1000
# It also stops at a gain this small in the total log-likelihood, which no test could notice.
_SLIGHT_NATS = 0.01


def fit_factors(
    problem: Problem,
    n_factors: int,
    control: Control,
    n_init: int | None = 1,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> tuple[FactorModel, Run]:
    """The best of `n_init` climbs, and its run. With None, only a doubtful climb gets a second.

    Objectives are the mean log-likelihood of a row. Factors beyond the number of columns stay at 0.
    """
    size = problem.n_columns
    if not size:
        return FactorModel.of_no_columns(n_factors), Run(np.zeros(0), np.zeros(0), [0.0], True)
    count = min(n_factors, size)
    best = _climb(problem, _usual_start(problem, count), control)
    if count < size:
        for rival in _rivals(problem, best, n_init, control, random_state, n_jobs):
            if rival.objectives[-1] > best.objectives[-1] + control.tol:
                best = rival
    return FactorModel.unpack(best.parameters, size).padded(n_factors), best


def height_reached(problem: Problem, n_factors: int, control: Control, goal: float) -> float:
    """The objective of a fit, found only as finely as it takes to tell if it is above `goal`."""
    return _climb(problem, _usual_start(problem, n_factors), control, goal).objectives[-1]


def _climb(problem: Problem, start: FactorModel, control: Control, goal: float = -np.inf) -> Run:
    """EM, then Newton's method where the table allows it and EM has not plainly arrived."""
    size, rows = problem.n_columns, problem.incomplete_rows
    if problem.is_narrow and rows is None:
        return _climb_by_newton(problem, start, control)
    step: Step = partial(complete_step, problem.multiply, size)
    if rows:
        step = partial(observed_step, rows)
    step = _giving_up(step, goal, size)
    if not problem.is_narrow and size > min(problem.n_samples, _MOST_NEWTON_COLUMNS):
        return iterate(step, start.pack(), control)

    patience = 1 if _is_newton_cheap(problem, start.n_factors) else _PATIENT_STEPS
    run = iterate(step, start.pack(), control.limited(patience))
    if run.converged and not _is_crawling(run.parameters, size):
        return run

    run = _continue_by_newton(problem, run, control, _STEPS_BEFORE_RIDGE)
    if run.converged:
        return run

    # With holes, noise at the floor can mean that the likelihood has no maximum: a few rows are
    # fitted exactly. What is left to gain then depends only on where the floor was put.
    if rows and FactorModel.unpack(run.parameters, size).is_at_floor.any():
        control = control.loosened(max(_RIDGE_SLACK * control.tol, _SLIGHT_NATS / rows.weight))
    return _continue_by_newton(problem, run, control, control.max_iter)


def _is_crawling(parameters: Array, n_columns: int) -> bool:
    return bool(FactorModel.unpack(parameters, n_columns).noise.min() <= _CRAWLING_NOISE)


def _giving_up(step: Step, goal: float, n_columns: int) -> Step:
    """A step that stays where it is, and so ends the loop, once it is plainly to miss `goal`."""
    highest = -np.inf

    def watched(parameters: Array) -> tuple[float, Array]:
        nonlocal highest
        objective, update = step(parameters)
        is_slow = 0 <= objective - highest < _HOPELESS * (goal - objective)
        highest = max(highest, objective)
        if is_slow and not _is_crawling(update, n_columns):
            return objective, parameters
        return objective, update

    return watched


def _is_newton_cheap(problem: Problem, n_factors: int) -> bool:
    # An exact step factors each row's holes, and a plain one its factors. The exact one also moves
    # a column only by the share of the rows that observe it, where the plain one goes all the way.
    n_holes = problem.n_columns * (1 - problem.coverage.mean())
    return problem.is_narrow and bool(n_factors * problem.coverage.min() > n_holes)


def _continue_by_newton(problem: Problem, run: Run, control: Control, most_steps: int) -> Run:
    """`run`, extended within what is left of its iterations."""
    n_steps = min(most_steps, control.max_iter - len(run.objectives))
    if n_steps < 1:
        return replace(run, converged=False)
    start = FactorModel.unpack(run.update, problem.n_columns)
    return _joined(run, _climb_by_newton(problem, start, control.limited(n_steps)))


def _climb_by_newton(problem: Problem, start: FactorModel, control: Control) -> Run:
    if rows := problem.incomplete_rows:
        return iterate(partial(exact_step, rows, control.tol), start.pack(), control)
    profile, run = fit_noise(problem.matrix(), start.n_factors, start.noise, control)
    end = FactorModel(start.mean, profile.loadings(), profile.noise).pack()
    return Run(end, end, run.objectives, run.converged)


def _joined(run: Run, more: Run) -> Run:
    # Methods round differently, so the first of these may be a hair below the last one's end.
    gains = [value for value in more.objectives if value >= run.objectives[-1]]
    return replace(more, objectives=run.objectives + gains)


def _rivals(
    problem: Problem,
    first: Run,
    n_init: int | None,
    control: Control,
    random_state: Seed,
    n_jobs: int | None,
) -> list[Run]:
    """Climbs from other starts, which report no progress."""
    if n_init == 1:
        return []
    n_factors = FactorModel.unpack(first.parameters, problem.n_columns).n_factors
    control = replace(control, report=bool)
    if n_init is None:
        # Rival optima differ mostly in which columns get a factor to themselves.
        if not (problem.is_narrow and _is_crawling(first.parameters, problem.n_columns)):
            return []
        return [_climb(problem, _second_start(problem, n_factors), control)]

    def climb(seed: int) -> Run:
        return _climb(problem, _random_start(problem, n_factors, seed), control)

    seeds = fitting_generator(random_state).integers(2**63, size=n_init - 1)
    with in_threads(climb, list(seeds), n_jobs) as runs:
        return list(runs)


def _usual_start(problem: Problem, n_factors: int) -> FactorModel:
    correlation, size = problem.correlation, problem.n_columns
    if correlation is None or not problem.is_narrow:
        return _principal_start(problem, n_factors)
    # Jöreskog's start: a share of the variance that the other columns leave unexplained.
    unexplained = 1 / np.linalg.inv(correlation + NOISE_FLOOR * np.eye(size)).diagonal()
    noise = np.maximum((1 - n_factors / size / 2) * unexplained, NOISE_FLOOR)
    if problem.incomplete_rows is None:
        # Newton's method finds the loadings from the noise.
        return FactorModel(np.zeros(size), np.zeros((size, n_factors)), noise)
    return _start_from(problem, Profile(correlation, n_factors, noise).loadings())


def _second_start(problem: Problem, n_factors: int) -> FactorModel:
    """From the principal axes, which unlike Jöreskog's start favour no column."""
    if problem.incomplete_rows is not None:
        return _principal_start(problem, n_factors)
    correlation = problem.matrix()
    noise = np.ones(problem.n_columns)
    for _ in range(_CAUTIOUS_STEPS):
        loadings = Profile(correlation, n_factors, noise).loadings()
        noise = np.maximum(1 - np.vecdot(loadings, loadings), NOISE_FLOOR)
    return FactorModel(np.zeros_like(noise), loadings, noise)


def _principal_start(problem: Problem, n_factors: int) -> FactorModel:
    """Probabilistic PCA's loadings. None is left at 0, which EM could never leave."""
    values, axes = problem.principal_axes(n_factors)
    rest = (problem.n_columns - values.sum()) / max(problem.n_columns - n_factors, 1)
    noise_shares = np.clip(rest / (values + NOISE_FLOOR), 0, 1 - _CRAWLING_NOISE)
    return _start_from(problem, axes * np.sqrt(1 - noise_shares))


def _random_start(problem: Problem, n_factors: int, seed: int) -> FactorModel:
    rng = np.random.default_rng(seed)
    noise = rng.random(problem.n_columns) ** 2
    loadings = rng.standard_normal((problem.n_columns, n_factors)) / np.sqrt(n_factors)
    return FactorModel(np.zeros_like(noise), loadings, noise)


def _start_from(problem: Problem, loadings: Array) -> FactorModel:
    # Filling holes with means has weakened each column's loadings by the root of its coverage.
    communalities = np.einsum("pk,pk->p", loadings, loadings) / problem.coverage
    allowed = np.minimum(communalities, 1 - _CRAWLING_NOISE)
    scales = np.sqrt(allowed / np.maximum(communalities, NOISE_FLOOR**2) / problem.coverage)
    return FactorModel(np.zeros(problem.n_columns), loadings * scales[:, None], 1 - allowed)
