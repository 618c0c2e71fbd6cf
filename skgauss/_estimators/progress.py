"""The one place that touches scikit-learn's callbacks, which it marks as experimental."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._support.types import TableLike

__all__ = ["CallbackSupportMixin", "Progress", "with_callbacks"]


class Progress:
    """Reports each iteration of a fit to the callbacks, any of which may stop it."""

    def __init__(self, estimator: Any, context: Any) -> None:
        self._estimator, self._context = estimator, context
        self.is_stopped = False

    @contextmanager
    def root(self, X: TableLike, y: Any) -> Iterator[None]:
        """The whole fit, as the callbacks' root task."""
        task = {"estimator": self._estimator, "X": X, "y": y}
        self._context.call_on_fit_task_begin(**task)
        yield
        self._context.call_on_fit_task_end(**task, reconstruction_attributes={})

    def report(self) -> bool:
        iteration = self._context.subcontext(task_name="iteration")
        iteration.call_on_fit_task_begin(estimator=self._estimator)
        self.is_stopped |= iteration.call_on_fit_task_end(estimator=self._estimator)
        return self.is_stopped

    @contextmanager
    def handed_to(self, inner: Any) -> Iterator[None]:
        """Show an inner estimator's fit as a step of this one."""
        step = self._context.subcontext(task_name="source")
        with step.propagate_callback_context(inner):
            step.call_on_fit_task_begin(estimator=self._estimator)
            yield
            step.call_on_fit_task_end(estimator=self._estimator)
