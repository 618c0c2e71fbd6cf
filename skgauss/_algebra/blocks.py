"""Sorting rows into blocks that can be conditioned together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._support.types import Array

# Numbers in a block's largest working array: few enough to stay in cache, and enough that the
# interpreter's share of the time, during which other threads wait, is small.
BLOCK_NUMBERS = 2**18
# Fewer rows than this would leave the vector operations over rows too short.
_FEWEST_ROWS = 32
# The interpreter's overhead for a block, in multiply-adds: a fixed part, and a part for each
# column of the matrices that its rows factor.
_BLOCK_OVERHEAD = 150_000
_COLUMN_OVERHEAD = 50_000
_JOINED_ROWS = 256


@dataclass(frozen=True)
class Slots:
    """For each row of a block, its missing columns or its observed ones: whichever are fewer.

    Short lists are padded with column p, which stands for an independent standard normal.
    """

    hold_missing: bool
    columns: Array  # (q, n)
    padded: Array  # (q, n)
    cells: Array  # (q, n) positions in a flattened (p + 1, n) array
    pairs: Array  # (q, q, n) positions in a flattened (p + 1, p + 1) array

    @classmethod
    def of(cls, observed: Array, hold_missing: bool) -> "Slots":
        n_columns, n_rows = observed.shape
        listed = ~observed.T if hold_missing else observed.T
        counts = np.count_nonzero(listed, axis=1)
        padded = np.arange(max(counts.max(), 1))[:, None] >= counts
        columns = np.full(padded.shape, n_columns)
        columns.T[~padded.T] = np.flatnonzero(listed) % n_columns
        pairs = columns[:, None] * (n_columns + 1) + columns
        return cls(hold_missing, columns, padded, columns * n_rows + np.arange(n_rows), pairs)


@dataclass
class Block:
    """Some rows of a table, transposed so that operations run along the rows."""

    rows: Array | slice  # where they lie in the table
    values: Array  # (p, n), 0 at missing cells
    observed: Array  # (p, n), or (p, 1) where all rows share a pattern
    weights: Array  # (n,)
    slots: Slots | None = None
    is_complete: bool = False

    @classmethod
    def complete(
        cls, X: Array, weights: Array | None = None, rows: Array | slice = slice(None)
    ) -> "Block":
        """The block of rows that have no holes."""
        return cls(
            rows,
            X.T,
            _everywhere(X.shape[1]),
            np.ones(len(X)) if weights is None else weights,
            None,
            True,
        )

    @property
    def is_shared(self) -> bool:
        return self.observed.shape[1] == 1 and self.slots is None


@dataclass(frozen=True)
class Layout:
    """How to cut a table for a model of `n_components`, with dense covariances or of `rank`."""

    n_components: int = 1
    rank: int | None = None

    def split(self, X: Array, weights: Array | None = None) -> Iterator[Block]:
        n_rows, n_columns = X.shape
        weights = np.ones(n_rows) if weights is None else weights
        flat = X.ravel(order="K")
        if not np.isnan(np.vdot(flat, flat)):
            step = self._most_rows(n_columns)
            for start in range(0, n_rows, step):
                rows = slice(start, start + step)
                yield Block.complete(X[rows], weights[rows], rows)
            return
        missing = np.isnan(X)
        X = zero_filled(X)
        for index, is_shared, hold_missing in self._groups(missing):
            observed = ~missing.take(index[:1] if is_shared else index, axis=0).T
            slots = None if hold_missing is None else Slots.of(observed, hold_missing)
            values = X.take(index, axis=0).T
            if self.rank is None:
                values, observed = np.ascontiguousarray(values), np.ascontiguousarray(observed)
            yield Block(
                index, values, observed, weights[index], slots, is_shared and bool(observed.all())
            )

    def _most_rows(self, n_columns: int, order: int = 0) -> int:
        per_row = self.n_components * max(n_columns, order * order // 2)
        # With very many components, the floor on rows gives way to a ceiling on memory.
        return max(BLOCK_NUMBERS // per_row, min(_FEWEST_ROWS, 16 * BLOCK_NUMBERS // per_row), 1)

    def _pieces(self, index: Array, n_columns: int, order: int = 0) -> list[Array]:
        n_pieces = -(-len(index) // self._most_rows(n_columns, order))
        return np.array_split(index, n_pieces) if n_pieces > 1 else [index][:n_pieces]

    def _groups(self, missing: Array) -> Iterator[tuple[Array, bool, bool | None]]:
        """Row numbers; whether they share a pattern; and which columns their slots hold."""
        n_columns = missing.shape[1]
        keys = missing @ _pattern_code(n_columns)
        order = np.argsort(keys)
        keys = keys[order]
        counts = keys.astype(np.intp)
        alone = np.ones(len(order), dtype=bool)
        for start, stop in self._repeated_patterns(keys, counts, n_columns):
            index = order[start:stop]
            if (missing[index] == missing[index[0]]).all():
                alone[start:stop] = False
                yield from ((piece, True, None) for piece in self._pieces(index, n_columns))
        order, counts = order[alone], counts[alone]
        if self.rank is not None:
            yield from ((piece, False, None) for piece in self._pieces(order, n_columns, self.rank))
            return
        few = counts <= n_columns // 2
        for hold_missing, index, sizes in (
            (True, order[few], counts[few]),
            (False, order[~few][::-1], n_columns - counts[~few][::-1]),
        ):
            for start, stop in self._similar_sizes(sizes):
                pieces = self._pieces(index[start:stop], n_columns, int(sizes[stop - 1]))
                yield from ((piece, False, hold_missing) for piece in pieces)

    def _repeated_patterns(self, keys: Array, counts: Array, n_columns: int) -> Array:
        """Start and stop of the runs of one pattern that repay a block of their own."""
        edges = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
        n_missing = counts[edges[:-1]]
        if self.rank is None:
            row_cost = _factoring_cost(np.minimum(n_missing, n_columns - n_missing)) + n_columns
            # A shared pattern factors its observed part, once a component.
            block_cost = (n_columns - n_missing) ** 3 * (n_missing > 0) + 100 * n_columns
        else:
            row_cost = _factoring_cost(self.rank) + n_columns * (self.rank + 4)
            block_cost = 30 * n_columns * self.rank**2
        saving = self.n_components * (np.diff(edges) * row_cost - block_cost)
        runs = np.flatnonzero(saving > 2 * _BLOCK_OVERHEAD)
        return np.column_stack([edges[runs], edges[runs + 1]])

    def _similar_sizes(self, sizes: Array) -> Iterator[tuple[int, int]]:
        """Cut ascending sizes into ranges, padding rows wherever a new block would cost more."""
        tally = np.bincount(sizes).tolist()
        start = stop = len(sizes)
        width = len(tally) - 1
        for size in reversed(range(len(tally))):
            waste = (_factoring_cost(width) - _factoring_cost(size)) * self.n_components
            if waste * tally[size] > (_BLOCK_OVERHEAD + size * _COLUMN_OVERHEAD) / 2:
                yield start, stop
                stop, width = start, size
            start -= tally[size]
        if stop:
            yield 0, stop


def centred(X: Array, centre: Array) -> Array:
    """X − centre. Short rows are joined end to end, since NumPy pays for starting each one."""
    n_joined = len(X) - len(X) % _JOINED_ROWS
    if (
        n_joined < 8 * _JOINED_ROWS
        or not X.flags.c_contiguous
        or not 0 < len(centre) < _JOINED_ROWS
    ):
        return X - centre
    result, shape = np.empty(X.shape), (-1, _JOINED_ROWS * len(centre))
    np.subtract(
        X[:n_joined].reshape(shape),
        np.tile(centre, _JOINED_ROWS),
        out=result[:n_joined].reshape(shape),
    )
    np.subtract(X[n_joined:], centre, out=result[n_joined:])
    return result


def zero_filled(X: Array) -> Array:
    """A copy with 0 for NaN. It has no branch to mispredict, unlike `np.where`."""
    filled = np.fmax(X, 0)
    filled += np.fmin(X, 0)
    return filled


def _factoring_cost(order: Any) -> Any:
    return order * order * (order // 2 + 8)


@lru_cache(maxsize=8)
def _everywhere(n_columns: int) -> Array:
    return np.ones((n_columns, 1), dtype=bool)


@lru_cache(maxsize=8)
def _pattern_code(n_columns: int) -> Array:
    """Summed over a row's holes: their number, plus a fraction that tells patterns apart."""
    return 1 + np.random.default_rng(0).random(n_columns) / n_columns
