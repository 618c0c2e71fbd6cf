"""Every public call, small and large, through each interface.

A call with no peer is set beside the matrix products that it cannot avoid, marked "(products)".
"""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.decomposition import FactorAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from timing import heading, python_peer, race, report
from workloads import factor_table, hide, random_mixture

import skgauss
from skgauss import FactorAnalysisEM, Gaussian, GaussianConditioner, Mixture, MixtureReducer


def largest_gap(ours, peer):
    return f"differ by {np.abs(np.asarray(ours) - peer).max():.0e}"


def compare(label, ours, peer, quality=None):
    times, results = race(ours, peer, seconds=0.3)
    report(label, *times, quality(*results) if quality else "")


def products(n_rows, inner, n_columns, repeats=1):
    left, right = np.ones((n_rows, inner)), np.ones((repeats, inner, n_columns))
    return lambda: [(left @ each).shape for each in right]


def densities(n_rows, count, size):
    m = Mixture(*random_mixture(count, size))
    X, twin, g = m.sample(n_rows, 0), skgauss.to_sklearn(m), m[0]
    reducer = MixtureReducer(count, estimator=m).fit(X)
    normal, shape = stats.multivariate_normal(g.mean, g.covariance), f"{n_rows:,} x {size}"
    for name, ours, peer in [
        ("Mixture.logpdf", m.logpdf, twin.score_samples),
        ("predict_proba", reducer.predict_proba, twin.predict_proba),
        ("predict", reducer.predict, twin.predict),
        ("MixtureReducer.bic", reducer.bic, twin.bic),
    ]:
        compare(
            f"{name}, {shape}, K = {count}", lambda f=ours: f(X), lambda f=peer: f(X), largest_gap
        )
    compare(
        f"Mixture.sample, {shape}, K = {count}",
        lambda: m.sample(n_rows),
        lambda: twin.sample(n_rows),
    )
    compare(f"Gaussian.logpdf, {shape}", lambda: g.logpdf(X), lambda: normal.logpdf(X), largest_gap)
    compare(f"Gaussian.pdf, {shape}", lambda: g.pdf(X), lambda: normal.pdf(X), largest_gap)
    compare(f"Gaussian.sample, {shape}", lambda: g.sample(n_rows), lambda: normal.rvs(n_rows))


def mixture_fit(n_rows, count, size):
    X, _ = make_blobs(n_rows, size, centers=count, cluster_std=2.5, random_state=0)
    compare(
        f"mixture fit, {n_rows:,} x {size}, K = {count}",
        lambda: GaussianConditioner(count, shrinkage=0).fit(X),
        lambda: GaussianMixture(count, random_state=0).fit(X),
        lambda ours, peer: f"{ours.score(X):.4f} | {peer.score(X):.4f}",
    )


