"""Jennrich's gradient projection: the one optimiser behind every rotation.

All starts move together as one stack of matrices, with Barzilai and Borwein's step lengths.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from .._support.types import Array

# From (s, k, p) transposed loadings to the (s,) values to minimise, and their (s, k, p) gradients.
Criterion = Callable[[Array], tuple[Array, Array]]

# A few starts are tried first, and the rest only if those end at different heights.
_FIRST_STARTS, _ALL_STARTS = 3, 20
# A criterion that is known for its many minima gets as many starts as lavaan gives it.
_RUGGED_STARTS = 30
_MOST_STEPS = 5000
# For factors of unit variance: the slope at which starts are compared, and at which the best ends.
_ROUGH_SLOPE, _FINAL_SLOPE = 1e-3, 1e-6
# Minima that differ by less than this are the same one, for all that a rough slope can tell.
_SAME_HEIGHT = 10 * _ROUGH_SLOPE**2
# The share of the way that the bound on a step's value moves toward each new value.
_CEILING_DECAY = 1 / 8


@dataclass(frozen=True)
class Rotated:
    loadings: Array  # (p, k)
    correlation: Array  # (k, k)
    converged: bool = True


def minimise(
    criterion: Criterion, loadings: Array, is_oblique: bool, is_rugged: bool
) -> tuple[Array, bool]:
    """The axes of (p, k) loadings with the least criterion, and whether they came to rest."""
    factors = np.ascontiguousarray(loadings.T)
    size = len(factors)
    scale = float(np.vdot(factors, factors)) / size or 1.0
    evaluate, move = geometry(is_oblique)
    descend = partial(_descend, partial(evaluate, criterion, factors), move, scale)
    starts = _starts(size)
    axes, values, _ = descend(starts if is_rugged else starts[:_FIRST_STARTS], _ROUGH_SLOPE)
    if not is_rugged and np.ptp(values) > _SAME_HEIGHT * scale:
        more = starts[_FIRST_STARTS:_ALL_STARTS]
        axes, values, _ = descend(np.vstack([axes, more]), _ROUGH_SLOPE)
    # Among equals the earliest start wins, so that round-off does not choose.
    best = np.argmax(values <= values.min() + _SAME_HEIGHT * scale)
    (found,), _, converged = descend(axes[best, None], _FINAL_SLOPE)
    return found, converged


def geometry(
    is_oblique: bool,
) -> tuple[Callable[[Criterion, Array, Array], tuple[Array, Array]], Callable[..., Array]]:
    """How a stack of axes is evaluated, and how it takes a step."""
    return (_oblique, _stretched) if is_oblique else (_orthogonal, _turned)


def _descend(
    evaluate: Callable[[Array], tuple[Array, Array]],
    move: Callable[[Array, Array], Array],
    scale: float,
    axes: Array,
    least_slope: float,
) -> tuple[Array, Array, bool]:
    """Where a stack of (k, k) axes ends, its values there, and whether all have come to rest."""
    values, gradients = evaluate(axes)
    ceilings, lengths = values, np.full(len(axes), 1 / scale)
    for count in range(_MOST_STEPS):
        slopes = _dot(gradients, gradients)
        if slopes.max() < (least_slope * scale) ** 2:
            return axes, values, True
        trial = move(axes, lengths[:, None, None] * gradients)
        trial_values, trial_gradients = evaluate(trial)
        trial_lengths = lengths * _secant_ratio(gradients, trial_gradients, slopes, count)
        # These steps are quick because they may rise, so they are held only to a running mean.
        is_refused = ~(trial_values <= ceilings)
        if is_refused.any():
            trial_lengths[is_refused] = lengths[is_refused] / 2
            trial[is_refused] = axes[is_refused]
            trial_values[is_refused] = values[is_refused]
            trial_gradients[is_refused] = gradients[is_refused]
        axes, values, gradients, lengths = trial, trial_values, trial_gradients, trial_lengths
        ceilings = ceilings + _CEILING_DECAY * (values - ceilings)
    return axes, values, False


@lru_cache(maxsize=8)
def _starts(size: int) -> Array:
    """The unrotated axes, which symmetric loadings make a stationary point, and random ones."""
    starts = np.linalg.qr(np.random.default_rng(0).standard_normal((_RUGGED_STARTS, size, size))).Q
    starts[0] = np.eye(size)
    starts.flags.writeable = False
    return starts


def _dot(first: Array, second: Array) -> Array:
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(first), -1))


def _secant_ratio(before: Array, after: Array, slopes: Array, count: int) -> Array:
    """The next step length over the last: Barzilai and Borwein's two rules, taken in turn."""
    change = before - after
    along = _dot(before, change)
    above, below = (along, _dot(change, change)) if count % 2 else (slopes, along)
    # Where the criterion curves downward there is no minimum to aim at, so the step doubles.
    # A start that is already stationary keeps its length, which would otherwise overflow.
    return np.divide(above, below, out=1.0 + (along < 0), where=along > 0)


def _orthogonal(criterion: Criterion, factors: Array, axes: Array) -> tuple[Array, Array]:
    """Values, and gradients as skew-symmetric turns. Each row of `axes` is a factor."""
    rotated = axes @ factors
    values, pulls = criterion(rotated)
    torques = pulls @ rotated.mT
    return values, torques - torques.mT


def _turned(axes: Array, steps: Array) -> Array:
    """Cayley's transform keeps the axes orthogonal, at less cost than an SVD."""
    return 2 * np.linalg.solve(np.eye(axes.shape[1]) + steps / 2, axes) - axes


def _oblique(criterion: Criterion, factors: Array, axes: Array) -> tuple[Array, Array]:
    """Values, and gradients that leave the length of each row of `axes` alone."""
    inverses = np.linalg.inv(axes).mT
    rotated = inverses @ factors
    values, pulls = criterion(rotated)
    descents = rotated @ pulls.mT @ inverses
    return values, axes * np.vecdot(axes, descents)[..., None] - descents


def _stretched(axes: Array, steps: Array) -> Array:
    moved = axes - steps
    return moved / np.sqrt(np.vecdot(moved, moved))[..., None]
