"""A mixture in the course of being merged, and the cost of merging two of its components."""

from collections.abc import Callable

import numpy as np

from .._kernels.components import Components, merge_groups
from .._kernels.covariance import Covariance
from .._kernels.definite import kept_definite, widening
from .._kernels.dense import Dense
from .._kernels.layout import BLOCK_NUMBERS
from .._kernels.linalg import factorise
from .._kernels.products import Overlaps
from .._support.types import Array

Index = Array | slice
# Stands in for a weight of 0, so that every pair has shares.
_LIGHTEST = 1e-300


class Merging:
    """Working copies of the components, with the component axis last."""

    def __init__(self, components: Components[Dense]) -> None:
        self.weights = np.maximum(components.weights, _LIGHTEST)
        self.means = components.means.T.copy()
        self.matrices = components.covariance.matrices.T.copy()
        self.log_dets = components.covariance.log_determinants.copy()
        self._widening = widening(components.n_columns)

    def __len__(self) -> int:
        return len(self.weights)

    def pick(self, index: Index) -> tuple[Array, Array, Array, Array]:
        """Weights, means, covariances and log determinants. A slice gives views."""
        arrays = self.weights, self.means, self.matrices, self.log_dets
        weights, means, matrices, log_dets = (
            array[..., index] if isinstance(index, slice) else array.take(index, axis=-1)
            for array in arrays
        )
        return weights, means, matrices, log_dets

    def merged(self, first: Index, second: Index) -> tuple[Array, Array, Array]:
        """The weight, mean and covariance of each pair. Either side may be one component."""
        our_weights, our_means, ours, _ = self.pick(first)
        their_weights, their_means, theirs, _ = self.pick(second)
        weights = our_weights + their_weights
        our_share, their_share = our_weights / weights, their_weights / weights
        gaps = their_means - our_means
        steps = gaps * their_share
        matrices = np.multiply(steps[:, None], gaps, order="C")
        matrices += ours
        matrices *= our_share
        matrices += their_share * theirs
        # The merge of a far pair is so long that round-off could leave it no width.
        variances = matrices.reshape(len(gaps) ** 2, -1)[:: len(gaps) + 1]
        variances *= self._widening
        return weights, our_means + steps, matrices

    def merge(self, first: Index, second: Index) -> None:
        """Put each pair's merge in the place of its first."""
        weights, means, matrices = self.merged(first, second)
        self.weights[first], self.means[:, first] = weights, means
        self.matrices[..., first] = matrices
        self.log_dets[first] = factorise(matrices).log_determinants

    def move(self, source: int, target: int) -> None:
        for array in (self.weights, self.means, self.matrices, self.log_dets):
            array[..., target] = array[..., source]

    def keep(self, index: Index) -> None:
        self.weights, self.means, self.matrices, self.log_dets = self.pick(index)

    def costs(self, cost: "Cost", first: Array, second: Array) -> Array:
        """The costs of any number of pairs, in bounded memory."""
        fitting = BLOCK_NUMBERS // len(self.means) ** 2
        # Short batches are slow, but in many dimensions a long one would not fit in memory.
        step = max(fitting // 4, min(256, 16 * fitting), 1)
        pieces = (slice(start, start + step) for start in range(0, len(first), step))
        return np.concatenate([cost(self, first[piece], second[piece]) for piece in pieces])


def merged_groups(components: Components[Covariance], groups: Array) -> Components[Dense]:
    """`merge_groups`, with covariances that can be factored however far apart the members are."""
    merged = merge_groups(components, groups)
    return Components(merged.log_weights, merged.means, kept_definite(merged.covariance.matrices))


Cost = Callable[[Merging, Index, Index], Array]


def runnalls_cost(state: Merging, first: Index, second: Index) -> Array:
    """Twice Runnalls' bound on the KL divergence that each merge causes."""
    log_dets = factorise(state.merged(first, second)[2]).log_determinants
    ours = state.weights[first] * (log_dets - state.log_dets[first])
    return ours + state.weights[second] * (log_dets - state.log_dets[second])


def dissimilarity(state: Merging, first: Index, second: Index) -> Array:
    """−4 log similarity, up to a constant."""
    _, our_means, ours, our_log_dets = state.pick(first)
    _, their_means, theirs, their_log_dets = state.pick(second)
    overlaps = Overlaps(their_means - our_means, ours + theirs)
    return -4 * overlaps.log_values - our_log_dets - their_log_dets
