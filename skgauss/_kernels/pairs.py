"""Conditioning chosen pairs of a row and a component.

Most components of a large mixture carry no weight for a given row. `Covariance.condition` costs
them all; this costs only the pairs that matter. Arrays put the pairs first.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._support.types import Array
from .blocks import Slots, zero_filled
from .layout import similar_sizes
from .linalg import LOG_2PI, LapackCholesky, VectorisedCholesky, factorise

# The moment form takes another pass over all pairs, which rows with fewer holes would not repay.
_SHORT_LIST = 12


class InTurn(ABC):
    """The holes of some pairs, each predicted from the observed cells and the holes before it."""

    @abstractmethod
    def predict(self, pairs: Array, columns: Array) -> tuple[Array, Array]:
        """The (d, e) means and (d, d, e) covariances of d adjacent columns."""

    @abstractmethod
    def reveal(self, pairs: Array, columns: Array, values: Array) -> None:
        """Fix those cells at (d, e) values."""


class Pairs(ABC):
    """N pairs, in order of their components."""

    rows: Array  # (N,)
    labels: Array  # (N,), ascending
    log_densities: Array  # (N,), of the observed cells
    deviations: Array  # (N, p): the row, completed by its conditional mean, less the mean

    @abstractmethod
    def hidden_covariances(self, first: Array, second: Array) -> Array:
        """(E, N) entries of the conditional covariance. They hold where both cells are holes."""

    @abstractmethod
    def observed_precisions(self, first: Array, second: Array) -> Array:
        """(E, N) entries of Σₒₒ⁻¹. They hold where both cells are observed."""

    @abstractmethod
    def pulls(self) -> Array:
        """(N, p): Σₒₒ⁻¹ (xₒ − μₒ) at the observed cells."""

    @abstractmethod
    def in_turn(self, rng: np.random.Generator) -> InTurn:
        """The start of a draw, which must take the columns in ascending order."""


@dataclass
class _Group:
    """Pairs whose rows list about as many cells: their holes, or else their observed cells."""

    pairs: Array  # (g,)
    lists_holes: bool
    columns: Array  # (m, g), padded with p
    starts: Array  # (m, g): where each listed column's row begins in the flattened table
    places: Array  # (m, m, g): where the listed submatrix lies in it
    factors: VectorisedCholesky | LapackCholesky

    @cached_property
    def inverse(self) -> Array:
        return self.factors.inverse()


class DensePairs(Pairs):
    """Each pair factors the precision of its holes, or the covariance of its observed cells."""

    def __init__(
        self, table: Array, log_dets: Array, means: Array, X: Array, rows: Array, labels: Array
    ) -> None:
        """`table` is (2, K, p + 1, p + 1): covariances, then precisions, bordered with zeros."""
        self.rows, self.labels, self._table, self._means = rows, labels, table, means
        n_columns = X.shape[1]
        self._missing = missing = np.isnan(X)
        self._segments = list(pairwise(np.searchsorted(labels, np.arange(len(means) + 1)).tolist()))
        bordered = _bordered(zero_filled(X)).take(rows, axis=0)
        bordered -= _bordered(means).take(labels, axis=0)
        bordered *= _bordered(~missing).take(rows, axis=0)
        pull = self._times(table[1], bordered)
        terms = np.vecdot(pull, bordered) + log_dets[labels]

        n_holes = missing.sum(axis=1)
        self._lists_holes = n_holes <= max(n_columns // 2, _SHORT_LIST)
        self._listed = missing == self._lists_holes[:, None]
        self._groups = list(
            self._grouped(np.where(self._lists_holes, n_holes, n_columns - n_holes))
        )
        solutions = None if self._lists_holes.all() else np.zeros_like(bordered)
        for group in self._groups:
            cells = group.pairs * (n_columns + 1) + group.columns
            vectors = (pull if group.lists_holes else bordered).take(cells)
            solution = group.factors.solve(vectors)
            explained = np.einsum("qn,qn->n", vectors, solution)
            if solutions is None or group.lists_holes:
                terms[group.pairs] += group.factors.log_determinants - explained
                bordered.ravel()[cells] = -solution
            else:
                terms[group.pairs] = group.factors.log_determinants + explained
                solutions.ravel()[cells] = solution
        if solutions is not None:
            bordered[:, :-1] += self._times(table[0], solutions)[:, :-1] * missing[rows]
        self._bordered, self.deviations = bordered, bordered[:, :-1]
        self.log_densities = (terms + LOG_2PI * (n_columns - n_holes)[rows]) / -2

    def _times(self, matrices: Array, vectors: Array) -> Array:
        products = np.empty_like(vectors)
        for matrix, (start, stop) in zip(matrices, self._segments, strict=True):
            if start < stop:
                np.dot(vectors[start:stop], matrix, out=products[start:stop])
        return products

    def _grouped(self, sizes: Array) -> Iterator[_Group]:
        _, n_components, side, _ = self._table.shape
        columns = Slots.columns_of(self._listed, sizes)
        for lists_holes in (True, False):
            pairs = np.flatnonzero(self._lists_holes[self.rows] == lists_holes)
            counts = sizes[self.rows[pairs]]
            order = np.argsort(counts.astype(np.int16), kind="stable")
            for start, stop in similar_sizes(counts[order]):
                index = pairs[order[start:stop]]
                listed = columns[: max(counts[order[stop - 1]], 1)].take(self.rows[index], axis=1)
                starts = ((self.labels[index] + lists_holes * n_components) * side + listed) * side
                places = starts[:, None] + listed
                matrices = self._table.take(places)
                np.copyto(np.einsum("iin->in", matrices), 1, where=listed == side - 1)
                yield _Group(index, lists_holes, listed, starts, places, factorise(matrices))

    def moments(self, weights: Array) -> tuple[Array, Array, Array]:
        """Σ w, Σ w E[x − μ] and Σ w E[(x − μ)(x − μ)ᵀ] for each component."""
        rows = self._bordered
        weighted = rows * weights[:, None]
        weighted[:, -1] = weights
        sums = np.array([np.dot(weighted[a:b].T, rows[a:b]) for a, b in self._segments])
        inverses = np.zeros(self._table.size)
        for group in self._groups:
            entries = group.inverse * weights[group.pairs]
            np.add.at(inverses, group.places.ravel(), entries.ravel())
        explained, hidden = inverses.reshape(self._table.shape)[..., :-1, :-1]
        if not self._lists_holes.all():
            matrices = self._table[0, :, :-1, :-1]
            totals = np.bincount(self.labels, weights * ~self._lists_holes[self.rows], len(sums))
            hidden = hidden + totals[:, None, None] * matrices - matrices @ explained @ matrices
        counts = np.bincount(self.labels, weights, len(sums))
        return counts, sums[:, -1, :-1], sums[:, :-1, :-1] + hidden

    def hidden_covariances(self, first: Array, second: Array) -> Array:
        return self._swept(first, second, of_holes=True)

    def observed_precisions(self, first: Array, second: Array) -> Array:
        return self._swept(first, second, of_holes=False)

    def _swept(self, first: Array, second: Array, of_holes: bool) -> Array:
        """The listed cells' entries are those of an inverse; the others', a Schur complement."""
        entries = np.empty((len(first), len(self.rows)))
        for group in self._groups:
            of_group = self._of_inverse if group.lists_holes == of_holes else self._of_complement
            entries[:, group.pairs] = of_group(group, first, second)
        return entries

    @cached_property
    def _slots(self) -> Array:
        """(p, n): each listed cell's place in its row's list."""
        return np.maximum(self._listed.T.cumsum(axis=0) - 1, 0)

    def _of_inverse(self, group: _Group, first: Array, second: Array) -> Array:
        order, size = group.columns.shape
        by_row = (self._slots[first] * order + self._slots[second]) * size
        places = by_row.take(self.rows[group.pairs], axis=1)
        places += np.arange(size)
        return group.inverse.take(places, mode="clip")

    def _of_complement(self, group: _Group, first: Array, second: Array) -> Array:
        side = self._table.shape[-1]
        across = self._table.take(group.starts[:, None] + np.arange(side)[:, None])
        whole = self._table[int(group.lists_holes)][:, first, second].T
        entries = whole.take(self.labels[group.pairs], axis=1)
        # The factor, unlike the inverse, keeps the digits that exact relations need.
        for white in group.factors.whitened(across):
            entries -= white[first] * white[second]
        return entries

    def pulls(self) -> Array:
        return self._times(self._table[1], self._bordered)[:, :-1]

    def in_turn(self, rng: np.random.Generator) -> InTurn:
        centres = self._means[self.labels] + self.deviations
        return _DenseInTurn(self._table[1], self.labels, self._missing[self.rows], centres)


class _DenseInTurn(InTurn):
    """With the holes' precision as Tᵀ T and T lower triangular, T (x − m) is white noise."""

    def __init__(self, precisions: Array, labels: Array, missing: Array, centres: Array) -> None:
        listed = Slots.columns_of(missing, missing.sum(axis=1)).T[:, ::-1]
        matrices = precisions[labels[:, None, None], listed[:, :, None], listed[:, None]]
        np.copyto(np.einsum("nii->ni", matrices), 1, where=listed == missing.shape[1])
        self._roots = np.linalg.cholesky(matrices).mT[:, ::-1, ::-1]
        self._slots = missing.cumsum(axis=1) - 1
        self._centres = centres
        self._shifts = np.zeros(listed.shape)

    def predict(self, pairs: Array, columns: Array) -> tuple[Array, Array]:
        index, slots = pairs[:, None], self._slots[pairs[:, None], columns]
        own = self._roots[index[..., None], slots[:, :, None], slots[:, None]]
        inverse = 1 / own if len(columns) == 1 else np.linalg.inv(own)
        shifts = np.vecdot(
            inverse, np.vecdot(self._roots[index, slots], self._shifts[index])[:, None]
        )
        return (self._centres[index, columns] - shifts).T, (inverse @ inverse.mT).T

    def reveal(self, pairs: Array, columns: Array, values: Array) -> None:
        index = pairs[:, None]
        self._shifts[index, self._slots[index, columns]] = values.T - self._centres[index, columns]


def _bordered(rows: Array) -> Array:
    """With a column of zeros, for padded slots."""
    return np.hstack([rows, np.zeros((len(rows), 1))])
