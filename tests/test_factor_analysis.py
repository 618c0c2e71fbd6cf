"""`FactorAnalysisEM`, against R's figures, a general optimiser and the textbook."""

import threading

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import datasets
from sklearn.decomposition import FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

from skgauss import FactorAnalysisEM, GaussianConditioner
from skgauss._factors import fit

from .tables import condition_row, curved, factor_table, hide, two_factors

ROTATIONS = ["varimax", "quartimax", "promax", "oblimin"]
allow_heywood = pytest.mark.filterwarnings("ignore:Heywood")


def test_bfi_with_its_holes_matches_lavaan(bfi, r_figures):
    lavaan = r_figures["bfi"]["all_rows"]
    model = FactorAnalysisEM(5).fit(bfi)
    assert model.loglike_[-1] == pytest.approx(lavaan["logl"], abs=0.01)
    assert model.score_samples(bfi).sum() == pytest.approx(model.loglike_[-1], abs=1e-6)
    assert_allclose(model.noise_variance_, lavaan["noise_variance"], atol=1e-3)
    statistics = model.fit_statistics(bfi)
    for ours, theirs in [
        ("log_likelihood", "logl"),
        ("chi2", "chisq"),
        ("aic", "aic"),
        ("bic", "bic"),
    ]:
        assert statistics[ours] == pytest.approx(lavaan[theirs], abs=0.01)
    for key in ("df", "cfi", "tli", "rmsea"):
        assert statistics[key] == pytest.approx(lavaan[key], abs=1e-5)
    assert statistics["p_value"] == pytest.approx(
        stats.chi2.sf(lavaan["chisq"], 185), rel=0.01, abs=0
    )
    assert_allclose([model.aic(bfi), model.bic(bfi)], [lavaan["aic"], lavaan["bic"]])


def test_complete_bfi_matches_factanal_and_psych(bfi, r_figures):
    r, X = r_figures["bfi"]["complete_rows"], bfi.dropna()
    from_rows, from_matrix = (
        FactorAnalysisEM(5).fit(X),
        FactorAnalysisEM(5).fit_covariance(X.corr(), len(X)),
    )
    assert list(from_matrix.feature_names_in_) == list(X)
    for model, statistics in [
        (from_rows, from_rows.fit_statistics(X)),
        (from_matrix, from_matrix.fit_statistics(covariance=X.corr(), n_samples=len(X))),
    ]:
        assert_allclose(model.uniquenesses_, r["uniquenesses"], atol=1e-4)
        for key in ("bartlett_chi2", "df", "kmo", "sphericity_chi2"):
            assert statistics[key] == pytest.approx(r[key], rel=1e-6)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotations_match_r(bfi, r_figures, rotation):
    r = r_figures["bfi"]["complete_rows"][rotation]
    model = FactorAnalysisEM(5, rotation=rotation).fit(bfi.dropna())
    assert_allclose(model.loadings_, r["loadings"], atol=2e-3)
    assert_allclose(model.factor_correlation_, r["factor_correlation"], atol=2e-3)


@pytest.mark.parametrize("scores", ["regression", "bartlett"])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotation_changes_only_the_axes(rotation, scores):
    X = hide(two_factors(), 0.05)
    plain = FactorAnalysisEM(2, scores=scores).fit(X)
    turned = FactorAnalysisEM(2, rotation=rotation, scores=scores).fit(X)
    implied = turned.components_.T @ turned.factor_correlation_ @ turned.components_
    assert_allclose(implied + np.diag(turned.noise_variance_), plain.get_covariance())
    assert_allclose(turned.get_precision(), np.linalg.inv(plain.get_covariance()))
    assert_allclose(turned.communalities_, plain.communalities_)
    assert_allclose(turned.explained_variance_ratio_.sum(), plain.communalities_.mean())
    assert_allclose(
        *(model.inverse_transform(model.transform(X)) for model in (turned, plain)), atol=1e-6
    )


def test_scores_of_incomplete_rows_match_the_textbook():
    X = hide(two_factors(), 0.3)
    X[0] = np.nan
    model = FactorAnalysisEM(2, rotation="oblimin").fit(X)
    W, phi = model.components_.T, model.factor_correlation_
    joint = np.block([[phi, phi @ W.T], [W @ phi, model.get_covariance()]])
    scores, deviations = model.transform(X), model.transform_std(X)
    bartlett = model.set_params(scores="bartlett").transform(X)
    assert np.isfinite(bartlett).all()
    for i, row in enumerate(X[:40]):
        _, mean, covariance = condition_row(
            np.r_[0, 0, model.mean_], joint, np.r_[np.nan, np.nan, row]
        )
        assert_allclose(scores[i], mean[:2], atol=1e-10)
        assert_allclose(deviations[i] ** 2, covariance.diagonal()[:2])
        seen = ~np.isnan(row)
        if seen.sum() > 3:
            roots = np.sqrt(model.noise_variance_[seen])
            fitted = np.linalg.lstsq(W[seen] / roots[:, None], (row - model.mean_)[seen] / roots)[0]
            assert_allclose(bartlett[i], fitted, atol=1e-5)


