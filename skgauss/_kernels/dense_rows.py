"""Conditioning a block of rows under dense covariances.

A row costs a factorisation the size of its missing part (from the precision) or of its observed
part (from the covariance). Rows that share a pattern share that factorisation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from .._support.types import Array
from .blocks import Block, Slots
from .covariance import Conditioned
from .linalg import LOG_2PI, diagonals, factorise, outer, row_sums, triangle

# Rows of up to this many columns are transposed, so that inner loops run over rows.
_SHORT_ROW = 12


class DenseConditioned(Conditioned):
    """Adds what the M-step of a dense model needs."""

    def distances(self, precisions: Array) -> Array:
        """(K, n): the squared Mahalanobis distance of the observed cells."""
        deviations = self.deviations()
        return np.einsum("kpn,kpn->kn", precisions @ deviations, deviations)

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """Σ w E[x − μ] and Σ w E[(x − μ)(x − μ)ᵀ] for each component, from (K, n) weights."""
        roots = np.sqrt(weights)[:, None, :]
        scaled = self.deviations() * roots
        return row_sums(scaled, roots)[..., 0], row_sums(scaled, scaled) + self.hidden_scatter(
            weights
        )

    def hidden_scatter(self, weights: Array) -> Array:
        """The weighted sum of the rows' conditional covariances: none, for complete rows."""
        return np.zeros((len(weights), 1, 1))


class CompleteRows(DenseConditioned):
    """Rows with nothing to fill."""

    def __init__(self, means: Array, whiteners: Array, log_dets: Array, values: Array) -> None:
        # Long rows are left as they lie, since transposing them would cost more than it saves.
        rows = (
            values if len(values) > _SHORT_ROW and len(means) == 1 else np.ascontiguousarray(values)
        )
        self._deviations = rows - means[:, :, None]
        self.white = whiteners @ self._deviations
        distances = np.einsum("kpn,kpn->kn", self.white, self.white)
        self.log_densities = (distances + (log_dets[:, None] + len(values) * LOG_2PI)) * -0.5

    def deviations(self) -> Array:
        return self._deviations

    def variances(self) -> Array:
        return np.zeros((*self._deviations.shape[:2], 1))


class SharedPattern(DenseConditioned):
    """Rows that miss the same columns: a regression of those on the rest."""

    def __init__(
        self, matrices: Array, means: Array, block: Block, whiteners: Array, log_dets: Array
    ) -> None:
        self._seen = seen = np.flatnonzero(block.observed)
        self._hidden = hidden = np.flatnonzero(~block.observed)
        self._part = CompleteRows(means[:, seen], whiteners, log_dets, block.values[seen])
        self._shape = (*means.shape, block.values.shape[1])
        across = matrices.take(hidden, axis=1)
        self._slopes = across.take(seen, axis=2) @ whiteners.mT
        self.log_densities = self._part.log_densities
        self.schur_complement = across.take(hidden, axis=2) - self._slopes @ self._slopes.mT

    def deviations(self) -> Array:
        deviations = np.empty(self._shape)
        deviations[:, self._seen] = self._part.deviations()
        deviations[:, self._hidden] = self._slopes @ self._part.white
        return deviations

    def variances(self) -> Array:
        variances = np.zeros((*self._shape[:2], 1))
        variances[:, self._hidden, 0] = diagonals(self.schur_complement)
        return variances

    def hidden_scatter(self, weights: Array) -> Array:
        n_components, n_columns, _ = self._shape
        scatter = np.zeros((n_components, n_columns, n_columns))
        totals = weights.sum(axis=1)[:, None, None]
        scatter[:, self._hidden[:, None], self._hidden] = totals * self.schur_complement
        return scatter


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
        self._source, self._slots, self._observed = source, slots, block.observed
        n_components, n_columns = means.shape
        order, n_rows = slots.columns.shape
        self._bordered = np.empty((n_components, n_columns + 1, n_rows))
        self._bordered[:, -1] = 0
        self._deviations = np.subtract(block.values, means[:, :, None], out=self._bordered[:, :-1])
        self._deviations *= block.observed if n_components == 1 else block.observed.astype(float)
        submatrices = source.entries.take(slots.pairs, axis=0)
        np.copyto(np.einsum("iink->ink", submatrices), 1, where=slots.padded[..., None])
        self._factors = factorise(submatrices.reshape(order, order, -1))

    def _whiten(self, bordered: Array) -> Array:
        """vᵀ A⁻¹ v, for v the slots of a (K, p + 1, n) array. A⁻¹ v waits until it is asked for."""
        vectors = bordered.reshape(len(bordered), -1).T[self._slots.cells]
        self._white = self._factors.whitened(vectors.reshape(len(vectors), -1))
        return np.einsum("qn,qn->n", self._white, self._white)

    @cached_property
    def _solution(self) -> Array:
        return self._factors.solved(self._white)

    def _finish(self, per_pair: Array, per_component: Array | float) -> None:
        """Set the log densities from the terms of −2 log N."""
        per_pair += self._factors.log_determinants
        n_listed = len(self._slots.padded) - self._slots.padded.sum(axis=0)
        n_observed = len(self._observed) - n_listed if self._slots.hold_missing else n_listed
        total = per_pair.reshape(-1, len(self._bordered)).T + LOG_2PI * n_observed
        total += per_component
        self.log_densities = np.multiply(total, -0.5, order="C")

    def _put(self, bordered: Array, values: Array) -> Array:
        """Write (q, n K) values to their slots in a (K, p + 1, n) array; drop its border."""
        cells = self._slots.cells
        bordered.reshape(len(bordered), -1).T[cells] = values.reshape(*cells.shape, -1)
        return bordered[:, :-1]

    def _summed_inverses(self, weights: Array) -> Array:
        """Σ w A⁻¹ over rows, each placed at its own columns: (K, p, p)."""
        n_components, size, _ = self._bordered.shape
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


