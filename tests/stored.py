"""The stored files, and what each must answer.

`python -m tests.stored` writes the files of the current format. Those of older formats are never
rewritten: they stand for what users have kept.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import skgauss
from skgauss._support.storage import FORMAT

from .tables import curved, hide, random_gaussian, random_mixture, two_factors

FOLDER = Path(__file__).parent / "data" / "stored"
NAMES = list("abcdef")
ROWS = pd.DataFrame([[0.5, np.nan, 1, -1, np.nan, 0], [np.nan, 2, 1, 0.5, 0, 1]], columns=NAMES)


def examples():
    X = pd.DataFrame(hide(two_factors()), columns=NAMES)
    bent = pd.DataFrame(hide(np.c_[curved(300), two_factors()[:, :2]]), columns=NAMES)
    mixed = X.assign(
        a=np.exp(X.a), b=X.b.round(), c=pd.cut(X.c, 3, labels=list("xyz")), f=X.d + X.e
    )
    factors = skgauss.FactorAnalysisEM(2, rotation="promax").fit(X)
    estimates = [[0.5, 0.1], [0.6, 0.2], [0.4, 0.2], [0.5, 0.0]]
    named = skgauss.pool(estimates, [np.eye(2) / 25 + 0.01] * 4, 50, names=["a", "b"])
    return {
        "Gaussian": random_gaussian(6, names=NAMES) * random_gaussian(6, 1),
        "Gaussian-low-rank": factors.distribution_,
        "Mixture": random_mixture(3, 6, names=NAMES),
        "Canonical": random_gaussian(6) / random_gaussian(6, 1),
        "FactorAnalysisEM": factors,
        "GaussianConditioner": skgauss.GaussianConditioner(2, min_value=0, add_indicator=True).fit(
            bent
        ),
        "GaussianConditioner-mixed": skgauss.GaussianConditioner(random_state=0).fit(mixed),
        "ConditionalRegressor": skgauss.ConditionalRegressor(skgauss.GaussianConditioner(2)).fit(
            X, X.a**2
        ),
        "MixtureReducer": skgauss.MixtureReducer(2).fit(bent),
        "FactorSummary": factors.summary(),
        "PooledEstimate": skgauss.pool([1.0, 1.2, 0.9], [0.1, 0.2, 0.1]),
        "PooledEstimate-named": named,
        "WaldTest": named.test(["a", "b"]),
        "Report": skgauss.Report(
            "Title", ["a", "b"], {"x": [0.5, 2], "kind": ["u", "v"]}, ["Note"]
        ),
    }


def answers(thing):
    if isinstance(thing, skgauss.Gaussian | skgauss.Mixture):
        parts = [thing.logpdf(ROWS), thing.log_mass, thing.condition({"b": 1}).mean]
    elif isinstance(thing, skgauss.Canonical):
        parts = [thing.information, thing.precision, thing.log_scale]
    elif isinstance(thing, skgauss.FactorSummary):
        parts = [
            thing.to_dict()["factor1"],
            thing.explained_variance_ratio,
            thing.factor_correlation,
        ]
    elif isinstance(thing, skgauss.PooledEstimate):
        parts = [thing.estimate, thing.std_error, thing.df, thing.lower, thing.upper]
        if thing.names:
            parts += [thing.p_value, thing.missing_information, thing.test(thing.names).p_value]
    elif isinstance(thing, skgauss.WaldTest):
        parts = [thing.statistic, thing.df_numerator, thing.df_denominator, thing.p_value]
    elif isinstance(thing, skgauss.Report):
        parts = [thing["x"], len(thing.labels), len(thing.notes)]
    elif isinstance(thing, skgauss.ConditionalRegressor):
        parts = [*thing.predict(ROWS, return_std=True), *thing.predict_interval(ROWS)]
    elif getattr(thing, "categories_", None):
        rows = ROWS.assign(c=["y", None], a=[0.5, np.nan])
        parts = [
            np.delete(thing.transform(rows), 2, axis=1).astype(float),
            thing.conditional_proba(rows, "c"),
            np.nan_to_num(thing.conditional_interval(rows)),
            thing.score_samples(rows),
        ]
    else:
        parts = [
            thing.transform(ROWS),
            thing.score_samples(ROWS),
            len(thing.get_feature_names_out()),
        ]
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    for name, example in examples().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(example))
        (folder / f"{name}.json").write_text(json.dumps(answers(example)) + "\n")
