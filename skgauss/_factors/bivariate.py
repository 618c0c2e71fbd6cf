"""The standard normal law in one and two dimensions, over intervals and rectangles."""

import numpy as np
from scipy.special import ndtr, owens_t, roots_legendre

from .._kernels.linalg import LOG_2PI
from .._kernels.truncated import log_masses_between
from .._support.types import Array

# Stands for an infinite threshold: the density there is 0 in float64, and 0 × FAR is not NaN.
FAR = 1e3
# Below this, probabilities are worked out by their logarithms, which is slower.
_LEAST_MASS = 1e-200
# Gauss-Legendre rules that are exact to round-off up to these correlations (Genz, 2004).
_REACHES = np.array([0.3, 0.75, 0.925])
_RULES = [roots_legendre(n_nodes) for n_nodes in (6, 12, 20)]


def density(x: Array) -> Array:
    return np.exp(-(x * x + LOG_2PI) / 2)


def interval(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The log probability of an interval, and the density at each end over that probability."""
    # Mirrored into the lower tail, where the distribution function keeps its digits.
    near, far = np.minimum(upper, -lower), np.minimum(lower, -upper)
    mass = ndtr(near) - ndtr(far)
    log_mass = np.log(np.maximum(mass, _LEAST_MASS))
    if (is_remote := mass < _LEAST_MASS).any():
        log_mass[is_remote] = log_masses_between(far[is_remote], near[is_remote])
    at_lower, at_upper = (np.exp(-(end * end + LOG_2PI) / 2 - log_mass) for end in (lower, upper))
    return log_mass, at_lower, at_upper


class Grids:
    """The rectangles that (a, m) and (b, m) thresholds cut, for m pairs of variables."""

    def __init__(self, first: Array, second: Array) -> None:
        self._h, self._k = first[:, None], second[None]
        self._products, self._squares = self._h * self._k, (self._h**2 + self._k**2) / 2

    def probabilities(self, rho: Array) -> Array:
        """(a + 1, b + 1, m)."""
        shares = [np.diff(ndtr(cuts), axis=0, prepend=0, append=1) for cuts in self._cuts]
        return shares[0][:, None] * shares[1] + _cells(self._excess(rho))

    def derivatives(self, rho: Array) -> tuple[Array, Array]:
        """The first two of `probabilities` in rho. That of the distribution is the density."""
        rest = 1 - rho**2
        exponent = (rho * self._products - self._squares) / rest
        slope = np.exp(exponent) / (2 * np.pi * np.sqrt(rest))
        return _cells(slope), _cells(slope * (rho + self._products + 2 * rho * exponent) / rest)

    def edges(self, rho: Array) -> Array:
        """(a, b + 1, m): what a rectangle gains as its upper threshold on the first rises."""
        below = ndtr((self._k - rho * self._h) / np.sqrt(1 - rho**2))
        return density(self._h) * np.diff(below, axis=1, prepend=0, append=1)

    @property
    def _cuts(self) -> tuple[Array, Array]:
        return self._h[:, 0], self._k[0]

    def _excess(self, rho: Array) -> Array:
        """The distribution function at each corner, less what independence would give."""
        excess = np.empty_like(self._products)
        tiers = _REACHES.searchsorted(np.abs(rho))
        for tier in np.unique(tiers):
            at = np.flatnonzero(tiers == tier)
            if tier == len(_RULES):
                excess[..., at] = _excess_by_owen(self._h[..., at], self._k[..., at], rho[at])
                continue
            # The density's integral over arcsin(rho), in which it has no pole.
            (nodes, weights), half = _RULES[tier], np.arcsin(rho[at]) / 2
            sines = np.sin((nodes[:, None, None, None] + 1) * half)
            terms = sines * self._products.take(at, axis=2)
            terms -= self._squares.take(at, axis=2)
            terms *= 1 / (1 - sines**2)
            total = weights @ np.exp(terms, out=terms).reshape(len(nodes), -1)
            excess[..., at] = total.reshape(terms.shape[1:]) * (half / (2 * np.pi))
        return excess


def _excess_by_owen(h: Array, k: Array, rho: Array) -> Array:
    """Slower than quadrature, but exact however near 1 the correlation is."""
    # The formula divides by the thresholds, and is continuous through 0.
    h, k = (np.where(cuts == 0, 1e-100, cuts) for cuts in (h, k))
    root = np.sqrt(1 - rho**2)
    wedges = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - wedges - ndtr(h) * ndtr(k)


def _cells(corners: Array) -> Array:
    """What each rectangle gets of a function of the corners that is 0 at infinity."""
    a, b, m = corners.shape
    cells = np.zeros((a + 1, b + 1, m))
    cells[:-1, :-1] = corners
    cells[1:, :-1] -= corners
    cells[:, 1:] -= cells[:, :-1].copy()
    return cells
