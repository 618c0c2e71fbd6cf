"""A table as chunks of rows, and the one pass over them: serial, on threads or on Dask."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from .._support.numbers import as_float64, as_numbers
from .._support.types import Array, Names
from .columns import Columns
from .schema import Schema
from .threads import in_threads

Result = TypeVar("Result")

# A chunk is read, converted and sorted into blocks at once. It is a small share of the table, to
# keep its copies small, but within these numbers of cells: threads need long steps to overlap.
_CHUNK_SHARE = 1 / 16
_FEWEST_CHUNK_CELLS, _MOST_CHUNK_CELLS = 2**18, 2**20
# On wide tables the statistics are as large as a few hundred rows, so smaller chunks save nothing.
_FEWEST_CHUNK_ROWS = 256
# Results that one Dask task combines.
_FAN_IN = 8


@dataclass(frozen=True)
class Table:
    """Numeric cells (in memory, memory-mapped or on Dask) and how to read them."""

    cells: Any
    weights: Any = None
    schema: Schema | None = None
    marker: float = np.nan
    n_jobs: int | None = None
    # What rows go through as they are read, in order.
    conversions: tuple[Callable[[Array], Array], ...] = ()

    @property
    def names(self) -> Names:
        return None if self.schema is None else self.schema.names

    @cached_property
    def columns(self) -> Columns:
        """What one pass tells about each column."""
        return self.reduce(Columns.of_chunk, Columns.combined).checked(self.names)

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.cells, np.ndarray)

    def slices(self) -> list[slice]:
        n_rows, n_columns = self.cells.shape
        n_cells = min(
            max(int(_CHUNK_SHARE * self.cells.size), _FEWEST_CHUNK_CELLS), _MOST_CHUNK_CELLS
        )
        step = max(n_cells // max(n_columns, 1), _FEWEST_CHUNK_ROWS)
        # An even number of equal chunks leaves neither of two threads idle at the end.
        count = -(-n_rows // step)
        count = count + count % 2 if count > 1 else 1
        return [slice(*ends) for ends in pairwise(n_rows * i // count for i in range(count + 1))]

    def read(self, rows: slice = slice(None)) -> Array:
        """Some rows in float64, with NaN at missing cells."""
        X = as_float64(self.cells[rows], self.names, self.marker)
        for convert in self.conversions:
            X = convert(X)
        return X

    def through(self, convert: Callable[[Array], Array]) -> "Table":
        """The same rows, converted as they are read. Their columns lose their names."""
        return replace(self, schema=None, conversions=(*self.conversions, convert))

    def reduce(
        self,
        function: Callable[[Array, Array], Result],
        combine: Callable[[Any, Any], Any],
    ) -> Result:
        """Combine `function(rows, weights)` over all chunks, in order. A chunk may be empty."""
        if self.is_lazy:
            return self._reduce_on_dask(function, combine)

        def on_chunk(rows: slice) -> Result:
            X = self.read(rows)
            if self.weights is None:
                return function(X, np.ones(len(X)))
            weights = self.weights[rows]
            counted = weights > 0
            return function(X, weights) if counted.all() else function(X[counted], weights[counted])

        with in_threads(on_chunk, self.slices(), self.n_jobs) as results:
            return reduce(combine, results)

    def map(
        self,
        function: Callable[[Array, int], Array],
        shape: tuple[int, ...],
        dtype: Any = None,
        first_row: int = 0,
    ) -> Any:
        """Stack `function(rows, first row's number)`, of shape (n, *shape), over all chunks.

        The result is lazy on Dask. By default it is float32 if the cells are, and else float64.
        """
        dtype = dtype or (np.float32 if self.cells.dtype == np.float32 else np.float64)
        if self.is_lazy:
            return self._map_on_dask(function, shape, dtype)
        slices = self.slices()
        if len(slices) == 1:
            return function(self.read(), first_row).astype(dtype, copy=False)
        result = np.empty((len(self.cells), *shape), dtype)

        def on_chunk(rows: slice) -> None:
            result[rows] = function(self.read(rows), first_row + rows.start)

        with in_threads(on_chunk, slices, self.n_jobs) as done:
            list(done)
        return result

    def _reduce_on_dask(self, function: Callable[..., Any], combine: Callable[..., Any]) -> Any:
        import dask

        empty = replace(self, cells=None, weights=None, n_jobs=None)

        def on_block(cells: Any, weights: Array | None) -> Any:
            return replace(empty, cells=as_numbers(cells), weights=weights).reduce(
                function, combine
            )

        # Tasks of one name would share their results, so each pass gets fresh ones.
        task = dask.delayed(on_block, pure=False)
        spans = pairwise(accumulate(self.cells.chunks[0], initial=0))
        parts = [
            task(block, None if self.weights is None else self.weights[start:stop])
            for block, (start, stop) in zip(self.cells.to_delayed().ravel(), spans, strict=True)
        ]
        while len(parts) > 1:
            groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(partial(reduce, combine))(group) for group in groups]
        return parts[0].compute()

    def _map_on_dask(self, function: Callable[..., Any], shape: tuple[int, ...], dtype: Any) -> Any:
        empty = replace(self, cells=None, weights=None, n_jobs=None)
        starts = list(accumulate(self.cells.chunks[0], initial=0))

        def on_block(cells: Any, block_id: tuple[int, ...] = (0,)) -> Array:
            table = replace(empty, cells=as_numbers(cells))
            return table.map(function, shape, dtype, starts[block_id[0]])

        return self.cells.map_blocks(
            on_block,
            drop_axis=1,
            new_axis=list(range(1, len(shape) + 1)) or None,
            chunks=(self.cells.chunks[0], *shape),
            meta=np.empty((0,) * (len(shape) + 1), dtype),
        )
