"""`FactorAnalysisEM.fit` beside scikit-learn, factanal and lavaan. Quality: log-likelihood."""

import numpy as np
from sklearn.decomposition import FactorAnalysis
from timing import duration, geometric_mean, has_r, heading, peak_bytes, race, report, time_in_r
from workloads import factor_table, factor_tables, hide, r_table

from skgauss import FactorAnalysisEM, Gaussian


def against_scikit_learn(name, X, count):
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    times, models = race(
        lambda: FactorAnalysisEM(count).fit(X), lambda: FactorAnalysis(count).fit(X)
    )
    ours, peer = (model.loglike_[-1] / len(X) for model in models)
    return report(f"{name} ({count})", *times, f"{ours:.6f} | {peer:.6f}")


def against_factanal(name, X, count):
    seconds, values = time_in_r(
        "stats", X, f"factanal(x, {count})", "fit$uniquenesses, fit$loadings"
    )
    noise, *loadings = values.reshape(count + 1, -1)
    scales = X.std(axis=0)
    peer = Gaussian.from_factors(X.mean(axis=0), loadings * scales, noise * scales**2)
    (ours,), (model,) = race(lambda: FactorAnalysisEM(count, rotation="varimax").fit(X))
    report(
        f"{name}, varimax: factanal",
        ours,
        seconds,
        f"{model.score(X):.6f} | {peer.logpdf(X).mean():.6f}",
    )


def errors_against_lavaan(name, X, count):
    largest = 'max(with(standardizedSolution(fit[[1]]), se[op == "=~"]))'
    seconds, (peer,) = time_in_r("lavaan", X, f"efa(x, nfactors = {count})", largest)
    model = FactorAnalysisEM(count, rotation="geomin")
    (ours,), (errors,) = race(lambda: model.fit(X).standard_errors(X))
    quality = f"largest error {errors['loadings'].max():.4f} | {peer:.4f}"
    report(f"{name}, geomin with standard errors: lavaan", ours, seconds, quality)


def main():
    heading("Factor analysis: scikit-learn")
    ratios = [against_scikit_learn(*case) for case in factor_tables()]
    print(f"  geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")

    heading("Factor analysis: R, and tables with holes")
    bfi, tall = r_table("psych/bfi").to_numpy(float), factor_table(100_000, 100, 10)
    if has_r("stats"):
        against_factanal("bfi", bfi[~np.isnan(bfi).any(axis=1)], 5)
        against_factanal("100,000 x 100", tall, 10)
    if has_r("lavaan"):
        call = 'efa(x, nfactors = 5, missing = "ml", rotation = "none", se = "none")'
        seconds, (peer,) = time_in_r("lavaan", bfi, call, 'fitMeasures(fit[[1]], "logl")')
        (ours,), (model,) = race(lambda: FactorAnalysisEM(5).fit(bfi))
        report(
            "bfi with its holes: lavaan", ours, seconds, f"{model.loglike_[-1]:.3f} | {peer:.3f}"
        )
        errors_against_lavaan("bfi", bfi[~np.isnan(bfi).any(axis=1)], 5)
    tall = (tall - tall.mean(axis=0)) / tall.std(axis=0)
    holed = hide(tall, 0.2)
    times, _ = race(lambda: FactorAnalysisEM(10).fit(holed), lambda: FactorAnalysis(10).fit(tall))
    report("100,000 x 100, 20% missing: scikit-learn, none missing", *times)

    print("\nFactor analysis of 200 x 50,000 with 10 factors")
    for rate in (0, 0.2):
        X = hide(factor_table(200, 50_000, 10), rate)
        for count in (10, "bic", "parallel"):
            model = FactorAnalysisEM(count)
            (seconds,), (peak,) = race(
                lambda m=model, X=X: peak_bytes(lambda: m.fit(X).transform(X))
            )
            print(
                f"  {rate:.0%} missing, n_components={count!r}: {duration(seconds)}, "
                f"{peak / 1e6:.0f} MB, {model.n_components_} factors"
            )
