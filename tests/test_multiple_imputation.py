"""Completed tables carry the right uncertainty, and say where they cannot."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.covariance import EmpiricalCovariance
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from skgauss import GaussianConditioner, MixtureReducer, multiple_impute

from .tables import curved, hide, random_gaussian, two_factors


def frame():
    return pd.DataFrame(two_factors(), columns=list("abcdef"))


@pytest.mark.parametrize("n_observed", [0, 1])
def test_a_column_with_no_spread_to_see_is_refused(n_observed):
    X = frame()
    X.loc[n_observed:, "c"] = np.nan
    with pytest.raises(ValueError, match="column 'c'"):
        multiple_impute(GaussianConditioner(), X, 2)
    given = GaussianConditioner(estimator=random_gaussian(6))
    assert multiple_impute(given, X, 1)[0]["c"].nunique() == len(X)


def test_cells_of_weight_0_are_no_evidence():
    X = frame()
    X.loc[5:, "c"] = np.nan
    with pytest.raises(ValueError, match="column 'c'"):
        multiple_impute(GaussianConditioner(), X, 2, sample_weight=np.arange(300) >= 4)


def test_a_constant_with_holes_is_named():
    X = frame().assign(c=[np.nan] * 297 + [1.5] * 3, complete=7.0)
    with pytest.warns(UserWarning, match="column 'c' are all alike"):
        multiple_impute(GaussianConditioner(1), X, 2)


def test_a_pair_never_observed_together_is_named_once():
    X = frame()
    X.loc[:149, "a"] = X.loc[150:, "b"] = np.nan
    with pytest.warns(UserWarning, match="together: columns 'a', 'b'\\. .* assumed") as caught:
        multiple_impute(GaussianConditioner(1), X, 3)
    assert [warning.filename for warning in caught] == [__file__]
    X.loc[0, "a"] = 0
    multiple_impute(GaussianConditioner(1), X, 1)


def test_a_nested_source_that_takes_no_weights():
    X = hide(curved(200))
    model = GaussianConditioner(estimator=MixtureReducer(2, estimator=GaussianMixture(4)))
    first, second = multiple_impute(model, X, 2, random_state=0)
    assert_array_equal(first == second, ~np.isnan(X))
    assert np.isfinite(first).all()


@pytest.mark.parametrize("source", [None, EmpiricalCovariance()], ids=["bayesian", "ordinary"])
@pytest.mark.parametrize("weight", [None, 3, 3000.5])
def test_the_bootstrap_spreads_the_mean_by_its_standard_error(source, weight):
    X = np.full((4000, 1), np.nan)
    X[:40, 0] = np.random.default_rng(0).normal(size=40)
    model = GaussianConditioner(1, estimator=source)
    tables = multiple_impute(model, X, 200, random_state=0, sample_weight=weight)
    size = 120 if weight == 3 else 40
    spread = np.std([table[40:].mean() for table in tables])
    assert spread == pytest.approx(X[:40].std() * np.sqrt(1 / size + 1 / 3960), rel=0.15)


@pytest.mark.parametrize(
    ("weights", "size"), [(None, 300), (np.full(300, 3), 900), (np.tile([0.5, 1.5], 150), 240)]
)
def test_each_refit_counts_for_the_whole_sample(weights, size):
    totals = []

    class Counting(KernelDensity):
        def fit(self, X, y=None, sample_weight=None):
            totals.append(sample_weight.sum())
            return super().fit(X, sample_weight=sample_weight)

    model = GaussianConditioner(estimator=Counting())
    multiple_impute(model, two_factors(), 2, sample_weight=weights)
    assert totals == pytest.approx([size, size])