class FewMissing(_OwnPatterns):
    """The precision form: x₁ − μ₁ = −Λ₁₁⁻¹ Λ₁₂ (x₂ − μ₂), with covariance Λ₁₁⁻¹."""

    def __init__(
        self, precisions: Gatherable, log_dets: Array, means: Array, block: Block, slots: Slots
    ) -> None:
        super().__init__(precisions, means, block, slots)
        pull = precisions.stack @ self._bordered
        explained = self._whiten(pull)
        unfilled = np.einsum("kpn,kpn->kn", pull, self._bordered)
        self._finish(-explained, unfilled + log_dets[:, None])

    @cached_property
    def _completed(self) -> Array:
        return self._put(self._bordered, -self._solution)

    def deviations(self) -> Array:
        return self._completed

    def variances(self) -> Array:
        variances = np.einsum("iin->in", self._factors.inverse())
        return self._put(np.zeros_like(self._bordered), variances)

    def hidden_scatter(self, weights: Array) -> Array:
        return self._summed_inverses(weights)


class FewObserved(_OwnPatterns):
    """The moment form: x − μ = Σ.₂ Σ₂₂⁻¹ (x₂ − μ₂), with covariance Σ − Σ.₂ Σ₂₂⁻¹ Σ₂.."""

    def __init__(self, covariances: Gatherable, means: Array, block: Block, slots: Slots) -> None:
        super().__init__(covariances, means, block, slots)
        self._matrices = covariances.stack[:, :-1, :-1]
        self._finish(self._whiten(self._bordered), 0.0)

    def deviations(self) -> Array:
        deviations = self._matrices @ self._put(np.zeros_like(self._bordered), self._solution)
        deviations *= ~self._observed
        deviations += self._deviations
        return deviations

    def variances(self) -> Array:
        order, n_rows = self._slots.columns.shape
        inverses = self._factors.inverse().reshape(order, order, n_rows, -1).transpose(3, 2, 0, 1)
        across = self._source.stack[:, :, :-1].take(self._slots.columns.T, axis=1)
        explained = np.einsum("knqp,knqp->kpn", np.ascontiguousarray(inverses) @ across, across)
        return np.maximum(diagonals(self._matrices)[..., None] - explained, 0) * ~self._observed

    def hidden_scatter(self, weights: Array) -> Array:
        explained = self._matrices @ self._summed_inverses(weights) @ self._matrices
        return weights.sum(axis=1)[:, None, None] * self._matrices - explained


@dataclass(frozen=True)
class Polynomials:
    """Log densities as polynomials in x − centre: one matrix product serves all components."""

    centre: Array  # (p,)
    coefficients: Array  # (K, terms), of the upper triangle of [x, 1] [x, 1]ᵀ

    @classmethod
    def of(cls, precisions: Array, log_dets: Array, offsets: Array, centre: Array) -> "Polynomials":
        n_components, n_columns = offsets.shape
        forms = np.empty((n_components, n_columns + 1, n_columns + 1))
        np.negative(precisions, out=forms[:, :-1, :-1])
        pull = forms[:, :-1, -1] = np.vecdot(precisions, offsets[:, None])
        forms[:, -1, -1] = -(np.vecdot(pull, offsets) + log_dets + n_columns * LOG_2PI)
        rows, columns, places = triangle(n_columns + 1)
        coefficients = forms[:, rows, columns]
        coefficients[:, places.diagonal()] /= 2
        return cls(centre, coefficients)


class ExpandedRows(DenseConditioned):
    """Complete rows under many components, by way of their products of pairs of columns."""

    def __init__(self, polynomials: Polynomials, means: Array, values: Array) -> None:
        n_columns, n_rows = values.shape
        self._offsets = means - polynomials.centre
        self._points = points = np.ones((n_columns + 1, n_rows))
        np.subtract(values, polynomials.centre[:, None], out=points[:-1])
        self._terms = np.empty((polynomials.coefficients.shape[1], n_rows))
        start = 0
        for j in range(n_columns + 1):
            stop = start + n_columns + 1 - j
            np.multiply(points[j:], points[j], out=self._terms[start:stop])
            start = stop
        coefficients = polynomials.coefficients
        # The longer axis is made the contiguous one, since what follows runs along it.
        order: Literal["C", "F"] = "F" if len(coefficients) > n_rows else "C"
        self.log_densities = np.matmul(coefficients, self._terms, order=order)

    def deviations(self) -> Array:
        return self._points[:-1] - self._offsets[:, :, None]

    def variances(self) -> Array:
        return np.zeros((*self._offsets.shape, 1))

    def moments(self, weights: Array) -> tuple[Array, Array]:
        raw = row_sums(weights, self._terms).take(triangle(len(self._points))[2], axis=1)
        counts, sums = raw[:, -1, -1:], raw[:, :-1, -1]
        first = sums - counts * self._offsets
        cross = first[:, :, None] * self._offsets[:, None, :]
        return first, raw[:, :-1, :-1] - cross - cross.mT - counts[..., None] * outer(self._offsets)
