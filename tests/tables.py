"""Small tables and distributions with known structure, and slow, plain reference calculations."""

import numpy as np
from scipy import stats

from skgauss import FactorAnalysisEM, Gaussian, GaussianConditioner, Mixture, MixtureReducer

ESTIMATORS = [FactorAnalysisEM, GaussianConditioner, MixtureReducer]
LOADINGS = np.array([[0.9, 0], [0.8, 0.2], [0.7, 0.3], [0, 0.9], [0.2, 0.8], [0.3, 0.7]])


def two_factors(n_rows=300, seed=0):
    """Six columns of variance 1."""
    rng = np.random.default_rng(seed)
    noise = np.sqrt(1 - (LOADINGS**2).sum(axis=1))
    return rng.normal(size=(n_rows, 2)) @ LOADINGS.T + noise * rng.normal(size=(n_rows, 6))


def factor_table(n_rows, n_columns, n_factors, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_columns))
    return common + rng.normal(size=common.shape) * rng.uniform(0.5, 1.5, n_columns)


def curved(n_rows=600, seed=0):
    """Columns that are noisy functions of the first."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, n_rows)
    return np.column_stack([x, x**2, np.sin(2 * x), np.exp(x)]) + 0.1 * rng.normal(size=(n_rows, 4))


def hide(X, rate=0.15, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < rate, np.nan, X)


def rmse(filled, truth, holed):
    return np.sqrt(np.mean((filled - truth)[np.isnan(holed)] ** 2))


def random_covariances(rng, count, size):
    roots = rng.normal(size=(count, size, size + 3))
    return roots @ roots.mT / (size + 3)


def random_gaussian(size, seed=0, names=None):
    rng = np.random.default_rng(seed)
    return Gaussian(rng.normal(size=size), random_covariances(rng, 1, size)[0], names)


def random_mixture(count, size, seed=0, names=None):
    rng = np.random.default_rng(seed)
    means = 2 * rng.normal(size=(count, size))
    return Mixture(rng.gamma(2, size=count), means, random_covariances(rng, count, size) / 2, names)


def condition_row(mean, covariance, row):
    """The textbook formulas: log density, conditional mean, and covariance (0 where observed)."""
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0, mean, covariance
    block = covariance[np.ix_(seen, seen)]
    slopes = covariance[:, seen] @ np.linalg.inv(block)
    return (
        stats.multivariate_normal(mean[seen], block).logpdf(row[seen]),
        mean + slopes @ (row[seen] - mean[seen]),
        covariance - slopes @ covariance[seen],
    )
