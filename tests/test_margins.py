"""Learned margins: skew, counts, zeros, categories, one-hot blocks and typos."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from skgauss import GaussianConditioner

from .tables import ESTIMATORS, factor_table, hide, rmse, two_factors

SHAPES = {
    "amount": lambda z: np.exp(z),
    "count": lambda z: stats.poisson.ppf(stats.norm.cdf(z), 3),
    "rating": lambda z: 1.0 + np.digitize(z, [-0.25, 0.4, 0.85, 1.3]),
    "zeros": lambda z: (z > 0.3) * np.exp(z),
    "0/1": lambda z: 1.0 * (z > 0.85),
    "share": lambda z: expit(2.5 * z),
}


def shaped(kind, n_rows=8000, seed=0):
    X = two_factors(n_rows, seed)
    X[:, 0] = SHAPES[kind](X[:, 0])
    return X


@pytest.mark.parametrize("kind", list(SHAPES))
def test_draws_and_medians_are_possible_and_unbiased(kind):
    X = shaped(kind)
    holed, truth = X.copy(), X[:, 0]
    holes = np.random.default_rng(1).random(len(X)) < expit(X[:, 1] - 0.5)
    holed[holes, 0] = np.nan
    model = GaussianConditioner(random_state=0).fit(holed)
    means, ends = model.transform(holed)[holes, 0], model.conditional_interval(holed, 0.9)
    medians = model.set_params(strategy="median").transform(holed)[holes, 0]
    draws = model.set_params(sample_posterior=True).transform(holed)[holes, 0]
    for values in (means, medians, draws, *(end[holes, 0] for end in ends)):
        assert values.min() >= 0
        assert values.max() <= {"rating": 5, "0/1": 1, "share": 1}.get(kind, np.inf)
    if kind in ("count", "rating", "0/1"):
        assert_array_equal(np.r_[medians, draws] % 1, 0)
    assert (draws == 0).mean() == pytest.approx((truth[holes] == 0).mean(), abs=0.04)
    for values in (means, draws):
        assert values.mean() == pytest.approx(truth[holes].mean(), abs=0.1 * truth.std())
    assert stats.ks_2samp(draws, truth[holes]).statistic < 0.06
    assert ((ends[0][:, 0] <= truth) & (truth <= ends[1][:, 0]))[holes].mean() > 0.87


def test_a_lognormal_column_has_the_lognormal_conditional():
    X = shaped("amount", 24_000)[:, :2]
    rows = np.array([[np.nan, -1], [np.nan, 1.0]])
    exact = stats.lognorm(np.sqrt(1 - 0.72**2), scale=np.exp(0.72 * rows[:, 1]))
    model = GaussianConditioner().fit(X)
    assert_allclose(model.transform(rows)[:, 0], exact.mean(), rtol=0.07)
    assert_allclose(model.conditional_std(rows)[:, 0], exact.std(), rtol=0.15)
    assert_allclose(
        np.array(model.conditional_interval(rows, 0.8))[..., 0], exact.interval(0.8), rtol=0.15
    )
    assert_allclose(model.distribution_.mean, X.mean(axis=0), atol=0.05)
    assert_allclose(model.distribution_.covariance, np.cov(X.T), rtol=0.2)


def test_a_bound_that_the_column_respects_changes_nothing():
    holed = hide(shaped("zeros"), 0.3)
    free, bounded = (
        GaussianConditioner(min_value=bound, sample_posterior=True, random_state=0).fit_transform(
            holed
        )
        for bound in (None, {0: 0})
    )
    assert_array_equal(free, bounded)


def test_probabilities_are_those_of_bayes_rule():
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    centres, levels = np.array([[0, 0], [1.5, 0], [0, 2]]), rng.choice(3, 6000, p=shares)
    X = np.c_[10 * levels, centres[levels] + rng.normal(size=(6000, 2))]
    model = GaussianConditioner(categorical_features=[0]).fit(hide(X))
    exact = shares * np.exp(-np.square(X[:500, None, 1:] - centres).sum(axis=2) / 2)
    found = model.conditional_proba(np.c_[np.full(500, np.nan), X[:500, 1:]], 0)
    assert_array_equal(model.categories_[0], [0, 10, 20])
    assert np.abs(found - exact / exact.sum(axis=1, keepdims=True)).mean() < 0.035


def test_hundreds_of_levels_predict_through_a_few_coordinates():
    rng = np.random.default_rng(0)
    levels, noise = rng.integers(300, size=(2, 6000))
    X = np.c_[levels, noise, rng.normal(size=(300, 2))[levels] + 0.3 * rng.normal(size=(6000, 2))]
    holed = np.c_[X[:, :2], hide(X[:, 2:], 0.3)]
    model = GaussianConditioner(categorical_features=[0, 1]).fit(holed[:5000])
    assert rmse(model.transform(holed[5000:]), X[5000:], holed[5000:]) < 0.35
    assert model.conditional_proba(hide(X[:50], 0.5), 0).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("first", [0, 1], ids=["full", "first dropped"])
@pytest.mark.parametrize("as_a_whole", [True, False])
def test_a_one_hot_block_gets_one_level(first, as_a_whole):
    X = two_factors(1000)
    block = np.eye(4)[np.digitize(X[:, 0], [-0.8, 0, 0.5])][:, first:]
    holes = np.isnan(hide(block[:, :1] if as_a_whole else block, 0.3))
    holed = np.c_[X[:, 1:], np.where(holes, np.nan, block)]
    model = GaussianConditioner(random_state=0).fit(holed)
    totals = model.transform(holed)[:, 5:].sum(axis=1)
    assert ((1 - first - 1e-3 < totals) & (totals < 1 + 1e-3)).all()
    draws = model.set_params(sample_posterior=True).transform(holed)[:, 5:]
    assert set(draws.sum(axis=1)) == ({0, 1} if first else {1})
    assert_allclose(draws.mean(axis=0), block.mean(axis=0), atol=0.03)


def test_a_total_of_skewed_counts_holds_in_draws_and_far_outside_the_range():
    parts = np.round(10 * np.exp(two_factors(800)[:, :3]))
    X = np.c_[parts, parts.sum(axis=1)]
    model = GaussianConditioner(random_state=0).fit(hide(X))
    assert_allclose(model.transform([[1e5, 2, 3, np.nan]])[0, 3], 100_005, rtol=1e-5)
    draws = model.set_params(sample_posterior=True).transform(hide(X, 0.3))
    assert draws.min() >= 0
    assert np.mean(draws[:, :3].sum(axis=1) == draws[:, 3]) > 0.99


def with_typo(X, value):
    X = X.copy()
    X[7, 0] = value
    return X


@pytest.mark.parametrize("typo", [-9999, 5000, 1e12])
@pytest.mark.parametrize("shape", [lambda z: 50 + 12 * z, np.exp], ids=["normal", "skewed"])
def test_a_gross_outlier_is_a_hole_that_comes_back_unchanged(typo, shape):
    X = hide(two_factors(1000))
    X[:, 0], X[7, 1] = shape(X[:, 0]), np.nan
    clean = GaussianConditioner().fit(with_typo(X, np.nan))
    expected = with_typo(clean.transform(with_typo(X, np.nan)), typo)
    with pytest.warns(UserWarning, match="in row 7 of column 0"):
        dirty = GaussianConditioner().fit(with_typo(X, typo))
    for model in (clean, dirty):
        assert_allclose(model.transform(with_typo(X, typo)), expected, atol=0.1)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_every_estimator_names_a_gross_outlier(make):
    X = pd.DataFrame(with_typo(two_factors(), -9999), columns=list("abcdef"))
    with pytest.warns(UserWarning) as caught:
        make(2).fit(X)
    assert "-9999 in row 7 of column 'a'" in str(caught[0].message)


@pytest.mark.parametrize(
    "law", [stats.lognorm(2), stats.t(3), stats.pareto(1.5), stats.bernoulli(0.003)]
)
def test_a_heavy_tail_is_not_an_outlier(law):
    X = law.rvs((1000, 5), random_state=0)
    assert np.isfinite(GaussianConditioner().fit_transform(hide(X))).all()


def test_a_wide_table_keeps_to_its_possible_values():
    X = factor_table(80, 200, 3)
    X[:, :50], X[:, 50:100] = np.exp(X[:, :50] / 3), X[:, 50:100] > 0
    holed = hide(X)
    model = GaussianConditioner(random_state=0).fit(holed)
    assert rmse(model.transform(holed), X, holed) < 0.7 * rmse(np.nanmean(holed, axis=0), X, holed)
    draws = model.set_params(sample_posterior=True).transform(holed)
    assert draws[:, :50].min() > 0
    assert set(draws[:, 50:100].ravel()) == {0, 1}


def test_a_bound_inside_a_rating_moves_only_what_lies_beyond_it():
    X, rows = shaped("rating")[:, :2], [[np.nan, -2], [np.nan, 3]]
    for bounds, expected in [({"min_value": {0: 1.5}}, [2, 5]), ({"max_value": {0: 3}}, [1, 3])]:
        model = GaussianConditioner(strategy="median", **bounds).fit(X)
        assert_array_equal(model.transform(rows)[:, 0], expected)


def test_draws_beside_an_outlier_are_as_wide_as_beside_a_hole():
    X = two_factors(1000)[:, :2]
    model = GaussianConditioner(sample_posterior=True, random_state=0).fit(X)
    assert model.transform(np.tile([-9999, np.nan], (4000, 1)))[:, 1].std() == pytest.approx(
        1, abs=0.07
    )


def test_a_rarely_positive_amount_keeps_its_mean():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=3000), (rng.random(3000) < 0.03) * rng.lognormal(5, 1, 3000)]
    fills = GaussianConditioner().fit(X).transform(X * [1, np.nan])[:, 1]
    assert fills.mean() == pytest.approx(X[:, 1].mean(), rel=0.2)


def test_flags_that_are_never_seen_together_are_no_block():
    X = 1.0 * (np.random.default_rng(0).random((400, 2)) < 0.5)
    X[:200, 0] = X[200:, 1] = np.nan
    assert_allclose(GaussianConditioner().fit(X).transform([[1, np.nan]]), [[1, 0.5]], atol=0.15)


def test_a_trend_goes_on_past_its_last_year():
    years = np.arange(1990, 2020.0).repeat(10)
    X = np.c_[years, 2 * (years - 1990) + np.random.default_rng(0).normal(size=300)]
    lower, upper = (
        GaussianConditioner().fit(X).conditional_interval([[2025, np.nan], [2050, np.nan]])
    )
    assert lower[0, 1] < 70 < upper[0, 1]
    assert upper[1, 1] == pytest.approx(120, rel=0.1)


def test_a_marker_does_not_spread_through_a_copy():
    celsius = np.random.default_rng(0).normal(15, 5, 500)
    model = GaussianConditioner().fit(np.c_[celsius, 1.8 * celsius + 32])
    assert_allclose(model.transform([[-9999, np.nan], [500, np.nan]])[:, 1], [59, 932], atol=1)


def test_rounded_shares_still_give_each_other_away():
    shares = np.random.default_rng(0).dirichlet(np.ones(8), 800).round(3)
    holed = shares.copy()
    holed[::4, 0] = np.nan
    assert_allclose(GaussianConditioner().fit_transform(holed), shares, atol=0.01)


def test_one_wrong_total_does_not_hide_the_relation_in_the_rest():
    parts = np.exp(factor_table(1000, 5, 2).clip(-2.5, 2.5))
    X = np.c_[parts.sum(axis=1), parts]
    X[-1, 0] *= 1.1
    holed = X.copy()
    holed[::4, 0] = np.nan
    assert rmse(GaussianConditioner().fit_transform(holed), X, holed) < 0.05 * X[:, 0].std()
