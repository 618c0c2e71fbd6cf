"""The training rows in standard units, and sums of statistics over their blocks."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .._kernels.blocks import Block, zero_filled
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.layout import Layout
from .._support.types import Array
from .table import Table
from .threads import in_threads

# Additive statistics: arrays and numbers that are summed over blocks, position by position.
Sums = tuple[Array, ...]

# A table's blocks are kept between passes where they hold no more numbers than this.
_MOST_KEPT_NUMBERS = 2**22


def add(total: Sums, part: Sums) -> Sums:
    """Add two sets of statistics. The empty tuple stands for those of no rows."""
    if not (total and part):
        return total or part
    return tuple(ours + theirs for ours, theirs in zip(total, part, strict=True))


@dataclass
class Rows:
    """Rows that count: those with a positive weight and an observed cell."""

    table: Table
    standardise: Callable[[Array], Array]
    n_rows: int
    weight: float
    counts: Array  # (p,), the weight of each column's observed cells
    peaks: Array  # (p,), each column's largest absolute value
    is_complete: bool
    _kept: dict[Layout, list[Block]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, table: Table) -> "Rows":
        """The rows to fit a model to, in the columns that vary."""
        columns = table.columns
        varying = columns.varying
        peaks = np.abs(columns.standardise(np.array([columns.minima, columns.maxima]))).max(axis=0)
        is_complete = not (columns.has_partial_rows and columns.has_holes[varying].any())
        sizes = columns.n_rows, columns.weight, columns.counts[varying]
        return cls(table, columns.standardise, *sizes, peaks, is_complete)

    @classmethod
    def in_memory(cls, X: Array, weights: Array, n_jobs: int | None = None) -> "Rows":
        """Rows that are in standard units already."""
        observed = ~np.isnan(X)
        peaks = np.fmax.reduce(np.abs(X), axis=0, initial=0)
        sizes = len(X), weights.sum(), weights @ observed
        return cls(Table(X, weights, n_jobs=n_jobs), np.array, *sizes, peaks, bool(observed.all()))

    @property
    def n_columns(self) -> int:
        return len(self.counts)

    @property
    def missing_share(self) -> float:
        return 0.0 if self.is_complete else max(1 - self.counts.mean() / self.weight, 0.0)

    @property
    def n_coefficients(self) -> float:
        """In a cell's regression on the rest of its row, on average."""
        return 1 + (self.n_columns - 1) * (1 - self.missing_share)

    def trusting(self, columns: Array | slice) -> "Rows":
        """With no allowance for the extreme cells of some columns, which would blur a relation."""
        peaks = self.peaks.copy()
        peaks[columns] = 0
        return replace(self, peaks=peaks)

    def sum(self, statistic: Callable[[Block], Sums], layout: Layout) -> Sums:
        """The sum of `statistic` over all blocks."""
        if not self._is_small(layout):
            on_chunk = partial(_sum_chunk, self.standardise, statistic, layout)
            return self.table.reduce(on_chunk, add)
        if layout not in self._kept:

            def split(X: Array, weights: Array) -> list[Block]:
                return list(_blocks(self.standardise, layout, X, weights))

            self._kept[layout] = self.table.reduce(split, operator.add)
        blocks = self._kept[layout]
        is_heavy = layout.n_components * self.n_rows * self.n_columns > _MOST_KEPT_NUMBERS
        with in_threads(statistic, blocks, self.table.n_jobs if is_heavy else 1) as parts:
            return add_all(parts)

    def log_likelihood(self, model: Components[Covariance]) -> float:
        def statistic(block: Block) -> Sums:
            return (model.posterior(block).log_density @ block.weights,)

        return float(self.sum(statistic, model.covariance.layout)[0])

    def second_moments(self) -> Array:
        """(p, p): the weighted mean of x xᵀ, with 0 at missing cells."""
        on_chunk = partial(_chunk_products, self.standardise)
        return self.table.reduce(on_chunk, np.add) / self.weight

    def _is_small(self, layout: Layout) -> bool:
        if self.table.is_lazy:
            return False
        n_missing = self.n_columns * self.missing_share
        order = layout.n_slots(n_missing, self.n_columns)
        numbers = self.n_rows * ((1 if self.is_complete else 4) * self.n_columns + order**2)
        return numbers <= _MOST_KEPT_NUMBERS


def standard_rows(
    standardise: Callable[[Array], Array], X: Array, weights: Array
) -> tuple[Array, Array]:
    """A chunk in standard units, without its empty rows."""
    standard = standardise(X)
    # Only a row whose first cell is missing can be empty.
    suspects = np.flatnonzero(np.isnan(X[:, 0]))
    empty = suspects[np.isnan(X[suspects]).all(axis=1)]
    if len(empty):
        return np.delete(standard, empty, axis=0), np.delete(weights, empty)
    return standard, weights


def _blocks(
    standardise: Callable[[Array], Array], layout: Layout, X: Array, weights: Array
) -> Iterable[Block]:
    return layout.split(*standard_rows(standardise, X, weights))


def add_all(parts: Iterable[Sums]) -> Sums:
    total: Sums = ()
    for part in parts:
        total = add(total, part)
    return total


def _sum_chunk(
    standardise: Callable[[Array], Array],
    statistic: Callable[[Block], Sums],
    layout: Layout,
    X: Array,
    weights: Array,
) -> Sums:
    return add_all(map(statistic, _blocks(standardise, layout, X, weights)))


def _chunk_products(standardise: Callable[[Array], Array], X: Array, weights: Array) -> Array:
    standard = standardise(X)
    if (weights != 1).any():
        standard *= np.sqrt(weights)[:, None]
    products = np.dot(standard.T, standard)
    if np.isnan(products.trace()):
        standard = zero_filled(standard)
        products = np.dot(standard.T, standard)
    return products
