"""Fits on two worker processes, on loopback."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer

from .callbacks import AfterIteration
from .tables import curved, hide, two_factors

X = hide(np.c_[curved(900), two_factors(900)])
UNEVEN = ((0, 500, 1, 0, 299, 100), (4, 6))
MODELS = [
    lambda: FactorAnalysisEM(2, rotation="varimax"),
    lambda: GaussianConditioner(add_indicator=True),
    lambda: MixtureReducer(2),
]
pytestmark = pytest.mark.filterwarnings("ignore:Heywood")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("make", MODELS)
def test_dask_matches_memory_and_stays_lazy(client, make):
    lazy, weights = da.from_array(X, chunks=UNEVEN), np.arange(900) % 3
    ours = make().fit(lazy, sample_weight=da.from_array(weights, chunks=250))
    reference = make().fit(X, sample_weight=weights)
    for method in ("transform", "score_samples"):
        result, expected = getattr(ours, method)(lazy), getattr(reference, method)(X)
        assert isinstance(result, da.Array)
        assert result.shape == expected.shape
        assert_allclose(result.compute(), expected, atol=1e-5)
    assert ours.score(lazy) == pytest.approx(reference.score(X))


def test_intervals_draws_and_unknown_chunk_sizes(client):
    model = GaussianConditioner(1, sample_posterior=True, random_state=0).fit(X)
    lazy = da.from_array(X, chunks=UNEVEN)
    upper = model.conditional_interval(lazy[lazy[:, 0] > 0])[1].compute()
    assert_allclose(upper, model.conditional_interval(X[X[:, 0] > 0])[1])
    draws = model.transform(da.full((20, 10), np.nan, chunks=5))
    assert len(np.unique(draws.compute()[:, 0])) == 20
    assert_allclose(draws.compute(), draws.compute())


def test_a_source_that_would_gather_the_table_is_refused(client):
    with pytest.raises(TypeError, match="FrozenEstimator"):
        GaussianConditioner(estimator=GaussianMixture()).fit(da.from_array(X))


def test_a_fit_survives_the_loss_of_a_worker(client):
    lazy, lost = da.from_array(X, chunks=100).map_blocks(np.copy).persist(), []

    def kill_a_worker(count):
        if count == 2:
            nanny = next(iter(client.cluster.workers.values()))
            lost.append(nanny.worker_address)
            os.kill(nanny.pid, signal.SIGKILL)

    model = GaussianConditioner(1).set_callbacks(AfterIteration(kill_a_worker)).fit(lazy)
    assert lost[0] not in client.nthreads()
    assert_allclose(model.transform(X), GaussianConditioner(1).fit_transform(X), atol=1e-8)
