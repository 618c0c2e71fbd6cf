"""Growth with rows, working memory, threads, and a Dask table larger than its workers' memory."""

import time

import numpy as np
from timing import duration, peak_bytes, python_peer, race
from workloads import factor_table, hide

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer


def clustered(n_rows):
    X = factor_table(1_000_000, 20, 4)[:n_rows]
    X += 3 * np.random.default_rng(1).normal(size=(4, 20))[np.arange(n_rows) % 4]
    return hide(X, 0.1)


def rows_and_threads(model, small, large):
    (first,), _ = race(lambda: model.fit(small), seconds=2)
    memory = [peak_bytes(lambda X=X: model.fit(X)) / X.nbytes for X in (small, large)]
    times = {}
    for method in ("fit", "transform"):
        calls = (
            lambda n=n, f=method: getattr(model.set_params(n_jobs=n), f)(large) for n in (1, 2)
        )
        times[method], _ = race(*calls, seconds=6)
    (fit, fit_on_two), (transform, transform_on_two) = times.values()
    print(
        f"  {model.set_params(n_jobs=None)!r:<38}"
        f"fit {duration(first)} -> {duration(fit)} ({fit / first:.1f}x); "
        f"memory {memory[0]:.2f} and {memory[1]:.2f} of the input; "
        f"n_jobs=2: fit {fit / fit_on_two:.2f}x, transform {transform / transform_on_two:.2f}x",
        flush=True,
    )


def beyond_memory(distributed, n_blocks=80, block_rows=125_000):
    import dask.array as da

    loadings = np.random.default_rng(0).normal(size=(4, 20))

    def block(block_id=(0,)):
        rng = np.random.default_rng(block_id[0])
        X = rng.normal(size=(block_rows, 4)) @ loadings + rng.normal(size=(block_rows, 20))
        X[rng.random(X.shape) < 0.1] = np.nan
        return X

    X = da.map_blocks(block, chunks=((block_rows,) * n_blocks, 20), meta=np.empty((0, 0)))
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "600MB"}
    with distributed.Client(host="127.0.0.1", dashboard_address=None, **options):
        start = time.perf_counter()
        model = FactorAnalysisEM(4).fit(X)
        seconds = time.perf_counter() - start
    error = np.abs(model.get_covariance() - loadings.T @ loadings - np.eye(20)).max()
    print(
        f"  FactorAnalysisEM(4), {X.nbytes / 1e9:.1f} GB on two Dask workers of 0.6 GB: "
        f"{duration(seconds)}, largest error in the covariance {error:.3f}"
    )


def main():
    print("\nFrom 100,000 to 1,000,000 rows of 20 columns, 10% missing")
    small, large = clustered(100_000), clustered(1_000_000)
    for model in (
        FactorAnalysisEM(7),
        FactorAnalysisEM(),
        GaussianConditioner(1),
        GaussianConditioner(),
        MixtureReducer(),
    ):
        rows_and_threads(model, small, large)
    if distributed := python_peer("distributed"):
        beyond_memory(distributed)
