"""A factor model of standardised columns, as the parameter vector that the EM loop moves."""

from dataclasses import dataclass

import numpy as np

from .._kernels.components import Components, single
from .._kernels.low_rank import LowRank
from .._support.types import Array

# The least noise variance of a standardised column. A column that ends here is a Heywood case.
# Any lower, and round-off in the likelihood would exceed the gains that steer the fit.
NOISE_FLOOR = 1e-6
# Keeps a wild extrapolation finite.
_NOISE_CEILING = 1e6


@dataclass(frozen=True)
class FactorModel:
    mean: Array  # (p,)
    loadings: Array  # (p, k)
    noise: Array  # (p,)

    @classmethod
    def of_no_columns(cls, n_factors: int) -> "FactorModel":
        return cls(np.zeros(0), np.zeros((0, n_factors)), np.zeros(0))

    @property
    def n_factors(self) -> int:
        return self.loadings.shape[1]

    @property
    def is_at_floor(self) -> Array:
        """(p,): the Heywood cases."""
        return self.noise < 2 * NOISE_FLOOR

    def pack(self) -> Array:
        log_noise = np.log(np.maximum(self.noise, NOISE_FLOOR))
        return np.concatenate([self.mean, log_noise, self.loadings.ravel()])

    @classmethod
    def unpack(cls, parameters: Array, n_columns: int) -> "FactorModel":
        log_noise = np.minimum(parameters[n_columns : 2 * n_columns], np.log(_NOISE_CEILING))
        loadings = parameters[2 * n_columns :].reshape(n_columns, -1)
        return cls(parameters[:n_columns], loadings, np.maximum(np.exp(log_noise), NOISE_FLOOR))

    def padded(self, n_factors: int) -> "FactorModel":
        """With absent factors added, up to this many."""
        absent = np.zeros((len(self.noise), n_factors - self.n_factors))
        return FactorModel(self.mean, np.hstack([self.loadings, absent]), self.noise)

    def covariance(self) -> Array:
        return self.loadings @ self.loadings.T + np.diag(self.noise)

    def gaussian(self) -> Components[LowRank]:
        return single(self.mean, LowRank(self.loadings, self.noise))


def n_parameters(n_columns: int, n_factors: int) -> int:
    """Means, noise variances, and loadings less their freedom to rotate."""
    return n_columns * (n_factors + 2) - n_factors * (n_factors - 1) // 2


def most_identifiable(n_columns: int) -> int:
    """Ledermann's bound: more factors than this have more parameters than the covariance."""
    return int((2 * n_columns + 1 - np.sqrt(8 * n_columns + 1)) / 2)
