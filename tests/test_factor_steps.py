"""The raw EM steps, without the loop's filter, and where EM ends when a column is sparse."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from skgauss import FactorAnalysisEM
from skgauss._factors.model import FactorModel
from skgauss._factors.steps import complete_step, exact_step, observed_step
from skgauss._tables.rows import Rows

from .tables import hide, two_factors


def log_likelihood(X, weights):
    """The mean over rows, by SciPy, as a function of a mean, loadings and noise."""
    masks = np.unique(~np.isnan(X), axis=0)
    groups = [(seen, (np.isnan(X) != seen).all(axis=1)) for seen in masks]

    def of(mean, loadings, noise):
        covariance = loadings @ loadings.T + np.diag(noise)
        total = 0.0
        for seen, rows in groups:
            normal = stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
            total += np.sum(weights[rows] * normal.logpdf(X[np.ix_(rows, seen)]))
        return total / weights.sum()

    return of


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["complete", "observed", "exact"])
def test_a_raw_step_climbs_to_a_stationary_point(kind, seed):
    rng = np.random.default_rng(seed)
    X, weights = two_factors(seed=seed), rng.integers(1, 4, 300).astype(float)
    X -= np.average(X, axis=0, weights=weights)
    X /= np.sqrt(np.average(X**2, axis=0, weights=weights))
    if kind == "complete":
        step = partial(complete_step, (X.T * weights @ X / weights.sum()).__matmul__, 6)
    else:
        X[:, 1:5] = hide(X[:, 1:5], 0.25)
        rows = Rows.in_memory(X, weights)
        step = partial(observed_step, rows)
        if kind == "exact":
            step = partial(exact_step, rows, 1e-12)
    reference = log_likelihood(X, weights)

    def height(parameters):
        model = FactorModel.unpack(parameters, 6)
        return reference(model.mean, model.loadings, model.noise)

    parameters = FactorModel(np.zeros(6), rng.normal(size=(6, 2)) / 2, np.full(6, 0.6)).pack()
    heights = []
    for _ in range(25):
        heights.append(height(parameters))
        objective, parameters = step(parameters)
        assert objective == pytest.approx(heights[-1], abs=1e-10)
    assert np.diff(heights).min() > -1e-12
    # A step that climbs toward the wrong point would pass so far.
    for _ in range(30 if kind == "exact" else 500):
        parameters = step(parameters)[1]
    assert np.abs(optimize.approx_fprime(parameters, height, 1e-7)).max() < 1e-4


@pytest.mark.parametrize("seen", [0.01, 0.02, "top tenth"])
@pytest.mark.parametrize("size", [5, 150])
def test_a_sparse_column_is_fitted_to_its_optimum(size, seen):
    rng = np.random.default_rng(0)
    noise = np.r_[np.full(size - 1, 0.5), 0.3]
    X = 0.9 * rng.normal(size=(10_000, 1)) + noise * rng.normal(size=(10_000, size))
    if seen == "top tenth":
        is_seen = X[:, 0] > np.quantile(X[:, 0], 0.9)
    else:
        is_seen = rng.random(len(X)) < seen
    X[~is_seen, -1] = np.nan
    model = FactorAnalysisEM(1).fit(X)
    assert model.converged_

    # Given the other columns' parameters, the last one's maximise its conditional likelihood.
    loadings, weighted = model.components_[0], model.components_[0] / model.noise_variance_
    variance = 1 / (1 + loadings[:-1] @ weighted[:-1])
    scores = variance * (X[is_seen, :-1] - model.mean_[:-1]) @ weighted[:-1]
    line = stats.linregress(scores, X[is_seen, -1])
    residual = np.var(X[is_seen, -1] - line.slope * scores) - line.slope**2 * variance
    assert_allclose(
        [model.mean_[-1], loadings[-1], model.noise_variance_[-1]],
        [line.intercept, line.slope, residual],
        atol=2e-3,
    )
