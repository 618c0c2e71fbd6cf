"""Bordered moments, beside scikit-learn's EM and the general merging."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from skgauss._em.loop import Control
from skgauss._kernels.components import dense_components
from skgauss._reduction.bordered import fit_bordered, merge_by_runnalls, suits_bordered
from skgauss._reduction.greedy import merge_exactly

from .tables import random_mixture


def test_one_step_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(200, 3)) + 5
    weights, means, matrices = np.array([0.3, 0.7]), X[:2], np.array([np.eye(3)] * 2)
    start = dense_components(weights, means, matrices)
    ours, run = fit_bordered(X, np.full(200, 1 / 200), start, Control(0, 1))
    theirs = GaussianMixture(
        2,
        tol=np.finfo(float).max,
        reg_covar=0,
        weights_init=weights,
        means_init=means,
        precisions_init=matrices,
        init_params="random",
    ).fit(X)
    # Its first step cannot count as converged, so it takes two.
    again, _ = fit_bordered(X, np.full(200, 1 / 200), ours, Control(0, 1))
    assert_allclose(run.objectives[0], theirs.lower_bounds_[0])
    assert_allclose(again.weights, theirs.weights_)
    assert_allclose(again.means, theirs.means_)
    assert_allclose(again.covariance.matrices, theirs.covariances_, atol=1e-7)
    assert suits_bordered(X, 2)
    assert not suits_bordered(X + 1e4, 2)


@pytest.mark.parametrize("lightest", [1e-2, 1e-200, 1e-320, 0])
@pytest.mark.parametrize("distance", [0, 1e2, 1e4, 1e7, 1e12])
@pytest.mark.parametrize("n_columns", [1, 3])
def test_merging_agrees_however_many_digits_the_moments_lose(n_columns, distance, lightest):
    m = random_mixture(30, n_columns)
    means = m.means + distance * (np.arange(30) % 2)[:, None]
    parts = dense_components(np.append(m.weights[1:], lightest), means, m.covariances)
    ours, general = merge_by_runnalls(parts, 6), merge_exactly(parts, 6)
    # A component of no weight joins any group for nothing.
    assert ours[:-1].tolist() == general[:-1].tolist()
