"""Polyserial correlations: of one ordinal column with some continuous ones, in standard units.

They have no sufficient statistics, so each Newton step is a pass over the rows.
"""

import numpy as np

from .._kernels.blocks import zero_filled
from .._support.types import Array
from .bivariate import interval
from .thresholds import Scale


class Polyserial:
    """The likelihood of (n,) ordinal cells given (c, n) continuous ones, at (c,) correlations."""

    def __init__(self, scale: Scale, cells: Array, given: Array, rho: Array) -> None:
        self._is_seen = ~np.isnan(given) & ~np.isnan(cells)
        self._z = z = zero_filled(given)
        self._rho = rho = rho[:, None]
        self._root = root = np.sqrt(1 - rho**2)
        self._ends = [(bound - rho * z) / root for bound in scale.bounds(cells)]
        _, at_lower, at_upper = interval(*self._ends)
        # The log-likelihood's derivatives in each end, and those of the ends in rho.
        self._pulls = [-at_lower * self._is_seen, at_upper * self._is_seen]
        self._speeds = [(rho * end / root - z) / root for end in self._ends]
        self.scores = self._pulls[0] * self._speeds[0] + self._pulls[1] * self._speeds[1]

    def curvatures(self) -> Array:
        """Minus the derivative of `scores` in rho."""
        rho, rest = self._rho, self._root**2
        total = self.scores**2
        for end, pull, speed in zip(self._ends, self._pulls, self._speeds, strict=True):
            total -= pull * ((end / rest + 2 * rho * speed) / rest - end * speed**2)
        return total

    def nuisance_scores(self) -> tuple[Array, Array, Array, Array]:
        """Derivatives in the lower and upper thresholds, and in the mean and variance given."""
        lower, upper = (pull / self._root for pull in self._pulls)
        by_mean = self._rho * (lower + upper)
        return lower, upper, by_mean, by_mean * self._z / 2
