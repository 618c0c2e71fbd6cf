"""EM steps for a factor model.

The two that hide the factors are parameter-expanded: they also fit the factors' mean and
covariance, and fold those into the loadings. That costs nothing, and removes the slowest modes of
plain EM.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._em.expectation import expect
from .._em.loop import Control
from .._kernels.blocks import Block
from .._kernels.components import Components, as_dense
from .._kernels.layout import LowRankLayout
from .._kernels.linalg import LOG_2PI, factorise, outer, row_sums, triangle, whiten
from .._kernels.low_rank import LowRank
from .._support.types import Array
from .._tables.rows import Rows, Sums
from .model import FactorModel
from .newton import fit_noise

# From (p, k) vectors V to S V, for S the correlation matrix, which need not be formed.
Multiply = Callable[[Array], Array]


def multiply_by_rows(rows: Rows, vectors: Array) -> Array:
    """S V as Xᵀ (X V), with 0 at missing cells."""
    return rows.sum(partial(_block_product, vectors), LowRankLayout(rank=1))[0] / rows.weight


def _block_product(vectors: Array, block: Block) -> Sums:
    return (((vectors.T @ block.values * block.weights) @ block.values.T).T,)


def complete_step(multiply: Multiply, n_columns: int, parameters: Array) -> tuple[float, Array]:
    """Without missing cells, a step needs only one product with the correlation matrix."""
    model = FactorModel.unpack(parameters, n_columns)
    covariance = LowRank(model.loadings, model.noise)
    whitener, _ = covariance.factor_whitener()
    directions = covariance.precision_factor
    product = multiply(directions)
    explained = directions.T @ product
    trace = (1 / model.noise).sum() - explained.trace()
    objective = -(n_columns * LOG_2PI + covariance.log_determinants[0] + trace) / 2
    # The factors' expected second moment is whitenerᵀ (I + explained) whitener.
    expansion, _ = whiten(whitener.T @ (np.eye(len(explained)) + explained) @ whitener)
    loadings = product @ (whitener @ expansion.T)
    noise = 1 - np.einsum("pk,pk->p", loadings, loadings)
    return objective, FactorModel(model.mean, loadings, noise).pack()


def observed_step(rows: Rows, parameters: Array, ridge: Array | None = None) -> tuple[float, Array]:
    """Regress each column on the factors and 1, over the rows that observe it.

    A (k + 1, k + 1) `ridge` shrinks the regressions, and the step then need not climb.
    """
    model = FactorModel.unpack(parameters, rows.n_columns)
    current = model.gaussian()
    statistic = partial(_block_sums, current)
    log_likelihood, overall, normal, cross, squares = rows.sum(statistic, current.covariance.layout)
    places = triangle(len(cross))[2]
    normal = normal.take(places, axis=0)
    if ridge is not None:
        normal += ridge[..., None]
    coefficients = factorise(normal).solve(cross)
    noise = (squares - np.einsum("kp,kp->p", coefficients, cross)) / rows.counts
    slopes, intercepts = coefficients[:-1].T, coefficients[-1]
    moments = overall[places] / rows.weight
    centre = moments[-1, :-1]
    loadings = slopes @ np.linalg.cholesky(moments[:-1, :-1] - outer(centre))
    updated = FactorModel(model.mean + intercepts + slopes @ centre, loadings, noise)
    return float(log_likelihood) / rows.weight, updated.pack()


def _block_sums(current: Components[LowRank], block: Block) -> Sums:
    """With u = [z, 1]: the log-likelihood, Σ u uᵀ, and for each column Σ u uᵀ, Σ u x and Σ x²."""
    factors = current.covariance.condition(current.means, block)
    rank, n_rows = factors.scores.shape
    points = np.vstack([factors.scores, np.ones(n_rows)])
    weighted = points * block.weights
    rows, columns, _ = triangle(rank + 1)
    if block.is_shared:
        moments = row_sums(weighted, points)
        moments[:-1, :-1] += block.weights.sum() * factors.score_covariances()[..., 0]
        products = moments[rows, columns, None]
    else:
        products = weighted[rows] * points[columns]
        products[columns < rank] += factors.score_covariances()[triangle(rank)[:2]] * block.weights
    return (
        factors.log_densities[0] @ block.weights,
        products.sum(axis=1),
        row_sums(products, factors.observed),
        row_sums(weighted, factors.residuals),
        np.dot(np.square(factors.residuals), block.weights),
    )


def exact_step(rows: Rows, tol: float, parameters: Array) -> tuple[float, Array]:
    """Only the holes are hidden, and the M-step is Newton's method on the noise variances."""
    model = FactorModel.unpack(parameters, rows.n_columns)
    log_likelihood, moments = expect(rows, as_dense(model.gaussian()))
    covariance = moments.scatters[0] / moments.counts[0]
    # The E-step costs n p² and a Newton step p³, so n / p of them at most keep the two in balance.
    control = Control(tol, max_iter=max(round(rows.weight) // rows.n_columns, 1))
    profile, _ = fit_noise(covariance, model.n_factors, model.noise, control)
    # Loadings are known only up to a rotation. Extrapolating needs the one nearest the last.
    loadings = profile.loadings()
    left, _, right = np.linalg.svd(loadings.T @ model.loadings)
    updated = FactorModel(moments.means[0], loadings @ left @ right, profile.noise)
    return log_likelihood / rows.weight, updated.pack()
