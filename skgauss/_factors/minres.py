"""Minimum residuals: the loadings whose products are nearest the correlations, in least squares."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from .._em.loop import Control, Run, iterate
from .._kernels.linalg import outer
from .._support.parameters import fitting_generator
from .._support.types import Array, Seed
from .model import NOISE_FLOOR, FactorModel
from .problem import Problem


def fit_minres(
    problem: Problem,
    n_factors: int,
    control: Control,
    n_init: int | None = None,
    random_state: Seed = None,
    weights: Array | None = None,
) -> tuple[FactorModel, Run]:
    """Iterated principal axes, which is EM with the diagonal and any unseen pairs as the holes.

    Objectives are minus the sum of squared residuals over pairs, each residual times the `weights`
    of its two columns. Starts after the first are random.
    """
    size, pairs = problem.n_columns, problem.pairs
    if not size:
        return FactorModel.of_no_columns(n_factors), Run(np.zeros(0), np.zeros(0), [0.0], True)
    correlation = problem.matrix()
    is_free = np.eye(size, dtype=bool)
    if pairs is not None and not pairs.overlaps.all():
        # A repair would have spread the zeros that stand in for unseen pairs to the seen ones.
        correlation = pairs.pairwise
        is_free |= pairs.overlaps == 0
    weights = np.ones(size) if weights is None else weights
    scales = outer(weights)
    wanted = max(size - n_factors, 0), size - 1

    def axes(free: Array) -> tuple[Array, Array]:
        reduced = correlation.copy()
        reduced[is_free] = np.clip(free, -1, 1 - NOISE_FLOOR)
        values, vectors = eigh(reduced * scales, subset_by_index=wanted, check_finite=False)
        return reduced, (vectors * np.sqrt(np.maximum(values, 0)) / weights[:, None])[:, ::-1]

    def step(free: Array) -> tuple[float, Array]:
        reduced, loadings = axes(free)
        implied = loadings @ loadings.T
        squares = np.square((reduced - implied) * scales).sum()
        return -float(squares) / 2, np.clip(implied[is_free], -1, 1 - NOISE_FLOOR)

    def climb(communalities: Array, control: Control) -> Run:
        return iterate(step, np.diag(communalities)[is_free], control)

    # Squared multiple correlations, unless the matrix is too far from definite to have them.
    precisions = np.linalg.inv(correlation + NOISE_FLOOR * np.eye(size)).diagonal()
    best = climb(1 - 1 / np.maximum(precisions, 1), control)
    if n_init is not None:
        for start in fitting_generator(random_state).random((n_init - 1, size)):
            rival = climb(start, replace(control, report=bool))
            if rival.objectives[-1] > best.objectives[-1] + control.tol:
                best = rival
    _, loadings = axes(best.update)
    communalities = np.square(loadings).sum(axis=1)
    # In a Heywood case least squares would explain more than all of a column's variance.
    loadings /= np.sqrt(np.maximum(communalities / (1 - NOISE_FLOOR), 1))[:, None]
    noise = np.maximum(1 - communalities, NOISE_FLOOR)
    return FactorModel(np.zeros(size), loadings, noise).padded(n_factors), best
