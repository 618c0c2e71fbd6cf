"""A table as chunks of rows, and the one pass over them: serial, on threads or on Dask."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from .._support.cells import as_float64, as_numbers
from .._support.types import Array, Names

Result = TypeVar("Result")

# A chunk is read, converted and sorted into blocks at once. This many cells keep its copies small.
CHUNK_CELLS = 2**18
# On wide tables the statistics are as large as a few hundred rows, so smaller chunks save nothing.
_FEWEST_CHUNK_ROWS = 256
# Results that one Dask task combines.
_FAN_IN = 8


@dataclass(frozen=True)
class Table:
    """Numeric cells (in memory, memory-mapped or on Dask) and how to read them."""

    cells: Any
    weights: Any = None
    names: Names = None
    marker: float = np.nan
    n_jobs: int | None = None

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.cells, np.ndarray)

    def slices(self) -> list[slice]:
        n_rows, n_columns = self.cells.shape
        step = max(CHUNK_CELLS // max(n_columns, 1), _FEWEST_CHUNK_ROWS)
        return [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]

    def read(self, rows: slice = slice(None)) -> Array:
        """Some rows in float64, with NaN at missing cells."""
        return as_float64(self.cells[rows], self.names, self.marker)

    def reduce(
        self,
        function: Callable[[Array, Array], Result],
        combine: Callable[[Result, Result], Result],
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

    def map(self, function: Callable[[Array], Array], shape: tuple[int, ...], dtype: Any) -> Any:
        """Stack `function(rows)`, which is (n, *shape), over all chunks. Lazy on Dask."""
        if self.is_lazy:
            return self._map_on_dask(function, shape, dtype)
        slices = self.slices()
        if len(slices) == 1:
            return function(self.read()).astype(dtype, copy=False)
        result = np.empty((len(self.cells), *shape), dtype)

        def on_chunk(rows: slice) -> None:
            result[rows] = function(self.read(rows))

        with in_threads(on_chunk, slices, self.n_jobs) as done:
            list(done)
        return result

    def _on_worker(self, method: str, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """A task that calls a method of the table that holds one Dask block."""
        empty = replace(self, cells=None, weights=None, n_jobs=None)
        return partial(_call_on_block, empty, method, arguments)

    def _reduce_on_dask(self, function: Callable[..., Any], combine: Callable[..., Any]) -> Any:
        import dask

        operands = [self.cells] if self.weights is None else [self.cells, self.weights]
        blocks = zip(*(operand.to_delayed().ravel() for operand in operands), strict=True)
        task = dask.delayed(self._on_worker("reduce", (function, combine)), name="skgauss-block")
        parts = [task(*block) for block in blocks]
        while len(parts) > 1:
            groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(partial(reduce, combine))(group) for group in groups]
        return parts[0].compute()

    def _map_on_dask(self, function: Callable[..., Any], shape: tuple[int, ...], dtype: Any) -> Any:
        return self.cells.map_blocks(
            self._on_worker("map", (function, shape, dtype)),
            drop_axis=1,
            new_axis=list(range(1, len(shape) + 1)) or None,
            chunks=(self.cells.chunks[0], *shape),
            meta=np.empty((0,) * (len(shape) + 1), dtype),
        )


def _call_on_block(
    empty: Table, method: str, arguments: tuple[Any, ...], cells: Any, weights: Any = None
) -> Any:
    table = replace(empty, cells=as_numbers(cells), weights=weights)
    return getattr(table, method)(*arguments)


@contextmanager
def in_threads(
    function: Callable[[Any], Result], items: list[Any], n_jobs: int | None
) -> Iterator[Iterable[Result]]:
    """The results of `function` on `items`, in order, computed as they are consumed."""
    if len(items) == 1 or effective_n_jobs(n_jobs) == 1:
        yield map(function, items)
        return
    with one_blas_thread():
        parallel = Parallel(n_jobs, require="sharedmem", return_as="generator", batch_size=1)
        yield parallel(delayed(function)(item) for item in items)


@cache
def _blas() -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, so it is done once.
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """Holds BLAS to one thread while any caller needs it.

    The limit is global to the process, so overlapping callers must not each restore what they saw.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limiter = _blas().limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limiter.restore_original_limits()


one_blas_thread = _SharedLimit()
