"""Estimating KL(p ‖ q) from draws in which every component of p takes part."""

import numpy as np

from .._kernels.components import Components, choose
from .._kernels.covariance import Covariance
from .._kernels.linalg import LOG_2PI
from .._support.types import Array

# Keeps the square of a density ratio finite.
_LARGEST_LOG_RATIO = 100


class Divergence:
    """KL(p ‖ q) and its standard error for any q, on fixed draws of p.

    A component far too light to be drawn by its weight can hold most of the divergence, since
    log p/q has no bound. So half the draws are shared out evenly, and all are weighted back.

    With more components than that half, p's density at a draw from each would cost K². Each rare
    component is then drawn once, and compared with q on its own. That catches the unbounded part
    of log p/q, and the draws that are scored in full correct it for the other components.
    """

    def __init__(self, p: Components[Covariance], n_draws: int, rng: np.random.Generator) -> None:
        is_live = p.weights > 0
        chances = (p.weights + is_live / is_live.sum()) / 2
        chosen = choose(np.cumsum(chances), (np.arange(n_draws) + rng.random()) / n_draws)
        counts = np.bincount(chosen, minlength=len(p))
        expected = n_draws * chances
        labels = np.repeat(np.arange(len(p)), np.maximum(counts, is_live))
        self._draws = p.covariance.noise(labels, rng) + p.means[labels]

        self._is_scored = counts[labels] > 0
        self._is_rare = expected[labels] < 1
        self._log_densities = p.log_density(self._draws[self._is_scored])
        weights = p.weights[chosen] / np.where(expected < 1, expected, counts)[chosen]
        self._weights = weights / weights.sum()

        rare = labels[self._is_rare]
        entropies = (p.n_columns * (1 + LOG_2PI) + p.covariance.log_determinants[rare]) / 2
        self._rare_weights = p.weights[rare]
        self._rare_log_heights = p.log_weights[rare] - entropies

    def __call__(self, q: Components[Covariance]) -> tuple[float, float]:
        theirs = q.log_density(self._draws)
        excess = np.zeros_like(theirs)
        excess[self._is_rare] = np.maximum(self._rare_log_heights - theirs[self._is_rare], 0)
        rare_terms = self._rare_weights * excess[self._is_rare]

        log_ratios = self._log_densities - theirs[self._is_scored]
        rest = log_ratios - excess[self._is_scored]
        # q/p has mean 1 under p, and adding it cancels most of the noise where the two are close.
        # Elsewhere q may have mass that no draw reaches, so the plain mean is used.
        control = np.expm1(-np.maximum(log_ratios, -_LARGEST_LOG_RATIO))
        value, error = self._mean(rest)
        controlled, controlled_error = self._mean(rest + control)
        is_close = abs(controlled - value) <= 3 * min(error, self._mean(control)[1])
        if is_close and controlled_error < error:
            value, error = controlled, controlled_error
        error = np.sqrt(error**2 + rare_terms @ rare_terms)
        return max(value + float(rare_terms.sum()), 0.0), float(error)

    def _mean(self, terms: Array) -> tuple[float, float]:
        """The mean under p, and its standard error."""
        mean = float(self._weights @ terms)
        return mean, float(np.linalg.norm(self._weights * (terms - mean)))
