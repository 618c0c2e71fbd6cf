"""Rotations reach the simplest structure, the same way each time, or say that they did not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.stats import special_ortho_group
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from skgauss import FactorAnalysisEM

from .tables import LOADINGS, two_factors

ROTATIONS = ["varimax", "quartimax", "promax", "oblimin"]


def fit_population(loadings, correlation, rotation):
    matrix = loadings @ correlation @ loadings.T
    np.fill_diagonal(matrix, 1)
    return FactorAnalysisEM(loadings.shape[1], rotation=rotation).fit_covariance(matrix, 500)


def by_leading_item(loadings):
    return loadings[:, np.argsort(loadings.argmax(axis=0))]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_oblimin_recovers_exact_correlated_clusters(count):
    loadings, correlation = np.kron(np.eye(count), np.full((3, 1), 0.7)), 0.4 + 0.6 * np.eye(count)
    model = fit_population(loadings, correlation, "oblimin")
    assert_allclose(by_leading_item(model.loadings_), loadings, atol=1e-4)
    assert_allclose(model.factor_correlation_, correlation, atol=1e-4)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_symmetric_loadings_do_not_stay_unrotated(rotation):
    loadings = by_leading_item(fit_population(LOADINGS, np.eye(2), rotation).loadings_)
    assert_allclose(loadings[:3], loadings[3:, ::-1], atol=1e-4)
    assert (loadings[:3, 0] > 0.65).all()
    assert (np.abs(loadings[:3, 1]) < 0.31).all()
    if rotation in ("varimax", "quartimax"):
        assert_allclose(loadings, LOADINGS, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Heywood")
def test_a_general_optimiser_finds_no_simpler_oblimin():
    X = load_wine().data
    unrotated = FactorAnalysisEM(4).fit(X).loadings_

    def quartimin(loadings):
        return np.triu((loadings**2).T @ loadings**2, 1).sum()

    def loss(entries):
        axes = entries.reshape(4, 4)
        return quartimin(unrotated @ np.linalg.inv(axes / np.linalg.norm(axes, axis=1)[:, None]))

    starts = special_ortho_group.rvs(4, 8, random_state=0)
    least = min(optimize.minimize(loss, start.ravel()).fun for start in starts)
    model = FactorAnalysisEM(4, rotation="oblimin").fit(X)
    assert quartimin(model.loadings_) == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_the_starts_are_fixed(rotation):
    first, second = (
        FactorAnalysisEM(2, rotation=rotation, random_state=seed).fit(two_factors())
        for seed in (0, 1)
    )
    assert_array_equal(first.loadings_, second.loadings_)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_rotation_that_runs_out_of_steps_warns(rotation, monkeypatch):
    monkeypatch.setattr("skgauss._factors.projection._MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match=f"{rotation} rotation did not converge"):
        model = FactorAnalysisEM(2, rotation=rotation).fit(two_factors())
    assert_allclose(model.get_covariance(), FactorAnalysisEM(2).fit(two_factors()).get_covariance())
