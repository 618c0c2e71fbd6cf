"""Sorting a table's rows into blocks that can be conditioned together."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np

from .._support.types import Array
from .blocks import Block, Slots

# Numbers in a block's largest working array: few enough to stay in cache, and enough that the
# interpreter's share of the time, during which other threads wait, is small.
BLOCK_NUMBERS = 2**18
# Fewer rows than this would leave the vector operations over rows too short.
_FEWEST_ROWS = 32
# The interpreter's overhead for a block, in multiply-adds: a fixed part, and a part for each
# column of the matrices that its rows factor.
_BLOCK_OVERHEAD = 150_000
_COLUMN_OVERHEAD = 50_000
# The most that a large chunk coarsens its blocks. Beyond it they would fall out of cache.
_COARSEST = 4

# Row numbers; whether they share a pattern; and whether their slots, if any, hold missing columns.
Group = tuple[Array, bool, bool | None]


@dataclass(frozen=True)
class Layout(ABC):
    """How to cut a table for a model of `n_components`. Each kind of covariance has its own."""

    n_components: int = 1
    # Its square multiplies the cost of starting a block, and its root their size.
    coarseness: float = 1.0

    # How a block's (n, p) cells lie in memory.
    _memory_order: ClassVar[Literal["C", "F"]]

    @abstractmethod
    def n_slots(self, n_missing: float, n_columns: int) -> float:
        """How many columns a block lists for a row with this many holes."""

    @abstractmethod
    def _costs(self, n_missing: Array, n_columns: int) -> tuple[Any, Any]:
        """Multiply-adds that a row saves by sharing its pattern, and that the pattern costs."""

    @abstractmethod
    def _unshared(self, rows: Array, counts: Array, n_columns: int) -> Iterator[Group]:
        """Group the rows that share no pattern, given in order of their `counts` of holes."""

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
        X = np.ascontiguousarray(X)
        missing = np.isnan(X)
        keys = missing @ _pattern_code(n_columns)
        # Large chunks are those that threads share, and threads lose time at every small step.
        coarse = replace(self, coarseness=min(max(X.size / BLOCK_NUMBERS, 1), _COARSEST))
        for index, is_shared, hold_missing in coarse._groups(missing, keys):
            values = X.take(index, axis=0)
            counts = keys[index].astype(np.intp)
            if is_shared and not counts[0]:
                yield Block.complete(values, weights[index], index)
                continue
            holes = np.isnan(values)
            values.ravel()[np.flatnonzero(holes)] = 0
            observed, slots = ~holes[:1] if is_shared else ~holes, None
            if hold_missing:
                slots = Slots.of(holes, counts, hold_missing)
            elif hold_missing is not None:
                slots = Slots.of(observed, n_columns - counts, hold_missing)
            values, observed = (np.asarray(a, order=self._memory_order) for a in (values, observed))
            yield Block(index, values.T, observed.T, weights[index], slots)

    def _most_rows(self, n_columns: int, order: int = 0) -> int:
        per_row = self.n_components * max(n_columns, order * order // 2)
        # With very many components, the floor on rows gives way to a ceiling on memory.
        fewest = min(_FEWEST_ROWS, 16 * BLOCK_NUMBERS // per_row)
        return max(int(self.coarseness**0.5 * BLOCK_NUMBERS) // per_row, fewest, 1)

    def _pieces(self, index: Array, n_columns: int, order: int = 0) -> list[Array]:
        n_pieces = -(-len(index) // self._most_rows(n_columns, order))
        return np.array_split(index, n_pieces) if n_pieces > 1 else [index][:n_pieces]

    def _groups(self, missing: Array, keys: Array) -> Iterator[Group]:
        n_columns = missing.shape[1]
        order = np.argsort(keys)
        keys = keys[order]
        counts = keys.astype(np.intp)
        alone = np.ones(len(order), dtype=bool)
        for start, stop in self._repeated_patterns(keys, counts, n_columns):
            index = order[start:stop]
            if (missing[index] == missing[index[0]]).all():
                alone[start:stop] = False
                yield from ((piece, True, None) for piece in self._pieces(index, n_columns))
        yield from self._unshared(order[alone], counts[alone], n_columns)

    def _repeated_patterns(self, keys: Array, counts: Array, n_columns: int) -> Array:
        """Start and stop of the runs of one pattern that repay a block of their own."""
        edges = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
        row_cost, block_cost = self._costs(counts[edges[:-1]], n_columns)
        lengths = np.diff(edges)
        # A long run is cut into blocks, each of which pays for the pattern again.
        n_blocks = np.where(counts[edges[:-1]], np.ceil(lengths / self._most_rows(n_columns)), 1)
        saving = self.n_components * (lengths * row_cost - n_blocks * block_cost)
        runs = np.flatnonzero(saving > 2 * _BLOCK_OVERHEAD * self.coarseness**2)
        return np.column_stack([edges[runs], edges[runs + 1]])


class DenseLayout(Layout):
    """A row factors its missing part or its observed part, whichever is smaller."""

    _memory_order = "F"

    def n_slots(self, n_missing: float, n_columns: int) -> float:
        return min(n_missing, n_columns - n_missing)

    def _costs(self, n_missing: Array, n_columns: int) -> tuple[Array, Array]:
        row_cost = _factoring_cost(np.minimum(n_missing, n_columns - n_missing)) + n_columns
        # A shared pattern factors its observed part, once a component.
        return row_cost, (n_columns - n_missing) ** 3 * (n_missing > 0) + 100 * n_columns

    def _unshared(self, rows: Array, counts: Array, n_columns: int) -> Iterator[Group]:
        few = counts <= n_columns // 2
        for hold_missing, index, sizes in (
            (True, rows[few], counts[few]),
            (False, rows[~few][::-1], n_columns - counts[~few][::-1]),
        ):
            for start, stop in similar_sizes(sizes, self.n_components / self.coarseness**2):
                pieces = self._pieces(index[start:stop], n_columns, int(sizes[stop - 1]))
                yield from ((piece, False, hold_missing) for piece in pieces)


@dataclass(frozen=True, kw_only=True)
class LowRankLayout(Layout):
    """A row factors a matrix the size of the `rank`, whatever it misses."""

    rank: int
    _memory_order = "C"

    def n_slots(self, n_missing: float, n_columns: int) -> float:
        return 0

    def _costs(self, n_missing: Array, n_columns: int) -> tuple[int, int]:
        row_cost = _factoring_cost(self.rank) + n_columns * (self.rank + 4)
        return row_cost, 30 * n_columns * self.rank**2

    def _unshared(self, rows: Array, counts: Array, n_columns: int) -> Iterator[Group]:
        return ((piece, False, None) for piece in self._pieces(rows, n_columns, self.rank))


def similar_sizes(sizes: Array, n_copies: float = 1) -> Iterator[tuple[int, int]]:
    """Cut ascending sizes into ranges, padding rows wherever a new block would cost more."""
    tally = np.bincount(sizes).tolist()
    start = stop = len(sizes)
    width = len(tally) - 1
    for size in reversed(range(len(tally))):
        waste = (_factoring_cost(width) - _factoring_cost(size)) * n_copies
        if waste * tally[size] > (_BLOCK_OVERHEAD + size * _COLUMN_OVERHEAD) / 2:
            yield start, stop
            stop, width = start, size
        start -= tally[size]
    if stop:
        yield 0, stop


def slices(length: int, numbers_each: float) -> Iterator[slice]:
    """Cut a range into pieces that each hold about a block's numbers."""
    step = max(int(BLOCK_NUMBERS / numbers_each), 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _factoring_cost(order: Any) -> Any:
    return order * order * (order // 2 + 8)


@lru_cache(maxsize=8)
def _pattern_code(n_columns: int) -> Array:
    """Summed over a row's holes: their number, plus a fraction that tells patterns apart."""
    return 1 + np.random.default_rng(0).uniform(0.1, 0.9, n_columns) / n_columns
