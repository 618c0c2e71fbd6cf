"""A mixture in the course of being merged, and the cost of merging two of its components."""

from collections.abc import Callable

import numpy as np

from .._kernels.components import Components, merge_groups
from .._kernels.covariance import Covariance
from .._kernels.definite import kept_definite, widening
from .._kernels.dense import Dense
from .._kernels.layout import slices
from .._kernels.linalg import factorise
from .._kernels.products import Overlaps
from .._support.types import Array

# Stands in for a weight of 0, so that every pair has shares.
_LIGHTEST = 1e-300


class Stack:
    """Working copies of components, with the component axis last.

    Each is one column of `numbers`, so that it is picked or moved in one operation.
    """

    def __init__(self, numbers: Array, n_columns: int) -> None:
        self.numbers, self.n_columns = numbers, n_columns
        self.weights, self.means = numbers[0], numbers[1 : 1 + n_columns]
        self.matrices = numbers[1 + n_columns :].reshape(n_columns, n_columns, *numbers.shape[1:])

    @classmethod
    def of(cls, components: Components[Dense]) -> "Stack":
        size, n_columns = components.means.shape
        stack = cls(np.empty((1 + n_columns + n_columns**2, size)), n_columns)
        stack.put(
            slice(None),
            np.maximum(components.weights, _LIGHTEST),
            components.means.T,
            components.covariance.matrices.T,
        )
        return stack

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int | slice | Array) -> "Stack":
        """Only an array of positions gives a copy."""
        if isinstance(index, np.ndarray):
            return Stack(self.numbers.take(index, axis=1), self.n_columns)
        return Stack(self.numbers[:, index], self.n_columns)

    def put(
        self, index: int | slice | Array, weights: Array, means: Array, matrices: Array
    ) -> None:
        self.weights[index] = weights
        self.means[:, index] = means
        self.matrices[..., index] = matrices

    def merge(self, first: int | Array, second: int | Array) -> None:
        """Put each pair's merge in the place of its first."""
        self.put(first, *_merged(self[first], self[second]))

    def pairwise(self, measure: "Measure", first: Array, second: Array) -> Array:
        """The measure of any number of pairs, in bounded memory."""
        values = np.empty(len(first))
        for piece in slices(len(first), self.n_columns**2):
            values[piece] = measure(self[first[piece]], self[second[piece]])
        return values


def _merged(ours: Stack, theirs: Stack) -> tuple[Array, Array, Array]:
    """The weight, mean and covariance of each pair. Either side may be one component."""
    weights = ours.weights + theirs.weights
    our_share, their_share = ours.weights / weights, theirs.weights / weights
    gaps = theirs.means - ours.means
    steps = gaps * their_share
    matrices = np.multiply(steps[:, None], gaps, order="C")
    matrices += ours.matrices
    matrices *= our_share
    matrices += their_share * theirs.matrices
    # The merge of a far pair is so long that round-off could leave it no width.
    variances = matrices.reshape(len(gaps) ** 2, -1)[:: len(gaps) + 1]
    variances *= widening(len(gaps))
    return weights, ours.means + steps, matrices


def merged_groups(components: Components[Covariance], groups: Array) -> Components[Dense]:
    """`merge_groups`, with covariances that can be factored however far apart the members are."""
    merged = merge_groups(components, groups)
    return Components(merged.log_weights, merged.means, kept_definite(merged.covariance.matrices))


# A function f of pairs, by which merging a and b costs f(a, b) − (f(a, a) + f(b, b)) / 2.
Measure = Callable[[Stack, Stack], Array]


def spread(ours: Stack, theirs: Stack) -> Array:
    """Its cost is twice Runnalls' bound on the KL divergence that the merge causes."""
    weights, _, matrices = _merged(ours, theirs)
    return weights * factorise(matrices).log_determinants


def separation(ours: Stack, theirs: Stack) -> Array:
    """Its cost is −log similarity."""
    return -Overlaps(theirs.means - ours.means, ours.matrices + theirs.matrices).log_values
