"""Conditioning rows that each have their own holes, under dense covariances.

A row costs a factorisation the size of its missing part (from the precision) or of its observed
part (from the covariance).
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._support.types import Array
from .blocks import Block, Slots
from .dense_rows import DenseConditioned, Polynomials
from .linalg import LOG_2PI, diagonals, factorise


@dataclass(frozen=True)
class Gatherable:
    """A stack of matrices, with a border of zeros for padded slots, arranged for two uses."""

    stack: Array  # (K, p + 1, p + 1), for products
    entries: Array  # ((p + 1)², K), for gathering each row's submatrix

    @classmethod
    def of(cls, matrices: Array) -> "Gatherable":
        n_components, n_columns, _ = matrices.shape
        stack = np.zeros((n_components, n_columns + 1, n_columns + 1))
        stack[:, :-1, :-1] = matrices
        return cls(stack, np.ascontiguousarray(stack.reshape(n_components, -1).T))


class _OwnPatterns(DenseConditioned):
    """Rows that each factor their own submatrix, of the precision or of the covariance."""

    def __init__(self, source: Gatherable, means: Array, block: Block, slots: Slots) -> None:
        self._source, self._means, self._block, self._slots = source, means, block, slots
        submatrices = source.entries.take(slots.pairs, axis=0)
        np.einsum("iink->ink", submatrices)[slots.padded] = 1
        self._factors = factorise(submatrices.reshape(*submatrices.shape[:2], -1))

    def _differences(self) -> Array:
        """(K, p + 1, n): the rows less each mean, with a border of zeros."""
        (n_components, n_columns), values = self._means.shape, self._block.values
        bordered = np.empty((n_components, n_columns + 1, values.shape[1]))
        bordered[:, -1] = 0
        np.subtract(values, self._means[:, :, None], out=bordered[:, :-1])
        return bordered

    @cached_property
    def _bordered(self) -> Array:
        """The same, with 0 at the holes."""
        bordered, observed = self._differences(), self._block.observed
        bordered[:, :-1] *= observed if len(bordered) == 1 else observed.astype(float)
        return bordered

    def _at_slots(self, bordered: Array) -> Array:
        """(q, n, K) entries of a (K, p + 1, n) array."""
        return bordered.reshape(len(bordered), -1).T[self._slots.cells]

    def _whiten(self, vectors: Array) -> Array:
        """(n, K) vᵀ A⁻¹ v, for (q, n, K) vectors. A⁻¹ v waits until it is asked for."""
        self._white = self._factors.whitened(vectors.reshape(len(vectors), -1))
        return np.einsum("qn,qn->n", self._white, self._white).reshape(vectors.shape[1:])

    @cached_property
    def _solution(self) -> Array:
        return self._factors.solved(self._white)

    def _finish(self, terms: Array, n_dimensions: Array) -> None:
        """Set the log densities from the other (n, K) terms of −2 log N, which are overwritten."""
        terms += self._factors.log_determinants.reshape(terms.shape)
        self.log_densities = np.add(terms.T, LOG_2PI * n_dimensions, order="C")
        self.log_densities *= -0.5

    def _put(self, bordered: Array, values: Array) -> Array:
        """Write (q, n K) values to their slots in a (K, p + 1, n) array; drop its border."""
        cells = self._slots.cells
        bordered.reshape(len(bordered), -1).T[cells] = values.reshape(*cells.shape, -1)
        return bordered[:, :-1]

    def _summed_inverses(self, weights: Array) -> Array:
        """Σ w A⁻¹ over rows, each placed at its own columns: (K, p, p)."""
        n_components, size, _ = self._source.stack.shape
        inverses = self._factors.inverse()
        inverses *= weights.T.ravel()
        pairs = self._slots.pairs.ravel()
        if n_components == 1:
            sums = np.bincount(pairs, inverses.ravel(), size * size)
        else:
            adder = (np.ones(len(pairs)), pairs, np.arange(len(pairs) + 1))
            matrix = sparse.csc_array(adder, shape=(size * size, len(pairs)))
            sums = (matrix @ inverses.reshape(-1, n_components)).T
        return sums.reshape(n_components, size, size)[:, :-1, :-1]


class _PrecisionForm(_OwnPatterns):
    """x₁ − μ₁ = −Λ₁₁⁻¹ Λ₁₂ (x₂ − μ₂), with covariance Λ₁₁⁻¹."""

    @property
    @abstractmethod
    def _completed(self) -> Array:
        """The `deviations`, which are kept."""

    def deviations(self) -> Array:
        return self._completed

    def variances(self) -> Array:
        variances = np.einsum("iin->in", self._factors.inverse())
        return self._put(
            np.zeros((*self._source.stack.shape[:2], len(self._block.weights))), variances
        )

    def hidden_scatter(self, weights: Array) -> Array:
        return self._summed_inverses(weights)


class FewMissing(_PrecisionForm):
    """Each component starts with its own mean in the holes."""

    def __init__(
        self, precisions: Gatherable, log_dets: Array, means: Array, block: Block, slots: Slots
    ) -> None:
        super().__init__(precisions, means, block, slots)
        pulls = precisions.stack @ self._bordered
        explained = self._whiten(self._at_slots(pulls))
        distances = np.einsum("kpn,kpn->kn", pulls, self._bordered).T - explained
        self._finish(distances + log_dets, means.shape[1] - slots.counts)

    @cached_property
    def _completed(self) -> Array:
        return self._put(self._bordered, -self._solution)


class ExpandedFewMissing(_PrecisionForm):
    """All components start with one centre in the holes, so that one product serves them all."""

    def __init__(
        self,
        precisions: Gatherable,
        polynomials: Polynomials,
        means: Array,
        block: Block,
        slots: Slots,
    ) -> None:
        super().__init__(precisions, means, block, slots)
        self._centre, (n_columns, n_rows) = polynomials.centre, block.values.shape
        points = np.ones((n_rows, n_columns + 1))
        np.multiply(block.values.T - self._centre, block.observed.T, out=points[:, :-1])
        pulls = (points @ polynomials.side_by_side).reshape(*points.shape, -1)
        terms = (points[:, None] @ pulls)[:, 0]
        pulls[:, -1] = 0
        terms -= self._whiten(pulls[np.arange(n_rows), slots.columns])
        # The polynomials count every column's log 2π already.
        self._finish(terms, -slots.counts)

    @cached_property
    def _completed(self) -> Array:
        starts = (self._centre - self._means).T.take(self._slots.columns, axis=0, mode="clip")
        return self._put(self._differences(), starts - self._solution.reshape(starts.shape))


class FewObserved(_OwnPatterns):
    """The moment form: x − μ = Σ.₂ Σ₂₂⁻¹ (x₂ − μ₂), with covariance Σ − Σ.₂ Σ₂₂⁻¹ Σ₂.."""

    def __init__(self, covariances: Gatherable, means: Array, block: Block, slots: Slots) -> None:
        super().__init__(covariances, means, block, slots)
        self._matrices = covariances.stack[:, :-1, :-1]
        self._finish(self._whiten(self._at_slots(self._bordered)), slots.counts)

    def deviations(self) -> Array:
        deviations = self._matrices @ self._put(np.zeros_like(self._bordered), self._solution)
        deviations *= ~self._block.observed
        deviations += self._bordered[:, :-1]
        return deviations

    def variances(self) -> Array:
        order, n_rows = self._slots.columns.shape
        inverses = self._factors.inverse().reshape(order, order, n_rows, -1).transpose(3, 2, 0, 1)
        across = self._source.stack[:, :, :-1].take(self._slots.columns.T, axis=1)
        explained = np.einsum("knqp,knqp->kpn", np.ascontiguousarray(inverses) @ across, across)
        return (
            np.maximum(diagonals(self._matrices)[..., None] - explained, 0) * ~self._block.observed
        )

    def hidden_scatter(self, weights: Array) -> Array:
        explained = self._matrices @ self._summed_inverses(weights) @ self._matrices
        return weights.sum(axis=1)[:, None, None] * self._matrices - explained
