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


@dataclass(frozen=True)
class Bend:
    """z = asinh((x − centre) / width): a line near the centre, and a logarithm far from it."""

    centre: float
    width: float
    lowest: float  # the range of z in training
    highest: float

    @classmethod
    def of(cls, values: Array, counts: Array) -> "Bend | None":
        """The bend that makes ascending `values` most nearly normal, if they need one."""
        shares = np.cumsum(counts) / counts.sum()
        places = np.searchsorted(shares, ndtr(_SCORES))
        points, scores = values[places], ndtri((shares - counts / counts.sum() / 2)[places])
        if len(np.unique(places)) < 3 or _correlations(points, scores) >= _STRAIGHT_ENOUGH:
            return None
        centres, widths = (
            np.array([values[0], points[len(points) // 2], values[-1]]),
            _WIDTHS * np.ptp(values),
        )
        fits = _correlations(
            np.arcsinh((points - centres[:, None, None]) / widths[:, None]), scores
        )
        # Of bends that do about equally well, the gentlest keeps relations most nearly linear.
        is_good = fits >= fits.max() - (1 - fits.max()) / 10
        width, centre = np.argwhere(is_good.T)[0]
        ends = np.arcsinh((values[[0, -1]] - centres[centre]) / widths[width])
        return cls(float(centres[centre]), float(widths[width]), *ends.tolist())

    def apply(self, x: Array) -> Array:
        return np.arcsinh((x - self.centre) / self.width)

    def undo(self, z: Array, variances: Array | float = 0.0) -> Array:
        """The mean of x for normal z. Past the training range it goes on straight."""
        inside = np.clip(z, self.lowest, self.highest)
        beyond = z - inside
        beyond *= np.where(beyond > 0, np.cosh(self.highest), np.cosh(self.lowest))
        return self.centre + self.width * (np.sinh(inside) * np.exp(variances / 2) + beyond)


def _correlations(points: Array, scores: Array) -> Array:
    weights = np.exp(-(_SCORES**2) / 2)
    weights /= weights.sum()
    points, scores = points - (points @ weights)[..., None], scores - scores @ weights
    return (points * scores) @ weights / np.sqrt(points**2 @ weights * (scores**2 @ weights))
