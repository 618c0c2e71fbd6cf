"""What a factor model leaves in its residuals, for other models to explain.

All pairs of columns would cost more than the fit. So the residuals are added into a few sums with
random signs, and each sum is set against each column. The sum of squares of those correlations is
on average that of all the pairs', whatever the columns' order.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._em.priors import predictive_widening
from .._factors.model import FactorModel
from .._kernels.blocks import Block
from .._kernels.low_rank import FactorPosterior, LowRank
from .._support.types import Array
from .._tables.rows import Rows, Sums

_SUMS = 32


@dataclass(frozen=True)
class Leftovers:
    rows: Rows
    excess: Array  # (sums, p): the residuals' correlations, less those that the model expects
    chance: float  # their mean square, if the model were true
    # The variance of the rows' squared distances over that of a Gaussian's.
    spread: float

    @classmethod
    def of(cls, model: FactorModel, rows: Rows) -> "Leftovers":
        size, covariance = rows.n_columns, LowRank(model.loadings, model.noise)
        count = min(_SUMS, size)
        signs = np.random.default_rng(0).choice([-1, 1], size)[:, None]
        adder = (signs * (np.arange(size)[:, None] % count == np.arange(count))).astype(np.float32)
        statistic = partial(_block_sums, covariance, model.mean, adder)
        products, fourths, squared_gaps = rows.sum(statistic, covariance.layout)
        overlaps = rows.counts * rows.counts.mean() / rows.weight
        # Each sum holds a column's own residual too, which has variance 1.
        excess = (products - adder.T * rows.counts) / overlaps
        # The factors have used up some of the rows' freedom.
        widening = predictive_widening(rows.counts.mean(), model.n_factors)
        chance = float(np.mean(fourths / overlaps**2) * widening)
        return cls(rows, excess, chance, float(squared_gaps / (2 * rows.counts.sum())))

    @property
    def gain(self) -> float:
        """About the share of the model's squared error that a full covariance would remove."""
        rows = self.rows
        signal = (np.square(self.excess).mean() - self.chance) * len(self.excess)
        coverage = rows.counts.mean() / rows.weight
        # Estimating a slope for every column gives some of the signal back.
        noise = rows.n_columns / rows.counts.mean() / coverage
        return float(coverage * max(signal, 0) ** 2 / (abs(signal) + noise))

    @property
    def n_missed_factors(self) -> int:
        """By the singular values that noise would not have."""
        edge = self.chance * np.sqrt(self.excess.shape).sum() ** 2
        count = np.count_nonzero(np.linalg.eigvalsh(self.excess @ self.excess.T) > 2 * edge)
        # A missed factor also bends the others, which shows as a second value.
        return int(count + 1) // 2


def _block_sums(covariance: LowRank, mean: Array, adder: Array, block: Block) -> Sums:
    """For each sum s and residual u, Σ E[s u] and Σ s² u²; and Σ (distance² − cells)²."""
    factors = FactorPosterior(covariance, mean, block)
    scores, scales = factors.scores.T, covariance.noise_variances**-0.5
    # Single precision is ample for correlations, and halves the cost of the products.
    single = partial(np.asarray, dtype=np.float32)
    loadings = single(covariance.loadings * scales[:, None])
    residuals = single((factors.residuals.T - scores @ covariance.loadings.T) * scales)
    observed = single(np.broadcast_to(block.observed.T, residuals.shape))
    residuals *= observed
    squares, sums, weights = np.square(residuals), residuals @ adder, single(block.weights)
    products = (sums.T * weights) @ residuals

    # A row's residuals all lack the error of its scores, whose covariance is V.
    shape = adder.shape[1], loadings.shape[1]
    summed_loadings = observed @ (adder[:, :, None] * loadings[:, None]).reshape(len(adder), -1)
    spreads = summed_loadings.reshape(-1, *shape) @ single(factors.score_covariances().T)
    by_factor = (spreads.reshape(len(weights), -1).T * weights) @ observed
    products += np.einsum("skp,pk->sp", by_factor.reshape(*shape, -1), loadings)

    gaps = squares.sum(axis=1) + np.vecdot(scores, scores) - observed.sum(axis=1)
    fourths = (np.square(sums).T * weights) @ squares
    # The fit has fixed a residual's own variance, so that adds nothing by chance.
    fourths -= np.square(adder.T) * (weights @ np.square(squares))
    return products, fourths, block.weights @ gaps**2
