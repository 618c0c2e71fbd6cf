"""Newton's method for many correlations at once, each with a likelihood of its own."""

from collections.abc import Callable

import numpy as np

from .._support.types import Array
from .model import NOISE_FLOOR

# From some correlations and their places to the log-likelihoods' slopes and downward curvatures.
Derivatives = Callable[[Array, Array], tuple[Array, Array]]

_LARGEST = 1 - NOISE_FLOOR
# A Newton step this short, beside 1 − rho², leaves an error of about its square.
_LAST_STEP = 1e-3
_MOST_STEPS = 60


def maximise(derivatives: Derivatives, start: Array) -> Array:
    """A step that would leave the bracket around a peak halves the bracket instead."""
    found = np.clip(start, -_LARGEST, _LARGEST)
    active = np.arange(len(found))
    low = np.full(len(found), -_LARGEST)
    high = np.full(len(found), _LARGEST)
    for _ in range(_MOST_STEPS):
        rho = found[active]
        slope, curvature = derivatives(rho, active)
        low = np.where(slope > 0, rho, low)
        high = np.where(slope < 0, rho, high)
        step = slope / np.where(curvature > 0, curvature, np.nan)
        is_inside = (low <= rho + step) & (rho + step <= high)
        found[active] = np.where(is_inside, rho + step, (low + high) / 2)
        is_done = is_inside & (np.abs(step) < _LAST_STEP * (1 - rho**2))
        is_open = ~is_done & (high - low > NOISE_FLOOR)
        active, low, high = active[is_open], low[is_open], high[is_open]
        if not len(active):
            break
    return found
