"""Whole numbers are counts; any others are sampling weights. Both follow the routing rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.covariance import EmpiricalCovariance
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer, multiple_impute

from .tables import ESTIMATORS, factor_table, hide, two_factors

X = hide(two_factors())
COUNTS = np.arange(300) % 4
SAMPLING = np.random.default_rng(0).uniform(0.2, 3, 300)
pytestmark = pytest.mark.filterwarnings("ignore:Heywood")


@pytest.mark.parametrize("n_factors", [3, 5])
def test_bic_is_not_misled_by_weights_that_sum_to_a_population(n_factors):
    weights = np.random.default_rng(0).lognormal(0, 0.3, 500)
    weights *= 5e7 / weights.sum()
    model = FactorAnalysisEM().fit(factor_table(500, 25, n_factors), sample_weight=weights)
    assert model.n_components_ == n_factors


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("scale", [1e-9, 1e4, 1e200])
def test_the_scale_of_sampling_weights_changes_nothing(make, scale):
    ours, theirs = (make().fit(X, sample_weight=SAMPLING * s) for s in (scale, 1))
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-5)


@pytest.mark.parametrize("make", [FactorAnalysisEM, MixtureReducer])
def test_criteria_use_the_effective_sample_size(make):
    model, weights = make(2).fit(X), 1000 * SAMPLING
    size = weights.sum() ** 2 / (weights @ weights)
    penalty = model.aic(X) + 2 * 300 * model.score(X)
    fit = -2 * size * model.score(X, sample_weight=weights)
    assert model.aic(X, weights) == pytest.approx(fit + penalty)
    assert model.bic(X, weights) == pytest.approx(fit + np.log(size) * penalty / 2)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("weights", [COUNTS, SAMPLING / 300], ids=["counts", "sampling"])
def test_ignored_rows_have_no_say(make, weights):
    padded = np.r_[X, np.full((1, 6), np.nan), np.full((1, 6), 50)]
    model = make().fit(padded, sample_weight=np.r_[weights, 1000.5, 0])
    expected = make().fit(X, sample_weight=weights)
    assert_allclose(model.score_samples(X), expected.score_samples(X), atol=1e-5)


@pytest.mark.parametrize("weights", [COUNTS, SAMPLING], ids=["counts", "sampling"])
def test_a_scikit_learn_source_gets_the_weights(weights):
    rows = two_factors()
    model = GaussianConditioner(estimator=KernelDensity()).fit(rows, sample_weight=weights)
    assert_allclose(model.distribution_.mean, np.average(rows, axis=0, weights=weights))


def test_a_source_without_weights_gets_repeated_rows():
    rows = two_factors()
    model = GaussianConditioner(estimator=EmpiricalCovariance()).fit(rows, sample_weight=COUNTS)
    assert_allclose(model.distribution_.covariance, np.cov(rows.T, fweights=COUNTS, ddof=0))


def nested(request):
    inner = FactorAnalysisEM(2).set_fit_request(sample_weight=request)
    return MixtureReducer(1, estimator=inner).set_fit_request(sample_weight=True)


@pytest.mark.parametrize("outer", [GaussianConditioner, MixtureReducer])
@pytest.mark.parametrize(
    "source",
    [
        lambda request: FactorAnalysisEM(2).set_fit_request(sample_weight=request),
        lambda request: KernelDensity().set_fit_request(sample_weight=request),
        nested,
    ],
)
def test_an_inner_estimator_gets_the_weights_that_it_requests(outer, source):
    rows = two_factors()

    def mean(request, **params):
        model = outer(2, estimator=source(request)).set_fit_request(sample_weight=True)
        direct = model.fit(rows, **params).distribution_.mean
        make_pipeline(model, "passthrough").fit(rows, **params)
        assert_allclose(model.distribution_.mean, direct)
        return direct

    weighted = pytest.approx(np.average(rows, axis=0, weights=COUNTS), abs=1e-6)
    with config_context(enable_metadata_routing=True):
        assert mean(False, sample_weight=COUNTS) == pytest.approx(rows.mean(axis=0), abs=1e-6)
        assert mean(None) == pytest.approx(rows.mean(axis=0), abs=1e-6)
        assert mean(True, sample_weight=COUNTS) == weighted
        assert mean("survey", survey=COUNTS) == weighted
        with pytest.raises(UnsetMetadataPassedError):
            mean(None, sample_weight=COUNTS)


def test_the_bootstrap_is_no_metadata_to_be_declined():
    with config_context(enable_metadata_routing=True):
        inner = FactorAnalysisEM(2).set_fit_request(sample_weight=False)
        model = GaussianConditioner(estimator=inner)
        declined = multiple_impute(model, X, 2, random_state=0, sample_weight=COUNTS)
    assert_allclose(declined, multiple_impute(model, X, 2, random_state=0))


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_misspelt_argument_is_refused(make):
    with pytest.raises(TypeError, match="sample_weights"):
        make().fit(X, sample_weights=COUNTS)
