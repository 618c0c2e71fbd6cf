"""What rows tell about a Gaussian's moments: its covariances, in `triu` order, then its means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from .._kernels.blocks import zero_filled
from .._kernels.linalg import triangle
from .._support.limits import MAX_WORKING_NUMBERS
from .._support.types import Array
from .._tables.rows import Rows, Sums, add, add_all, standard_rows

# Inference holds about this many square matrices with a row for each moment.
_WORKING_MATRICES = 8
# Rows are taken so many at a time that their p x p matrices hold this many numbers.
_BATCH_NUMBERS = 2**21


@dataclass(frozen=True)
class Information:
    """The two halves of a sandwich, for an objective that is summed over rows."""

    curvature: Array  # minus its second derivative in the moments
    spread: Array  # the covariance of its gradient
    slope: Array | None = None  # (p, p), its gradient in the covariance matrix

    @classmethod
    def of_rows(
        cls, rows: Rows, mean: Array, covariance: Array, are_sampled: bool
    ) -> "Information":
        """The observed information of the likelihood of each row's observed cells."""
        on_chunk = partial(_chunk_sums, rows.standardise, mean, covariance, are_sampled)
        products, crossed, precision, spread, slope = rows.table.reduce(on_chunk, add)
        first, second, halves = _pairs(len(mean))
        places = triangle(len(mean))[2]
        mixed = halves * (crossed[places[:, first], second] + crossed[places[:, second], first])
        curvature = np.block([[_paired(products, len(mean)), mixed.T], [mixed, precision[places]]])
        return cls(curvature, spread, slope[places])

    @classmethod
    def expected(cls, covariance: Array, n_samples: float) -> "Information":
        """That of complete Gaussian rows."""
        size, precision = len(covariance), np.linalg.inv(covariance)
        entries = precision[np.triu_indices(size)]
        curvature = np.zeros((n_moments(size),) * 2)
        curvature[:-size, :-size] = _paired(np.outer(entries, n_samples / 2 * entries), size)
        curvature[-size:, -size:] = n_samples * precision
        return cls(curvature, curvature)

    @classmethod
    def of_least_squares(cls, variances: Array, size: int) -> "Information":
        """From the covariance of the correlations above the diagonal, which alone are fitted."""
        first, second, _ = _pairs(size)
        fitted = np.flatnonzero(first != second)
        curvature, spread = np.zeros((2, n_moments(size), n_moments(size)))
        curvature[fitted, fitted], spread[np.ix_(fitted, fitted)] = 1, variances
        return cls(curvature, spread)

    def moment_covariance(self) -> Array:
        """That of the unrestricted estimates; 0 for a moment that plays no part."""
        # Such a moment has a row and a column of zeros in both halves.
        inverse = np.linalg.inv(self.curvature + np.diag(self.curvature.diagonal() == 0))
        return inverse @ self.spread @ inverse


def n_moments(size: int) -> int:
    return size * (size + 3) // 2


def has_room(size: int) -> bool:
    return _WORKING_MATRICES * n_moments(size) ** 2 <= MAX_WORKING_NUMBERS


def correlation_covariance(covariance: Array, moment_covariance: Array) -> Array:
    """The covariance of the correlations above the diagonal, by the delta method."""
    places = triangle(len(covariance))[2]
    variances = covariance.diagonal()
    first, second = np.triu_indices(len(covariance), 1)

    def change(moments: Array) -> Array:
        shares = moments[places.diagonal()] / variances[:, None]
        lost = covariance[first, second, None] * (shares[first] + shares[second]) / 2
        scales = np.sqrt(variances[first] * variances[second])
        return (moments[places[first, second]] - lost) / scales[:, None]

    return change(change(moment_covariance).T)


def _pairs(size: int) -> tuple[Array, Array, Array]:
    """Each covariance's row and column, and ½ for one that the matrix holds only once."""
    first, second, _ = triangle(size)
    return first, second, np.where(first == second, 0.5, 1)


def _paired(products: Array, size: int) -> Array:
    """The form tr(K E M F) on changes E and F of a covariance, from the products Kᵢⱼ Mₖₗ."""
    first, second, halves = _pairs(size)
    places = triangle(size)[2]
    both = products + products.T
    straight = both[places[first][:, first], places[second][:, second]]
    crossed = both[places[first][:, second], places[second][:, first]]
    return (straight + crossed) * np.outer(halves, halves)


def _chunk_sums(
    standardise: Callable[[Array], Array],
    mean: Array,
    covariance: Array,
    are_sampled: bool,
    X: Array,
    weights: Array,
) -> Sums:
    X, weights = standard_rows(standardise, X, weights)
    step = max(_BATCH_NUMBERS // covariance.size, 1)
    pieces = (slice(start, start + step) for start in range(0, len(X), step))
    return add_all(_sums(X[rows] - mean, weights[rows], covariance, are_sampled) for rows in pieces)


def _sums(gaps: Array, weights: Array, covariance: Array, are_sampled: bool) -> Sums:
    size, observed = len(covariance), ~np.isnan(gaps)
    first, second, halves = _pairs(size)
    keys = np.ascontiguousarray(np.packbits(observed, axis=1))
    _, leaders, patterns = np.unique(
        keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    # Each pattern's precision K, with zeros at its holes.
    masks = observed[leaders, :, None] & observed[leaders, None, :]
    precisions = np.linalg.inv(np.where(masks, covariance, np.eye(size))) * masks
    pulls = (precisions[patterns] @ zero_filled(gaps)[..., None])[..., 0]
    entries = precisions[:, first, second]
    excess = pulls[:, first] * pulls[:, second] - entries[patterns]
    by_pattern = csr_array((weights, (patterns, np.arange(len(gaps)))))
    counts, excesses = by_pattern.sum(axis=1), by_pattern @ excess
    # A count stands for independent rows, and a sampling weight for one row that is magnified.
    gradients = np.hstack([excess * halves, pulls])
    gradients *= (weights if are_sampled else np.sqrt(weights))[:, None]
    return (
        entries.T @ (excesses + counts[:, None] / 2 * entries),
        entries.T @ (by_pattern @ pulls),
        counts @ entries,
        gradients.T @ gradients,
        excesses.sum(axis=0) / 2,
    )
