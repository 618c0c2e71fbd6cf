"""Conditioning rows that are complete, or that share their holes, under dense covariances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .._support.types import Array
from .blocks import Block
from .covariance import Conditioned
from .linalg import LOG_2PI, diagonals, outer, row_sums, triangle

# Rows of up to this many columns are transposed, so that inner loops run over rows.
_SHORT_ROW = 12


class DenseConditioned(Conditioned):
    """Adds what the M-step of a dense model needs."""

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
class Polynomials:
    """Log densities as polynomials in x − centre: one matrix product serves all components."""

    centre: Array  # (p,)
    forms: Array  # (K, p + 1, p + 1): −2 log N is zᵀ A z, for z = [x − centre, 1]

    @classmethod
    def of(cls, precisions: Array, log_dets: Array, offsets: Array, centre: Array) -> "Polynomials":
        n_components, n_columns = offsets.shape
        forms = np.empty((n_components, n_columns + 1, n_columns + 1))
        forms[:, :-1, :-1] = precisions
        pull = np.vecdot(precisions, offsets[:, None])
        forms[:, :-1, -1] = forms[:, -1, :-1] = -pull
        forms[:, -1, -1] = np.vecdot(pull, offsets) + log_dets + n_columns * LOG_2PI
        return cls(centre, forms)

    @cached_property
    def coefficients(self) -> Array:
        """(K, terms): those of log N, for the upper triangle of z zᵀ."""
        rows, columns, places = triangle(len(self.centre) + 1)
        coefficients = -self.forms[:, rows, columns]
        coefficients[:, places.diagonal()] /= 2
        return coefficients

    @cached_property
    def side_by_side(self) -> Array:
        """(p + 1, (p + 1) K): zᵀ times this gives each entry of A z for every component."""
        return self.forms.T.reshape(len(self.centre) + 1, -1)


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
