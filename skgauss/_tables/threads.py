"""Running work on threads, with BLAS held to one meanwhile."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


@contextmanager
def in_threads(
    function: Callable[[Any], Result], items: list[Any], n_jobs: int | None
) -> Iterator[Iterable[Result]]:
    """The results of `function` on `items`, in order, computed as they are consumed."""
    # Counted here: joblib drops the count in `parallel_config` when it changes to threads.
    n_threads = 1 if len(items) == 1 else effective_n_jobs(n_jobs)
    if n_threads == 1:
        yield map(function, items)
        return
    with one_blas_thread():
        parallel = Parallel(n_threads, backend="threading", return_as="generator", batch_size=1)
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
