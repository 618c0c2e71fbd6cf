"""Linear algebra on many small positive definite matrices at once.

Stacks of parameters are (K, p, p), as NumPy expects. Matrices that belong to rows are
(q, q, n): with the batch last, each step of a factorisation is one long vector operation, which
is several times faster than a LAPACK call for each matrix.
"""

from functools import lru_cache

import numpy as np

from .._support.types import Array

LOG_2PI = float(np.log(2 * np.pi))
# Triangular matrices above this order are inverted by halves, with matrix products.
_LARGEST_DIRECT_INVERSE = 16
# LAPACK wins on matrices above this order, and on batches too short to vectorise over.
_LARGEST_VECTORISED = 48
_SHORTEST_BATCH = 24
# Smaller shares would underflow in later products, which processors handle many times more slowly.
_LEAST_LOG_SHARE = -500.0


def symmetrised(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def diagonals(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]


def row_sums(left: Array, right: Array) -> Array:
    """left rightᵀ for (a, n) and (b, n) arrays, or stacks of them, with n large.

    `@` keeps other threads waiting whenever its result is small, however long it takes to get.
    """
    if left.ndim == 2:
        return np.dot(left, right.T)
    return np.dot(left[0], right[0].T)[None] if len(left) == 1 else left @ right.mT


@lru_cache(maxsize=16)
def triangle(order: int) -> tuple[Array, Array, Array]:
    """Rows and columns of the packed upper triangle, and each entry's place in that packing."""
    rows, columns = np.triu_indices(order)
    places = np.empty((order, order), dtype=np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


def with_eigenvalues_raised(matrices: Array, least: float) -> Array:
    """The nearest symmetric matrices that have none below `least`."""
    values, vectors = np.linalg.eigh(matrices)
    return symmetrised((vectors * np.maximum(values, least)[..., None, :]) @ vectors.mT)


def whiten(matrices: Array) -> tuple[Array, Array]:
    """For a stack of matrices A: lower triangular W with W A Wᵀ = I, and log det A."""
    factors = np.linalg.cholesky(matrices)
    return invert_lower(factors), log_determinants(factors)


def log_determinants(factors: Array) -> Array:
    """log det A from a stack of Cholesky factors of A."""
    return 2 * np.log(diagonals(factors)).sum(axis=-1)


def invert_lower(factors: Array) -> Array:
    order = factors.shape[-1]
    if order <= _LARGEST_DIRECT_INVERSE and factors.size >= _SHORTEST_BATCH * 2 * order**2 > 0:
        return _invert_lower_vectorised(factors.reshape(-1, order, order)).reshape(factors.shape)
    if order <= _LARGEST_DIRECT_INVERSE:
        # An upper triangle is never pivoted, so the result does not depend on the units.
        return np.ascontiguousarray(np.linalg.inv(factors.mT).mT)
    half = order // 2
    inverse = np.zeros(factors.shape)
    top = inverse[..., :half, :half] = invert_lower(factors[..., :half, :half])
    bottom = inverse[..., half:, half:] = invert_lower(factors[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (factors[..., half:, :half] @ top)
    return inverse


def _invert_lower_vectorised(factors: Array) -> Array:
    reciprocals = 1 / diagonals(factors).T
    slopes = np.multiply(factors.transpose(1, 2, 0), -reciprocals[:, None], order="C")
    inverse = np.zeros_like(slopes)
    np.einsum("iin->in", inverse)[...] = reciprocals
    for j in range(1, len(inverse)):
        np.einsum("kin,kn->in", inverse[:j, :j], slopes[j, :j], out=inverse[j, :j])
    return np.ascontiguousarray(inverse.transpose(2, 0, 1))


def normalise(log_weights: Array, totals: Array | float = 1.0) -> tuple[Array, Array]:
    """Turn log weights, in place, into shares of `totals` down axis 0; also give their log sum."""
    peak = log_weights.max(axis=0)
    log_weights -= peak
    shares = np.exp(np.maximum(log_weights, _LEAST_LOG_SHARE, out=log_weights), out=log_weights)
    total = shares.sum(axis=0)
    shares *= totals / total
    return shares, peak + np.log(total)


def log_sum(log_values: Array) -> float:
    """log Σ exp, without the overhead of SciPy's, which would dominate a filter's step."""
    peak = log_values.max()
    if peak == -np.inf:
        return -np.inf
    return float(peak + np.log(np.exp(log_values - peak).sum()))


class VectorisedCholesky:
    """Cholesky factors of (q, q, n) matrices, which it overwrites."""

    def __init__(self, matrices: Array) -> None:
        # Only the upper triangle is used. Its rows are contiguous.
        self._upper = upper = matrices
        order = len(upper)
        with np.errstate(invalid="ignore", divide="ignore"):
            for j in range(order):
                row = upper[j, j:]
                if j:
                    row -= np.einsum("kin,kn->in", upper[:j, j:], upper[:j, j])
                row /= np.sqrt(row[0])
        self._pivots = np.einsum("iin->in", upper)
        self.log_determinants: Array = 2 * np.log(self._pivots).sum(axis=0)
        if np.isnan(self.log_determinants).any():
            raise np.linalg.LinAlgError("Matrix is not positive definite")

    def whitened(self, vectors: Array) -> Array:
        """L⁻¹ v for (q, ..., n) vectors, where A = L Lᵀ: half of a `solve`."""
        upper, white = self._upper, vectors.copy()
        for j in range(len(upper)):
            if j:
                white[j] -= np.einsum("kn,k...n->...n", upper[:j, j], white[:j])
            white[j] /= upper[j, j]
        return white

    def solved(self, white: Array) -> Array:
        """L⁻ᵀ w: the other half."""
        upper, solution = self._upper, white / self._pivots
        for j in reversed(range(len(upper) - 1)):
            solution[j] -= np.einsum("kn,kn->n", upper[j, j + 1 :], solution[j + 1 :]) / upper[j, j]
        return solution

    def solve(self, vectors: Array) -> Array:
        """A⁻¹ v"""
        return self.solved(self.whitened(vectors))

    def inverse(self) -> Array:
        """A⁻¹, bordered from the last row up, in a third of the work of inverting the factor."""
        inverse = np.empty_like(self._upper)
        reciprocals = -1 / self._pivots
        np.square(reciprocals, out=np.einsum("iin->in", inverse))
        for j in reversed(range(len(inverse) - 1)):
            rest = slice(j + 1, None)
            slopes = self._upper[j, rest] * reciprocals[j]
            row = np.einsum("kin,kn->in", inverse[rest, rest], slopes, out=inverse[j, rest])
            inverse[rest, j] = row
            inverse[j, j] += np.einsum("in,in->n", row, slopes)
        return inverse


class LapackCholesky:
    """The same interface, one LAPACK call a matrix."""

    def __init__(self, matrices: Array) -> None:
        self._factors = np.linalg.cholesky(matrices.transpose(2, 0, 1))
        self._inverted: Array | None = None
        self.log_determinants = log_determinants(self._factors)

    def _whiteners(self) -> Array:
        if self._inverted is None:
            self._inverted = invert_lower(self._factors)
        return self._inverted

    def whitened(self, vectors: Array) -> Array:
        columns = vectors.reshape(len(vectors), -1, vectors.shape[-1]).transpose(2, 0, 1)
        return (self._whiteners() @ columns).transpose(1, 2, 0).reshape(vectors.shape)

    def solved(self, white: Array) -> Array:
        return (self._whiteners().mT @ white.T[..., None])[..., 0].T

    def solve(self, vectors: Array) -> Array:
        return self.solved(self.whitened(vectors))

    def inverse(self) -> Array:
        whiteners = self._whiteners()
        return (whiteners.mT @ whiteners).transpose(1, 2, 0)


def factorise(matrices: Array) -> VectorisedCholesky | LapackCholesky:
    """Factor (q, q, n) matrices, which may be overwritten, by the faster route for their shape."""
    order, _, batch = matrices.shape
    if order > _LARGEST_VECTORISED or batch < _SHORTEST_BATCH:
        return LapackCholesky(matrices)
    return VectorisedCholesky(matrices)