@allow_heywood
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("name", "count"), [("wine", 3), ("breast_cancer", 5), ("diabetes", 4)])
def test_never_below_scikit_learn(name, count):
    X = getattr(datasets, f"load_{name}")().data
    model = FactorAnalysisEM(count).fit(X)
    assert model.converged_
    assert (np.diff(model.loglike_) >= 0).all()
    for table in (X, X / X.std(axis=0)):
        shift = np.log(table.std(axis=0) / X.std(axis=0)).sum()
        assert model.score(X) > FactorAnalysis(count).fit(table).score(table) + shift


@allow_heywood
@pytest.mark.parametrize("rate", [0, 0.2])
def test_a_general_optimiser_finds_nothing_more_in_a_heywood_case(rate):
    correlation = [[1, 0.8, 0.7, 0.5], [0.8, 1, 0.4, 0.3], [0.7, 0.4, 1, 0.3], [0.5, 0.3, 0.3, 1]]
    X = hide(np.random.default_rng(0).multivariate_normal(np.zeros(4), correlation, 300), rate)
    model = FactorAnalysisEM(1).fit(X)
    masks = np.unique(~np.isnan(X), axis=0)

    def loss(theta):
        mean, loadings, noise = theta.reshape(3, 4)
        covariance = np.outer(loadings, loadings) + np.diag(noise)
        return -sum(
            stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
            .logpdf(X[(np.isnan(X) != seen).all(axis=1)][:, seen])
            .sum()
            for seen in masks[masks.any(axis=1)]
        )

    start = np.r_[model.mean_, model.components_[0], model.noise_variance_]
    polished = optimize.minimize(loss, start, bounds=[(None, None)] * 8 + [(1e-6, None)] * 4)
    assert model.uniquenesses_[0] < 1e-5
    assert model.loglike_[-1] == pytest.approx(-polished.fun, abs=1e-3)


def test_a_heywood_case_names_its_column():
    matrix = pd.DataFrame([[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]], columns=["a", "b", "c"])
    with pytest.warns(UserWarning, match="Heywood.*column 'a'"):
        model = FactorAnalysisEM(1).fit_covariance(matrix, 200)
    assert model.converged_
    assert_allclose(model.uniquenesses_, [0, 0.36, 0.51], atol=1e-5)


@allow_heywood
def test_restarts_find_a_better_optimum_whatever_n_jobs_is():
    X = datasets.load_breast_cancer().data
    one, serial, parallel = (
        FactorAnalysisEM(5, n_init=n_init, n_jobs=n_jobs).fit(X)
        for n_init, n_jobs in [(1, 1), (40, 1), (40, 2)]
    )
    assert serial.loglike_[-1] > one.loglike_[-1] + 1
    assert_allclose(serial.components_, parallel.components_)


def test_restarts_follow_parallel_config(monkeypatch):
    # Neither of the two random starts gets past this unless they run at once.
    both, random_start = threading.Barrier(2, timeout=30), fit._random_start

    def meet(*arguments):
        both.wait()
        return random_start(*arguments)

    monkeypatch.setattr(fit, "_random_start", meet)
    with parallel_config(n_jobs=2):
        assert FactorAnalysisEM(2, n_init=3).fit(two_factors()).converged_


@pytest.mark.parametrize("rate", [0, 0.2])
@pytest.mark.parametrize("shape", [(500, 20, 3), (400, 60, 8), (80, 600, 4), (600, 200, 30)])
@pytest.mark.parametrize("rule", ["bic", "parallel"])
def test_rules_recover_the_number_of_factors(rule, shape, rate):
    X = hide(factor_table(*shape), rate)
    weights = np.random.default_rng(0).integers(1, 3, len(X))
    assert FactorAnalysisEM(rule).fit(X, sample_weight=weights).n_components_ == shape[2]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_least_bic_among_fading_factors(seed):
    rng = np.random.default_rng(seed)
    loadings = rng.standard_normal((8, 150)) * np.geomspace(1, 0.08, 8)[:, None]
    X = hide(rng.standard_normal((300, 8)) @ loadings + rng.standard_normal((300, 150)), 0.3)
    criteria = [FactorAnalysisEM(count).fit(X).bic(X) for count in range(1, 9)]
    assert FactorAnalysisEM().fit(X).n_components_ == 1 + np.argmin(criteria)


