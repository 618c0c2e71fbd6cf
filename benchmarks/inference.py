"""Coverage of pooled 95% intervals: python benchmarks/inference.py [repeats] [design ...]

With z, e and f standard normal, x is a function of l = 0.6 z + 0.8 e. Then y = c (x - E x) + 0.5 z
+ f, and b is 1 with probability expit(-0.5 + c (x - E x) + 0.3 z). x is hidden, in about two rows
of five, with probability expit(-0.7 + 0.6 z + 0.4 y + 0.4 b).
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit, ndtr

from skgauss import GaussianConditioner, multiple_impute, pool

N_TABLES = 10
CUTS = [-0.25, 0.4, 0.85, 1.3]


@dataclass(frozen=True)
class Design:
    x_of: Callable
    slope: float
    # The share of rows that pass this test is estimated too.
    event: Callable | None = None
    interaction: float = 0.0
    is_category: bool = False
    n_rows: int = 1000
    # The share of y and of b that is hidden as well, by z.
    other_holes: float = 0.0


def skewed(latent):
    return np.exp(0.8 * latent)


DESIGNS = {
    "skewed": Design(skewed, 0.6),
    "rating": Design(lambda latent: 1.0 + np.digitize(latent, CUTS), 0.5, lambda x: x == 5),
    "0/1": Design(lambda latent: 1.0 * (latent > 0.85), 1.5),
    "interaction": Design(lambda latent: latent, 0.7, interaction=0.5),
    "category": Design(
        lambda latent: 1.0 * np.digitize(latent, [0, 0.9]), 0.7, lambda x: x == 1, is_category=True
    ),
    "count": Design(lambda latent: stats.poisson.ppf(ndtr(latent), 2), 0.4, lambda x: x == 0),
    "many zeros": Design(
        lambda latent: (latent > 0.3) * np.exp(0.7 * latent), 0.5, lambda x: x == 0
    ),
    "three incomplete": Design(skewed, 0.6, other_holes=0.2),
    "100 rows": Design(skewed, 0.6, n_rows=100),
}


def least_squares(predictors, y):
    inverse = np.linalg.inv(predictors.T @ predictors)
    coefficients = inverse @ predictors.T @ y
    residuals = y - predictors @ coefficients
    return coefficients, inverse.diagonal() * (residuals @ residuals) / (len(y) - len(inverse))


def logistic(predictors, b):
    coefficients = np.zeros(predictors.shape[1])
    for _ in range(8):
        chances = expit(predictors @ coefficients)
        inverse = np.linalg.inv((predictors.T * chances * (1 - chances)) @ predictors)
        coefficients += inverse @ predictors.T @ (b - chances)
    return coefficients, inverse.diagonal()


def analyse(design, table):
    """Each estimate's name, value and variance."""
    x, z, y, b = table.T
    predictors = np.column_stack([np.ones(len(x)), x, z, x * z])
    slopes, variances = least_squares(predictors[:, : 4 if design.interaction else 3], y)
    found = {"mean": (x.mean(), stats.sem(x) ** 2), "slope": (slopes[1], variances[1])}
    found["logistic"] = tuple(each[1] for each in logistic(predictors[:, :3], b))
    if design.event:
        found["share"] = design.event(x).mean(), stats.sem(design.event(x)) ** 2
    if design.interaction:
        found["interaction"] = slopes[3], variances[3]
    return found


def truths(design):
    x = design.x_of(stats.norm.ppf((np.arange(10**5) + 0.5) / 10**5))
    share = design.event(x).mean() if design.event else None
    values = x.mean(), design.slope, design.slope, share, design.interaction
    return dict(zip(["mean", "slope", "logistic", "share", "interaction"], values, strict=True))


def incomplete_table(design, mean, rng):
    z, e, f = rng.standard_normal((3, design.n_rows))
    x = design.x_of(0.6 * z + 0.8 * e)
    y = design.slope * (x - mean) + 0.5 * z + design.interaction * x * z + f
    b = 1.0 * (rng.random(len(x)) < expit(-0.5 + design.slope * (x - mean) + 0.3 * z))
    table = np.column_stack([x, z, y, b])
    table[:, 2:][rng.random((len(x), 2)) < 2 * design.other_holes * expit(z)[:, None]] = np.nan
    # Only cells that are still there drive the holes in x, so they stay missing at random.
    _, _, y, b = np.nan_to_num(table).T
    table[rng.random(len(x)) < expit(-0.7 + 0.6 * z + 0.4 * y + 0.4 * b), 0] = np.nan
    return table


def one_repeat(design_name, truth, seed):
    """For each estimate: whether its interval covers, its error, and its standard error."""
    design, rng = DESIGNS[design_name], np.random.default_rng(seed)
    imputer = GaussianConditioner(categorical_features=[0] if design.is_category else None)
    tables = multiple_impute(
        imputer, incomplete_table(design, truth["mean"], rng), N_TABLES, random_state=rng
    )
    analyses = [analyse(design, table) for table in tables]
    outcomes = {}
    for name in analyses[0]:
        pooled = pool(*zip(*(each[name] for each in analyses), strict=True), design.n_rows - 4)
        covers = pooled.lower <= truth[name] <= pooled.upper
        outcomes[name] = covers, pooled.estimate - truth[name], pooled.std_error
    return outcomes


def main(repeats=100, *names):
    print(
        "\nCoverage of pooled 95% intervals (bias and spread of the estimate, in standard errors)"
    )
    coverages = []
    for name in names or DESIGNS:
        design = DESIGNS[name]
        truth = truths(design)
        runs = Parallel(-1)(delayed(one_repeat)(name, truth, seed) for seed in range(int(repeats)))
        cells = []
        for estimate in runs[0]:
            covers, errors, std_errors = np.transpose([run[estimate] for run in runs])
            coverages.append(covers.mean())
            bias, spread = np.array([errors.mean(), errors.std()]) / std_errors.mean()
            cells.append(f"{estimate} {covers.mean():.2f} ({bias:+.1f}, {spread:.1f})")
        print(f"  {name:<18}", "   ".join(cells), flush=True)
    print(f"  mean {np.mean(coverages):.3f}, least {np.min(coverages):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
