"""Latent correlations, minres and ordinal fits, against R, quadrature and simulated truths."""

import json
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm
from sklearn.model_selection import GridSearchCV

from skgauss import FactorAnalysisEM, MixtureReducer, latent_correlation
from skgauss._factors.latent import estimate_latent
from skgauss._factors.latent_covariance import latent_covariance
from skgauss._tables.reading import read_table
from skgauss._tables.schema import Schema

# From lavaan and psych, on bfi. Triangles and matrices are in R's order, column by column.
R = json.loads((Path(__file__).parent / "data" / "r_ordinal.json").read_text())
CUTS = {
    "binary": lambda j: [(j % 5 - 2) / 2],
    "skewed": lambda j: np.array([0.3, 0.8, 1.3, 1.8]) * (-1) ** (j // 3),
}


def items(kind, n_factors, n_rows=800, seed=0, loading=0.75):
    rng, size = np.random.default_rng(seed), 12
    common = rng.standard_normal((n_rows, n_factors))[:, np.arange(size) % n_factors]
    latent = loading * common + np.sqrt(1 - loading**2) * rng.standard_normal((n_rows, size))
    return np.column_stack([np.digitize(z, CUTS[kind](j)) for j, z in enumerate(latent.T)]) * 1.0


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def assert_same_loadings(ours, theirs):
    theirs = np.reshape(theirs, ours.shape, order="F")
    overlaps = np.linalg.pinv(theirs) @ ours
    assert_allclose(ours, theirs @ overlaps.round(), atol=3e-3)


def test_polychorics_match_lavaan_and_psych(bfi):
    correlation = latent_correlation(bfi.dropna(), True)
    assert_allclose(upper(correlation), R["lavCor"], atol=2e-5)
    assert_allclose(upper(correlation[:5, :5]), R["psych_polychoric"], atol=1e-3)


def test_holes_unequal_levels_and_continuous_columns_match_lavaan(bfi):
    X = bfi.iloc[:, :8].to_numpy(float, copy=True)
    X[:, :3] = np.clip(X[:, :3], [4, 4, 1], [5, 6, 2])
    correlation = latent_correlation(X, range(6))
    assert_allclose(upper(correlation), R["lavCor_mixed_with_holes"], atol=1e-3)
    assert_allclose(latent_correlation(da.from_array(X, (900, 8)), range(6)), correlation)
    assert_allclose(latent_correlation(bfi), bfi.corr(), atol=1e-12)


def test_an_empty_cell_is_treated_as_lavaan_does():
    found = latent_correlation([[0, 0], [1, 0], [1, 1]], True, [30, 20, 50])
    assert_allclose(upper(found), R["lavCor_empty_cell"], atol=1e-3)


@pytest.mark.parametrize("rho", [-0.999, -0.9, 0, 0.5, 0.96, 0.9999])
def test_exact_cell_probabilities_give_their_correlation(rho):
    first, second = [-9, -1, 0, 0.7, 9], [-9, -0.69, 0.02, 9]
    law, cells = multivariate_normal([0, 0], [[1, rho], [rho, 1]]), list(np.ndindex(4, 3))
    corners = np.array([[law.cdf([h, k]) for k in second] for h in first])
    counts = np.round(1e9 * np.diff(np.diff(corners, axis=0)).ravel().clip(0))
    assert latent_correlation(cells, True, counts)[0, 1] == pytest.approx(rho, abs=1e-5)


def test_counts_are_repeated_rows():
    X, counts = items("skewed", 2, 300), np.arange(300) % 3
    repeated = latent_correlation(X.repeat(counts, axis=0), range(9))
    assert_allclose(latent_correlation(X, range(9), counts), repeated, atol=1e-9)


def test_an_indefinite_matrix_is_repaired_and_the_fit_says_so():
    X = items("binary", 2, 40)
    with pytest.warns(UserWarning, match="repaired"):
        assert np.linalg.eigvalsh(latent_correlation(X, True))[0] > 0
    with pytest.warns(UserWarning, match="repaired"):
        FactorAnalysisEM(1, ordinal=True).fit(X)


def test_the_sampling_covariance_is_that_of_repeated_samples():
    rng, estimates, covariances = np.random.default_rng(0), [], []
    for _ in range(300):
        X = 0.8 * rng.standard_normal((500, 1)) + 0.6 * rng.standard_normal((500, 4))
        X[:, 0], X[:, 2] = X[:, 0] > 0.5, np.digitize(X[:, 2], [-1, 0, 0.4])
        X[rng.random(X.shape) < 0.2] = np.nan
        table = read_table(X, Schema.of_numbers(X), rng.random(500) + 0.1)
        latent = estimate_latent(table, np.array([0, 2]))
        estimates.append(upper(latent.pairwise))
        covariances.append(latent_covariance(table, latent))
    errors = np.sqrt(np.mean(covariances, axis=0).diagonal())
    assert_allclose(errors, np.std(estimates, axis=0), rtol=0.1)


def test_an_ordinal_fit_matches_lavaan(bfi):
    model = FactorAnalysisEM(5, ordinal=True, rotation="varimax").fit(bfi.dropna())
    assert model.method_ == "minres"
    assert_same_loadings(model.loadings_, R["efa_uls_varimax"])
    assert_allclose(np.ravel([*model.thresholds_.values()])[:25], R["psych_thresholds"], atol=1e-4)


def test_minres_and_map_match_psych(bfi):
    model = FactorAnalysisEM(5, method="minres")
    # psych leaves unrotated loadings on their principal axes, so ours are turned to theirs.
    for loadings in model.fit(bfi).loadings_, model.fit_covariance(bfi.corr(), 2800).loadings_:
        axes = np.linalg.svd(loadings)[2].T
        assert_same_loadings(loadings @ axes, R["fa_minres_with_holes"])
    assert [FactorAnalysisEM("map").fit(bfi.dropna()).n_components_] == R["vss_map"]


@pytest.mark.parametrize("rule", ["bic", "parallel", "map"])
@pytest.mark.parametrize("kind", CUTS)
@pytest.mark.parametrize("truth", [1, 3])
def test_every_rule_finds_the_number_of_factors(rule, kind, truth):
    assert FactorAnalysisEM(rule, ordinal=True).fit(items(kind, truth)).n_components_ == truth


def test_scores_and_likelihood_match_quadrature():
    X = items("skewed", 1)
    X[:, 11] += np.random.default_rng(1).standard_normal(len(X))
    X[::2, :6], X[0] = np.nan, np.nan
    model, grid = FactorAnalysisEM(1, ordinal=range(11)).fit(X), np.linspace(-7, 7, 701)
    rows, centres = X[:30], model.components_.T * grid + model.mean_[:, None]
    joint, spreads = np.tile(norm.pdf(grid) * 0.02, (30, 1)), np.sqrt(model.noise_variance_)
    for i, j in np.argwhere(~np.isnan(rows)):
        if j == 11:
            joint[i] *= norm.pdf(rows[i, j], centres[j], spreads[j])
        else:
            ends = np.r_[-np.inf, model.thresholds_[j], np.inf][int(rows[i, j]) :][:2, None]
            joint[i] *= np.diff(norm.cdf(ends, centres[j], spreads[j]), axis=0)[0]
    mass = joint.sum(axis=1)
    mean = joint @ grid / mass
    deviation = np.sqrt(joint @ grid**2 / mass - mean**2)
    assert_allclose(model.score_samples(rows), np.log(mass), atol=0.01)
    assert_allclose(model.transform(rows)[:, 0], mean, atol=0.01)
    assert_allclose(model.transform_std(rows)[:, 0], deviation, atol=0.01)


@pytest.mark.filterwarnings("ignore:The correlations")
def test_scores_settle_where_many_sharp_items_would_overshoot():
    rng = np.random.default_rng(0)
    X = 0.95 * rng.standard_normal((2000, 1)) + 0.31 * rng.standard_normal((2000, 80)) > 0
    model, grid = FactorAnalysisEM(1, ordinal=True).fit(X), np.linspace(-7, 7, 1401)
    cuts = np.array([*model.thresholds_.values()])
    leads = (model.loadings_ * grid - cuts) / np.sqrt(model.uniquenesses_)[:, None]
    rows = X[:50]
    logs = norm.logpdf(grid) + rows @ norm.logcdf(leads) + ~rows @ norm.logsf(leads)
    errors = np.abs(model.transform(rows)[:, 0] - softmax(logs, axis=1) @ grid)
    # Where all answers agree the posterior is skewed, and a Gaussian is a rougher stand-in.
    assert (errors < np.where(np.isin(rows.sum(axis=1), [0, 80]), 0.03, 0.02)).all()


@pytest.mark.filterwarnings("ignore:Heywood")
def test_a_grid_search_finds_the_number_of_factors():
    search = GridSearchCV(FactorAnalysisEM(ordinal=True), {"n_components": [1, 2, 3]}, cv=3)
    assert search.fit(items("binary", 2)).best_params_ == {"n_components": 2}


def test_ordered_dtypes_are_read_by_their_order():
    codes, words = items("skewed", 1).astype(int), ["never", "rarely", "some", "often", "always"]
    cells = {f"q{j}": np.array(words)[column] for j, column in enumerate(codes.T)}
    expected = FactorAnalysisEM(1, ordinal=True).fit_transform(codes)
    dtype = pd.CategoricalDtype(words, ordered=True)
    for X in pl.DataFrame(cells).cast(pl.Enum(words)), pd.DataFrame(cells).astype(dtype):
        model = pickle.loads(pickle.dumps(FactorAnalysisEM(1).fit(X)))
        assert list(model.thresholds_) == list(cells)
        assert_allclose(model.transform(X), expected)
    with pytest.raises(ValueError, match=r"'q0'.*none of its levels"):
        model.transform(X.assign(q0="sometimes"))


@pytest.mark.parametrize(
    "call", [FactorAnalysisEM(1).fit, MixtureReducer().fit, latent_correlation]
)
@pytest.mark.parametrize("town", [pd.Categorical([1, 2, 3] * 10), list("abc") * 10])
def test_unordered_categories_and_text_are_refused_by_name(call, town):
    with pytest.raises((ValueError, TypeError), match="town"):
        call(pd.DataFrame({"age": np.arange(30.0), "town": town}))


def test_a_continuous_column_is_not_taken_as_ordinal():
    with pytest.raises(ValueError, match="distinct values in columns 0, 1"):
        latent_correlation(np.random.default_rng(0).random((200, 2)), True)


@pytest.mark.parametrize("ordinal", [True, False])
def test_minres_tells_of_no_repair_where_it_leaves_pairs_out(ordinal):
    X = items("skewed", 1, 4000, loading=0.9)
    X[:2000, :3] = X[2000:, 3:6] = np.nan
    with pytest.warns(UserWarning, match="repaired|never observed") as told:
        latent_correlation(X, ordinal)
    assert len(told) == 2
    with pytest.warns(UserWarning, match="never observed") as told:
        FactorAnalysisEM(1, ordinal=ordinal, method="minres").fit(X)
    assert len(told) == 1


def test_a_skip_pattern_is_told_from_holes_at_random():
    X = pd.DataFrame(items("skewed", 1, 3000)).add_prefix("q")
    is_skipped = (X.q1 == 0).to_numpy()
    skipped = X.assign(q2=X.q2.mask(is_skipped))
    for model in FactorAnalysisEM(1, ordinal=True), FactorAnalysisEM(1, method="minres"):
        with pytest.warns(UserWarning, match="column 'q2' is missing depends on column 'q1'"):
            model.fit(skipped)
        model.fit(X.assign(q2=X.q2.mask(np.random.default_rng(0).permutation(is_skipped))))
    FactorAnalysisEM(1).fit(skipped)


def test_a_pair_never_seen_together_is_left_out_of_the_fit():
    X = items("skewed", 1, 4000)
    X[:2000, 0] = X[2000:, 1] = np.nan
    with pytest.warns(UserWarning, match="never observed together"):
        model = FactorAnalysisEM(1, ordinal=True).fit(X)
    # Descending cuts make every other three items reverse-keyed.
    loadings = model.loadings_[:, 0] * np.sign(model.loadings_[0, 0])
    assert_allclose(loadings, 0.75 * (-1) ** (np.arange(12) // 3), atol=0.05)


def test_a_constant_item_leaves_the_others_as_they_were():
    X = items("binary", 2)
    wider, model = np.insert(X, 3, 1, axis=1), FactorAnalysisEM(2, ordinal=True, scores="bartlett")
    assert_allclose(model.fit_transform(wider), model.fit_transform(X), atol=1e-6)


@pytest.mark.filterwarnings("ignore:X has gross outliers")
@pytest.mark.parametrize("code", [9, 99, -9])
def test_a_new_code_far_off_the_scale_is_scored_as_a_hole(code):
    rng = np.random.default_rng(0)
    X = 1.0 + np.digitize(rng.normal(size=(500, 1)) + rng.normal(size=(500, 5)), [-2, -1, 1, 2])
    model = FactorAnalysisEM(1, ordinal=True).fit(X)
    coded, holed, beside, top = model.transform([[x, 2, 3, 2, 1] for x in (code, np.nan, 6, 5)])
    assert_allclose(coded, holed)
    assert_allclose(beside, top)