def algebra(count, size):
    arrays = random_mixture(count, size)
    m, few, shape = (
        Mixture(*arrays),
        Mixture(*random_mixture(4, size, 1)),
        f"K = {count}, d = {size}",
    )
    given, half, A = dict.fromkeys(range(size // 2), 0.5), range(size // 2), np.eye(size)
    if gmr := python_peer("gmr"):
        peer = gmr.GMM(count, *arrays)
        compare(
            f"Mixture.condition, {shape}: gmr",
            lambda: m.condition(given),
            lambda: peer.condition(np.array(half), np.full(len(half), 0.5)),
            lambda ours, theirs: largest_gap(ours.means, theirs.means),
        )
    stack, twin = m.covariances, skgauss.to_sklearn(m)
    for name, call, repeats in [
        ("Mixture()", lambda: Mixture(*arrays), 1),
        ("marginal", lambda: m.marginal(half), 1),
        ("affine", lambda: m.affine(A), 3),
        ("merge", m.merge, 1),
        ("product with K = 4", lambda: m * few, 16),
        ("similarity", lambda: skgauss.similarity(m, few), count),
        ("integrated_squared_error", lambda: skgauss.integrated_squared_error(m, few), count),
        ("from_sklearn", lambda: skgauss.from_sklearn(twin), 1),
        ("to_sklearn", lambda: skgauss.to_sklearn(m), 2),
    ]:
        compare(
            f"{name}, {shape} (products)",
            call,
            lambda n=repeats: [(stack @ stack).shape for _ in range(n)],
        )
    compare(
        f"kl_divergence, {shape} (products)",
        lambda: skgauss.kl_divergence(m, few),
        products(20_000, size, size, count),
    )


def one_gaussian(size):
    g, h = Mixture(*random_mixture(2, size))
    mean, matrix, form = g.mean, g.covariance, g.to_canonical()
    compare(
        f"Gaussian(), d = {size}: SciPy",
        lambda: Gaussian(mean, matrix),
        lambda: stats.multivariate_normal(mean, matrix),
    )
    compare(
        f"entropy, d = {size}: SciPy",
        g.entropy,
        stats.multivariate_normal(mean, matrix).entropy,
        largest_gap,
    )
    for name, call in [
        ("from_factors", lambda: Gaussian.from_factors(mean, matrix[:2], 1)),
        ("precision", lambda: Gaussian(mean, matrix).precision),
        ("partial_correlation", lambda: g.partial_correlation),
        ("condition", lambda: g.condition({0: 1})),
        ("g * h", lambda: g * h),
        ("g / h", lambda: g / h),
        ("kl_divergence", lambda: skgauss.kl_divergence(g, h)),
        ("to_canonical", g.to_canonical),
        ("from_canonical", lambda: Gaussian.from_canonical(form)),
        ("Canonical.marginal", lambda: form.marginal([0])),
        ("Canonical.condition", lambda: form.condition({0: 1})),
    ]:
        compare(f"{name}, d = {size} (one inverse)", call, lambda: np.linalg.inv(matrix))


def interfaces(n_rows, size):
    X = factor_table(n_rows, size, 5)
    names = [f"c{j}" for j in range(size)]
    for kind, convert, wrap in [
        ("array", np.asarray, lambda model: model),
        ("pandas", lambda table: pd.DataFrame(table, columns=names), lambda model: model),
        ("polars", lambda table: pl.from_numpy(table, schema=names), lambda model: model),
        ("pipeline", np.asarray, make_pipeline),
    ]:
        for ours, peer, table, methods in [
            (FactorAnalysisEM(5), FactorAnalysis(5), X, ["fit", "transform", "score_samples"]),
            (GaussianConditioner(), IterativeImputer(), hide(X, 0.2), ["fit", "transform"]),
            (MixtureReducer(4), GaussianMixture(4, random_state=0), X, ["fit", "predict_proba"]),
        ]:
            label, ours, peer = type(ours).__name__, wrap(ours), wrap(peer)
            cases = [(method, convert(table)) for method in methods] + [
                (methods[1], convert(table[:1]))
            ]
            for method, data in cases:
                calls = (partial(getattr(model, method), data) for model in (ours, peer))
                compare(f"{label}.{method}, {len(data):,} x {size}, {kind}", *calls)


def other_methods(n_rows, size):
    X, shape = factor_table(n_rows, size, 5), f"{n_rows:,} x {size}"
    holed, covariance = hide(X, 0.2), np.cov(X.T)
    factors, peer = FactorAnalysisEM(5).fit(X), FactorAnalysis(5).fit(X)
    imputer, scores = GaussianConditioner().fit(holed), factors.transform(X)
    compare(f"get_covariance, {shape}", factors.get_covariance, peer.get_covariance)
    compare(f"get_precision, {shape}", factors.get_precision, peer.get_precision)
    compare(
        f"FactorAnalysisEM.score, {shape}",
        lambda: factors.score(X),
        lambda: peer.score(X),
        largest_gap,
    )
    for name, call, work in [
        ("inverse_transform", lambda: factors.inverse_transform(scores), (5, size)),
        ("transform_std", lambda: factors.transform_std(holed), (size, 20)),
        ("fit_statistics", lambda: factors.fit_statistics(X), (size, size)),
        ("conditional_std", lambda: imputer.conditional_std(holed), (size, size)),
        ("conditional_interval", lambda: imputer.conditional_interval(holed), (size, size)),
    ]:
        compare(f"{name}, {shape} (products)", call, products(n_rows, *work))
    compare(
        f"fit_covariance, {shape}: fit",
        lambda: FactorAnalysisEM(5).fit_covariance(covariance, n_rows),
        lambda: peer.fit(X),
    )
    compare(
        f"summary, {shape}: pandas",
        lambda: str(factors.summary()),
        lambda: pd.DataFrame(factors.loadings_).to_string(),
    )
    drawing = IterativeImputer(sample_posterior=True)
    compare(
        f"multiple_impute and pool, 2 of {shape}",
        lambda: skgauss.pool(
            [t[0] for t in skgauss.multiple_impute(imputer, holed, 2)], X[:2] ** 2
        ),
        lambda: [drawing.fit_transform(holed) for _ in range(2)],
    )


def hard_holes():
    X = stats.zscore(factor_table(3000, 100, 8))
    waves = np.random.default_rng(0).random((6, 100))[np.arange(3000) % 6] < 0.3
    for name, holed in [
        ("50% missing", hide(X, 0.5)),
        ("95% missing", hide(X, 0.95)),
        ("six patterns", np.where(waves, np.nan, X)),
    ]:

        def errors(*fills, holed=holed):
            return " | ".join(
                f"{np.sqrt(np.mean((f - X)[np.isnan(holed)] ** 2)):.3f}" for f in fills
            )

        compare(
            f"GaussianConditioner, 3,000 x 100, {name}",
            lambda holed=holed: GaussianConditioner().fit_transform(holed),
            lambda holed=holed: IterativeImputer().fit_transform(holed),
            errors,
        )


def main():
    heading("Densities: GaussianMixture and SciPy")
    for case in [(1, 8, 5), (200, 8, 5), (100_000, 8, 5), (20_000, 300, 3), (20_000, 20, 30)]:
        densities(*case)
    heading("Mixture fits: GaussianMixture")
    for case in [(500, 3, 4), (50_000, 8, 5), (20_000, 200, 3), (20_000, 10, 30)]:
        mixture_fit(*case)
    heading("The algebra")
    for size in (4, 30):
        algebra(200, size)
    for size in (4, 500):
        one_gaussian(size)
    heading("Estimators: FactorAnalysis, IterativeImputer, GaussianMixture")
    for shape in [(300, 12), (20_000, 30)]:
        interfaces(*shape)
        other_methods(*shape)
    hard_holes()
    heading("Import: sklearn.decomposition")
    commands = (
        [sys.executable, "-c", f"import {name}"] for name in ("skgauss", "sklearn.decomposition")
    )
    report(
        "import skgauss",
        *race(*(lambda c=c: subprocess.run(c, check=True) for c in commands), seconds=6)[0],
    )
