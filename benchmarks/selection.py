"""The imputer's `score` as a guide to its fills, and `ConditionalRegressor` beside its peers."""

import numpy as np
from mixed import TUNED, codes, is_category, prepared
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from timing import geometric_mean, heading, python_peer, race, report
from workloads import hide, imputation_tables

from skgauss import ConditionalRegressor, GaussianConditioner

TARGETS = {
    "modeldata/concrete": "compressive_strength",
    "MASS/Boston": "medv",
    "ggplot2/diamonds": "price",
    "ggplot2/mpg": "hwy",
    "ISLR/Wage": "wage",
    "mosaicData/SaratogaHouses": "price",
    "ISLR/College": "Outstate",
    "openintro/bdims": "wgt",
}


def score_as_a_guide():
    correlations = []
    for _, X in imputation_tables():
        X = X[:1000, :30]
        holed, cut, outcomes = hide(X, 0.2), int(0.7 * len(X)), []
        for count in (1, 2, 4, 8):
            for shrinkage in ("auto", 0.01, 0.2, 0.6):
                model = GaussianConditioner(count, shrinkage=shrinkage).fit(holed[:cut])
                error = np.mean((model.transform(holed[cut:]) - X[cut:]) ** 2)
                outcomes.append([model.score(holed[cut:]), -error])
        correlations.append(stats.spearmanr(outcomes).statistic)
    print(
        f"\nRank correlation of score with fill quality: mean {np.mean(correlations):.2f},",
        f"least {min(correlations):.2f}",
    )


def cost_of_assessing():
    costs = []
    for name in TUNED.split():
        _, holed = prepared(name)
        model = GaussianConditioner().fit(holed)
        calls = model.transform, model.score, model.evaluate, model.cell_pvalues
        times, _ = race(*(lambda call=call, X=holed: call(X) for call in calls), seconds=0.3)
        costs.append(np.divide(times[1:], times[0]))
    print(
        "score, evaluate and cell_pvalues, in transforms:",
        *(
            f"{geometric_mean(each):.1f} (at most {each.max():.1f});"
            for each in np.transpose(costs)
        ),
    )


def regression():
    gmr = python_peer("gmr.sklearn")
    heading("ConditionalRegressor: gmr with 5 components (R², then that of boosting)")
    for name, target in TARGETS.items() if gmr else ():
        frame, _ = prepared(name)
        y, cut = frame.pop(target).to_numpy(), int(0.7 * len(frame))
        # gmr takes only numbers, and its users would standardise them.
        numbers = stats.zscore(codes(frame)[:, ~is_category(frame)])
        models = [
            (ConditionalRegressor(), frame),
            (gmr.GaussianMixtureRegressor(5, random_state=0), numbers),
            (HistGradientBoostingRegressor(), frame),
        ]
        y = stats.zscore(y)
        times, found = race(
            *(
                lambda m=m, X=X, y=y, cut=cut: m.fit(X[:cut], y[:cut]).predict(X[cut:])
                for m, X in models
            ),
            seconds=0.3,
        )
        ours, peer, boosted = (r2_score(y[cut:], np.nan_to_num(each)) for each in found)
        report(
            name,
            *times[:2],
            f"{ours:.3f} | {peer:.3f}; boosting {boosted:.3f} in {times[2] / times[0]:.1f}x ours",
        )


def main():
    score_as_a_guide()
    cost_of_assessing()
    regression()
