"""The imputer and factor analysis on numeric tables that are picked by a rule."""

from itertools import islice

import numpy as np
from imputation import compete, forest
from real_tables import usable_tables
from sklearn.decomposition import FactorAnalysis
from sklearn.impute import IterativeImputer, KNNImputer
from timing import geometric_mean, race
from workloads import R_TABLES, hide, standard_sample, varying

from skgauss import FactorAnalysisEM, GaussianConditioner


def tables(seed=2035):
    """In a seeded order, those with 200 complete rows and 6 numeric columns of full rank."""
    for name, frame in usable_tables(10_000, seed):
        X = frame.select_dtypes("number").dropna().to_numpy(float)
        if len(X) >= 200 and varying(X).shape[1] >= 6 and name not in R_TABLES:
            X = standard_sample(X)
            if np.isfinite(X).all() and np.linalg.matrix_rank(X) == X.shape[1]:
                yield X


def spread(values):
    return f"{geometric_mean(values):.3g} ({np.min(values):.3g} to {np.max(values):.3g})"


def imputers(chosen):
    models = {
        "default": GaussianConditioner(),
        "n_components=1": GaussianConditioner(1),
        "IterativeImputer": IterativeImputer(),
        "KNNImputer": KNNImputer(),
        "forest": forest(),
    }
    runs = [compete(X, hide(X, 0.2), *models.values(), seconds=0) for X in chosen]
    times, errors = (dict(zip(models, each, strict=True)) for each in np.transpose(runs, (1, 2, 0)))
    for ours, peer in [
        ("default", "IterativeImputer"),
        ("default", "KNNImputer"),
        ("default", "forest"),
        ("n_components=1", "IterativeImputer"),
    ]:
        print(
            f"  {ours} beside {peer}: speed {spread(times[peer] / times[ours])},",
            f"share of its error {spread(errors[ours] / errors[peer])}",
        )


def factors(chosen):
    speeds, gains = [], []
    for X in chosen:
        count = min(X.shape[1] // 3, 5)
        models = FactorAnalysisEM(count), FactorAnalysis(count)
        times, (ours, peer) = race(*(lambda m=m, X=X: m.fit(X) for m in models), seconds=0.3)
        speeds.append(times[1] / times[0])
        gains.append(ours.score(X) - peer.score(X))
    print(
        f"  factor analysis beside scikit-learn: speed {spread(speeds)},",
        f"gain in nats a row {np.median(gains):.3f} ({min(gains):.3f} to {max(gains):.3f})",
    )


def main(count=25):
    chosen = list(islice(tables(), count))
    print(f"\n{count} numeric tables picked by rule: geometric means, and ranges")
    imputers(chosen)
    factors(chosen)
