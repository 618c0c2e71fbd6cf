"""The EM loop: acceleration, the stopping rule and progress."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._support.types import Array

# From parameters to their objective (per unit of row weight) and their EM update. A step raises
# LinAlgError on parameters that are not a model, which an extrapolation may produce.
Step = Callable[[Array], tuple[float, Array]]
# From parameters and their update to what the slowest column has left to gain, for each of its
# cells. The objective averages over rows, so it hides a column that few of them observe.
Movement = Callable[[Array, Array], float]

# The relative error of an objective whose covariances are as near singular as the floors allow.
_ROUND_OFF = 1e-6
# Past updates that an extrapolation draws on: fewer where they would hold more numbers than this.
_LEAST_MEMORY, _MOST_MEMORY = 1, 8
_MOST_REMEMBERED_NUMBERS = 2**21
# Ridge on the extrapolation's least squares, which keeps it from amplifying round-off.
_RIDGE = 1e-8
# While coasting, an update is pushed on by these shares of its own step and of the last change.
_OVERSHOOT, _MOMENTUM = 0.5, 0.8
# An update that moves no parameter this far is a fixed point, and needs no pass to confirm it.
_STILL = 1e-11
# Iterations on momentum after a failed extrapolation.
_COASTING_STEPS = 8


@dataclass(frozen=True)
class Control:
    """When to stop. `report` follows each iteration, and stops the fit by returning True."""

    tol: float
    max_iter: int
    report: Callable[[], bool] = bool
    patience: int = 2
    # The most small gains in a row for which a column's movement keeps the loop going.
    longest_wait: float = np.inf

    def limited(self, max_iter: int) -> "Control":
        return replace(self, max_iter=min(max_iter, self.max_iter))

    def loosened(self, tol: float) -> "Control":
        return replace(self, tol=max(tol, self.tol))


@dataclass(frozen=True)
class Run:
    """The outcome of a loop."""

    parameters: Array  # those of the last objective
    update: Array  # their EM update: at least as good, but not scored
    objectives: list[float]
    converged: bool


def iterate(
    step: Step,
    start: Array,
    control: Control,
    accelerate: bool = True,
    movement: Movement | None = None,
) -> Run:
    """Climb from `start` by EM steps, with Anderson's extrapolation wherever it does better.

    The loop has converged when `control.patience` iterations in a row each gain less than
    `control.tol` and the `movement` is below it too, or when round-off leaves a plain step nothing
    to gain. A plain step that fails, or falls by more than round-off, ends it unconverged.
    """
    parameters = start
    objective, update = step(start)
    objectives = [objective]
    history = _History(update, update - start)
    small_gains = 0
    converged = control.report()
    while not converged and len(objectives) < control.max_iter:
        for candidate in history.candidates() if accelerate else [update]:
            try:
                value, next_update = step(candidate)
            except np.linalg.LinAlgError:
                value = np.nan
            if value >= objective:
                break
        else:
            is_round_off = objective - value <= _ROUND_OFF * (1 + abs(objective))
            return Run(parameters, parameters, objectives, bool(is_round_off))
        small_gains = small_gains + 1 if value - objective < control.tol else 0
        was_rejected = candidate is update and history.has_past
        parameters, objective, update = candidate, value, next_update
        objectives.append(objective)
        residual = update - parameters
        if accelerate:
            history.record(update, residual, was_rejected)
        is_settled = small_gains >= control.patience and (
            movement is None
            or small_gains > control.longest_wait
            or movement(parameters, update) < control.tol
        )
        converged = control.report() or is_settled or bool(np.abs(residual).max() < _STILL)
    return Run(parameters, update, objectives, converged)


class _History:
    """Recent updates, from which the fixed point is predicted as if the step were linear."""

    def __init__(self, update: Array, residual: Array) -> None:
        self._update, self._residual = update, residual
        memory = min(max(_MOST_REMEMBERED_NUMBERS // len(update), _LEAST_MEMORY), _MOST_MEMORY)
        self._update_changes = np.empty((memory, len(update)))
        self._residual_changes = np.empty_like(self._update_changes)
        self._products = np.zeros((memory, memory))
        self._count = self._coasting_steps = 0

    @property
    def has_past(self) -> bool:
        return self._count > 0

    def record(self, update: Array, residual: Array, was_rejected: bool) -> None:
        self._momentum = update - self._update
        # A failed extrapolation means that the step is far from linear here, so momentum takes
        # over for a while. If momentum fails, the fit has overshot and is near its peak.
        is_coasting = self._coasting_steps > 0
        if was_rejected:
            self._coasting_steps = 0 if is_coasting else _COASTING_STEPS
        elif is_coasting:
            self._coasting_steps -= 1
        change = residual - self._residual
        size = np.sqrt(change @ change)
        if size > 0:
            slot = self._count % len(self._products)
            self._count += 1
            self._update_changes[slot] = self._momentum / size
            self._residual_changes[slot] = change / size
            products = self._residual_changes[: self._count] @ self._residual_changes[slot]
            self._products[slot, : self._count] = self._products[: self._count, slot] = products
            self._products[slot, slot] += _RIDGE
        self._update, self._residual = update, residual

    def candidates(self) -> list[Array]:
        """What to try next, boldest first. The plain update comes last."""
        used = slice(self._count)
        if not self.has_past:
            return [self._update]
        if self._coasting_steps:
            push = _OVERSHOOT * self._residual + _MOMENTUM * self._momentum
            return [self._update + push, self._update]
        mix = np.linalg.solve(
            self._products[used, used], self._residual_changes[used] @ self._residual
        )
        jump = -mix @ self._update_changes[used]
        # Near a saddle the fixed point lies behind, downhill; the way on is the opposite one.
        if (jump + self._residual) @ self._residual < 0:
            jump = -jump
        return [self._update + jump, self._update]
