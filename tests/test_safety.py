"""Threads, failed fits, size limits and memory."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer

from .callbacks import AfterIteration
from .tables import ESTIMATORS, factor_table, hide, two_factors


@pytest.mark.parametrize("make", ESTIMATORS)
def test_methods_are_safe_across_threads(make):
    tables = [hide(two_factors(seed=seed), seed / 20) for seed in range(16)]
    model, twin = make(2).fit(tables[1]), make(2).fit(tables[1])
    with ThreadPoolExecutor(8) as threads:
        results = list(
            threads.map(lambda X: np.c_[model.transform(X), model.score_samples(X)], tables)
        )
    assert_array_equal(results, [np.c_[twin.transform(X), twin.score_samples(X)] for X in tables])


def interrupt(count):
    raise KeyboardInterrupt


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_failed_fit_leaves_the_estimator_as_it_was(make):
    X = hide(two_factors())
    fitted, fresh = make(2).fit(X), make(2)
    before = fitted.transform(X)
    for model in (fitted, fresh):
        with pytest.raises(ValueError, match="no observed cell"):
            model.fit(np.full((5, 7), np.nan))
        with pytest.raises(KeyboardInterrupt):
            model.set_callbacks(AfterIteration(interrupt)).fit(X[:, :5])
    assert_array_equal(fitted.transform(X), before)
    with pytest.raises(NotFittedError):
        fresh.transform(X)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A memory-mapped table of several chunks."""
    path = tmp_path_factory.mktemp("large") / "table.npy"
    np.save(path, hide(factor_table(100_000, 20, 3), 0.1))
    return np.load(path, mmap_mode="r")


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "make", [lambda: FactorAnalysisEM(3), GaussianConditioner, lambda: MixtureReducer(2)]
)
def test_threads_give_the_same_result_in_bounded_memory(make, large):
    serial = make()
    assert peak_bytes(lambda: serial.fit(large)) < 2 * large.nbytes
    with threadpool_limits(2):
        limits = threadpool_info()
        threaded = make().set_params(n_jobs=2).fit(large).transform(large)
        assert threadpool_info() == limits
    assert_allclose(threaded, serial.transform(large), atol=1e-9)


def test_a_memory_map_is_not_copied_whole(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.float32, (1_000_000, 20))
    X.reshape(100, -1, 20)[:] = hide(factor_table(10_000, 20, 3), 0.01)
    assert peak_bytes(lambda: GaussianConditioner(1).fit(X)) < X.nbytes


def run_python(script):
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


CAPPED = """
import resource
import numpy as np
from threadpoolctl import threadpool_limits
from skgauss import *

threadpool_limits(1)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, -1))
rng = np.random.default_rng(0)
many = Mixture(np.ones(100_000), rng.normal(size=100_000), np.ones(100_000))
wide = Gaussian.from_factors(np.zeros(100_000), rng.normal(size=(2, 100_000)), 1)
for refused in [
    lambda: many * many,
    lambda: similarity(many, many),
    lambda: reduce_mixture(many, 5, "runnalls"),
    lambda: wide.covariance,
    lambda: wide.precision,
    lambda: wide / wide,
    lambda: wide.sample(10**6),
    lambda: GaussianConditioner(1).fit(wide.sample(10)),
    lambda: MixtureReducer().fit(wide.sample(10)),
]:
    try:
        refused()
    except ValueError as error:
        print(error)

X = wide.marginal(range(20_000)).sample(50, 0)
X[rng.random(X.shape) < 0.1] = np.nan
factors = FactorAnalysisEM().fit(X)
assert factors.transform(X).shape == (50, 2) and np.isfinite(factors.score(X))
assert np.isfinite(GaussianConditioner().fit_transform(X)).all()
assert kl_divergence((wide * wide).condition({0: 1}), wide.condition({0: 1})) > 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux's address-space limit")
def test_under_a_memory_cap_the_huge_is_refused_and_the_wide_fits():
    messages = run_python(CAPPED)
    ways_out = ["reduce_mixture", "kl_divergence", "method='kl'", *["marginal"] * 3, "batches"]
    for message, way_out in zip(messages, [*ways_out, *["FactorAnalysisEM"] * 2], strict=True):
        assert message.startswith("Too large")
        assert way_out in message


def test_extras_are_not_imported_by_an_ordinary_fit():
    script = """
import sys, skgauss
skgauss.GaussianConditioner().fit_transform([[1, 2], [2, None], [3, 5]])
print([name for name in ("dask", "matplotlib", "polars") if name in sys.modules])
"""
    assert run_python(script) == ["[]"]
