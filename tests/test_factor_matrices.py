"""A covariance or correlation matrix in place of rows."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

from skgauss import FactorAnalysisEM

from .tables import two_factors

REMEDY = "mean= and std="
pytestmark = pytest.mark.filterwarnings("ignore:Heywood")


@pytest.fixture(scope="module")
def X(bfi):
    return bfi.dropna()


def test_means_and_deviations_give_the_fit_to_the_rows(X):
    expected = FactorAnalysisEM(5).fit(X)
    chi2 = expected.fit_statistics(X)["chi2"]
    # The reversed Series are matched by name.
    for matrix, std in [(X.corr(), X.std(ddof=0)[::-1]), (X.cov(ddof=0), None)]:
        model = FactorAnalysisEM(5).fit_covariance(matrix, len(X), mean=X.mean()[::-1], std=std)
        assert_allclose(model.transform(X), expected.transform(X), atol=1e-6)
        assert model.loglike_[-1] == pytest.approx(expected.loglike_[-1])
        for fitted in (model, expected):
            statistics = fitted.fit_statistics(covariance=matrix, n_samples=len(X))
            assert statistics["chi2"] == pytest.approx(chi2)


@pytest.mark.parametrize(
    "method", ["transform", "transform_std", "score", "score_samples", "bic", "fit_statistics"]
)
def test_raw_rows_are_refused_without_the_units(X, method):
    for matrix, rows in [(X.corr(), X), (X.cov(), X + 10)]:
        model = pickle.loads(pickle.dumps(FactorAnalysisEM(5).fit_covariance(matrix, len(X))))
        with pytest.raises(ValueError, match=REMEDY):
            getattr(model, method)(rows)


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
def test_standardised_rows_pass_however_skewed_and_raw_ones_do_not(name):
    X = getattr(datasets, f"load_{name}")().data
    matrix, standard = np.corrcoef(X.T), (X - X.mean(axis=0)) / X.std(axis=0)
    model = FactorAnalysisEM(3).fit_covariance(matrix, len(X))
    assert_allclose([model.transform([row])[0] for row in standard], model.transform(standard))
    with pytest.raises(ValueError, match=REMEDY):
        model.transform(X[:1])
    with pytest.raises(ValueError, match=REMEDY):
        model.transform(da.from_array(X, chunks=100)).compute()
    with pytest.raises(ValueError, match=REMEDY):
        model.fit_covariance(matrix, len(X), mean=X.mean(axis=0)).transform(X)


def test_known_units_lift_the_check():
    X, far = two_factors(), np.full((1, 6), 50.0)
    model = FactorAnalysisEM(2)
    assert model.fit_covariance(np.corrcoef(X.T), 300, mean=0, std=1).transform(far).any()
    assert model.fit_covariance(np.corrcoef(X.T), 300).fit(X).transform(far).any()


def test_a_model_stored_without_the_check_works_as_it_did():
    model = FactorAnalysisEM(2).fit_covariance(np.corrcoef(two_factors().T), 300)
    del model._n_unscaled_samples
    assert pickle.loads(pickle.dumps(model)).transform(np.full((1, 6), 50.0)).any()


def test_bad_units_are_refused(X):
    for matrix, units, message in [
        (X.corr(), {"mean": [1, 2]}, "25 of them"),
        (X.corr(), {"mean": np.nan}, "finite"),
        (X.corr(), {"std": 0}, "positive"),
        (X.corr(), {"mean": X.mean().rename({"A1": "other"})}, "no entry for column 'A1'"),
        (X.cov(), {"std": 2 * X.std()}, "differs"),
    ]:
        with pytest.raises(ValueError, match=message):
            FactorAnalysisEM(5).fit_covariance(matrix, len(X), **units)


def test_a_matrix_given_as_rows_warns(X):
    for matrix in (X.corr(), X.cov(), X.corr().round(2).to_numpy(np.float32)):
        with pytest.warns(UserWarning, match="fit_covariance") as caught:
            FactorAnalysisEM(1).fit(matrix)
        assert caught[0].filename == __file__
    FactorAnalysisEM(1).fit(X[:25])


@pytest.mark.parametrize("rows", [[[1, -1], [2, np.nan]], np.ones((3, 3)), np.zeros((3, 3))])
def test_square_rows_with_no_correlations_to_compare_do_not_warn(rows):
    FactorAnalysisEM().fit(rows)


def test_a_row_count_beside_the_rows_is_refused(X):
    with pytest.raises(ValueError, match="either X, or covariance and n_samples"):
        FactorAnalysisEM(5).fit(X).fit_statistics(X, n_samples=100)
