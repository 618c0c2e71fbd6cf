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


def stack_products(stack, repeats):
    return lambda: [(stack @ stack).shape for _ in range(repeats)]


def forms_of(X):
    """Each way in: its name, the table in that form, and what to wrap an estimator in."""
    names = [f"c{j}" for j in range(X.shape[1])]
    yield "array", X, lambda model: model
    yield "pandas", pd.DataFrame(X, columns=names), lambda model: model
    yield "polars", pl.from_numpy(X, schema=names), lambda model: model
    yield "pipeline", X, make_pipeline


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
        lambda ours, peer: f"{ours.score_samples(X).mean():.4f} | {peer.score(X):.4f}",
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
        compare(f"{name}, {shape} (products)", call, stack_products(stack, repeats))
    compare(
        f"kl_divergence, {shape} (products)",
        lambda: skgauss.kl_divergence(m, few),
        products(20_000, size, size, count),
    )


def sums_and_updates(count, size):
    m, shape = Mixture(*random_mixture(count, size)), f"K = {count:,}, d = {size}"
    stack, form, mask = m.covariances, m[0].to_canonical(), np.arange(count) % 2 == 0
    for name, call, repeats in [
        ("p + q", lambda: m + m, 1),
        ("c * p", lambda: 0.5 * m, 1),
        ("m[mask]", lambda: m[mask], 1),
        ("m[slice]", lambda: m[::2], 1),
        ("m * canonical", lambda: m * form, 4),
        ("observe", lambda: m.observe(np.eye(2, size), [0, 1], 1), 4),
        ("min_weight", lambda: skgauss.reduce_mixture(m, min_weight=1 / count), 1),
    ]:
        compare(f"{name}, {shape} (products)", call, stack_products(stack, repeats))


def quantiles(n_points, count):
    weights, means, variances = map(np.ravel, random_mixture(count, 1))
    m, shape = Mixture(weights, means, variances), f"{n_points:,} points, K = {count}"
    parts = [stats.Normal(mu=mu, sigma=sd) for mu, sd in zip(means, variances**0.5, strict=True)]
    peer = stats.Mixture(parts, weights=weights) if count > 1 else parts[0]
    x, q = np.linspace(-5, 5, n_points), np.linspace(0.001, 0.999, n_points)
    compare(f"cdf, {shape}: SciPy", lambda: m.cdf(x), lambda: peer.cdf(x), largest_gap)
    compare(f"ppf, {shape}: SciPy", lambda: m.ppf(q), lambda: peer.icdf(q), largest_gap)


def clustering(n_rows):
    X, _ = make_blobs(n_rows, 4, centers=5, random_state=0)
    for kind, table, wrap in forms_of(X):
        ours, peer = wrap(MixtureReducer(5)), wrap(GaussianMixture(5, random_state=0))
        calls = (partial(model.fit_predict, table) for model in (ours, peer))
        compare(f"MixtureReducer.fit_predict, {n_rows:,} x 4, {kind}", *calls)
        compare(
            f'MixtureReducer("bic"), {n_rows:,} x 4, {kind}: ten sizes',
            partial(wrap(MixtureReducer("bic")).fit, table),
            partial(size_by_bic, table),
        )


def size_by_bic(X):
    return min(range(1, 11), key=lambda k: GaussianMixture(k, random_state=0).fit(X).bic(X))


def pooling(n_tables, n_terms):
    if (sm := python_peer("statsmodels.api")) is None:
        return
    rng, shape = np.random.default_rng(0), f"{n_tables} fits of {n_terms} terms"
    X = pd.DataFrame(rng.normal(size=(500, n_terms))).add_prefix("x")
    results = [sm.OLS(rng.normal(size=len(X)), X).fit() for _ in range(n_tables)]
    pooled, terms = skgauss.pool(results), list(X.columns[::2])
    compare(
        f"pool, {shape} (reading them)",
        lambda: skgauss.pool(results),
        lambda: [(each.params, each.cov_params()) for each in results],
    )
    compare(
        f"PooledEstimate.test, {shape}: one f_test",
        lambda: pooled.test(terms),
        lambda: results[0].f_test(np.eye(n_terms)[::2]),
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
    for model, peer, cells, methods in [
        (FactorAnalysisEM(5), FactorAnalysis(5), X, ["fit", "transform", "score_samples"]),
        (GaussianConditioner(), IterativeImputer(), hide(X, 0.2), ["fit", "transform"]),
        (MixtureReducer(4), GaussianMixture(4, random_state=0), X, ["fit", "predict_proba"]),
    ]:
        for kind, table, wrap in forms_of(cells):
            label, pair = type(model).__name__, (wrap(model), wrap(peer))
            for method, data in [*((each, table) for each in methods), (methods[1], table[:1])]:
                calls = (partial(getattr(each, method), data) for each in pair)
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
    for count in (200, 2000):
        sums_and_updates(count, 4)
    for case in [(1, 1), (100_000, 1), (1, 8), (1000, 8), (10_000, 8), (1000, 80)]:
        quantiles(*case)
    heading("Clustering and pooling: GaussianMixture, statsmodels")
    for n_rows in (1000, 10_000):
        clustering(n_rows)
    for case in [(20, 10), (200, 10), (20, 100)]:
        pooling(*case)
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