@allow_heywood
@pytest.mark.parametrize("rate", [0, 0.2])
def test_the_order_of_the_rows_does_not_move_a_heywood_fit(rate):
    X = hide(np.c_[curved(900), two_factors(900)], rate)
    first, *others = (FactorAnalysisEM(2).fit(np.roll(X, 100 * turn, axis=0)) for turn in range(5))
    for model in others:
        assert_allclose(model.loadings_, first.loadings_, atol=1e-7)


def test_parallel_analysis_agrees_with_psych(bfi):
    assert FactorAnalysisEM("parallel").fit(bfi.dropna()).n_components_ == 5
    assert FactorAnalysisEM("parallel").fit(bfi).n_components_ in (5, 6)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_wide_fits_reach_the_optimum(rate):
    X = hide(factor_table(60, 400, 3), rate)
    model, longer = FactorAnalysisEM(3).fit(X), FactorAnalysisEM(3, tol=1e-13, n_init=3).fit(X)
    assert model.score(X) == pytest.approx(longer.score(X), abs=1e-4)
    assert rate or model.score(X) >= FactorAnalysis(3).fit(X).score(X)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_constant_column_leaves_a_wide_factor_model_unchanged(rate):
    X = hide(np.insert(factor_table(60, 200, 3), 50, 7.5, axis=1), rate)
    others = np.delete(X, 50, axis=1)
    model, without = FactorAnalysisEM().fit(X), FactorAnalysisEM().fit(others)
    assert model.converged_
    assert model.n_components_ == 3
    assert model.mean_[50] == pytest.approx(7.5)
    assert not model.loadings_[50].any()
    assert_allclose(np.delete(model.loadings_, 50, axis=0), without.loadings_, atol=1e-8)
    assert_allclose(model.transform(X), without.transform(others), atol=1e-8)
    assert model.score_samples(X).sum() == pytest.approx(model.loglike_[-1])


@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_constant_column_leaves_a_wide_tables_fills_unchanged(rate):
    table = np.insert(factor_table(80, 200, 3), 50, 7.5, axis=1)
    X, new = hide(table[:60], rate), hide(table[60:], 0.3)
    assert np.isnan(new[:, 50]).any()
    model = GaussianConditioner().fit(X)
    without = GaussianConditioner().fit(np.delete(X, 50, axis=1))
    filled = model.transform(new)
    assert_allclose(filled[:, 50], 7.5)
    expected = without.transform(np.delete(new, 50, axis=1))
    assert_allclose(np.delete(filled, 50, axis=1), expected, atol=1e-8)
    assert np.isfinite(model.score_samples(new)).all()


@allow_heywood
def test_too_many_factors():
    with pytest.warns(UserWarning, match="at most 3 factors"):
        assert FactorAnalysisEM(6, rotation="promax").fit_transform(two_factors()).shape == (300, 6)
    with pytest.raises(ValueError, match="more than the number of columns"):
        FactorAnalysisEM(7).fit(two_factors())


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = FactorAnalysisEM(2, max_iter=2).fit(hide(two_factors()))
    assert (model.n_iter_, model.converged_) == (2, False)


def test_fit_covariance_refuses_an_impossible_matrix():
    with pytest.raises(ValueError, match="not positive semi-definite"):
        FactorAnalysisEM(1).fit_covariance([[1, 2, 0], [2, 1, 0], [0, 0, 1]], 50)


def test_summary_is_labelled_and_keeps_names_as_text():
    X = pd.DataFrame(two_factors(), columns=["<script>", *"bcdef"])
    model = FactorAnalysisEM(2, rotation="promax").fit(X)
    summary = model.summary()
    line = next(line for line in str(summary).splitlines() if line.startswith("<script>"))
    expected = [*model.loadings_[0], model.communalities_[0], model.uniquenesses_[0]]
    assert_allclose(np.array(line.split()[1:], dtype=float), expected, atol=0.005)
    assert "correlation with factor1" in str(summary)
    assert "&lt;script&gt;" in summary._repr_html_()
    assert "<script>" not in summary._repr_html_()
    assert pd.DataFrame(summary.to_dict()).shape == (6, 5)
