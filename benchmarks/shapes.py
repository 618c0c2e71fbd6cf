"""The default imputer over a grid of shapes and shares missing, and on long tables."""

import numpy as np
from imputation import compete
from scipy import stats
from sklearn.impute import IterativeImputer, KNNImputer
from timing import duration, heading, race, report
from untuned import spread
from workloads import factor_table, hide, r_table

from skgauss import FactorAnalysisEM, GaussianConditioner

SHAPES = [
    (300, 60),
    (5_000, 29),
    (5_000, 64),
    (5_000, 65),
    (100, 100),
    (700, 250),
    (2_000, 500),
    (1_100, 1_000),
    (1_100, 1_001),
    (5_000, 900),
    (200, 5_000),
    (100_000, 300),
]
SHARES_MISSING = 0.05, 0.3, 0.6


def beside_factors(X, share):
    """Our time, and our time and error over those of a factor model that is told the true rank."""
    holed = hide(X, share, 1)
    models = GaussianConditioner(), GaussianConditioner(estimator=FactorAnalysisEM(10))
    times, fills = race(*(lambda m=m: m.fit_transform(holed) for m in models), seconds=0.5)
    ours, theirs = (np.linalg.norm(fill - X) for fill in fills)
    return times[0], times[0] / times[1], ours / theirs


def grid():
    print("\nTen factors: our time, and its and our error's ratios to a factor model's")
    print(" " * 18, *(f"{share:>22.0%}" for share in SHARES_MISSING))
    results = []
    for n_rows, n_columns in SHAPES:
        X = stats.zscore(factor_table(n_rows, n_columns, 10, seed=1))
        row = [beside_factors(X, share) for share in SHARES_MISSING]
        cells = (f"{duration(time):>10} {slower:4.1f} {error:6.3f}" for time, slower, error in row)
        print(f"  {f'{n_rows:,} x {n_columns:,}':<16}", *cells, flush=True)
        results += row
    _, slower, errors = np.transpose(results)
    print(f"  time {spread(slower)}, error {spread(errors)}")


def long_tables():
    heading("Diamonds' numbers: KNNImputer, then IterativeImputer")
    whole = np.random.default_rng(0).permutation(r_table("ggplot2/diamonds").to_numpy(float))
    for n_rows in (5_000, 10_000, 20_000, 50_000):
        X = stats.zscore(whole[:n_rows])
        imputers = GaussianConditioner(), KNNImputer(), IterativeImputer()
        times, errors = compete(X, hide(X, 0.2), *imputers)
        for time, error in zip(times[1:], errors[1:], strict=True):
            report(f"{n_rows:,} rows", times[0], time, f"{errors[0]:.3f} | {error:.3f}")


def main():
    grid()
    long_tables()
