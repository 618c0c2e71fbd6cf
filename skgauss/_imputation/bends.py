"""The scale that a skewed column is modelled on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from .._support.types import Array

# A column that correlates at least this well with its normal scores is left straight.
_STRAIGHT_ENOUGH = 0.97
# The normal scores at which a column's shape is judged, and the widths tried, over its range.
_SCORES = np.linspace(-3.2, 3.2, 33)
_WIDTHS = 2.0 ** -np.arange(1, 15)
# A value counts as at most this far past the end of the curve, where the training values reach 1.
_FARTHEST = 3.0


@dataclass(frozen=True)
class Bend:
    """z = asinh((x − centre) / width): a line near the centre, and a logarithm far from it.

    From halfway to the farthest training value it goes on straight. Few cells show the scale
    there, and a logarithm would turn a small error into a huge one.
    """

    centre: float
    width: float
    lowest: float  # the range of z in which it bends
    highest: float

    @classmethod
    def of(cls, values: Array, counts: Array) -> "Bend | None":
        """The bend that makes ascending `values` most nearly normal, if they need one."""
        shares = np.cumsum(counts) / counts.sum()
        places = np.searchsorted(shares, ndtr(_SCORES))
        points = values[places]
        scores = ndtri((shares - counts / counts.sum() / 2)[places])
        if len(np.unique(places)) < 3 or _correlations(points, scores) >= _STRAIGHT_ENOUGH:
            return None
        centres = np.array([values[0], points[len(points) // 2], values[-1]])
        widths = _WIDTHS * np.ptp(values)
        fits = _correlations(
            np.arcsinh((points - centres[:, None, None]) / widths[:, None]), scores
        )
        # Of bends that do about equally well, the gentlest keeps relations most nearly linear.
        is_good = 1 - fits <= 2 * (1 - fits.max())
        width, centre = np.argwhere(is_good.T)[0]
        ends = np.arcsinh((values[[0, -1]] - centres[centre]) / widths[width] / 2)
        return cls(float(centres[centre]), float(widths[width]), *ends.tolist())

    def apply(self, x: Array) -> Array:
        scaled = (x - self.centre) / self.width
        inside = np.clip(scaled, np.sinh(self.lowest), np.sinh(self.highest))
        beyond = (scaled - inside) / np.hypot(1, inside)
        return np.arcsinh(inside) + np.clip(beyond, -_FARTHEST, _FARTHEST)

    def undo(self, z: Array, variances: Array | float = 0.0) -> Array:
        """The mean of x for normal z."""
        inside = np.clip(z, self.lowest, self.highest)
        beyond = z - inside
        beyond *= np.where(beyond > 0, np.cosh(self.highest), np.cosh(self.lowest))
        # The curve lifts the mean only as far as it reaches.
        lifts = np.minimum(variances / 2, max(self.highest, -self.lowest) - np.abs(inside))
        return self.centre + self.width * (np.sinh(inside) * np.exp(lifts) + beyond)


def _correlations(points: Array, scores: Array) -> Array:
    weights = np.exp(-(_SCORES**2) / 2)
    weights /= weights.sum()
    points, scores = points - (points @ weights)[..., None], scores - scores @ weights
    return (points * scores) @ weights / np.sqrt(points**2 @ weights * (scores**2 @ weights))
