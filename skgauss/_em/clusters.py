"""Starting mixtures: soft k-means on rows that one Gaussian has completed."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Completed:
    """A sample with its holes filled by a Gaussian's conditional means."""

    sample: Sample
    hidden_covariance: Array  # what the fills lack, on average, of the covariance

    @classmethod
    def of(cls, sample: Sample, gaussian: Components[Dense]) -> "Completed":
        if not np.isnan(sample.X).any():
            return cls(sample, np.zeros((1, 1)))
        filled, weights = sample.X.copy(), sample.weights
        hidden = np.zeros((gaussian.n_columns, gaussian.n_columns))
        for block in gaussian.covariance.layout.split(sample.X, weights):
            conditioned = gaussian.covariance.condition(gaussian.means, block)
            filled[block.rows] = conditioned.deviations()[0].T + gaussian.means
            hidden += conditioned.hidden_scatter(block.weights[None])[0]
        return cls(replace(sample, X=filled), hidden / weights.sum())

    def random_seeds(self, count: int, rng: np.random.Generator) -> Array:
        """Rows drawn by weight, so that dense regions get more clusters."""
        weights = self.sample.weights
        return rng.choice(len(weights), count, replace=False, p=weights / weights.sum())

    def spread_seeds(self, count: int, rng: np.random.Generator) -> Array:
        """Greedy k-means++, so that every separate cluster gets a seed."""
        part = self.sample.take(slice(max(_SEEDING_ROWS, _SEEDING_ROWS_PER_SEED * count)))
        points, weights = part.X, part.weights
        norms = np.vecdot(points, points)
        seeds, nearest = [], np.full(len(points), 4 * norms.max() + 1)
        for _ in range(count):
            # With fewer distinct points than seeds, some must be used twice.
            chances = weights * nearest if nearest.any() else weights
            tried = choose(np.cumsum(chances), rng.random(_SEED_TRIALS))
            distances = np.clip(
                norms[tried, None] - 2 * points[tried] @ points.T + norms, 0, nearest
            )
            spreads = distances @ weights
            best = np.argmax(spreads <= spreads.min() * (1 + _TIE))
            seeds.append(tried[best])
            nearest = distances[best]
        return np.array(seeds)

    def cluster(self, seeds: list[Array]) -> tuple[Moments, list[slice]]:
        """The moments of one clustering from each set of seeds, and where each lies in them."""
        X, weights = self.sample.X, self.sample.weights
        members = [slice(*ends) for ends in pairwise(accumulate(map(len, seeds), initial=0))]
        means = X[np.concatenate(seeds)]
        part = self.sample.take(slice(max(_MOST_DISTANCES // len(means), _SEEDING_ROWS)))
        points, masses = part.X, part.weights / part.weights.sum()
        mean_norm = masses @ np.vecdot(points, points)
        widths, closeness = np.empty(len(means)), np.empty((len(means), len(points)))
        for _ in range(_LLOYD_STEPS):
            np.matmul(2 * means, points.T, out=closeness)
            closeness -= np.vecdot(means, means)[:, None]
            for member in members:
                shares = closeness[member]
                spread = mean_norm - shares.max(axis=0) @ masses
                widths[member] = width = _SOFTNESS * spread + _NARROWEST
                shares *= 1 / width
                normalise(shares, masses)
            counts = closeness.sum(axis=1, keepdims=True)
            means = np.divide(closeness @ points, counts, out=means, where=counts > _UNCLAIMED)
        # The last assignment is an E-step, under round kernels of equal weight.
        spheres = Dense(widths[:, None, None] / 2 * np.eye(X.shape[1]))
        kernels = Components(np.zeros(len(means)), means, spheres)
        _, moments = expect(Rows.in_memory(X, weights), kernels, members)
        hidden = moments.counts[:, None, None] * self.hidden_covariance
        return replace(moments, scatters=moments.scatters + hidden), members
