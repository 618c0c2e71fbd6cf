"""Covariances held as full matrices."""

from functools import cached_property

import numpy as np

from .._support.limits import require_room
from .._support.types import Array
from .blocks import Block
from .covariance import Covariance
from .dense_rows import CompleteRows, DenseConditioned, ExpandedRows, Polynomials, SharedPattern
from .layout import DenseLayout
from .linalg import diagonals, invert_lower, log_determinants, outer, symmetrised, whiten
from .own_patterns import ExpandedFewMissing, FewMissing, FewObserved, Gatherable
from .pairs import DensePairs

# Expanding (x − μ)ᵀ Λ (x − μ) cancels terms as large as the squared distance from the centre to μ.
# Below this, the error in a log density stays under 1e-10.
_FARTHEST_EXPANDED = 1e5
# Numbers in the direct calculation below which the expansion does not repay its setting up.
_FEWEST_EXPANDED = 20_000
# Numbers that can be copied in the time the interpreter takes to start a matrix product.
_COPIES_PER_PRODUCT = 4_000


class Dense(Covariance):
    """A (K, p, p) stack of positive definite matrices, factored when first needed."""

    stored_as = ("covariances",)

    def __init__(self, matrices: Array) -> None:
        self._matrices = matrices

    @property
    def matrices(self) -> Array:
        return self._matrices

    @cached_property
    def layout(self) -> DenseLayout:
        return DenseLayout(len(self._matrices))

    @property
    def variances(self) -> Array:
        return diagonals(self._matrices)

    @cached_property
    def factors(self) -> Array:
        return np.linalg.cholesky(self._matrices)

    @cached_property
    def whiteners(self) -> Array:
        return invert_lower(self.factors)

    @cached_property
    def log_determinants(self) -> Array:
        return log_determinants(self.factors)

    @cached_property
    def precisions(self) -> Array:
        return self.whiteners.mT @ self.whiteners

    @property
    def residual_variances(self) -> Array:
        """(K, p): the variance of each column given all the others."""
        return 1 / diagonals(self.precisions)

    @cached_property
    def _gatherable_precisions(self) -> Gatherable:
        return Gatherable.of(self.precisions)

    @cached_property
    def _gatherable_matrices(self) -> Gatherable:
        return Gatherable.of(self._matrices)

    def condition(self, means: Array, block: Block) -> DenseConditioned:
        slots = block.slots
        if slots is None:
            return self._complete(means, block) if block.is_complete else self._shared(means, block)
        if not slots.hold_missing:
            return FewObserved(self._gatherable_matrices, means, block, slots)
        precisions = self._gatherable_precisions
        if polynomials := self._polynomials(means, block):
            return ExpandedFewMissing(precisions, polynomials, means, block, slots)
        return FewMissing(precisions, self.log_determinants, means, block, slots)

    @cached_property
    def _bordered(self) -> Array:
        count, size, _ = self._matrices.shape
        table = np.zeros((2, count, size + 1, size + 1))
        table[0, :, :-1, :-1], table[1, :, :-1, :-1] = self._matrices, self.precisions
        return table

    def pairs(self, means: Array, X: Array, rows: Array, labels: Array) -> DensePairs:
        return DensePairs(self._bordered, self.log_determinants, means, X, rows, labels)

    def given(self, means: Array, block: Block) -> tuple[SharedPattern, "Dense"]:
        conditioned = self._shared(means, block)
        return conditioned, Dense(conditioned.schur_complement)

    def _shared(self, means: Array, block: Block) -> SharedPattern:
        observed_part = self.take(np.flatnonzero(block.observed)).matrices
        return SharedPattern(self._matrices, means, block, *whiten(observed_part))

    def _complete(self, means: Array, block: Block) -> DenseConditioned:
        if polynomials := self._polynomials(means, block):
            return ExpandedRows(polynomials, means, block.values)
        return CompleteRows(means, self.whiteners, self.log_determinants, block.values)

    # The last means seen, and their polynomials: every block of a pass asks with the same means.
    _expansion: tuple[Array, Polynomials | None] | None = None

    def _polynomials(self, means: Array, block: Block) -> Polynomials | None:
        """The expanded log densities, or None where they would be slower or inexact."""
        n_components, n_columns = means.shape
        is_small = n_components * block.values.size <= _FEWEST_EXPANDED
        if is_small or 4 * n_components <= n_columns + 4:
            return None
        expansion = self._expansion
        if expansion is None or expansion[0] is not means:
            centre = means.mean(axis=0)
            offsets = means - centre
            reach = np.vecdot(diagonals(self.precisions), offsets**2 + self.variances).max()
            polynomials = None
            if reach < _FARTHEST_EXPANDED:
                polynomials = Polynomials.of(
                    self.precisions, self.log_determinants, offsets, centre
                )
            expansion = self._expansion = (means, polynomials)
        return expansion[1]

    def take(self, columns: Array) -> "Dense":
        return Dense(self._matrices.take(columns, axis=1).take(columns, axis=2))

    def widened(self, columns: Array, variances: Array) -> "Dense":
        require_dense_room(len(self._matrices), len(variances))
        matrices = np.repeat(np.diag(variances)[None], len(self._matrices), axis=0)
        matrices[:, columns[:, None], columns] = self._matrices
        return Dense(matrices)

    def scaled(self, scales: Array) -> "Dense":
        return Dense(self._matrices * outer(scales))

    def mapped(self, coefficients: Array) -> "Dense":
        # Mehler's formula, by Horner's rule: terms of one order covary as that power of ρ.
        correlations = self._matrices / outer(np.sqrt(self.variances))
        matrices = 0 * self._matrices
        for terms in coefficients[::-1]:
            matrices += outer(terms)
            matrices *= correlations
        return Dense(matrices)

    def projected(self, matrix: Array) -> Array:
        return symmetrised(matrix @ self._matrices @ matrix.T)

    def relative_trace(self, other: Covariance) -> float:
        return float(np.vdot(self.precisions, other.matrices))

    def uncorrelated(self) -> Array:
        return np.count_nonzero(self._matrices.any(axis=0), axis=0) == 1

    def noise(self, components: Array, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(components), self._matrices.shape[-1]))
        return self.coloured(noise, components)

    def coloured(self, noise: Array, components: Array) -> Array:
        """Give each row of standard normal noise the covariance of its component."""
        n_components, n_columns, _ = self._matrices.shape
        if n_components == 1:
            return noise @ self.factors[0].T
        # Copying a factor to each row beats a product for each component when the copies are few.
        if len(components) * n_columns**2 < _COPIES_PER_PRODUCT * n_components:
            return np.einsum("npq,nq->np", self.factors.take(components, axis=0), noise)
        is_sorted = (components[1:] >= components[:-1]).all()
        order = None if is_sorted else np.argsort(components)
        stops = np.cumsum(np.bincount(components, minlength=n_components))
        coloured = np.empty_like(noise)
        for factor, start, stop in zip(self.factors, [0, *stops[:-1]], stops, strict=True):
            rows = slice(start, stop) if order is None else order[start:stop]
            coloured[rows] = noise[rows] @ factor.T
        return coloured

    def arrays(self) -> tuple[Array]:
        return (self._matrices,)


def require_dense_room(n_components: int, n_columns: int) -> None:
    several = f" for each of {n_components:,} components" if n_components > 1 else ""
    require_room(
        int(n_components) * int(n_columns) ** 2,
        f"a dense covariance of {n_columns:,} columns{several}",
        "Take the marginal of fewer columns, use fewer components, or keep to a low-rank factor "
        "model (FactorAnalysisEM, Gaussian.from_factors), which needs no such matrix.",
    )
