"""A callback for tests to act in the middle of a fit."""

from sklearn.callback import FitCallback


class AfterIteration(FitCallback):
    """Calls `action(iterations so far)` after each iteration. A true result stops the fit."""

    def __init__(self, action=lambda count: False):
        self.action, self.count = action, 0

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context):
        if context.task_name != "iteration":
            return False
        self.count += 1
        return self.action(self.count)
