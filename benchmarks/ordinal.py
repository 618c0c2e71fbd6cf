"""Polychoric correlations and ordinal factor analysis, against lavaan and at scale."""

import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from frames import row
from sklearn.pipeline import make_pipeline
from timing import duration, has_r, heading, peak_bytes, python_peer, race, report, time_in_r
from workloads import hide, r_table

from skgauss import FactorAnalysisEM, compare_factors, latent_correlation

SIZES = 2_000, 20_000, 1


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


def as_pandas(X):
    return pd.DataFrame(X).add_prefix("q").astype(pd.CategoricalDtype(range(1, 7), ordered=True))


def as_polars(X):
    numbers = pl.DataFrame(X, nan_to_null=True).cast(pl.Int8)
    return numbers.cast(pl.String).cast(pl.Enum(list("123456")))


def each_size(label, call, tables):
    row(label, [partial(call, X) for X in tables])


def each_interface(answers):
    for kind, convert, ordinal in [
        ("array", np.asarray, True),
        ("pandas", as_pandas, "from_dtype"),
        ("polars", as_polars, "from_dtype"),
    ]:
        tables = [convert(answers[:size]) for size in SIZES]
        each_size(
            f"latent_correlation, {kind}", partial(latent_correlation, ordinal=ordinal), tables[:2]
        )
        model = FactorAnalysisEM(5, ordinal=ordinal)
        each_size(f"ordinal fit, {kind}", model.fit, tables[:2])
        for label, method in [
            ("transform", model.transform),
            ("transform in a pipeline", make_pipeline(model).transform),
            ("transform_std", model.transform_std),
            ("score_samples", model.score_samples),
        ]:
            each_size(f"{label}, {kind}", method, tables)


def each_report(answers):
    tables = [answers[:size] for size in SIZES[:2]]
    each_size("minres fit", FactorAnalysisEM(5, method="minres").fit, tables)
    for rotation in [
        "varimax",
        "quartimax",
        "equamax",
        "promax",
        "oblimin",
        "geomin",
        "bifactor",
        "target",
    ]:
        options = {"target": np.eye(5).repeat(5, axis=0)} if rotation == "target" else None
        model = FactorAnalysisEM(5, ordinal=True, rotation=rotation, rotation_kwargs=options)
        each_size(f"ordinal fit, {rotation}", model.fit, tables[:1])
    for kind, ordinal in [("continuous", False), ("ordinal", True)]:
        model = FactorAnalysisEM(5, ordinal=ordinal, rotation="oblimin").fit(tables[0])
        for name in ["residuals", "standard_errors", "reliability", "fit_statistics", "summary"]:
            each_size(f"{name}, {kind}", getattr(model, name), tables)
        each_size(
            f"compare_factors to 6, {kind}", partial(compare_factors, model, n_components=6), tables
        )


def calls():
    bfi = r_table("psych/bfi").sample(max(SIZES), replace=True, random_state=0)
    answers = hide(bfi.to_numpy(float), 0.02)
    print(f"\n{'25 ratings, 3% missing; rows':<42}", *(f"{size:>10,}" for size in SIZES))
    each_interface(answers)
    each_report(answers)


def main():
    if has_r("lavaan"):
        against_lavaan()
    at_scale()
    calls()
