"""Polychoric correlations and ordinal factor analysis, against lavaan and at scale."""

import time

import numpy as np
from timing import duration, has_r, heading, peak_bytes, python_peer, race, report, time_in_r
from workloads import r_table

from skgauss import FactorAnalysisEM, latent_correlation


def ratings(n_rows, n_columns=100):
    rng, X = np.random.default_rng(0), np.empty((n_rows, n_columns), np.float32)
    for block in np.array_split(X, 100):
        latent = rng.standard_normal((len(block), 1)) + rng.standard_normal(block.shape)
        block[:] = np.clip(latent.round(), -2, 2)
    return X


def against_lavaan():
    heading("Ordinal columns, on bfi's complete rows")
    X = r_table("psych/bfi").dropna().to_numpy(float)
    seconds, peer = time_in_r("lavaan", X, "lavCor(x, ordered=names(x))", "fit")
    (ours,), (found,) = race(lambda: latent_correlation(X, True))
    report("polychorics: lavCor", ours, seconds, f"within {np.abs(found.ravel() - peer).max():.0e}")
    call = 'efa(x, nfactors=5, ordered=names(x), se="none")'
    seconds, (peer,) = time_in_r("lavaan", X, call, 'fitMeasures(fit[[1]], "srmr")', repeats=1)
    (ours,), (model,) = race(lambda: FactorAnalysisEM(5, ordinal=True, rotation="geomin").fit(X))
    srmr = np.sqrt(np.mean((found - model.get_covariance())[np.tril_indices(len(found))] ** 2))
    report("five factors, geomin: efa", ours, seconds, f"SRMR {srmr:.4f} | {peer:.4f}")


def at_scale():
    print("\nPolychorics of 100 columns of five levels")
    X, dask = ratings(1_000_000), python_peer("dask.array")
    tables = {"100,000 rows": X[:100_000], "1,000,000 rows": X}
    if dask:
        tables["1,000,000 rows on Dask"] = dask.from_array(X, (100_000, -1), name=False)
    for label, table in tables.items():
        start = time.process_time()
        peak = peak_bytes(lambda table=table: latent_correlation(table, True))
        seconds, share = time.process_time() - start, peak / table.nbytes
        print(f"  {label:<56}{duration(seconds):>10}  of CPU; {share:.2f} of the table's memory")


def main():
    if has_r("lavaan"):
        against_lavaan()
    at_scale()
