"""Degrees of freedom, information criteria and the errors of scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skgauss import FactorAnalysisEM
from skgauss._factors.statistics import Misfit, indices

from .tables import hide, two_factors


def test_pairs_never_seen_together_are_not_degrees_of_freedom():
    rng = np.random.default_rng(0)
    X = 0.7 * rng.normal(size=(600, 1)) + 0.7 * rng.normal(size=(600, 9))
    X[:300, :3] = X[300:, 6:] = np.nan
    model = FactorAnalysisEM(1).fit(X)
    with pytest.warns(UserWarning, match=r"never observed together \(9 in all.*columns 0, 6"):
        statistics = model.fit_statistics(X)
    assert (statistics["df"], statistics["sphericity_df"]) == (18, 27)
    chi2 = statistics["chi2"]
    assert statistics["p_value"] == pytest.approx(stats.chi2.sf(chi2, 18))
    independent = np.nansum(stats.norm(np.nanmean(X, 0), np.nanstd(X, 0)).logpdf(X))
    baseline = (chi2 + 2 * (statistics["log_likelihood"] - independent)) / 27
    assert statistics["tli"] == pytest.approx((baseline - chi2 / 18) / (baseline - 1))
    assert np.isnan([statistics["kmo"], statistics["sphericity_p_value"]]).all()


@pytest.mark.filterwarnings("ignore:.*never observed together", "ignore:.*were repaired")
@pytest.mark.parametrize("ordinal", [True, False])
def test_pairs_never_seen_together_leave_the_other_residuals_alone(ordinal):
    rng = np.random.default_rng(0)
    X = 0.85 * rng.normal(size=(6000, 1)) + 0.53 * rng.normal(size=(6000, 9))
    X = np.digitize(X, [-1, 0, 1]).astype(float)
    X[:3000, :3] = X[3000:, 6:] = np.nan
    model = FactorAnalysisEM(1, ordinal=ordinal, method="minres").fit(X)
    assert np.nanmax(np.abs(model.residuals(X))) < 0.03
    assert model.fit_statistics(X)["srmr"] < 0.01
    found = model.reliability(X)
    assert found["omega_hierarchical"] == pytest.approx(found["omega_total"], abs=0.005)


@pytest.mark.filterwarnings("ignore:Heywood")
def test_holes_do_not_make_independent_columns_fail_sphericity():
    tables = np.random.default_rng(0).normal(size=(20, 300, 6))
    tables[np.random.default_rng(1).random(tables.shape) < 0.3] = np.nan
    model = FactorAnalysisEM(1).fit(two_factors())
    found = [model.fit_statistics(X)["sphericity_chi2"] for X in tables]
    # A χ² on 15 degrees of freedom: the mean of 20 has a deviation of 1.2.
    assert np.mean(found) == pytest.approx(15, abs=3)


def test_an_unknown_baseline_gives_no_comparative_indices():
    found = indices(Misfit(30, 9), Misfit(500, 15, np.nan), 200)
    assert np.isnan([found["cfi"], found["tli"]]).all()


@pytest.mark.filterwarnings("ignore:Heywood", "ignore:.*can identify at most")
def test_negative_degrees_of_freedom_give_no_indices():
    X = two_factors()
    exact, excess = (FactorAnalysisEM(count).fit(X).fit_statistics(X) for count in (3, 4))
    assert (exact["df"], exact["rmsea"], exact["cfi"], exact["tli"]) == (0, 0, 1, 1)
    assert excess["df"] == -3
    assert np.isnan([excess[key] for key in ("rmsea", "cfi", "tli", "p_value")]).all()


def test_criteria_of_a_matrix_count_no_means(bfi):
    X = bfi.dropna()
    model = FactorAnalysisEM(5).fit_covariance(X.cov(), len(X))
    statistics = model.fit_statistics(covariance=X.cov(), n_samples=len(X))
    # lavaan::efa(sample.cov = cov(x), sample.nobs = nrow(x), 5, sample.cov.rescale = FALSE)
    assert_allclose([statistics["aic"], statistics["bic"]], [197318.907, 198130.643], 0, 0.01)


@pytest.mark.parametrize("rate", [0, 0.3])
@pytest.mark.parametrize("rotation", [None, "oblimin"])
def test_bartlett_deviations_are_those_of_least_squares(rotation, rate):
    X = hide(two_factors(), rate)
    X = X[(~np.isnan(X)).sum(axis=1) > 3]
    model = FactorAnalysisEM(2, rotation=rotation, scores="bartlett").fit(X)
    whitened = model.components_ / np.sqrt(model.noise_variance_)
    expected = [np.linalg.inv(whitened * seen @ whitened.T).diagonal() for seen in ~np.isnan(X)]
    assert_allclose(model.transform_std(X) ** 2, expected, rtol=1e-5)


def test_bartlett_deviations_are_infinite_where_the_cells_are_too_few():
    model = FactorAnalysisEM(2, scores="bartlett").fit(two_factors())
    rows = np.full((2, 6), np.nan)
    rows[1, 0] = 1
    assert np.isposinf(model.transform_std(rows)).all()


@pytest.mark.parametrize("n_rows", [150, 300])
def test_too_few_rows_for_the_holes_never_pass_for_a_perfect_fit(bfi, n_rows):
    X = bfi[:n_rows].mask(np.random.default_rng(0).random((n_rows, 25)) < 0.5)
    with pytest.warns(UserWarning, match="unrestricted fit is singular"):
        statistics = FactorAnalysisEM(1).fit(X).fit_statistics(X)
    assert np.isnan([statistics["rmsea_robust"], statistics["cfi_robust"]]).all()
