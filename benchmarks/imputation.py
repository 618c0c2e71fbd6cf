"""`GaussianConditioner` beside other imputers. Quality is the RMSE of the hidden cells."""

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from timing import geometric_mean, has_r, heading, peak_bytes, race, report, time_in_r
from workloads import factor_table, hide, hide_by_observed, imputation_tables

from skgauss import FactorAnalysisEM, GaussianConditioner

SEEDS = (0, 1, 2)


def forest():
    trees = ExtraTreesRegressor(50, max_features=0.33, min_samples_leaf=2, random_state=0)
    return IterativeImputer(trees, max_iter=4)


def compete(X, holed, *imputers, seconds=0.5):
    """Each imputer's time and error, fitted on 70% of the rows and run on the rest."""
    cut = int(0.7 * len(X))
    calls = (lambda each=each: each.fit(holed[:cut]).transform(holed[cut:]) for each in imputers)
    times, fills = race(*calls, seconds=seconds)
    errors = [np.sqrt(np.mean((fill - X[cut:])[np.isnan(holed[cut:])] ** 2)) for fill in fills]
    return times, errors


def coverage(model, X, holed):
    cut = int(0.7 * len(X))
    lower, upper = model.conditional_interval(holed[cut:], 0.9)
    return ((lower <= X[cut:]) & (X[cut:] <= upper))[np.isnan(holed[cut:])].mean()


def summarise(shares):
    return f"{geometric_mean(shares):.3f} of its error, worst {shares.max():.3f}"


def main_job():
    results, covered, one_row = {}, {}, []
    for seed in SEEDS:
        for name, X in imputation_tables(seed):
            holed = hide(X, 0.2, 100 + seed)
            imputers = (
                GaussianConditioner(),
                GaussianConditioner(1),
                IterativeImputer(),
                KNNImputer(),
            )
            pairs = compete(X, holed, *imputers), compete(X, holed, forest(), seconds=0)
            results.setdefault(name, []).append(np.hstack(pairs))
            covered.setdefault(name, []).append(coverage(imputers[0], X, holed))
            row = holed[np.isnan(holed).any(axis=1)][-1:]
            calls = (lambda each=each, row=row: each.transform(row) for each in imputers[:3:2])
            one_row.append(race(*calls, seconds=0.05)[0])
    times, errors = np.exp([np.log(runs).mean(axis=0) for runs in results.values()]).swapaxes(0, 1)
    covered = np.mean(list(covered.values()), axis=1)
    heading("Imputation, 20% missing: IterativeImputer")
    for name, time, error, share in zip(results, times, errors, covered, strict=True):
        others = f"one Gaussian {error[1]:.3f}, KNN {error[3]:.3f}, forest {error[4]:.3f}"
        report(
            name,
            time[0],
            time[2],
            f"{error[0]:.3f} | {error[2]:.3f}  ({others}; covers {share:.3f})",
        )
    for label, ours, peer in [
        ("default: IterativeImputer", 0, 2),
        ("default: KNNImputer", 0, 3),
        ("default: forest", 0, 4),
        ("n_components=1: IterativeImputer", 1, 2),
    ]:
        shares = errors[:, ours] / errors[:, peer]
        losses = [name for name, share in zip(results, shares, strict=True) if share > 1]
        quality = f"{summarise(shares)}; it wins on {losses}"
        report(f"geometric mean, {label}", *map(geometric_mean, times.T[[ours, peer]]), quality)
    report("geometric mean, one row: IterativeImputer", *map(geometric_mean, np.transpose(one_row)))
    print(
        f"  90% intervals cover {covered.mean():.3f} ({covered.min():.3f} to {covered.max():.3f})"
    )


def other_missingness():
    heading("Imputation, other holes: IterativeImputer")
    for label, mechanism, rate in [
        ("5% missing", hide, 0.05),
        ("50% missing", hide, 0.5),
        ("missing by observed columns", hide_by_observed, 0.25),
    ]:
        runs = [
            [
                compete(
                    X,
                    mechanism(X, rate, 100 + seed),
                    GaussianConditioner(),
                    IterativeImputer(),
                    seconds=0,
                )
                for _, X in imputation_tables(seed)
            ]
            for seed in SEEDS
        ]
        times, errors = np.exp(np.log(runs).mean(axis=0)).transpose(1, 2, 0)
        shares = errors[0] / errors[1]
        report(
            label,
            *map(geometric_mean, times),
            summarise(shares),
        )


def simulated():
    heading("Imputation, simulated Gaussian tables")
    for shape in [(150, 8, 2), (500, 20, 4), (3000, 10, 3), (5000, 40, 6)]:
        X = stats.zscore(factor_table(*shape))
        times, errors = compete(X, hide(X, 0.2), GaussianConditioner(), GaussianConditioner(1))
        report(
            f"{shape[0]:,} x {shape[1]}: default, beside n_components=1",
            *times,
            f"{errors[0]:.4f} | {errors[1]:.4f}",
        )
    if has_r("Amelia"):
        holed = hide(X, 0.2)
        call = 'amelia(x, m = 1, boot.type = "none", p2s = 0)'
        seconds, _ = time_in_r("Amelia", holed, call, "0")
        for shrinkage in ("auto", 0):
            model = GaussianConditioner(1, shrinkage=shrinkage)
            (ours,), _ = race(lambda model=model: model.fit_transform(holed))
            best = (
                GaussianConditioner(1, shrinkage=0, tol=1e-12)
                .fit(holed)
                .score_samples(holed)
                .mean()
            )
            quality = f"{best - model.score_samples(holed).mean():.0e} nats a row below the maximum"
            report(
                f"5,000 x 40, n_components=1, shrinkage={shrinkage!r}: Amelia",
                ours,
                seconds,
                quality,
            )
    X = stats.zscore(factor_table(200, 5000, 10))
    holed = hide(X, 0.2)
    times, errors = compete(
        X, holed, GaussianConditioner(), GaussianConditioner(estimator=FactorAnalysisEM(10))
    )
    peak = peak_bytes(lambda: GaussianConditioner().fit_transform(holed))
    report(
        "200 x 5,000: default, beside the true rank",
        *times,
        f"{errors[0]:.4f} | {errors[1]:.4f}; {peak / 1e6:.0f} MB",
    )


def main():
    main_job()
    other_missingness()
    simulated()
