"""Starting mixtures: soft k-means on rows that one Gaussian has completed."""

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from .._kernels.components import Components, choose
from .._kernels.dense import Dense
from .._kernels.linalg import normalise
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.sample import Sample
from .expectation import Moments, expect

# Assignments are soft, on this share of the mean squared distance to a centre. They therefore
# overlap, which steadies small clusters, and no tie is left for round-off to break.
_SOFTNESS = 0.2
# Keeps assignments defined when every row sits on a centre.
_NARROWEST = 1e-6
_LLOYD_STEPS = 3
# Lloyd's steps use as many rows as keep their distances to this number.
_MOST_DISTANCES = 2**19
# A centre with a smaller share of the rows stays where it is.
_UNCLAIMED = 1e-100
# Candidates for a seed that lower the spread within this share of each other are tied.
_TIE = 1e-4
# Each seed is the best of this many candidates, judged on this many rows.
_SEED_TRIALS = 16
_SEEDING_ROWS, _SEEDING_ROWS_PER_SEED = 2048, 8


def completed(X: Array, weights: Array, gaussian: Components[Dense]) -> tuple[Array, Array]:
    """Rows filled by a Gaussian's conditional means, and what those lack of the covariance."""
    unknown = np.zeros((gaussian.n_columns, gaussian.n_columns))
    if not np.isnan(X).any():
        return X, unknown
    filled = np.empty_like(X)
    for block in gaussian.covariance.layout.split(X, weights):
        conditioned = gaussian.covariance.condition(gaussian.means, block)
        filled[block.rows] = conditioned.deviations()[0].T + gaussian.means
        unknown += conditioned.hidden_scatter(block.weights[None])[0]
    return filled, unknown / weights.sum()


def random_seeds(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows drawn by weight, so that dense regions get more clusters."""
    return rng.choice(len(weights), count, replace=False, p=weights / weights.sum())


def spread_seeds(sample: Sample, count: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++, so that every separate cluster gets a seed."""
    part = sample.take(slice(max(_SEEDING_ROWS, _SEEDING_ROWS_PER_SEED * count)))
    points, weights = part.X, part.weights
    norms = np.vecdot(points, points)
    seeds, nearest = [], np.full(len(points), 4 * norms.max() + 1)
    for _ in range(count):
        # With fewer distinct points than seeds, some must be used twice.
        chances = weights * nearest if nearest.any() else weights
        tried = choose(np.cumsum(chances), rng.random(_SEED_TRIALS))
        distances = np.clip(norms[tried, None] - 2 * points[tried] @ points.T + norms, 0, nearest)
        spreads = distances @ weights
        best = np.argmax(spreads <= spreads.min() * (1 + _TIE))
        seeds.append(tried[best])
        nearest = distances[best]
    return np.array(seeds)


def cluster(
    sample: Sample, unknown: Array, seeds: list[Array], metrics: Array | None = None
) -> Moments:
    """The moments of one clustering of `completed` rows from each set of seeds, end to end.

    Each clustering may weight the columns' squared differences by its own row of `metrics`.
    """
    X, sizes = sample.X, list(map(len, seeds))
    members = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    metrics = np.ones((len(seeds), X.shape[1])) if metrics is None else metrics
    means = X[np.concatenate(seeds)]
    scales = metrics.repeat(sizes, axis=0)
    part = sample.take(slice(max(_MOST_DISTANCES // len(means), _SEEDING_ROWS)))
    points, masses = part.X, part.weights / part.weights.sum()
    mean_norms = metrics @ (masses @ points**2)
    widths = np.empty(len(means))
    closeness = np.empty((len(means), len(points)))
    for _ in range(_LLOYD_STEPS):
        np.matmul(2 * means * scales, points.T, out=closeness)
        closeness -= np.vecdot(means * scales, means)[:, None]
        for member, mean_norm in zip(members, mean_norms, strict=True):
            shares = closeness[member]
            spread = mean_norm - shares.max(axis=0) @ masses
            widths[member] = width = _SOFTNESS * spread + _NARROWEST
            shares *= 1 / width
            normalise(shares, masses)
        counts = closeness.sum(axis=1, keepdims=True)
        means = np.divide(closeness @ points, counts, out=means, where=counts > _UNCLAIMED)
    # The last assignment is an E-step, under kernels of equal weight.
    matrices = (widths[:, None] / 2 / scales)[:, None] * np.eye(X.shape[1])
    kernels = Components(np.zeros(len(means)), means, Dense(matrices))
    _, moments = expect(Rows.in_memory(X, sample.weights), kernels, members)
    return replace(moments, scatters=moments.scatters + moments.counts[:, None, None] * unknown)
